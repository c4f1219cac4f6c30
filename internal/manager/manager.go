package manager

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"time"

	"k8s.io/klog/v2"

	"planwright.dev/planwright/internal/version"
	"planwright.dev/planwright/internal/wire"
	"planwright.dev/planwright/pkg/admission"
	"planwright.dev/planwright/pkg/catalog"
	"planwright.dev/planwright/pkg/generated/informers/externalversions"
	"planwright.dev/planwright/pkg/identity"
	"planwright.dev/planwright/pkg/workqueue"
)

const (
	// cleanupTimeout bounds each request that is made after the signal to stop.
	cleanupTimeout = 5 * time.Second
	// stopTimeout ends the process even if something hangs, well within a pod's grace period.
	stopTimeout = 20 * time.Second
)

type manager struct {
	settings
	readiness readiness
	lease     *leaseLock // nil without leader election

	// self is the pod's ServiceAccount or the kubeconfig's user. tenant acts as the user in a request's context.
	self, bookkeeper, tenant clients

	informers externalversions.SharedInformerFactory
	catalog   *catalog.Catalog
	key       identity.Key

	// These are nil without a webhook.
	reviewer    *identity.Reviewer
	certificate *admission.Certificate
}

// Run runs the controller until ctx is done, and then returns nil after an orderly stop.
func Run(ctx context.Context, options Options) error {
	defer tuneCollector()()
	cluster, err := connect(options.Kubeconfig)
	if err != nil {
		return err
	}
	m := &manager{}
	if m.settings, err = settle(options, cluster); err != nil {
		return err
	}
	if m.self, err = newClients(tuned(cluster.config)); err != nil {
		return err
	}

	running, stop := context.WithCancelCause(context.WithoutCancel(ctx))
	defer stop(nil)
	result := make(chan error, 1)
	go func() { result <- m.run(running, stop) }()
	select {
	case err := <-result:
		return err
	case <-ctx.Done():
	}

	klog.FromContext(ctx).Info("Stopping")
	m.readiness.stopping.Store(true)
	stop(workqueue.ErrDrain)
	select {
	case err := <-result:
		if errors.Is(err, context.Canceled) || errors.Is(err, workqueue.ErrDrain) {
			return nil
		}
		return err
	case <-time.After(stopTimeout):
		return fmt.Errorf("gave up on an orderly stop after %s", stopTimeout)
	}
}

// run sets things up in order, and its deferred calls take them down in reverse.
// fail is for a background task that cannot go on.
func (m *manager) run(ctx context.Context, fail context.CancelCauseFunc) error {
	statusListener, webhookListener, err := m.listen()
	if err != nil {
		return err
	}
	klog.FromContext(ctx).Info("Starting", "version", version.Get().Version, "mode", m.mode,
		"server", m.self.config.Host, "namespace", m.Namespace, "http", statusListener.Addr().String())
	m.readiness.waitingFor("starting")
	status := &http.Server{Handler: statusHandler(&m.readiness, m.Profiling), ReadHeaderTimeout: 10 * time.Second}
	go func() { fail(status.Serve(statusListener)) }()
	defer func() { _ = status.Close() }()

	if err := m.setUp(ctx, statusListener.Addr()); err != nil {
		return err
	}
	if m.mode != localNoWebhook {
		stopWebhook, err := m.startWebhook(ctx, webhookListener, fail)
		if err != nil {
			return err
		}
		defer stopWebhook()
	}
	defer background(ctx, m.becomeReady)()

	if m.lease != nil {
		err = m.lease.whileLeading(ctx, m.lead)
	} else {
		err = m.lead(ctx)
	}
	if cause := context.Cause(ctx); cause != nil && !errors.Is(cause, workqueue.ErrDrain) {
		return cause
	}
	return err
}

// listen comes first, so that a port in use is reported before the cluster is touched.
func (m *manager) listen() (status, webhook net.Listener, err error) {
	if status, err = net.Listen("tcp", m.HTTPAddr); err != nil {
		return nil, nil, fmt.Errorf("%w; choose another --http-addr", err)
	}
	if m.mode == localNoWebhook {
		return status, nil, nil
	}
	if webhook, err = net.Listen("tcp", m.WebhookAddr); err != nil {
		_ = status.Close()
		return nil, nil, fmt.Errorf("%w; choose another --webhook-url, or say where to listen with --webhook-addr", err)
	}
	return status, webhook, nil
}

// setUp prepares what both admission and the controllers need.
func (m *manager) setUp(ctx context.Context, address net.Addr) (err error) {
	if err := m.assumeIdentities(ctx); err != nil {
		return err
	}
	if *m.LeaderElect {
		host, err := os.Hostname()
		if err != nil {
			return fmt.Errorf("naming this replica: %w", err)
		}
		// Only one process on a host can listen on an address, so a restarted one
		// can safely take its own lease back without waiting for it to expire.
		m.lease = newLeaseLock(m.bookkeeper.Kube, m.home(), host+"_"+address.String())
	}
	if m.mode != inCluster {
		if err := m.prepareLocalRun(ctx); err != nil {
			return err
		}
	}
	if m.key, err = identity.LoadKey(ctx, m.bookkeeper.Kube, m.home()); err != nil {
		return err
	}
	m.informers = externalversions.NewSharedInformerFactoryWithOptions(m.bookkeeper.Kudo, 0,
		externalversions.WithNamespace(m.Namespace), externalversions.WithTransform(wire.DropManagedFields))
	m.catalog = catalog.New(m.informers.Kudo().V1beta1().OperatorVersions().Lister(), m.bookkeeper.Kudo)

	m.readiness.waitingFor("listing OperatorVersions")
	m.informers.StartWithContext(ctx)
	return m.informers.WaitForCacheSyncWithContext(ctx).AsError()
}
