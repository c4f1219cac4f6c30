package preview

import (
	"context"
	"errors"
	"fmt"
	"reflect"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	kudo "planwright.dev/planwright/pkg/apis/kudo/v1beta1"
	controller "planwright.dev/planwright/pkg/controller/instance"
	"planwright.dev/planwright/pkg/owner"
	"planwright.dev/planwright/pkg/resource"
)

var instanceKind = kudo.InstanceKind.GroupKind()

// try finds out what becomes of one object.
func (p *previewer) try(ctx context.Context, t *target) Change {
	switch {
	case t.kind == nil && t.deleted:
		return Change{Key: t.Key}
	case t.kind == nil:
		return Change{Key: t.Key, After: t.manifest, Note: "is of a kind that is not served yet, so it was not checked"}
	}
	entry, live := p.inventory[t.Key].InventoryEntry, p.inventory[t.Key].Live
	var err error
	if live == nil || live.GroupVersionKind() != t.kind.GroupVersionKind {
		live, err = p.client.Get(ctx, *t.kind, t.Namespace, t.Name)
	}
	owned := live != nil && live.GetUID() == entry.UID
	switch {
	case err != nil || t.deleted && live == nil || t.pruned && (!owned || !controller.MayPrune(entry, live)):
		return Change{Key: t.Key, Err: err}
	case t.pruned && t.GroupKind == instanceKind:
		return Change{Key: t.Key, Before: live, Note: "would be pruned, unless that would lose a volume claim"}
	case t.pruned:
		return Change{Key: t.Key, Before: live, Note: "would be pruned"}
	case t.deleted:
		return p.delete(ctx, t, live, owned)
	case live == nil:
		return p.create(ctx, t)
	case !owned:
		if change, settled := p.foreign(ctx, t, live); settled {
			return change
		}
	}
	applied, _ := p.stored.Manifest(entry)
	return p.update(ctx, t, applied, live)
}

// create shows the object as it was rendered, since the server's defaults would only bury that.
func (p *previewer) create(ctx context.Context, t *target) Change {
	change := Change{Key: t.Key, After: t.manifest}
	if t.GroupKind == instanceKind {
		return change // Its version may not be stored yet.
	}
	_, err := p.client.DryRun(ctx, *t.kind, t.manifest, nil)
	if _, permanent := errors.AsType[*resource.Rejection](err); permanent {
		change.Err = err
	} else if err != nil && !apierrors.IsNotFound(err) {
		// It may only lack something that an earlier step makes.
		change.Note = "cannot be created yet: " + err.Error()
	}
	return change
}

// claimant returns the live owner that an object outside the inventory names, if any, and whether that is the Instance.
func (p *previewer) claimant(ctx context.Context, live *unstructured.Unstructured) (claimant owner.Owner, ours bool) {
	claimant, _ = controller.ClaimantOf(live)
	if claimant.Type != instanceKind {
		return claimant, false
	}
	if claimant.Namespace == p.Namespace && claimant.Name == p.instance.Name {
		return claimant, true
	}
	if _, err := p.Kudo.KudoV1beta1().Instances(claimant.Namespace).Get(ctx, claimant.Name, metav1.GetOptions{}); apierrors.IsNotFound(err) {
		return owner.Owner{}, false
	}
	return claimant, false
}

// delete previews a Delete task.
func (p *previewer) delete(ctx context.Context, t *target, live *unstructured.Unstructured, owned bool) Change {
	if controller.IsKept(t.manifest, live) {
		return Change{Key: t.Key, Note: "would not be deleted, because it is marked " + kudo.KeepAnnotation}
	}
	if !owned {
		if rival, ours := p.claimant(ctx, live); !ours && (rival.Name != "" || !controller.MayDeleteUnowned(p.instance, live)) {
			return Change{Key: t.Key, Note: "would not be deleted, because it is not this Instance's"}
		}
	}
	return Change{Key: t.Key, Before: live}
}

// foreign judges an object that is in the way. It is not settled if the Instance would adopt it.
func (p *previewer) foreign(ctx context.Context, t *target, live *unstructured.Unstructured) (change Change, settled bool) {
	rival, ours := p.claimant(ctx, live)
	change = Change{Key: t.Key}
	switch {
	case ours, rival.Name == "" && p.instance.Spec.Adopt:
		return change, false
	case controller.MayBorrow(t.manifest, live, rival):
	case rival.Name != "":
		change.Err = fmt.Errorf("%s belongs to %s", t.Key, rival)
	default:
		change.Err = fmt.Errorf("%s exists and is not this Instance's; to take it over, pass --adopt", t.Key)
	}
	return change, true
}

// update previews a write to an existing object. applied is nil if the record does not have it.
func (p *previewer) update(ctx context.Context, t *target, applied, live *unstructured.Unstructured) Change {
	// Where the server cannot say what the object would become, the two renders are compared.
	rendered := Change{Key: t.Key, Before: applied, After: t.manifest}
	same := applied != nil && reflect.DeepEqual(essence(applied), essence(t.manifest))
	switch {
	case resource.Flag(t.manifest, kudo.CreateOnlyAnnotation):
		return Change{Key: t.Key}
	case controller.RunsAgain(live):
		rendered.Note, rendered.Err = "would run again", p.create(ctx, t).Err
		return rendered
	case same && resource.Drift(applied, live).Empty():
		return Change{Key: t.Key}
	case t.GroupKind == instanceKind:
		rendered.Note = "would run a plan of its own, which is not shown"
		return rendered
	}
	result, err := p.client.DryRun(ctx, *t.kind, t.manifest, live)
	if err == nil {
		return Change{Key: t.Key, Before: live, After: result.Object}
	}
	if rejection, ok := errors.AsType[*resource.Rejection](err); ok && rejection.Immutable {
		rendered.Note, rendered.Err = p.replacement(ctx, t, live, err)
	} else {
		rendered.Err = err
	}
	return rendered
}

// replacement says how the controller would get past a change to an immutable field, or why it would not.
func (p *previewer) replacement(ctx context.Context, t *target, live *unstructured.Unstructured, immutable error) (string, error) {
	grows, err := p.client.WouldGrowVolumes(ctx, *t.kind, t.manifest, live)
	switch {
	case err != nil:
		return "", err
	case grows:
		return "would have its claims expanded, and be replaced without restarting a pod", nil
	case resource.Replaceable(t.manifest):
		return "would be deleted and created again", p.create(ctx, t).Err
	}
	return "", immutable
}
