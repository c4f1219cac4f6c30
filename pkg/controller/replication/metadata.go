package replication

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"

	kudo "planwright.dev/planwright/pkg/apis/kudo/v1beta1"
	"planwright.dev/planwright/pkg/owner"
	"planwright.dev/planwright/pkg/plan"
)

const (
	noteAnnotation = "planwright.dev/replicated"

	labelPrefix      = "label:"
	annotationPrefix = "annotation:"
)

// localAnnotations mean something only in the cluster that has them.
var localAnnotations = []string{
	noteAnnotation, kudo.MutationTimestampAnnotation, kudo.MutationHashAnnotation, kudo.OriginAnnotation,
	kudo.SkipCleanupAnnotation, kudo.ExpectedDigestAnnotation, kudo.LastAppliedAnnotation, corev1.LastAppliedConfigAnnotation,
	owner.NameAnnotation, owner.TypeAnnotation, owner.UIDAnnotation,
}

// note is what replication last wrote to an Instance, which tells its changes from local ones.
type note struct {
	// Copied is the declared content.
	Copied revision `json:"copied,omitzero"`
	// Goal and StepsLeft are set while missed edits go in plan by plan. See rank.
	Goal      string `json:"goal,omitempty"`
	StepsLeft int    `json:"stepsLeft,omitempty"`
	// Account is the ServiceAccount of the subscription that the copy came through.
	Account string `json:"account,omitempty"`
	// Hops is the copy's distance from the original.
	Hops int `json:"hops,omitempty"`
	// Upstream is the metadata of the Instance that this one is copied from.
	Upstream digests `json:"upstream,omitempty"`
	// Original is the original's metadata, if that is more than one hop away.
	Original digests `json:"original,omitempty"`
	// Accepted counts, by key, the copies' changes that the original has accepted. Copies carry it
	// along. Without it, two opposite changes could each be accepted again after the other, for ever.
	Accepted map[string]int `json:"accepted,omitempty"`
}

type revision struct {
	Timestamp string `json:"timestamp"`
	Hash      string `json:"hash"`
}

func revisionOf(marks plan.Marks) revision { return revision{marks.Timestamp, marks.Hash} }

// digests maps each label and annotation, by its prefixed key, to a digest of its value.
type digests map[string]string

// noteOf takes a damaged note for a missing one. The next write replaces either.
func noteOf(instance *kudo.Instance) note {
	var n note
	if json.Unmarshal([]byte(instance.Annotations[noteAnnotation]), &n) != nil {
		return note{}
	}
	return n
}

func (n *note) store(instance *kudo.Instance) {
	encoded, err := json.Marshal(n)
	utilruntime.Must(err) // plain data
	metav1.SetMetaDataAnnotation(&instance.ObjectMeta, noteAnnotation, string(encoded))
}

func digestsOf(instance *kudo.Instance) digests {
	d := digests{}
	add := func(key, value string) {
		sum := sha256.Sum256([]byte(value))
		d[key] = base64.RawURLEncoding.EncodeToString(sum[:6])
	}
	for key, value := range instance.Labels {
		add(labelPrefix+key, value)
	}
	for key, value := range instance.Annotations {
		if !slices.Contains(localAnnotations, key) {
			add(annotationPrefix+key, value)
		}
	}
	return d
}

// changedSince lists the keys that were added, changed or removed.
func (d digests) changedSince(base digests) []string {
	var keys []string
	for key, digest := range d {
		if base[key] != digest {
			keys = append(keys, key)
		}
	}
	for key := range base {
		if d[key] == "" {
			keys = append(keys, key)
		}
	}
	return keys
}

// descent returns an Instance's distance from its original, and the original's metadata as far as it knows.
func descent(instance *kudo.Instance) (hops int, original digests) {
	switch n := noteOf(instance); {
	case plan.MarksOf(instance).Origin == "":
		return 0, digestsOf(instance)
	case n.Hops == 1:
		return 1, n.Upstream
	case n.Hops > 1:
		return n.Hops, n.Original
	}
	return 1, digestsOf(instance)
}

// syncMetadata merges labels and annotations within a line. A copy follows a single source,
// one that is nearer to the original, so that no change can travel in a circle.
func (w *world) syncMetadata() step {
	next := &kudo.Instance{ObjectMeta: *w.local.ObjectMeta.DeepCopy(), Spec: w.local.Spec}
	sourceHops, _ := descent(w.source)
	localHops, _ := descent(w.local)
	switch via := plan.MarksOf(w.local).Via(); {
	case via == "":
		w.accept(next)
	case via == w.name, w.orphaned && sourceHops < localHops:
		w.setOrigin(next, w.local)
		w.follow(next)
	}
	if maps.Equal(next.Labels, w.local.Labels) && maps.Equal(next.Annotations, w.local.Annotations) {
		return step{}
	}
	return step{verb: annotate, instance: next}
}

// accept takes a copy's changes into the original, where they were made to the value that it still has.
func (w *world) accept(next *kudo.Instance) {
	n, own, seen := noteOf(next), digestsOf(next), noteOf(w.source).Accepted
	_, base := descent(w.source)
	for _, key := range digestsOf(w.source).changedSince(base) {
		if own[key] == base[key] && n.Accepted[key] == seen[key] {
			copyKey(next, w.source, key)
			n.Accepted = withEntryOf(n.Accepted, map[string]int{key: seen[key] + 1}, key)
			n.store(next)
		}
	}
}

// follow repeats in next what has changed upstream since last time, and leaves local changes alone.
func (w *world) follow(next *kudo.Instance) {
	n, upstream := noteOf(next), digestsOf(w.source)
	for _, key := range upstream.changedSince(n.Upstream) {
		copyKey(next, w.source, key)
	}
	accepted := noteOf(w.source).Accepted
	for key, count := range accepted {
		if count != n.Accepted[key] {
			copyKey(next, w.source, key)
		}
	}
	if n.Account != w.ServiceAccountName && w.runsOnlySourceContent() {
		n.Account, next.Spec.ServiceAccountName = w.ServiceAccountName, w.ServiceAccountName
	}
	hops, original := descent(w.source)
	if hops == 0 {
		original = nil
	}
	n.Hops, n.Upstream, n.Original, n.Accepted = min(hops+1, maxHops), upstream, original, accepted
	n.store(next)
}

// maxHops ends the count where subscriptions were pointed elsewhere, so that copies follow each other.
const maxHops = 16

func copyKey(to, from *kudo.Instance, prefixed string) {
	if key, ok := strings.CutPrefix(prefixed, labelPrefix); ok {
		to.Labels = withEntryOf(to.Labels, from.Labels, key)
	} else if key := strings.TrimPrefix(prefixed, annotationPrefix); !slices.Contains(localAnnotations, key) {
		to.Annotations = withEntryOf(to.Annotations, from.Annotations, key)
	}
}

func withEntryOf[V any](to, from map[string]V, key string) map[string]V {
	value, ok := from[key]
	if !ok {
		delete(to, key)
		return to
	}
	if to == nil {
		to = map[string]V{}
	}
	to[key] = value
	return to
}
