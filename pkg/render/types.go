package render

import (
	"fmt"
	"iter"
	"time"

	"k8s.io/apimachinery/pkg/types"

	kudo "planwright.dev/planwright/pkg/apis/kudo/v1beta1"
	planwright "planwright.dev/planwright/pkg/apis/planwright/v1alpha1"
)

// Input is what an Instance contributes to a render. Nothing in it is modified.
type Input struct {
	Name, Namespace string
	// RunUID is blank when rendering offline.
	RunUID types.UID
	// Parameters holds the Instance's own values. Defaults are added while rendering.
	Parameters map[string]string
	// Once holds the values that earlier renders passed to `once`.
	Once map[string]string
	// Profile looks up the profile of a UserData task. Its error is wrapped, not
	// replaced. Without it, only the embedded default profiles are found.
	Profile func(name string) (*planwright.OperatingSystemProfile, error)
}

// Plan is a plan with every template rendered. It is plain data, and survives a
// round trip through k8s.io/apimachinery/pkg/util/json.
type Plan struct {
	Name      string        `json:"name"`
	Serial    bool          `json:"serial,omitempty"`
	Timeout   time.Duration `json:"timeout,omitempty"`
	OnFailure string        `json:"onFailure,omitempty"`
	Phases    []Phase       `json:"phases,omitempty"`
	// Profiles names the profiles that user data was rendered from.
	Profiles []kudo.ProfileUse `json:"profiles,omitempty"`
	// NewOnce holds the `once` values first seen in this render. They must be
	// stored before any object is applied.
	NewOnce map[string]string `json:"-"`
}

// Phase is a rendered phase. Names need not be unique: its position identifies it.
type Phase struct {
	Name   string `json:"name"`
	Serial bool   `json:"serial,omitempty"`
	Steps  []Step `json:"steps,omitempty"`
}

// Step is a rendered step. Names need not be unique: its position identifies it.
type Step struct {
	Name     string        `json:"name"`
	Timeout  time.Duration `json:"timeout,omitempty"`
	Approval bool          `json:"approval,omitempty"`
	Tasks    []Task        `json:"tasks,omitempty"`
}

// Task is a task of any kind, reduced to an action and its objects.
type Task struct {
	Name   string `json:"name"`
	Action Action `json:"action"`
	// Objects keeps the order of the task's resources. A Pipe has one: its Pod.
	Objects   []Object            `json:"objects,omitempty"`
	Dummy     *kudo.DummyTaskSpec `json:"dummy,omitempty"`
	Artifacts []Artifact          `json:"artifacts,omitempty"`
}

// Action is what running a task does. A Toggle task becomes ActionApply or
// ActionDelete; a KudoOperator or UserData task becomes ActionApply of one object.
type Action string

// The actions.
const (
	ActionApply  Action = "Apply"
	ActionDelete Action = "Delete"
	ActionDummy  Action = "Dummy"
	ActionPipe   Action = "Pipe"
)

// Object is one manifest, with KUDO's labels and annotations, in an API version
// that Kubernetes has not removed. Its namespace, owner marks and dependencies
// hash are settled when it is applied.
type Object struct {
	// Template names the template that it came from, if any.
	Template string         `json:"template,omitempty"`
	Manifest map[string]any `json:"manifest"`
	Warnings []string       `json:"warnings,omitempty"`
}

// Artifact is a file that a Pipe task's Pod writes, and the object that will hold it.
type Artifact struct {
	// Path is where the file is in the PipeContainer.
	Path string `json:"path"`
	// Env says that the file consists of KEY=VALUE lines.
	Env bool `json:"env,omitempty"`
	// Object is the Secret or ConfigMap, still empty. See Fill.
	Object Object `json:"object"`
}

const (
	// PipeContainer is the container of a Pipe task's Pod that files are read from.
	PipeContainer = "waiter"
	// MaxPipeFileBytes is the most that a Secret or a ConfigMap holds.
	MaxPipeFileBytes = 1 << 20
)

// The reasons of a StepError, which are those of KUDO's Events.
const (
	ReasonUnknownTask        = "UnknownTaskName"
	ReasonTaskBuild          = "TaskBuildError"
	ReasonTaskRendering      = "TaskRenderingError"
	ReasonToggleTask         = "ToggleTaskError"
	ReasonResourceUnmarshal  = "ResourceUnmarshalError"
	ReasonResourceValidation = "ResourceValidationError"
)

// StepError says which step of a plan could not be rendered, and why.
type StepError struct {
	// Phase, Step and Task are blank for a fault of the plan as a whole.
	Phase, Step, Task string
	// PhaseIndex and StepIndex locate the step even where names repeat. They
	// are -1 for a fault of the plan as a whole.
	PhaseIndex, StepIndex int
	Reason                string
	Err                   error
}

func (e *StepError) Error() string {
	if e.Task == "" {
		return e.Err.Error()
	}
	return fmt.Sprintf("task %q: %v", e.Task, e.Err)
}

func (e *StepError) Unwrap() error { return e.Err }

// Tasks yields the plan's tasks in order.
func (p *Plan) Tasks() iter.Seq[Task] {
	return func(yield func(Task) bool) {
		for _, phase := range p.Phases {
			for _, step := range phase.Steps {
				for _, task := range step.Tasks {
					if !yield(task) {
						return
					}
				}
			}
		}
	}
}

// Applies returns the objects that the plan applies, with a Pipe's artifacts still empty.
func (p *Plan) Applies() []Object {
	var objects []Object
	for task := range p.Tasks() {
		if task.Action == ActionApply {
			objects = append(objects, task.Objects...)
		}
		for _, artifact := range task.Artifacts {
			objects = append(objects, artifact.Object)
		}
	}
	return objects
}
