package instance

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	kudo "planwright.dev/planwright/pkg/apis/kudo/v1beta1"
	"planwright.dev/planwright/pkg/owner"
	"planwright.dev/planwright/pkg/plan"
	"planwright.dev/planwright/pkg/record"
	"planwright.dev/planwright/pkg/render"
)

// errUnsynced means that a watch has only just begun. It wakes the Instance once it has its list.
var errUnsynced = owner.ErrNotSynced

// isPassing reports whether an error will be gone in a moment, and so is not worth a status write.
func isPassing(err error) bool {
	// Admission answers with a conflict too, when a child Instance is busy with another plan.
	return errors.Is(err, errUnsynced) || apierrors.IsConflict(err) && !strings.Contains(err.Error(), "admission webhook")
}

// runSteps gives each step that may run a turn. Timeouts are judged afterwards, so that
// a step which finished while the controller was down still counts.
func (p *pass) runSteps(ctx context.Context) error {
	rendered := p.record.Run.Plan
	late := p.isLate(rendered.Timeout)
	checkpoints := !replayable(rendered, p.key.Namespace)
	var errs []error
	for at := range plan.Runnable(rendered, p.run) {
		if step := p.step(at); late && step.Status == kudo.ExecutionPending || !p.approved(at) {
			continue
		}
		err := p.runStep(ctx, at, checkpoints)
		if errors.Is(err, errUnsaved) {
			return err
		}
		errs = append(errs, err)
	}
	if late && !plan.Outcome(p.run).IsTerminal() {
		plan.Abort(p.run, kudo.ReasonTimedOut, tooLate(rendered.Timeout))
	}
	return errors.Join(errs...)
}

// isLate reports whether the plan's timeout has run out. A run that has left the spec is only being gone over again.
func (p *pass) isLate(timeout time.Duration) bool {
	return timeout > 0 && p.spec.PlanExecution.UID == p.run.UID && p.reached(plan.Deadline(p.status.History[0].StartedAt.Time, timeout))
}

func tooLate(timeout time.Duration) string {
	return fmt.Sprintf("the plan did not finish within %s", timeout)
}

func (p *pass) step(at plan.Position) *kudo.StepStatus {
	return &p.run.Phases[at.Phase].Steps[at.Step]
}

func (p *pass) renderedStep(at plan.Position) *render.Step {
	return &p.record.Run.Plan.Phases[at.Phase].Steps[at.Step]
}

// approved reports whether a step may start, and records who said so.
func (p *pass) approved(at plan.Position) bool {
	step := p.step(at)
	if !p.renderedStep(at).Approval || step.ApprovedBy != "" {
		return true
	}
	path := kudo.StepPath(p.run.Phases[at.Phase].Name, step.Name)
	approvals := p.spec.PlanExecution.Approvals
	if p.spec.PlanExecution.UID != p.run.UID {
		approvals = nil
	}
	i := slices.IndexFunc(approvals, func(a kudo.Approval) bool { return a.Step == path })
	if i < 0 {
		if !step.AwaitingApproval {
			p.announce(normal, eventAwaitingApproval, fmt.Sprintf("Step %s of plan %s waits for `kubectl planwright plan approve`", path, p.run.Name))
		}
		step.Status, step.AwaitingApproval, step.Message = kudo.ExecutionInProgress, true, "waiting for approval"
		return false
	}
	step.AwaitingApproval, step.ApprovedBy, step.Message = false, approvals[i].By, ""
	p.status.History[0].Approvals = append(p.status.History[0].Approvals, approvals[i])
	p.announce(normal, eventApproved, fmt.Sprintf("Step %s of plan %s was approved by %s", path, p.run.Name, step.ApprovedBy))
	return true
}

// errUnsaved stops a run from getting further ahead of its stored status.
var errUnsaved = errors.New("recording progress")

