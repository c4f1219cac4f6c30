package instance

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	kudo "planwright.dev/planwright/pkg/apis/kudo/v1beta1"
	"planwright.dev/planwright/pkg/owner"
	"planwright.dev/planwright/pkg/plan"
	"planwright.dev/planwright/pkg/resource"
)

const skipHint = "`kubectl planwright uninstall --skip-cleanup` goes on without it"

// cleanUp ends whatever runs, and runs the cleanup plan. It says what holds the Instance until that is over.
func (p *pass) cleanUp(ctx context.Context, how deletion) (holder string, err error) {
	if !hasFinalizer(p.instance, kudo.CleanupFinalizer) || p.cleanedUp() {
		return "", p.interrupt(ctx, kudo.ReasonSuperseded, "the Instance is being deleted")
	}
	obstacle, err := p.cleanupObstacle(ctx, how)
	switch {
	case err != nil:
		return "", err
	case obstacle != "":
		return "", p.skipCleanup(ctx, how, obstacle)
	case p.refusal != nil:
		return fmt.Sprintf("the cleanup plan cannot run: %s; %s", p.refusal.message, skipHint), nil
	}
	if _, begun := p.cleanupRun(); !begun && p.spec.PlanExecution.PlanName != kudo.CleanupPlan {
		if err := p.schedule(ctx, kudo.PlanExecution{PlanName: kudo.CleanupPlan, UID: p.derivedUID(kudo.CleanupPlan), Trigger: kudo.TriggerDeletion}); err != nil {
			return "", err
		}
	}
	if err := p.runPlans(ctx); err != nil {
		return "", err
	}
	switch run, begun := p.cleanupRun(); {
	case p.cleanedUp():
		// Once objects are being deleted, the plan must not run again.
		return "", p.save(ctx)
	case begun && run.FinishedAt != nil:
		return fmt.Sprintf("plan cleanup failed: %s; `kubectl planwright plan retry` resumes it, and %s", p.status.PlanStatus[kudo.CleanupPlan].Message, skipHint), nil
	}
	return "plan cleanup is running", nil
}

func (p *pass) cleanupRun() (run kudo.Run, begun bool) {
	if len(p.status.History) == 0 || p.status.History[0].Plan != kudo.CleanupPlan {
		return run, false
	}
	return p.status.History[0], true
}

func (p *pass) cleanedUp() bool {
	run, _ := p.cleanupRun()
	return run.Status == kudo.ExecutionComplete || run.Reason == kudo.ReasonSkipped
}

// cleanupObstacle says why the cleanup plan is not to run, if there is a reason.
func (p *pass) cleanupObstacle(ctx context.Context, how deletion) (string, error) {
	_, fromKUDO := lastKUDORun(&p.status)
	switch {
	case p.instance.Annotations[kudo.SkipCleanupAnnotation] == "true":
		return "it was told not to run", nil
	case how.withNamespace:
		return "nothing can be created in a namespace that is being deleted", nil
	case how.propagation == metav1.DeletePropagationForeground:
		return "foreground deletion removes the Instance's objects first", nil
	case p.refusal != nil && len(p.status.History) == 0 && !fromKUDO:
		return "the Instance never ran", nil
	case p.refusal != nil:
		return "", nil
	}
	if name := p.spec.ServiceAccountName; name != "" {
		p.track(owner.Reference{Resource: corev1.SchemeGroupVersion.WithResource("serviceaccounts"), Namespace: p.key.Namespace, Name: name})
		_, err := p.Own.Kube.CoreV1().ServiceAccounts(p.key.Namespace).Get(ctx, name, metav1.GetOptions{})
		if apierrors.IsNotFound(err) {
			return fmt.Sprintf("ServiceAccount %s, which it would run as, is gone", name), nil
		}
		if err != nil {
			return "", fmt.Errorf("reading ServiceAccount %s: %w", name, err)
		}
	}
	if p.prepared() && p.run.Name == kudo.CleanupPlan {
		return "", nil
	}
	switch v, err := p.loadVersion(ctx); {
	case apierrors.IsNotFound(err) || fatalReason(err) != "":
		return err.Error(), nil
	case err != nil:
		return "", err
	case !v.Version.Spec.HasPlan(kudo.CleanupPlan):
		return "the Instance's version has none", nil
	}
	return "", nil
}

// skipCleanup enters the cleanup plan as skipped, and reports that where it outlives the namespace.
func (p *pass) skipCleanup(ctx context.Context, how deletion, why string) error {
	if p.run == nil || p.run.Name != kudo.CleanupPlan {
		if err := p.interrupt(ctx, kudo.ReasonSuperseded, "the Instance is being deleted"); err != nil {
			return err
		}
		p.open(kudo.Run{
			Plan: kudo.CleanupPlan, UID: p.derivedUID(kudo.ReasonSkipped), Trigger: kudo.TriggerDeletion,
			OperatorVersion: p.spec.OperatorVersion.Name, StartedAt: p.stamp(),
		}, "")
	}
	p.run.Reason = ""
	if err := p.interrupt(ctx, kudo.ReasonSkipped, why); err != nil {
		return err
	}
	message := p.redact(fmt.Sprintf("The cleanup plan of Instance %s was skipped: %s", p.key, why))
	namespace := &corev1.ObjectReference{APIVersion: "v1", Kind: resource.NamespaceKind.Kind, Name: how.namespace.Name, UID: how.namespace.UID}
	p.announce(warning, eventCleanupSkipped, message)
	p.afterSave = append(p.afterSave, func() { p.Recorder.Event(namespace, warning, eventCleanupSkipped, message) })
	return p.save(ctx)
}

// interrupt ends the run, if there is one, of an Instance that will run nothing more.
func (p *pass) interrupt(ctx context.Context, reason, message string) error {
	p.spec.PlanExecution = kudo.PlanExecution{}
	if p.run == nil {
		return nil
	}
	plan.Abort(p.run, reason, message)
	if err := p.endJobs(ctx); err != nil {
		return err
	}
	p.close()
	return nil
}
