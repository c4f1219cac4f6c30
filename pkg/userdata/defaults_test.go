package userdata

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"sigs.k8s.io/yaml"

	"planwright.dev/planwright/internal/userdatatest"
)

// ec2Limit is the smallest limit on user data among the large providers.
const ec2Limit = 16 << 10

func TestEveryDefault(t *testing.T) {
	for _, profile := range Defaults() {
		t.Run(profile.Name, func(t *testing.T) {
			wantError(t, Check(nil, profile), "")
			first, err := Render(profile, userdatatest.Values, Options{MaxBytes: ec2Limit})
			wantError(t, err, "")
			if again, _ := Render(profile, userdatatest.Values, Options{}); !bytes.Equal(first, again) {
				t.Error("a second rendering differs")
			}
			for path, file := range userdatatest.Read(t, first).Files {
				if holds := strings.Contains(file.Content, userdatatest.Token); holds != (path == joinConfig) || holds && file.Mode != 0o600 {
					t.Errorf("%s has the mode %o, and holds the token: %v", path, file.Mode, holds)
				}
			}
			_, err = Render(profile, "", Options{})
			wantError(t, err, "the values must set kubeVersion, serverURL, token, caCertHash")
		})
	}
}

func TestTheDefaultsAreCopies(t *testing.T) {
	one, err := Default("osp-debian")
	wantError(t, err, "")
	for _, profile := range append(Defaults(), one) {
		profile.Spec.ProvisioningConfig.Templates["prepareSystem"] = "edited"
		if MatchesDefault(profile) {
			t.Errorf("editing a copy changed %s", profile.Name)
		}
	}
	_, err = Default("osp-plan9")
	wantError(t, err, "(osp-debian, osp-flatcar, osp-rockylinux, osp-ubuntu)")
}

func TestTheDefaultsRefuseWhatWouldFailOnTheMachine(t *testing.T) {
	const values = userdatatest.Values
	for _, test := range []struct{ profile, values, want string }{
		{"osp-ubuntu", strings.Replace(values, "1.34.3", "1.30.9", 1), "v1.31.0 or later"},
		{"osp-ubuntu", strings.Replace(values, userdatatest.Token, "top-secret", 1), "must be a bootstrap token"},
		{"osp-ubuntu", strings.Replace(values, ":6443", "/clusters/a", 1), "must have no path"},
		{"osp-flatcar", values + "runcVersion: v1.4.0", "Flatcar's image holds both"},
	} {
		_, err := Render(findDefault(test.profile), test.values, Options{})
		wantError(t, err, test.want)
	}
}

func TestTheValuesReachKubeadm(t *testing.T) {
	files := mustRender(t, findDefault("osp-rockylinux"), userdatatest.Values+`
nodeLabels: {b: "2", a: "1"}
nodeTaints: [db=only:NoSchedule]
externalCloudProvider: true
maxPods: 42
clusterDNSIPs: [10.96.0.10]
imageMinimumGCAge: 2m
kubeletConfig: {maxPods: 50, failSwapOn: false}`).Files
	for path, text := range map[string]string{
		joinConfig: `
apiVersion: kubeadm.k8s.io/v1beta4
kind: JoinConfiguration
discovery:
  bootstrapToken: {apiServerEndpoint: "api.example.com:6443", token: ` + userdatatest.Token + `, caCertHashes: ["` + userdatatest.CACertHash + `"]}
nodeRegistration:
  criSocket: unix:///run/containerd/containerd.sock
  taints: [{key: db, value: only, effect: NoSchedule}]
  kubeletExtraArgs: [{name: node-labels, value: "a=1,b=2"}, {name: cloud-provider, value: external}]
patches: {directory: /etc/planwright/patches}`,
		"/etc/planwright/patches/kubeletconfiguration1+merge.json": "{maxPods: 50, failSwapOn: false, clusterDNS: [10.96.0.10], imageMinimumGCAge: 2m0s}",
	} {
		var want, got any
		wantError(t, yaml.Unmarshal([]byte(text), &want), "")
		wantError(t, yaml.Unmarshal([]byte(files[path].Content), &got), "")
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("%s, -want +got:\n%s", path, diff)
		}
	}
}

// Only the script's definitions run here. The rest would set this machine up as a node.
func TestDownloadsAreVerified(t *testing.T) {
	good, other := fmt.Sprintf("%x", sha256.Sum256([]byte("program"))), strings.Repeat("0", 64)
	for _, test := range []struct {
		name, published, pinned string
		passes                  bool
	}{
		{name: "a bare sum", published: good, passes: true},
		{name: "a list of sums", published: "-----BEGIN PGP SIGNED MESSAGE-----\n" + other + "  other\n" + good + "  file\n", passes: true},
		{name: "a wrong sum", published: other},
		{name: "no sum for the file", published: good + "  other\n"},
		{name: "a web page", published: "<html>"},
		{name: "a pin wins", published: other, pinned: good, passes: true},
		{name: "a wrong pin", published: good, pinned: other},
	} {
		t.Run(test.name, func(t *testing.T) {
			mirror := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				fmt.Fprint(w, map[string]string{"/dir/file": "program", "/dir/sums": test.published}[r.URL.Path])
			}))
			defer mirror.Close()
			values := userdatatest.Values + "downloadMirror: " + mirror.URL
			if test.pinned != "" {
				values += "\nchecksums: {file: '" + test.pinned + "'}"
			}
			definitions, _, found := strings.Cut(mustRender(t, findDefault("osp-debian"), values).Files[setupScript].Content, "\nwork=$(mktemp")
			if !found {
				t.Fatal("the script's definitions do not end where they did")
			}
			cmd := exec.Command("bash", "-c", definitions+"\nno_proxy='*' download dir file sums")
			cmd.Dir = t.TempDir()
			if out, err := cmd.CombinedOutput(); (err == nil) != test.passes || err != nil && !bytes.Contains(out, []byte("sha256sum:")) {
				t.Errorf("%v: %s", err, out)
			}
		})
	}
}
