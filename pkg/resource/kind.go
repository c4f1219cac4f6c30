package resource

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"

	"planwright.dev/planwright/internal/nested"
	kudo "planwright.dev/planwright/pkg/apis/kudo/v1beta1"
)

// Kind is a kind as the API server serves it.
type Kind struct {
	schema.GroupVersionKind
	Resource   schema.GroupVersionResource
	Namespaced bool
}

// The kinds that need treatment of their own, here and in other packages.
var (
	ClaimKind       = schema.GroupKind{Kind: "PersistentVolumeClaim"}
	ConfigMapKind   = schema.GroupKind{Kind: "ConfigMap"}
	NamespaceKind   = schema.GroupKind{Kind: "Namespace"}
	PodKind         = schema.GroupKind{Kind: "Pod"}
	SecretKind      = schema.GroupKind{Kind: "Secret"}
	VolumeKind      = schema.GroupKind{Kind: "PersistentVolume"}
	StatefulSetKind = schema.GroupKind{Group: "apps", Kind: "StatefulSet"}
	JobKind         = schema.GroupKind{Group: "batch", Kind: "Job"}
	CRDKind         = schema.GroupKind{Group: "apiextensions.k8s.io", Kind: "CustomResourceDefinition"}
)

var (
	rcKind          = schema.GroupKind{Kind: "ReplicationController"}
	serviceKind     = schema.GroupKind{Kind: "Service"}
	daemonSetKind   = schema.GroupKind{Group: "apps", Kind: "DaemonSet"}
	deploymentKind  = schema.GroupKind{Group: "apps", Kind: "Deployment"}
	replicaSetKind  = schema.GroupKind{Group: "apps", Kind: "ReplicaSet"}
	clusterRoleKind = schema.GroupKind{Group: "rbac.authorization.k8s.io", Kind: "ClusterRole"}
	instanceKind    = kudo.InstanceKind.GroupKind()
)

func kindOf(obj *unstructured.Unstructured) schema.GroupKind {
	return obj.GroupVersionKind().GroupKind()
}

// isStorage reports whether the object is a claim or a volume. The server
// binds those by writing to their spec, so nothing is ever removed from it.
func isStorage(obj *unstructured.Unstructured) bool {
	kind := kindOf(obj)
	return kind == ClaimKind || kind == VolumeKind
}

// toleratesAdditions reports whether what kubectl adds to the object stays. A
// child Instance is operated that way: triggered, suspended or approved.
func toleratesAdditions(obj *unstructured.Unstructured) bool {
	return isStorage(obj) || kindOf(obj) == instanceKind
}

// Place puts the object into the Instance's namespace whatever its template
// says, unless it has a target-namespace. A cluster-scoped object gets none.
func Place(obj *unstructured.Unstructured, kind Kind, instanceNamespace string) {
	if !kind.Namespaced {
		obj.SetNamespace("")
		return
	}
	obj.SetNamespace(cmp.Or(setting(obj, kudo.TargetNamespaceAnnotation), instanceNamespace))
}

// Flag reports whether an annotation such as keep, create-only or replace is set to true.
func Flag(obj metav1.Object, annotation string) bool {
	value := setting(obj, annotation)
	if value == "" {
		return false
	}
	set, _ := strconv.ParseBool(value) // CheckAnnotations reports what does not parse.
	return set
}

// Replaceable reports whether an immutable change may be made by deleting the
// object and creating it again. Its template must ask for that, and it must not
// be of a kind whose deletion takes data or other objects along.
func Replaceable(obj *unstructured.Unstructured) bool {
	kind := kindOf(obj)
	return Flag(obj, kudo.ReplaceAnnotation) && !isStorage(obj) && kind != NamespaceKind && kind != CRDKind
}

// setting returns an annotation's value without the space around it.
func setting(obj metav1.Object, annotation string) string {
	if u, ok := obj.(*unstructured.Unstructured); ok {
		// GetAnnotations would copy them all.
		return strings.TrimSpace(nested.String(u.Object, "metadata", "annotations", annotation))
	}
	return strings.TrimSpace(obj.GetAnnotations()[annotation])
}

// Describe names an object in a message, as in "Deployment shop/web".
func Describe(kind, namespace, name string) string {
	if namespace == "" {
		return kind + " " + name
	}
	return kind + " " + namespace + "/" + name
}

func describe(obj *unstructured.Unstructured) string {
	return Describe(obj.GetKind(), obj.GetNamespace(), obj.GetName())
}

// CheckAnnotations reports every planwright.dev annotation of a rendered object
// that cannot be honoured.
func CheckAnnotations(obj *unstructured.Unstructured) error {
	annotations := nested.Map(obj.Object, "metadata", "annotations")
	var errs []error
	for _, a := range templateAnnotations {
		switch value := annotations[a.name].(type) {
		case nil:
		case string:
			if value = strings.TrimSpace(value); value == "" {
				continue
			}
			if err := a.check(value); err != nil {
				errs = append(errs, fmt.Errorf("annotation %s: %w", a.name, err))
			}
		default:
			errs = append(errs, fmt.Errorf("annotation %s: the value must be a string; put it in quotes", a.name))
		}
	}
	return errors.Join(errs...)
}

var templateAnnotations = []struct {
	name  string
	check func(value string) error
}{
	{kudo.TargetNamespaceAnnotation, checkNamespace},
	{kudo.KeepAnnotation, checkFlag},
	{kudo.CreateOnlyAnnotation, checkFlag},
	{kudo.ReplaceAnnotation, checkFlag},
	{kudo.IgnoreFieldsAnnotation, checkIgnoreFields},
	{kudo.ReadyWhenAnnotation, checkExpression},
	{kudo.FailedWhenAnnotation, checkExpression},
}

func checkNamespace(value string) error {
	if problems := validation.IsDNS1123Label(value); len(problems) > 0 {
		return fmt.Errorf("%q is not a namespace's name: %s", value, problems[0])
	}
	return nil
}

func checkFlag(value string) error {
	if _, err := strconv.ParseBool(value); err != nil {
		return fmt.Errorf(`%q is neither "true" nor "false"`, value)
	}
	return nil
}
