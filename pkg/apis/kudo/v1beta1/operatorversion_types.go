package v1beta1

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// OperatorVersion is one version of a package: its templates, parameters,
// tasks and plans. Its spec is immutable.
//
// +genclient
// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object
// +kubebuilder:resource:categories=planwright
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name=Operator,type=string,JSONPath=`.spec.operator.name`
// +kubebuilder:printcolumn:name=Version,type=string,JSONPath=`.spec.version`
// +kubebuilder:printcolumn:name=App Version,type=string,JSONPath=`.spec.appVersion`
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=`.metadata.creationTimestamp`
type OperatorVersion struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec is the package's content. It cannot be changed.
	Spec OperatorVersionSpec `json:"spec,omitempty"`
	// Status is always empty.
	Status OperatorVersionStatus `json:"status,omitempty"`
}

// OperatorVersionSpec is the content of one version of a package.
type OperatorVersionSpec struct {
	// Operator names the Operator that this is a version of.
	Operator corev1.ObjectReference `json:"operator,omitempty"`
	// Version is the package's own semantic version.
	Version string `json:"version,omitempty"`
	// AppVersion is the version of the application that the package installs.
	AppVersion string `json:"appVersion,omitempty"`
	// Templates maps a file name to Go template text.
	Templates map[string]string `json:"templates,omitempty"`
	// Tasks are the units of work that steps refer to by name.
	Tasks []Task `json:"tasks,omitempty"`
	// Parameters declares the values that an Instance may set.
	Parameters []Parameter `json:"parameters,omitempty"`
	// Plans maps a plan's name to its phases. "deploy" runs when an Instance is created.
	// +nullable
	Plans map[string]Plan `json:"plans,omitempty"`
	// ConnectionString is a template that is rendered into each Instance's status.
	ConnectionString string `json:"connectionString,omitempty"`
	// UpgradableFrom is stored for KUDO's clients and has no effect.
	UpgradableFrom []corev1.ObjectReference `json:"upgradableFrom,omitempty"`
}

// OperatorVersionStatus is empty. KUDO's clients send it.
type OperatorVersionStatus struct{}

// OperatorVersionList is a list of OperatorVersions.
//
// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object
type OperatorVersionList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []OperatorVersion `json:"items"`
}

// ParameterType says how a parameter's text is checked and what a template sees.
type ParameterType string

// The parameter types. Templates see an array or a map parsed, and the rest as text.
const (
	StringType  ParameterType = "string"
	IntegerType ParameterType = "integer"
	NumberType  ParameterType = "number"
	BooleanType ParameterType = "boolean"
	ArrayType   ParameterType = "array"
	MapType     ParameterType = "map"
)

// Parameter declares one value that an Instance may set.
type Parameter struct {
	// DisplayName is a name for user interfaces.
	DisplayName string `json:"displayName,omitempty"`
	// Name is the key in an Instance's parameters and in a template's .Params.
	Name string `json:"name,omitempty"`
	// Description says what the parameter does.
	Description string `json:"description,omitempty"`
	// Required demands a value from the Instance, unless there is a default.
	Required *bool `json:"required,omitempty"`
	// Default is the value when the Instance sets none.
	Default *string `json:"default,omitempty"`
	// Trigger is the plan that a change runs. Without it, "update" runs, or else "deploy".
	Trigger string `json:"trigger,omitempty"`
	// Type is string (the default), integer, number, boolean, array or map.
	Type ParameterType `json:"value-type,omitempty"`
	// Immutable fixes the value, or the default, when the Instance is created.
	Immutable *bool `json:"immutable,omitempty"`
	// Enum lists the only values allowed.
	Enum []string `json:"enum,omitempty"`
}

// Ordering says whether children run one after another. Anything but "serial" is parallel.
type Ordering string

// The orderings.
const (
	Serial   Ordering = "serial"
	Parallel Ordering = "parallel"
)

// Timeout is a duration such as "90s" or "1h30m". It stays text so that one bad
// stored value cannot stop an informer from decoding every other object.
//
// +kubebuilder:validation:Pattern=`^([0-9]{1,6}(\.[0-9]+)?(ms|s|m|h))+$`
// +kubebuilder:validation:MaxLength=32
type Timeout string

// Plan is an operation, such as deploy or backup, made of phases.
type Plan struct {
	// Strategy orders the phases: "serial", or otherwise in parallel.
	Strategy Ordering `json:"strategy,omitempty"`
	// Phases are the plan's parts.
	Phases []Phase `json:"phases,omitempty"`
	// Timeout fails a run that has not finished this long after it started.
	Timeout Timeout `json:"timeout,omitempty"`
	// OnFailure names a plan that runs once when this one fails.
	OnFailure string `json:"onFailure,omitempty"`
}

// Phase is a group of steps.
type Phase struct {
	// Name identifies the phase within its plan.
	Name string `json:"name,omitempty"`
	// Strategy orders the steps: "serial", or otherwise in parallel.
	Strategy Ordering `json:"strategy,omitempty"`
	// Steps are the phase's parts.
	Steps []Step `json:"steps,omitempty"`
}

// Step runs tasks, and is complete when all of them are done.
type Step struct {
	// Name identifies the step within its phase.
	Name string `json:"name,omitempty"`
	// Tasks names the tasks to run, in order. None waits for the one before it.
	Tasks []string `json:"tasks,omitempty"`
	// Timeout fails the run if the step has not finished this long after it started.
	Timeout Timeout `json:"timeout,omitempty"`
	// Approval holds the step until someone runs `plan approve`.
	Approval bool `json:"approval,omitempty"`
}
