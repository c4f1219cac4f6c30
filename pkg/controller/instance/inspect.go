package instance

import (
	"context"
	"fmt"
	"hash/maphash"
	"slices"

	kudo "planwright.dev/planwright/pkg/apis/kudo/v1beta1"
	"planwright.dev/planwright/pkg/resource"
)

// inspect repairs the objects that need it, and adds what is still wrong to the findings.
func (p *pass) inspect(ctx context.Context, found *findings) (errs []error) {
	targets := p.locate(ctx, p.unverified(ctx), p.cached)
	var maintained []*target
	var repairs []*repair
	for _, t := range targets {
		switch {
		case t.held.Maintained && t.err != nil:
			found.unhealthy = append(found.unhealthy, fmt.Sprintf("%s: %v", t.key.describe(), t.err))
		case t.held.Maintained:
			maintained = append(maintained, t)
			if r := p.checkDrift(t, found); r != nil {
				repairs = append(repairs, r)
			}
		case t.live != nil:
			p.verify(t)
		case t.err == nil:
			p.strike(t.key)
		}
	}
	p.repairAll(ctx, repairs, found)
	for _, t := range maintained {
		p.checkHealth(ctx, t, found)
	}
	for _, t := range targets {
		errs = append(errs, t.err)
	}
	return errs
}

func (p *pass) checkHealth(ctx context.Context, t *target, found *findings) {
	if t.live == nil {
		found.unhealthy = append(found.unhealthy, t.key.describe()+": it does not exist")
	} else if health := resource.HealthOf(t.live); health.State != resource.Healthy {
		p.expect(t.kind, t.live)
		found.unhealthy = append(found.unhealthy, p.explain(ctx, t.key, t.live, health))
	} else if t.undrifted {
		p.verify(t)
	}
}

// unverified returns the entries that need a look: all but those that were found in order,
// and have not changed since. One changed object of a thousand then costs one comparison.
func (p *pass) unverified(ctx context.Context) (entries []kudo.InventoryEntry) {
	known := p.memory.verified
	p.memory.verified = make([]uint64, 0, len(p.status.Inventory))
	if len(known) == 0 {
		return slices.Clone(p.status.Inventory)
	}
	slices.Sort(known)
	for _, entry := range p.status.Inventory {
		// Without a kind there is no version, and the look reports why.
		kind, _ := p.watchKindOf(ctx, entry)
		current := p.fingerprint(entry, p.watches.Version(ctx, kind.Resource, entry.Namespace, entry.Name))
		if _, verified := slices.BinarySearch(known, current); verified {
			p.memory.verified = append(p.memory.verified, current)
		} else {
			entries = append(entries, entry)
		}
	}
	return entries
}

// verify notes that a look at a target has found nothing to do or to report.
func (p *pass) verify(t *target) {
	if version := t.live.GetResourceVersion(); version != "" {
		p.memory.verified = append(p.memory.verified, p.fingerprint(t.held, version))
	}
}

var fingerprintSeed = maphash.MakeSeed()

// fingerprint covers all that the outcome of a look at an object depends on.
func (p *pass) fingerprint(entry kudo.InventoryEntry, version string) uint64 {
	_, recorded := p.record.Object(entry.Revision)
	return maphash.Comparable(fingerprintSeed, struct {
		entry    kudo.InventoryEntry
		version  string
		recorded bool
	}{entry, version, recorded})
}
