package manager

import (
	"context"
	"net"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/klog/v2"

	"planwright.dev/planwright/deploy"
	"planwright.dev/planwright/pkg/admission"
	"planwright.dev/planwright/pkg/identity"
)

const (
	// endpointLag is how long API servers may go on calling a pod that is being deleted.
	endpointLag = 3 * time.Second
	// handoverWait covers a standby's longest pause between two tries for the lease.
	handoverWait = 3 * retryPeriod
)

// startWebhook serves admission until stop is called, which outlasts ctx so that edits
// are still admitted while the controllers wind down.
func (m *manager) startWebhook(ctx context.Context, listener net.Listener, fail func(error)) (stop func(), err error) {
	if m.certificate, err = admission.LoadCertificate(ctx, m.bookkeeper.Kube, m.endpoint()); err != nil {
		return nil, err
	}
	m.reviewer = identity.NewReviewer(m.bookkeeper.Kube)
	handler := admission.NewHandler(admission.Config{Catalog: m.catalog, Key: m.key, Reviewer: m.reviewer})
	stopServing := background(ctx, func(ctx context.Context) {
		tasks, ctx := errgroup.WithContext(ctx)
		tasks.Go(func() error { return admission.Serve(ctx, listener, handler, m.certificate) })
		tasks.Go(func() error { return m.certificate.Run(ctx) })
		if err := tasks.Wait(); err != nil {
			fail(err)
		}
	})
	return func() {
		defer stopServing()
		if m.mode == localWebhook {
			if err := m.withdrawWebhook(context.WithoutCancel(ctx)); err != nil {
				klog.FromContext(ctx).Error(err, "Could not remove the webhook; Instances cannot be edited until the next start",
					"remedy", "kubectl delete mutatingwebhookconfiguration "+admission.ConfigurationName)
			}
		} else if m.readiness.stopping.Load() {
			time.Sleep(endpointLag)
		}
	}, nil
}

// withdrawWebhook removes a local run's webhook, unless another replica has taken over.
// Removing it for the moment in between would let edits through unsigned.
func (m *manager) withdrawWebhook(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, handoverWait+cleanupTimeout)
	defer cancel()
	ours := func(ctx context.Context) (bool, error) {
		registered, err := deploy.FindWebhook(ctx, m.self.Kube)
		return registered != nil && *registered == m.endpoint(), err
	}
	if m.lease != nil {
		// Running out of time is an answer too, and the reads below report any other error.
		_ = wait.PollUntilContextTimeout(ctx, 50*time.Millisecond, handoverWait, true, func(ctx context.Context) (bool, error) {
			stillOurs, err := ours(ctx)
			return !stillOurs, err
		})
		if record, _, err := m.lease.Get(ctx); err == nil && record.HolderIdentity != "" && record.HolderIdentity != m.lease.Identity() {
			return nil
		}
	}
	if stillOurs, err := ours(ctx); !stillOurs {
		return err
	}
	return admission.Unregister(ctx, m.self.Kube)
}
