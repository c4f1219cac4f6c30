package owner

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/tools/cache"

	kudo "planwright.dev/planwright/pkg/apis/kudo/v1beta1"
)

var crdResource = schema.GroupVersionResource{Group: "apiextensions.k8s.io", Version: "v1", Resource: "customresourcedefinitions"}

// WatchConfig configures Watches.
type WatchConfig struct {
	Dynamic dynamic.Interface
	// Metadata watches CRDs. Without it, a kind's return is noticed only when it is read.
	Metadata metadata.Interface
	// Namespace, if set, holds the only owners to wake. Their children are watched in
	// the whole cluster where that is allowed, and otherwise in this namespace.
	Namespace string
	OwnerType schema.GroupKind
	// Selector is a label selector that every child matches.
	Selector string
	// OwnerLabel names the owner, in the same namespace, of objects that carry no marks.
	OwnerLabel string
	// Enqueue wakes an owner for a change, and EnqueueBacklog for a first list. They must not block.
	Enqueue, EnqueueBacklog func(cache.ObjectName)
	// KindChanged, if set, is told the API group of a CRD that came, changed or went.
	KindChanged func(group string)
}

// Watches caches the children of many owners, with one watch for each kind in use.
type Watches struct {
	config   WatchConfig
	selector labels.Selector
	pool     *pool[schema.GroupVersionResource, *kindWatch]
}

// NewWatches returns a Watches that watches nothing yet.
func NewWatches(config WatchConfig) *Watches {
	w := &Watches{config: config, selector: labels.Nothing()}
	// A selector that does not parse is refused by the server too, which every read reports.
	if selector, err := labels.Parse(config.Selector); err == nil {
		w.selector = selector
	}
	w.pool = newPool(w.open)
	return w
}

// Run serves the watches until ctx is done, and returns once they have stopped.
func (w *Watches) Run(ctx context.Context) {
	var wg sync.WaitGroup
	if w.config.Metadata != nil {
		crds := newVersions(w.config.Metadata, crdResource, "", "")
		crds.changed = w.crdChanged
		crds.listed = func() {}
		crds.failed = func(err error) bool { return !apierrors.IsForbidden(err) || w.config.Namespace == "" }
		wg.Go(func() { crds.run(ctx) })
	}
	w.pool.run(ctx)
	wg.Wait()
}

// Use sets all the kinds that a user needs; nil releases them. It is cheap when nothing
// changed. Users are woken by the outcome of a kind's first list, and whenever it becomes
// readable or stops being so.
func (w *Watches) Use(user cache.ObjectName, resources []schema.GroupVersionResource) {
	w.pool.use(user, resources)
}

// Get returns a copy of a cached object, or nil if there is none. The kind must be in
// use. For a moment after its watch starts Get waits for the first list; after that it
// fails at once, with the list's error or ErrNotSynced.
func (w *Watches) Get(ctx context.Context, resource schema.GroupVersionResource, namespace, name string) (*unstructured.Unstructured, error) {
	objects, err := w.store(ctx, resource, namespace)
	if err != nil {
		return nil, err
	}
	e := objects.get(cache.NewObjectName(namespace, name))
	if e == nil {
		return nil, nil
	}
	return e.decode()
}

// HasFailed reports, without waiting, whether Get would fail for more than a first list that is still to come.
func (w *Watches) HasFailed(resource schema.GroupVersionResource, namespace string) bool {
	k, ok := w.pool.get(resource)
	if !ok {
		return true
	}
	err := k.verdict(namespace)
	return err != nil && !errors.Is(err, ErrNotSynced)
}

// Version returns the resourceVersion of what Get would return, or "" if that is no object.
func (w *Watches) Version(ctx context.Context, resource schema.GroupVersionResource, namespace, name string) string {
	if objects, err := w.store(ctx, resource, namespace); err == nil {
		if e := objects.get(cache.NewObjectName(namespace, name)); e != nil {
			return e.version
		}
	}
	return ""
}

