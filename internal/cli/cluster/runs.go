package cluster

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/types"

	kudo "planwright.dev/planwright/pkg/apis/kudo/v1beta1"
)

const runIDLength = 8

// RunID is the short form of a run's uid that `plan history` shows.
func RunID(uid types.UID) string {
	return string(uid[:min(len(uid), runIDLength)])
}

// RunIDs lists the runs in an Instance's history, for completion.
func RunIDs(instance *kudo.Instance) []string {
	var ids []string
	for _, run := range instance.Status.History {
		ids = append(ids, fmt.Sprintf("%s\t%s %s", RunID(run.UID), run.Plan, run.Status))
	}
	return ids
}

// FindRun returns the one run in the history whose uid starts with id.
func (s *Session) FindRun(instance *kudo.Instance, id string) (kudo.Run, error) {
	runs := slices.DeleteFunc(slices.Clone(instance.Status.History), func(run kudo.Run) bool {
		return !strings.HasPrefix(string(run.UID), id)
	})
	if len(runs) != 1 {
		return kudo.Run{}, fmt.Errorf("%q names %d runs of instance %s; pick one from %s", id, len(runs), instance.Name, s.Hint("plan history", instance.Name))
	}
	return runs[0], nil
}

// Running returns the run that is scheduled or going.
func Running(instance *kudo.Instance) (kudo.PlanExecution, bool) {
	run := instance.Spec.PlanExecution
	return run, run.PlanName != ""
}

// AwaitingApproval lists the steps of a run that wait for approval, as PHASE/STEP.
func AwaitingApproval(status kudo.PlanStatus) []string {
	var steps []string
	for _, phase := range status.Phases {
		for _, step := range phase.Steps {
			if step.AwaitingApproval && !status.Status.IsTerminal() {
				steps = append(steps, kudo.StepPath(phase.Name, step.Name))
			}
		}
	}
	return steps
}
