package render

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v2"

	"planwright.dev/planwright/pkg/sandbox"
)

// decoder reads YAML into the values of an unstructured object. It gives what
// kubectl and KUDO get by way of JSON (YAML 1.1: yes is true, 0644 is octal), without
// the cost of that detour, and it bounds all the documents of a render together.
type decoder struct {
	parsed, values, bytes int
}

// syntaxError is a fault in YAML text. Its line counts from 1, and is 0 if unknown.
type syntaxError struct {
	line    int
	problem string
}

func (e *syntaxError) Error() string { return "invalid YAML: " + e.problem }

func (d *decoder) decode(text string) (any, error) {
	if err := d.admit(text); err != nil {
		return nil, err
	}
	var parsed any
	if err := yaml.Unmarshal([]byte(text), &parsed); err != nil {
		return nil, discreet(err)
	}
	return d.convert(parsed, 0)
}

// admit pays for parsing a document. The result cannot be charged instead, since
// a repeated key or a late syntax error throws the parser's work away.
func (d *decoder) admit(text string) error {
	if len(text) > MaxDocumentBytes {
		return errDocumentBytes
	}
	items := countItems(text)
	if items > MaxDocumentItems {
		return errDocumentItems
	}
	expanded, err := expandAliases(text)
	if err != nil {
		return err
	}
	if d.parsed += max(items, expanded.values); d.parsed > MaxValues {
		return errValues
	}
	return d.keep(max(len(text), expanded.bytes))
}

// keep pays for text that ends up in an object.
func (d *decoder) keep(bytes int) error {
	if d.bytes += bytes; d.bytes > sandbox.MaxOutputBytes {
		return errValues
	}
	return nil
}

func countItems(text string) int {
	items := 0
	for _, mark := range []string{"\n", "\r", "\u0085", "\u2028", "\u2029", ",", "[", "{", "- ", "? "} {
		items += strings.Count(text, mark)
	}
	return items
}

var parserMessage = regexp.MustCompile(`(?s)^yaml: (?:line (\d+): )?(.*)$`)

// discreet rewords those of the parser's messages that quote the text.
func discreet(err error) error {
	parts := parserMessage.FindStringSubmatch(err.Error())
	if parts == nil {
		return &syntaxError{problem: "it cannot be read"}
	}
	line, _ := strconv.Atoi(parts[1])
	problem := parts[2]
	switch {
	case strings.HasPrefix(problem, "document contains excessive aliasing"), strings.HasPrefix(problem, "anchor "):
		return errAliases
	case strings.HasPrefix(problem, "exceeded max depth"):
		return errNesting
	case strings.HasPrefix(problem, "unknown anchor"):
		problem = "a value starts with * but names no anchor; pass it through quote"
	case strings.HasPrefix(problem, "invalid map key"):
		problem = "a key is a list or a map; pass a value that starts with { or [ through quote"
	case strings.HasPrefix(problem, "cannot decode"), strings.HasPrefix(problem, "unmarshal errors"):
		problem = "a value does not fit its tag; pass one that starts with ! through quote"
	}
	return &syntaxError{line: line, problem: problem}
}

func (d *decoder) convert(value any, depth int) (any, error) {
	if depth > MaxNesting {
		return nil, errNesting
	}
	if d.values++; d.values > MaxValues {
		return nil, errValues
	}
	switch v := value.(type) {
	case map[any]any:
		return d.convertMap(v, depth)
	case []any:
		// The parser decodes an alias anew at each use, so this list is not shared.
		for i := range v {
			var err error
			if v[i], err = d.convert(v[i], depth+1); err != nil {
				return nil, err
			}
		}
		return value, nil
	case nil, string, bool, int64:
		return value, nil
	case int:
		return int64(v), nil
	case uint64:
		return float64(v), nil
	case float64:
		return convertFloat(v)
	default:
		return nil, errors.New("a value has a YAML tag that JSON has no type for")
	}
}

func (d *decoder) convertMap(m map[any]any, depth int) (any, error) {
	d.values += mapValues
	converted := make(map[string]any, len(m))
	for key, item := range m {
		if key == nil {
			return nil, &syntaxError{problem: "a key is empty or null"}
		}
		name, ok := key.(string)
		if !ok {
			name = fmt.Sprint(key)
		}
		var err error
		if converted[name], err = d.convert(item, depth+1); err != nil {
			return nil, err
		}
	}
	return converted, nil
}

// convertFloat makes 3.0 and 1e+06 integers, as a trip through JSON does.
func convertFloat(f float64) (any, error) {
	switch {
	case math.IsNaN(f) || math.IsInf(f, 0):
		return nil, errors.New("a number is infinite or not a number; quote it if it is text")
	case f == math.Trunc(f) && math.Abs(f) < math.MaxInt64:
		return int64(f), nil
	default:
		return f, nil
	}
}