// Labelled returns copies of the objects whose owner label names an owner, sorted by
// name. It waits and fails as Get does.
func (w *Watches) Labelled(ctx context.Context, resource schema.GroupVersionResource, namespace, ownerName string) ([]*unstructured.Unstructured, error) {
	objects, err := w.store(ctx, resource, namespace)
	if err != nil {
		return nil, err
	}
	var found []*unstructured.Unstructured
	for _, e := range objects.labelled(cache.NewObjectName(namespace, kudo.LabelValue(ownerName))) {
		obj, err := e.decode()
		if err != nil {
			return nil, err
		}
		found = append(found, obj)
	}
	return found, nil
}

// Write calls write, which changes an object and returns the response, or nil if it got none.
// Reads return that response until the watch has something newer. Its echo wakes nobody,
// whether it comes before the response or after. The kind must be in use.
func (w *Watches) Write(resource schema.GroupVersionResource, key cache.ObjectName, write func() *unstructured.Unstructured) {
	var response *unstructured.Unstructured
	if k, ok := w.pool.get(resource); ok {
		k.objects.beginWrite(key)
		defer func() { k.objects.endWrite(key, w.selected(k, response)) }()
	}
	response = write()
}

// selected returns the entry for an object, or nil if the watch would not deliver it.
func (w *Watches) selected(k *kindWatch, obj *unstructured.Unstructured) *entry {
	if obj == nil || !w.selector.Matches(labels.Set(obj.GetLabels())) {
		return nil
	}
	// What was decoded from a response can be encoded again.
	e, _ := k.objects.compact(obj)
	return e
}

func (w *Watches) store(ctx context.Context, resource schema.GroupVersionResource, namespace string) (*store, error) {
	k, ok := w.pool.get(resource)
	if !ok {
		return nil, fmt.Errorf("%s are not being watched", resource.GroupResource())
	}
	if err := k.readable(ctx, namespace); err != nil {
		return nil, fmt.Errorf("watching %s: %w", resource.GroupResource(), err)
	}
	return k.objects, nil
}

func (w *Watches) crdChanged(name string) {
	plural, group, _ := strings.Cut(name, ".")
	if w.config.KindChanged != nil {
		w.config.KindChanged(group)
	}
	for _, resource := range w.pool.keys() {
		if resource.Group != group || resource.Resource != plural {
			continue
		}
		if k, ok := w.pool.get(resource); ok {
			k.nudge()
			w.wakeUsers(resource)
		}
	}
}

func (w *Watches) wakeUsers(resource schema.GroupVersionResource) {
	for _, user := range w.pool.users(resource) {
		w.config.EnqueueBacklog(user)
	}
}

// wakeOwners wakes each object's owners. The versions of one object are adjacent, so
// remembering the last owner of either sort avoids waking it twice for one event.
func (w *Watches) wakeOwners(resource schema.GroupVersionResource, entries []*entry, enqueue func(cache.ObjectName)) {
	var marked, labelled cache.ObjectName
	for _, e := range entries {
		served := w.config.Namespace == "" || w.config.Namespace == e.owner.Namespace
		if e.owner.Name != "" && e.owner != marked && served {
			marked = e.owner
			enqueue(marked)
		}
		if label := e.labelKey(); e.label != "" && label != labelled && label != marked {
			labelled = label
			if user, ok := w.labelledUser(resource, label); ok {
				enqueue(user)
			}
		}
	}
}

// labelledUser finds the user of a kind that an owner label stands for.
func (w *Watches) labelledUser(resource schema.GroupVersionResource, label cache.ObjectName) (cache.ObjectName, bool) {
	if w.pool.usedBy(resource, label) {
		return label, true
	}
	if len(label.Name) == validation.LabelValueMaxLength {
		// The label may hold a longer name, shortened.
		for _, user := range w.pool.users(resource) {
			if user.Namespace == label.Namespace && kudo.LabelValue(user.Name) == label.Name {
				return user, true
			}
		}
	}
	return cache.ObjectName{}, false
}
