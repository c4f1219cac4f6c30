package render

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/util/yaml"

	"planwright.dev/planwright/internal/nested"
	kudo "planwright.dev/planwright/pkg/apis/kudo/v1beta1"
)

const secretValue = "hunter2-secret"

type texts = map[string]string

// version builds an OperatorVersion from part of a spec. Unless that has plans,
// deploy runs every task in one step.
func version(t testing.TB, spec string, templates texts) *kudo.OperatorVersion {
	t.Helper()
	ov := &kudo.OperatorVersion{}
	if err := yaml.UnmarshalStrict([]byte(spec), &ov.Spec); err != nil {
		t.Fatal(err)
	}
	ov.Name, ov.Namespace = "pg-17-1.2.0", "prod"
	ov.Spec.Operator.Name, ov.Spec.Version, ov.Spec.AppVersion, ov.Spec.Templates = "pg", "1.2.0", "17", templates
	if ov.Spec.Plans == nil {
		step := kudo.Step{Name: "all"}
		for _, task := range ov.Spec.Tasks {
			step.Tasks = append(step.Tasks, task.Name)
		}
		ov.Spec.Plans = map[string]kudo.Plan{"deploy": {Phases: []kudo.Phase{{Name: "main", Steps: []kudo.Step{step}}}}}
	}
	return ov
}

// applying is a version that applies one template, and has the parameters P, LIST and MAP.
func applying(t testing.TB, template string) *kudo.OperatorVersion {
	t.Helper()
	return version(t, `
parameters: [{name: P}, {name: LIST, value-type: array}, {name: MAP, value-type: map}]
tasks: [{name: app, kind: Apply, spec: {resources: [a.yaml]}}]`, texts{"a.yaml": template})
}

func input(parameters texts) Input {
	return Input{Name: "db", Namespace: "prod", RunUID: "run-1", Parameters: parameters}
}

func deploy(t testing.TB, ov *kudo.OperatorVersion, in Input) *Plan {
	t.Helper()
	plan, err := Compile(ov).Plan("deploy", in)
	if err != nil {
		t.Fatal(err)
	}
	return plan
}

func firstTask(plan *Plan) Task { return plan.Phases[0].Steps[0].Tasks[0] }

func firstManifest(plan *Plan) map[string]any { return firstTask(plan).Objects[0].Manifest }

func configMap(name, rest string) string {
	return "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: " + name + "\n" + rest
}

func parseYAML(t testing.TB, text string) map[string]any {
	t.Helper()
	var value map[string]any
	if err := yaml.Unmarshal([]byte(text), &value); err != nil {
		t.Fatal(err)
	}
	return value
}

func wantYAML(t *testing.T, got map[string]any, want string) {
	t.Helper()
	if diff := cmp.Diff(parseYAML(t, want), got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

// wantError also checks that the error keeps secretValue to itself.
func wantError(t *testing.T, err error, want string) {
	t.Helper()
	if got := fmt.Sprint(err); err == nil || !strings.Contains(got, want) || strings.Contains(got, secretValue) {
		t.Errorf("got error %.400q, want %q", got, want)
	}
}

func names(objects []Object) string {
	var all []string
	for _, object := range objects {
		all = append(all, nested.String(nested.Map(object.Manifest, "metadata"), "name"))
	}
	return strings.Join(all, " ")
}
