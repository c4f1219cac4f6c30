package owner

import (
	"context"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/tools/cache"
)

// versions follows objects of one kind and namespace, keeping only their resourceVersions.
type versions struct {
	feed
	// changed is told the name of an object that came, changed or went.
	changed func(name string)
	// listed is called after the first list, whose objects are not reported as changed.
	listed func()

	mu     sync.RWMutex
	byName map[string]string // nil until the first list
}

func newVersions(client metadata.Interface, resource schema.GroupVersionResource, namespace, fieldSelector string) *versions {
	v := &versions{}
	source := &cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			options.FieldSelector = fieldSelector
			return client.Resource(resource).Namespace(namespace).List(ctx, latest(options))
		},
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			options.FieldSelector = fieldSelector
			return client.Resource(resource).Namespace(namespace).Watch(ctx, options)
		},
	}
	v.feed = feed{
		resource: resource,
		source:   cache.ToListWatcherWithWatchListSemantics(source, client),
		example:  &metav1.PartialObjectMetadata{},
		store:    v,
	}
	return v
}

func (v *versions) get(name string) (version string, known bool) {
	v.mu.RLock()
	defer v.mu.RUnlock()
	return v.byName[name], v.byName != nil
}

func (v *versions) Add(obj any) error { return v.Update(obj) }

func (v *versions) Update(obj any) error {
	object := obj.(metav1.Object)
	v.mu.Lock()
	v.byName[object.GetName()] = object.GetResourceVersion()
	v.mu.Unlock()
	v.changed(object.GetName())
	return nil
}

func (v *versions) Delete(obj any) error {
	name := obj.(metav1.Object).GetName()
	v.mu.Lock()
	delete(v.byName, name)
	v.mu.Unlock()
	v.changed(name)
	return nil
}

func (v *versions) Replace(objects []any, _ string) error {
	after := make(map[string]string, len(objects))
	for _, obj := range objects {
		object := obj.(metav1.Object)
		after[object.GetName()] = object.GetResourceVersion()
	}
	v.mu.Lock()
	before := v.byName
	v.byName = after
	v.mu.Unlock()

	if before == nil {
		v.listed()
		return nil
	}
	for name, version := range after {
		if before[name] != version {
			v.changed(name)
		}
		delete(before, name)
	}
	for name := range before {
		v.changed(name)
	}
	return nil
}

func (v *versions) Resync() error { return nil }
