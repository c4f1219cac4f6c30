package profile

import (
	"context"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"

	planwright "planwright.dev/planwright/pkg/apis/planwright/v1alpha1"
	"planwright.dev/planwright/pkg/generated/clientset/versioned"
	clients "planwright.dev/planwright/pkg/generated/clientset/versioned/typed/planwright/v1alpha1"
	informers "planwright.dev/planwright/pkg/generated/informers/externalversions/planwright/v1alpha1"
	listers "planwright.dev/planwright/pkg/generated/listers/planwright/v1alpha1"
	"planwright.dev/planwright/pkg/userdata"
	"planwright.dev/planwright/pkg/workqueue"
)

const (
	fieldManager = "planwright"
	// recheckDelay is how long the cache gets to show a default that was missing.
	recheckDelay = 30 * time.Second
)

// Controller creates the default profiles, and undoes edits and deletes of them.
type Controller struct {
	client   clients.OperatingSystemProfileInterface
	lister   listers.OperatingSystemProfileLister
	synced   cache.InformerSynced
	defaults map[string]*planwright.OperatingSystemProfile
	queue    *workqueue.Queue
}

// New registers the controller with the informer, which the caller starts.
// Nothing is written before Run, which only the leader calls.
func New(client versioned.Interface, informer informers.OperatingSystemProfileInformer) (*Controller, error) {
	c := &Controller{
		client:   client.PlanwrightV1alpha1().OperatingSystemProfiles(),
		lister:   informer.Lister(),
		synced:   informer.Informer().HasSynced,
		defaults: map[string]*planwright.OperatingSystemProfile{},
	}
	c.queue = workqueue.New("profile", c.sync)
	for _, profile := range userdata.Defaults() {
		c.defaults[profile.Name] = profile
	}
	_, err := informer.Informer().AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc:    c.enqueue,
		UpdateFunc: func(_, updated any) { c.enqueue(updated) },
		DeleteFunc: c.enqueue,
	})
	if err != nil {
		return nil, fmt.Errorf("watching profiles: %w", err)
	}
	return c, nil
}

func (c *Controller) enqueue(obj any) {
	if key, err := cache.DeletionHandlingObjectToName(obj); err == nil && c.defaults[key.Name] != nil {
		c.queue.Add(key)
	}
}

// Run heals the defaults until ctx is done.
func (c *Controller) Run(ctx context.Context) error {
	if !cache.WaitForCacheSync(ctx.Done(), c.synced) {
		return nil
	}
	// A default that does not exist yet causes no event.
	for name := range c.defaults {
		c.queue.Add(cache.ObjectName{Name: name})
	}
	c.queue.Run(ctx, 1)
	return nil
}

func (c *Controller) sync(ctx context.Context, key cache.ObjectName) error {
	embedded := c.defaults[key.Name]
	if embedded == nil {
		return nil
	}
	cached, err := c.lister.Get(key.Name)
	switch {
	case apierrors.IsNotFound(err):
		// A create and a delete that both fall into a gap in the watch cause no event.
		c.queue.AddAfter(key, recheckDelay)
		return c.create(ctx, embedded)
	case err != nil, userdata.MatchesDefault(cached):
		return err
	default:
		return c.revert(ctx, cached, embedded)
	}
}

func (c *Controller) create(ctx context.Context, embedded *planwright.OperatingSystemProfile) error {
	_, err := c.client.Create(ctx, embedded.DeepCopy(), metav1.CreateOptions{FieldManager: fieldManager})
	switch {
	case apierrors.IsAlreadyExists(err):
		return nil // The cache is behind, and its event will queue the key again.
	case err != nil:
		return fmt.Errorf("creating the default profile: %w", err)
	}
	klog.FromContext(ctx).Info("Created a default profile")
	return nil
}

// revert keeps the cached resourceVersion, so it never overwrites metadata that it has not seen.
func (c *Controller) revert(ctx context.Context, cached, embedded *planwright.OperatingSystemProfile) error {
	reverted := embedded.DeepCopy()
	cached.ObjectMeta.DeepCopyInto(&reverted.ObjectMeta)
	_, err := c.client.Update(ctx, reverted, metav1.UpdateOptions{FieldManager: fieldManager})
	switch {
	case apierrors.IsNotFound(err):
		return nil // The delete's event will queue the key again.
	case err != nil:
		return fmt.Errorf("reverting the default profile: %w", err)
	}
	klog.FromContext(ctx).Info("Reverted a default profile's spec", "replacedVersion", cached.Spec.Version)
	return nil
}
