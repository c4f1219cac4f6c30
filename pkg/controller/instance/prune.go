package instance

import (
	"context"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilerrors "k8s.io/apimachinery/pkg/util/errors"
	"k8s.io/apimachinery/pkg/util/sets"

	kudo "planwright.dev/planwright/pkg/apis/kudo/v1beta1"
	"planwright.dev/planwright/pkg/record"
	"planwright.dev/planwright/pkg/render"
	"planwright.dev/planwright/pkg/resource"
)

// Obsolete returns the maintained objects that no task of the version renders any more.
// applies is what the run applies, and all what every task of the version would.
//
// An object whose template now renders it under another name stays until a plan runs that
// template. Otherwise the old one would be gone with the new one not yet there.
func Obsolete(inventory []kudo.InventoryEntry, books *record.Record, applies, all []render.Object, namespace string) []kudo.InventoryEntry {
	rendered := namesIn(slices.Concat(applies, all), namespace)
	held := map[objectKey]bool{}
	for _, entry := range inventory {
		held[keyOf(entry)] = true
	}
	ran := map[string]bool{}
	for _, object := range applies {
		ran[object.Template] = true
	}
	unapplied := map[schema.GroupKind][]string{}
	for _, object := range all {
		key := nameOf(object, namespace)
		if !ran[object.Template] && !held[key] && !held[objectKey{GroupKind: key.GroupKind, name: key.name}] {
			unapplied[key.GroupKind] = append(unapplied[key.GroupKind], object.Template)
		}
	}
	return slices.DeleteFunc(slices.Clone(inventory), func(entry kudo.InventoryEntry) bool {
		key := keyOf(entry)
		object, known := books.Object(entry.Revision)
		awaitsSuccessor := slices.Contains(unapplied[key.GroupKind], object.Template) || !known && len(unapplied[key.GroupKind]) > 0
		return !entry.Maintained || rendered[key] || awaitsSuccessor
	})
}

// MayPrune reports whether an obsolete object is of the sort that pruning deletes.
func MayPrune(entry kudo.InventoryEntry, live *unstructured.Unstructured) bool {
	return !outlivesInstance(entry) && keyOf(entry).GroupKind != resource.ClaimKind && !resource.Flag(live, kudo.KeepAnnotation)
}

// prune removes what the completed run has made obsolete, last applied first.
func (p *pass) prune(ctx context.Context) error {
	if !p.prepared() {
		return nil
	}
	var obsolete []kudo.InventoryEntry
	for _, listed := range p.record.Run.Obsolete {
		if entry := p.entry(keyOf(listed)); entry.Maintained && entry.UID == listed.UID {
			obsolete = append(obsolete, entry)
		}
	}
	for batch := range lastFirst(obsolete) {
		if err := p.pruneBatch(ctx, batch); err != nil {
			return fmt.Errorf("pruning: %w", err)
		}
	}
	return nil
}

func (p *pass) pruneBatch(ctx context.Context, batch []kudo.InventoryEntry) error {
	targets := p.locate(ctx, batch, uncached)
	var doomed []*target
	for _, t := range targets {
		cleared := t.live == nil
		if !cleared {
			cleared, t.err = p.clearForPruning(ctx, t)
		}
		if cleared && t.err == nil {
			doomed = append(doomed, t)
		}
	}
	concurrently(doomed, func(t *target) error { return p.discard(ctx, t.kind, t.live) })
	for _, t := range doomed {
		if t.err != nil {
			continue
		}
		if p.strike(t.key); t.live != nil {
			p.event(normal, eventPruned, "Deleted "+t.key.describe()+", which is no longer rendered")
		}
	}
	return worstError(targets)
}

// clearForPruning reports whether an obsolete object may be deleted, and announces why if not.
func (p *pass) clearForPruning(ctx context.Context, t *target) (bool, error) {
	safe := MayPrune(t.held, t.live)
	if safe {
		// Or whoever may edit the Instance could have any of its objects deleted, by choosing a version without it.
		allowed, err := p.identityMayDelete(ctx, t.kind, t.key)
		if err != nil {
			return false, err
		}
		if !allowed {
			p.announce(warning, eventLeftBehind, t.key.describe()+" is no longer rendered, but stays until a plan runs as someone who may delete it")
			return false, nil
		}
		if safe, err = p.spareClaims(ctx, t.held, sets.New[objectKey]()); err != nil {
			return false, err
		}
	}
	if !safe {
		p.stopMaintaining(t.key)
		p.announce(normal, eventLeftBehind, t.key.describe()+" is no longer rendered, but is kept; delete it if it is not needed")
	}
	return safe, nil
}

// spareClaims makes sure that deleting an object loses no claim, or reports that it would.
// It visits each object once, since Instances can adopt each other.
func (p *pass) spareClaims(ctx context.Context, entry kudo.InventoryEntry, visited sets.Set[objectKey]) (safe bool, err error) {
	if visited.Has(keyOf(entry)) {
		return true, nil
	}
	visited.Insert(keyOf(entry))
	switch keyOf(entry).GroupKind {
	case resource.ClaimKind:
		return entry.Keep, nil
	case resource.StatefulSetKind:
		kind, live, err := p.locateLive(ctx, entry)
		if err == nil && live != nil {
			err = p.own.RetainClaims(ctx, kind, live)
		}
		return true, err
	case instanceKind:
		child, err := p.Own.Kudo.KudoV1beta1().Instances(entry.Namespace).Get(ctx, entry.Name, metav1.GetOptions{})
		if err != nil {
			return false, utilerrors.FilterOut(err, apierrors.IsNotFound)
		}
		for _, held := range child.Status.Inventory {
			if safe, err := p.spareClaims(ctx, held, visited); !safe || err != nil {
				return false, err
			}
		}
	}
	return true, nil
}

// drop deletes an object of the inventory, and strikes it out without waiting for it to go.
func (p *pass) drop(ctx context.Context, entry kudo.InventoryEntry) error {
	kind, live, err := p.locateLive(ctx, entry)
	if err == nil {
		err = p.discard(ctx, kind, live)
	}
	if err == nil {
		p.strike(keyOf(entry))
	}
	return err
}
