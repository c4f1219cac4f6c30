package manager

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	authorizationv1 "k8s.io/api/authorization/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/klog/v2"

	"planwright.dev/planwright/deploy"
	"planwright.dev/planwright/pkg/admission"
	kudo "planwright.dev/planwright/pkg/apis/kudo/v1beta1"
)

var errInstalled = errors.New("a local run cannot start beside the controller that is installed in " + deploy.Namespace +
	"; use that one, or remove it with `kubectl -n " + deploy.Namespace + " delete deployment/" + deploy.Name +
	" mutatingwebhookconfiguration/" + admission.ConfigurationName + "`")

// prepareLocalRun does for a local run what the manifest does for an installation.
func (m *manager) prepareLocalRun(ctx context.Context) error {
	err := m.checkAlone(ctx)
	if apierrors.IsForbidden(err) && m.mode == localNoWebhook {
		err = m.checkAloneByProbe(ctx)
	}
	if err != nil {
		return err
	}
	if m.mode == localNoWebhook {
		return m.provideCRDs(ctx)
	}
	if err := m.provide(ctx, append(deploy.CRDs(), deploy.Access("")...)); err != nil {
		return err
	}
	// The API server's authorizer learns of a new binding a moment after it is stored.
	err = wait.PollUntilContextTimeout(ctx, 10*time.Millisecond, time.Minute, true, func(ctx context.Context) (bool, error) {
		return m.bookkeeper.may(ctx, authorizationv1.ResourceAttributes{Verb: "create", Resource: "secrets"})
	})
	if err != nil {
		return fmt.Errorf("waiting for the rights of ServiceAccount %s/%s: %w", deploy.Namespace, deploy.Name, err)
	}
	return nil
}

func (m *manager) provide(ctx context.Context, objects deploy.Objects) error {
	lacking, err := objects.Lacking(ctx, m.self.Dynamic)
	if err != nil {
		return err
	}
	for _, obj := range lacking {
		klog.FromContext(ctx).V(1).Info("Applying what the cluster lacks", "object", deploy.Describe(obj))
	}
	return lacking.Apply(ctx, m.self.Dynamic)
}

// provideCRDs makes do with the CRDs that are there if it may not touch them.
func (m *manager) provideCRDs(ctx context.Context) error {
	err := m.provide(ctx, deploy.CRDs())
	if !apierrors.IsForbidden(err) {
		return err
	}
	if _, err := m.self.Kube.Discovery().ServerResourcesForGroupVersion(kudo.SchemeGroupVersion.String()); !apierrors.IsNotFound(err) {
		return err
	}
	return fmt.Errorf("the cluster lacks Planwright's CRDs; ask an administrator to run `kubectl planwright init --crd-only`: %w", err)
}

// checkAlone refuses to run beside KUDO, an installation or another local run that
// answers. What a killed local run left behind is no obstacle.
func (m *manager) checkAlone(ctx context.Context) error {
	predecessor, err := deploy.FindKUDO(ctx, m.self.Kube)
	if err != nil {
		return err
	}
	if predecessor.Present() {
		return fmt.Errorf("a local run cannot start beside KUDO (%s); `kubectl planwright init --crd-only --replace-kudo` retires it", predecessor)
	}
	if installed, err := deploy.FindInstalled(ctx, m.self.Kube); err != nil || installed != nil {
		return cmp.Or(err, errInstalled)
	}
	webhook, err := deploy.FindWebhook(ctx, m.self.Kube)
	switch {
	case webhook == nil:
		return err
	case webhook.URL == "":
		return errInstalled
	case webhook.URL == m.WebhookURL:
		return nil // We hold its port.
	case m.mode == localNoWebhook && webhook.Namespace != "" && webhook.Namespace != m.Namespace:
		return nil
	case m.mode == localWebhook && m.lease != nil && m.lease.inUse(ctx):
		return nil // It is a fellow replica.
	}
	err = admission.Probe(ctx, m.self.Kudo, cmp.Or(webhook.Namespace, m.home()))
	switch {
	case err == nil:
		return fmt.Errorf("another local run is serving this cluster at %s; stop it first", webhook.URL)
	case m.mode == localNoWebhook && errors.Is(err, admission.ErrUnreachable):
		klog.FromContext(ctx).Info("Removing the webhook of a local run that has ended", "url", webhook.URL)
		return admission.Unregister(ctx, m.self.Kube)
	default:
		return nil
	}
}

// checkAloneByProbe is for a user who can see nothing outside their namespace.
func (m *manager) checkAloneByProbe(ctx context.Context) error {
	err := admission.Probe(ctx, m.self.Kudo, m.Namespace)
	if err == nil || errors.Is(err, admission.ErrUnreachable) {
		return fmt.Errorf("a local run cannot start, since another controller's webhook is registered for namespace %s; "+
			"use that controller, or ask an administrator to remove it", m.Namespace)
	}
	return nil
}
