package redact

import (
	"strings"
	"testing"

	"sigs.k8s.io/yaml"
)

func TestText(t *testing.T) {
	m := New("hunter2", "hunter2-and-more", "7", "", "first line\nsecond line\n")
	for text, want := range map[string]string{
		"postgres://app:hunter2@db": "postgres://app:(hidden 1)@db",
		"aHVudGVyMg==":              "(hidden 1)",
		"x hunter2-and-more":        "x (hidden 2)",
		"7":                         "(hidden 3)",
		"postgres:17":               "postgres:17",
		"  second line":             "  (hidden 6)",
		"":                          "",
	} {
		if got := m.Text(text); got != want {
			t.Errorf("Text(%q) = %q, want %q", text, got, want)
		}
	}
}

func TestObject(t *testing.T) {
	secret := map[string]any{
		"apiVersion": "v1", "kind": "Secret",
		"metadata": map[string]any{
			"annotations":   map[string]any{"kubectl.kubernetes.io/last-applied-configuration": "same", "url": "db?pin=123456"},
			"managedFields": []any{},
		},
		"pins":       []any{int64(123456), int64(3)},
		"data":       map[string]any{"a": "c2FtZQ==", "b": "not base64"},
		"stringData": map[string]any{"c": "same", "d": map[string]any{"nested": "value"}},
	}
	text, err := yaml.Marshal(New("123456").Object(secret))
	if err != nil {
		t.Fatal(err)
	}
	want := `
apiVersion: v1
data:
  a: (hidden 2)
  b: (hidden 3)
  c: (hidden 2)
  d: (hidden 4)
kind: Secret
metadata:
  annotations:
    url: db?pin=(hidden 1)
pins:
- (hidden 1)
- 3
`
	if string(text) != strings.TrimPrefix(want, "\n") {
		t.Errorf("got:\n%s", text)
	}
	if secret["stringData"] == nil || secret["metadata"].(map[string]any)["managedFields"] == nil {
		t.Error("the argument was modified")
	}
}

func TestMessage(t *testing.T) {
	for _, test := range []struct{ value, message, want string }{
		{"hunter2\n", `got hunter2, "hunter2\n", aHVudGVyMgo= and aHVudGVyMg`, `got ***, "***", *** and ***`},
		{"first line\n  second line", "it says first line second line", "it says *** ***"},
		{"on", `only "on" is gone`, "only *** is gone"},
		{" ", "a blank hides nothing", "a blank hides nothing"},
	} {
		if got := Message(test.message, "***", []string{test.value}); got != test.want {
			t.Errorf("hiding %q: got %q, want %q", test.value, got, test.want)
		}
	}
}
