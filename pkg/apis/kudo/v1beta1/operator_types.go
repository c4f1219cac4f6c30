package v1beta1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Operator describes an application, independent of any one version of it.
//
// +genclient
// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object
// +kubebuilder:resource:categories=planwright
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name=Description,type=string,JSONPath=`.spec.description`,priority=1
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=`.metadata.creationTimestamp`
type Operator struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec describes the application.
	Spec OperatorSpec `json:"spec,omitempty"`
	// Status is always empty.
	Status OperatorStatus `json:"status,omitempty"`
}

// OperatorSpec is the part of a package's operator.yaml that all its versions share.
type OperatorSpec struct {
	// Description says what the application is.
	Description string `json:"description,omitempty"`
	// KudoVersion is the KUDO release that the package was written for. It is not checked.
	KudoVersion string `json:"kudoVersion,omitempty"`
	// KubernetesVersion is the oldest Kubernetes release that the package runs on.
	KubernetesVersion string `json:"kubernetesVersion,omitempty"`
	// Maintainers are the people who look after the package.
	Maintainers []Maintainer `json:"maintainers,omitempty"`
	// URL is the application's home page.
	URL string `json:"url,omitempty"`
	// NamespaceManifest names the template of the Namespace that `install --create-namespace` creates.
	NamespaceManifest string `json:"namespaceManifest,omitempty"`
}

// Maintainer is a person or team that looks after a package.
type Maintainer struct {
	// Name is a person's or a team's name.
	Name string `json:"name,omitempty"`
	// Email is where to reach them.
	Email string `json:"email,omitempty"`
}

// OperatorStatus is empty. KUDO's clients send it.
type OperatorStatus struct{}

// OperatorList is a list of Operators.
//
// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object
type OperatorList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []Operator `json:"items"`
}
