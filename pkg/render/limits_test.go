package render

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"planwright.dev/planwright/pkg/sandbox"
)

const tinyObject = "\n---\n{apiVersion: v1, kind: A, metadata: {name: a}}"

// oversized templates must each be stopped by the given limit.
var oversized = []struct {
	name, template string
	want           error
	// gradual ones use their allowance up bit by bit.
	gradual bool
}{
	{name: "large document", template: `a: {{ repeat 4000000 "a" }}`, want: errDocumentBytes},
	{name: "many items", template: `[{{ repeat 1000000 "a," }}]`, want: errDocumentItems},
	{name: "deep lists", template: `{{ repeat 300 "[" }}{{ repeat 300 "]" }}`, want: errNesting},
	{name: "very deep lists", template: `{{ repeat 200000 "[" }}`, want: errNesting},
	{name: "alias bomb", template: "a0: &a0 x{{ range 40 }}\na{{ add1 . }}: &a{{ add1 . }} [*a{{ . }}, *a{{ . }}]{{ end }}", want: errAliases},
	{name: "aliases of a large value", template: `[&a !!binary {{ repeat 100000 "aaaa" }}{{ repeat 1000 ",*a" }}]`, want: errAliases},
	{name: "alias in itself", template: `&a [*a]`, want: errAliases},
	{name: "many objects", template: "{{ range 100000 }}" + tinyObject + "{{ end }}", want: errObjects, gradual: true},
	{name: "many objects in a list", template: `{{ range 1000 }}{{ "\n---\n" }}{apiVersion: v1, kind: List, items: [&a {apiVersion: v1, kind: A, metadata: {name: a}}{{ repeat 50 ",*a" }}]}{{ end }}`, want: errObjects, gradual: true},
	{name: "many values", template: "{{ range 100 }}" + tinyObject[:len(tinyObject)-1] + `, a: [{{ repeat 10000 "{}," }}]}{{ end }}`, want: errValues, gradual: true},
	{name: "discarded aliases", template: "{{ range 1000 }}" + tinyObject[:len(tinyObject)-1] + `, a: [&a [{{ repeat 1000 "1," }}]{{ repeat 20 ",*a" }}], a: 1}{{ end }}`, want: errValues, gradual: true},
	{name: "many empty documents", template: "{{ range 100000 }}\n---\nnull{{ end }}", want: errTasks, gradual: true},
}

func TestOversizedOutputIsRefused(t *testing.T) {
	for _, c := range oversized {
		t.Run(c.name, func(t *testing.T) {
			r := Compile(applying(t, c.template)).newRenderer(input(nil))
			if c.gradual {
				// BenchmarkOversized starts from zero.
				r.objects, r.uses = MaxObjects-100, MaxTasks-1000
				r.decoder = decoder{parsed: MaxValues - 50_000, values: MaxValues - 50_000}
			}
			if _, err := r.task("app", place{}); !errors.Is(err, c.want) {
				t.Errorf("got %v, want %v", err, c.want)
			}
		})
	}
}

func BenchmarkOversized(b *testing.B) {
	for _, c := range oversized {
		b.Run(c.name, func(b *testing.B) {
			p := Compile(applying(b, c.template))
			for b.Loop() {
				if _, err := p.Plan("deploy", input(nil)); !errors.Is(err, sandbox.ErrLimit) {
					b.Fatalf("got %v", err)
				}
			}
		})
	}
}

func TestLimitsReachTheCaller(t *testing.T) {
	bomb := "[&a " + strings.Repeat("1", 100_000) + strings.Repeat(",*a", 100) + "]"
	for template, given := range map[string]texts{`{{ until 9000000000 }}`: nil, "": {"LIST": bomb}} {
		p := Compile(applying(t, template))
		if _, err := p.Plan("deploy", input(given)); !errors.Is(err, sandbox.ErrLimit) {
			t.Errorf("got %v", err)
		}
		if _, complete := p.Rendered(input(given)); complete {
			t.Error("a render that was cut short counts as complete")
		}
	}
}

func TestAChildsParametersCountTowardsTheLimits(t *testing.T) {
	ov := version(t, `tasks: [{name: child, kind: KudoOperator, spec: {package: c, operatorVersion: "1", parameterFile: p.yaml}}]`,
		texts{"p.yaml": `P: [&a {{ repeat 10000 "a" }}{{ repeat 200 ",*a" }}]`})
	r := Compile(ov).newRenderer(input(nil))
	r.decoder.bytes = sandbox.MaxOutputBytes - 1<<20
	if _, err := r.task("child", place{}); !errors.Is(err, errValues) {
		t.Errorf("got %v", err)
	}
}

func TestTimeBacksTheLimitsUp(t *testing.T) {
	r := Compile(applying(t, "")).newRenderer(input(nil))
	r.started = r.started.Add(-2 * MaxDuration)
	if _, err := r.task("app", place{}); !errors.Is(err, errDuration) {
		t.Errorf("got %v", err)
	}
}

// configMaps renders n small objects, each from a template of its own.
func configMaps(t testing.TB, n int) func() {
	ov := applying(t, "")
	spec := &ov.Spec.Tasks[0].Spec
	spec.Resources = nil
	for i := range n {
		name := fmt.Sprint(i, ".yaml")
		spec.Resources = append(spec.Resources, name)
		ov.Spec.Templates[name] = configMap(fmt.Sprint("{{ .Name }}-", i), "  labels:\n    app: {{ .Name }}\ndata:\n  value: {{ .Params.P | quote }}\n  version: v{{ .AppVersion }}\n")
	}
	p, in := Compile(ov), input(texts{"P": "value"})
	render := func() {
		if plan, err := p.Plan("deploy", in); err != nil || len(firstTask(plan).Objects) != n {
			t.Fatal(err)
		}
	}
	render()
	return render
}

func TestAllocationsGrowLinearly(t *testing.T) {
	// The margin is for the race detector, which makes pools forget.
	if small, large := testing.AllocsPerRun(10, configMaps(t, 20)), testing.AllocsPerRun(2, configMaps(t, 400)); large > 30*small {
		t.Errorf("20 objects took %.0f allocations, and 400 took %.0f", small, large)
	}
}

func BenchmarkPlan(b *testing.B) {
	for _, n := range []int{4, 100, 1000, MaxObjects} {
		b.Run(fmt.Sprint(n, " objects"), func(b *testing.B) {
			render := configMaps(b, n)
			b.ReportAllocs()
			for b.Loop() {
				render()
			}
		})
	}
}
