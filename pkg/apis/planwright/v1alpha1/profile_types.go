package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// OperatingSystemProfile describes how a machine with one operating system becomes
// a node. A UserData task renders it. The spec is that of Kubermatic's Operating
// System Manager, so one of its profiles imports by changing the apiVersion.
//
// +genclient
// +genclient:nonNamespaced
// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object
// +kubebuilder:resource:scope=Cluster,shortName=osp
// +kubebuilder:printcolumn:name=OS,type=string,JSONPath=`.spec.osName`
// +kubebuilder:printcolumn:name=Version,type=string,JSONPath=`.spec.version`
// +kubebuilder:printcolumn:name=Utility,type=string,JSONPath=`.spec.provisioningUtility`
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=`.metadata.creationTimestamp`
type OperatingSystemProfile struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec holds the files, units and commands that set a machine up.
	// +required
	Spec OperatingSystemProfileSpec `json:"spec"`
}

// ProvisioningUtility is the program on the machine that reads the user data.
//
// +kubebuilder:validation:Enum=cloud-init;ignition
type ProvisioningUtility string

// The provisioning utilities. A blank one is CloudInit.
const (
	CloudInit ProvisioningUtility = "cloud-init"
	Ignition  ProvisioningUtility = "ignition"
)

// OperatingSystemProfileSpec holds the files, units and commands that set a machine up.
type OperatingSystemProfileSpec struct {
	// OSName is the operating system, such as ubuntu or flatcar.
	// +required
	OSName string `json:"osName"`
	// OSVersion is the release that the profile was written for.
	OSVersion string `json:"osVersion,omitempty"`
	// Version is "v" and a semantic version. It must rise whenever the spec changes.
	// +required
	Version string `json:"version"`
	// SupportedCloudProviders lists the providers that the profile works on.
	SupportedCloudProviders []CloudProvider `json:"supportedCloudProviders,omitempty"`
	// ProvisioningUtility is cloud-init (the default) or ignition.
	ProvisioningUtility ProvisioningUtility `json:"provisioningUtility,omitempty"`
	// BootstrapConfig is a small first stage that fetches the provisioning configuration.
	BootstrapConfig ProfileConfig `json:"bootstrapConfig,omitempty"`
	// ProvisioningConfig turns the machine into a node.
	ProvisioningConfig ProfileConfig `json:"provisioningConfig,omitempty"`
}

// CloudProvider is a provider that a profile works on.
type CloudProvider struct {
	// Name is the provider, such as aws.
	// +required
	Name string `json:"name"`
	// Spec is free-form data about the provider.
	// +kubebuilder:pruning:PreserveUnknownFields
	Spec *runtime.RawExtension `json:"spec,omitempty"`
}

// ProfileConfig is one stage of setting a machine up.
type ProfileConfig struct {
	// SupportedContainerRuntimes holds the files and templates of each container runtime.
	SupportedContainerRuntimes []ContainerRuntime `json:"supportedContainerRuntimes,omitempty"`
	// Templates are named Go templates that files may include.
	Templates map[string]string `json:"templates,omitempty"`
	// Units are systemd units.
	Units []Unit `json:"units,omitempty"`
	// Files are written to the machine.
	Files []File `json:"files,omitempty"`
	// Modules configures cloud-init's modules.
	Modules *CloudInitModules `json:"modules,omitempty"`
}

// ContainerRuntime holds what only one container runtime needs.
type ContainerRuntime struct {
	// Name is the runtime, such as containerd.
	// +required
	Name string `json:"name"`
	// Files are written after the profile's own.
	Files []File `json:"files,omitempty"`
	// Templates are added to the profile's own, which win a clash of names.
	Templates map[string]string `json:"templates,omitempty"`
}

// File is a file to write to the machine.
type File struct {
	// Path is absolute.
	// +required
	Path string `json:"path"`
	// Permissions is a decimal number whose digits are read as octal. The default is 644.
	Permissions int32 `json:"permissions,omitempty"`
	// Content is what the file holds.
	Content FileContent `json:"content,omitempty"`
}

// FileContent is what a file holds.
type FileContent struct {
	// Inline holds the content itself.
	Inline *InlineContent `json:"inline,omitempty"`
}

// InlineContent is a file's text.
type InlineContent struct {
	// Encoding "b64" has the rendered text base64-encoded in the user data.
	Encoding string `json:"encoding,omitempty"`
	// Data is a Go template.
	Data string `json:"data,omitempty"`
}

// Unit is a systemd unit.
type Unit struct {
	// Name is the unit's file name.
	// +required
	Name string `json:"name"`
	// Enable starts the unit at boot.
	Enable *bool `json:"enable,omitempty"`
	// Mask keeps the unit from ever starting.
	Mask *bool `json:"mask,omitempty"`
	// Content is the unit file.
	Content *string `json:"content,omitempty"`
	// DropIns amend the unit.
	DropIns []DropIn `json:"dropIns,omitempty"`
}

// DropIn amends a systemd unit.
type DropIn struct {
	// Name is the drop-in's file name.
	// +required
	Name string `json:"name"`
	// Content is the drop-in's text.
	Content string `json:"content,omitempty"`
}

// CloudInitModules configures cloud-init's modules.
type CloudInitModules struct {
	// BootCMD runs early in every boot.
	BootCMD []string `json:"bootcmd,omitempty"`
	// RHSubscription registers a Red Hat system.
	RHSubscription map[string]string `json:"rh_subscription,omitempty"`
	// RunCMD runs at the first boot.
	RunCMD []string `json:"runcmd,omitempty"`
	// YumRepos adds yum repositories, by name.
	YumRepos map[string]map[string]string `json:"yum_repos,omitempty"`
	// YumRepoDir is where those repositories' files go.
	YumRepoDir string `json:"yum_repo_dir,omitempty"`
}

// OperatingSystemProfileList is a list of OperatingSystemProfiles.
//
// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object
type OperatingSystemProfileList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []OperatingSystemProfile `json:"items"`
}
