package render

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	kudo "planwright.dev/planwright/pkg/apis/kudo/v1beta1"
	"planwright.dev/planwright/pkg/sandbox"
)

// maxFaults keeps a refusal short enough to read.
const maxFaults = 50

// Fault is a reason to refuse an OperatorVersion. One of Template, Task, Plan and
// Parameter says where it is.
type Fault struct {
	Template string
	// Line is the line in the template, or zero.
	Line                  int
	Task, Plan, Parameter string
	Message               string
}

func (f *Fault) Error() string {
	switch {
	case f.Template != "":
		return (&sandbox.Error{Template: f.Template, Line: f.Line, Message: f.Message}).Error()
	case f.Parameter != "":
		return fmt.Sprintf("parameter %q: %s", f.Parameter, f.Message)
	case f.Plan != "":
		return fmt.Sprintf("plan %q: %s", f.Plan, f.Message)
	default:
		return fmt.Sprintf("task %q: %s", f.Task, f.Message)
	}
}

// Check refuses a version for a template that does not parse, a reference to something
// that it lacks, or an unknown task kind, and for nothing else. It renders nothing.
// The error joins a *Fault for each, up to 50.
func Check(spec *kudo.OperatorVersionSpec) error {
	c := checker{Package: Compile(&kudo.OperatorVersion{Spec: *spec})}
	for _, name := range slices.Sorted(maps.Keys(spec.Templates)) {
		c.parses(file(name), "")
	}
	c.parses(c.connectionString(), "")
	for i := range spec.Tasks {
		c.checkTask(&spec.Tasks[i])
	}
	for _, name := range slices.Sorted(maps.Keys(spec.Plans)) {
		c.checkPlan(name, spec.Plans[name])
	}
	for _, p := range spec.Parameters {
		if p.Trigger != "" && !spec.HasPlan(p.Trigger) {
			c.report(Fault{Parameter: p.Name}, "it triggers plan %q, which does not exist; add the plan or correct the name", p.Trigger)
		}
	}
	return errors.Join(c.faults...)
}

type checker struct {
	*Package
	faults []error
}

func (c *checker) report(fault Fault, format string, args ...any) {
	if len(c.faults) < maxFaults {
		fault.Message = fmt.Sprintf(format, args...)
		c.faults = append(c.faults, &fault)
	}
}

// parses blames the task, if the template is one of its fields.
func (c *checker) parses(s source, task string) {
	_, err := c.parse(s)
	switch fault, ok := errors.AsType[*sandbox.Error](err); {
	case ok && task != "":
		c.report(Fault{Task: task}, "%s: %s", s.name, fault.Message)
	case ok:
		c.report(Fault{Template: s.name, Line: fault.Line}, "%s", fault.Message)
	}
}

func (c *checker) checkTask(task *kudo.Task) {
	here, spec := Fault{Task: task.Name}, &task.Spec
	if _, ok := actions[task.Kind]; !ok {
		c.report(here, "kind %q is unknown; use %s", task.Kind, taskKinds)
	}
	for _, name := range TemplatesOf(task) {
		if _, ok := c.version.Spec.Templates[name]; !ok {
			c.report(here, "template %q does not exist; add it or correct the name", name)
		}
	}
	if task.Kind == kudo.ToggleTask && spec.Parameter != "" && c.parameters[spec.Parameter] == nil {
		c.report(here, "parameter %q is not declared; declare it or correct the name", spec.Parameter)
	}
	if task.Kind == kudo.UserDataTask {
		c.parses(field("profile", spec.Profile), task.Name)
		c.parses(field("secretName", spec.SecretName), task.Name)
	}
}

// TemplatesOf names the templates that a task renders.
func TemplatesOf(task *kudo.Task) []string {
	var name string
	switch task.Kind {
	case kudo.ApplyTask, kudo.DeleteTask, kudo.ToggleTask:
		return task.Spec.Resources
	case kudo.PipeTask:
		name = task.Spec.Pod
	case kudo.KudoOperatorTask:
		name = task.Spec.ParameterFile
	case kudo.UserDataTask:
		name = task.Spec.Values
	}
	if name == "" {
		return nil
	}
	return []string{name}
}

func (c *checker) checkPlan(name string, plan kudo.Plan) {
	here := Fault{Plan: name}
	if plan.OnFailure != "" && !c.version.Spec.HasPlan(plan.OnFailure) {
		c.report(here, "onFailure names plan %q, which does not exist; add the plan or correct the name", plan.OnFailure)
	}
	for use := range taskUses(&plan) {
		if c.tasks[use.task] == nil {
			c.report(here, "step %s names task %q, which does not exist; add the task or correct the name", kudo.StepPath(use.phase, use.step), use.task)
		}
	}
}
