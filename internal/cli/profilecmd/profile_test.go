package profilecmd

import (
	"strings"
	"testing"

	"github.com/spf13/cobra"

	"planwright.dev/planwright/internal/cli/clitest"
	"planwright.dev/planwright/internal/cli/env"
	"planwright.dev/planwright/internal/userdatatest"
	"planwright.dev/planwright/pkg/generated/clientset/versioned/fake"
)

const mine = `apiVersion: planwright.dev/v1alpha1
kind: OperatingSystemProfile
metadata:
  name: mine
spec:
  osName: debian
  version: v1.0.0
  bootstrapConfig:
    modules: {runcmd: [first-stage]}
  provisioningConfig:
    files:
      - path: /etc/motd
        content:
          inline:
            data: |
              Node of {{ .KubeVersion }}
`

func newShell(t *testing.T, verbs func(*env.Env) []*cobra.Command) *clitest.Shell {
	sh := clitest.New(t, verbs)
	sh.Write("values.yaml", userdatatest.Values)
	sh.Write("mine.yaml", mine)
	return sh
}

func TestWithoutACluster(t *testing.T) {
	sh := newShell(t, Commands)
	sh.OK("profile list", "osp-flatcar flatcar stable v1.0.0 ignition default", "Warning: using the built-in profiles")
	sh.OK("profile list --offline -o yaml", "kind: OperatingSystemProfileList", "name: osp-rockylinux")
	if out := sh.OK("profile render osp-debian -f values.yaml", "Warning"); !strings.HasPrefix(out, "#cloud-config\n") {
		t.Errorf("the output is not only user data:\n%s", out)
	}
	sh.OK("profile render osp-flatcar --offline -f values.yaml", `"version":"3.3.0"`)
	sh.Fails("profile render osp-debian --offline", "must set kubeVersion", "pass a file of values with -f")
	sh.Fails("profile render osp-debian --offline -f values.yaml --max-bytes 2048", "maxBytes is 2048")
	sh.Fails("profile render mine -f values.yaml", "not one of the defaults", "no cluster is configured")
	sh.Fails("profile render osp-debian -f gone.yaml", "gone.yaml")
	sh.Fails("profile render - -f -", "cannot both come from standard input")
}

func TestWithACluster(t *testing.T) {
	custom, err := parseProfile([]byte(mine))
	if err != nil {
		t.Fatal(err)
	}
	edited := custom.DeepCopy()
	edited.Name = "osp-debian"
	sh := newShell(t, func(e *env.Env) []*cobra.Command {
		e.Clients.Kudo = fake.NewSimpleClientset(custom, edited)
		return Commands(e)
	})
	sh.OK("profile list", "v1.0.0 cloud-init custom")
	sh.OK("profile render mine -f values.yaml", "Node of v1.34.3")
	sh.OK("profile render osp-debian -f values.yaml", "Node of v1.34.3")
	sh.OK("profile render osp-debian -f values.yaml --offline", "kubeadm join")
}

func TestAProfileInAFile(t *testing.T) {
	sh := newShell(t, Commands)
	want := sh.OK("profile render mine.yaml -f values.yaml", "Node of v1.34.3")
	sh.OK("profile render mine.yaml --config bootstrap", "first-stage")
	for name, typed := range map[string]string{
		"windows":  "\ufeff" + strings.ReplaceAll(mine, "\n", "\r\n"),
		"markers":  "---\n# Ours\n---\n" + mine + "---\n",
		"imported": strings.Replace(mine, "planwright.dev", "operatingsystemmanager.k8c.io", 1),
	} {
		sh.Write("typed.yaml", typed)
		if got := sh.OK("profile render typed.yaml -f values.yaml"); got != want {
			t.Errorf("%s gives:\n%s", name, got)
		}
	}
	for _, edit := range [][3]string{
		{"}}", "", "/etc/motd"},
		{"osName", "name", `unknown field "name"`},
		{"kind: Oper", "kind: Other", "one object of kind OperatingSystemProfile"},
		{"v1.0.0", "latest", "spec.version"},
	} {
		sh.Write("faulty.yaml", strings.Replace(mine, edit[0], edit[1], 1))
		sh.Fails("profile render faulty.yaml -f values.yaml", "faulty.yaml: ", edit[2])
	}
}
