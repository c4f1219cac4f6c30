package manager

import (
	"context"

	"golang.org/x/sync/errgroup"
	"k8s.io/klog/v2"
	"k8s.io/utils/clock"

	"planwright.dev/planwright/pkg/admission"
	"planwright.dev/planwright/pkg/controller/instance"
	"planwright.dev/planwright/pkg/controller/profile"
	"planwright.dev/planwright/pkg/metrics"
	"planwright.dev/planwright/pkg/resource"
)

// task runs until its context is done. An error stops every other task, and the process.
type task func(ctx context.Context) error

// lead does the leader's work until ctx is done.
func (m *manager) lead(ctx context.Context) error {
	if m.mode == localWebhook {
		if err := admission.Register(ctx, m.self.Kube, m.endpoint(), m.certificate.Bundle()); err != nil {
			return err
		}
	}
	tasks, err := m.controllers(ctx)
	if err != nil {
		return err
	}
	klog.FromContext(ctx).Info("Running the controllers", "workers", m.Workers)
	metrics.Leading(true)
	defer metrics.Leading(false)

	group, ctx := errgroup.WithContext(ctx)
	m.informers.StartWithContext(ctx)
	for _, run := range tasks {
		group.Go(func() error { return run(ctx) })
	}
	return group.Wait()
}

// controllers builds the controllers, which register with the informers that they need.
func (m *manager) controllers(ctx context.Context) ([]task, error) {
	manageProfiles, err := m.chooseProfiles(ctx)
	if err != nil {
		return nil, err
	}
	if err := countInstances(m.informers.Kudo().V1beta1().Instances().Informer()); err != nil {
		return nil, err
	}
	events := newEventWriter(m.bookkeeper.Kube.CoreV1())
	instances, err := instance.New(instance.Config{
		Own:            m.bookkeeper.Clients,
		Tenant:         m.tenant.Clients,
		Exec:           m.tenant.config,
		Informers:      m.informers,
		Catalog:        m.catalog,
		Discovery:      resource.NewDiscovery(m.bookkeeper.Kube.Discovery()),
		Key:            m.key,
		Reviewer:       m.reviewer,
		Recorder:       events.recorder,
		Clock:          clock.RealClock{},
		Namespace:      m.Namespace,
		WithoutWebhook: m.mode == localNoWebhook,
	})
	if err != nil {
		return nil, err
	}
	// At shutdown the keys that wait are left, and the Events are not.
	events.busy = func() bool { return instances.Busy() && ctx.Err() == nil }
	tasks := []task{func(ctx context.Context) error {
		defer events.start(ctx)()
		return instances.Run(ctx, m.Workers)
	}}

	if manageProfiles {
		profiles, err := profile.New(m.bookkeeper.Kudo, m.informers.Planwright().V1alpha1().OperatingSystemProfiles())
		if err != nil {
			return nil, err
		}
		tasks = append(tasks, profiles.Run)
	}
	return m.withReplication(ctx, tasks)
}
