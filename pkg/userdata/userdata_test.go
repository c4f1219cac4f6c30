package userdata

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"planwright.dev/planwright/internal/userdatatest"
	planwright "planwright.dev/planwright/pkg/apis/planwright/v1alpha1"
)

const filesAndUnits = `
files:
- {path: /plain, content: {inline: {data: "{{ .KubeVersion }}\n"}}}
- {path: /coded, permissions: 755, content: {inline: {data: hello, encoding: b64}}}
units:
- {name: a.service, enable: true, content: unit, dropIns: [{name: b.conf, content: drop-in}]}
- {name: c.timer, mask: true}
modules: {bootcmd: [early], runcmd: [late]}`

const machineValues = "{kubeVersion: 1.34.3, machineName: m, sshKeys: [key], debianConfig: {distUpgradeOnBoot: true}}"

func TestCloudConfig(t *testing.T) {
	got, err := Render(custom(t, filesAndUnits), machineValues, Options{})
	wantError(t, err, "")
	const want = `#cloud-config
hostname: m
package_upgrade: true
package_reboot_if_required: true
ssh_pwauth: false
ssh_authorized_keys:
  - key
write_files:
  - path: /plain
    permissions: "0644"
    content: |
      v1.34.3
  - path: /coded
    permissions: "0755"
    encoding: b64
    content: aGVsbG8=
  - path: /etc/machine-name
    permissions: "0644"
    content: |
      m
  - path: /etc/systemd/system/a.service
    permissions: "0644"
    content: unit
  - path: /etc/systemd/system/a.service.d/b.conf
    permissions: "0644"
    content: drop-in
bootcmd:
  - early
runcmd:
  - late
  - systemctl daemon-reload
  - systemctl enable --now --no-block 'a.service'
  - systemctl mask --now --no-block 'c.timer'
`
	if diff := cmp.Diff(want, string(got)); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
}

func TestIgnition(t *testing.T) {
	profile := custom(t, filesAndUnits)
	profile.Spec.ProvisioningUtility = planwright.Ignition
	want := userdatatest.Machine{
		SSHKeys: []string{"key"},
		Files: map[string]userdatatest.File{
			"/plain": {Mode: 0o644, Content: "v1.34.3\n"}, "/coded": {Mode: 0o755, Content: "hello"},
			"/etc/machine-name": {Mode: 0o644, Content: "m\n"}, "/etc/hostname": {Mode: 0o644, Content: "m\n"},
		},
		Units: []userdatatest.Unit{
			{Name: "a.service", Contents: "unit", Enabled: true, Dropins: []struct{ Name, Contents string }{{"b.conf", "drop-in"}}},
			{Name: "c.timer", Mask: true},
		},
	}
	if diff := cmp.Diff(want, mustRender(t, profile, machineValues)); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
}

func TestFlatcarReadsUnitsFromACloudConfig(t *testing.T) {
	profile := custom(t, "units: [{name: a.service, enable: true, dropIns: [{name: b.conf, content: c}]}]")
	profile.Spec.OSName = "flatcar"
	got, err := Render(profile, "", Options{})
	wantError(t, err, "")
	const want = `coreos:
  units:
    - name: a.service
      enable: true
      command: start
      drop-ins:
        - name: b.conf
          content: c
`
	if !strings.HasSuffix(string(got), want) {
		t.Errorf("got:\n%s", got)
	}
}

func TestARuntimeAddsFilesAndYieldsTemplates(t *testing.T) {
	profile := custom(t, `
templates: {both: profile}
files: [{path: /a, content: {inline: {data: '{{ template "both" }}{{ template "own" }}'}}}]
supportedContainerRuntimes:
- {name: docker, files: [{path: /docker}], templates: {own: docker}}
- {name: containerd, files: [{path: /containerd}], templates: {both: runtime, own: "containerd \n\n"}}`)
	want := map[string]userdatatest.File{"/a": {Mode: 0o644, Content: "\nprofile\ncontainerd"}, "/containerd": {Mode: 0o644}}
	if diff := cmp.Diff(want, mustRender(t, profile, "").Files); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
	_, err := Render(profile, "containerRuntime: crio", Options{})
	wantError(t, err, "values.containerRuntime must be one of docker, containerd")
}

func TestANamedTemplateIsEvaluatedOnce(t *testing.T) {
	files := mustRender(t, custom(t, `
templates: {random: "{{ randAlphaNum 20 }}", unused: '{{ fail "evaluated" }}'}
files:
- {path: /a, content: {inline: {data: '{{ template "random" }}'}}}
- {path: /b, content: {inline: {data: '{{ template "random" }}'}}}`), "").Files
	if len(files["/a"].Content) != 21 || files["/a"] != files["/b"] {
		t.Errorf("the files are %v", files)
	}
}

