package v1beta1

// The plans that the controller picks by name.
const (
	DeployPlan  = "deploy"
	UpdatePlan  = "update"
	UpgradePlan = "upgrade"
	CleanupPlan = "cleanup"
)

// KUDO's labels, on every applied object and pod template.
const (
	HeritageLabel = "heritage"
	Heritage      = "kudo"
	OperatorLabel = "kudo.dev/operator"
	InstanceLabel = "kudo.dev/instance"
)

// KUDO's annotations.
const (
	PlanAnnotation    = "kudo.dev/plan"
	PhaseAnnotation   = "kudo.dev/phase"
	StepAnnotation    = "kudo.dev/step"
	PlanUIDAnnotation = "kudo.dev/last-plan-execution-uid"

	OperatorVersionAnnotation  = "kudo.dev/operator-version"
	DependenciesHashAnnotation = "kudo.dev/dependencies-hash"
	SkipHashAnnotation         = "kudo.dev/skip-hash-calculation"
	PipePodAnnotation          = "kudo.dev/pipepod"

	// LastAppliedAnnotation is read when taking over from KUDO, and never written.
	LastAppliedAnnotation = "kudo.dev/last-applied-configuration"
)

// Annotations that a template may put on an object.
const (
	TargetNamespaceAnnotation = "planwright.dev/target-namespace"
	KeepAnnotation            = "planwright.dev/keep"
	CreateOnlyAnnotation      = "planwright.dev/create-only"
	ReplaceAnnotation         = "planwright.dev/replace"
	IgnoreFieldsAnnotation    = "planwright.dev/ignore-fields"
	ReadyWhenAnnotation       = "planwright.dev/ready-when"
	FailedWhenAnnotation      = "planwright.dev/failed-when"
)

// Annotations on an Instance.
const (
	MutationTimestampAnnotation = "planwright.dev/mutation-timestamp"
	MutationHashAnnotation      = "planwright.dev/mutation-hash"
	OriginAnnotation            = "planwright.dev/origin"

	// SkipCleanupAnnotation, when "true", lets a deletion go on without the cleanup plan.
	SkipCleanupAnnotation = "planwright.dev/skip-cleanup"

	// ExpectedDigestAnnotation makes admission refuse to pin any other digest. A parent
	// sets it on its child, so that a dependency cannot be swapped in between.
	ExpectedDigestAnnotation = "planwright.dev/expected-digest"
)

// An Instance's finalizers. Either holds it until teardown has finished.
const (
	// CleanupFinalizer is KUDO's, for a version with a cleanup plan.
	CleanupFinalizer = "kudo.dev.instance.cleanup"
	// TeardownFinalizer is for objects that garbage collection would not remove in order.
	TeardownFinalizer = "planwright.dev/teardown"
)

// Condition types.
const (
	ConditionReady           = "Ready"
	ConditionDrifted         = "Drifted"
	ConditionSuspended       = "Suspended"
	ConditionProfileOutdated = "ProfileOutdated"
)

// Reasons of the Ready condition.
const (
	ReasonResourcesReady   = "ResourcesReady"
	ReasonResourceNotReady = "ResourceNotReady"
	ReasonPlanInProgress   = "PlanInProgress"
	ReasonPlanInFatalError = "PlanInFatalError"
	// ReasonNotAdmitted means that the spec was written while no webhook was registered.
	ReasonNotAdmitted = "NotAdmitted"
	// ReasonEditRefused is a refusal by a controller that runs without a webhook.
	ReasonEditRefused = "EditRefused"
	ReasonDeleting    = "Deleting"
)

// Reasons for which a run ends early, in PlanStatus.Reason and Run.Reason.
const (
	ReasonCancelled  = "Cancelled"
	ReasonTimedOut   = "TimedOut"
	ReasonSuperseded = "Superseded"
	// ReasonSkipped is a cleanup plan that could not run, or was told not to.
	ReasonSkipped = "Skipped"
)
