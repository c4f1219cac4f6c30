package integration

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"planwright.dev/planwright/internal/testenv"
	kudo "planwright.dev/planwright/pkg/apis/kudo/v1beta1"
)

// TestRequestBudget pins the number of requests in the benchmark's two workloads.
func TestRequestBudget(t *testing.T) {
	t.Parallel()
	first := []string{testenv.ConfigMap("app", "x"), `{apiVersion: v1, kind: Secret, metadata: {name: app}}`}
	second := []string{`{apiVersion: v1, kind: ServiceAccount, metadata: {name: app}}`, `{apiVersion: v1, kind: Service, metadata: {name: app}, spec: {clusterIP: None}}`}
	for name, want := range map[string]string{"burst": "0+7+2", "gated": "0+9+2"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			ns, objects := env.Namespace(t), slices.Clone(first)
			if name == "gated" {
				// A declared check keeps the Deployment controller's progress out of the message, as in the benchmark.
				objects = append(objects, scenarioAnnotated(testenv.Deployment("app"), "ready-when", `has(self.metadata.labels.available)`))
			}
			version := ns.CreateVersion(testenv.Version("app", "1.0.0").Apply("first", objects...).Apply("second", second...).Plan("deploy", "first", "second"))
			created := ns.CreateInstance("db", version)
			if name == "gated" {
				scenarioSays(ns, kudo.ConditionReady, "waiting for Deployment")
				ns.Kubectl("label", "deployment", "app", "available=yes")
			}
			ns.WaitComplete(created)
			env.WaitEvent(t, ns.Name, "PlanFinished", "COMPLETE")

			var reads, writes, events int
			var all []string
			for _, r := range ns.Requests(testenv.Filter{}) {
				switch all = append(all, r.String()); {
				case r.Resource == "operatorversions":
					// Admission reads a version that is too new for its cache.
				case r.Resource == "events":
					events++
				case r.IsWrite():
					writes++
				default:
					reads++
				}
			}
			if got := fmt.Sprintf("%d+%d+%d", reads, writes, events); got != want {
				t.Errorf("reads + writes + Events are %s, want %s:\n%s", got, want, strings.Join(all, "\n"))
			}
		})
	}
}
