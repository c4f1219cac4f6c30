package sandbox

import (
	"errors"
	"fmt"
	"strings"
	"testing"
)

const (
	megabyte = `{{ $m := repeat 1000000 "a" }}`
	cycle    = `{{ $d := dict }}{{ $_ := set $d "d" $d }}`
	// doubled is a list that takes little memory, and 2^60 values to write out.
	doubled = `{{ $l := list 1 }}{{ range 60 }}{{ $l = list $l $l }}{{ end }}`
)

// runaways must each be stopped by the given limit.
var runaways = []struct {
	name, text string
	want       error
	// gradual ones use their allowance up bit by bit.
	gradual bool
}{
	{name: "recursion", text: `{{ define "a" }}{{ template "a" }}{{ end }}{{ template "a" }}`, want: errDepth},
	{name: "nested blocks", text: strings.Repeat("{{ if 1 }}", 20_000) + strings.Repeat("{{ end }}", 20_000), want: errDepth},
	{name: "nested parentheses", text: "{{ " + strings.Repeat("(", 5000) + "1" + strings.Repeat(")", 5000) + " }}", want: errDepth},
	{name: "many actions", text: strings.Repeat("{{ 1 }}", MaxActions+1), want: errActions},
	{name: "repeat", text: `{{ repeat 9000000000000 "a" }}`, want: errValue},
	{name: "until", text: `{{ until 9000000000 }}`, want: errValue},
	{name: "untilStep that wraps", text: `{{ untilStep 9223372036854775800 9223372036854775807 10 }}`, want: errValue},
	{name: "seq", text: `{{ seq 9000000000 }}`, want: errValue},
	{name: "indent", text: `{{ indent 9000000000 "a" }}`, want: errValue},
	{name: "random text", text: `{{ randAlpha 9000000000 }}`, want: errValue},
	{name: "random bytes", text: `{{ randBytes 9000000000 }}`, want: errValue},
	{name: "printf width", text: `{{ printf "%999999v" (until 10000) }}`, want: errValue},
	{name: "printf index", text: megabyte + `{{ printf (repeat 10000 "%[1]s") $m }}`, want: errValue},
	{name: "replace", text: megabyte + `{{ replace "a" $m $m }}`, want: errValue},
	{name: "join", text: megabyte + `{{ join $m (until 10000) }}`, want: errValue},
	{name: "wrapWith", text: megabyte + `{{ wrapWith 1 $m $m }}`, want: errValue},
	{name: "split", text: megabyte + `{{ split "" $m }}`, want: errValue},
	{name: "regexp replacement", text: `{{ regexReplaceAll "" (repeat 50 "a") (repeat 1000000 "b") }}`, want: errValue},
	{name: "doubling text", text: `{{ $s := "a" }}{{ range 60 }}{{ $s = print $s $s }}{{ end }}`, want: errValue},
	{name: "doubling list", text: `{{ $l := until 1000 }}{{ $l = list $l }}{{ range 60 }}{{ $l = concat $l $l }}{{ end }}`, want: errValue},
	{name: "printing a doubled list", text: doubled + `{{ $l }}`, want: errValue},
	{name: "encoding a doubled list", text: doubled + `{{ toYaml $l }}`, want: errValue},
	{name: "encoding a long list", text: `{{ toYaml (until 400000) }}`, want: errValue},
	{name: "printing a cycle", text: cycle + `{{ $d }}`, want: errNesting},
	{name: "comparing a cycle", text: cycle + `{{ eq $d $d }}`, want: errNesting},
	{name: "copying a cycle", text: cycle + `{{ deepCopy $d }}`, want: errNesting},
	{name: "merging a cycle", text: cycle + `{{ merge $d $d }}`, want: errNesting},
	{name: "uniq", text: `{{ uniq (until 100000) }}`, want: errSteps},
	{name: "huge signing key", text: megabyte + `{{ genCAWithKey "a" 1 $m }}`, want: errSteps},

	{name: "endless loop", text: `{{ range 9000000000000 }}{{ end }}`, want: errSteps, gradual: true},
	{name: "nested loops", text: `{{ $l := until 1000 }}{{ range $l }}{{ range $l }}{{ range $l }}{{ add 1 . }}{{ end }}{{ end }}{{ end }}`, want: errSteps, gradual: true},
	{name: "branching recursion", text: `{{ define "a" }}{{ if . }}{{ template "a" sub . 1 }}{{ template "a" sub . 1 }}{{ end }}{{ end }}{{ template "a" 60 }}`, want: errSteps, gradual: true},
	{name: "quadratic regexp", text: `{{ regexFindAll "a(.*b)?" (repeat 100000 "a") -1 }}`, want: errSteps, gradual: true},
	{name: "keys in a loop", text: `{{ range 1000 }}{{ $_ := genCA "a" 1 }}{{ end }}`, want: errSteps, gradual: true},
	{name: "endless output", text: `{{ range 9000000000 }}` + strings.Repeat("a", 1000) + `{{ end }}`, want: errOutput, gradual: true},
	{name: "hoarding", text: `{{ $l := list }}{{ range 9000000 }}{{ $l = append $l (repeat 1000000 "a") }}{{ end }}`, want: errAllocated, gradual: true},
}

func TestRunawaysAreStopped(t *testing.T) {
	for _, c := range runaways {
		t.Run(c.name, func(t *testing.T) {
			session := &Session{}
			if c.gradual {
				// BenchmarkRunaways starts from zero.
				session = &Session{steps: MaxSteps - 100_000, output: MaxOutputBytes - 1<<20, allocated: MaxAllocatedBytes - 2<<20}
			}
			_, err := run(session, c.text, nil)
			if !errors.Is(err, ErrLimit) || !strings.HasSuffix(err.Error(), c.want.Error()) {
				t.Errorf("got %.200v, want %v", fmt.Sprint(err), c.want)
			}
		})
	}
}

func BenchmarkRunaways(b *testing.B) {
	for _, c := range runaways {
		b.Run(c.name, func(b *testing.B) {
			for b.Loop() {
				if _, err := run(new(Session), c.text, nil); !errors.Is(err, ErrLimit) {
					b.Fatalf("got %v", err)
				}
			}
		})
	}
}

func TestTimeBacksStepsUp(t *testing.T) {
	_, err := run(&Session{elapsed: MaxDuration + 1}, `a`, nil)
	if !errors.Is(err, ErrLimit) || !strings.HasSuffix(err.Error(), errDuration.Error()) {
		t.Errorf("got %v", err)
	}
}

func TestExecutionsOfASessionShareItsLimits(t *testing.T) {
	const loop = `{{ range 1000 }}{{ end }}`
	session := &Session{steps: MaxSteps - 8000}
	mustRun(t, session, loop)
	if _, err := run(session, loop, nil); !errors.Is(err, ErrLimit) {
		t.Errorf("got %v", err)
	}
}

func TestStepsGrowLinearly(t *testing.T) {
	const text = `{{ $seen := dict }}{{ range $i := until .N }}{{ $_ := set $seen (toString $i) $i }}` +
		`{{ if hasKey $seen "0" }}{{ index $seen "0" }}{{ get $seen "0" | default 1 }}{{ len $seen }}{{ end }}{{ end }}{{ toYaml $seen }}`
	steps := func(n int) int {
		session := new(Session)
		if _, err := run(session, text, map[string]any{"N": n}); err != nil {
			t.Fatal(err)
		}
		return session.steps
	}
	if small, large := steps(100), steps(1000); large > 11*small {
		t.Errorf("100 items took %d steps, and 1000 took %d", small, large)
	}
}
