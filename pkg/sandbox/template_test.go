package sandbox

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"sync"
	"testing"
	"text/template"

	"github.com/google/go-cmp/cmp"
)

const secret = "hunter2-secret"

func sampleData() map[string]any {
	return map[string]any{
		"Text": "a b", "Secret": secret, "Nil": nil, "Float": 2.0, "Big": Whole(1000000),
		"List": []any{"b", "a", nil}, "Words": []string{"b", "a"},
		"Dict": map[string]any{"k": "v", "inner": map[string]any{"password": secret}},
	}
}

func run(s *Session, text string, data any) (string, error) {
	t, err := ParseForSession("t.yaml", text)
	if err != nil {
		return "", err
	}
	return s.Execute(t, data)
}

func mustRun(t *testing.T, s *Session, text string) string {
	t.Helper()
	got, err := run(s, text, sampleData())
	if err != nil {
		t.Fatalf("%s: %v", text, err)
	}
	return got
}

// language uses each construct that instrument rewrites.
var language = []string{
	`plain {{ .Text }} {{- /* comment */ -}} {{ .Nil }} {{ .List }} {{ .Dict.inner }} {{ 1.5 }} {{ 'a' }}`,
	`{{ $x := .Text }}{{ $x = printf "%s!" $x }}{{ $x }}{{ $.Text | len }}`,
	`{{ if .Nil }}a{{ else if eq .Text "x" "a b" }}b{{ else }}c{{ end }}`,
	`{{ with .Nil }}a{{ else with .Dict }}{{ .k }}{{ end }}`,
	`{{ range $i, $v := .List }}{{ if eq $i 0 }}{{ continue }}{{ end }}{{ $v }}{{ break }}{{ end }}`,
	`{{ range $k, $v := .Dict }}{{ $k }}{{ end }}{{ range .Nil }}a{{ else }}none{{ end }}{{ range 3 }}{{ . }}{{ end }}`,
	`{{ define "n" }}{{ if . }}{{ first . }}{{ template "n" rest . }}{{ end }}{{ end }}{{ template "n" .Words }}`,
	`{{ block "b" .Text }}[{{ . }}]{{ end }}`,
	`{{ index .Dict "inner" "password" | len }} {{ index .Dict "absent" }} {{ "k" | index .Dict }}`,
	`{{ eq .Nil nil }} {{ .Float | lt 1.0 }} {{ ne .Text .Secret }} {{ and .Nil (fail "unreached") }} {{ or .Nil 0 "x" }}`,
	`{{ (semver "1.2.3").Major }} {{ (semver "1.2.3").Compare (semver "1.3.0") }} {{ (toDate "2006" "2020").Year }}`,
	`{{ default "d" .Nil }} {{ list 1 nil | toJson }} {{ .Nil | quote }} {{ print }} {{ "<" | html }} {{ not .List }}`,
	`{{ .Absent }}`, `{{ .Nil.x }}`, `{{ eq .Text 1 }}`, `{{ nil }}`, `{{ .Text 1 }}`, `{{ template "absent" }}`,
}

// samePlainResult compares the sandbox with text/template, given the same functions.
func samePlainResult(t *testing.T, text, got string, err error) {
	t.Helper()
	var want strings.Builder
	plain, wantErr := template.New("t.yaml").Option("missingkey=error").Funcs(library()).Parse(text)
	if wantErr == nil {
		wantErr = plain.Execute(&want, sampleData())
	}
	if (err == nil) != (wantErr == nil) || err == nil && got != want.String() {
		t.Errorf("%s\ngot  %q, %v\nwant %q, %v", text, got, err, want.String(), wantErr)
	}
}

func TestChecksDoNotChangeResults(t *testing.T) {
	for _, text := range language {
		got, err := run(new(Session), text, sampleData())
		samePlainResult(t, text, got, err)
	}
}

