//go:build e2e

package e2e

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"planwright.dev/planwright/internal/must"
	"planwright.dev/planwright/internal/testenv"
)

func TestHelloServesItsMessage(t *testing.T) {
	t.Parallel()
	ns := env.Namespace(t)
	ns.CLI("install", "hello", "--instance=hello", "--wait")
	ns.CLI("update", "--instance=hello", "-p", "message=Grüezi", "--wait")
	ns.CLI("plan", "trigger", "--instance=hello", "--name=check", "--wait")
	awaitPage(t, ns, "service/hello", "http://hello", "Grüezi")

	// Only a kubelet serves logs, so the verbs that read them are tested here.
	if log := ns.CLI("plan", "logs", "--instance=hello", "--name=check", "--follow"); !strings.Contains(log, "Grüezi") {
		t.Errorf("plan logs prints %q, want the page that the Job fetched", log)
	}
	dir := filepath.Join(t.TempDir(), "diagnostics")
	ns.CLI("diagnostics", "collect", "--instance=hello", "-O", dir)
	for folder, line := range map[string]string{"instances/hello": "Grüezi", "controller": "Starting"} {
		if found := ns.Run(ns.Command("grep", "-r", "--include=*.log", line, filepath.Join(dir, folder))); found.ExitCode != 0 {
			t.Errorf("diagnostics has no log in %s with %q: %s", folder, line, found.Stderr)
		}
	}
}

func TestCowsayPipesAFileOutOfAPod(t *testing.T) {
	t.Parallel()
	const page = "<pre>moo</pre>"
	machine.AddHost("cowsay.morecode.org")
	serve(t, "80", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, page) })
	ns := env.Namespace(t)
	ns.CLI("install", testenv.Shared(t, "packages", "cowsay"), "--instance=cow", "--wait")
	awaitPage(t, ns, "deployment/cow-deployment", "http://127.0.0.1", page)
	ns.WaitGone("v1", "Pod", "cow.deploy.main.genfiles.genwww.pipepod")
}

// awaitPage fetches a URL from inside a pod of the workload until the page contains want.
func awaitPage(t *testing.T, ns *testenv.Namespace, workload, url, want string) {
	t.Helper()
	testenv.Eventually(t, func() error {
		if got := ns.TryKubectl("exec", workload, "--", "timeout", "5", "wget", "-q", "-O", "-", url); !strings.Contains(got.Stdout, want) {
			return fmt.Errorf("%s gives %+v, want %q", url, got, want)
		}
		return nil
	})
}

// cowsay has a test of its own, and flink, kafka and zookeeper are flink-demo's children.
func TestPackagesDeploy(t *testing.T) {
	t.Parallel()
	for name, flags := range map[string][]string{
		"cassandra":            nil,
		"confluent-rest-proxy": nil,
		"first-operator":       nil,
		"mysql":                nil,
		// Its webhook's Secret is made by a script in the real image.
		"spark": {"-p", "enableWebhook=false"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			ns := env.Namespace(t)
			ns.CLI(append([]string{"install", testenv.Shared(t, "packages", name), "--instance=app", "--wait"}, flags...)...)
			ns.WaitReady("app")
		})
	}
}

func TestFlinkDemoDeploysItsChildrenFromARepository(t *testing.T) {
	t.Parallel()
	ns, repository := env.Namespace(t), t.TempDir()
	for _, child := range []string{"flink", "kafka", "zookeeper"} {
		ns.CLI("package", "create", testenv.Shared(t, "packages", child), "--destination", repository)
	}
	url := serve(t, "0", http.FileServer(http.Dir(repository)).ServeHTTP)
	ns.CLI("repo", "index", repository, "--url", url)
	ns.CLI("repo", "add", "children", url)

	ns.CLI("install", flinkDemoWithCurrentPins(t), "--repo=children", "--instance=demo", "--wait")
	for _, instance := range []string{"zk", "kafka", "flink", "demo"} {
		ns.WaitReady(instance)
	}
}

// flinkDemoWithCurrentPins copies the package, whose pins are older than the kafka and zookeeper beside it.
func flinkDemoWithCurrentPins(t *testing.T) string {
	dir := t.TempDir()
	must.Succeed(t, os.CopyFS(dir, os.DirFS(testenv.Shared(t, "packages", "flink-demo"))))
	path := filepath.Join(dir, "operator.yaml")
	text, err := os.ReadFile(path)
	must.Succeed(t, err)
	pins := strings.NewReplacer("1.3.1", "1.3.2", "2.5.0", "2.5.1", "0.3.1", "0.3.3", "3.4.14", "3.6.2")
	must.Succeed(t, os.WriteFile(path, []byte(pins.Replace(string(text))), 0o644))
	return dir
}
