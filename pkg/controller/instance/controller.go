package instance

import (
	"context"
	"fmt"
	"sync"

	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	events "k8s.io/client-go/tools/record"
	"k8s.io/utils/clock"
	"k8s.io/utils/lru"

	kudo "planwright.dev/planwright/pkg/apis/kudo/v1beta1"
	"planwright.dev/planwright/pkg/catalog"
	"planwright.dev/planwright/pkg/generated/clientset/versioned"
	"planwright.dev/planwright/pkg/generated/informers/externalversions"
	kudoinformers "planwright.dev/planwright/pkg/generated/informers/externalversions/kudo/v1beta1"
	kudolisters "planwright.dev/planwright/pkg/generated/listers/kudo/v1beta1"
	planwrightlisters "planwright.dev/planwright/pkg/generated/listers/planwright/v1alpha1"
	"planwright.dev/planwright/pkg/identity"
	"planwright.dev/planwright/pkg/owner"
	"planwright.dev/planwright/pkg/record"
	"planwright.dev/planwright/pkg/resource"
	"planwright.dev/planwright/pkg/workqueue"
)

// compiledVersions is how many OperatorVersions keep their parsed templates.
const compiledVersions = 256

// Clients act as one identity.
type Clients struct {
	Kube     kubernetes.Interface
	Kudo     versioned.Interface
	Dynamic  dynamic.Interface
	Metadata metadata.Interface
}

// Config holds what a Controller needs.
type Config struct {
	// Own acts as the controller.
	Own Clients
	// Tenant and Exec act as the user in each request's context. See identity.Impersonating.
	Tenant Clients
	Exec   *rest.Config
	// Informers is to be started after New has returned.
	Informers externalversions.SharedInformerFactory
	Catalog   *catalog.Catalog
	Discovery *resource.Discovery
	Key       identity.Key
	Reviewer  *identity.Reviewer
	Recorder  events.EventRecorder
	Clock     clock.PassiveClock
	// Namespace, if set, is the only one served.
	Namespace string
	// WithoutWebhook makes the controller schedule plans itself. Tenant is then the same as Own.
	WithoutWebhook bool
}

// Controller syncs Instances.
type Controller struct {
	Config

	informer   kudoinformers.InstanceIndexInformer
	instances  kudolisters.InstanceLister
	profiles   planwrightlisters.OperatingSystemProfileLister
	records    *record.Store
	watches    *owner.Watches
	references *owner.References
	synced     []cache.DoneChecker

	own, tenant *resource.Client
	readFile    fileReader

	queue    *workqueue.Queue
	memories memories
	compiled *lru.Cache
}

// New returns a Controller, and registers it with the informers that it needs.
func New(config Config) (*Controller, error) {
	instances := config.Informers.Kudo().V1beta1().Instances()
	hashKey := config.Key.Sum("applied-hash")
	c := &Controller{
		Config:    config,
		informer:  instances.TypedInformer(),
		instances: instances.Lister(),
		profiles:  config.Informers.Planwright().V1alpha1().OperatingSystemProfiles().Lister(),
		own:       resource.NewClient(config.Own.Dynamic, hashKey),
		tenant:    resource.NewClient(config.Tenant.Dynamic, hashKey),
		readFile:  execReader(config.Tenant.Kube, config.Exec),
		memories:  memories{byKey: map[cache.ObjectName]*memory{}},
		compiled:  lru.New(compiledVersions),
	}
	c.queue = workqueue.New("instance", c.sync)
	c.references = owner.NewReferences(config.Own.Metadata, c.queue.Add)
	c.watches = owner.NewWatches(owner.WatchConfig{
		Dynamic:        config.Own.Dynamic,
		Metadata:       config.Own.Metadata,
		Namespace:      config.Namespace,
		OwnerType:      instanceKind,
		Selector:       kudo.HeritageLabel + "=" + kudo.Heritage,
		OwnerLabel:     kudo.InstanceLabel,
		Enqueue:        c.queue.Add,
		EnqueueBacklog: c.queue.AddBacklog,
		KindChanged:    c.kindChanged,
	})
	var err error
	if c.records, err = record.NewStore(config.Own.Kube, config.Namespace, config.Key, c.queue.Add); err != nil {
		return nil, fmt.Errorf("watching records: %w", err)
	}
	if err := c.addHandlers(); err != nil {
		return nil, fmt.Errorf("watching Instances: %w", err)
	}
	return c, nil
}

// Busy reports whether more than one Instance is being worked on or waits for that.
func (c *Controller) Busy() bool { return c.queue.Load() > 1 }

// Run syncs Instances until ctx is done.
func (c *Controller) Run(ctx context.Context, workers int) error {
	// The caches outlive ctx, because the last syncs still read them.
	caches, stopCaches := context.WithCancel(context.WithoutCancel(ctx))
	var wg sync.WaitGroup
	defer wg.Wait()
	defer stopCaches()
	wg.Go(func() { c.records.Run(caches) })
	wg.Go(func() { c.watches.Run(caches) })
	wg.Go(func() { c.references.Run(caches) })

	if cache.WaitFor(ctx, "the Instance controller's caches", append(c.synced, c.records.HasSyncedChecker())...) {
		c.queue.Run(ctx, workers)
	}
	return nil
}