func TestRenderingFails(t *testing.T) {
	looping := oneFile(t, `{{ template "a" }}`)
	looping.Spec.ProvisioningConfig.Templates = map[string]string{"a": `{{ template "a" }}`}
	onAWS := oneFile(t, "")
	onAWS.Spec.SupportedCloudProviders = []planwright.CloudProvider{{Name: "aws"}}
	brokenUnit := custom(t, `units: [{name: a.service, content: "[Unit"}]`)
	brokenUnit.Spec.ProvisioningUtility = planwright.Ignition
	for _, test := range []struct {
		profile *planwright.OperatingSystemProfile
		values  string
		options Options
		want    string
	}{
		{profile: oneFile(t, "a"), options: Options{Config: "both"}, want: `config is "both", and must be bootstrap or provisioning`},
		{profile: oneFile(t, "a"), options: Options{Config: Bootstrap}, want: "its bootstrapConfig is empty"},
		{profile: oneFile(t, "a"), options: Options{MaxBytes: -1}, want: "must not be negative"},
		{profile: oneFile(t, `{{ repeat 600000 "a" }}`), want: "a Secret has room for"},
		{profile: oneFile(t, "{{ .Token }} {{ $.APIEndpoint }}"), want: "the values must set serverURL, token"},
		{profile: oneFile(t, `{{ with .Token }}{{ . }}{{ end }}{{ .ServerURL | default "a" }}`)},
		{profile: oneFile(t, "{{ .Colour }}"), want: "Colour"},
		{profile: oneFile(t, `{{ template "missing" }}`), want: "missing"},
		{profile: oneFile(t, `{{ env "HOME" }}`), want: "env"},
		{profile: looping, want: `template "a" includes itself`},
		{profile: onAWS, values: "cloudProviderName: gce", want: "values.cloudProviderName must be one of aws"},
		{profile: brokenUnit, want: "refused by Ignition"},
	} {
		_, err := Render(test.profile, test.values, test.options)
		wantError(t, err, test.want)
	}
}

func TestMaxBytesIsInclusive(t *testing.T) {
	profile := oneFile(t, "a")
	data, err := Render(profile, "", Options{})
	wantError(t, err, "")
	size := int64(len(data))
	_, err = Render(profile, "", Options{MaxBytes: size})
	wantError(t, err, "")
	_, err = Render(profile, "", Options{MaxBytes: size - 1})
	wantError(t, err, fmt.Sprintf("is %d bytes, and maxBytes is %d", size, size-1))
}

func TestTheSecretSuitsEveryReader(t *testing.T) {
	for name, format := range map[string]string{"osp-ubuntu": "cloud-config", "osp-flatcar": "ignition"} {
		data, err := SecretData(findDefault(name), userdatatest.Values, Options{})
		wantError(t, err, "")
		if string(data["format"]) != format || !bytes.Equal(data["value"], data["userData"]) || len(userdatatest.Read(t, data["value"]).Files) == 0 {
			t.Errorf("%s gives %s", name, data)
		}
	}
	want := map[string]string{"environment.metal3.io": "baremetal", "cluster.x-k8s.io/cluster-name": "prod"}
	if diff := cmp.Diff(want, SecretLabels("clusterName: prod")); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
}

func TestTheFingerprintIgnoresOnlyTheToken(t *testing.T) {
	fingerprint := func(name, values string) string {
		sum, err := Fingerprint(findDefault(name), values, Options{})
		wantError(t, err, "")
		return sum
	}
	const values = userdatatest.Values
	first := fingerprint("osp-debian", values)
	if rotated := fingerprint("osp-debian", strings.Replace(values, userdatatest.Token, "zzzzzz.zzzzzzzzzzzzzzzz", 1)); rotated != first {
		t.Errorf("another token changes %s to %s", first, rotated)
	}
	for change, sum := range map[string]string{
		"version": fingerprint("osp-debian", strings.Replace(values, "1.34.3", "1.34.4", 1)),
		"label":   fingerprint("osp-debian", values+"nodeLabels: {a: b}"),
		"profile": fingerprint("osp-rockylinux", values),
	} {
		if sum == first {
			t.Errorf("another %s keeps the fingerprint", change)
		}
	}
}

func TestRegistryMirrorsKeepTheirOrder(t *testing.T) {
	files := mustRender(t, oneFile(t, ""), `
registryMirrors: {quay.io: ["https://z.example.com", "https://a.example.com:5000/v2", "https://z.example.com"]}
insecureRegistries: ["a.example.com:5000"]`).Files
	const want = `server = "quay.io"

[host."https://z.example.com"]
capabilities = ["pull", "resolve"]

[host."https://a.example.com:5000/v2"]
capabilities = ["pull", "resolve"]
skip_verify = true
`
	if diff := cmp.Diff(want, files[hostsDir+"/quay.io/hosts.toml"].Content); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
}

func TestConversionFunctions(t *testing.T) {
	for template, want := range map[string]string{
		`{{ (fromYaml "a: b").a }} {{ fromYamlArray "[1, b]" }}`:       "b [1 b]",
		`{{ (fromJson "{\"a\": 1}").a }} {{ fromJsonArray "[true]" }}`: "1 [true]",
		`{{ fromToml "a = 'b'" | toToml }}`:                            "a = \"b\"\n",
		`{{ shellQuote 7 }} {{ shellQuote nil }}`:                      "'7' ''",
	} {
		if got := mustRender(t, oneFile(t, template), "").Files["/file"].Content; got != want {
			t.Errorf("%s gives %q, want %q", template, got, want)
		}
	}
}
