package replication

import (
	"errors"
	"fmt"
	"maps"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/watch"

	kudo "planwright.dev/planwright/pkg/apis/kudo/v1beta1"
	"planwright.dev/planwright/pkg/plan"
)

// simulation runs clusters that hold at most one Instance each. Admission, the views, the decisions
// and the ledger's entries are the real ones; storage, watches and plans are simulated.
type simulation struct {
	now      time.Time
	version  *kudo.OperatorVersion
	clusters []*simCluster
	links    []*link
	// writes counts replication's writes.
	writes, uids int
	// latest is the winning edit of each line. deleted holds the lines that a user deleted anywhere.
	latest  map[string]revision
	deleted sets.Set[string]
}

type simCluster struct {
	skew     time.Duration
	instance *kudo.Instance
	// down is true while the controller is, which stops all but deletes and label edits.
	down       bool
	subscribed bool
	ledger     map[string]string
	// had holds the lines that were here and are no more.
	had sets.Set[string]
}

// link is one subscription. Its view is nil while it is cut off.
type link struct {
	terms
	from, to *simCluster
	view     *view
	inFlight []func(*view)
}

func (s *simulation) publish(from *simCluster, event func(*view)) {
	for _, l := range s.links {
		if l.from == from && l.view != nil {
			l.inFlight = append(l.inFlight, event)
		}
	}
}

func (s *simulation) connect(l *link) {
	l.view, l.inFlight = newView(), nil
	if l.from.instance != nil {
		l.view.putInstance(watch.Added, l.from.instance.DeepCopy(), s.now)
	}
	showLedger(l.from.ledger)(l.view)
}

func showLedger(entries map[string]string) func(*view) {
	return func(v *view) {
		shards := map[string]map[string]string{}
		for key := range entries {
			shards[shardOf(key)] = withEntryOf(shards[shardOf(key)], entries, key)
		}
		for name, data := range shards {
			v.putShard(watch.Modified, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: name}, Data: data})
		}
	}
}

// store replaces a cluster's Instance, or with nil deletes it.
func (s *simulation) store(c *simCluster, instance *kudo.Instance) {
	event, shown, left := watch.Modified, instance, sets.New[string]()
	if c.instance != nil && (instance == nil || plan.Line(instance) != plan.Line(c.instance)) {
		c.had.Insert(plan.Line(c.instance))
		left.Insert(ledgerKey(c.instance))
	}
	if instance == nil {
		event, shown = watch.Deleted, c.instance
	}
	c.instance = instance
	s.publish(c, func(v *view) { v.putInstance(event, shown.DeepCopy(), s.now) })
	s.keepLedger(c, left)
}

func (s *simulation) keepLedger(c *simCluster, deleted sets.Set[string]) {
	if c.down {
		return
	}
	count := &census{alive: sets.New[string](), deleted: deleted, subscribed: c.subscribed, now: s.now, mayReturn: func(string) bool { return true }}
	if c.subscribed {
		count.alive.Insert(subscriberKey)
	}
	if c.instance != nil {
		count.alive.Insert(ledgerKey(c.instance))
	}
	if entries := count.settle(c.ledger); !maps.Equal(entries, c.ledger) {
		c.ledger = entries
		s.publish(c, showLedger(entries))
	}
}

// admit writes an Instance through admission.
func (s *simulation) admit(c *simCluster, submitted *kudo.Instance, byReplicator bool) error {
	s.uids++
	uid := types.UID(fmt.Sprint(s.uids))
	decision, err := plan.Schedule(plan.Edit{Old: c.instance, New: submitted, NewVersion: s.version, RunUID: uid})
	if err != nil {
		return err
	}
	stored := submitted.DeepCopy()
	if stored.Spec = decision.Spec; c.instance == nil {
		stored.UID = uid
	}
	marks := plan.StampEdit(c.instance, stored, s.now.Add(c.skew))
	if byReplicator {
		if marks, err = plan.StampCopy(c.instance, stored); err != nil {
			return err
		}
	}
	for key, value := range marks.Annotations() {
		annotated(key, value)(stored)
	}
	if best := s.latest[plan.Line(stored)]; !byReplicator && marks.Timestamp+marks.Hash > best.Timestamp+best.Hash && marks != plan.MarksOf(c.instance) {
		s.latest[plan.Line(stored)] = revisionOf(marks)
	}
	s.store(c, stored)
	return nil
}

func (c *simCluster) finishRun() {
	if c.instance != nil && !c.down {
		c.instance = edited(c.instance, func(i *kudo.Instance) { i.Spec.PlanExecution = kudo.PlanExecution{} })
	}
}

func (l *link) deliver(events int) {
	for ; events > 0 && len(l.inFlight) > 0; events-- {
		l.inFlight[0](l.view)
		l.inFlight = l.inFlight[1:]
	}
}

// sync takes one step, and returns an error if that step must never be taken.
func (s *simulation) sync(l *link) error {
	if l.view == nil {
		return nil
	}
	w := &world{terms: &l.terms, local: l.to.instance}
	l.view.fill(w, dbName)
	w.livedHere = w.source != nil && l.to.ledger[ledgerKey(w.source)] != ""
	next := decide(w)
	switch next.verb {
	case leave:
		return nil
	case remove:
		if line := plan.Line(w.local); !s.deleted.Has(line) {
			return fmt.Errorf("line %s is deleted, though no user deleted it", line)
		}
		s.writes++
		s.store(l.to, nil)
		return nil
	case copyContent:
		if line := plan.Line(w.source); l.from.subscribed && l.to.had.Has(line) {
			return fmt.Errorf("line %s came back", line)
		}
		w.withContent(next.instance, &s.version.Spec)
	case annotate:
	}
	s.writes++
	err := s.admit(l.to, next.instance, true)
	if refusal, ok := errors.AsType[*plan.Refusal](err); ok && refusal.Temporary {
		return nil
	}
	return err
}
