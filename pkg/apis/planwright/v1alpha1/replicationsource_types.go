package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// ReplicationSource subscribes this cluster to another cluster's Instances.
//
// +genclient
// +genclient:nonNamespaced
// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object
// +kubebuilder:resource:scope=Cluster
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name=Connected,type=string,JSONPath=`.status.conditions[?(@.type=="Connected")].status`
// +kubebuilder:printcolumn:name=Selected,type=integer,JSONPath=`.status.selected`
// +kubebuilder:printcolumn:name=Synced,type=integer,JSONPath=`.status.synced`
// +kubebuilder:printcolumn:name=Lag,type=string,JSONPath=`.status.lag`
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=`.metadata.creationTimestamp`
type ReplicationSource struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec says where to read from, and what.
	// +required
	Spec ReplicationSourceSpec `json:"spec"`
	// Status shows the connection and what has been copied.
	Status ReplicationSourceStatus `json:"status,omitempty"`
}

// ReplicationSourceSpec says where to read from, and what.
type ReplicationSourceSpec struct {
	// KubeconfigSecretRef holds a self-contained kubeconfig for the source. Read-only rights suffice.
	// +required
	KubeconfigSecretRef SecretKeyReference `json:"kubeconfigSecretRef"`
	// Namespaces limits replication to these namespaces. The default is all.
	// +listType=set
	Namespaces []string `json:"namespaces,omitempty"`
	// Selector limits replication to Instances with these labels. The default is all.
	Selector *metav1.LabelSelector `json:"selector,omitempty"`
	// ServiceAccountName is what the copies' plans run as, in each copy's namespace.
	// +required
	// +kubebuilder:validation:MinLength=1
	ServiceAccountName string `json:"serviceAccountName"`
	// OnSourceDelete says what happens to a copy when its source is deleted: Keep (the default) or Delete.
	// +kubebuilder:default=Keep
	OnSourceDelete DeletePolicy `json:"onSourceDelete,omitempty"`
	// Suspend stops copying and deleting.
	Suspend bool `json:"suspend,omitempty"`
}

// SecretKeyReference selects a key of a Secret.
type SecretKeyReference struct {
	// Namespace is the Secret's namespace.
	// +required
	Namespace string `json:"namespace"`
	// Name is the Secret's name.
	// +required
	Name string `json:"name"`
	// Key is the entry to read.
	// +kubebuilder:default=kubeconfig
	Key string `json:"key,omitempty"`
}

// DeletePolicy says what happens to a copy when its source is deleted.
//
// +kubebuilder:validation:Enum=Keep;Delete
type DeletePolicy string

// The delete policies.
const (
	KeepCopy   DeletePolicy = "Keep"
	DeleteCopy DeletePolicy = "Delete"
)

// ReplicationSourceStatus shows the connection and what has been copied.
type ReplicationSourceStatus struct {
	// ObservedGeneration is the generation of the spec that this status describes.
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
	// Conditions holds Connected and Ready.
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
	// Selected counts the source's Instances that this subscription covers.
	Selected int32 `json:"selected"`
	// Synced counts those whose local copy is at least as new.
	Synced int32 `json:"synced"`
	// Lag is how long the most recently copied edit took to arrive here.
	Lag string `json:"lag,omitempty"`
	// HeldBack lists the Instances that cannot be copied now.
	// +listType=atomic
	HeldBack []HeldInstance `json:"heldBack,omitempty"`
}

// A ReplicationSource's condition types.
const (
	ConditionConnected = "Connected"
	ConditionReady     = "Ready"
)

// HeldInstance is an Instance that cannot be copied now.
type HeldInstance struct {
	// Namespace is the Instance's namespace.
	Namespace string `json:"namespace,omitempty"`
	// Name is the Instance's name.
	Name string `json:"name,omitempty"`
	// Reason is one word for why.
	Reason string `json:"reason,omitempty"`
	// Message says what to do about it.
	Message string `json:"message,omitempty"`
}

// ReplicationSourceList is a list of ReplicationSources.
//
// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object
type ReplicationSourceList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []ReplicationSource `json:"items"`
}
