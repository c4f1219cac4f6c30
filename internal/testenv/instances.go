package testenv

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/uuid"

	"planwright.dev/planwright/internal/must"
	kudo "planwright.dev/planwright/pkg/apis/kudo/v1beta1"
	kudoclient "planwright.dev/planwright/pkg/generated/clientset/versioned/typed/kudo/v1beta1"
)

// Instances returns the client for the namespace's Instances.
func (ns *Namespace) Instances() kudoclient.InstanceInterface {
	return ns.Kudo.KudoV1beta1().Instances(ns.Name)
}

// CreateVersion stores an OperatorVersion and returns its name.
func (ns *Namespace) CreateVersion(version *VersionBuilder) string {
	ns.t.Helper()
	_, err := ns.Kudo.KudoV1beta1().OperatorVersions(ns.Name).Create(ns.t.Context(), version.OperatorVersion, metav1.CreateOptions{})
	must.Succeed(ns.t, err)
	return version.Name
}

// NewInstance returns an Instance of the named OperatorVersion, with the edits made, without storing it.
func NewInstance(name, version string, edits ...func(*kudo.Instance)) *kudo.Instance {
	instance := &kudo.Instance{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec:       kudo.InstanceSpec{OperatorVersion: corev1.ObjectReference{Name: version}},
	}
	for _, edit := range edits {
		edit(instance)
	}
	return instance
}

// WithParam is an edit that sets a parameter.
func WithParam(name, value string) func(*kudo.Instance) {
	return func(instance *kudo.Instance) {
		if instance.Spec.Parameters == nil {
			instance.Spec.Parameters = map[string]string{}
		}
		instance.Spec.Parameters[name] = value
	}
}

// CreateInstance stores a NewInstance and returns the API server's response.
func (ns *Namespace) CreateInstance(name, version string, edits ...func(*kudo.Instance)) *kudo.Instance {
	ns.t.Helper()
	instance, err := ns.Instances().Create(ns.t.Context(), NewInstance(name, version, edits...), metav1.CreateOptions{})
	must.Succeed(ns.t, err)
	return instance
}

// Instance reads an Instance.
func (ns *Namespace) Instance(name string) *kudo.Instance {
	ns.t.Helper()
	instance, err := ns.Instances().Get(ns.t.Context(), name, metav1.GetOptions{})
	must.Succeed(ns.t, err)
	return instance
}

// Patch applies a JSON merge patch to an Instance and returns the API server's response.
func (ns *Namespace) Patch(name, patch string) *kudo.Instance {
	ns.t.Helper()
	instance, err := ns.TryPatch(name, patch)
	must.Succeed(ns.t, err)
	return instance
}

// TryPatch is Patch for an edit that may be refused.
func (ns *Namespace) TryPatch(name, patch string) (*kudo.Instance, error) {
	return ns.Instances().Patch(ns.t.Context(), name, types.MergePatchType, []byte(patch), metav1.PatchOptions{})
}

// Trigger asks for a run of a plan and returns the API server's response.
func (ns *Namespace) Trigger(name, plan string) *kudo.Instance {
	ns.t.Helper()
	return ns.Patch(name, fmt.Sprintf(`{"spec": {"planExecution": {"planName": %q, "uid": %q}}}`, plan, uuid.NewUUID()))
}

// DeleteInstance deletes an Instance and waits until it is gone.
func (ns *Namespace) DeleteInstance(name string) {
	ns.t.Helper()
	must.Succeed(ns.t, ns.Instances().Delete(ns.t.Context(), name, metav1.DeleteOptions{}))
	ns.WaitGone(kudo.SchemeGroupVersion.String(), "Instance", name)
}

// Wait waits until an Instance exists and meets a condition, and returns it. The failure message says "is not " + what.
func (ns *Namespace) Wait(name, what string, met func(*kudo.Instance) bool) (instance *kudo.Instance) {
	ns.t.Helper()
	Eventually(ns.t, func() (err error) {
		if instance, err = ns.Instances().Get(ns.t.Context(), name, metav1.GetOptions{}); err == nil && !met(instance) {
			return fmt.Errorf("instance %s is not %s", name, what)
		}
		return err
	})
	return instance
}

// WaitCondition waits until the current generation has a condition with this status and, unless it is empty, this reason.
func (ns *Namespace) WaitCondition(name, conditionType string, status metav1.ConditionStatus, reason string) *kudo.Instance {
	ns.t.Helper()
	return ns.Wait(name, fmt.Sprintf("%s=%s %s", conditionType, status, reason), func(instance *kudo.Instance) bool {
		c := meta.FindStatusCondition(instance.Status.Conditions, conditionType)
		return c != nil && c.ObservedGeneration == instance.Generation && c.Status == status && (reason == "" || c.Reason == reason)
	})
}

// WaitReady waits until an Instance is Ready for its current generation.
func (ns *Namespace) WaitReady(name string) *kudo.Instance {
	ns.t.Helper()
	return ns.WaitCondition(name, kudo.ConditionReady, metav1.ConditionTrue, "")
}

// WaitComplete takes the response to a write, and waits for the run that the write started.
// It fails the test as soon as that run fails.
func (ns *Namespace) WaitComplete(written *kudo.Instance) *kudo.Instance {
	ns.t.Helper()
	return ns.waitRun(written, kudo.ExecutionComplete)
}

// WaitFailed is WaitComplete for a run that must end in FATAL_ERROR.
func (ns *Namespace) WaitFailed(written *kudo.Instance) *kudo.Instance {
	ns.t.Helper()
	return ns.waitRun(written, kudo.ExecutionFatalError)
}

func (ns *Namespace) waitRun(written *kudo.Instance, want kudo.ExecutionStatus) *kudo.Instance {
	ns.t.Helper()
	// Without a webhook the response names no run, and the newest one of its generation is meant.
	uid := written.Spec.PlanExecution.UID
	var run kudo.Run
	instance := ns.Wait(written.Name, fmt.Sprintf("done with run %q", uid), func(instance *kudo.Instance) bool {
		i := slices.IndexFunc(instance.Status.History, func(r kudo.Run) bool { return uid == "" || r.UID == uid })
		if i < 0 || instance.Status.ObservedGeneration < written.Generation {
			return false
		}
		run = instance.Status.History[i]
		return run.Status.IsTerminal()
	})
	if run.Status != want {
		ns.t.Fatalf("plan %s of %s ended %s, want %s: %s", run.Plan, written.Name, run.Status, want, instance.Status.PlanStatus[run.Plan].Message)
	}
	return instance
}
