package render

import (
	"errors"
	"fmt"
	"iter"
	"maps"
	"slices"

	kudo "planwright.dev/planwright/pkg/apis/kudo/v1beta1"
	"planwright.dev/planwright/pkg/sandbox"
)

// Plan renders every template of the named plan. The error is a *StepError.
func (p *Package) Plan(name string, in Input) (*Plan, error) {
	spec, ok := p.version.Spec.Plans[name]
	if !ok {
		return nil, planError(fmt.Errorf("OperatorVersion %s has no plan %q", p.version.Name, name))
	}
	plan, err := outline(name, &spec)
	if err != nil {
		return nil, err
	}
	r := p.newRenderer(in)
	if err := r.begin(name, &spec); err != nil {
		return nil, err
	}
	for use := range taskUses(&spec) {
		task, err := r.task(use.task, use.place)
		if err != nil {
			return nil, use.fail(err)
		}
		step := &plan.Phases[use.phaseIndex].Steps[use.stepIndex]
		step.Tasks = append(step.Tasks, task)
	}
	plan.Profiles, plan.NewOnce = r.userData.profiles, r.once.New
	return plan, nil
}

// outline is the plan without its tasks.
func outline(name string, spec *kudo.Plan) (*Plan, error) {
	timeout, err := spec.Timeout.Duration()
	if err != nil {
		return nil, planError(fmt.Errorf("timeout of plan %q: %w", name, err))
	}
	plan := &Plan{Name: name, Serial: spec.Strategy == kudo.Serial, Timeout: timeout, OnFailure: spec.OnFailure}
	for i, phaseSpec := range spec.Phases {
		phase := Phase{Name: phaseSpec.Name, Serial: phaseSpec.Strategy == kudo.Serial}
		for j, step := range phaseSpec.Steps {
			timeout, err := step.Timeout.Duration()
			if err != nil {
				use := taskUse{place: place{phase.Name, step.Name}, phaseIndex: i, stepIndex: j}
				return nil, use.fail(because(ReasonTaskBuild, fmt.Errorf("timeout of step %q: %w", step.Name, err)))
			}
			phase.Steps = append(phase.Steps, Step{Name: step.Name, Timeout: timeout, Approval: step.Approval})
		}
		plan.Phases = append(plan.Phases, phase)
	}
	return plan, nil
}

// Rendered returns what any task of the version would apply now: an object for each
// place that a plan uses it, and a Pipe's artifacts still empty. It is complete
// unless a task of some plan failed to render, or the limits, which all tasks share, ran out.
func (p *Package) Rendered(in Input) (objects []Object, complete bool) {
	r := p.newRenderer(in)
	used := map[string]bool{}
	complete = true
	for _, name := range slices.Sorted(maps.Keys(p.version.Spec.Plans)) {
		spec := p.version.Spec.Plans[name]
		complete = r.begin(name, &spec) == nil && complete
		for use := range taskUses(&spec) {
			used[use.task] = true
			applied, err := r.applied(use.task, use.place)
			if errors.Is(err, sandbox.ErrLimit) {
				return objects, false
			}
			objects, complete = append(objects, applied...), complete && err == nil
		}
	}
	// A task that no plan uses cannot run, so a fault in it must not hold pruning up.
	_ = r.begin("", &kudo.Plan{})
	for _, task := range p.version.Spec.Tasks {
		if used[task.Name] {
			continue
		}
		applied, err := r.applied(task.Name, place{})
		if errors.Is(err, sandbox.ErrLimit) {
			return objects, false
		}
		objects = append(objects, applied...)
	}
	return objects, complete
}

// applied returns the objects that a task leaves in the cluster.
func (r *renderer) applied(name string, at place) ([]Object, error) {
	if spec := r.tasks[name]; spec != nil {
		if action, err := r.action(spec); err == nil && action == ActionDelete {
			return nil, nil
		}
	}
	task, err := r.task(name, at)
	if task.Action != ActionPipe {
		return task.Objects, err
	}
	var objects []Object
	for _, artifact := range task.Artifacts {
		objects = append(objects, artifact.Object)
	}
	return objects, err
}

// taskUse is one mention of a task by a step.
type taskUse struct {
	place
	phaseIndex, stepIndex int
	task                  string
}

func taskUses(plan *kudo.Plan) iter.Seq[taskUse] {
	return func(yield func(taskUse) bool) {
		for i, phase := range plan.Phases {
			for j, step := range phase.Steps {
				for _, task := range step.Tasks {
					if !yield(taskUse{place{phase.Name, step.Name}, i, j, task}) {
						return
					}
				}
			}
		}
	}
}

// fail places an error at the step.
func (u taskUse) fail(err error) error {
	reason := ReasonTaskRendering
	if reasoned, ok := errors.AsType[*StepError](err); ok {
		reason, err = reasoned.Reason, reasoned.Err
	}
	return &StepError{Phase: u.phase, Step: u.step, Task: u.task, PhaseIndex: u.phaseIndex, StepIndex: u.stepIndex, Reason: reason, Err: err}
}

// because gives an error a reason other than ReasonTaskRendering.
func because(reason string, err error) error {
	return &StepError{PhaseIndex: -1, StepIndex: -1, Reason: reason, Err: err}
}

func planError(err error) error { return because(ReasonTaskBuild, err) }
