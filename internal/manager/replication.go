package manager

import (
	"context"

	"k8s.io/klog/v2"
	"k8s.io/utils/clock"

	"planwright.dev/planwright/pkg/controller/replication"
	"planwright.dev/planwright/pkg/identity"
)

// withReplication adds the replication controller to tasks. It needs admission's timestamps,
// and a view of every namespace, or it would take the Instances in the others for deleted.
func (m *manager) withReplication(ctx context.Context, tasks []task) ([]task, error) {
	if m.Namespace != "" {
		klog.FromContext(ctx).Info("Leaving replication off, since only one namespace is served")
		return tasks, nil
	}
	replicator, err := newClients(as(m.self.config, identity.Replicator))
	if err != nil {
		return nil, err
	}
	events := newEventWriter(m.bookkeeper.Kube.CoreV1())
	controller, err := replication.New(replication.Config{
		Kube:       m.bookkeeper.Kube,
		Kudo:       m.bookkeeper.Kudo,
		Metadata:   m.bookkeeper.Metadata,
		Replicator: replicator.Kudo,
		Informers:  m.informers,
		Catalog:    m.catalog,
		Recorder:   events.recorder,
		Clock:      clock.RealClock{},
		UserAgent:  m.self.config.UserAgent,
		Workers:    m.Workers,
	})
	return append(tasks, func(ctx context.Context) error {
		defer events.start(ctx)()
		return controller.Run(ctx)
	}), err
}
