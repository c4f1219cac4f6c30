package yamldoc

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
)

const testLimit = 1 << 20

func mustParse(t *testing.T, text string) *Document {
	t.Helper()
	document, err := Parse([]byte(text), testLimit)
	if err != nil {
		t.Fatal(err)
	}
	return document
}

func decodeMap(t *testing.T, text string) map[string]map[string]string {
	t.Helper()
	var got map[string]map[string]string
	if problems := mustParse(t, text).Decode(&got); len(problems) > 0 {
		t.Fatal(problems)
	}
	return got
}

func TestScalarsKeepTheirSpellingHoweverTheFileIsSaved(t *testing.T) {
	const clean = "m:\n  big: 1000000\n  version: 1.10\n  word: yes\n  day: 2024-01-02\n  mode: 0755\n  city: Zürich 東京\n  text: |\n    a\n    b\n"
	want := map[string]string{"big": "1000000", "version": "1.10", "word": "yes", "day": "2024-01-02", "mode": "0755", "city": "Zürich 東京", "text": "a\nb\n"}
	crlf := strings.ReplaceAll(clean, "\n", "\r\n")
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(crlf)
	if err != nil {
		t.Fatal(err)
	}
	for name, text := range map[string]string{
		"clean": clean, "CRLF": crlf, "BOM": "\ufeff" + clean, "UTF-16": utf16, "markers": "# title\n---\n" + clean + "---\n",
	} {
		if diff := cmp.Diff(want, decodeMap(t, text)["m"]); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}

func TestAliasesMergesAndRepeatsAreSettled(t *testing.T) {
	const text = "a: &a {x: 1, y: 1}\nb: *a\nc:\n  y: 2\n  <<: [*a]\n  y: 3\n"
	want := map[string]map[string]string{"a": {"x": "1", "y": "1"}, "b": {"x": "1", "y": "1"}, "c": {"x": "1", "y": "3"}}
	if diff := cmp.Diff(want, decodeMap(t, text)); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
	if got, want := fmt.Sprint(mustParse(t, text).Notes), `[line 6: key "y" repeats line 4; the last one counts]`; got != want {
		t.Errorf("notes = %s, want %s", got, want)
	}
}

func aliasBomb() string {
	text := "a0: &a0 [x, x, x, x, x, x, x, x, x]\n"
	for i := 1; i < 30; i++ {
		text += fmt.Sprintf("a%d: &a%d [%s]\n", i, i, strings.Repeat(fmt.Sprintf("*a%d,", i-1), 9))
	}
	return text
}

func TestParseNamesTheCauseAndNeverTheValue(t *testing.T) {
	for _, tc := range []struct{ name, text, want string }{
		{"Latin-1", "a: 1\nb: hunter2\xfc\n", "line 2: the text is not UTF-8"},
		{"tab", "a:\n\tb: hunter2\n", "line 2: invalid YAML: found character that cannot start any token; indent with spaces"},
		{"colon in a value", "a: 1\nb: hunter2: x\n", "line 2: invalid YAML: mapping values are not allowed"},
		{"no-break space", "a: 1\nb:\u00a0hunter2\nc: 1\n", "line 2: invalid YAML: the line has a no-break space"},
		{"Markdown", "```yaml\na: hunter2\n```\n", "line 1: invalid YAML: the file starts with Markdown"},
		{"star", "a: 1\nb: *hunter2\n", "line 2: a value starts with *"},
		{"exclamation mark", "a: !hunter2\n", "line 1: a value starts with !"},
		{"template", "a: {{ hunter2 }}\n", "line 1: a key is a list or a map"},
		{"two documents", "a: 1\n---\nb: hunter2\n", "line 2: a second YAML document"},
		{"merged text", "<<: hunter2\n", "line 1: only maps can be merged"},
		{"alias bomb", aliasBomb(), "aliases expand past the limit"},
		{"alias of a long text", "a: &a " + strings.Repeat("x", 1<<19) + "\nb: [" + strings.Repeat("*a,", 9) + "]", "line 2: YAML aliases expand past the limit"},
		{"alias of itself", "a: &a [*a]\n", "nests deeper than the limit"},
		{"nesting", strings.Repeat("[", 200) + strings.Repeat("]", 200), "nests deeper than the limit"},
		{"many items", "[" + strings.Repeat("a,", MaxItems) + "]", "limit of 100000 lines and list items"},
		{"size", strings.Repeat("#", testLimit+1), "larger than the limit of 1 MiB"},
	} {
		_, err := Parse([]byte(tc.text), testLimit)
		if err == nil || !strings.Contains(err.Error(), tc.want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: error = %v, want %q", tc.name, err, tc.want)
		}
	}
}

type sample struct {
	Name  string     `json:"name,omitempty"`
	On    *bool      `json:"enabled,omitempty"`
	Count int        `json:"count,omitempty"`
	Items []sample   `json:"items,omitempty"`
	Raw   *yaml.Node `json:"raw,omitempty"`
}

func TestDecode(t *testing.T) {
	document := mustParse(t, "NAME: 1.10\nenabled: Yes\ncount: 3\nitems:\n- name: a\n  colour: red\n")
	var got sample
	if problems := document.Decode(&got); len(problems) > 0 {
		t.Fatal(problems)
	}
	if diff := cmp.Diff(sample{Name: "1.10", On: new(true), Count: 3, Items: []sample{{Name: "a"}}}, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
	if got, want := fmt.Sprint(document.Notes), `[line 6: unknown key "colour" is ignored]`; got != want {
		t.Errorf("notes = %s, want %s", got, want)
	}
}

func TestDecodeReportsEveryWrongShape(t *testing.T) {
	got := mustParse(t, "name: [a]\nenabled: maybe\ncount: 1.5\nitems:\n- text\n- items: text\n").Decode(&sample{})
	want := []*Problem{
		{1, "name must be text; put it in quotes"},
		{2, "enabled must be true or false"},
		{3, "count must be a whole number"},
		{5, "an item of items must be a map of `key: value` lines"},
		{6, "items must be a list"},
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestPlaceFallsBackToItsParent(t *testing.T) {
	items := mustParse(t, "a: 1\nitems:\n- name: x\n- count: 1\n  Name: y\n").Top().Key("items")
	got := []int{items.Index(1).Key("name").Line, items.Index(1).Key("none").Key("none").Line, items.Index(7).Line}
	if diff := cmp.Diff([]int{5, 4, 2}, got); diff != "" {
		t.Errorf("lines (-want +got):\n%s", diff)
	}
}

func TestAppend(t *testing.T) {
	for _, tc := range []struct{ name, before, after string }{
		{"empty file", "", "items:\n  - name: \"yes\"\n"},
		{"no such key, no final newline", "a: 1", "a: 1\nitems:\n  - name: \"yes\"\n"},
		{"empty list", "items: [] # none\nb: 2\n", "items: # none\n  - name: \"yes\"\nb: 2\n"},
		{"comments stay with their keys", "items:\n# first\n- name: a\n\n# about b\nb: 2\n", "items:\n# first\n- name: a\n- name: \"yes\"\n\n# about b\nb: 2\n"},
		{"CRLF", "items:\r\n    - name: a\r\n", "items:\r\n    - name: a\r\n    - name: \"yes\"\r\n"},
	} {
		got, err := Append([]byte(tc.before), "items", []sample{{Name: "yes"}})
		if err != nil || string(got) != tc.after {
			t.Errorf("%s: got %q, %v; want %q", tc.name, got, err, tc.after)
		}
	}
	if _, err := Append([]byte("items: [{name: a}]\n"), "items", []sample{{Name: "b"}}); err == nil || !strings.Contains(err.Error(), "edit the file by hand") {
		t.Errorf("appending to a list on one line: error = %v", err)
	}
}

// FuzzAppend also covers Parse and Decode: an addition either fails, or changes nothing else.
func FuzzAppend(f *testing.F) {
	for _, seed := range []string{"", "name: a\nitems:\n- name: b\ncount: 1\n", "items: []", "a: &a {name: x}\nitems:\n- *a\n- <<: *a\n", "items:\n- name: |+\n    a\n\n"} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, content []byte) {
		read := func(content []byte) (value sample, ok bool) {
			document, err := Parse(content, testLimit)
			return value, err == nil && len(document.Decode(&value)) == 0
		}
		content = append(content, '\n')
		want, ok := read(content)
		edited, err := Append(content, "items", []sample{{Name: "new"}})
		if !ok || err != nil {
			return
		}
		want.Items = append(want.Items, sample{Name: "new"})
		got, _ := read(edited)
		if diff := cmp.Diff(want, got, cmp.Comparer(func(_, _ *yaml.Node) bool { return true })); diff != "" {
			t.Errorf("%q became %q (-want +got):\n%s", content, edited, diff)
		}
	})
}
