package initcmd

import (
	"context"
	"errors"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"planwright.dev/planwright/deploy"
	kudo "planwright.dev/planwright/pkg/apis/kudo/v1beta1"
	"planwright.dev/planwright/pkg/plan"
)

// deleteManagers returns once KUDO's pods are gone too.
func (s *session) deleteManagers(ctx context.Context, found deploy.KUDO) error {
	for _, manager := range found.Managers {
		sets := s.Kube.AppsV1().StatefulSets(manager.Namespace)
		err := sets.Delete(ctx, manager.Name, metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationForeground)})
		if err != nil && !apierrors.IsNotFound(err) {
			return fmt.Errorf("deleting KUDO's manager: %w", err)
		}
		err = s.await(ctx, "KUDO's manager to stop", func(ctx context.Context) error {
			if _, err := sets.Get(ctx, manager.Name, metav1.GetOptions{}); err == nil {
				return fmt.Errorf("StatefulSet %s/%s still exists", manager.Namespace, manager.Name)
			} else if !apierrors.IsNotFound(err) {
				return err
			}
			return nil
		})
		if err != nil {
			return err
		}
		s.say("Deleted KUDO's manager. Its namespace %s and ClusterRoleBinding kudo-manager-rolebinding are no longer needed.", manager.Namespace)
	}
	return nil
}

func (s *session) deleteWebhook(ctx context.Context, found deploy.KUDO) error {
	if !found.Webhook {
		return nil
	}
	err := s.Kube.AdmissionregistrationV1().MutatingWebhookConfigurations().Delete(ctx, deploy.KUDOWebhook, metav1.DeleteOptions{})
	if err != nil && !apierrors.IsNotFound(err) {
		return fmt.Errorf("deleting KUDO's webhook: %w", err)
	}
	s.say("Deleted KUDO's webhook.")
	return nil
}

// orphans lists the Instances that KUDO ran and that nobody has adopted.
func (s *session) orphans(ctx context.Context) ([]kudo.Instance, error) {
	list, err := s.Kudo.KudoV1beta1().Instances(metav1.NamespaceAll).List(ctx, metav1.ListOptions{})
	if apierrors.IsNotFound(err) {
		return nil, nil // A dry run has installed no CRDs.
	}
	if err != nil {
		return nil, fmt.Errorf("looking for KUDO's Instances: %w", err)
	}
	var orphans []kudo.Instance
	for _, instance := range list.Items {
		switch {
		case signed(&instance):
		case ranUnderKUDO(&instance):
			orphans = append(orphans, instance)
		case s.replaceKUDO:
			s.env.Warnf("Instance %s/%s is left alone, since KUDO never ran it; it runs as whoever next edits its spec", instance.Namespace, instance.Name)
		}
	}
	return orphans, nil
}

func signed(instance *kudo.Instance) bool {
	return instance.Spec.RequestedBy != nil && instance.Spec.RequestedBy.Signature != ""
}

// ranUnderKUDO goes by status, which tenants cannot write. Adopting any other Instance
// would run somebody's unadmitted spec with the administrator's rights.
func ranUnderKUDO(instance *kudo.Instance) bool {
	ours := func(run kudo.Run) bool { return run.Trigger != kudo.TriggerTakeover }
	return plan.HasRun(instance) && !slices.ContainsFunc(instance.Status.History, ours)
}

func notAdopted(orphans []kudo.Instance) string {
	return fmt.Sprintf("KUDO's Instances are not managed yet (%d in all, such as %s/%s)", len(orphans), orphans[0].Namespace, orphans[0].Name)
}

// adoptAll goes on past an Instance that is refused.
func (s *session) adoptAll(ctx context.Context, orphans []kudo.Instance) error {
	var failures []error
	for _, instance := range orphans {
		if err := s.adopt(ctx, &instance); err != nil && !apierrors.IsNotFound(err) {
			failures = append(failures, fmt.Errorf("%s/%s: %w", instance.Namespace, instance.Name, err))
		}
		if err := ctx.Err(); err != nil {
			return err
		}
	}
	if len(failures) > 0 {
		return fmt.Errorf("%d of %d Instances were not adopted; mend the cause and run this command again:\n%w", len(failures), len(orphans), errors.Join(failures...))
	}
	return nil
}

// adopt makes one edit of the spec, which admission answers by signing it for this user.
// The stand-in for requestedBy makes it an edit even where driftPolicy is Report already.
func (s *session) adopt(ctx context.Context, instance *kudo.Instance) error {
	patch := fmt.Appendf(nil, `{"metadata": {"uid": %q}, "spec": {"driftPolicy": %q, "requestedBy": {"name": %q}}}`,
		instance.UID, kudo.DriftReport, "pending-"+instance.ResourceVersion)
	adopted, err := s.Kudo.KudoV1beta1().Instances(instance.Namespace).Patch(ctx, instance.Name, types.MergePatchType, patch, metav1.PatchOptions{})
	if err != nil {
		return err
	}
	if !signed(adopted) {
		return errors.New("the API server did not call Planwright's webhook")
	}
	s.say("Adopted Instance %s/%s for %s, with driftPolicy Report.", instance.Namespace, instance.Name, adopted.Spec.RequestedBy.Name)
	if scheduled := instance.Spec.PlanExecution; neverStarted(instance) && adopted.Spec.PlanExecution.UID != scheduled.UID {
		s.env.Warnf("KUDO had not started plan %q of Instance %s/%s; to run it, use '%[4]s plan trigger -n %[2]s --instance %[3]s --name %[1]s'",
			scheduled.PlanName, instance.Namespace, instance.Name, s.env.Name)
	}
	return nil
}

// neverStarted reports whether a run is scheduled that the status knows nothing of.
func neverStarted(instance *kudo.Instance) bool {
	run := instance.Spec.PlanExecution
	return run.PlanName != "" && instance.DeletionTimestamp == nil && instance.Status.PlanStatus[run.PlanName].UID != run.UID
}
