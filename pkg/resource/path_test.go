package resource

import (
	"slices"
	"testing"

	"sigs.k8s.io/yaml"
)

var pathCases = map[string][]string{
	"spec.replicas":                       {"spec.replicas"},
	".spec.replicas":                      {"spec.replicas"},
	"$.spec.replicas":                     {"spec.replicas"},
	"/spec/containers/1/image":            {"spec.containers[name=b].image"},
	"spec.containers[name=a].image":       {"spec.containers[name=a].image"},
	`spec.containers[ name = "a" ].image`: {"spec.containers[name=a].image"},
	"spec.containers.a.image":             {"spec.containers[name=a].image"},
	"spec.containers[*].image":            {"spec.containers[name=a].image", "spec.containers[name=b].image"},
	"spec.ports[port=80,protocol=TCP]":    {"spec.ports[port=80,protocol=TCP]"},
	"spec.ports[port=80,protocol=UDP]":    nil,
	"spec.ports[0]":                       {"spec.ports[0]"},
	"data.a.b/c":                          {"data.a.b/c"},
	`data.a\.b/c`:                         {"data.a.b/c"},
	"data['a.b/c']":                       {"data.a.b/c"},
	"/data/a.b~1c":                        {"data.a.b/c"},
	"data.*":                              {"data.a.b/c", `data["d e"]`},
	"spec.absent":                         nil,
}

func TestPathsFindTheirPlaces(t *testing.T) {
	var obj map[string]any
	if err := yaml.Unmarshal([]byte("{data: {a.b/c: 1, d e: 2}, spec: {replicas: 1, ports: [{port: 80}], containers: [{name: a, image: a}, {name: b, image: b}]}}"), &obj); err != nil {
		t.Fatal(err)
	}
	for written, want := range pathCases {
		p, err := parsePath(written)
		if got := spell(p.expand(obj)); err != nil || !slices.Equal(got, want) {
			t.Errorf("%s: got %q, %v; want %q", written, got, err, want)
		}
	}
	for _, written := range []string{"", ".", "a..b", "a b", "a[", "a['b]", "a[b=c", "a]", "/a//b", "a[?(@.name=='b')]"} {
		if p, err := parsePath(written); err == nil {
			t.Errorf("%q was read as %s", written, p)
		}
	}
}

// Whatever is written, it is refused or can be used: a field's name, as a
// Difference spells it, finds that field.
func FuzzPath(f *testing.F) {
	for written := range pathCases {
		f.Add(written)
	}
	f.Fuzz(func(t *testing.T, written string) {
		obj := map[string]any{"data": map[string]any{written: "v"}, "spec": []any{map[string]any{"name": written}, "a", nil}}
		for _, p := range []path{fieldPath("data", written), fieldPath("spec").with(step{keys: map[string]any{"name": written}})} {
			again, err := parsePaths(p.String())
			if len(written) < maxPathSteps && (err != nil || len(again) != 1 || !slices.Contains(spell(again[0].expand(obj)), p.String())) {
				t.Errorf("%s does not find its place: %v, %v", p, again, err)
			}
		}
		paths, _ := parsePaths(written)
		for _, p := range paths {
			for _, found := range p.expand(obj) {
				found.set(obj, nil)
			}
		}
	})
}
