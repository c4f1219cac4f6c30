package params

import (
	"regexp"
	"slices"
	"strconv"

	kudo "planwright.dev/planwright/pkg/apis/kudo/v1beta1"
	"planwright.dev/planwright/pkg/yamldoc"
)

// IsSwitch reports whether a package takes a parameter for a boolean: it has that
// type, or a Toggle task names it, or a template compares it with "true" or "false".
// Most KUDO packages declare no types, so the type alone does not tell.
func IsSwitch(spec *kudo.OperatorVersionSpec, name string) bool {
	if p := spec.Parameter(name); p != nil && p.Type == kudo.BooleanType {
		return true
	}
	if slices.ContainsFunc(spec.Tasks, func(t kudo.Task) bool { return t.Kind == kudo.ToggleTask && t.Spec.Parameter == name }) {
		return true
	}
	for _, text := range spec.Templates {
		for _, match := range comparison.FindAllStringSubmatch(text, -1) {
			if slices.Contains(match[1:], name) {
				return true
			}
		}
	}
	return false
}

const (
	reference = `\$?\.Params\.(\w+)`
	literal   = `"(?:true|false)"`
	compare   = `(?:eq|ne)\s+`
)

var comparison = regexp.MustCompile(
	compare + reference + `\s+` + literal + `|` +
		compare + literal + `\s+` + reference + `|` +
		reference + `\s*\|\s*` + compare + literal)

// IsLooseBool reports whether text is a YAML boolean other than true and false, such as yes or True.
func IsLooseBool(text string) bool {
	value, ok := yamldoc.Bool(text)
	return ok && text != strconv.FormatBool(value)
}

// Settle returns the value that a YAML scalar gives the named parameter: true or
// false if it is a boolean word and the parameter is a switch, and else the text itself.
func Settle(spec *kudo.OperatorVersionSpec, name, text string) string {
	if !IsLooseBool(text) || !IsSwitch(spec, name) {
		return text
	}
	value, _ := yamldoc.Bool(text)
	return strconv.FormatBool(value)
}
