package render

import (
	"fmt"
	"strings"
	"testing"
)

func TestCheckRefuses(t *testing.T) {
	for spec, want := range map[string]string{
		`tasks: [{name: a, kind: Helm}]`:                                     `task "a": kind "Helm" is unknown`,
		`tasks: [{name: a, kind: Delete, spec: {resources: [x]}}]`:           `task "a": template "x" does not exist`,
		`tasks: [{name: a, kind: Pipe, spec: {pod: x}}]`:                     `task "a": template "x" does not exist`,
		`tasks: [{name: a, kind: KudoOperator, spec: {parameterFile: x}}]`:   `task "a": template "x" does not exist`,
		`tasks: [{name: a, kind: UserData, spec: {values: x}}]`:              `task "a": template "x" does not exist`,
		`tasks: [{name: a, kind: UserData, spec: {secretName: "{{"}}]`:       `task "a": secretName: unclosed action`,
		`tasks: [{name: a, kind: Toggle, spec: {parameter: P}}]`:             `task "a": parameter "P" is not declared`,
		`plans: {p: {phases: [{name: ph, steps: [{name: s, tasks: [x]}]}]}}`: `plan "p": step ph/s names task "x"`,
		`plans: {p: {onFailure: x}}`:                                         `plan "p": onFailure names plan "x"`,
		`parameters: [{name: P, trigger: x}]`:                                `parameter "P": it triggers plan "x"`,
		`connectionString: "{{ env }}"`:                                      `template connectionString:1: function "env" not defined`,
	} {
		wantError(t, Check(&version(t, spec, nil).Spec), want)
	}
	wantError(t, Check(&applying(t, "a\r\nb\r\n{{ end }}").Spec), "template a.yaml:3: unexpected {{end}}")
}

// Each of these fails when a plan runs, if ever, and KUDO stored them all.
func TestCheckAccepts(t *testing.T) {
	ov := version(t, `
parameters: [{name: P, value-type: odd}, {name: P}, {name: L, value-type: array, default: "{"}]
tasks:
- {name: empty, kind: Apply}
- {name: empty, kind: Toggle}
- {name: pipe, kind: Pipe, spec: {resources: [ignored]}}
- {name: child, kind: KudoOperator, spec: {package: absent}}
- {name: app, kind: Apply, spec: {resources: [a.yaml]}}
plans: {not-deploy: {strategy: odd, phases: [{steps: [{}]}]}}`,
		texts{"a.yaml": `: not YAML {{ .Params.UNDECLARED }} {{ fail "rendered" }} {{ once "k" 1 }}`, "unused.yaml": ""})
	if err := Check(&ov.Spec); err != nil {
		t.Error(err)
	}
}

func TestCheckListsFiftyFaults(t *testing.T) {
	templates := texts{}
	for i := range 60 {
		templates[fmt.Sprint(i)] = "{{"
	}
	if got := strings.Count(fmt.Sprint(Check(&version(t, "{}", templates).Spec)), "unclosed action"); got != maxFaults {
		t.Errorf("got %d faults", got)
	}
}
