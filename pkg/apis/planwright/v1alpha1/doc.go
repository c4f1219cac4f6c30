// Package v1alpha1 holds the planwright.dev/v1alpha1 API: the cluster-scoped
// kinds that KUDO does not have.
//
// +k8s:deepcopy-gen=package
// +groupName=planwright.dev
// +kubebuilder:validation:Optional
package v1alpha1
