package replication

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"

	planwright "planwright.dev/planwright/pkg/apis/planwright/v1alpha1"
	"planwright.dev/planwright/pkg/identity"
	"planwright.dev/planwright/pkg/metrics"
)

// These keep a status within what etcd stores.
const (
	maxHeldBack     = 1000
	maxMessageRunes = 600
)

// report is what a connected session has to say.
type report struct {
	selected, synced int32
	held             []planwright.HeldInstance
	lag              *time.Duration
	withoutLedger    bool
}

func (s *session) setOutcome(name cache.ObjectName, held *hold) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if before, known := s.outcomes[name]; !known || before != nil || held != nil {
		s.outcomes[name] = held
		s.statusChanged(s.name)
	}
}

// clearOutcome is for an Instance that is on its way, or no longer covered. One that was in step
// stays so while an edit passes through.
func (s *session) clearOutcome(name cache.ObjectName, uncovered bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if before, known := s.outcomes[name]; known && (before != nil || uncovered) {
		delete(s.outcomes, name)
		s.statusChanged(s.name)
	}
}

// arrived notes that an edit was copied. Its time from before the subscription existed is no lag.
func (s *session) arrived(edited time.Time) {
	lag := max(0, min(s.Clock.Since(edited), s.Clock.Since(s.source.CreationTimestamp.Time)))
	metrics.ReplicationLag(s.name, lag)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.lag = &lag
	s.statusChanged(s.name)
}

func (s *session) report() report {
	instances := s.view.instances()
	s.mu.Lock()
	defer s.mu.Unlock()
	r := report{lag: s.lag, withoutLedger: s.view.ledger == nil}
	for _, instance := range instances {
		if !s.covers(instance) {
			continue
		}
		r.selected++
		switch held, known := s.outcomes[cache.MetaObjectToName(instance)]; {
		case held != nil:
			r.held = append(r.held, planwright.HeldInstance{Namespace: instance.Namespace, Name: instance.Name, Reason: held.reason, Message: held.brief()})
		case known:
			r.synced++
		}
	}
	slices.SortFunc(r.held, func(a, b planwright.HeldInstance) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
	return r
}

func (h *hold) brief() string { return fmt.Sprintf("%.*s", maxMessageRunes, h.message) }

// statusOf returns the source's next status. While it is not connected, the counts stay as they last were.
func statusOf(source *planwright.ReplicationSource, r *report, failure *hold) planwright.ReplicationSourceStatus {
	status := *source.Status.DeepCopy()
	set := func(condition string, state metav1.ConditionStatus, reason, message string) {
		status.ObservedGeneration = source.Generation
		meta.SetStatusCondition(&status.Conditions, metav1.Condition{
			Type: condition, Status: state, Reason: reason, Message: message, ObservedGeneration: source.Generation,
		})
	}
	switch {
	case failure != nil:
		set(planwright.ConditionConnected, metav1.ConditionFalse, failure.reason, failure.brief())
		set(planwright.ConditionReady, metav1.ConditionFalse, failure.reason, failure.brief())
		return status
	case r == nil && status.ObservedGeneration != source.Generation:
		set(planwright.ConditionConnected, metav1.ConditionUnknown, "Connecting", "waiting for the source to answer")
		set(planwright.ConditionReady, metav1.ConditionUnknown, "Connecting", "waiting for the source to answer")
		return status
	case r == nil:
		return status
	case r.withoutLedger:
		set(planwright.ConditionConnected, metav1.ConditionTrue, "LedgerForbidden", "watching the source, but a deletion there is missed while it is cut off; "+
			"let the account list and watch ConfigMaps in its namespace "+identity.SystemNamespace)
	default:
		set(planwright.ConditionConnected, metav1.ConditionTrue, "Watching", "watching the source")
	}
	status.Selected, status.Synced, status.HeldBack = r.selected, r.synced, r.held[:min(len(r.held), maxHeldBack)]
	if r.lag != nil {
		status.Lag = r.lag.Round(time.Millisecond).String()
	}
	switch {
	case len(r.held) > 0:
		set(planwright.ConditionReady, metav1.ConditionFalse, "HeldBack", fmt.Sprintf("%d of %d Instances cannot be copied now; status.heldBack says why", len(r.held), r.selected))
	case r.synced < r.selected:
		set(planwright.ConditionReady, metav1.ConditionFalse, "CatchingUp", "Instances are being copied")
	default:
		set(planwright.ConditionReady, metav1.ConditionTrue, "Synced", "every selected Instance is in step")
	}
	return status
}
