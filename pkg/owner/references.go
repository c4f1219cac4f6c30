package owner

import (
	"context"

	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/tools/cache"
)

// Reference names one object. Namespace is empty if it is cluster-scoped.
type Reference struct {
	Resource        schema.GroupVersionResource
	Namespace, Name string
}

// References wakes users when an object that they depend on, but do not own, changes.
// Each object has one watch, which selects it by name and carries only its metadata.
type References struct {
	client  metadata.Interface
	enqueue func(cache.ObjectName)
	pool    *pool[Reference, *versions]
}

// NewReferences returns a References that watches nothing yet.
func NewReferences(client metadata.Interface, enqueue func(cache.ObjectName)) *References {
	r := &References{client: client, enqueue: enqueue}
	r.pool = newPool(r.open)
	return r
}

// Run serves the watches until ctx is done, and returns once they have stopped.
func (r *References) Run(ctx context.Context) { r.pool.run(ctx) }

// Track sets all the objects that a user depends on; nil releases them. The user is
// also woken when a new watch is established, since the object may have changed before.
func (r *References) Track(user cache.ObjectName, refs []Reference) { r.pool.use(user, refs) }

// Version returns a tracked object's resourceVersion, which is empty if the object does
// not exist. known is false until its watch is established.
func (r *References) Version(ref Reference) (resourceVersion string, known bool) {
	v, ok := r.pool.get(ref)
	if !ok {
		return "", false
	}
	return v.get(ref.Name)
}

func (r *References) open(ref Reference) *versions {
	v := newVersions(r.client, ref.Resource, ref.Namespace, fields.OneTermEqualSelector("metadata.name", ref.Name).String())
	v.listed = func() {
		for _, user := range r.pool.users(ref) {
			r.enqueue(user)
		}
	}
	v.changed = func(name string) {
		if name == ref.Name {
			v.listed()
		}
	}
	v.failed = func(error) bool { return true }
	return v
}
