package replication

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/record"
	"k8s.io/utils/clock"

	kudo "planwright.dev/planwright/pkg/apis/kudo/v1beta1"
	planwright "planwright.dev/planwright/pkg/apis/planwright/v1alpha1"
	"planwright.dev/planwright/pkg/catalog"
	"planwright.dev/planwright/pkg/generated/clientset/versioned"
	"planwright.dev/planwright/pkg/generated/informers/externalversions"
	"planwright.dev/planwright/pkg/metrics"
	"planwright.dev/planwright/pkg/workqueue"
)

// statusDelay lets one write of a status cover a burst of changes.
const statusDelay = 250 * time.Millisecond

// Config holds what the controller works with.
type Config struct {
	// Kube, Kudo and Metadata act as the bookkeeper: they read kubeconfigs, and write status and the ledger.
	Kube     kubernetes.Interface
	Kudo     versioned.Interface
	Metadata metadata.Interface
	// Replicator acts as identity.Replicator, and writes the copies.
	Replicator versioned.Interface
	// Informers must see every namespace. The caller starts them.
	Informers externalversions.SharedInformerFactory
	Catalog   *catalog.Catalog
	Recorder  record.EventRecorder
	Clock     clock.Clock
	// UserAgent is sent to the sources.
	UserAgent string
	// Workers is the number of workers for each source.
	Workers int
}

// Controller runs a subscription for each ReplicationSource, and keeps the cluster's ledger.
type Controller struct {
	Config
	instances, sources cache.Store
	synced             []cache.DoneChecker
	ledger             *ledger
	queue              *workqueue.Queue
	// start begins a subscription that lasts no longer than Run.
	start func(*planwright.ReplicationSource) *subscription

	mu            sync.Mutex
	subscriptions map[string]*subscription
}

// New registers the controller with the informers. Nothing is written before Run, which only the leader calls.
func New(config Config) (*Controller, error) {
	instances := config.Informers.Kudo().V1beta1().Instances().Informer()
	sources := config.Informers.Planwright().V1alpha1().ReplicationSources().Informer()
	c := &Controller{Config: config, instances: instances.GetStore(), sources: sources.GetStore(), subscriptions: map[string]*subscription{}}
	c.queue = workqueue.New("replicationsource", c.sync)
	c.ledger = newLedger(c)

	listen := func(informer cache.SharedIndexInformer, handler cache.ResourceEventHandler) error {
		registration, err := informer.AddEventHandler(handler)
		if err == nil {
			c.synced = append(c.synced, registration.HasSyncedChecker())
		}
		return err
	}
	return c, errors.Join(
		listen(instances, onChange(c.onInstance)),
		listen(sources, onChange(c.onSource)),
		listen(c.ledger.shards, onChange(c.onShard)),
	)
}

// onChange passes on every event as a change. before is nil for an addition, and after for a deletion.
func onChange[T any](handle func(before, after *T)) cache.ResourceEventHandler {
	return cache.ResourceEventHandlerFuncs{
		AddFunc:    func(obj any) { handle(nil, obj.(*T)) },
		UpdateFunc: func(before, after any) { handle(before.(*T), after.(*T)) },
		DeleteFunc: func(obj any) {
			if tombstone, ok := obj.(cache.DeletedFinalStateUnknown); ok {
				obj = tombstone.Obj
			}
			if before, ok := obj.(*T); ok {
				handle(before, nil)
			}
		},
	}
}

func (c *Controller) onInstance(before, after *kudo.Instance) {
	if !matters(before, after) {
		return
	}
	c.ledger.observe(before, after)
	for _, s := range c.sessions() {
		s.queue.Add(cache.MetaObjectToName(cmp.Or(after, before)))
	}
}

func (c *Controller) onSource(before, after *planwright.ReplicationSource) {
	c.queue.Add(cache.ObjectName{Name: cmp.Or(after, before).Name})
	if before == nil {
		c.ledger.wakeAll()
	}
	if after == nil {
		c.wakeSessions() // another may take its copies over
	}
}

