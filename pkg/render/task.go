package render

import (
	"errors"
	"fmt"
	"strconv"

	kudo "planwright.dev/planwright/pkg/apis/kudo/v1beta1"
)

const taskKinds = "Apply, Delete, Toggle, Dummy, Pipe, KudoOperator or UserData"

// actions gives the action of each kind of task. A Toggle's depends on its parameter.
var actions = map[kudo.TaskKind]Action{
	kudo.ApplyTask:        ActionApply,
	kudo.DeleteTask:       ActionDelete,
	kudo.ToggleTask:       ActionApply,
	kudo.DummyTask:        ActionDummy,
	kudo.PipeTask:         ActionPipe,
	kudo.KudoOperatorTask: ActionApply,
	kudo.UserDataTask:     ActionApply,
}

func (r *renderer) task(name string, at place) (Task, error) {
	if err := r.use(); err != nil {
		return Task{}, err
	}
	spec := r.tasks[name]
	if spec == nil {
		return Task{}, because(ReasonUnknownTask, errors.New("the package does not declare it"))
	}
	action, err := r.action(spec)
	if err != nil {
		return Task{}, err
	}
	task := Task{Name: name, Action: action}
	switch spec.Kind {
	case kudo.DummyTask:
		task.Dummy = new(spec.Spec.DummyTaskSpec)
	case kudo.PipeTask:
		task.Objects, task.Artifacts, err = r.pipe(spec, at)
	case kudo.KudoOperatorTask:
		task.Objects, err = r.child(&spec.Spec.KudoOperatorTaskSpec, at)
	case kudo.UserDataTask:
		task.Objects, err = r.userDataTask(spec, at)
	default:
		task.Objects, err = r.resources(spec.Spec.Resources, action, at)
	}
	if err != nil {
		return Task{}, err
	}
	return task, nil
}

func (r *renderer) action(task *kudo.Task) (Action, error) {
	action, ok := actions[task.Kind]
	if !ok {
		return "", badSpec("kind %q is unknown; use %s", task.Kind, taskKinds)
	}
	if task.Kind != kudo.ToggleTask {
		return action, nil
	}
	name := task.Spec.Parameter
	if name == "" {
		return "", badSpec("a Toggle task needs spec.parameter")
	}
	parameter := r.parameters[name]
	if parameter == nil {
		return "", because(ReasonToggleTask, fmt.Errorf("parameter %q is not declared", name))
	}
	on, err := strconv.ParseBool(r.value(parameter))
	if err != nil {
		return "", because(ReasonToggleTask, fmt.Errorf("parameter %q must be true or false", name))
	}
	if !on {
		return ActionDelete, nil
	}
	return ActionApply, nil
}

func (r *renderer) resources(templates []string, action Action, at place) ([]Object, error) {
	if len(templates) == 0 {
		return nil, badSpec("spec.resources is empty; use a Dummy task for a step that does nothing")
	}
	var objects []Object
	variables := r.variables(at)
	for _, template := range templates {
		documents, err := r.documents(template, variables)
		if err != nil {
			return nil, err
		}
		for _, document := range documents {
			object, err := r.finish(template, document.manifest, action, at)
			if err != nil {
				return nil, documentError(template, document.output, document.line, err)
			}
			objects = append(objects, object)
		}
	}
	return objects, nil
}

func badSpec(format string, args ...any) error {
	return because(ReasonTaskBuild, fmt.Errorf(format, args...))
}
