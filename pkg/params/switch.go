package params

import (
	"cmp"
	"regexp"
	"strconv"

	kudo "planwright.dev/planwright/pkg/apis/kudo/v1beta1"
	"planwright.dev/planwright/pkg/yamldoc"
)

// Switches holds the names of the parameters that a package takes for booleans.
type Switches map[string]bool

// SwitchesOf finds the parameters that have the type boolean, or that a Toggle task names,
// or that a template compares with "true" or "false". Most KUDO packages declare no
// types, so the type alone does not tell.
func SwitchesOf(spec *kudo.OperatorVersionSpec) Switches {
	switches := Switches{}
	for _, p := range spec.Parameters {
		switches[p.Name] = p.Type == kudo.BooleanType
	}
	for _, task := range spec.Tasks {
		if task.Kind == kudo.ToggleTask {
			switches[task.Spec.Parameter] = true
		}
	}
	for _, text := range spec.Templates {
		for _, match := range comparison.FindAllStringSubmatch(text, -1) {
			switches[cmp.Or(match[1:]...)] = true
		}
	}
	return switches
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
func (s Switches) Settle(name, text string) string {
	if value, ok := yamldoc.Bool(text); ok && s[name] {
		return strconv.FormatBool(value)
	}
	return text
}