func (p *pass) runStep(ctx context.Context, at plan.Position, checkpoints bool) error {
	step, rendered := p.step(at), p.renderedStep(at)
	if rendered.Timeout > 0 && step.StartedAt == nil {
		step.StartedAt = new(p.stamp())
	}
	waits, err := p.runTasks(ctx, at, checkpoints || rendered.Approval)
	switch reason := fatalReason(err); {
	case reason != "":
		plan.FailStep(p.run, at, reason, p.redact(err.Error()))
		return nil
	case errors.Is(err, errUnsaved):
		return err
	case err == nil && len(waits) == 0:
		step.Status, step.Message, step.CompletedTasks = kudo.ExecutionComplete, "", nil
		return nil
	case err == nil, errors.Is(err, errUndiscovered) && len(waits) > 0:
		step.Status, step.Message = kudo.ExecutionInProgress, p.redact("waiting for "+listed(waits))
	case !isPassing(err):
		step.Status, step.Message = kudo.ExecutionError, p.redact(err.Error())
	}
	if rendered.Timeout > 0 && p.reached(plan.Deadline(step.StartedAt.Time, rendered.Timeout)) && !isPassing(err) {
		plan.FailStep(p.run, at, kudo.ReasonTimedOut, plan.Interrupted(fmt.Sprintf("the step did not finish within %s", rendered.Timeout), step.Message))
	}
	return err
}

// runTasks runs a step's unfinished tasks in order, and returns what they wait for.
func (p *pass) runTasks(ctx context.Context, at plan.Position, checkpoints bool) (waits []string, err error) {
	step := p.step(at)
	untried := step.Status == kudo.ExecutionPending
	if untried {
		step.Status = kudo.ExecutionInProgress
	}
	for i, task := range p.renderedStep(at).Tasks {
		if slices.Contains(step.CompletedTasks, task.Name) {
			continue
		}
		waiting, err := p.runTask(ctx, taskRun{Task: task, id: record.TaskID{Run: p.run.UID, Phase: at.Phase, Step: at.Step, Task: i}, untried: untried})
		if waits = append(waits, waiting...); err != nil {
			return waits, err
		}
		if len(waiting) > 0 {
			continue
		}
		if step.CompletedTasks = append(step.CompletedTasks, task.Name); checkpoints {
			if err := p.save(ctx); err != nil {
				return nil, unsaved{err}
			}
		}
	}
	return waits, nil
}

// unsaved is a failed checkpoint.
type unsaved struct{ error }

func (e unsaved) Unwrap() error      { return e.error }
func (unsaved) Is(target error) bool { return target == errUnsaved }

// taskRun is one turn of a task.
type taskRun struct {
	render.Task
	id record.TaskID
	// untried is true if status shows no earlier turn.
	untried bool
}

func (p *pass) runTask(ctx context.Context, task taskRun) (waits []string, err error) {
	switch task.Action {
	case render.ActionApply:
		return p.applyObjects(ctx, task, task.Objects, 0)
	case render.ActionDelete:
		return p.deleteObjects(ctx, task)
	case render.ActionPipe:
		return p.pipe(ctx, task)
	case render.ActionDummy:
		return dummy(task.Name, task.Dummy)
	}
	return nil, fatal(render.ReasonTaskBuild, "task %q has action %q, which this release does not know", task.Name, task.Action)
}

func dummy(name string, spec *kudo.DummyTaskSpec) (waits []string, err error) {
	switch {
	case spec.WantErr && spec.Fatal:
		return nil, fatal(reasonDummy, "Dummy task %q fails, as it was told to", name)
	case spec.WantErr:
		return nil, fmt.Errorf("task %q is a Dummy that reports an error, as it was told to", name)
	case !spec.Done:
		return []string{fmt.Sprintf("Dummy task %q, which is never done", name)}, nil
	}
	return nil, nil
}

// replayable reports whether going over a plan's finished tasks again changes nothing.
// Then its progress need not be stored until it has to wait.
func replayable(rendered *render.Plan, namespace string) bool {
	seen := map[objectKey]bool{}
	for task := range rendered.Tasks() {
		for _, object := range task.Objects {
			key := nameOf(object, namespace)
			if seen[key] || key.runsOnce() {
				return false
			}
			seen[key] = true
		}
	}
	return true
}