func (c *Controller) onShard(before, after *corev1.ConfigMap) {
	c.ledger.wake(cmp.Or(after, before).Name)
	if before == nil {
		return
	}
	for key := range before.Data {
		if after == nil || after.Data[key] == "" {
			c.wakeSessions() // a line may be copied again
			return
		}
	}
}

func (c *Controller) wakeSessions() {
	for _, s := range c.sessions() {
		s.wakeAll()
	}
}

func (c *Controller) statusChanged(source string) {
	c.queue.AddAfter(cache.ObjectName{Name: source}, statusDelay)
}

// Run replicates until ctx is done.
func (c *Controller) Run(ctx context.Context) error {
	c.start = func(source *planwright.ReplicationSource) *subscription { return c.subscribe(ctx, source) }
	var running sync.WaitGroup
	running.Go(func() { c.ledger.shards.RunWithContext(ctx) })
	cache.WaitFor(ctx, "replication", c.synced...) // If ctx has ended, the queues only shut down.
	c.ledger.wakeAll()
	running.Go(func() { c.ledger.queue.Run(ctx, 1) })
	c.queue.Run(ctx, 1)
	for _, s := range c.all() {
		s.stop()
	}
	running.Wait()
	return nil
}

func (c *Controller) sync(ctx context.Context, key cache.ObjectName) error {
	var source *planwright.ReplicationSource
	if cached, ok, _ := c.sources.GetByKey(key.Name); ok {
		source = cached.(*planwright.ReplicationSource)
	}
	s := c.subscriptionFor(key.Name, source)
	if s == nil {
		metrics.ForgetSource(key.Name)
		return nil
	}
	current := s.state.Load()
	var r *report
	if current.session != nil {
		r = new(current.session.report())
	}
	status := statusOf(source, r, current.failure)
	if equality.Semantic.DeepEqual(status, source.Status) {
		return nil
	}
	source = source.DeepCopy()
	source.Status = status
	_, err := c.Kudo.PlanwrightV1alpha1().ReplicationSources().UpdateStatus(ctx, source, metav1.UpdateOptions{})
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}

// subscriptionFor starts, replaces or ends a subscription as the source demands.
func (c *Controller) subscriptionFor(name string, source *planwright.ReplicationSource) *subscription {
	c.mu.Lock()
	s := c.subscriptions[name]
	c.mu.Unlock()
	if s != nil && source != nil && s.source.UID == source.UID && s.source.Generation == source.Generation {
		return s
	}
	if s != nil {
		s.stop() // without the lock, which its workers may need
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if source == nil {
		delete(c.subscriptions, name)
		return nil
	}
	c.subscriptions[name] = c.start(source)
	return c.subscriptions[name]
}

func (c *Controller) all() []*subscription {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Collect(maps.Values(c.subscriptions))
}

// sessions returns the connections that are up.
func (c *Controller) sessions() []*session {
	var sessions []*session
	for _, s := range c.all() {
		if current := s.state.Load().session; current != nil {
			sessions = append(sessions, current)
		}
	}
	return sessions
}

// wouldDelete reports whether some subscription has reason to delete the line.
func (c *Controller) wouldDelete(key string) bool {
	return slices.ContainsFunc(c.sessions(), func(s *session) bool {
		return s.OnSourceDelete == planwright.DeleteCopy && s.view.deleted(key)
	})
}

// mayReturn returns a census's function of that name. It looks at the sources only if it is called.
func (c *Controller) mayReturn() func(key string) bool {
	offered := sync.OnceValues(func() (keys sets.Set[string], allAnswer bool) {
		keys, sessions := sets.New[string](), c.sessions()
		for _, s := range sessions {
			for _, instance := range s.view.instances() {
				keys.Insert(ledgerKey(instance))
			}
		}
		return keys, len(sessions) == len(c.sources.ListKeys())
	})
	return func(key string) bool {
		keys, allAnswer := offered()
		return !allAnswer || keys.Has(key)
	}
}
