package v1beta1

// TaskKind says what a task does.
type TaskKind string

// The task kinds.
const (
	ApplyTask        TaskKind = "Apply"
	DeleteTask       TaskKind = "Delete"
	ToggleTask       TaskKind = "Toggle"
	DummyTask        TaskKind = "Dummy"
	PipeTask         TaskKind = "Pipe"
	KudoOperatorTask TaskKind = "KudoOperator"
	UserDataTask     TaskKind = "UserData"
)

// Task is a unit of work that steps refer to by name.
type Task struct {
	// Name identifies the task within its OperatorVersion.
	Name string `json:"name,omitempty"`
	// Kind is Apply, Delete, Toggle, Dummy, Pipe, KudoOperator or UserData.
	Kind TaskKind `json:"kind,omitempty"`
	// Spec holds the fields of that kind.
	Spec TaskSpec `json:"spec,omitempty"`
}

// TaskSpec is the union of every kind's fields.
type TaskSpec struct {
	// Resources names the templates that an Apply, Delete or Toggle task renders.
	Resources []string `json:"resources,omitempty"`
	// Parameter names the boolean that makes a Toggle task apply (true) or delete (false).
	Parameter string `json:"parameter,omitempty"`

	DummyTaskSpec        `json:",inline"`
	PipeTaskSpec         `json:",inline"`
	KudoOperatorTaskSpec `json:",inline"`
	UserDataTaskSpec     `json:",inline"`
}

// DummyTaskSpec scripts a task that touches nothing, for trying plans out.
type DummyTaskSpec struct {
	// WantErr makes a Dummy task report an error.
	WantErr bool `json:"wantErr,omitempty"`
	// Fatal makes that error fail the plan.
	Fatal bool `json:"fatal,omitempty"`
	// Done makes a Dummy task finish. Without it, the task waits for ever.
	Done bool `json:"done,omitempty"`
}

// PipeTaskSpec runs a pod and stores the files it writes.
type PipeTaskSpec struct {
	// Pod names the template of a Pipe task's Pod: one init container and one emptyDir.
	Pod string `json:"pod,omitempty"`
	// Pipe lists the files to store.
	Pipe []PipeSpec `json:"pipe,omitempty"`
}

// PipeSpec stores one file in a Secret or a ConfigMap.
type PipeSpec struct {
	// File is the path of a file to store under its base name.
	File string `json:"file,omitempty"`
	// EnvFile is the path of a file of KEY=VALUE lines, each stored as an entry.
	EnvFile string `json:"envFile,omitempty"`
	// Kind is Secret or ConfigMap.
	Kind string `json:"kind,omitempty"`
	// Key makes the object's name available to the plan's templates as .Pipes.KEY.
	Key string `json:"key,omitempty"`
}

// KudoOperatorTaskSpec installs another package as a child Instance.
type KudoOperatorTaskSpec struct {
	// Package is the child's package: a path, a URL or a name. The CLI stores the name.
	Package string `json:"package,omitempty"`
	// InstanceName names the child. The default is PARENT-PACKAGE.
	InstanceName string `json:"instanceName,omitempty"`
	// AppVersion is the child's application version.
	AppVersion string `json:"appVersion,omitempty"`
	// OperatorVersion is the child's package version.
	OperatorVersion string `json:"operatorVersion,omitempty"`
	// ParameterFile names a template that renders the child's parameters as a YAML map.
	ParameterFile string `json:"parameterFile,omitempty"`
}

// UserDataTaskSpec renders an OperatingSystemProfile into a Secret of node user data.
type UserDataTaskSpec struct {
	// Profile names the OperatingSystemProfile. It may be a template.
	Profile string `json:"profile,omitempty"`
	// Values names a template that renders the profile's values as a YAML map.
	Values string `json:"values,omitempty"`
	// SecretName names the Secret to write. It may be a template.
	SecretName string `json:"secretName,omitempty"`
	// Config picks the profile's "bootstrap" or "provisioning" (the default) configuration.
	Config string `json:"config,omitempty"`
	// MaxBytes fails the plan if the user data is larger, as a cloud provider would later.
	MaxBytes int64 `json:"maxBytes,omitempty"`
}
