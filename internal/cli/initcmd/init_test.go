package initcmd

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/cli-runtime/pkg/genericiooptions"

	"planwright.dev/planwright/deploy"
	"planwright.dev/planwright/internal/cli/env"
	kudo "planwright.dev/planwright/pkg/apis/kudo/v1beta1"
	"planwright.dev/planwright/pkg/packages/repo"
)

// offline runs init with a kubeconfig that does not exist, so it fails if it needs a cluster.
func offline(t *testing.T, home string, args ...string) (string, error) {
	streams, _, out, _ := genericiooptions.NewTestIOStreams()
	e := env.New("kubectl-planwright", streams)
	e.HomeDir, e.Flags.KubeConfig = home, new(filepath.Join(t.TempDir(), "missing"))
	cmd := Commands(e)[0]
	cmd.SilenceErrors, cmd.SilenceUsage = true, true
	cmd.SetArgs(args)
	err := cmd.ExecuteContext(t.Context())
	return out.String(), err
}

func TestPrintsWhatTheManifestHolds(t *testing.T) {
	manifest, err := os.ReadFile("../../../deploy/install.yaml")
	if err != nil {
		t.Fatal(err)
	}
	_, documents, _ := strings.Cut(string(manifest), "---\n")
	want := "---\n" + documents
	for _, image := range []string{"planwright", "localhost:5000/a/b:v1.2-rc_1", "[::1]:5000/b", "example.com/b@sha256:" + strings.Repeat("a", 64)} {
		got, err := offline(t, "", "--dry-run", "-o", "yaml", "--unsafe-self-signed-webhook-ca", "--kudo-image", image)
		if got = strings.ReplaceAll(got, "'"+image+"'", image); err != nil || got != strings.ReplaceAll(want, deploy.PlaceholderImage, image) {
			t.Errorf("with image %s, the output is not install.yaml (error: %v)", image, err)
		}
	}
}

func TestPrintsJSONAsOneList(t *testing.T) {
	out, err := offline(t, "", "--crd-only", "--dry-run", "-o", "json")
	var list metav1.PartialObjectMetadataList
	if err != nil || json.Unmarshal([]byte(out), &list) != nil || list.Kind != "List" || len(list.Items) != len(deploy.CRDs()) || list.Items[0].Name == "" {
		t.Errorf("got %.200s (error: %v)", out, err)
	}
}

func TestClientOnlyKeepsRepositories(t *testing.T) {
	home := filepath.Join(t.TempDir(), "home")
	if _, err := offline(t, home, "-c"); err != nil {
		t.Fatal(err)
	}
	if _, err := os.Stat(home); err != nil {
		t.Fatal(err)
	}
	if err := (&repo.Config{Repositories: []repo.Repository{{Name: "ours", URL: "https://example.com"}}}).Save(home); err != nil {
		t.Fatal(err)
	}
	if _, err := offline(t, home, "-c"); err != nil {
		t.Fatal(err)
	}
	if config, err := repo.LoadConfig(home); err != nil || len(config.Repositories) != 1 {
		t.Errorf("got %+v, %v", config, err)
	}
}

func TestRefusesBadFlags(t *testing.T) {
	for line, want := range map[string]string{
		"-c --wait":                        "--client-only cannot be combined with --wait",
		"-c --kudo-image a":                "--client-only cannot be combined with --image",
		"--verify --upgrade":               "--verify cannot be combined with --upgrade",
		"-i a --version v2":                "--image cannot be combined with --version",
		"-i https://example.com/a":         "--image must have the form",
		"-i REGISTRY/Planwright:TAG":       "--image must have the form",
		"--version a/b":                    "--version must be an image's tag",
		"--kudo-image-pull-policy always":  "must be Always, IfNotPresent or Never",
		"--wait-timeout -1":                "--wait-timeout",
		"--crd-only --wait=false --verify": "missing", // The flags pass, and the kubeconfig does not.
	} {
		if _, err := offline(t, "", strings.Fields(line)...); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("init %s: got %v, want %q", line, err, want)
		}
	}
}

func TestAcceptsKUDOsCombinationsOfFlags(t *testing.T) {
	for line, want := range map[string]string{
		"--version v2 --dry-run -o yaml":                                  "image: localhost/planwright:v2\n",
		"--crd-only --kudo-image a --service-account b --dry-run -o yaml": "kind: CustomResourceDefinition",
		"-c --kudo-image-pull-policy Never":                               "Settings are kept in",
	} {
		if out, err := offline(t, t.TempDir(), strings.Fields(line)...); err != nil || !strings.Contains(out, want) {
			t.Errorf("init %s: got %.200q (error: %v), want %q", line, out, err, want)
		}
	}
}

