//go:build validators

// Package profiles has the default profiles judged by the programs that will read them.
// `make check-profiles` runs it.
package profiles

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"planwright.dev/planwright/internal/userdatatest"
	planwright "planwright.dev/planwright/pkg/apis/planwright/v1alpha1"
	"planwright.dev/planwright/pkg/userdata"
)

// everyValue takes each branch of the defaults' templates that the required values leave out.
const everyValue = userdatatest.Values + `
machineName: worker-1
nodeLabels: {example.com/pool: blue}
nodeTaints: [example.com/dedicated=db:NoSchedule]
sshKeys: ['ssh-ed25519 AAAA "it''s" $(pwd) {{ .Token }}']
httpProxy: http://me:p$ss@proxy.example.com:3128
noProxy: .svc,10.0.0.0/8
hostCACert: |
  -----BEGIN CERTIFICATE-----
  AAAA
  -----END CERTIFICATE-----
downloadMirror: https://mirror.example.com/it's
checksums: {kubelet: 0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef}
registryMirrors: {docker.io: [https://registry.example.com]}
ignorePreflightErrors: [SystemVerification]
externalCloudProvider: true
networkIPFamily: IPv4+IPv6
maxPods: 42
ubuntuConfig: {distUpgradeOnBoot: true}
flatcarConfig: {disableAutoUpdate: true}
`

// validator is a command that takes a file last, and an edit that must make it refuse that file.
type validator struct {
	command    []string
	old, wrong string
}

var (
	cloudInit  = validator{[]string{"cloud-init", "schema", "--config-file"}, "write_files:", "write_files: 1\nfiles:"}
	ignition   = validator{[]string{"ignition-validate"}, `"path":"/`, `"path":"`}
	kubeadm    = validator{[]string{"kubeadm", "config", "validate", "--config"}, "caCertHashes:", "caCertHash:"}
	shellcheck = validator{[]string{"shellcheck", "--norc"}, "\n", "\ncat $1\n"}
)

func (v validator) run(t *testing.T, content string) ([]byte, error) {
	t.Helper()
	file := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(file, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return exec.CommandContext(t.Context(), v.command[0], append(v.command[1:len(v.command):len(v.command)], file)...).CombinedOutput()
}

func (v validator) check(t *testing.T, content string) {
	t.Run(v.command[0], func(t *testing.T) {
		if out, err := v.run(t, content); err != nil || bytes.Contains(bytes.ToLower(out), []byte("warning")) {
			t.Fatalf("%v\n%s\n%s", err, out, content)
		}
		if _, err := v.run(t, strings.Replace(content, v.old, v.wrong, 1)); err == nil {
			t.Errorf("it also accepts the file with %q in it", v.wrong)
		}
	})
}

func TestTheDefaultsPassTheirValidators(t *testing.T) {
	for _, profile := range userdata.Defaults() {
		for name, values := range map[string]string{"required values": userdatatest.Values, "every value": everyValue} {
			t.Run(profile.Name+" with "+name, func(t *testing.T) {
				t.Parallel()
				data, err := userdata.Render(profile, values, userdata.Options{})
				if err != nil {
					t.Fatal(err)
				}
				if profile.Spec.ProvisioningUtility == planwright.Ignition {
					ignition.check(t, string(data))
				} else {
					cloudInit.check(t, string(data))
				}
				machine := userdatatest.Read(t, data)
				kubeadm.check(t, machine.Files["/etc/planwright/join.yaml"].Content)
				scripts := 0
				for _, file := range machine.Files {
					if file.Mode&0o100 != 0 {
						shellcheck.check(t, file.Content)
						scripts++
					}
				}
				if scripts == 0 {
					t.Error("the profile has no script")
				}
			})
		}
	}
}
