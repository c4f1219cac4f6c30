package plan

import (
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	kudo "planwright.dev/planwright/pkg/apis/kudo/v1beta1"
)

const (
	assignedUID types.UID = "aaaaaaaa-0000-4000-8000-000000000000"
	runningUID  types.UID = "bbbbbbbb-0000-4000-8000-000000000000"
	clientUID   types.UID = "cccccccc-0000-4000-8000-000000000000"
	endedUID    types.UID = "dddddddd-0000-4000-8000-000000000000"
)

func versionWith(plans string, parameters ...kudo.Parameter) *kudo.OperatorVersion {
	version := &kudo.OperatorVersion{Spec: kudo.OperatorVersionSpec{Parameters: parameters, Plans: map[string]kudo.Plan{}}}
	for name := range strings.FieldsSeq(plans) {
		version.Spec.Plans[name] = kudo.Plan{Phases: []kudo.Phase{{Name: "main", Steps: []kudo.Step{{Name: "gate", Approval: name == "restore"}}}}}
	}
	return version
}

var commonParameters = []kudo.Parameter{
	{Name: "PLAIN", Default: new("a")},
	{Name: "COUNT", Type: kudo.IntegerType, Default: new("1"), Trigger: "scale"},
	{Name: "KEY", Trigger: "rotate"},
}

func common(more ...kudo.Parameter) []kudo.Parameter { return append(more, commonParameters...) }

// testVersions are the OperatorVersions that exist, by name.
var testVersions = map[string]*kudo.OperatorVersion{
	"v1": versionWith("deploy update scale rotate backup restore cleanup",
		common(kudo.Parameter{Name: "FORMAT", Immutable: new(true), Default: new("2.2")}, kudo.Parameter{Name: "OLD"})...),
	"v2": versionWith("deploy update upgrade scale rotate backup",
		common(kudo.Parameter{Name: "FORMAT", Immutable: new(true), Default: new("2.3")})...),
	"only-deploy":      versionWith("deploy", kudo.Parameter{Name: "PLAIN"}, kudo.Parameter{Name: "BROKEN", Trigger: "nothing"}),
	"no-deploy":        versionWith("update"),
	"required":         versionWith("deploy", kudo.Parameter{Name: "NEEDED", Required: new(true)}),
	"plain-is-fixed":   versionWith("deploy", kudo.Parameter{Name: "PLAIN", Immutable: new(true), Default: new("other")}),
	"new-immutable":    versionWith("deploy", kudo.Parameter{Name: "SHARDS", Immutable: new(true), Default: new("4")}),
	"cleanup-triggers": versionWith("deploy cleanup", kudo.Parameter{Name: "PLAIN", Trigger: "cleanup"}),
}

// change edits an Instance.
type change func(*kudo.Instance)

func changes(all ...change) change {
	return func(i *kudo.Instance) {
		for _, c := range all {
			if c != nil {
				c(i)
			}
		}
	}
}

func withValue(name, value string) change {
	return func(i *kudo.Instance) { setParameter(&i.Spec, name, value) }
}

func withoutValue(name string) change {
	return func(i *kudo.Instance) { delete(i.Spec.Parameters, name) }
}

func withSecret(name, secret string) change {
	return func(i *kudo.Instance) {
		i.Spec.ParametersFrom = []kudo.ParameterSource{{Name: name, SecretKeyRef: &kudo.KeyReference{Name: secret, Key: "k"}}}
	}
}

func withVersion(name string) change {
	return func(i *kudo.Instance) { i.Spec.OperatorVersion.Name = name }
}

func withAccount(name string) change {
	return func(i *kudo.Instance) { i.Spec.ServiceAccountName = name }
}

func withSchedule(plan, cron string) change {
	return func(i *kudo.Instance) { i.Spec.Schedules = []kudo.Schedule{{Plan: plan, Cron: cron}} }
}

func withExecution(e kudo.PlanExecution) change {
	return func(i *kudo.Instance) { i.Spec.PlanExecution = e }
}

func whileRunning(plan string) change {
	return withExecution(kudo.PlanExecution{PlanName: plan, UID: runningUID, Trigger: kudo.TriggerManual})
}

// requesting patches planName and uid, as KUDO's client does.
func requesting(plan string, uid types.UID) change {
	return func(i *kudo.Instance) { i.Spec.PlanExecution.PlanName, i.Spec.PlanExecution.UID = plan, uid }
}

func cancelling(i *kudo.Instance) { i.Spec.PlanExecution.Cancel = true }

func approving(step, by string) change {
	return func(i *kudo.Instance) {
		i.Spec.PlanExecution.Approvals = append(i.Spec.PlanExecution.Approvals, kudo.Approval{Step: step, By: by})
	}
}

func retrying(plan string, failed types.UID) change {
	return func(i *kudo.Instance) {
		requesting(plan, clientUID)(i)
		i.Spec.PlanExecution.RetryOf = failed
	}
}

func afterRun(plan string, uid types.UID, status kudo.ExecutionStatus, changed ...string) change {
	return func(i *kudo.Instance) {
		if i.Status.PlanStatus == nil {
			i.Status.PlanStatus = map[string]kudo.PlanStatus{}
		}
		i.Status.PlanStatus[plan] = kudo.PlanStatus{UID: uid, Status: status}
		run := kudo.Run{Plan: plan, UID: uid, Status: status, OperatorVersion: i.Spec.OperatorVersion.Name, ChangedParameters: changed}
		i.Status.History = append([]kudo.Run{run}, i.Status.History...)
	}
}

func beingDeleted(i *kudo.Instance) { i.DeletionTimestamp = &metav1.Time{} }

func newInstance(all ...change) *kudo.Instance {
	instance := &kudo.Instance{
		ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "db"},
		Spec:       kudo.InstanceSpec{OperatorVersion: corev1.ObjectReference{Name: "v1"}},
	}
	changes(all...)(instance)
	return instance
}

// installedInstance has completed its deploy plan.
func installedInstance(all ...change) *kudo.Instance {
	return newInstance(withValue("FORMAT", "2.2"), afterRun("deploy", "first", kudo.ExecutionComplete), changes(all...))
}

func editOf(old, updated *kudo.Instance) Edit {
	e := Edit{Old: old, New: updated, NewVersion: testVersions[updated.Spec.OperatorVersion.Name], User: "alice", RunUID: assignedUID}
	if old != nil {
		e.OldVersion = testVersions[old.Spec.OperatorVersion.Name]
	}
	return e
}
