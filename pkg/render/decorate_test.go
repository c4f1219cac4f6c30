package render

import (
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/validation"

	"planwright.dev/planwright/internal/nested"
	kudo "planwright.dev/planwright/pkg/apis/kudo/v1beta1"
)

const workloads = `
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: a, labels: {app: a, heritage: helm}}
spec:
  selector: {matchLabels: {app: a}}
  template: {metadata: {labels: {app: a}}}
  volumeClaimTemplates: [{metadata: {name: data}}]
---
{apiVersion: batch/v1, kind: CronJob, metadata: {name: b}, spec: {jobTemplate: {spec: {template: {}}}}}
---
{apiVersion: x.io/v1, kind: Deployment, metadata: {name: c}, spec: {template: {}}}`

func TestLabelsAndAnnotations(t *testing.T) {
	const (
		labels = "heritage: kudo, kudo.dev/operator: pg, kudo.dev/instance: db"
		pod    = "annotations: {kudo.dev/operator-version: 1.2.0}"
	)
	objects := firstTask(deploy(t, applying(t, workloads), input(nil))).Objects
	wantYAML(t, objects[0].Manifest, `
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: a
  labels: {app: a, `+labels+`}
  annotations: {kudo.dev/plan: deploy, kudo.dev/phase: main, kudo.dev/step: all, kudo.dev/last-plan-execution-uid: run-1}
spec:
  selector: {matchLabels: {app: a}}
  template: {metadata: {labels: {app: a, `+labels+`}, `+pod+`}}
  volumeClaimTemplates: [{metadata: {name: data, labels: {`+labels+`}}}]`)
	wantYAML(t, nested.Map(objects[1].Manifest, "spec"), `jobTemplate: {spec: {template: {metadata: {labels: {`+labels+`}, `+pod+`}}}}`)
	wantYAML(t, nested.Map(objects[2].Manifest, "spec"), `template: {}`)
}

func TestTheLongestInstanceNames(t *testing.T) {
	p := Compile(version(t, `tasks:
- {name: pipe, kind: Pipe, spec: {pod: pod.yaml, pipe: [{file: /out/a, kind: Secret, key: a}, {file: /out/b, kind: Secret, key: b}]}}
- {name: child, kind: KudoOperator, spec: {package: zk, operatorVersion: 1.0.0}}`, texts{"pod.yaml": pipePod}))
	seen := map[string]bool{}
	distinct := func(text string, problems []string) {
		t.Helper()
		if len(problems) > 0 || seen[text] {
			t.Errorf("%q: seen before: %t, problems: %v", text, seen[text], problems)
		}
		seen[text] = true
	}
	for _, name := range []string{strings.Repeat("a", 252) + "b", strings.Repeat("a", 252) + "c", strings.Repeat("a.", 126) + "a", strings.Repeat("a-", 126) + "b"} {
		plan, err := p.Plan("deploy", Input{Name: name})
		if err != nil {
			t.Fatal(err)
		}
		pipe, child := firstTask(plan), plan.Phases[0].Steps[0].Tasks[1]
		for generated := range strings.FieldsSeq(names([]Object{pipe.Objects[0], pipe.Artifacts[0].Object, pipe.Artifacts[1].Object, child.Objects[0]})) {
			distinct(generated, validation.IsDNS1123Subdomain(generated))
		}
		label := nested.String(nested.Map(firstManifest(plan), "metadata", "labels"), kudo.InstanceLabel)
		distinct(label, validation.IsValidLabelValue(label))
	}
	fits := strings.Repeat("a", 63)
	if got := nested.Map(firstManifest(deploy(t, applying(t, workloads), Input{Name: fits})), "metadata", "labels")[kudo.InstanceLabel]; got != fits {
		t.Errorf("a name that fits became %q", got)
	}
}
