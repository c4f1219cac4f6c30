package render

import (
	"errors"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/runtime"

	"planwright.dev/planwright/internal/nested"
)

func among(objects []Object) func(kind, name string) (map[string]any, error) {
	return func(kind, name string) (map[string]any, error) {
		for _, object := range objects {
			if object.Manifest["kind"] == kind && nested.Map(object.Manifest, "metadata")["name"] == name {
				return object.Manifest, nil
			}
		}
		return nil, nil
	}
}

const mounting = `
apiVersion: apps/v1
kind: Deployment
metadata: {name: app}
spec:
  template:
    spec:
      imagePullSecrets: [{name: s}]
      containers: [{name: c, envFrom: [{configMapRef: {name: ignored}}]}]
      volumes: [{name: a, secret: {secretName: s}}, {name: b, configMap: {name: z}}, {name: c, configMap: {name: c}}]
---
`

func hashOf(t *testing.T, objects []Object) string {
	t.Helper()
	hash, err := DependenciesHash(objects[0].Manifest, among(objects))
	if err != nil {
		t.Fatal(err)
	}
	return hash
}

// KUDO 0.19's renderer gave these hashes for the same templates.
func TestDependenciesHashEqualsKUDOs(t *testing.T) {
	const secret = "apiVersion: v1\nkind: Secret\nmetadata: {name: s}\n"
	for _, c := range []struct{ name, inputs, want string }{
		{"all missing", "", "3b5d3c7d207e37dceeedd301e35e2e58"},
		{"opted out", configMap("c", "  annotations: {kudo.dev/skip-hash-calculation: }\ndata: {a: b}"), "3b5d3c7d207e37dceeedd301e35e2e58"},
		{"no data", configMap("c", "data: {}"), "26886fa9a33e6d40c114f20d5b3427d3"},
		{"annotations", configMap("c", "  annotations: {a: b}\n  finalizers: [a/b]\nunknown: 1"), "26886fa9a33e6d40c114f20d5b3427d3"},
		{"labels", configMap("c", "  labels: {a: b}"), "c2203ac0a481b51ee7ff68254b049f32"},
		{"awkward text", configMap("c", "data: {a: , a10: 'yes', a9: \"é \\n\", long: '{{ repeat 40 \"word \" }}x'}"), "40512cf1d836c65195544096e7423504"},
		{"binary", configMap("z", "immutable: false\nbinaryData: {a: aGk=, b: '', c: }"), "f3d55a95ef3165db07509b08e3fce009"},
		{"stringData", secret + "type: Opaque\nstringData: {a: b, c: }", "3893a9af674c8e02b4094fa483b3b881"},
		{"folded base64", secret + "data:\n  a: |\n    aGVs\n    bG8=\n  b:", "7d8ea2d4eedb39926ed8c2e0db54c565"},
	} {
		objects := firstTask(deploy(t, applying(t, mounting+c.inputs), input(nil))).Objects
		if got := hashOf(t, objects); got != c.want {
			t.Errorf("%s: got %s, want %s", c.name, got, c.want)
		}
	}
}

func TestDependenciesHashOfALiveObject(t *testing.T) {
	objects := firstTask(deploy(t, applying(t, mounting+configMap("c", "data: {a: b}")), input(nil))).Objects
	want := hashOf(t, objects)
	const labels = `"labels": {"heritage": "kudo", "kudo.dev/operator": "pg", "kudo.dev/instance": "db"}`
	for _, live := range []string{
		`{kind: ConfigMap, data: {a: b}, metadata: {name: c, namespace: prod, uid: u, resourceVersion: "7", managedFields: [{manager: m}], ` + labels + `}}`,
		`{kind: ConfigMap, data: {a: edited}, metadata: {name: c, annotations: {kudo.dev/last-applied-configuration: '{"data": {"a": "b"}, "metadata": {"name": "c", ` + labels + `}}'}}}`,
	} {
		objects[1].Manifest = parseYAML(t, live)
		if got := hashOf(t, objects); got != want {
			t.Errorf("%s: got %s, want %s", live, got, want)
		}
		wantYAML(t, objects[1].Manifest, live)
	}
}

func TestSetDependenciesHash(t *testing.T) {
	plain := firstTask(deploy(t, applying(t, workloads), input(nil))).Objects
	before := runtime.DeepCopyJSON(plain[0].Manifest)
	SetDependenciesHash(plain[0].Manifest, hashOf(t, plain))
	if diff := cmp.Diff(before, plain[0].Manifest); diff != "" {
		t.Errorf("pods that mount nothing got a hash:\n%s", diff)
	}
	SetDependenciesHash(plain[1].Manifest, "h")
	wantYAML(t, nested.Map(plain[1].Manifest, "spec", "jobTemplate", "spec", "template", "metadata", "annotations"),
		`{kudo.dev/operator-version: 1.2.0, kudo.dev/dependencies-hash: h}`)
}

func TestAFailedLookupIsNotAMissingInput(t *testing.T) {
	failure := errors.New("timeout")
	_, err := DependenciesHash(parseYAML(t, mounting), func(string, string) (map[string]any, error) { return nil, failure })
	if !errors.Is(err, failure) {
		t.Errorf("got %v", err)
	}
}
