//go:build shared

package shared

import (
	"fmt"
	"os"
	"regexp"
	"strconv"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/util/rand"

	"planwright.dev/planwright/internal/localcluster"
	"planwright.dev/planwright/internal/testenv"
	kudo "planwright.dev/planwright/pkg/apis/kudo/v1beta1"
)

// simulated lists the packages that need no real pod. The others have a Pipe task, or a child with one,
// and deploy in test/e2e.
var simulated = []string{"cassandra", "confluent-rest-proxy", "first-operator", "flink", "mysql", "spark", "zookeeper"}

func TestEveryPackageVerifies(t *testing.T) {
	t.Parallel()
	ns := env.Namespace(t)
	entries, err := os.ReadDir(testenv.Shared(t, "packages"))
	if err != nil {
		t.Fatal(err)
	}
	for _, entry := range entries {
		if entry.IsDir() {
			ns.CLI("package", "verify", testenv.Shared(t, "packages", entry.Name()))
		}
	}
}

func TestPackagesRunTheirOtherPlans(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct{ flags, plans []string }{
		"mysql":     {plans: []string{"backup", "restore", "backup"}},
		"zookeeper": {plans: []string{"validation"}},
		"cassandra": {flags: []string{"-p", "REPAIR_POD=app-node-0"}, plans: []string{"repair", "repair"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			ns := install(t, name, test.flags...)
			ns.WaitReady("app")
			for _, plan := range test.plans {
				ns.WaitComplete(ns.Trigger("app", plan))
			}
			ns.DeleteInstance("app")
		})
	}
}

// This test restarts the controller, so it runs alone.
func TestPackagesDeployAndThenCostNoWrite(t *testing.T) {
	var namespaces []*testenv.Namespace
	for _, name := range simulated {
		namespaces = append(namespaces, install(t, name))
	}
	for _, ns := range namespaces {
		if status := ns.WaitReady("app").Status.PlanStatus["deploy"].Status; status != kudo.ExecutionComplete {
			t.Fatalf("deploy is %s in %s", status, ns.Name)
		}
	}
	awaitIdle(t, 0)

	settled := time.Now()
	resync := func() {
		syncs := queueMetric(t, "workqueue_work_duration_seconds_count")
		for _, ns := range namespaces {
			ns.Patch("app", fmt.Sprintf(`{"metadata": {"annotations": {"resync": %q}}}`, time.Now()))
		}
		awaitIdle(t, syncs+len(namespaces))
	}
	resync()
	env.Controller.Start(t, testenv.Launch{})
	awaitIdle(t, len(namespaces))
	resync()
	env.Controller.Stop(t) // lets every sync in progress end

	for _, write := range env.Requests(t, testenv.Filter{User: testenv.ControllerUser, Writes: true, Since: settled}) {
		// A controller that starts or stops writes its own set-up, such as its webhook, under no Instance's name.
		for _, ns := range namespaces {
			if write.Namespace == ns.Name || write.Namespace == "" && write.As == localcluster.AdminUser {
				t.Errorf("a settled Instance cost a write: %s", write)
				break
			}
		}
	}
}

// install installs a package, unmodified, as the Instance "app" in a new namespace with simulated pods.
func install(t *testing.T, name string, flags ...string) *testenv.Namespace {
	t.Helper()
	ns := env.NamedNamespace(t, name+"-"+rand.String(5)).Simulate()
	ns.CLI(append([]string{"install", testenv.Shared(t, "packages", name), "--instance=app"}, flags...)...)
	return ns
}

// awaitIdle waits until the controller has synced Instances at least this often, and has none queued or in progress.
func awaitIdle(t *testing.T, syncs int) {
	t.Helper()
	testenv.Eventually(t, func() error {
		done := queueMetric(t, "workqueue_work_duration_seconds_count")
		if added := queueMetric(t, "workqueue_adds_total"); done < max(syncs, added) {
			return fmt.Errorf("%d syncs are done of %d queued, want at least %d", done, added, syncs)
		}
		return nil
	})
}

func queueMetric(t *testing.T, name string) int {
	t.Helper()
	metrics, err := env.Controller.Process.Get(t.Context(), "/metrics")
	if err != nil {
		t.Fatal(err)
	}
	match := regexp.MustCompile(name + `\{name="instance"\} (\d+)`).FindStringSubmatch(metrics)
	if match == nil {
		return 0 // until the queue exists
	}
	value, _ := strconv.Atoi(match[1]) // it is all digits
	return value
}
