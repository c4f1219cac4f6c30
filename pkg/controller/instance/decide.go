package instance

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"planwright.dev/planwright/internal/nested"
	kudo "planwright.dev/planwright/pkg/apis/kudo/v1beta1"
	"planwright.dev/planwright/pkg/owner"
	"planwright.dev/planwright/pkg/resource"
)

// action is what to do about a target.
type action int

const (
	// leave writes nothing: the object is the Instance's, and as it should be.
	leave action = iota
	// borrow uses someone else's object as it is.
	borrow
	// await waits until the object that has the name is gone.
	await
	// refuse reports a conflict.
	refuse
	// mourn reports a Job that vanished before its result was seen.
	mourn

	// The actions from here on write.
	create
	update
	// adopt takes the place of whoever applied the object before.
	adopt
	// mark writes only the owner marks, which proves the right to write.
	mark
	// rerun deletes an earlier run's Job, to make way for this run's.
	rerun
)

func (a action) writes() bool { return a >= create }

// decide chooses the action for a target that has been looked at.
func decide(t *target, mayAdopt bool, upToDate func(desired, live *unstructured.Unstructured) bool) action {
	appliedInThisRun := t.held.UID != "" && t.held.Revision == t.entry.Revision
	switch {
	case t.standing != inventoried && appliedInThisRun && t.key.runsOnce() && !isPipePod(t.desired):
		return mourn
	case t.standing == absent:
		return create
	case t.standing == inventoried && appliedInThisRun:
		return leave
	case t.live.GetDeletionTimestamp() != nil:
		return await
	case t.standing == foreign, t.standing == unowned && !mayAdopt:
		if MayBorrow(t.desired, t.live, t.rival.Owner) {
			return borrow
		}
		return refuse
	}

	createOnly := resource.Flag(t.desired, kudo.CreateOnlyAnnotation)
	if t.key.runsOnce() && !createOnly {
		sameRun := annotation(t.live, kudo.PlanUIDAnnotation) == annotation(t.desired, kudo.PlanUIDAnnotation)
		switch {
		case sameRun && t.standing != inventoried:
			return mark
		case !sameRun && RunsAgain(t.live):
			return rerun
		}
	}
	switch {
	case !createOnly && (isKUDOs(t) || t.standing == inherited || t.standing == unowned):
		return adopt
	case t.standing == inventoried && upToDate(t.desired, t.live):
		return leave
	}
	return update
}

// MayBorrow reports whether an Instance may use an object that is not its own as it is. rival is its owner, if it has one.
func MayBorrow(desired, live *unstructured.Unstructured, rival owner.Owner) bool {
	key := objectKey{GroupKind: live.GroupVersionKind().GroupKind()}
	// A Job that someone else made did not do this run's work.
	return (rival.Type != instanceKind || key.isShareable()) && !key.runsOnce() && resource.Matches(desired, live)
}

// RunsAgain reports whether a run replaces what an earlier one applied, even with the same.
func RunsAgain(live *unstructured.Unstructured) bool {
	kind := live.GroupVersionKind().GroupKind()
	return kind == resource.JobKind || kind == resource.PodKind && (isPipePod(live) || hasEnded(live))
}

func isPipePod(obj *unstructured.Unstructured) bool {
	return annotation(obj, kudo.PipePodAnnotation) != ""
}

func hasEnded(pod *unstructured.Unstructured) bool {
	phase := nested.String(pod.Object, "status", "phase")
	return phase == "Succeeded" || phase == "Failed"
}
