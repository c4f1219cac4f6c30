package packages

import (
	"fmt"
	"io/fs"
	"strings"
	"testing"

	"planwright.dev/planwright/examples"
	"planwright.dev/planwright/internal/must"
)

func shop() files { return minimal("shop", "1.0.0") }

func withTemplate(lines string) files { return shop().with("templates/app.yaml", configMap+lines) }

// withParameters declares parameters, and a template that uses them all.
func withParameters(lines string) files {
	return withTemplate("# {{ len .Params }}\n").with(ParamsFile, "parameters:\n"+lines)
}

// wantFindings compares findings with the starts of their texts.
func wantFindings(t *testing.T, got []Finding, want ...string) {
	t.Helper()
	same := len(got) == len(want)
	for i := 0; same && i < len(got); i++ {
		same = strings.HasPrefix(got[i].String(), want[i])
	}
	if !same {
		t.Errorf("findings:\n%s\nwant:\n%s", strings.ReplaceAll(fmt.Sprintf("%q", got), `" "`, "\n"), strings.Join(want, "\n"))
	}
}

func TestVerify(t *testing.T) {
	list := func(findings ...string) []string { return findings }
	for _, tc := range []struct {
		name string
		all  files
		want []string
	}{
		{"clean", shop(), nil},
		{"dependencies that only an install finds", minimal("shop", "1.0.0", "db", "../cache"), nil},
		{"name", minimal("My Shop", "1.0.0"), list(`operator.yaml:1: error: name "My Shop" must be`)},
		{"version", minimal("shop", "1.0.0+a"), list("operator.yaml:2: error: operatorVersion becomes part of the object name")},
		{"no deploy plan", shop().edit("deploy:", "install:"), list(`operator.yaml:10: error: a package must have a plan named "deploy"`)},
		{"task kind", shop().edit("Apply", "Aply"), list(`operator.yaml:6: error: task "app": kind "Aply" is unknown`, "templates/app.yaml: warning")},
		{"missing template", shop().edit("- app.yaml", "- app.yaml\n    - gone.yaml"), list(`operator.yaml:10: error: task "app": template "gone.yaml" does not exist`)},
		{"missing task", shop().edit("- name: app\n  kind", "- name: web\n  kind"),
			list(`operator.yaml:5: warning: task "web" defined but not used`, `operator.yaml:17: error: plan "deploy": step main/app names task "app"`)},
		{"no resources", shop().edit("    - app.yaml\n", ""), list(`operator.yaml:5: error: task "app": spec.resources is empty`, "templates/app.yaml: warning")},
		{"plan fields", shop().edit("    phases:", "    strategy: seriel\n    timeout: 5\n    onFailure: gone\n    retries: 3\n    phases:"), list(
			`operator.yaml:12: warning: strategy "seriel" runs in parallel`, `operator.yaml:13: error: timeout "5"`,
			`operator.yaml:14: error: plan "deploy": onFailure names plan "gone"`, `operator.yaml:15: warning: unknown key "retries"`)},
		{"secret connection string", shop().edit("tasks:", "connectionString: '{{ once \"a\" 1 }}'\ntasks:"), list("operator.yaml:4: error: template connectionString:1")},
		{"unclosed connection string", shop().edit("tasks:", "connectionString: '{{'\ntasks:"), list("operator.yaml:4: error: connectionString: unclosed action")},
		{"namespace manifest", shop().edit("tasks:", "namespaceManifest: app.yaml\ntasks:"), list("operator.yaml:4: error: template app.yaml must render exactly one Namespace")},

		{"declarations", withParameters("- {name: a, default: x, type: integer}\n- {name: A, default: 1, trigger: gone}\n" +
			"- {name: b, required: false, immutable: true}\n- {name: c, enum: [x], default: z, group: none}\n- {name: d, default: on}\n"), list(
			"params.yaml:2: error: invalid default", `params.yaml:3: error: parameter "A" has a duplicate`, `params.yaml:3: error: parameter "A": it triggers plan "gone"`,
			`params.yaml:4: error: parameter "b" is immutable`, "params.yaml:5: error: invalid default", `params.yaml:5: error: parameter "c" has the group`,
			`params.yaml:6: warning: parameter "d" defaults to the text "on"`)},
		{"unused parameter", shop().with(ParamsFile, "parameters:\n- name: a\n"), list(`params.yaml:2: warning: parameter "a" defined but not used`)},

		{"syntax", withTemplate("a: {{ nope }}\n"), list(`templates/app.yaml:5: error: function "nope" not defined`)},
		{"undeclared, also where no render goes", withTemplate("{{ .Params.a }}\n{{ if false }}\n{{ $.Params.b }}{{ .Title }}\n{{ end }}"), list(
			`templates/app.yaml:5: error: parameter "a" is not defined`, `templates/app.yaml:7: error: parameter "b" is not defined`, "templates/app.yaml:7: error: there is no variable .Title")},
		{"invalid YAML below dropped lines", withTemplate("{{- if false }}\ndata:\n  a: b\n{{- end }}\ndata:\n  a: {{ .Name }}: b\n"), list("templates/app.yaml:10: error: invalid YAML")},
		{"second object", withTemplate("{{/*\n\n*/}}\n---\napiVersion: v1\nkind: Secret\n"), list("templates/app.yaml:9: error: the Secret has no metadata.name")},
		{"every template of every plan", withTemplate("{{ .Pipes.none }}").with("templates/b.yaml", "kind: Job").with("templates/c.yaml", `{{ fail "no" }}`).
			edit("- app.yaml", "- app.yaml\n    - b.yaml\n- {name: c, kind: Delete, spec: {resources: [c.yaml]}}").
			edit("plans:", "plans:\n  backup: {phases: [{steps: [{tasks: [c]}]}]}"),
			list("templates/app.yaml:5: error: at <.Pipes.none>", "templates/b.yaml:1: error: the object has no apiVersion", "templates/c.yaml:1: error: no")},
		{"endless", withTemplate(`{{ define "a" }}{{ template "a" }}{{ end }}{{ template "a" }}`), list("templates/app.yaml:5: error:")},
		{"misspelt field", withTemplate("  lables: {a: b}\n"), list(`templates/app.yaml:5: warning: ConfigMap: unknown field "metadata.lables"`)},
		{"number for text", withTemplate("data:\n  a: 1\n"), list(`templates/app.yaml:5: warning: ConfigMap: field "data" takes string, not number`)},
		{"placeholders", withTemplate(`# {{ div 1 (int .Params.n) }} {{ if ne .Params.e "x" }}{{ .Pipes.none }}{{ end }}`).
			with(ParamsFile, "parameters:\n- {name: n, type: integer}\n- {name: e, enum: [x]}\n"), nil},
		{"a template that refuses a placeholder", withTemplate(`{{ if ne .Params.a "x" }}{{ fail "not x" }}{{ end }}`).with(ParamsFile, "parameters:\n- name: a\n"),
			list("templates/app.yaml:5: warning: not x (with a placeholder")},
	} {
		t.Run(tc.name, func(t *testing.T) {
			wantFindings(t, Verify(must.Value(parse(tc.all, ""))), tc.want...)
		})
	}
}

