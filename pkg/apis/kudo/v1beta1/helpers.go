package v1beta1

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"
)

// OperatorVersionName is the name under which a package version is stored.
func OperatorVersionName(operator, appVersion, version string) string {
	if appVersion == "" {
		return operator + "-" + version
	}
	return operator + "-" + appVersion + "-" + version
}

// LabelValue fits an object's name into a label. A name that is too long ends
// in a hash of the whole, so that two such names still differ.
func LabelValue(name string) string {
	if len(name) <= validation.LabelValueMaxLength {
		return name
	}
	sum := sha256.Sum256([]byte(name))
	suffix := fmt.Sprintf("-%x", sum[:8])
	// A dot before the dash would keep the result from being used in a name.
	return strings.ReplaceAll(name[:validation.LabelValueMaxLength-len(suffix)], ".", "-") + suffix
}

// StepPath names a step within its plan, as an Approval does.
func StepPath(phase, step string) string {
	return phase + "/" + step
}

// VersionRef locates the Instance's OperatorVersion.
func (i *Instance) VersionRef() types.NamespacedName {
	ref := i.Spec.OperatorVersion
	return types.NamespacedName{Namespace: cmp.Or(ref.Namespace, i.Namespace), Name: ref.Name}
}

// Parameter returns the declaration of the named parameter, or nil.
func (s *OperatorVersionSpec) Parameter(name string) *Parameter {
	if i := slices.IndexFunc(s.Parameters, func(p Parameter) bool { return p.Name == name }); i >= 0 {
		return &s.Parameters[i]
	}
	return nil
}

// Task returns the named task, or nil.
func (s *OperatorVersionSpec) Task(name string) *Task {
	if i := slices.IndexFunc(s.Tasks, func(t Task) bool { return t.Name == name }); i >= 0 {
		return &s.Tasks[i]
	}
	return nil
}

// HasPlan reports whether the version declares the named plan.
func (s *OperatorVersionSpec) HasPlan(name string) bool {
	_, ok := s.Plans[name]
	return ok
}

// Maintains reports whether what the named plan applies is repaired and pruned.
func (s *OperatorVersionSpec) Maintains(plan string) bool {
	if plan == DeployPlan || plan == UpdatePlan || plan == UpgradePlan {
		return true
	}
	return plan != "" && slices.ContainsFunc(s.Parameters, func(p Parameter) bool { return p.Trigger == plan })
}

// VersionName is the name of the OperatorVersion that the task installs.
func (s *KudoOperatorTaskSpec) VersionName() string {
	return OperatorVersionName(s.Package, s.AppVersion, s.OperatorVersion)
}

// IsRequired reports whether the parameter is declared as required.
func (p *Parameter) IsRequired() bool { return p.Required != nil && *p.Required }

// IsImmutable reports whether the parameter is declared as immutable.
func (p *Parameter) IsImmutable() bool { return p.Immutable != nil && *p.Immutable }

// IsTerminal reports whether a run in this state has ended.
func (s ExecutionStatus) IsTerminal() bool {
	return s == ExecutionComplete || s == ExecutionFatalError
}

// Duration parses the timeout. A blank one is zero, which means none.
func (t Timeout) Duration() (time.Duration, error) {
	if t == "" {
		return 0, nil
	}
	return time.ParseDuration(string(t))
}

// IsInstanceReference reports whether an owner reference names an Instance, in any version of the API.
func IsInstanceReference(reference metav1.OwnerReference) bool {
	return schema.FromAPIVersionAndKind(reference.APIVersion, reference.Kind).GroupKind() == InstanceKind.GroupKind()
}
