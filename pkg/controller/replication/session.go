package replication

import (
	"context"
	"fmt"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/cache"

	kudo "planwright.dev/planwright/pkg/apis/kudo/v1beta1"
	"planwright.dev/planwright/pkg/catalog"
	"planwright.dev/planwright/pkg/generated/clientset/versioned"
	"planwright.dev/planwright/pkg/identity"
	"planwright.dev/planwright/pkg/workqueue"
)

// remote holds the clients of a source.
type remote struct {
	kube kubernetes.Interface
	kudo versioned.Interface
}

// session is one connection to a source. All that it has learned ends with it.
type session struct {
	*subscription
	remote   remote
	versions *catalog.Catalog
	view     *view
	// queue is nil until the source has been listed.
	queue *workqueue.Queue

	mu sync.Mutex
	// outcomes holds how each covered Instance's last sync ended: nil if it is in step.
	outcomes map[cache.ObjectName]*hold
	// written holds the resourceVersions of writes that the local cache may not show yet.
	written map[cache.ObjectName]string
	lag     *time.Duration
}

func newSession(s *subscription, source remote) *session {
	return &session{
		subscription: s, remote: source, versions: catalog.Live(source.kudo), view: newView(),
		outcomes: map[cache.ObjectName]*hold{}, written: map[cache.ObjectName]string{},
	}
}

// run replicates until the connection or ctx ends.
func (s *session) run(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	group, ctx := errgroup.WithContext(ctx)
	streams, err := s.open(ctx)
	if err != nil {
		return err
	}
	s.queue = workqueue.New("replication", s.sync)
	s.setState(state{session: s})
	s.wakeAll()
	for _, next := range streams {
		group.Go(next)
	}
	s.queue.Run(ctx, s.Workers)
	return group.Wait()
}

// open watches without the selector, since losing a label would otherwise look like being deleted.
func (s *session) open(ctx context.Context) ([]stream, error) {
	namespaces := s.Namespaces
	if len(namespaces) == 0 {
		namespaces = []string{metav1.NamespaceAll}
	}
	var streams []stream
	for _, namespace := range namespaces {
		next, err := openStream(ctx, s.remote.kudo.KudoV1beta1().Instances(namespace), metav1.ListOptions{}, s.onInstance)
		if err != nil {
			return nil, fmt.Errorf("watching the source's Instances: %w", err)
		}
		streams = append(streams, next)
	}
	next, err := openStream(ctx, s.remote.kube.CoreV1().ConfigMaps(identity.SystemNamespace), metav1.ListOptions{LabelSelector: ledgerLabel}, s.onShard)
	switch {
	case apierrors.IsForbidden(err):
		s.view.ledger = nil
		return streams, nil
	case err != nil:
		return nil, fmt.Errorf("watching the source's ledger: %w", err)
	}
	return append(streams, next), nil
}

func (s *session) onInstance(event watch.EventType, instance *kudo.Instance) {
	if s.view.putInstance(event, instance, s.Clock.Now()) && s.queue != nil {
		s.queue.Add(cache.MetaObjectToName(instance))
	}
}

func (s *session) onShard(event watch.EventType, shard *corev1.ConfigMap) {
	for _, key := range s.view.putShard(event, shard) {
		if name, ok := s.ledger.nameOf(key); ok && s.queue != nil {
			s.queue.Add(name)
		}
	}
}

// wakeAll queues the source's Instances, and the local ones, which the source may have deleted.
func (s *session) wakeAll() {
	for _, instance := range s.view.instances() {
		s.queue.AddBacklog(cache.MetaObjectToName(instance))
	}
	for _, instance := range s.instances.List() {
		s.queue.AddBacklog(cache.MetaObjectToName(instance.(*kudo.Instance)))
	}
}
