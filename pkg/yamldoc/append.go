package yamldoc

import (
	"bytes"
	"encoding/json"
	"errors"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Append adds to the list or the map under a top-level key, which need not exist yet.
// more is a slice or a map, written by its JSON tags. The file's own lines stay
// as they are, comments and all, which parsing and encoding it would not ensure.
func Append(content []byte, key string, more any) ([]byte, error) {
	text, err := Text(content)
	if err != nil {
		return nil, err
	}
	text = []byte(endLine(string(text)))
	before, err := Parse(text, len(text))
	if err != nil {
		return nil, err
	}
	addition, count, err := blockLines(more)
	if err != nil {
		return nil, err
	}
	lines, at, indent := makeRoom(slices.Collect(strings.Lines(string(text))), before, key)
	for i := range addition {
		addition[i] = indent + addition[i]
	}
	edited := []byte(strings.Join(slices.Insert(lines, at, addition...), ""))

	old := before.Top().Key(key)
	if after, err := Parse(edited, len(edited)); err != nil || size(after.Top().Key(key)) != size(old)+count || !extends(after.Root, before.Root, old.Node) {
		return nil, Problemf(old.Line, "cannot add to %s as it is written; give each of its items its own lines, or edit the file by hand", key)
	}
	if bytes.Contains(content, []byte("\r\n")) {
		edited = bytes.ReplaceAll(edited, []byte("\n"), []byte("\r\n"))
	}
	return edited, nil
}

// extends reports whether a tree holds everything of an earlier one, of which only the node grown was to change.
func extends(after, before, grown *yaml.Node) bool {
	if IsNull(before) && (before == grown || grown == nil) {
		return true
	}
	return after.Kind == before.Kind && after.Value == before.Value && len(after.Content) >= len(before.Content) &&
		slices.EqualFunc(after.Content[:len(before.Content)], before.Content, func(a, b *yaml.Node) bool { return extends(a, b, grown) })
}

var emptyValue = regexp.MustCompile(`:\s*(\[\s*\]|\{\s*\}|null|~)`)

// makeRoom returns the lines with the key ready to take more, the index to insert at, and the indentation to use.
func makeRoom(lines []string, document *Document, key string) (edited []string, at int, indent string) {
	place := document.Top().Key(key)
	if place.Node == nil {
		return append(lines, key+":\n"), len(lines) + 1, "  "
	}
	if size(place) == 0 {
		lines[place.Line-1] = emptyValue.ReplaceAllString(lines[place.Line-1], ":")
		return lines, place.Line, "  "
	}
	at = len(lines)
	for next := range Entries(document.Root) {
		if next.Line > place.Line {
			at = min(at, next.Line-1)
		}
	}
	// Comments in the first column, and the gap before them, introduce the next key.
	for at > place.Line && (strings.TrimSpace(lines[at-1]) == "" || lines[at-1][0] == '#') {
		at--
	}
	for _, line := range lines[place.Line:at] {
		if rest := strings.TrimLeft(line, " "); rest != "\n" && rest[0] != '#' {
			return lines, at, line[:len(line)-len(rest)]
		}
	}
	return lines, at, "  "
}

// blockLines writes a value in block style, with a struct's fields in their own order.
func blockLines(value any) (lines []string, count int, err error) {
	flow, err := json.Marshal(value)
	if err != nil {
		return nil, 0, err
	}
	document, err := Parse(flow, len(flow))
	if err != nil {
		return nil, 0, err
	}
	var text strings.Builder
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	if err := errors.Join(encoder.Encode(Unstyled(document.Root)), encoder.Close()); err != nil {
		return nil, 0, err
	}
	return slices.Collect(strings.Lines(text.String())), size(document.Top()), nil
}

func size(p Place) int {
	if p.Node == nil {
		return 0
	}
	return len(p.Node.Content)
}

func endLine(text string) string {
	if text == "" || strings.HasSuffix(text, "\n") {
		return text
	}
	return text + "\n"
}
