package instance

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/kubernetes/scheme"

	"planwright.dev/planwright/internal/nested"
	kudo "planwright.dev/planwright/pkg/apis/kudo/v1beta1"
	"planwright.dev/planwright/pkg/owner"
	"planwright.dev/planwright/pkg/render"
	"planwright.dev/planwright/pkg/resource"
)

var instanceKind = kudo.InstanceKind.GroupKind()

// objectKey identifies an object whatever its API version. The namespace is blank for a cluster-scoped one.
type objectKey struct {
	schema.GroupKind
	namespace, name string
}

func keyOf(entry kudo.InventoryEntry) objectKey {
	return objectKey{schema.FromAPIVersionAndKind(entry.APIVersion, entry.Kind).GroupKind(), entry.Namespace, entry.Name}
}

func (k objectKey) String() string {
	return k.GroupKind.String() + "/" + k.namespace + "/" + k.name
}

func (k objectKey) describe() string { return resource.Describe(k.Kind, k.namespace, k.name) }

// runsOnce reports whether creating the object does something, and not merely declares it.
func (k objectKey) runsOnce() bool {
	return k.GroupKind == resource.JobKind || k.GroupKind == resource.PodKind
}

// isCustom reports whether a controller that the Instance itself installs may be in charge of the object.
func (k objectKey) isCustom() bool { return !scheme.Scheme.IsGroupRegistered(k.Group) }

// isShareable reports whether Instances that render the object alike may all use it.
func (k objectKey) isShareable() bool {
	return k.GroupKind == resource.CRDKind || k.GroupKind == resource.NamespaceKind
}

// outlivesInstance reports whether neither pruning nor teardown may delete the object.
func outlivesInstance(entry kudo.InventoryEntry) bool {
	key := keyOf(entry)
	return entry.Keep || key.isShareable() || key.GroupKind == resource.VolumeKind
}

// hasOwnerReference reports whether the object is to have an owner reference to an Instance in the namespace.
func hasOwnerReference(entry kudo.InventoryEntry, namespace string) bool {
	return entry.Namespace == namespace && !entry.Keep && keyOf(entry).GroupKind != resource.ClaimKind
}

// needsTeardown reports whether garbage collection would miss the object, or might remove its controller first.
func needsTeardown(entry kudo.InventoryEntry, namespace string) bool {
	return !hasOwnerReference(entry, namespace) || keyOf(entry).isCustom()
}

func (p *pass) indexOf(key objectKey) int {
	return slices.IndexFunc(p.status.Inventory, func(entry kudo.InventoryEntry) bool { return entry.Name == key.name && keyOf(entry) == key })
}

// entry returns an object's inventory entry, or the zero value.
func (p *pass) entry(key objectKey) kudo.InventoryEntry {
	if i := p.indexOf(key); i >= 0 {
		return p.status.Inventory[i]
	}
	return kudo.InventoryEntry{}
}

// enter adds an entry to the inventory, or replaces the object's earlier one in its place.
func (p *pass) enter(entry kudo.InventoryEntry) {
	if i := p.indexOf(keyOf(entry)); i >= 0 {
		p.status.Inventory[i] = entry
	} else {
		p.status.Inventory = append(p.status.Inventory, entry)
	}
}

func (p *pass) strike(key objectKey) {
	if i := p.indexOf(key); i >= 0 {
		p.status.Inventory = slices.Delete(p.status.Inventory, i, i+1)
	}
}

const (
	// maxInventoryBytes leaves a little of the 1.5 MiB that etcd stores for the rest of an Instance.
	maxInventoryBytes = 1400 << 10
	// entryBytes is the usual size of an entry in JSON, without its kind, namespace and name.
	entryBytes = 160
)

// checkRoom refuses a plan whose objects status could not list. It would apply some, and never record them.
func checkRoom(inventory []kudo.InventoryEntry, applies []render.Object, namespace string) error {
	keys := sets.New[objectKey]()
	for _, entry := range inventory {
		keys.Insert(keyOf(entry))
	}
	for _, object := range applies {
		if key := nameOf(object, namespace); !keys.Has(objectKey{GroupKind: key.GroupKind, name: key.name}) {
			keys.Insert(key)
		}
	}
	size := 0
	for key := range keys {
		size += entryBytes + len(key.Kind) + len(key.namespace) + len(key.name)
	}
	if size <= maxInventoryBytes || len(keys) == len(inventory) {
		return nil
	}
	return fatal(reasonRejected, "the Instance would own %d objects, which is more than its status can list; split the package, or delete Jobs that have finished", len(keys))
}

// stopMaintaining leaves an object in the inventory, but no longer repairs or prunes it.
func (p *pass) stopMaintaining(key objectKey) {
	if i := p.indexOf(key); i >= 0 {
		p.status.Inventory[i].Maintained = false
	}
}

func (p *pass) asOwner() owner.Owner {
	return owner.Owner{Type: instanceKind, Namespace: p.key.Namespace, Name: p.key.Name, UID: p.instance.UID}
}

// discard deletes an object of the inventory with the controller's own rights. It may be nil.
func (p *pass) discard(ctx context.Context, kind resource.Kind, live *unstructured.Unstructured) error {
	if live == nil || live.GetDeletionTimestamp() != nil {
		return nil
	}
	return p.own.Delete(ctx, kind, live.GetNamespace(), live.GetName(), live.GetUID(), propagationFor(live))
}

// manifestOf wraps a rendered object's manifest, without copying it.
func manifestOf(object render.Object) *unstructured.Unstructured {
	return &unstructured.Unstructured{Object: object.Manifest}
}

func annotation(obj *unstructured.Unstructured, key string) string {
	return nested.String(obj.Object, "metadata", "annotations", key)
}

// nameOf returns the key that a rendered object has if its kind is namespaced.
func nameOf(object render.Object, namespace string) objectKey {
	manifest := manifestOf(object)
	target := strings.TrimSpace(annotation(manifest, kudo.TargetNamespaceAnnotation))
	return objectKey{manifest.GroupVersionKind().GroupKind(), cmp.Or(target, namespace), manifest.GetName()}
}

// namesIn returns the keys of rendered objects for either scope, since only the cluster knows which applies.
func namesIn(objects []render.Object, namespace string) map[objectKey]bool {
	names := make(map[objectKey]bool, 2*len(objects))
	for _, object := range objects {
		key := nameOf(object, namespace)
		names[key] = true
		key.namespace = ""
		names[key] = true
	}
	return names
}

// maintainedNames is namesIn for the objects that a maintaining plan renders.
func maintainedNames(all []render.Object, spec *kudo.OperatorVersionSpec, namespace string) map[objectKey]bool {
	return namesIn(slices.DeleteFunc(slices.Clone(all), func(object render.Object) bool {
		return !spec.Maintains(annotation(manifestOf(object), kudo.PlanAnnotation))
	}), namespace)
}
