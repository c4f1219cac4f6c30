package resourcetest

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"sync"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/managedfields"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/client-go/applyconfigurations"
	"k8s.io/client-go/kubernetes/scheme"
	clienttesting "k8s.io/client-go/testing"
	"k8s.io/utils/ptr"

	"planwright.dev/planwright/pkg/resource"
)

// A request is a write of any verb.
type request struct {
	verb            string
	kind            resource.Kind
	namespace, name string
	manager         string
	dryRun          bool

	object    *unstructured.Unstructured
	patchType types.PatchType
	patch     []byte
	force     bool
	uid       types.UID
}

func (c *Cluster) requestOf(action clienttesting.Action) (request, bool) {
	i := slices.IndexFunc(c.kinds, func(k resource.Kind) bool { return k.Resource == action.GetResource() })
	if i < 0 {
		return request{}, false
	}
	r := request{verb: action.GetVerb(), kind: c.kinds[i], namespace: action.GetNamespace()}
	var dryRun []string
	switch a := action.(type) {
	case clienttesting.CreateActionImpl:
		r.object, r.manager, dryRun = a.Object.(*unstructured.Unstructured), a.CreateOptions.FieldManager, a.CreateOptions.DryRun
		r.name = r.object.GetName()
	case clienttesting.UpdateActionImpl:
		r.object, r.manager, dryRun = a.Object.(*unstructured.Unstructured), a.UpdateOptions.FieldManager, a.UpdateOptions.DryRun
		r.name = r.object.GetName()
	case clienttesting.PatchActionImpl:
		r.name, r.manager, dryRun = a.Name, a.PatchOptions.FieldManager, a.PatchOptions.DryRun
		r.patchType, r.patch, r.force = a.PatchType, a.Patch, ptr.Deref(a.PatchOptions.Force, false)
	case clienttesting.DeleteActionImpl:
		r.name, dryRun = a.Name, a.DeleteOptions.DryRun
		r.uid = ptr.Deref(ptr.Deref(a.DeleteOptions.Preconditions, metav1.Preconditions{}).UID, "")
	default:
		return request{}, false
	}
	r.dryRun = len(dryRun) > 0
	return r, true
}

func (c *Cluster) react(action clienttesting.Action) (bool, runtime.Object, error) {
	r, ok := c.requestOf(action)
	if !ok {
		return false, nil, nil
	}
	obj, err := c.serve(r, c.stored(r.kind, r.namespace, r.name))
	if err != nil {
		return true, nil, err
	}
	return true, obj, nil
}

func (c *Cluster) serve(r request, live *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	switch {
	case r.patchType == types.ApplyPatchType:
		return c.apply(r, live)
	case r.verb == "create" && live != nil:
		return nil, apierrors.NewAlreadyExists(r.kind.Resource.GroupResource(), r.name)
	case r.verb != "create" && live == nil:
		return nil, apierrors.NewNotFound(r.kind.Resource.GroupResource(), r.name)
	case r.verb == "delete":
		return c.delete(r, live)
	case r.verb != "patch":
		return c.replace(r.kind, live, r.object.DeepCopy(), r.manager, r.dryRun)
	case r.patchType != types.MergePatchType:
		return nil, apierrors.NewBadRequest("resourcetest does not support " + string(r.patchType))
	}
	merged, err := merge(live, r.patch)
	if err != nil {
		return nil, err
	}
	return c.replace(r.kind, live, merged, r.manager, r.dryRun)
}

func merge(live *unstructured.Unstructured, patch []byte) (*unstructured.Unstructured, error) {
	body, err := live.MarshalJSON()
	if err == nil {
		body, err = jsonpatch.MergePatch(body, patch)
	}
	if err != nil {
		return nil, err
	}
	merged := &unstructured.Unstructured{}
	return merged, merged.UnmarshalJSON(body)
}

func (c *Cluster) apply(r request, live *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	patch := &unstructured.Unstructured{}
	if err := patch.UnmarshalJSON(r.patch); err != nil {
		return nil, err
	}
	if live == nil && patch.GetUID() != "" {
		return nil, conflict(r.kind, r.name, "uid mismatch: no existing object was found")
	}
	fields, base, err := fieldManager(r.kind, live)
	if err != nil {
		return nil, err
	}
	applied, err := fields.Apply(base, patch, r.manager, r.force)
	if err != nil {
		return nil, err
	}
	applied.(*unstructured.Unstructured).SetNamespace(r.namespace)
	return c.store(r.kind, live, applied.(*unstructured.Unstructured), r.dryRun)
}

