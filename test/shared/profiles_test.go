//go:build shared

package shared

import (
	"encoding/json"
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"planwright.dev/planwright/internal/testenv"
	"planwright.dev/planwright/internal/userdatatest"
	planwright "planwright.dev/planwright/pkg/apis/planwright/v1alpha1"
	"planwright.dev/planwright/pkg/userdata"
)

// osmStage is one stage of the OperatingSystemConfig that Operating System Manager renders.
type osmStage struct {
	planwright.ProfileConfig
	UserSSHKeys []string
}

func (s osmStage) files(t *testing.T) map[string]userdatatest.File {
	t.Helper()
	files := map[string]userdatatest.File{}
	for _, f := range s.Files {
		mode, err := strconv.ParseInt(strconv.Itoa(int(f.Permissions)), 8, 32)
		if err != nil {
			t.Fatal(err)
		}
		files[f.Path] = userdatatest.File{Mode: mode, Content: f.Content.Inline.Data}
	}
	return files
}

func readOSMFile(t *testing.T, name string) []byte {
	t.Helper()
	content, err := os.ReadFile(testenv.Shared(t, "os-profiles", name+".yaml"))
	if err != nil {
		t.Fatal(err)
	}
	return content
}

// importOSMProfile returns what the cluster stores. Besides the apiVersion it changes only the name, which is a default's.
func importOSMProfile(t *testing.T, name string) *planwright.OperatingSystemProfile {
	t.Helper()
	ns := env.Namespace(t)
	edit := strings.NewReplacer("apiVersion: operatingsystemmanager.k8c.io/", "apiVersion: planwright.dev/", "name: "+name+"\n", "name: "+ns.Name+"\n")
	kubectl := ns.Command("kubectl", "apply", "--validate=strict", "-f", "-")
	kubectl.Stdin = strings.NewReader(edit.Replace(string(readOSMFile(t, name))))
	if result := ns.Run(kubectl); result.ExitCode != 0 {
		t.Fatal(result.Stderr)
	}
	profile, err := env.Kudo.PlanwrightV1alpha1().OperatingSystemProfiles().Get(t.Context(), ns.Name, metav1.GetOptions{})
	if err != nil {
		t.Fatal(err)
	}
	return profile
}

// osmValues are the inputs of Operating System Manager's own test. The CA, the SSH key and
// containerd's configuration pass through a profile unchanged, and are taken from the result.
func osmValues(t *testing.T, deployment, kubeVersion string, external bool, result osmStage) string {
	t.Helper()
	files := result.files(t)
	values, err := json.Marshal(map[string]any{
		"kubeVersion": kubeVersion, "serverURL": "https://foo.bar:6443", "token": "top-secret",
		"cloudProviderName": "aws", "externalCloudProvider": external, "inTreeCCMAvailable": !external,
		"httpProxy": "http://test-http-proxy.com", "noProxy": "http://test-no-proxy.com", "clusterDNSIPs": []string{"10.0.0.0"},
		"kubeletFeatureGates":           map[string]bool{"GracefulNodeShutdown": true, "IdentifyPodOS": false},
		"secretName":                    deployment + "-kube-system-provisioning-config",
		"bootstrapKubeconfigSecretName": "kube-system-" + deployment + "-kubelet-bootstrap-config",
		"registryMirrors":               map[string][]string{"docker.io": {"https://registry.docker-cn.com"}},
		"insecureRegistries":            []string{"192.168.100.100:5000", "10.0.0.1:5000"},
		"sshKeys":                       result.UserSSHKeys,
		"kubernetesCACert":              strings.TrimSuffix(files["/etc/kubernetes/pki/ca.crt"].Content, "\n"),
		"containerRuntimeConfig":        strings.TrimSuffix(files["/etc/containerd/config.toml"].Content, "\n"),
	})
	if err != nil {
		t.Fatal(err)
	}
	return string(values)
}

func TestOSMProfilesRenderTheSameFiles(t *testing.T) {
	for _, test := range []struct {
		os, deployment, kubeVersion string
		external                    bool
	}{
		{"ubuntu", "ubuntu-aws", "1.29.0", true},
		{"flatcar", "flatcar-aws-containerd", "1.31.0", false},
	} {
		t.Run(test.os, func(t *testing.T) {
			profile := importOSMProfile(t, "osp-"+test.os)
			var expected struct {
				Spec struct{ BootstrapConfig, ProvisioningConfig osmStage }
			}
			if err := yaml.Unmarshal(readOSMFile(t, "osc-"+test.os+"-aws-containerd"), &expected); err != nil {
				t.Fatal(err)
			}
			values := osmValues(t, test.deployment, test.kubeVersion, test.external, expected.Spec.ProvisioningConfig)

			for config, want := range map[string]osmStage{userdata.Bootstrap: expected.Spec.BootstrapConfig, userdata.Provisioning: expected.Spec.ProvisioningConfig} {
				data, err := userdata.Render(profile, values, userdata.Options{Config: config})
				if err != nil {
					t.Fatal(err)
				}
				got := userdatatest.Read(t, data)
				if diff := cmp.Diff(want.files(t), got.Files) + cmp.Diff(want.UserSSHKeys, got.SSHKeys); diff != "" {
					t.Errorf("%s, -want +got:\n%s", config, diff)
				}
				var units []userdatatest.Unit
				for _, unit := range want.Units {
					units = append(units, userdatatest.Unit{Name: unit.Name, Contents: *unit.Content, Enabled: *unit.Enable})
				}
				if diff := cmp.Diff(units, got.Units); diff != "" {
					t.Errorf("%s's units, -want +got:\n%s", config, diff)
				}
				t.Logf("%s: compared %d files and %d units", config, len(want.Files), len(units))
			}
		})
	}
}