func TestPreflightStopsOnlyWhatNoInstallGetsPast(t *testing.T) {
	all := withTemplate("{{ .Pipes.none }}").with(ParamsFile, "parameters:\n- {name: a, type: integer, default: x}\n").edit("- app.yaml", "- gone.yaml")
	wantFindings(t, Preflight(must.Value(parse(all, ""))), `operator.yaml:9: error: task "app": template "gone.yaml"`, "params.yaml:2: warning: invalid default")
}

func TestStyleChecksRunOnRequest(t *testing.T) {
	p := must.Value(parse(withParameters("- name: a\n  description: lower case.\n"), ""))
	wantFindings(t, Verify(p, CheckDescription, CheckType),
		`params.yaml:2: warning: parameter "a" has no explicit type`, `params.yaml:3: warning: parameter "a" has a description that starts in lower case`)
	if got := Verify(p, CheckAll); len(got) != 5 {
		t.Errorf("all checks found %v", got)
	}
}

func TestExamplesHaveNoFindings(t *testing.T) {
	for name := range must.Value(IndexExamples(examples.FS)).Entries {
		t.Run(name, func(t *testing.T) {
			wantFindings(t, Verify(must.Value(LoadFS(must.Value(fs.Sub(examples.FS, name)), name)), CheckDescription))
		})
	}
}

func TestSourceLine(t *testing.T) {
	const template = "a: 1\n{{- range .L }}\n- name: {{ . }}\n  port: 1\n{{- end }}\nb:\n  {{ toYaml .M }}\n  port: 1\n"
	const output = "a: 1\n- name: x\n  port: 1\n- name: y\n  port: 1\nb:\n  k: v\nl: w\n  port: 1\n"
	for i, want := range []int{1, 3, 4, 3, 4, 6, 7, 7, 8} {
		if got := sourceLine(template, output, i+1); got != want {
			t.Errorf("line %d of the output is from line %d, want %d", i+1, got, want)
		}
	}
}

func FuzzVerify(f *testing.F) {
	all := minimal("shop", "1.0.0", "db")
	f.Add(all[OperatorFile], []byte("parameters:\n- {name: a, type: map, default: {b: [1]}, enum: [x], trigger: deploy}\n"), []byte(configMap+"data: {{ toJson .Params.a }}"))
	f.Fuzz(func(t *testing.T, operator, parameters, template []byte) {
		all := files{OperatorFile: operator, ParamsFile: parameters, "templates/app.yaml": template}
		p, err := parse(all, "")
		if err != nil {
			return
		}
		for _, finding := range Verify(p, CheckAll) {
			if _, ok := all[finding.File]; !ok || finding.Message == "" {
				t.Errorf("finding %q points nowhere", finding)
			}
		}
	})
}