func (c *Cluster) replace(kind resource.Kind, live, obj *unstructured.Unstructured, manager string, dryRun bool) (*unstructured.Unstructured, error) {
	fields, base, err := fieldManager(kind, live)
	if err != nil {
		return nil, err
	}
	updated, err := fields.Update(base, obj, manager)
	if err != nil {
		return nil, err
	}
	return c.store(kind, live, updated.(*unstructured.Unstructured), dryRun)
}

func (c *Cluster) delete(r request, live *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	if r.uid != "" && r.uid != live.GetUID() {
		return nil, conflict(r.kind, r.name, "the UID in the precondition does not match")
	}
	if live.GetDeletionTimestamp() != nil {
		return live, nil
	}
	terminating := live.DeepCopy()
	terminating.SetDeletionTimestamp(new(metav1.Now()))
	return c.store(r.kind, live, terminating, r.dryRun)
}

func conflict(kind resource.Kind, name, why string) error {
	return apierrors.NewConflict(kind.Resource.GroupResource(), name, errors.New(why))
}

// store checks the preconditions in obj, and makes it the successor of live, which may be nil.
func (c *Cluster) store(kind resource.Kind, live, obj *unstructured.Unstructured, dryRun bool) (*unstructured.Unstructured, error) {
	revision := c.revision.Add(1)
	switch uid, version := obj.GetUID(), obj.GetResourceVersion(); {
	case live == nil:
		if obj.SetGeneration(1); uid == "" {
			obj.SetUID(types.UID(fmt.Sprint("uid-", revision)))
		}
	case version != "" && version != live.GetResourceVersion():
		return nil, conflict(kind, obj.GetName(), "the object has been modified")
	case uid != "" && uid != live.GetUID():
		immutable := field.Invalid(field.NewPath("metadata", "uid"), uid, "field is immutable")
		return nil, apierrors.NewInvalid(kind.GroupKind(), obj.GetName(), field.ErrorList{immutable})
	default:
		obj.SetUID(live.GetUID())
		obj.SetResourceVersion(live.GetResourceVersion())
		if obj.SetGeneration(live.GetGeneration()); !reflect.DeepEqual(obj.Object["spec"], live.Object["spec"]) {
			obj.SetGeneration(live.GetGeneration() + 1)
		}
		dryRun = dryRun || reflect.DeepEqual(obj, live)
	}
	if dryRun {
		return obj, nil
	}
	obj.SetResourceVersion(strconv.FormatInt(revision, 10))
	switch tracker := c.Dynamic.Tracker(); {
	case live == nil:
		return obj, tracker.Create(kind.Resource, obj, obj.GetNamespace())
	case obj.GetDeletionTimestamp() != nil && len(obj.GetFinalizers()) == 0:
		return obj, tracker.Delete(kind.Resource, obj.GetNamespace(), obj.GetName())
	default:
		return obj, tracker.Update(kind.Resource, obj, obj.GetNamespace())
	}
}

func (c *Cluster) stored(kind resource.Kind, namespace, name string) *unstructured.Unstructured {
	obj, _ := c.Dynamic.Tracker().Get(kind.Resource, namespace, name) // It fails only if there is none.
	stored, _ := obj.(*unstructured.Unstructured)
	return stored
}

var builtInTypes = sync.OnceValue(func() managedfields.TypeConverter { return applyconfigurations.NewTypeConverter(scheme.Scheme) })

// fieldManager returns the API server's own merging code, and the object for it to start from.
func fieldManager(kind resource.Kind, live *unstructured.Unstructured) (*managedfields.FieldManager, runtime.Object, error) {
	schemas := managedfields.NewDeducedTypeConverter()
	if scheme.Scheme.Recognizes(kind.GroupVersionKind) {
		schemas = builtInTypes()
	}
	base, err := untyped{}.New(kind.GroupVersionKind)
	if err != nil {
		return nil, nil, err
	}
	if live != nil {
		base = live.DeepCopy()
	}
	fields, err := managedfields.NewDefaultFieldManager(schemas, untyped{}, untyped{}, untyped{}, kind.GroupVersionKind, kind.GroupVersion(), "", nil)
	return fields, base, err
}

// untyped creates, converts and defaults unstructured objects that have one version.
type untyped struct{ runtime.ObjectConvertor }

func (untyped) New(gvk schema.GroupVersionKind) (runtime.Object, error) {
	obj := &unstructured.Unstructured{}
	obj.SetGroupVersionKind(gvk)
	return obj, nil
}

func (untyped) ConvertToVersion(obj runtime.Object, _ runtime.GroupVersioner) (runtime.Object, error) {
	return obj, nil
}

func (untyped) Default(runtime.Object) {}
