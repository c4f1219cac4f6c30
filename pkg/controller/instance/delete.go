package instance

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	kudo "planwright.dev/planwright/pkg/apis/kudo/v1beta1"
	"planwright.dev/planwright/pkg/record"
	"planwright.dev/planwright/pkg/resource"
)

// deleteObjects runs a Delete task, and returns the objects that are not gone yet.
func (p *pass) deleteObjects(ctx context.Context, task taskRun) (waits []string, err error) {
	var targets []*target
	for n, object := range slices.Backward(task.Objects) {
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
		entry := entryFor(desired, task.id.Object(n))
		targets = append(targets, &target{key: keyOf(entry), kind: kind, desired: desired, entry: entry, held: p.entry(keyOf(entry)), outdated: true})
	}
	concurrently(targets, func(t *target) error { return p.plotDeletion(ctx, t) })
	if err := p.declareDeletions(ctx, targets); err != nil {
		return nil, err
	}
	concurrently(targets, func(t *target) error {
		if t.action != await || t.live.GetDeletionTimestamp() != nil {
			return nil
		}
		return p.tenant.Delete(p.asTenant(ctx), t.kind, t.key.namespace, t.key.name, t.live.GetUID(), metav1.DeletePropagationForeground)
	})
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

// plotDeletion looks at a target. Its action is await for as long as there is an object to delete.
func (p *pass) plotDeletion(ctx context.Context, t *target) error {
	err := p.look(ctx, t)
	switch deleted := p.record.Deleted[t.entry.Revision]; {
	case apierrors.IsForbidden(err) && t.held.Name == "":
		// What the identity may not even see, it has not created. A Toggle that is off must not need the right.
		return nil
	case err != nil || t.standing == absent:
		return err
	case deleted != "" && deleted != t.live.GetUID():
		return nil
	case IsKept(t.desired, t.live):
		p.event(normal, eventLeftBehind, fmt.Sprintf("%s is not deleted, because it is marked %s", t.key.describe(), kudo.KeepAnnotation))
		return nil
	case t.standing == foreign, t.standing == unowned && !MayDeleteUnowned(p.accepted(), t.live):
		p.event(warning, eventLeftBehind, fmt.Sprintf("%s is not deleted, because it is not this Instance's", t.key.describe()))
		return nil
	}
	t.action = await
	return nil
}

// declareDeletions records which objects outside the inventory are meant. A StatefulSet gives
// a new pod the old one's name at once, and the task must not go on deleting those.
func (p *pass) declareDeletions(ctx context.Context, targets []*target) error {
	deleted := map[string]types.UID{}
	maps.Copy(deleted, p.record.Deleted)
	for _, t := range targets {
		if t.action == await && t.standing != inventoried {
			deleted[t.entry.Revision] = t.live.GetUID()
		}
	}
	if len(deleted) == len(p.record.Deleted) {
		return nil
	}
	return p.amend(ctx, func(r *record.Record) { r.Deleted = deleted })
}

// MayDeleteUnowned reports whether a Delete task deletes an object that has no owner. The
// Instance's label counts, because a StatefulSet's claims and pods have nothing else.
func MayDeleteUnowned(instance *kudo.Instance, live *unstructured.Unstructured) bool {
	return instance.Spec.Adopt || live.GetLabels()[kudo.InstanceLabel] == kudo.LabelValue(instance.Name)
}

// IsKept reports whether a Delete task leaves an object, because its template or someone's hand has marked it.
func IsKept(desired, live *unstructured.Unstructured) bool {
	return resource.Flag(desired, kudo.KeepAnnotation) || resource.Flag(live, kudo.KeepAnnotation)
}

// heldBy names the finalizers that an object waits for, other than the garbage collector's.
func heldBy(obj metav1.Object) string {
	finalizers := slices.DeleteFunc(obj.GetFinalizers(), func(name string) bool { return name == metav1.FinalizerDeleteDependents })
	if len(finalizers) == 0 {
		return ""
	}
	return fmt.Sprintf(" (held by finalizers %v)", finalizers)
}
