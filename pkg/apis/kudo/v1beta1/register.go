package v1beta1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

var (
	// SchemeGroupVersion is the group and version of this API.
	SchemeGroupVersion = schema.GroupVersion{Group: "kudo.dev", Version: "v1beta1"}

	// InstanceKind is the kind of an Instance.
	InstanceKind = SchemeGroupVersion.WithKind("Instance")

	// SchemeBuilder collects the functions that register this API's types.
	SchemeBuilder = runtime.NewSchemeBuilder(addKnownTypes)

	// AddToScheme registers this API's types.
	AddToScheme = SchemeBuilder.AddToScheme
)

// Resource qualifies a resource name with this API's group.
func Resource(resource string) schema.GroupResource {
	return SchemeGroupVersion.WithResource(resource).GroupResource()
}

func addKnownTypes(scheme *runtime.Scheme) error {
	scheme.AddKnownTypes(SchemeGroupVersion,
		&Operator{}, &OperatorList{},
		&OperatorVersion{}, &OperatorVersionList{},
		&Instance{}, &InstanceList{},
	)
	metav1.AddToGroupVersion(scheme, SchemeGroupVersion)
	return nil
}
