package instance

import (
	"context"
	"errors"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"planwright.dev/planwright/internal/nested"
	kudo "planwright.dev/planwright/pkg/apis/kudo/v1beta1"
	"planwright.dev/planwright/pkg/owner"
	"planwright.dev/planwright/pkg/render"
	"planwright.dev/planwright/pkg/resource"
)

// target is one object that a pass applies, inspects or deletes.
type target struct {
	key     objectKey
	kind    resource.Kind
	desired *unstructured.Unstructured
	// held is its inventory entry so far, if any, and entry the one that it gets, but for the UID.
	held, entry kudo.InventoryEntry
	// assumeAbsent saves the read before a create.
	assumeAbsent bool

	live     *unstructured.Unstructured
	standing standing
	rival    rival
	action   action
	// outdated says that live turned out to be wrong, and has to be read from the API server.
	outdated bool
	// undrifted says that a comparison with the record has found nothing to repair or to report.
	undrifted bool
	warnings  []string
	err       error
}

// errUndiscovered means that the API server does not serve a kind yet whose CRD the plan has applied.
var errUndiscovered = fmt.Errorf("%w: a new kind is not served yet", errStale)

// newTarget settles what a render leaves open: the kind, the namespace, the owner and the dependencies hash.
func (p *pass) newTarget(ctx context.Context, task taskRun, object render.Object, id string) (*target, error) {
	desired := manifestOf(object).DeepCopy()
	kind, err := p.Discovery.Kind(ctx, desired.GroupVersionKind())
	switch {
	case errors.Is(err, resource.ErrNotServed) && p.definesKind(desired.GroupVersionKind()):
		return nil, errUndiscovered
	case errors.Is(err, resource.ErrNotServed):
		return nil, fatal(reasonUnservedKind, "%s %s: %w; install its CRD, then run `kubectl planwright plan retry`", desired.GetKind(), desired.GetName(), err)
	case err != nil:
		return nil, err
	}
	resource.Place(desired, kind, p.key.Namespace)
	t := p.targetFor(kind, desired, entryFor(desired, id))
	run := p.record.Run
	t.entry.Maintained = !t.key.runsOnce() && (run.Maintains || slices.Contains(run.Shared, t.key.String()))
	// Nothing is in the way of most new Instances.
	t.assumeAbsent = task.untried && !p.recovered && len(p.status.History) == 1 && t.held.Name == "" && !t.needsIntent(p.key.Namespace)

	if t.held.Revision == id && t.held.UID != "" {
		t.entry.DependenciesHash = t.held.DependenciesHash
	} else {
		t.warnings = slices.Clone(object.Warnings)
		t.entry.DependenciesHash, err = render.DependenciesHash(desired.Object, func(kind, name string) (map[string]any, error) {
			return p.findDependency(ctx, task, objectKey{schema.GroupKind{Kind: kind}, t.key.namespace, name})
		})
	}
	render.SetDependenciesHash(desired.Object, t.entry.DependenciesHash)
	return t, err
}

func entryFor(obj *unstructured.Unstructured, revision string) kudo.InventoryEntry {
	return kudo.InventoryEntry{
		APIVersion: obj.GetAPIVersion(), Kind: obj.GetKind(), Namespace: obj.GetNamespace(), Name: obj.GetName(),
		Revision: revision, Keep: resource.Flag(obj, kudo.KeepAnnotation),
	}
}

// targetFor takes a manifest that is in its namespace, and marks it as the Instance's.
func (p *pass) targetFor(kind resource.Kind, desired *unstructured.Unstructured, entry kudo.InventoryEntry) *target {
	p.watch(kind.Resource)
	key := keyOf(entry)
	// A template that was made from an export may carry another owner's marks.
	unstructured.RemoveNestedField(desired.Object, "metadata", "annotations", owner.NameAnnotation)
	_ = owner.Set(desired, p.asOwner())

	references := slices.DeleteFunc(desired.GetOwnerReferences(), kudo.IsInstanceReference)
	if hasOwnerReference(entry, p.key.Namespace) {
		reference := metav1.NewControllerRef(p.instance, kudo.InstanceKind)
		// Blocking would take the right to update the Instance's finalizers.
		reference.BlockOwnerDeletion = new(false)
		if key.GroupKind == instanceKind {
			reference.Controller = nil
		}
		references = append(references, *reference)
	}
	if len(references) == 0 {
		references = nil
	}
	desired.SetOwnerReferences(references)
	return &target{key: key, kind: kind, desired: desired, held: p.entry(key), entry: entry}
}

// needsIntent reports whether the stored inventory must name the object before it is created.
func (t *target) needsIntent(namespace string) bool {
	return t.key.runsOnce() || !hasOwnerReference(t.entry, namespace)
}

// findDependency returns a ConfigMap or a Secret as it was applied, or else as it is.
func (p *pass) findDependency(ctx context.Context, task taskRun, key objectKey) (map[string]any, error) {
	if object, ok := p.record.Object(p.entry(key).Revision); ok {
		return object.Manifest, nil
	}
	if i := slices.IndexFunc(task.Objects, func(object render.Object) bool { return nameOf(object, p.key.Namespace) == key }); i >= 0 {
		return task.Objects[i].Manifest, nil
	}
	kind, err := p.Discovery.Kind(ctx, key.WithVersion("v1"))
	if err != nil {
		return nil, err
	}
	live, err := p.tenant.Get(p.asTenant(ctx), kind, key.namespace, key.name)
	if live == nil {
		return nil, err
	}
	return live.Object, nil
}

// definesKind reports whether the run has applied a CRD that serves a kind.
func (p *pass) definesKind(kind schema.GroupVersionKind) bool {
	return slices.ContainsFunc(p.record.Run.Plan.Applies(), func(object render.Object) bool {
		key := nameOf(object, "")
		return key.GroupKind == resource.CRDKind && serves(object.Manifest, kind) && (p.applied[key] != nil || p.entry(key).UID != "")
	})
}

func serves(crd map[string]any, kind schema.GroupVersionKind) bool {
	return nested.String(crd, "spec", "group") == kind.Group && nested.String(crd, "spec", "names", "kind") == kind.Kind &&
		slices.ContainsFunc(nested.Maps(crd, "spec", "versions"), func(version map[string]any) bool {
			return version["name"] == kind.Version && version["served"] == true
		})
}
