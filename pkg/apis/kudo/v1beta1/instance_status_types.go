package v1beta1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// InstanceStatus reports the plans' progress and what the Instance owns.
type InstanceStatus struct {
	// ObservedGeneration is the generation of the spec that this status describes.
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
	// PlanStatus holds the latest run of each plan.
	// +mapType=atomic
	PlanStatus map[string]PlanStatus `json:"planStatus,omitempty"`
	// Conditions holds Ready, and Drifted, Suspended and ProfileOutdated while they are true.
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
	// Inventory lists the objects that the Instance owns, in the order they were first applied.
	// +listType=atomic
	Inventory []InventoryEntry `json:"inventory,omitempty"`
	// History lists the last 10 runs, newest first, including one that is still going.
	// +listType=atomic
	History []Run `json:"history,omitempty"`
	// Failure is the failed run that keeps the Instance from being Ready. It is cleared when
	// that plan completes, or a plan that makes up for it, such as deploy.
	Failure *Failure `json:"failure,omitempty"`
	// Schedules shows when each of spec.schedules is next due.
	// +listType=atomic
	Schedules []ScheduleStatus `json:"schedules,omitempty"`
	// Profiles lists the OperatingSystemProfiles that the Instance's user data was rendered from.
	// +listType=atomic
	Profiles []ProfileUse `json:"profiles,omitempty"`
	// ConnectionString is the version's connectionString, rendered.
	ConnectionString string `json:"connectionString,omitempty"`
}

// ExecutionStatus is the state of a plan, a phase or a step.
type ExecutionStatus string

// The states. Only a step is ever in ExecutionError, which is retried.
const (
	ExecutionNeverRun   ExecutionStatus = "NEVER_RUN"
	ExecutionPending    ExecutionStatus = "PENDING"
	ExecutionInProgress ExecutionStatus = "IN_PROGRESS"
	ExecutionError      ExecutionStatus = "ERROR"
	ExecutionComplete   ExecutionStatus = "COMPLETE"
	ExecutionFatalError ExecutionStatus = "FATAL_ERROR"
)

// PlanStatus is the latest run of one plan.
type PlanStatus struct {
	// Name is the plan's name.
	Name string `json:"name,omitempty"`
	// Status is NEVER_RUN, PENDING, IN_PROGRESS, COMPLETE or FATAL_ERROR.
	Status ExecutionStatus `json:"status,omitempty"`
	// Reason is one word for why the run failed, such as Cancelled or TimedOut.
	Reason string `json:"reason,omitempty"`
	// Message says why the run failed.
	Message string `json:"message,omitempty"`
	// LastUpdatedTimestamp is when the run last made progress.
	// +nullable
	LastUpdatedTimestamp *metav1.Time `json:"lastUpdatedTimestamp,omitempty"`
	// Phases holds each phase's progress.
	Phases []PhaseStatus `json:"phases,omitempty"`
	// UID identifies the run.
	UID types.UID `json:"uid,omitempty"`
}

// PhaseStatus is a phase's progress.
type PhaseStatus struct {
	// Name is the phase's name.
	Name string `json:"name,omitempty"`
	// Status is the phase's state.
	Status ExecutionStatus `json:"status,omitempty"`
	// Message is kept for KUDO's clients. Steps carry the messages.
	Message string `json:"message,omitempty"`
	// Steps holds each step's progress.
	Steps []StepStatus `json:"steps,omitempty"`
}

// StepStatus is a step's progress.
type StepStatus struct {
	// Name is the step's name.
	Name string `json:"name,omitempty"`
	// Message says what the step waits for, or what went wrong.
	Message string `json:"message,omitempty"`
	// Status is the step's state. ERROR is retried; FATAL_ERROR is not.
	Status ExecutionStatus `json:"status,omitempty"`
	// StartedAt is when a step that has a timeout began.
	StartedAt *metav1.Time `json:"startedAt,omitempty"`
	// AwaitingApproval is true while the step waits for `plan approve`.
	AwaitingApproval bool `json:"awaitingApproval,omitempty"`
	// ApprovedBy is who approved the step.
	ApprovedBy string `json:"approvedBy,omitempty"`
	// CompletedTasks names the tasks that are done while the step is not.
	CompletedTasks []string `json:"completedTasks,omitempty"`
}

// InventoryEntry names an object that the Instance owns.
type InventoryEntry struct {
	// APIVersion is the group and version that the object was applied with.
	APIVersion string `json:"apiVersion,omitempty"`
	// Kind is the object's kind.
	Kind string `json:"kind,omitempty"`
	// Namespace is blank for a cluster-scoped object.
	Namespace string `json:"namespace,omitempty"`
	// Name is the object's name.
	Name string `json:"name,omitempty"`
	// UID is blank while the object is about to be created.
	UID types.UID `json:"uid,omitempty"`
	// Revision names the manifest in the Instance's record that was last applied.
	Revision string `json:"revision,omitempty"`
	// DependenciesHash is the kudo.dev/dependencies-hash that it was applied with.
	DependenciesHash string `json:"dependenciesHash,omitempty"`
	// Maintained objects are repaired and pruned. The others, such as Jobs, are one-shot.
	Maintained bool `json:"maintained,omitempty"`
	// Keep objects outlive the Instance.
	Keep bool `json:"keep,omitempty"`
}

// Run is one run of a plan.
type Run struct {
	// Plan is the plan's name.
	Plan string `json:"plan,omitempty"`
	// UID identifies the run.
	UID types.UID `json:"uid,omitempty"`
	// Trigger says what scheduled it.
	Trigger Trigger `json:"trigger,omitempty"`
	// RequestedBy is who scheduled it, or the ServiceAccount if no person did.
	RequestedBy string `json:"requestedBy,omitempty"`
	// OperatorVersion names the version that ran.
	OperatorVersion string `json:"operatorVersion,omitempty"`
	// ChangedParameters names the parameters that differ from the run before.
	ChangedParameters []string `json:"changedParameters,omitempty"`
	// SpecDigest vouches for the version and parameters that the record keeps for `rollback`.
	SpecDigest string `json:"specDigest,omitempty"`
	// StartedAt is when the run began.
	StartedAt metav1.Time `json:"startedAt,omitempty"`
	// FinishedAt is when it ended.
	FinishedAt *metav1.Time `json:"finishedAt,omitempty"`
	// Status is IN_PROGRESS, COMPLETE or FATAL_ERROR.
	Status ExecutionStatus `json:"status,omitempty"`
	// Reason is one word for why it failed.
	Reason string `json:"reason,omitempty"`
	// Approvals says who approved which step.
	Approvals []Approval `json:"approvals,omitempty"`
}

// Failure is a failed run.
type Failure struct {
	// Plan is the plan that failed.
	Plan string `json:"plan,omitempty"`
	// Message says where and why.
	Message string `json:"message,omitempty"`
}

// ScheduleStatus says when a schedule is next due.
type ScheduleStatus struct {
	Schedule `json:",inline"`
	// Next is when the plan is due. It lies in the past while another run is in the way.
	Next metav1.Time `json:"next,omitempty"`
}

// ProfileUse names the content of an OperatingSystemProfile that was rendered.
type ProfileUse struct {
	// Name is the profile's name.
	Name string `json:"name,omitempty"`
	// Digest identifies the profile's spec at the time.
	Digest string `json:"digest,omitempty"`
}
