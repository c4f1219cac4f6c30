package instance

import (
	"context"
	"errors"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	kudo "planwright.dev/planwright/pkg/apis/kudo/v1beta1"
	"planwright.dev/planwright/pkg/owner"
	"planwright.dev/planwright/pkg/resource"
)

// cacheReader returns a target's object if it can do so without a request.
type cacheReader func(context.Context, *target) (*unstructured.Unstructured, error)

// uncached is for work that a broken watch must not hold up.
func uncached(context.Context, *target) (*unstructured.Unstructured, error) { return nil, nil }

func (p *pass) cached(ctx context.Context, t *target) (*unstructured.Unstructured, error) {
	// Without a watch, nothing would tell of the object's drift or health from here on.
	if live := p.applied[t.key]; live != nil && !p.watches.HasFailed(t.kind.Resource, t.key.namespace) {
		return live, nil
	}
	return p.watches.Get(ctx, t.kind.Resource, t.key.namespace, t.key.name)
}

// locate returns a target for each entry, whose live object is the very one that the entry names, or nil.
// It trusts the cache for an object that is there, but not for one that is not: that may only have lost its label.
func (p *pass) locate(ctx context.Context, entries []kudo.InventoryEntry, read cacheReader) []*target {
	targets := make([]*target, len(entries))
	var missed []*target
	for i, entry := range entries {
		t := &target{key: keyOf(entry), held: entry}
		targets[i] = t
		if t.kind, t.err = p.watchKindOf(ctx, entry); t.err != nil || t.kind.Kind == "" {
			continue
		}
		if t.live, t.err = read(ctx, t); !p.isEntry(t.live, entry) {
			t.live, missed = nil, append(missed, t)
		}
	}
	concurrently(missed, func(t *target) error {
		live, err := p.own.Get(ctx, t.kind, t.key.namespace, t.key.name)
		if t.assumeAbsent = live == nil; p.isEntry(live, t.held) {
			t.live = live
		}
		return err
	})
	return targets
}

// locateLive is locate for one entry, without the cache.
func (p *pass) locateLive(ctx context.Context, entry kudo.InventoryEntry) (resource.Kind, *unstructured.Unstructured, error) {
	t := p.locate(ctx, []kudo.InventoryEntry{entry}, uncached)[0]
	return t.kind, t.live, t.err
}

// watchKindOf returns an entry's kind, which is blank if the cluster no longer serves it.
func (p *pass) watchKindOf(ctx context.Context, entry kudo.InventoryEntry) (resource.Kind, error) {
	kind, err := p.Discovery.AnyVersion(ctx, schema.FromAPIVersionAndKind(entry.APIVersion, entry.Kind))
	if errors.Is(err, resource.ErrNotServed) {
		return resource.Kind{}, nil
	}
	if err == nil {
		p.watch(kind.Resource)
	}
	return kind, err
}

// isEntry reports whether an entry names this very object. One that was about to be
// created when the controller stopped has no UID yet, and is known by its mark.
func (p *pass) isEntry(live *unstructured.Unstructured, entry kudo.InventoryEntry) bool {
	if live == nil || entry.UID != "" {
		return live != nil && live.GetUID() == entry.UID
	}
	marks, _ := owner.Of(live)
	return marks == p.asOwner()
}
