// Package redact hides secret values: in messages, and in what the CLI prints or saves.
package redact

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"

	"planwright.dev/planwright/internal/nested"
	kudo "planwright.dev/planwright/pkg/apis/kudo/v1beta1"
)

// A shorter value, such as 1, occurs by chance all over a manifest, and masking
// it there would give it away. It is hidden only where it is a whole value.
const shortestWithinText = 4

// spellings returns the forms in which a value may turn up in a text.
func spellings(value string) []string {
	var forms []string
	for _, form := range []string{value, strings.TrimSpace(value)} {
		quoted := strconv.Quote(form)
		forms = append(forms, form, quoted[1:len(quoted)-1],
			base64.StdEncoding.EncodeToString([]byte(form)), base64.RawStdEncoding.EncodeToString([]byte(form)))
	}
	return forms
}

// linesOf returns a value's lines. A template may indent them, and a log has them one at a time.
func linesOf(value string) []string {
	var lines []string
	for line := range strings.Lines(value) {
		if line = strings.TrimSpace(line); len(line) >= shortestWithinText {
			lines = append(lines, line)
		}
	}
	return lines
}

// NewReplacer replaces each text with its mask. Of two that start at one place, it takes the longer.
// It leaves texts alone that are short enough to occur by chance.
func NewReplacer(masks map[string]string) *strings.Replacer {
	var pairs []string
	for _, text := range slices.SortedFunc(maps.Keys(masks), func(a, b string) int { return cmp.Or(len(b)-len(a), cmp.Compare(a, b)) }) {
		if len(text) >= shortestWithinText {
			pairs = append(pairs, text, masks[text])
		}
	}
	return strings.NewReplacer(pairs...)
}

// Leaves returns the scalars in a value that may be a list or a map, at any depth.
func Leaves(value any) []any {
	var leaves []any
	switch v := value.(type) {
	case map[string]any:
		for _, item := range v {
			leaves = append(leaves, Leaves(item)...)
		}
	case []any:
		for _, item := range v {
			leaves = append(leaves, Leaves(item)...)
		}
	default:
		return []any{v}
	}
	return leaves
}

// Message replaces each of the values in a message with a mask.
func Message(message, mask string, values []string) string {
	if len(values) == 0 {
		return message
	}
	masks := map[string]string{}
	for _, value := range values {
		if strings.TrimSpace(value) == "" {
			continue
		}
		for _, form := range append(spellings(value), linesOf(value)...) {
			if masks[form] = mask; len(form) < shortestWithinText {
				message = strings.ReplaceAll(message, `"`+form+`"`, mask)
			}
		}
	}
	return NewReplacer(masks).Replace(message)
}

// Masker hides every value of a Secret, and a set of known values anywhere else. Each value becomes a
// numbered mask, the same one wherever it occurs. So a diff still shows that a value changes, and
// nothing about the value itself. It is safe for concurrent use.
type Masker struct {
	known    map[string]string
	replacer *strings.Replacer

	mu    sync.Mutex
	masks map[string]string
}

// New returns a Masker that knows the given values, and their base64 forms.
func New(values ...string) *Masker {
	m := &Masker{known: map[string]string{}, masks: map[string]string{}}
	for _, value := range values {
		if strings.TrimSpace(value) == "" {
			continue
		}
		mask := m.mask(value)
		for _, form := range spellings(value) {
			m.known[form] = mask
		}
		for _, line := range linesOf(value) {
			m.known[line] = m.mask(line)
		}
	}
	m.replacer = NewReplacer(m.known)
	return m
}

func (m *Masker) mask(value string) string {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.masks[value] == "" {
		m.masks[value] = fmt.Sprintf("(hidden %d)", len(m.masks)+1)
	}
	return m.masks[value]
}

// Text hides the known values in a text.
func (m *Masker) Text(text string) string {
	if mask, ok := m.known[text]; ok {
		return mask
	}
	return m.replacer.Replace(text)
}

// Object returns a copy of an object that is safe to show. It lacks the managed
// fields, and the annotations in which other tools keep a copy of the object.
func (m *Masker) Object(object map[string]any) map[string]any {
	shown := m.value(object).(map[string]any)
	delete(nested.Map(shown, "metadata"), "managedFields")
	annotations := nested.Map(shown, "metadata", "annotations")
	delete(annotations, corev1.LastAppliedConfigAnnotation)
	delete(annotations, kudo.LastAppliedAnnotation)
	if object["kind"] == "Secret" && object["apiVersion"] == "v1" {
		delete(shown, "stringData")
		shown["data"] = m.secretData(object)
	}
	return shown
}

// secretData merges stringData into data, as the server does, so that both spellings of a value get one mask.
func (m *Masker) secretData(secret map[string]any) map[string]any {
	masked := map[string]any{}
	for _, field := range []string{"data", "stringData"} {
		entries := nested.Map(secret, field)
		for _, key := range slices.Sorted(maps.Keys(entries)) {
			value := fmt.Sprint(cmp.Or(entries[key], any("")))
			if decoded, err := base64.StdEncoding.DecodeString(value); err == nil && field == "data" {
				value = string(decoded)
			}
			masked[key] = m.mask(value)
		}
	}
	return masked
}

func (m *Masker) value(value any) any {
	switch v := value.(type) {
	case map[string]any:
		masked := make(map[string]any, len(v))
		for key, child := range v {
			masked[m.replacer.Replace(key)] = m.value(child)
		}
		return masked
	case []any:
		masked := make([]any, len(v))
		for i, item := range v {
			masked[i] = m.value(item)
		}
		return masked
	case string:
		return m.Text(v)
	case int64:
		// A template that does not quote a secret of digits makes a number of it.
		if mask, ok := m.known[fmt.Sprint(v)]; ok && len(fmt.Sprint(v)) >= shortestWithinText {
			return mask
		}
	}
	return value
}
