package params

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	sigsyaml "sigs.k8s.io/yaml"

	kudo "planwright.dev/planwright/pkg/apis/kudo/v1beta1"
	"planwright.dev/planwright/pkg/yamldoc"
)

func TestParseFileGivesWhatWasTyped(t *testing.T) {
	for typed, want := range map[string]string{
		"1000000":                 "1000000",
		"1.10":                    "1.10",
		"1e3":                     "1e3",
		"007":                     "007",
		"12345678901234567890123": "12345678901234567890123",
		"yes":                     "yes",
		"2024-01-02":              "2024-01-02",
		"12:30":                   "12:30",
		"Grüße, 東京 🙂":             "Grüße, 東京 🙂",
		`""`:                      "",
		`"null"`:                  "null",
		"|\r\n  a\r\n  b":         "a\nb\n",
		"[]":                      "[]\n",
		"[b, 1000000, '1', 'no']": "- b\n- 1000000\n- \"1\"\n- \"no\"\n",
		"{z: [1], a: {c: ~}}":     "a:\n  c: null\nz:\n- 1\n",
	} {
		got, err := ParseFile([]byte("\ufeffNAME: " + typed + "\r\n"))
		if diff := cmp.Diff(map[string]string{"NAME": want}, got); err != nil || diff != "" {
			t.Errorf("%s: %v (-want +got):\n%s", typed, err, diff)
		}
	}
}

func TestParseFileRefuses(t *testing.T) {
	for text, want := range map[string]string{
		"A=hunter2\n":           "line 1: a parameter file must be a YAML map",
		"A:hunter2\n":           "with a space after each colon",
		"- hunter2\n":           "must be a YAML map",
		"A: 1\nB:\n":            `line 2: parameter "B" has a null value`,
		"A: #hunter2\n":         "quote one that starts with #",
		"A: 1\n\"\": hunter2\n": "line 2: a parameter has no name",
	} {
		if _, err := ParseFile([]byte(text)); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q: error = %v, want %q", text, err, want)
		}
	}
}

func TestSettleChangesOnlySwitches(t *testing.T) {
	spec := &kudo.OperatorVersionSpec{
		Parameters: []kudo.Parameter{{Name: "typed", Type: kudo.BooleanType}, {Name: "country", Type: kudo.StringType}},
		Tasks:      []kudo.Task{{Kind: kudo.ToggleTask, Spec: kudo.TaskSpec{Parameter: "toggled"}}},
		Templates: map[string]string{"a.yaml": `{{ if eq .Params.left "true" }}{{ else if ne "false" $.Params.right }}{{ end }}
			{{ .Params.piped | eq "true" }} {{ eq .Params.country "NO" }}`},
	}
	for name, want := range map[string]string{"typed": "false", "toggled": "false", "left": "false", "right": "false", "piped": "false", "country": "NO", "unknown": "NO"} {
		if got := SwitchesOf(spec).Settle(name, "NO"); got != want {
			t.Errorf("%s = %q, want %q", name, got, want)
		}
	}
	if got := SwitchesOf(spec).Settle("typed", "maybe"); got != "maybe" {
		t.Errorf("a word that is no boolean became %q", got)
	}
}

func TestSurprises(t *testing.T) {
	document, err := yamldoc.Parse([]byte("- 1.10\n- '1.10'\n- {a: no}\n- true\n- 010\n- 10\n"), MaxFileBytes)
	if err != nil {
		t.Fatal(err)
	}
	var lines []int
	for _, surprise := range Surprises(document.Root) {
		lines = append(lines, surprise.Line)
	}
	if diff := cmp.Diff([]int{1, 3, 5}, lines); diff != "" {
		t.Errorf("lines (-want +got):\n%s", diff)
	}
}

// FuzzText checks that Kubernetes' YAML reads a quoted item back as the same text.
func FuzzText(f *testing.F) {
	for _, seed := range []string{"", "yes", "1.10", " a\n b", "<<", "1_000", "12:30", "~", "a\u2028b", "0o17"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, item string) {
		item = strings.ToValidUTF8(item, "")
		values, err := ParseFile(fmt.Appendf(nil, "A: [%+q]", item))
		if err != nil {
			t.Fatal(err)
		}
		var got []any
		if err := sigsyaml.Unmarshal([]byte(values["A"]), &got); err != nil || !cmp.Equal(got, []any{item}) {
			t.Errorf("%q was stored as %q and read as %#v, %v", item, values["A"], got, err)
		}
	})
}
