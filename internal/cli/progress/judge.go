package progress

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"planwright.dev/planwright/internal/cli/cluster"
	kudo "planwright.dev/planwright/pkg/apis/kudo/v1beta1"
)

// hinter spells out the command that runs a verb on the Instance waited for.
type hinter func(verb string, flags ...string) string

// verdict is what one state of an Instance means for a wait.
type verdict struct {
	// plan is the progress to draw. It is nil until the run shows in status.
	plan *kudo.PlanStatus
	// notes say why nothing moves, and what would move it.
	notes []string
	// unseen is set while the controller has not reacted.
	unseen bool
	done   bool
	err    error
}

// judge reads each state of the Instance in turn, and nil once it is gone.
type judge func(*kudo.Instance) verdict

// followRun judges the run with the given uid.
func followRun(run kudo.PlanExecution, hint hinter) judge {
	return func(instance *kudo.Instance) verdict {
		if instance == nil {
			return verdict{err: fmt.Errorf("the Instance was deleted before plan %s finished", run.PlanName)}
		}
		status, started := statusOfRun(instance, run.UID)
		switch {
		case !started:
			return beforeRun(instance, run, hint)
		case status.Status == kudo.ExecutionComplete:
			return verdict{plan: &status, done: true}
		case status.Status == kudo.ExecutionFatalError:
			return verdict{plan: &status, err: runFailure(instance, status, hint)}
		}
		return verdict{plan: &status, notes: obstacles(instance, status, hint)}
	}
}

func beforeRun(instance *kudo.Instance, run kudo.PlanExecution, hint hinter) verdict {
	// A run that has ended leaves the spec before it shows in status, so only a
	// status that is up to date proves that the run will never come.
	if !observed(instance) {
		return verdict{unseen: true, notes: obstacles(instance, kudo.PlanStatus{}, hint)}
	}
	if err := editRefusal(instance); err != nil {
		return verdict{err: err}
	}
	if instance.Spec.PlanExecution.UID != run.UID {
		return verdict{err: fmt.Errorf("a later edit replaced this run of plan %s before it started; see %s", run.PlanName, hint("plan history"))}
	}
	notes := obstacles(instance, kudo.PlanStatus{}, hint)
	if ready := readyCondition(instance); len(notes) == 0 && ready.Message != "" {
		notes = append(notes, "Not started: "+ready.Message)
	}
	return verdict{notes: notes}
}

// followEdit judges a write that no webhook saw. The controller decides what it
// runs, so the run is the first in the history that was not there before.
func followEdit(change cluster.Change, hint hinter) judge {
	var known []kudo.Run
	if change.Before != nil {
		known = change.Before.Status.History
	}
	var run judge
	return func(instance *kudo.Instance) verdict {
		switch {
		case run != nil:
			return run(instance)
		case instance == nil:
			return verdict{err: errors.New("the Instance was deleted")}
		case instance.Status.ObservedGeneration < change.After.Generation:
			return verdict{unseen: true}
		}
		if err := editRefusal(instance); err != nil {
			return verdict{err: err}
		}
		for _, entry := range slices.Backward(instance.Status.History) {
			if !slices.ContainsFunc(known, func(old kudo.Run) bool { return old.UID == entry.UID }) {
				run = followRun(kudo.PlanExecution{PlanName: entry.Plan, UID: entry.UID}, hint)
				return run(instance)
			}
		}
		if instance.Spec.Suspend {
			return verdict{notes: obstacles(instance, kudo.PlanStatus{}, hint)}
		}
		if change.Before == nil || instance.Spec.PlanExecution.PlanName != "" {
			return verdict{notes: []string{"Not started: " + readyCondition(instance).Message}}
		}
		return verdict{done: true}
	}
}

// followCancel judges a run that was asked to stop: any end will do.
func followCancel(run kudo.PlanExecution, hint hinter) judge {
	follow := followRun(run, hint)
	return func(instance *kudo.Instance) verdict {
		v := follow(instance)
		if v.err != nil && (v.plan != nil || instance == nil) {
			v.err, v.done = nil, true
		}
		return v
	}
}

