package render

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation"

	"planwright.dev/planwright/internal/nested"
)

func TestDocuments(t *testing.T) {
	a, b := configMap("a", ""), configMap("b", "")
	for name, c := range map[string]struct{ template, want string }{
		"nothing":        {"{{ if false }}x{{ end }}\n", ""},
		"empty pieces":   {"---\n# comment\n---\n\n" + a + "--- # next\n" + b + "---\nnull\n---", "a b"},
		"end marker":     {a + "...\n---\n" + b, "a b"},
		"Windows":        {"\ufeff" + strings.ReplaceAll("# c\n---\n"+a+"---\n"+b, "\n", "\r\n"), "a b"},
		"CR line ends":   {strings.ReplaceAll(a+"---\n"+b, "\n", "\r"), "a b"},
		"indented marks": {configMap("a", "data:\n  k: |\n    ---\n    x"), "a"},
		"JSON list":      {`{"apiVersion": "v1", "kind": "List", "items": [{"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "p"}}]}`, "p"},
		"a custom List":  {"{apiVersion: x.io/v1, kind: AllowList, metadata: {name: l}, items: [a]}", "l"},
		"aliases":        {"{apiVersion: v1, x: &n {name: a}, kind: ConfigMap, metadata: {<<: *n}}", "a"},
	} {
		t.Run(name, func(t *testing.T) {
			if got := names(firstTask(deploy(t, applying(t, c.template), input(nil))).Objects); got != c.want {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}

func TestFaultyDocuments(t *testing.T) {
	for second, want := range map[string]string{
		"kind: Pod":                    "line 7 of its output: the object has no apiVersion",
		"apiVersion: v1":               "line 7 of its output: the object has no kind",
		"{apiVersion: a/b/c, kind: A}": "apiVersion must be VERSION or GROUP/VERSION",
		"{apiVersion: v1, kind: Pod}":  "line 7 of its output: the Pod has no metadata.name",
		"{apiVersion: v1, kind: Pod, metadata: {generateName: a}}": "generateName is not supported",
		"{apiVersion: v1, kind: List, items: [{}]}":                "item 1 of the list",
		"a: 1\nb: c: d":                      "line 8 of its output: invalid YAML",
		"a: 1\n\tb: 2":                       "line 8 of its output: invalid YAML",
		"a: .inf":                            "infinite",
		configMap("123", ""):                 "metadata.name must be text",
		configMap("b", "  labels: {v: 1.0}"): `the value of "v" in metadata.labels must be text`,
		configMap("b", "  annotations: [a]"): "metadata.annotations must be a map",
		configMap("b", "  annotations: {planwright.dev/ready-when: '1 +'}"): "planwright.dev/ready-when",
	} {
		_, err := Compile(applying(t, configMap("a", "---\n# comment\n")+second)).Plan("deploy", input(nil))
		wantError(t, err, want)
	}
}

var yamlSamples = []string{
	"{a: yes, b: 0644, c: 1e+06, d: 1.10, e: 2020-01-01, f: ~, g: '1', h: 0x1F, i: 1_000, j: 12:30, k: -0.0}",
	"{1: a, true: b, 0.5: c}",
	"a: &x {b: [1, 2]}\nc: *x\nd:\n  <<: *x\n  e: |+\n    é\n\n",
	"a: !!binary aGk=\nb: !!str 1\nc: 18446744073709551615",
	"run: make 2>&1 && ls *",
}

func TestDecodeAgreesWithKubectl(t *testing.T) {
	for _, text := range yamlSamples {
		got, err := new(decoder).decode(text)
		if diff := cmp.Diff(any(parseYAML(t, text)), got); diff != "" || err != nil {
			t.Errorf("%s: %v\n%s", text, err, diff)
		}
	}
}

// FuzzOutput feeds a template's output, a list parameter and an env file.
func FuzzOutput(f *testing.F) {
	for _, text := range append(yamlSamples, workloads, pipePod, "K=v\n# c") {
		f.Add(text)
	}
	p := Compile(version(f, `
parameters: [{name: P}, {name: MAP, value-type: map}]
tasks:
- {name: app, kind: Apply, spec: {resources: [a.yaml]}}
- {name: pipe, kind: Pipe, spec: {pod: a.yaml, pipe: [{envFile: /out/env, kind: Secret, key: k}]}}
- {name: child, kind: KudoOperator, spec: {package: c, operatorVersion: "1", parameterFile: a.yaml}}`, texts{"a.yaml": "{{ .Params.P }}"}))
	f.Fuzz(func(t *testing.T, text string) {
		for _, in := range []Input{input(texts{"P": text}), input(texts{"MAP": text})} {
			objects, _ := p.Rendered(in)
			for _, object := range objects {
				// This panics on a value that JSON does not have.
				runtime.DeepCopyJSON(object.Manifest)
				if _, err := DependenciesHash(object.Manifest, among(objects)); err != nil {
					t.Fatal(err)
				}
			}
		}
		entries := texts{}
		_ = readEnv(text, entries)
		for key := range entries {
			if len(validation.IsConfigMapKey(key)) > 0 {
				t.Fatalf("the key %q was let through", key)
			}
		}
	})
}

func TestNulls(t *testing.T) {
	objects := firstTask(deploy(t, applying(t, `
apiVersion: v1
kind: Pod
metadata: {name: a, labels: {empty: }, annotations: }
spec:
  volumes:
  containers: [{name: c, env: [{name: E, value: }], args: [a, null], ports: [null]}]
---
{apiVersion: x.io/v1, kind: Custom, metadata: {name: b}, spec: {kept: null}}`), input(nil))).Objects
	wantYAML(t, nested.Map(objects[0].Manifest, "spec"), `containers: [{name: c, env: [{name: E}], args: [a, ""], ports: []}]`)
	if got := nested.Map(objects[0].Manifest, "metadata", "labels")["empty"]; got != "" {
		t.Errorf("the empty label is %v", got)
	}
	wantYAML(t, nested.Map(objects[1].Manifest, "spec"), `kept: null`)
}

func TestRemovedAPIsAreConverted(t *testing.T) {
	object := firstTask(deploy(t, applying(t, "{apiVersion: batch/v1beta1, kind: CronJob, metadata: {name: a}}"), input(nil))).Objects[0]
	if object.Manifest["apiVersion"] != "batch/v1" || len(object.Warnings) == 0 || object.Template != "a.yaml" {
		t.Errorf("got %+v", object)
	}
}
