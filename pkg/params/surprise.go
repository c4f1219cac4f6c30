package params

import (
	"fmt"
	"regexp"

	"go.yaml.in/yaml/v3"

	"planwright.dev/planwright/pkg/yamldoc"
)

var (
	trailingZero = regexp.MustCompile(`^[-+]?\d*\.\d*0$`)
	leadingZero  = regexp.MustCompile(`^[-+]?0\d+$`)
)

// Surprises points at the items of a list or a map that templates will not see as they
// were typed. Items keep YAML's types, because templates pass them on into manifests.
func Surprises(value *yaml.Node) []*yamldoc.Problem {
	var found []*yamldoc.Problem
	for _, item := range value.Content {
		if reading := readingOf(item); reading != "" {
			message := fmt.Sprintf("inside a list or a map, %s; put it in quotes if you mean text", reading)
			found = append(found, &yamldoc.Problem{Line: item.Line, Message: message})
		}
		found = append(found, Surprises(item)...)
	}
	return found
}

func readingOf(item *yaml.Node) string {
	switch {
	case !yamldoc.IsPlain(item):
		return ""
	case IsLooseBool(item.Value):
		return "a word such as yes, no, on or True is a boolean"
	case trailingZero.MatchString(item.Value):
		return "a number loses its trailing zeros (1.10 is 1.1)"
	case leadingZero.MatchString(item.Value):
		return "a number loses its leading zeros, and may be octal (010 is 8)"
	}
	return ""
}
