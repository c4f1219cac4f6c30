package render

import (
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"k8s.io/apimachinery/pkg/util/json"

	"planwright.dev/planwright/internal/nested"
	kudo "planwright.dev/planwright/pkg/apis/kudo/v1beta1"
)

func TestPlanKeepsItsShapeAndSurvivesJSON(t *testing.T) {
	plan := deploy(t, version(t, `
tasks:
- {name: add, kind: Apply, spec: {resources: [b.yaml, a.yaml]}}
- {name: remove, kind: Delete, spec: {resources: [a.yaml]}}
- {name: wait, kind: Dummy, spec: {done: true}}
plans:
  deploy:
    strategy: serial
    timeout: 1h
    onFailure: undo
    phases:
    - {name: one, steps: [{name: s, tasks: [add, wait], timeout: 90s, approval: true}]}
    - {name: two, strategy: serial, steps: [{name: s, tasks: [remove]}, {name: empty}]}`,
		texts{"a.yaml": configMap("a", "numbers: [1, 0.5, 9007199254740993]"), "b.yaml": configMap("c", "---\n") + configMap("b", "")}), input(nil))

	want := &Plan{Name: "deploy", Serial: true, Timeout: time.Hour, OnFailure: "undo", Phases: []Phase{
		{Name: "one", Steps: []Step{{Name: "s", Timeout: 90 * time.Second, Approval: true, Tasks: []Task{
			{Name: "add", Action: ActionApply}, {Name: "wait", Action: ActionDummy, Dummy: &kudo.DummyTaskSpec{Done: true}},
		}}}},
		{Name: "two", Serial: true, Steps: []Step{{Name: "s", Tasks: []Task{{Name: "remove", Action: ActionDelete}}}, {Name: "empty"}}},
	}}
	if diff := cmp.Diff(want, plan, cmpopts.IgnoreFields(Task{}, "Objects")); diff != "" {
		t.Error(diff)
	}
	if got := names(firstTask(plan).Objects); got != "c b a" {
		t.Errorf("the objects are in the order %s", got)
	}

	text, err := json.Marshal(plan)
	if err != nil {
		t.Fatal(err)
	}
	var restored Plan
	if err := json.Unmarshal(text, &restored); err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(plan, &restored); diff != "" {
		t.Error(diff)
	}
}

func TestVariables(t *testing.T) {
	ov := version(t, `
parameters:
- {name: GIVEN, default: d}
- {name: BLANKED, default: d}
- {name: DEFAULT, default: d}
- {name: UNSET}
- {name: FLAG, value-type: boolean, default: "false"}
- {name: LIST, value-type: array, default: "[a, 2, 1000000, 0.5]"}
- {name: NO_LIST, value-type: array}
- {name: MAP, value-type: map, default: "k: {count: 3}"}
- {name: NO_MAP, value-type: map, default: "null\n"}
tasks: [{name: app, kind: Apply, spec: {resources: [a.yaml]}}]`, texts{"a.yaml": configMap("a", `data:
  place: {{ .Name }} {{ .Namespace }} {{ .OperatorName }} {{ .OperatorVersion }} {{ .AppVersion }} {{ .PlanName }} {{ .PhaseName }} {{ .StepName }}
  text: {{ with .Params }}{{ .GIVEN }},{{ .BLANKED }},{{ .DEFAULT }},{{ .UNSET }},{{ kindOf .FLAG }},{{ hasKey . "UNDECLARED" }}{{ end }}
  list: {{ join " " .Params.LIST }} {{ len .Params.NO_LIST }}
  map: {{ .Params.MAP.k.count }} {{ eq .Params.MAP.k.count 3.0 }} {{ empty .Params.NO_MAP }}`)})
	plan := deploy(t, ov, input(texts{"GIVEN": "x{{ .Name }}", "BLANKED": "", "UNDECLARED": "x"}))
	wantYAML(t, nested.Map(firstManifest(plan), "data"), `
place: db prod pg 1.2.0 17 deploy main all
text: x{{ .Name }},,d,,string,false
list: a 2 1000000 0.5 0
map: 3 true true`)
}

func TestToggle(t *testing.T) {
	ov := version(t, `
parameters: [{name: TLS, default: "true"}]
tasks: [{name: tls, kind: Toggle, spec: {parameter: TLS, resources: [a.yaml]}}]`, texts{"a.yaml": configMap("a", "")})
	for _, c := range []struct {
		given texts
		want  Action
	}{{nil, ActionApply}, {texts{"TLS": "1"}, ActionApply}, {texts{"TLS": "False"}, ActionDelete}} {
		if task := firstTask(deploy(t, ov, input(c.given))); task.Action != c.want || names(task.Objects) != "a" {
			t.Errorf("%v: got %s of %q", c.given, task.Action, names(task.Objects))
		}
	}
}

