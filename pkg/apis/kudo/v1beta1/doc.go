// Package v1beta1 holds the kudo.dev/v1beta1 API. Every field that KUDO 0.19
// defines keeps its name and type, so KUDO's clients and stored objects work
// unchanged; Planwright's additions are all optional.
//
// +k8s:deepcopy-gen=package
// +groupName=kudo.dev
// +kubebuilder:validation:Optional
package v1beta1
