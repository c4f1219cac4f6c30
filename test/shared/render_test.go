//go:build shared

package shared

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/yaml"

	"planwright.dev/planwright/internal/testenv"
	kudo "planwright.dev/planwright/pkg/apis/kudo/v1beta1"
	"planwright.dev/planwright/pkg/packages"
	"planwright.dev/planwright/pkg/render"
)

func renderLoad(t testing.TB, folder string) *kudo.OperatorVersion {
	t.Helper()
	p, err := packages.Load(folder)
	if err != nil {
		t.Fatal(err)
	}
	// The CLI sets this when it resolves a dependency.
	for i := range p.Version.Spec.Tasks {
		if task := &p.Version.Spec.Tasks[i]; task.Kind == kudo.KudoOperatorTask {
			task.Spec.OperatorVersion = "1.0.0"
		}
	}
	return p.Version
}

// renderVersionsIn returns the version of a package, or those that a test case's file creates.
func renderVersionsIn(t *testing.T, path string) []*kudo.OperatorVersion {
	t.Helper()
	if filepath.Base(path) == packages.OperatorFile {
		return []*kudo.OperatorVersion{renderLoad(t, filepath.Dir(path))}
	}
	content, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	if !strings.Contains(string(content), "\nkind: OperatorVersion") || strings.Contains(path, "-assert") {
		return nil
	}
	var versions []*kudo.OperatorVersion
	for decoder := yaml.NewYAMLToJSONDecoder(strings.NewReader(string(content))); ; {
		var object map[string]any
		err := decoder.Decode(&object)
		if errors.Is(err, io.EOF) {
			return versions
		}
		if err == nil && object["kind"] == "OperatorVersion" {
			versions = append(versions, &kudo.OperatorVersion{})
			err = runtime.DefaultUnstructuredConverter.FromUnstructured(object, versions[len(versions)-1])
		}
		if err != nil {
			t.Fatalf("%s: %v", path, err)
		}
	}
}

// renderInput gives a value to each required parameter that has no default.
func renderInput(ov *kudo.OperatorVersion) render.Input {
	in := render.Input{Name: "db", Namespace: "prod", Parameters: map[string]string{}}
	for _, p := range ov.Spec.Parameters {
		if p.Default == nil && p.Required != nil && *p.Required && p.Type != kudo.ArrayType && p.Type != kudo.MapType {
			in.Parameters[p.Name] = "value"
		}
	}
	return in
}

func TestEveryPlanRenders(t *testing.T) {
	// This case is about a template that fails.
	faults := map[string]string{"invalid-v1": `template serial.yaml:8: at <.StepNumber>: map has no entry`}
	versions, plans := 0, 0
	visit := func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() || filepath.Ext(path) != ".yaml" || strings.Contains(path, "/templates/") {
			return err
		}
		for _, ov := range renderVersionsIn(t, path) {
			versions++
			if err := render.Check(&ov.Spec); err != nil {
				t.Errorf("%s: %v", path, err)
			}
			for name := range ov.Spec.Plans {
				plans++
				_, err := render.Compile(ov).Plan(name, renderInput(ov))
				if want, faulty := faults[ov.Name]; faulty != (err != nil) || faulty && !strings.Contains(err.Error(), want) {
					t.Errorf("%s, plan %s: got error %v, want %q", path, name, err, want)
				}
			}
		}
		return nil
	}
	for _, folder := range []string{"packages", "conformance"} {
		before := versions
		if err := filepath.WalkDir(testenv.Shared(t, folder), visit); err != nil || versions == before {
			t.Fatalf("%s: found %d versions: %v", folder, versions-before, err)
		}
	}
	t.Logf("%d plans of %d versions", plans, versions)
}

func TestDependenciesHashesOfKUDOsOwnCase(t *testing.T) {
	p := render.Compile(renderLoad(t, testenv.Shared(t, "conformance", "cases-with-node", "dependencies-hash", "dep-operator")))
	for want, parameters := range map[string]map[string]string{
		"6fa812afe527bdb6c9a5fbfcba8193bb": nil,
		"da9f56a62d3c4af2596bebace008d845": {"CONFIG_MAP_VALUE": "ChangedValue"},
		"1510654b540619228b477bdd56d44175": {"CONFIG_MAP_VALUE": "ChangedValue", "OTHER_CONFIG_VALUE": "SecondChangedValue"},
	} {
		plan, err := p.Plan("deploy", render.Input{Name: "depop", Namespace: "prod", Parameters: parameters})
		if err != nil {
			t.Fatal(err)
		}
		objects := plan.Phases[0].Steps[0].Tasks[0].Objects
		config, deployment := objects[0].Manifest, objects[1].Manifest
		hash, err := render.DependenciesHash(deployment, func(string, string) (map[string]any, error) { return config, nil })
		render.SetDependenciesHash(deployment, hash)
		got, _, _ := unstructured.NestedString(deployment, "spec", "template", "metadata", "annotations", kudo.DependenciesHashAnnotation)
		if got != want || err != nil {
			t.Errorf("got %s, %v, want %s", got, err, want)
		}
	}
}

func BenchmarkRender(b *testing.B) {
	for _, name := range []string{"kafka", "cassandra"} {
		ov := renderLoad(b, testenv.Shared(b, "packages", name))
		p, in := render.Compile(ov), renderInput(ov)
		b.Run(name+"/deploy", func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				if _, err := p.Plan("deploy", in); err != nil {
					b.Fatal(err)
				}
			}
		})
		b.Run(name+"/check", func(b *testing.B) {
			for b.Loop() {
				if err := render.Check(&ov.Spec); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
