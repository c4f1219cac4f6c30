package owner

import (
	"errors"
	"fmt"
	"maps"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"
)

// The annotations that mark an object as owned.
const (
	// NameAnnotation holds "namespace/name", or "/name" for a cluster-scoped owner.
	NameAnnotation = "operator-sdk/primary-resource"
	// TypeAnnotation holds "Kind.group", or "Kind" for the core group.
	TypeAnnotation = "operator-sdk/primary-resource-type"
	// UIDAnnotation tells the owner from an earlier one of the same name.
	UIDAnnotation = "planwright.dev/owner-uid"
)

// ErrOwned is wrapped by Set's refusal to take an object from another owner.
var ErrOwned = errors.New("already owned")

// Owner identifies an owning object. Namespace is empty if it is cluster-scoped.
type Owner struct {
	Type            schema.GroupKind
	Namespace, Name string
	UID             types.UID
}

// Key is the owner's key in a work queue.
func (o Owner) Key() cache.ObjectName {
	return cache.NewObjectName(o.Namespace, o.Name)
}

// String names the owner, as in "Instance.kudo.dev shop/db".
func (o Owner) String() string {
	return o.Type.String() + " " + o.Key().String()
}

// Set marks obj as owned by o. It refuses an object that is marked for an owner of
// another type, namespace or name. An earlier owner that differs only in UID is replaced.
func Set(obj metav1.Object, o Owner) error {
	if o.Name == "" || o.Type.Kind == "" {
		return errors.New("an owner needs a name and a kind")
	}
	if current, ok := Of(obj); ok && (current.Type != o.Type || current.Key() != o.Key()) {
		return fmt.Errorf("%s is %w by %s", cache.MetaObjectToName(obj), ErrOwned, current)
	}
	annotations := map[string]string{}
	maps.Copy(annotations, obj.GetAnnotations())
	annotations[NameAnnotation] = o.Namespace + "/" + o.Name
	annotations[TypeAnnotation] = o.Type.String()
	if o.UID == "" {
		delete(annotations, UIDAnnotation)
	} else {
		annotations[UIDAnnotation] = string(o.UID)
	}
	obj.SetAnnotations(annotations)
	return nil
}

// Of reads obj's marks. It reports false if they are absent or malformed.
func Of(obj metav1.Object) (Owner, bool) {
	annotations := obj.GetAnnotations()
	o := Owner{Type: schema.ParseGroupKind(annotations[TypeAnnotation]), UID: types.UID(annotations[UIDAnnotation])}
	var namespaced bool
	if o.Namespace, o.Name, namespaced = strings.Cut(annotations[NameAnnotation], "/"); !namespaced {
		o.Namespace, o.Name = "", o.Namespace
	}
	if o.Type.Kind == "" || strings.TrimSpace(o.Name) == "" || strings.Contains(o.Name, "/") {
		return Owner{}, false
	}
	return o, true
}

// keyOf returns the key of obj's owner if that is of the given type, and else the zero key.
func keyOf(obj metav1.Object, ownerType schema.GroupKind) cache.ObjectName {
	if o, ok := Of(obj); ok && o.Type == ownerType {
		return o.Key()
	}
	return cache.ObjectName{}
}
