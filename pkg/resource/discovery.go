package resource

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/singleflight"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
)

// ErrNotServed means that a fresh lookup did not find the kind.
var ErrNotServed = errors.New("not served by this cluster")

// lookupTimeout bounds a shared request, which outlives the caller that began it.
const lookupTimeout = 15 * time.Second

// Discovery maps kinds to resources. It asks for one group-version at a time,
// so a broken aggregated API affects only those who use it.
type Discovery struct {
	client   discovery.DiscoveryInterfaceWithContext
	requests singleflight.Group

	mu     sync.RWMutex
	served map[schema.GroupVersion]servedKinds
	// clock orders requests, misses and calls of Forget.
	clock     uint64
	forgotten uint64
}

// servedKinds is the answer to one request.
type servedKinds struct {
	kinds   map[string]Kind
	askedAt uint64
}

// NewDiscovery returns a Discovery with an empty cache. The client should have no cache of its own.
func NewDiscovery(client discovery.DiscoveryInterface) *Discovery {
	return &Discovery{
		client: discovery.ToDiscoveryInterfaceWithContext(client),
		served: map[schema.GroupVersion]servedKinds{},
	}
}

// Kind resolves a kind. It returns ErrNotServed only on the strength of a
// request that began after the call did.
func (d *Discovery) Kind(ctx context.Context, gvk schema.GroupVersionKind) (Kind, error) {
	version := gvk.GroupVersion()
	d.mu.RLock()
	answer, calledAt := d.served[version], d.clock
	d.mu.RUnlock()
	for {
		if kind, ok := answer.kinds[gvk.Kind]; ok {
			return kind, nil
		}
		if answer.askedAt > calledAt || gvk.Version == "" {
			return Kind{}, fmt.Errorf("kind %s of %s is %w", gvk.Kind, version, ErrNotServed)
		}
		shared := d.requests.DoChan(version.String(), func() (any, error) { return d.lookUp(ctx, version) })
		select {
		case <-ctx.Done():
			return Kind{}, ctx.Err()
		case result := <-shared:
			if result.Err != nil {
				return Kind{}, fmt.Errorf("discovering %s: %w", version, result.Err)
			}
			answer = result.Val.(servedKinds)
		}
	}
}

func (d *Discovery) lookUp(ctx context.Context, version schema.GroupVersion) (servedKinds, error) {
	d.mu.Lock()
	d.clock++
	answer := servedKinds{kinds: map[string]Kind{}, askedAt: d.clock}
	d.mu.Unlock()

	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), lookupTimeout)
	defer cancel()
	list, err := d.client.ServerResourcesForGroupVersionWithContext(ctx, version.String())
	if apierrors.IsNotFound(err) {
		return answer, nil
	}
	if err != nil {
		return answer, err
	}
	for _, r := range list.APIResources {
		if !strings.Contains(r.Name, "/") {
			answer.kinds[r.Kind] = Kind{version.WithKind(r.Kind), version.WithResource(r.Name), r.Namespaced}
		}
	}

	d.mu.Lock()
	defer d.mu.Unlock()
	if answer.askedAt > d.forgotten {
		d.served[version] = answer
	}
	return answer, nil
}

// AnyVersion is Kind, but falls back to another served version of the same
// group and kind. It finds an object whose version was retired since it was applied.
func (d *Discovery) AnyVersion(ctx context.Context, gvk schema.GroupVersionKind) (Kind, error) {
	kind, notServed := d.Kind(ctx, gvk)
	if !errors.Is(notServed, ErrNotServed) {
		return kind, notServed
	}
	groups, err := d.client.ServerGroupsWithContext(ctx)
	if err != nil {
		return Kind{}, fmt.Errorf("discovering the versions of %s: %w", gvk.GroupKind(), err)
	}
	for _, group := range groups.Groups {
		for _, version := range group.Versions {
			if group.Name != gvk.Group || version.Version == gvk.Version {
				continue
			}
			if kind, err := d.Kind(ctx, gvk.GroupKind().WithVersion(version.Version)); !errors.Is(err, ErrNotServed) {
				return kind, err
			}
		}
	}
	return Kind{}, notServed
}

// Forget drops what is cached about a group, for when one of its CRDs has changed.
func (d *Discovery) Forget(group string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.forgotten = d.clock
	maps.DeleteFunc(d.served, func(version schema.GroupVersion, _ servedKinds) bool { return version.Group == group })
}
