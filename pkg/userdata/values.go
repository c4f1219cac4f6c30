package userdata

import (
	"net"
	"net/url"
	"slices"
	"strings"
	"time"
)

// Values is what a profile's templates see as ".". The names are those of
// Operating System Manager wherever it has one. In a values file the keys match
// them in any letter case, and an empty value is the same as none.
type Values struct {
	// KubeVersion is the kubelet's version. Templates always see its "v" prefix.
	KubeVersion string
	// ServerURL is the API server's address. Templates always see its scheme.
	ServerURL string
	// Token lets the machine join.
	Token string
	// CACertHash pins the cluster's CA, as "sha256:" and 64 hex digits.
	CACertHash string
	// ClusterName labels the Secret for Cluster API.
	ClusterName string
	// MachineName is the host name, for user data that only one machine reads.
	MachineName string
	// NodeLabels are the labels that the Node registers with.
	NodeLabels map[string]string
	// NodeTaints are the taints that the Node registers with, each KEY[=VALUE]:EFFECT.
	NodeTaints []string
	// SSHKeys are lines for the default user's authorized_keys.
	SSHKeys []string

	// HTTPProxy is the URL of a proxy for HTTP and HTTPS.
	HTTPProxy string
	// NoProxy lists the hosts that are reached directly, with commas between them.
	NoProxy string
	// HostCACert holds more CAs for the machine to trust, in PEM.
	HostCACert string
	// DownloadMirror serves https://HOST/PATH as DownloadMirror/HOST/PATH.
	DownloadMirror string
	// Checksums pins downloads: a file's name, and its SHA-256 in hex.
	Checksums map[string]string
	// RegistryMirrors lists the mirrors of each image registry.
	RegistryMirrors map[string][]string
	// InsecureRegistries are registries and mirrors whose certificates go unchecked.
	InsecureRegistries []string

	// ContainerRuntime picks one of the profile's runtimes. The default is containerd.
	ContainerRuntime string
	// ContainerRuntimeConfig is the runtime's whole configuration file. The default is one for containerd.
	ContainerRuntimeConfig string
	// PauseImage is the image of a pod's sandbox.
	PauseImage string
	// ContainerdVersion, RuncVersion and CNIVersion replace the releases that a profile installs.
	ContainerdVersion, RuncVersion, CNIVersion string
	// IgnorePreflightErrors names the checks of kubeadm that may fail.
	IgnorePreflightErrors []string

	// CloudProviderName is one of the profile's supported providers.
	CloudProviderName string
	// ExternalCloudProvider says that a cloud controller manager initializes the Node.
	ExternalCloudProvider bool

	// KubeletConfig holds any fields of a KubeletConfiguration. It wins over the values below.
	KubeletConfig map[string]any
	// These set the KubeletConfiguration's fields of the same meaning.
	ClusterDNSIPs                                           []net.IP
	KubeletFeatureGates                                     map[string]bool
	KubeReserved, SystemReserved, EvictionHard              map[string]string
	ContainerLogMaxSize                                     string
	ContainerLogMaxFiles, MaxPods                           int32
	ImageGCHighThresholdPercent, ImageGCLowThresholdPercent int32
	ImageMinimumGCAge, ImageMaximumGCAge                    time.Duration

	// These hold the options of one operating system each.
	UbuntuConfig, DebianConfig, RockyLinuxConfig, RhelConfig, AmazonLinuxConfig DistributionConfig
	FlatcarConfig                                                               FlatcarConfig
	// RHSubscription replaces the profile's rh_subscription module.
	RHSubscription map[string]string

	// These exist for profiles imported from Operating System Manager.
	SecretName, BootstrapKubeconfigSecretName                  string
	BootstrapKubeconfig, KubernetesCACert, CloudConfig         string
	ContainerRuntimeAuthConfig, InitialTaints, NetworkIPFamily string
	KubeletConfiguration, KubeletSystemdUnit, ServerAddress    string
	InTreeCCMAvailable                                         bool
	NetworkConfig                                              *NetworkConfig

	// Extra holds a custom profile's own values.
	Extra map[string]any
}

// DistributionConfig holds the options of an operating system with a package manager.
type DistributionConfig struct {
	// DistUpgradeOnBoot upgrades every package at the first boot, and reboots if that needs it.
	DistUpgradeOnBoot bool
}

// FlatcarConfig holds Flatcar's options.
type FlatcarConfig struct {
	// DisableAutoUpdate implies the other two.
	DisableAutoUpdate bool
	// DisableLocksmithD stops Flatcar from rebooting into an update.
	DisableLocksmithD bool
	// DisableUpdateEngine stops Flatcar from downloading updates.
	DisableUpdateEngine bool
}

// NetworkConfig is a machine's static address.
type NetworkConfig struct {
	CIDR, Gateway, IPFamily string
	DNS                     struct{ Servers []net.IP }
}

// APIEndpoint is ServerURL as kubeadm takes it: a host and a port.
func (v *Values) APIEndpoint() string {
	server, err := url.Parse(v.ServerURL)
	if err != nil || server.Host == "" {
		return ""
	}
	if server.Port() == "" {
		return net.JoinHostPort(server.Hostname(), "443")
	}
	return server.Host
}

// DirectHosts is NoProxy with the machine itself and the API server added.
func (v *Values) DirectHosts() string {
	server, _, _ := net.SplitHostPort(v.APIEndpoint())
	hosts := []string{"localhost", "127.0.0.1", "::1", server, v.NoProxy}
	return strings.Join(slices.DeleteFunc(hosts, func(host string) bool { return host == "" }), ",")
}

// upgradesOnBoot reports whether the named operating system is to upgrade its packages.
func (v *Values) upgradesOnBoot(osName string) bool {
	return map[string]DistributionConfig{
		"ubuntu": v.UbuntuConfig, "debian": v.DebianConfig, "rockylinux": v.RockyLinuxConfig,
		"rhel": v.RhelConfig, "amzn2": v.AmazonLinuxConfig,
	}[osName].DistUpgradeOnBoot
}
