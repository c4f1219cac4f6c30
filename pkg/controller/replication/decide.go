package replication

import (
	"cmp"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	kudo "planwright.dev/planwright/pkg/apis/kudo/v1beta1"
	planwright "planwright.dev/planwright/pkg/apis/planwright/v1alpha1"
	"planwright.dev/planwright/pkg/identity"
	"planwright.dev/planwright/pkg/plan"
)

// The reasons for which an Instance is held back.
const (
	reasonConflict         = "Conflict"
	reasonDeletedHere      = "DeletedHere"
	reasonDeleting         = "Deleting"
	reasonNotAdmitted      = "NotAdmitted"
	reasonPlanRunning      = "PlanRunning"
	reasonRefused          = "Refused"
	reasonNamespaceMissing = "NamespaceMissing"
	reasonVersionConflict  = "VersionConflict"
	reasonVersionMissing   = "VersionMissing"
	reasonError            = "Error"
)

// hold says why an Instance cannot be copied now.
type hold struct{ reason, message string }

func (h *hold) Error() string { return h.message }

func holdf(reason, format string, args ...any) *hold {
	return &hold{reason: reason, message: fmt.Sprintf(format, args...)}
}

// world is what one subscription knows about one name.
type world struct {
	*terms
	// source and local are nil if there is no such Instance.
	source, local *kudo.Instance
	// previous is the mutation hash that the source had before its latest edit, if that was seen.
	previous string
	// livedHere is true if the source's line has ever been in this cluster.
	livedHere bool
	// fromHub is true if the source holds the original and subscribes to nobody.
	fromHub bool
	// deletedThere is true if the local line was deleted at the source.
	deletedThere bool
	// orphaned is true if the ReplicationSource that the local copy came through is gone.
	orphaned bool
}

type verb int

const (
	// leave writes nothing: the Instance is in step, held back, or not covered.
	leave verb = iota
	// annotate updates what the mutation timestamp does not order.
	annotate
	// copyContent creates the copy, or brings the source's declared content into it.
	copyContent
	remove
)

// step is the next write. Each is followed by another decision.
type step struct {
	verb verb
	// instance is the local Instance as it is to be written. For copyContent, withContent finishes it.
	instance *kudo.Instance
	hold     *hold
}

func decide(w *world) step {
	sameLine := w.source != nil && isLive(w.local) && plan.Line(w.source) == plan.Line(w.local)
	switch {
	case w.followsDeletion():
		return step{verb: remove, instance: w.local}
	case !isLive(w.source):
		return step{}
	case !w.covers(w.source):
		// The label change that deselects an Instance is the last to be copied. It puts the copy out of reach too.
		if sameLine && w.covers(w.local) {
			return w.syncMetadata()
		}
		return step{}
	case !isAdmitted(w.source):
		return step{hold: holdf(reasonNotAdmitted, "its spec was written while the source had no webhook; edit it or trigger a plan there")}
	case !sameLine:
		return w.arrive()
	}
	if next := w.syncMetadata(); next.verb != leave || !w.sourceIsNewer() {
		return next
	}
	return step{verb: copyContent, instance: w.local.DeepCopy()}
}

// followsDeletion reports whether the local Instance is to go because its line was deleted at the source.
// A new original there changes nothing about that. A copy of another line does: it may have replaced
// ours in place, as when its own source was rebuilt.
func (w *world) followsDeletion() bool {
	if w.OnSourceDelete != planwright.DeleteCopy || !w.deletedThere || !w.covers(w.local) {
		return false
	}
	return !isLive(w.source) || plan.MarksOf(w.source).Origin == "" && plan.Line(w.source) != plan.Line(w.local)
}

// arrive decides about a line that is not here.
func (w *world) arrive() step {
	via := plan.MarksOf(w.local).Via()
	switch {
	case w.livedHere && (!w.fromHub || isLive(w.local)):
		key := ledgerKey(w.source)
		return step{hold: holdf(reasonDeletedHere, "it was deleted in this cluster; delete it at the source too, or to copy it again, remove key %s from ConfigMap %s/%s",
			key, identity.SystemNamespace, shardOf(key))}
	case w.local == nil:
		return w.join(&kudo.Instance{
			ObjectMeta: metav1.ObjectMeta{Namespace: w.source.Namespace, Name: w.source.Name},
			Spec:       kudo.InstanceSpec{DriftPolicy: w.source.Spec.DriftPolicy},
		})
	case !isLive(w.local):
		return step{hold: holdf(reasonDeleting, "an Instance of this name is being deleted here; it is copied once that one is gone")}
	case via == "" && w.deletedThere:
		// Its line was replaced elsewhere in a cycle. Admission lets only a copy change lines, so it becomes one first.
		next := w.local.DeepCopy()
		w.setOrigin(next, w.local)
		return step{verb: annotate, instance: next}
	case via == w.name || w.deletedThere:
		return w.join(w.local.DeepCopy())
	case via == "":
		return step{hold: holdf(reasonConflict, "an Instance of this name exists here and is no copy; delete one of the two, or leave it out with spec.selector")}
	}
	return step{hold: holdf(reasonConflict, "the Instance of this name here is a copy of another, from ReplicationSource %q; delete one of the two, or leave it out with spec.selector", via)}
}

// join makes next a copy of the source's line.
func (w *world) join(next *kudo.Instance) step {
	w.setOrigin(next, w.source)
	w.follow(next)
	return step{verb: copyContent, instance: next}
}

func (w *world) setOrigin(next, lineOf *kudo.Instance) {
	metav1.SetMetaDataAnnotation(&next.ObjectMeta, kudo.OriginAnnotation, w.name+"/"+plan.Line(lineOf))
}

func isAdmitted(instance *kudo.Instance) bool {
	marks := plan.MarksOf(instance)
	_, err := marks.Time()
	return err == nil && marks.Hash == plan.MutationHash(instance)
}

// timeOf returns the mutation time. An Instance without one is older than any other.
func timeOf(instance *kudo.Instance) time.Time {
	at, _ := plan.MarksOf(instance).Time()
	return at
}

// rank orders the contents of a line, the same way in every cluster.
type rank struct {
	at time.Time
	// goal is the hash of the edit that the content is, or is on its way to. stepsLeft says how far that is.
	goal      string
	stepsLeft int
	hash      string
}

func rankOf(instance *kudo.Instance) rank {
	hash := plan.MutationHash(instance)
	r := rank{at: timeOf(instance), goal: hash, hash: hash}
	if n := noteOf(instance); n.StepsLeft > 0 && n.Copied.Timestamp == plan.MarksOf(instance).Timestamp {
		r.goal, r.stepsLeft = n.Goal, n.StepsLeft
	}
	return r
}

func (w *world) sourceIsNewer() bool {
	source, local := rankOf(w.source), rankOf(w.local)
	order := cmp.Or(source.at.Compare(local.at), cmp.Compare(source.goal, local.goal), cmp.Compare(local.stepsLeft, source.stepsLeft), cmp.Compare(source.hash, local.hash))
	// Admission may have changed what was copied, as by a default. Writing it again would not help.
	copied := source.at.Equal(local.at) && source.stepsLeft == local.stepsLeft && noteOf(w.local).Copied == revisionOf(plan.MarksOf(w.source))
	return order > 0 && !copied
}
