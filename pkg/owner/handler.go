package owner

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/tools/cache"
)

// Handler returns an informer event handler that enqueues an object's owner, if that
// is of the given type. An update that moves the marks wakes both owners.
func Handler(ownerType schema.GroupKind, enqueue func(cache.ObjectName)) cache.ResourceEventHandler {
	wake := func(objects ...any) {
		var woken cache.ObjectName
		for _, obj := range objects {
			if tombstone, ok := obj.(cache.DeletedFinalStateUnknown); ok {
				obj = tombstone.Obj
			}
			child, ok := obj.(metav1.Object)
			if !ok {
				continue
			}
			if key := keyOf(child, ownerType); key.Name != "" && key != woken {
				enqueue(key)
				woken = key
			}
		}
	}
	return cache.ResourceEventHandlerFuncs{
		AddFunc:    func(obj any) { wake(obj) },
		UpdateFunc: func(before, after any) { wake(before, after) },
		DeleteFunc: func(obj any) { wake(obj) },
	}
}
