package instance

import (
	"context"
	"errors"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	kudo "planwright.dev/planwright/pkg/apis/kudo/v1beta1"
	"planwright.dev/planwright/pkg/render"
	"planwright.dev/planwright/pkg/resource"
)

// deleteObjects runs a Delete task, and returns the objects that are not gone yet.
func (p *pass) deleteObjects(ctx context.Context, objects []render.Object) (waits []string, err error) {
	var targets []*target
	for _, object := range slices.Backward(objects) {
		desired := manifestOf(object).DeepCopy()
		kind, err := p.Discovery.AnyVersion(ctx, desired.GroupVersionKind())
		if errors.Is(err, resource.ErrNotServed) {
			key := nameOf(object, p.key.Namespace)
			p.strike(key)
			p.strike(objectKey{GroupKind: key.GroupKind, name: key.name})
			continue
		}
		if err != nil {
			return nil, err
		}
		resource.Place(desired, kind, p.key.Namespace)
		entry := entryFor(desired, "")
		targets = append(targets, &target{key: keyOf(entry), kind: kind, desired: desired, entry: entry, held: p.entry(keyOf(entry)), outdated: true})
	}
	concurrently(targets, func(t *target) error { return p.deleteTarget(ctx, t) })
	for _, t := range targets {
		delete(p.applied, t.key)
		switch {
		case t.err != nil:
		case t.action == await:
			p.stopMaintaining(t.key)
			p.watch(t.kind.Resource)
			p.expect(t.kind, t.live)
			waits = append(waits, t.key.describe()+" to be deleted"+heldBy(t.live))
		case t.standing == inventoried:
			p.stopMaintaining(t.key)
		default:
			p.strike(t.key)
		}
	}
	return waits, worstError(targets)
}

// deleteTarget deletes an object that is the Instance's. Its action is await until the object is gone.
func (p *pass) deleteTarget(ctx context.Context, t *target) error {
	err := p.look(ctx, t)
	switch {
	case apierrors.IsForbidden(err) && t.held.Name == "":
		// What the identity may not even see, it has not created. A Toggle that is off must not need the right.
		return nil
	case err != nil || t.standing == absent:
		return err
	case t.entry.Keep:
		p.event(normal, eventLeftBehind, fmt.Sprintf("%s is not deleted, because it is marked %s", t.key.describe(), kudo.KeepAnnotation))
		return nil
	case !p.mayDelete(t):
		p.event(warning, eventLeftBehind, fmt.Sprintf("%s is not deleted, because it is not this Instance's", t.key.describe()))
		return nil
	}
	if t.action = await; t.live.GetDeletionTimestamp() != nil {
		return nil
	}
	return p.tenant.Delete(p.asTenant(ctx), t.kind, t.key.namespace, t.key.name, t.live.GetUID(), metav1.DeletePropagationForeground)
}

// mayDelete reports whether a Delete task's object is the Instance's. Its label counts
// too, because a StatefulSet's claims and pods have nothing else.
func (p *pass) mayDelete(t *target) bool {
	if t.standing != unowned {
		return t.standing != foreign
	}
	return p.spec.Adopt || t.live.GetLabels()[kudo.InstanceLabel] == kudo.LabelValue(p.key.Name)
}

// heldBy names the finalizers that an object waits for, other than the garbage collector's.
func heldBy(obj metav1.Object) string {
	finalizers := slices.DeleteFunc(obj.GetFinalizers(), func(name string) bool { return name == metav1.FinalizerDeleteDependents })
	if len(finalizers) == 0 {
		return ""
	}
	return fmt.Sprintf(" (held by finalizers %v)", finalizers)
}
