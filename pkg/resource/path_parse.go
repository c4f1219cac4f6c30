package resource

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
)

// maxPathSteps bounds the work of expanding a path.
const maxPathSteps = 64

// parsePaths reads a list of paths that commas or line breaks separate.
func parsePaths(list string) ([]path, error) {
	var paths []path
	for _, written := range splitOutsideBrackets(list) {
		// A list under "|" is often typed with YAML's dashes.
		written = strings.TrimPrefix(strings.TrimSpace(written), "- ")
		if written == "" {
			continue
		}
		p, err := parsePath(written)
		if err != nil {
			return nil, fmt.Errorf("%q: %w; write a path such as spec.template.spec.containers[name=web].image", written, err)
		}
		paths = append(paths, p)
	}
	return paths, nil
}

func splitOutsideBrackets(list string) []string {
	var parts []string
	start, inside := 0, false
	for i, r := range list {
		switch {
		case r == '[' || r == ']':
			inside = r == '['
		case r == '\n' || r == ',' && !inside:
			parts = append(parts, list[start:i])
			start, inside = i+1, false
		}
	}
	return append(parts, list[start:])
}

// parsePath reads one path: dotted, as in a.b[name=c]["d.e"][0][*], which also
// covers what the API server prints, or a JSON pointer.
func parsePath(written string) (path, error) {
	parse := parseDotted
	if strings.HasPrefix(written, "/") {
		parse = parsePointer
	}
	p, err := parse(written)
	switch {
	case err != nil:
		return nil, err
	case len(p) == 0:
		return nil, errors.New("it names no field")
	case len(p) > maxPathSteps:
		return nil, fmt.Errorf("it has more than %d parts", maxPathSteps)
	}
	return p, nil
}

var pointerEscapes = strings.NewReplacer("~1", "/", "~0", "~")

func parsePointer(pointer string) (path, error) {
	var p path
	for field := range strings.SplitSeq(pointer[1:], "/") {
		if field == "" {
			return nil, errors.New("a field name is missing")
		}
		p = append(p, step{field: pointerEscapes.Replace(field)})
	}
	return p, nil
}

func parseDotted(written string) (path, error) {
	var p path
	rest := strings.TrimPrefix(written, "$.")
	for rest != "" {
		var s step
		var err error
		if rest[0] == '[' {
			s, rest, err = parseBrackets(rest[1:])
		} else {
			s, rest, err = parseField(strings.TrimPrefix(rest, "."))
		}
		if err != nil {
			return nil, err
		}
		p = append(p, s)
	}
	return p, nil
}

func parseField(input string) (step, string, error) {
	name, quoted, rest, err := parseWord(input, ".[] \t")
	switch {
	case err != nil:
		return step{}, "", err
	case name == "":
		return step{}, "", errors.New("a field name is missing")
	case rest != "" && rest[0] != '.' && rest[0] != '[':
		return step{}, "", fmt.Errorf("unexpected %q after %s", rest[0], name)
	case name == "*" && !quoted:
		return step{keys: map[string]any{}}, rest, nil
	}
	return step{field: name}, rest, nil
}

// parseBrackets reads what follows an opening bracket, through the closing one.
func parseBrackets(input string) (step, string, error) {
	word, quoted, rest, err := parseWord(input, "=]")
	if err != nil {
		return step{}, "", err
	}
	if strings.HasPrefix(rest, "=") {
		return parseKeys(input)
	}
	rest, closed := strings.CutPrefix(rest, "]")
	index, notIndex := strconv.ParseUint(word, 10, 31)
	switch {
	case !closed:
		return step{}, "", errors.New("a closing bracket is missing")
	case quoted:
		return step{field: word}, rest, nil
	case word == "*" || word == "":
		return step{keys: map[string]any{}}, rest, nil
	case notIndex == nil:
		return step{index: int(index), byIndex: true}, rest, nil
	}
	return step{field: word}, rest, nil
}

func parseKeys(input string) (step, string, error) {
	s := step{keys: map[string]any{}}
	for {
		key, rest, ok := strings.Cut(input, "=")
		if !ok || strings.ContainsAny(key, "?(@]") {
			return step{}, "", errors.New("a list item is selected by KEY=VALUE")
		}
		value, _, rest, err := parseWord(rest, ",]")
		if err != nil {
			return step{}, "", err
		}
		s.keys[strings.TrimSpace(key)] = value
		if rest, closed := strings.CutPrefix(rest, "]"); closed {
			return s, rest, nil
		}
		if input, ok = strings.CutPrefix(rest, ","); !ok {
			return step{}, "", errors.New("a closing bracket is missing")
		}
	}
}

// parseWord reads a quoted string, or else up to the first stop character that
// no backslash precedes.
func parseWord(input, stops string) (word string, quoted bool, rest string, err error) {
	input = strings.TrimLeft(input, " ")
	unclosed := errors.New("a closing quote is missing")
	if after, ok := strings.CutPrefix(input, "'"); ok {
		if word, rest, ok = strings.Cut(after, "'"); !ok {
			return "", true, "", unclosed
		}
		return word, true, strings.TrimLeft(rest, " "), nil
	}
	if strings.HasPrefix(input, `"`) {
		literal, err := strconv.QuotedPrefix(input)
		if err != nil {
			return "", true, "", unclosed
		}
		word, err = strconv.Unquote(literal)
		return word, true, strings.TrimLeft(input[len(literal):], " "), err
	}
	var b strings.Builder
	i := 0
	for ; i < len(input) && strings.IndexByte(stops, input[i]) < 0; i++ {
		if input[i] == '\\' && i+1 < len(input) {
			i++
		}
		b.WriteByte(input[i])
	}
	return strings.TrimSpace(b.String()), false, input[i:], nil
}