// followDeletion judges an Instance that has been deleted and may be held by finalizers.
func followDeletion(hint hinter) judge {
	return func(instance *kudo.Instance) verdict {
		if instance == nil {
			return verdict{done: true}
		}
		var v verdict
		cleanup := instance.Status.PlanStatus[kudo.CleanupPlan]
		if cleanup.Name = kudo.CleanupPlan; cleanup.UID != "" {
			v.plan = &cleanup
		}
		skipped := instance.Annotations[kudo.SkipCleanupAnnotation] == "true" || cleanup.Reason == kudo.ReasonSkipped
		retried := instance.Spec.PlanExecution.UID != "" && instance.Spec.PlanExecution.UID != cleanup.UID
		if cleanup.Status == kudo.ExecutionFatalError && !skipped && !retried {
			v.err = runFailure(instance, cleanup, hint)
			return v
		}
		v.notes = obstacles(instance, cleanup, hint)
		ready := readyCondition(instance)
		v.unseen = ready.Reason != kudo.ReasonDeleting && cleanup.UID == "" && slices.ContainsFunc(instance.Finalizers, ownFinalizer)
		if ready.Reason == kudo.ReasonDeleting && ready.Message != "" && (cleanup.UID == "" || cleanup.Status.IsTerminal()) {
			v.notes = append(v.notes, "Deleting: "+ready.Message)
		}
		if others := slices.DeleteFunc(slices.Clone(instance.Finalizers), ownFinalizer); len(others) > 0 {
			v.notes = append(v.notes, "Held by finalizers that are not Planwright's: "+strings.Join(others, ", "))
		}
		return v
	}
}

func ownFinalizer(name string) bool {
	return name == kudo.CleanupFinalizer || name == kudo.TeardownFinalizer
}

// statusOfRun finds a run's progress. Once a later run of the same plan has
// taken its place in planStatus, the history still knows how it ended.
func statusOfRun(instance *kudo.Instance, uid types.UID) (kudo.PlanStatus, bool) {
	for name, status := range instance.Status.PlanStatus {
		if status.UID == uid {
			status.Name = name
			return status, true
		}
	}
	for _, run := range instance.Status.History {
		if run.UID == uid {
			return kudo.PlanStatus{Name: run.Plan, UID: uid, Status: run.Status, Reason: run.Reason}, true
		}
	}
	return kudo.PlanStatus{}, false
}

// obstacles says what an unfinished run needs from a person.
func obstacles(instance *kudo.Instance, status kudo.PlanStatus, hint hinter) []string {
	var notes []string
	if instance.Spec.Suspend {
		notes = append(notes, "The Instance is suspended. To go on: "+hint("resume"))
	}
	waiting := cluster.AwaitingApproval(status)
	for _, step := range waiting {
		command := hint("plan approve")
		if len(waiting) > 1 {
			command = hint("plan approve", "--step", step)
		}
		notes = append(notes, fmt.Sprintf("Step %s waits for approval. To give it: %s", step, command))
	}
	return notes
}

func runFailure(instance *kudo.Instance, status kudo.PlanStatus, hint hinter) error {
	switch status.Reason {
	case kudo.ReasonSuperseded:
		return fmt.Errorf("a later edit superseded this run of plan %s; to follow what runs now: %s", status.Name, hint("plan status", "--wait"))
	case kudo.ReasonCancelled:
		if instance.DeletionTimestamp == nil {
			return fmt.Errorf("plan %s was cancelled", status.Name)
		}
	}
	next := "To resume at the failed step: " + hint("plan retry", "--name", status.Name)
	if instance.DeletionTimestamp != nil {
		next += "\nTo delete the Instance without it: " + hint("uninstall", "--skip-cleanup")
	}
	if run := instance.Spec.PlanExecution; run.Trigger == kudo.TriggerOnFailure && run.UID != status.UID {
		next = fmt.Sprintf("Its onFailure plan, %s, runs now. To follow it: %s", run.PlanName, hint("plan status", "--wait"))
	}
	return fmt.Errorf("plan %s failed%s\n%s", status.Name, cause(status), next)
}

// cause says where and why a run failed.
func cause(status kudo.PlanStatus) string {
	for _, phase := range status.Phases {
		for _, step := range phase.Steps {
			if step.Status == kudo.ExecutionFatalError && step.Message != "" {
				return fmt.Sprintf(" at step %s: %s", kudo.StepPath(phase.Name, step.Name), step.Message)
			}
		}
	}
	return ": " + cmp.Or(status.Message, status.Reason, "no reason is recorded")
}

// editRefusal is the controller's refusal to act on the current spec, if it has made one.
func editRefusal(instance *kudo.Instance) error {
	if ready := readyCondition(instance); ready.Reason == kudo.ReasonEditRefused || ready.Reason == kudo.ReasonNotAdmitted {
		return fmt.Errorf("the controller refused the Instance: %s", ready.Message)
	}
	return nil
}

func observed(instance *kudo.Instance) bool {
	return instance.Status.ObservedGeneration >= instance.Generation
}

func readyCondition(instance *kudo.Instance) metav1.Condition {
	if ready := meta.FindStatusCondition(instance.Status.Conditions, kudo.ConditionReady); ready != nil {
		return *ready
	}
	return metav1.Condition{}
}