func FuzzTemplate(f *testing.F) {
	for _, text := range language {
		f.Add(text)
	}
	f.Add(`{{ randAlpha 3 | once "k" }}{{ regexReplaceAll "a+" .Text "$0" }}{{ printf "%5[1]v" .List }}`)
	f.Fuzz(func(t *testing.T, text string) {
		_, err := run(&Session{Once: &Once{}, steps: MaxSteps - 20_000}, text, sampleData())
		if err == nil {
			return
		}
		if _, ok := errors.AsType[*Error](err); !ok {
			t.Fatalf("got a %T, want an *Error", err)
		}
		if strings.Contains(err.Error(), secret) && !strings.Contains(text, secret) && !errors.As(err, new(Failure)) {
			t.Fatalf("the error quotes data: %v", err)
		}
	})
}

func TestFunctions(t *testing.T) {
	for text, want := range map[string]string{
		`{{ toYaml (dict "b" (list 1 "true") "a" nil) }}`:                                                       "a: null\nb:\n- 1\n- \"true\"\n",
		`{{ repeat 40 "ab " | trim | toYaml | splitList "\n" | len }}`:                                          "2",
		`{{ keys (dict "c" 1 "a" 2 "b" 3) }}{{ values (dict "b" 1 "a" 2) }}`:                                    "[a b c][2 1]",
		`{{ .Big }} {{ toJson .Big }} {{ add .Big 1 }} {{ gt .Big 1.0 }} {{ mulf .Big 0.5 }} {{ toYaml .Big }}`: "1000000 1000000 1000001 true 500000 1000000\n",

		// Sprig 3 gives something else for each of these.
		`{{ int "010" }} {{ add "08" 1 }} {{ int64 "0x10" }} {{ max "09" 1 }} {{ slice (until 10) "08" }}`: "10 9 0 9 [8 9]",
		`{{ camelcase "NoHTTPS_port" }}`: "NohttpsPort",
		`{{ mergeOverwrite (dict "a" 1 "b" "x" "d" (dict "x" 1)) (dict "a" 2 "b" "" "d" (dict "x" 0 "y" 2)) }}`: "map[a:2 b:x d:map[x:1 y:2]]",
		`{{ merge (dict "a" 1 "b" "") (dict "a" 2 "b" "x" "c" false) }}`:                                        "map[a:1 b:x]",
		`{{ semverCompare ">1.2" "1.2.3" }} {{ semverCompare "^0.2.3" "0.3.0" }}`:                               "true true",

		`{{ mustMergeOverwrite (dict "a" true) (dict "a" false) }} {{ fromJson "[1]" }} {{ dig "k" "" .Dict }}`: "map[a:false] [1] v",
		`{{ $d := dict "a" 1 }}{{ merge $d (dict "self" $d) }}`:                                                 "map[a:1 self:map[a:1]]",
	} {
		if got := mustRun(t, new(Session), text); got != want {
			t.Errorf("%s\ngot  %q\nwant %q", text, got, want)
		}
	}
}