func TestDecide(t *testing.T) {
	image := func(name string) deploy.Options { return deploy.Options{Image: name} }
	installed := &deploy.Options{Image: "host:5000/a:v1", PullPolicy: corev1.PullNever, ServiceAccount: "ours"}
	upgraded := deploy.Options{Image: "host:5000/a:v2", PullPolicy: corev1.PullNever, ServiceAccount: "ours"}
	manager := deploy.KUDO{Managers: []appsv1.StatefulSet{{}}}
	for name, row := range map[string]struct {
		options options
		found   survey
		want    deploy.Options
		refusal string
	}{
		"first install":            {options: options{controller: image("a")}, want: image("a")},
		"no image":                 {refusal: "make image"},
		"CRDs need no image":       {options: options{crdOnly: true}},
		"old server":               {found: survey{server: version.MustParseGeneric("v1.29.9-eks-1")}, refusal: "needs 1.30"},
		"KUDO's manager":           {options: options{crdOnly: true}, found: survey{kudo: manager}, refusal: "--replace-kudo"},
		"KUDO's webhook alone":     {options: options{upgrade: true}, found: survey{kudo: deploy.KUDO{Webhook: true}}, refusal: "--replace-kudo"},
		"replacing KUDO":           {options: options{controller: image("a"), replaceKUDO: true}, found: survey{kudo: manager}, want: image("a")},
		"beside a local run":       {options: options{controller: image("a")}, found: survey{localRunServes: true}, refusal: "stop it first"},
		"again":                    {found: survey{installed: installed}, want: *installed},
		"another image":            {options: options{controller: image("b")}, found: survey{installed: installed}, refusal: "--upgrade"},
		"upgrade keeps the rest":   {options: options{version: "v2", upgrade: true}, found: survey{installed: installed}, want: upgraded},
		"a tag for an image":       {options: options{version: "v2", upgrade: true}, found: survey{installed: new(image("host:5000/a"))}, want: image("host:5000/a:v2")},
		"a tag replaces a digest":  {options: options{version: "v2", upgrade: true}, found: survey{installed: new(image("a:v1@sha256:0"))}, want: image("a:v2")},
		"a tag of no known image":  {options: options{version: "v2"}, refusal: "--image"},
		"a new server's own build": {options: options{crdOnly: true}, found: survey{server: version.MustParseGeneric("v1.30.0+k3s1")}},
	} {
		if row.found.server == nil {
			row.found.server = version.MajorMinor(1, 34)
		}
		got, err := row.options.decide(row.found)
		if row.refusal == "" && (err != nil || got != row.want) || row.refusal != "" && (err == nil || !strings.Contains(err.Error(), row.refusal)) {
			t.Errorf("%s: got %+v and %v, want %+v or %q", name, got, err, row.want, row.refusal)
		}
	}
}

func TestAdoptsOnlyWhatKUDORan(t *testing.T) {
	plans := func(status kudo.ExecutionStatus) map[string]kudo.PlanStatus {
		return map[string]kudo.PlanStatus{"deploy": {Status: status}}
	}
	for name, row := range map[string]struct {
		status kudo.InstanceStatus
		want   bool
	}{
		"only stored":    {},
		"never started":  {status: kudo.InstanceStatus{PlanStatus: plans(kudo.ExecutionNeverRun)}},
		"complete":       {kudo.InstanceStatus{PlanStatus: plans(kudo.ExecutionComplete)}, true},
		"still running":  {kudo.InstanceStatus{PlanStatus: plans(kudo.ExecutionInProgress)}, true},
		"run by our own": {status: kudo.InstanceStatus{PlanStatus: plans(kudo.ExecutionComplete), History: []kudo.Run{{Trigger: kudo.TriggerInstall}}}},
	} {
		if got := ranUnderKUDO(&kudo.Instance{Status: row.status}); got != row.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}

func TestTrouble(t *testing.T) {
	for reason, want := range map[string]string{
		"ContainerCreating":          "",
		"ImagePullBackOff":           "cannot get image a:v1; push it, or name another with --upgrade --image (why)",
		"CrashLoopBackOff":           "keeps failing; see 'kubectl -n ns logs pod --previous'",
		"CreateContainerConfigError": "cannot start: CreateContainerConfigError: why",
	} {
		pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: "pod"}}
		pod.Status.ContainerStatuses = []corev1.ContainerStatus{{Image: "a:v1", State: corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: reason, Message: "why"}}}}
		if got := trouble(pod); got != want {
			t.Errorf("%s: got %q, want %q", reason, got, want)
		}
	}
}
