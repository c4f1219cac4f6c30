package plan

import (
	"fmt"
	"iter"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	kudo "planwright.dev/planwright/pkg/apis/kudo/v1beta1"
	"planwright.dev/planwright/pkg/render"
)

// Position locates a step in its plan. Names cannot, because they may repeat.
type Position struct{ Phase, Step int }

// Outline returns a plan's phases and steps, all in one state.
func Outline(p kudo.Plan, state kudo.ExecutionStatus) []kudo.PhaseStatus {
	var phases []kudo.PhaseStatus
	for _, phase := range p.Phases {
		status := kudo.PhaseStatus{Name: phase.Name, Status: state}
		for _, step := range phase.Steps {
			status.Steps = append(status.Steps, kudo.StepStatus{Name: step.Name, Status: state})
		}
		phases = append(phases, status)
	}
	return phases
}

// Resume returns the phases from which a retry of a failed run starts. What was
// complete stays so, down to the task, and so does an approval.
func Resume(failed kudo.PlanStatus) []kudo.PhaseStatus {
	resumed := failed.DeepCopy()
	for _, step := range Steps(resumed) {
		if step.Status != kudo.ExecutionComplete {
			*step = kudo.StepStatus{
				Name: step.Name, Status: kudo.ExecutionPending,
				ApprovedBy: step.ApprovedBy, CompletedTasks: step.CompletedTasks,
			}
		}
	}
	RollUp(resumed)
	return resumed.Phases
}

// Fits reports whether a run's status has the shape of a plan.
func Fits(run *kudo.PlanStatus, p kudo.Plan) bool {
	if len(run.Phases) != len(p.Phases) {
		return false
	}
	for i, phase := range p.Phases {
		if len(run.Phases[i].Steps) != len(phase.Steps) {
			return false
		}
	}
	return true
}

// Lay gives a run a plan's phases and steps, unless it has them already.
func Lay(run *kudo.PlanStatus, p kudo.Plan) {
	if !Fits(run, p) {
		run.Phases = Outline(p, kudo.ExecutionPending)
	}
}

// Shape returns the names of a rendered plan's phases and steps.
func Shape(p *render.Plan) kudo.Plan {
	var shape kudo.Plan
	for _, rendered := range p.Phases {
		phase := kudo.Phase{Name: rendered.Name}
		for _, step := range rendered.Steps {
			phase.Steps = append(phase.Steps, kudo.Step{Name: step.Name})
		}
		shape.Phases = append(shape.Phases, phase)
	}
	return shape
}

// Steps yields every step of a run.
func Steps(run *kudo.PlanStatus) iter.Seq2[Position, *kudo.StepStatus] {
	return func(yield func(Position, *kudo.StepStatus) bool) {
		for i := range run.Phases {
			for j := range run.Phases[i].Steps {
				if !yield(Position{i, j}, &run.Phases[i].Steps[j]) {
					return
				}
			}
		}
	}
}

// Runnable yields each step that may run now, once. It reads run as it goes, so a
// step that the caller completes makes way for the next, and one that the caller
// fails ends the sequence.
func Runnable(p *render.Plan, run *kudo.PlanStatus) iter.Seq[Position] {
	return func(yield func(Position) bool) {
		if Outcome(run).IsTerminal() {
			return
		}
		for i, phase := range p.Phases {
			finished := true
			for j := range phase.Steps {
				step := &run.Phases[i].Steps[j]
				if step.Status == kudo.ExecutionComplete {
					continue
				}
				if !yield(Position{i, j}) || step.Status == kudo.ExecutionFatalError {
					return
				}
				finished = finished && step.Status == kudo.ExecutionComplete
				if !finished && phase.Serial {
					break
				}
			}
			if !finished && p.Serial {
				return
			}
		}
	}
}

// UnfinishedTasks names the tasks of a plan that a run has not completed.
func UnfinishedTasks(p kudo.Plan, run kudo.PlanStatus) sets.Set[string] {
	Lay(&run, p)
	tasks := sets.New[string]()
	for at, step := range Steps(&run) {
		if step.Status != kudo.ExecutionComplete {
			tasks = tasks.Union(sets.New(p.Phases[at.Phase].Steps[at.Step].Tasks...).Delete(step.CompletedTasks...))
		}
	}
	return tasks
}

// RollUp derives each phase's state from its steps.
func RollUp(run *kudo.PlanStatus) {
	for i := range run.Phases {
		phase := &run.Phases[i]
		count := map[kudo.ExecutionStatus]int{}
		for _, step := range phase.Steps {
			count[step.Status]++
		}
		switch {
		case count[kudo.ExecutionFatalError] > 0:
			phase.Status = kudo.ExecutionFatalError
		case count[kudo.ExecutionComplete] == len(phase.Steps):
			phase.Status = kudo.ExecutionComplete
		case count[kudo.ExecutionPending] == len(phase.Steps):
			phase.Status = kudo.ExecutionPending
		default:
			phase.Status = kudo.ExecutionInProgress
		}
	}
}

// Outcome is the state that a run has reached. Its own Status lags behind: that
// turns terminal only after planExecution is blank, so that a client who sees it
// can schedule the next plan.
func Outcome(run *kudo.PlanStatus) kudo.ExecutionStatus {
	switch {
	case run.Reason != "":
		return kudo.ExecutionFatalError
	case run.Status == kudo.ExecutionPending:
		return kudo.ExecutionPending
	}
	for _, step := range Steps(run) {
		if step.Status != kudo.ExecutionComplete {
			return kudo.ExecutionInProgress
		}
	}
	return kudo.ExecutionComplete
}

// FailStep fails a run at one of its steps.
func FailStep(run *kudo.PlanStatus, at Position, reason, message string) {
	phase := &run.Phases[at.Phase]
	step := &phase.Steps[at.Step]
	step.Status, step.Message, step.AwaitingApproval = kudo.ExecutionFatalError, message, false
	run.Reason, run.Message = reason, fmt.Sprintf("step %s: %s", kudo.StepPath(phase.Name, step.Name), message)
	RollUp(run)
}

// Abort fails a run as a whole, and with it the steps that are under way. A run
// that has already failed keeps its first reason.
func Abort(run *kudo.PlanStatus, reason, message string) {
	if run.Reason != "" {
		return
	}
	for _, step := range Steps(run) {
		if step.Status == kudo.ExecutionInProgress || step.Status == kudo.ExecutionError {
			step.Status, step.Message, step.AwaitingApproval = kudo.ExecutionFatalError, Interrupted(message, step.Message), false
		}
	}
	run.Reason, run.Message = reason, message
	RollUp(run)
}

// Interrupted says why a step was stopped without losing what it was doing, which
// is usually the real cause.
func Interrupted(why, doing string) string {
	if doing == "" {
		return why
	}
	return fmt.Sprintf("%s (%s)", why, doing)
}

// Deadline is when a timeout that began at start runs out. Stored times are cut to
// the second, so it allows for the second that may have been lost.
func Deadline(start time.Time, timeout time.Duration) time.Time {
	return start.Add(timeout + time.Second)
}