func TestAFaultNamesItsStep(t *testing.T) {
	for _, c := range []struct{ task, reason, message string }{
		{`{name: other, kind: Dummy}`, ReasonUnknownTask, `task "bad": the package does not declare it`},
		{`{name: bad, kind: Helm}`, ReasonTaskBuild, `kind "Helm" is unknown`},
		{`{name: bad, kind: Apply}`, ReasonTaskBuild, "spec.resources is empty"},
		{`{name: bad, kind: Apply, spec: {resources: [absent.yaml]}}`, ReasonTaskRendering, `no template "absent.yaml"`},
		{`{name: bad, kind: Delete, spec: {resources: [bad.yaml]}}`, ReasonTaskRendering, `template bad.yaml:2: at <.Params.Q>: map has no entry for key "Q"`},
		{`{name: bad, kind: Toggle}`, ReasonTaskBuild, "needs spec.parameter"},
		{`{name: bad, kind: Toggle, spec: {parameter: Q}}`, ReasonToggleTask, `parameter "Q" is not declared`},
		{`{name: bad, kind: Toggle, spec: {parameter: P}}`, ReasonToggleTask, `parameter "P" must be true or false`},
		{`{name: bad, kind: Pipe}`, ReasonTaskBuild, "needs spec.pod"},
		{`{name: bad, kind: KudoOperator}`, ReasonTaskBuild, "needs spec.package"},
		{`{name: bad, kind: UserData}`, ReasonTaskBuild, "needs spec.profile"},
	} {
		ov := version(t, `
parameters: [{name: P}]
tasks: [{name: good, kind: Dummy}, `+c.task+`]
plans: {deploy: {phases: [{name: p}, {name: p, steps: [{name: s, tasks: [good]}, {name: s}, {name: s, tasks: [good, bad]}]}]}}`,
			texts{"bad.yaml": "\n{{ .Params.Q }}"})
		plan, err := Compile(ov).Plan("deploy", input(texts{"P": secretValue}))
		wantError(t, err, c.message)
		got, _ := errors.AsType[*StepError](err)
		want := &StepError{Phase: "p", Step: "s", Task: "bad", PhaseIndex: 1, StepIndex: 2, Reason: c.reason}
		if diff := cmp.Diff(want, got, cmpopts.IgnoreFields(StepError{}, "Err")); diff != "" || plan != nil {
			t.Errorf("%s: got plan %v, and\n%s", c.task, plan, diff)
		}
	}
}

func TestFaultsOfAWholePlan(t *testing.T) {
	p := Compile(version(t, `plans: {slow: {timeout: soon}}`, nil))
	for name, want := range map[string]string{"absent": `has no plan "absent"`, "slow": `timeout of plan "slow"`} {
		_, err := p.Plan(name, input(nil))
		wantError(t, err, want)
		if step, ok := errors.AsType[*StepError](err); !ok || step.PhaseIndex != -1 {
			t.Errorf("got %#v", err)
		}
	}
}

func TestErrorsQuoteNoValue(t *testing.T) {
	value := configMap("a", "data:\n  k: {{ .Params.P }}")
	for _, c := range []struct {
		template string
		given    texts
		want     string
	}{
		{value, texts{"P": "*" + secretValue}, "names no anchor"},
		{value, texts{"P": "!!int " + secretValue}, "does not fit its tag"},
		{value, texts{"P": "{{" + secretValue + "}}"}, "a key is a list or a map"},
		{value, texts{"P": secretValue + ": x"}, "template a.yaml, line 6 of its output: invalid YAML"},
		{value, texts{"P": "&" + secretValue + " [*" + secretValue + "]"}, "aliases expand too far"},
		{value, texts{"LIST": secretValue}, `parameter "LIST" must be a YAML list`},
		{value, texts{"MAP": "*" + secretValue}, `parameter "MAP": invalid YAML`},
		{`{{ .Params.P }}`, texts{"P": secretValue}, "a document must be a map"},
		{`{{ fail (printf "bad %q" .Params.P) }}`, texts{"P": secretValue + "\n"}, `a.yaml:1: bad "<value of P>"`},
		{`{{ fail (print "bad " .Params.MAP) }}`, texts{"MAP": "k: [" + secretValue + "]"}, "bad map[k:[<value of MAP>]]"},
		{`{{ fail (once "pw" "` + secretValue + `") }}`, nil, "<value of pw>"},
	} {
		_, err := Compile(applying(t, c.template)).Plan("deploy", input(c.given))
		wantError(t, err, c.want)
	}
}

func TestOnceOutlivesARun(t *testing.T) {
	ov := version(t, `tasks: [{name: app, kind: Apply, spec: {resources: [a.yaml, b.yaml]}}]`, texts{
		"a.yaml": configMap(`{{ once "id" (randAlpha 12) }}x`, ""), "b.yaml": configMap(`{{ once "id" "other" }}x`, ""),
	})
	first := deploy(t, ov, input(nil))
	id := first.NewOnce["id"]
	in := input(nil)
	in.Once = first.NewOnce
	second := deploy(t, ov, in)
	for _, plan := range []*Plan{first, second} {
		if got := names(firstTask(plan).Objects); len(id) != 12 || got != id+"x "+id+"x" {
			t.Errorf("got %q with the value %q", got, id)
		}
	}
	if len(second.NewOnce) > 0 {
		t.Errorf("the second run would store %v", second.NewOnce)
	}
}

