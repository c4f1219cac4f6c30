package packages

import (
	"regexp"
	"slices"
	"strings"

	"planwright.dev/planwright/pkg/params"
	"planwright.dev/planwright/pkg/render"
)

// variables are what every template may read.
var variables = []string{"Name", "Namespace", "OperatorName", "OperatorVersion", "AppVersion", "Params", "PlanName", "PhaseName", "StepName", "Pipes"}

// checkUses compares what templates read with what is declared, also in branches that no render takes.
func (v *verifier) checkUses() {
	declared, used := map[string]bool{}, map[string]bool{}
	for _, p := range v.spec.Parameters {
		declared[p.Name] = true
	}
	readsAll := false
	scan := func(text string, complain func(line int, format, name string)) {
		for _, u := range usesIn(text) {
			switch {
			case u.strict && !slices.Contains(variables, u.path[0]):
				complain(u.line, "there is no variable .%s", u.path[0])
			case u.path[0] != "Params":
			case len(u.path) == 1:
				readsAll = true
			case u.strict && !declared[u.path[1]]:
				complain(u.line, "parameter %q is not defined in "+ParamsFile, u.path[1])
			default:
				used[u.path[1]] = true
			}
		}
	}
	for name, text := range v.spec.Templates {
		scan(text, func(line int, format, subject string) { v.addf(fault, templateFile(name), line, format, subject) })
	}
	scan(v.spec.ConnectionString, func(_ int, format, subject string) {
		v.addf(fault, OperatorFile, v.operatorTop.Key("connectionString").Line, format, subject)
	})
	for _, task := range v.spec.Tasks {
		used[task.Spec.Parameter] = true
		scan(task.Spec.Profile+task.Spec.SecretName, func(int, string, string) {}) // Rendering reports their faults.
	}
	for i, p := range v.spec.Parameters {
		// A parameter with a trigger may exist only to run that plan.
		if !used[p.Name] && !readsAll && p.Trigger == "" {
			v.addf(lint, ParamsFile, v.parameter(i).Line, "parameter %q defined but not used", p.Name)
		}
	}
	v.checkTemplatesUsed()
}

func (v *verifier) checkTemplatesUsed() {
	used := map[string]bool{v.Operator.Spec.NamespaceManifest: true}
	for _, task := range v.spec.Tasks {
		for _, name := range render.TemplatesOf(&task) {
			used[name] = true
		}
	}
	for name := range v.spec.Templates {
		if !used[name] {
			v.addf(lint, templateFile(name), 0, "template %q is not referenced from any task", name)
		}
	}
}

var bareWord = regexp.MustCompile(`^[^\s#:]+: +([A-Za-z]+) *(#.*)?$`)

// checkChildParameters warns of booleans in a parameterFile that reach the child as text.
// The controller does not look into the child's package to see which parameters are switches.
func (v *verifier) checkChildParameters(template string) {
	for i, line := range strings.Split(v.spec.Templates[template], "\n") {
		if match := bareWord.FindStringSubmatch(line); match != nil && params.IsLooseBool(match[1]) {
			v.addf(notice, templateFile(template), i+1, "the child gets the text %q, which KUDO read as a boolean; write true or false, or put it in quotes", match[1])
		}
	}
}