func TestNoWayOut(t *testing.T) {
	for name := range strings.FieldsSeq("env expandenv getHostByName base dir clean ext isAbs osBase osDir osClean osExt osIsAbs _step _leave _once") {
		_, err := ParseForSession("t", "{{ "+name+` "x" }}`)
		if want := fmt.Sprintf("function %q not defined", name); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
	// A new release of Sprig may add one.
	if got := len(library()); got != 205 {
		t.Errorf("there are %d functions; check that the new ones reach no environment, file or network, and have a forecast", got)
	}
}

func TestEveryForecastHasItsFunction(t *testing.T) {
	for names := range forecasts {
		for name := range strings.FieldsSeq(names) {
			if functions()[name].forecast == nil {
				t.Errorf("there is no function %q", name)
			}
		}
	}
}

func TestDataIsNeverChanged(t *testing.T) {
	for _, text := range []string{
		`{{ set .Dict.inner "a" 1 }}`, `{{ unset . "Text" }}`, `{{ sortAlpha .Words }}`,
		`{{ merge .Dict (dict "a" 1) }}`, `{{ mustMergeOverwrite .Dict (dict "k" 1) }}`, `{{ append (slice .List 0 1) 1 }}`,
	} {
		data := sampleData()
		if _, err := run(new(Session), text, data); err != nil {
			t.Errorf("%s: %v", text, err)
		}
		if diff := cmp.Diff(sampleData(), data); diff != "" {
			t.Errorf("%s changed its data:\n%s", text, diff)
		}
	}
}

var hookName = regexp.MustCompile(`\b_(step|enter|leave|read|made|once)\b`)

func TestErrorsGiveTheLineAndNoValue(t *testing.T) {
	for action, want := range map[string]string{
		`{{ .Dict.absent }}`:                   `at <.Dict.absent>: map has no entry for key "absent"`,
		`{{ eq .Dict.absent 1 }}`:              `at <.Dict.absent>: map has no entry`,
		`{{ if }}`:                             "missing value for if",
		`{{ nope }}`:                           `function "nope" not defined`,
		`{{ range .Secret }}{{ end }}`:         "range needs a list",
		`{{ range $i, $v := 3 }}{{ end }}`:     "takes one variable",
		`{{ eq .Dict .Dict }}`:                 "use deepEqual",
		`{{ ne .Dict .Dict }}`:                 "use deepEqual",
		`{{ eq .Dict .List }}`:                 "use deepEqual",
		`{{ lt .Secret 1 }}`:                   "incompatible types",
		`{{ upper (eq .Text .Secret) }}`:       "expected string",
		`{{ (index .Dict .Text).a.b }}`:        "nil data",
		`{{ repeat .Secret "a" }}`:             "expected int",
		`{{ semver .Secret }}`:                 "error calling semver: an argument is malformed",
		`{{ semverCompare .Secret "1" }}`:      "must be a constraint",
		`{{ semverCompare "1" .Secret }}`:      "must be a version",
		`{{ mustToDate "2006" .Secret }}`:      "error calling mustToDate",
		`{{ regexFind (cat .Secret "(") "" }}`: "error calling regexFind",
		`{{ urlParse (cat ":" .Secret) }}`:     "error calling urlParse",
		`{{ first .Secret }}`:                  "Cannot find first on type string",
		`{{ div 1 0 }}`:                        "divide by zero",
		`{{ fail "too few brokers" }}`:         "too few brokers",
		`{{ once "k" }}`:                       "once takes a key and a value",
		`{{ print once }}`:                     "once takes a key and a value",
		`{{ once "k" .Dict }}`:                 "error calling once: the value must be text",
		`{{ once (cat .Secret "/") 1 }}`:       "the key must be",
	} {
		_, err := run(&Session{Once: &Once{}}, "one\ntwo\n"+action+"\nfour", sampleData())
		got := fmt.Sprint(err)
		if !strings.HasPrefix(got, "template t.yaml:3: ") || !strings.Contains(got, want) || strings.Contains(got, secret) || hookName.MatchString(got) {
			t.Errorf("%s\ngot  %s\nwant line 3 and %s", action, got, want)
		}
	}
}

func TestSetIncludesAndExtraFunctions(t *testing.T) {
	set, err := ParseSet(map[string]string{"a": `<{{ template "b" . }}>`, "b": "\n{{ check . }}"}, template.FuncMap{
		"check": func(ok bool) (string, error) {
			if !ok {
				return "", errors.New("not ok")
			}
			return "ok", nil
		},
	})
	if err != nil {
		t.Fatal(err)
	}
	if got, err := set.Lookup("a").Execute(true); got != "<\nok>" || err != nil {
		t.Errorf("got %q, %v", got, err)
	}
	if _, err := set.Lookup("a").Execute(false); fmt.Sprint(err) != "template b:2: error calling check: not ok" {
		t.Errorf("got %v", err)
	}
}

func TestConcurrentExecutionsKeepApart(t *testing.T) {
	shared, err := ParseForSession("t", `{{ range 50 }}{{ once "k" $ }}{{ end }}`)
	if err != nil {
		t.Fatal(err)
	}
	var group sync.WaitGroup
	for i := range 16 {
		group.Go(func() {
			got, err := (&Session{Once: &Once{}}).Execute(shared, i)
			if err != nil || got != strings.Repeat(fmt.Sprint(i), 50) {
				t.Errorf("execution %d gave %q, %v", i, got, err)
			}
		})
	}
	group.Wait()
}