func TestTemplatesDoNotAffectEachOther(t *testing.T) {
	ov := version(t, `
parameters: [{name: MAP, value-type: map, default: "k: kept"}]
tasks: [{name: app, kind: Apply, spec: {resources: [a.yaml, b.yaml]}}]`, texts{
		"a.yaml": `{{ define "n" }}a{{ end }}{{ $_ := set .Params.MAP "k" "changed" }}` + configMap(`{{ template "n" }}-{{ .Params.MAP.k }}`, ""),
		"b.yaml": `{{ define "n" }}b{{ end }}` + configMap(`{{ template "n" }}-{{ .Params.MAP.k }}`, ""),
	})
	if got := names(firstTask(deploy(t, ov, input(nil))).Objects); got != "a-changed b-kept" {
		t.Errorf("got %s", got)
	}
}

func TestAPackageParsesOnceForAllInstances(t *testing.T) {
	ov := applying(t, configMap("{{ .Name }}", ""))
	p := Compile(ov)
	if _, err := p.Plan("deploy", input(nil)); err != nil {
		t.Fatal(err)
	}
	ov.Spec.Templates["a.yaml"] = "{{ parsed again"
	var group sync.WaitGroup
	for i := range 8 {
		group.Go(func() {
			name := fmt.Sprint("db-", i)
			if plan, err := p.Plan("deploy", Input{Name: name}); err != nil || names(firstTask(plan).Objects) != name {
				t.Errorf("%s: got %v, %v", name, plan, err)
			}
		})
	}
	group.Wait()
}

func TestRendered(t *testing.T) {
	p := Compile(version(t, `
parameters: [{name: TLS, default: "true"}, {name: BROKEN}]
tasks:
- {name: app, kind: Apply, spec: {resources: [step.yaml]}}
- {name: tls, kind: Toggle, spec: {parameter: TLS, resources: [tls.yaml]}}
- {name: remove, kind: Delete, spec: {resources: [absent.yaml]}}
- {name: spare, kind: Apply, spec: {resources: [spare.yaml]}}
- {name: broken-spare, kind: Apply}
plans:
  backup: {phases: [{name: p, steps: [{name: one, tasks: [app, remove]}]}]}
  deploy: {phases: [{name: p, steps: [{name: two, tasks: [tls, app]}]}]}`, texts{
		"step.yaml": configMap("{{ .StepName }}", ""), "spare.yaml": configMap("spare", ""),
		"tls.yaml": configMap(`tls{{ if .Params.BROKEN }}{{ fail "no" }}{{ end }}`, ""),
	}))
	for _, c := range []struct {
		given    texts
		want     string
		complete bool
	}{
		{nil, "one tls two spare", true},
		{texts{"TLS": "false", "BROKEN": "x"}, "one two spare", true},
		{texts{"BROKEN": "x"}, "one two spare", false},
	} {
		if objects, complete := p.Rendered(input(c.given)); names(objects) != c.want || complete != c.complete {
			t.Errorf("%v: got %q, %t", c.given, names(objects), complete)
		}
	}
}

func TestConnectionString(t *testing.T) {
	render := func(template string) (string, error) {
		ov := version(t, `parameters: [{name: PORT, default: "5432"}]`, nil)
		ov.Spec.ConnectionString = template
		in := input(nil)
		in.Once = texts{"pw": secretValue}
		return Compile(ov).ConnectionString(in)
	}
	for template, want := range map[string]string{"": "", "pg://{{ .Name }}.{{ .Namespace }}:{{ .Params.PORT }}\n": "pg://db.prod:5432"} {
		if got, err := render(template); got != want || err != nil {
			t.Errorf("got %q, %v, want %q", got, err, want)
		}
	}
	for template, want := range map[string]string{
		`{{ once "pw" "" }}`:      "template connectionString:1: error calling once: once is not available here",
		strings.Repeat("a", 5000): "longer than 4096 bytes",
	} {
		_, err := render(template)
		wantError(t, err, want)
	}
}

func TestNamespace(t *testing.T) {
	p := Compile(version(t, `parameters: [{name: DEFAULT, default: d}]`, texts{
		"ns.yaml":  "apiVersion: v1\nkind: Namespace\nmetadata:\n  name: ignored\n  labels: {{ toJson .Params }}",
		"map.yaml": configMap("a", ""),
	}))
	got, err := p.Namespace("ns.yaml", input(texts{"team": "a"}))
	if err != nil {
		t.Fatal(err)
	}
	wantYAML(t, got, `{apiVersion: v1, kind: Namespace, metadata: {name: prod, labels: {team: a}}}`)
	_, err = p.Namespace("map.yaml", input(nil))
	wantError(t, err, "must render exactly one Namespace")
}
