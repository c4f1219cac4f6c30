package sandbox

import (
	"errors"
	"maps"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestOnce(t *testing.T) {
	type values = map[string]string
	for _, c := range []struct {
		name, text, want string
		stored, added    values
	}{
		{name: "the first value wins", text: `{{ once "k" "a" }}{{ once "k" "b" }}`, want: "aa", added: values{"k": "a"}},
		{name: "piped", text: `{{ "a" | upper | once "k" | lower }}`, want: "a", added: values{"k": "A"}},
		{name: "nested", text: `{{ once "a" (print (once "b" 1) 2) }}`, want: "12", added: values{"a": "12", "b": "1"}},
		{name: "stored, so not evaluated", text: `{{ once "k" (fail "evaluated") }}`, stored: values{"k": "s"}, want: "s"},
		{name: "stored empty", text: `[{{ once "k" "new" }}]`, stored: values{"k": ""}, want: "[]"},
		{name: "false is a value", text: `{{ once "k" false }}{{ once "k" true }}`, want: "falsefalse", added: values{"k": "false"}},
	} {
		t.Run(c.name, func(t *testing.T) {
			once := &Once{Stored: maps.Clone(c.stored)}
			if got := mustRun(t, &Session{Once: once}, c.text); got != c.want {
				t.Errorf("got %q, want %q", got, c.want)
			}
			if diff := cmp.Diff(&Once{Stored: c.stored, New: c.added}, &Once{Stored: once.Stored, New: once.New}, cmp.AllowUnexported(Once{})); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestOnceKeepsAnAuthorityThatStillSigns(t *testing.T) {
	const text = `{{ $ca := once "ca" (genCAWithKey "ca" 1 (genPrivateKey "ecdsa")) }}{{ $ca.Cert }}{{ $ca.Key }}|` +
		`{{ (genSignedCertWithKey "db" nil nil 1 $ca (genPrivateKey "ecdsa")).Cert }}`
	first := &Once{}
	before, _, _ := strings.Cut(mustRun(t, &Session{Once: first}, text), "|")
	after, signed, _ := strings.Cut(mustRun(t, &Session{Once: &Once{Stored: first.New}}, text), "|")
	if before != after || !strings.Contains(after, "PRIVATE KEY") || !strings.HasPrefix(signed, "-----BEGIN CERTIFICATE") {
		t.Errorf("first %q, then %q, which signed %q", before, after, signed)
	}
}

func TestOnceRefusals(t *testing.T) {
	if _, err := run(new(Session), `{{ once "k" 1 }}`, nil); err == nil || !strings.Contains(err.Error(), "not available here") {
		t.Errorf("without a store: got %v", err)
	}
	nearlyFull := &Once{Stored: map[string]string{"old": strings.Repeat("x", MaxOnceBytes-10)}}
	if _, err := run(&Session{Once: nearlyFull}, `{{ once "k" "0123456789" }}`, nil); !errors.Is(err, ErrLimit) {
		t.Errorf("past the limit: got %v", err)
	}
}

func TestRandomValuesRepeatOnlyWithinASession(t *testing.T) {
	template, err := ParseForSession("t", `{{ once . (randAlpha 20) }} {{ randAlpha 20 }} {{ randAlpha 20 }}`)
	if err != nil {
		t.Fatal(err)
	}
	draw := func(s *Session, key string) []string {
		text, err := s.Execute(template, key)
		if err != nil {
			t.Fatal(err)
		}
		return strings.Fields(text)
	}
	session := &Session{Once: &Once{}}
	first := draw(session, "a")
	if first[0] == first[1] || first[1] == first[2] {
		t.Errorf("two calls gave one value: %q", first)
	}
	if diff := cmp.Diff(first, draw(session, "a")); diff != "" {
		t.Errorf("the second execution differs:\n%s", diff)
	}
	if other := draw(session, "b"); other[0] == first[0] {
		t.Errorf("two keys got the same password, %q", first[0])
	}
	if other := draw(&Session{Once: &Once{}}, "a"); other[1] == first[1] {
		t.Errorf("two sessions drew %q", first[1])
	}
}
