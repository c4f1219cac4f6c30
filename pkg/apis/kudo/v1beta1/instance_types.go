package v1beta1

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// Instance is one installation of an OperatorVersion. Creating or editing it
// schedules a plan, and the controller runs that plan.
//
// +genclient
// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object
// +kubebuilder:resource:categories=planwright
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name=Version,type=string,JSONPath=`.spec.operatorVersion.name`
// +kubebuilder:printcolumn:name=Plan,type=string,JSONPath=`.status.history[0].plan`
// +kubebuilder:printcolumn:name=Status,type=string,JSONPath=`.status.history[0].status`
// +kubebuilder:printcolumn:name=Ready,type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name=Message,type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].message`,priority=1
type Instance struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec says which version to run, and with which parameters.
	Spec InstanceSpec `json:"spec,omitempty"`
	// Status reports the plans' progress and what the Instance owns.
	Status InstanceStatus `json:"status,omitempty"`
}

// InstanceSpec says which version to run, and with which parameters.
type InstanceSpec struct {
	// OperatorVersion names the version to run. Changing it upgrades the Instance.
	// One in another namespace needs the right to get it.
	OperatorVersion corev1.ObjectReference `json:"operatorVersion,omitempty"`
	// Parameters sets the version's parameters. A change runs that parameter's plan.
	Parameters map[string]string `json:"parameters,omitempty"`
	// ParametersFrom reads parameters from Secrets and ConfigMaps in this namespace.
	// With serviceAccountName set, a changed value runs that parameter's plan.
	// +listType=map
	// +listMapKey=name
	ParametersFrom []ParameterSource `json:"parametersFrom,omitempty"`
	// PlanExecution is the plan that is scheduled or running. Set planName to trigger one.
	PlanExecution PlanExecution `json:"planExecution,omitempty"`
	// Schedules runs plans at set times. It needs serviceAccountName.
	// +listType=atomic
	Schedules []Schedule `json:"schedules,omitempty"`
	// ServiceAccountName is the identity that plans run as. Whoever changes the spec must
	// be allowed to impersonate it. Without it, plans run as requestedBy.
	ServiceAccountName string `json:"serviceAccountName,omitempty"`
	// DriftPolicy says what happens when a maintained object is edited or deleted:
	// Repair (the default) restores it, Report sets the Drifted condition, Ignore does neither.
	DriftPolicy DriftPolicy `json:"driftPolicy,omitempty"`
	// Adopt lets plans take over existing objects that no other Instance owns.
	Adopt bool `json:"adopt,omitempty"`
	// Suspend stops all writes to the Instance's objects: runs, repairs, schedules and teardown.
	Suspend bool `json:"suspend,omitempty"`
	// RequestedBy is whoever last scheduled a plan. Only admission sets it.
	RequestedBy *Requester `json:"requestedBy,omitempty"`
	// OperatorVersionDigest pins the content of the version and its dependencies. Only admission sets it.
	OperatorVersionDigest string `json:"operatorVersionDigest,omitempty"`
}

// DriftPolicy says what happens when a maintained object is edited or deleted.
//
// +kubebuilder:validation:Enum=Repair;Report;Ignore
type DriftPolicy string

// The drift policies. A blank one is DriftRepair.
const (
	DriftRepair DriftPolicy = "Repair"
	DriftReport DriftPolicy = "Report"
	DriftIgnore DriftPolicy = "Ignore"
)

// ParameterSource reads one parameter from a Secret or a ConfigMap.
type ParameterSource struct {
	// Name is the parameter to set.
	// +required
	Name string `json:"name"`
	// SecretKeyRef selects a key of a Secret.
	SecretKeyRef *KeyReference `json:"secretKeyRef,omitempty"`
	// ConfigMapKeyRef selects a key of a ConfigMap.
	ConfigMapKeyRef *KeyReference `json:"configMapKeyRef,omitempty"`
}

// KeyReference selects a key of an object in the Instance's namespace.
type KeyReference struct {
	// Name is the object's name.
	// +required
	Name string `json:"name"`
	// Key is the entry to read.
	// +required
	Key string `json:"key"`
}

// Schedule runs a plan at set times.
type Schedule struct {
	// Plan is the plan to run.
	// +required
	Plan string `json:"plan"`
	// Cron is a five-field cron expression, or a descriptor such as @daily.
	// +required
	Cron string `json:"cron"`
	// TimeZone is an IANA name such as Europe/Berlin. The default is UTC.
	TimeZone string `json:"timeZone,omitempty"`
}

// PlanExecution is one scheduled run of a plan. The controller blanks it when the run ends.
type PlanExecution struct {
	// PlanName is the plan to run.
	PlanName string `json:"planName,omitempty"`
	// UID identifies the run. Admission assigns it; submitting another restarts the plan.
	UID types.UID `json:"uid,omitempty"`
	// Status is accepted from KUDO's clients and never written. See status.planStatus.
	Status ExecutionStatus `json:"status,omitempty"`
	// Trigger says what scheduled the run. Only admission and the controller set it.
	Trigger Trigger `json:"trigger,omitempty"`
	// Cancel stops the run and its Jobs.
	Cancel bool `json:"cancel,omitempty"`
	// RetryOf is the uid of the failed run that this one resumes at its failed step.
	RetryOf types.UID `json:"retryOf,omitempty"`
	// Approvals releases the run's steps that wait for approval.
	// +listType=atomic
	Approvals []Approval `json:"approvals,omitempty"`
}

// Trigger says what scheduled a run.
type Trigger string

// The triggers.
const (
	TriggerInstall        Trigger = "Install"
	TriggerParameters     Trigger = "Parameters"
	TriggerUpgrade        Trigger = "Upgrade"
	TriggerManual         Trigger = "Manual"
	TriggerRetry          Trigger = "Retry"
	TriggerSchedule       Trigger = "Schedule"
	TriggerParametersFrom Trigger = "ParametersFrom"
	TriggerOnFailure      Trigger = "OnFailure"
	TriggerDeletion       Trigger = "Deletion"
	// TriggerTakeover marks, in the history, the last run that KUDO made.
	TriggerTakeover Trigger = "Takeover"
)

// Approval releases one step of a run.
type Approval struct {
	// Step is PHASE/STEP.
	// +required
	Step string `json:"step"`
	// By is who approved. Only admission sets it.
	By string `json:"by,omitempty"`
}

// Requester is an authenticated user, as the API server reported them to admission.
type Requester struct {
	// Name is the user's name.
	Name string `json:"name,omitempty"`
	// UID is the user's unique id.
	UID string `json:"uid,omitempty"`
	// Groups are the user's groups.
	// +listType=atomic
	Groups []string `json:"groups,omitempty"`
	// Extra is what else the authenticator reported.
	Extra map[string][]string `json:"extra,omitempty"`
	// Signature proves that admission saw this spec. Without a valid one, nothing runs.
	Signature string `json:"signature,omitempty"`
}

// InstanceList is a list of Instances.
//
// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object
type InstanceList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []Instance `json:"items"`
}
