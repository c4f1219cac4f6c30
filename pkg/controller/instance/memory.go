package instance

import (
	"sync"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/client-go/tools/cache"

	kudo "planwright.dev/planwright/pkg/apis/kudo/v1beta1"
	"planwright.dev/planwright/pkg/owner"
)

// memory is what passes over one Instance hand on to each other. A restart may lose it.
type memory struct {
	uid types.UID

	// The queue never runs two passes over one Instance at once, so these need no lock.
	kinds      []schema.GroupVersionResource
	references []owner.Reference
	fights     map[objectKey]fight
	// verified holds the fingerprint of each object that the last look found in order.
	verified []uint64
	// sources identifies the versions of the parameter sources that were last found unchanged.
	sources   string
	milestone milestone

	// These are shared with the informer's handler, under the lock of memories.
	written *kudo.Instance
	seen    string
	// ending is the Instance as sent by the write that ends a run, with the generation that it gets.
	ending *kudo.Instance
	// propagation is the policy of the Instance's deletion, once a finalizer has shown it.
	propagation metav1.DeletionPropagation
}

type memories struct {
	mu    sync.Mutex
	byKey map[cache.ObjectName]*memory
}

// of returns an Instance's memory, and the newer of the cached Instance and our last write.
func (m *memories) of(cached *kudo.Instance) (*memory, *kudo.Instance) {
	m.mu.Lock()
	defer m.mu.Unlock()
	memory := m.entry(cached)
	memory.ending = nil
	if memory.written != nil && isNewer(memory.written.ResourceVersion, cached.ResourceVersion) {
		return memory, memory.written
	}
	return memory, cached
}

func (m *memories) entry(instance *kudo.Instance) *memory {
	key := cache.MetaObjectToName(instance)
	entry := m.byKey[key]
	if entry == nil || entry.uid != instance.UID {
		entry = &memory{uid: instance.UID}
		m.byKey[key] = entry
	}
	return entry
}

// wrote keeps the response to a write for as long as the cache is behind it.
func (m *memories) wrote(instance *kudo.Instance) {
	m.mu.Lock()
	defer m.mu.Unlock()
	entry := m.byKey[cache.MetaObjectToName(instance)]
	if entry != nil && entry.uid == instance.UID && (entry.seen == "" || isNewer(instance.ResourceVersion, entry.seen)) {
		entry.written = instance
	}
}

// ends is told of a write that ends a run before it is sent, since its echo may overtake the response.
func (m *memories) ends(entry *memory, sent kudo.Instance) {
	m.mu.Lock()
	defer m.mu.Unlock()
	sent.Generation++
	entry.ending = &sent
}

// observe takes each version of an Instance from the informer, and reports whether its spec is
// the one that a pass has written to end a run. A pass may come too late to see the garbage
// collector's finalizer, so that is noted here.
func (m *memories) observe(instance *kudo.Instance) (ended bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	entry := m.byKey[cache.MetaObjectToName(instance)]
	if entry == nil {
		entry = m.entry(instance)
	}
	if entry.uid != instance.UID {
		return false
	}
	entry.seen = instance.ResourceVersion
	entry.notePropagation(instance)
	if entry.written != nil && !isNewer(entry.written.ResourceVersion, entry.seen) {
		entry.written = nil
	}
	if sent := entry.ending; sent != nil && instance.Generation >= sent.Generation {
		entry.ending = nil
		return instance.Generation == sent.Generation && equality.Semantic.DeepEqual(&instance.Spec, &sent.Spec)
	}
	return false
}

func (m *memory) notePropagation(instance *kudo.Instance) {
	switch {
	case instance.DeletionTimestamp == nil:
	case hasFinalizer(instance, metav1.FinalizerOrphanDependents):
		m.propagation = metav1.DeletePropagationOrphan
	case hasFinalizer(instance, metav1.FinalizerDeleteDependents):
		m.propagation = metav1.DeletePropagationForeground
	}
}

// propagation returns the policy that any version of the Instance so far has shown, or "".
func (m *memories) propagation(entry *memory, instance *kudo.Instance) metav1.DeletionPropagation {
	m.mu.Lock()
	defer m.mu.Unlock()
	entry.notePropagation(instance)
	return entry.propagation
}

func (m *memories) forget(key cache.ObjectName) {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.byKey, key)
}

func isNewer(a, b string) bool {
	order, err := resourceversion.CompareResourceVersion(a, b)
	return err == nil && order > 0
}
