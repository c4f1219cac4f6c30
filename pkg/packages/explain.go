package packages

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	kudo "planwright.dev/planwright/pkg/apis/kudo/v1beta1"
	"planwright.dev/planwright/pkg/render"
	"planwright.dev/planwright/pkg/sandbox"
	"planwright.dev/planwright/pkg/yamldoc"
)

// Explain places an error of package render at a line of the package's files.
func (p *Package) Explain(err error) Finding {
	if fault, ok := errors.AsType[*render.Fault](err); ok {
		return p.explainFault(fault)
	}
	if document, ok := errors.AsType[*render.DocumentError](err); ok {
		line := sourceLine(p.Version.Spec.Templates[document.Template], document.Output, document.Line)
		return errorAt(templateFile(document.Template), line, document.Err.Error())
	}
	if template, ok := errors.AsType[*sandbox.Error](err); ok && p.hasTemplate(template.Template) {
		return errorAt(templateFile(template.Template), template.Line, template.Message)
	}
	if step, ok := errors.AsType[*render.StepError](err); ok {
		return errorAt(OperatorFile, p.taskNamed(step.Task).Line, err.Error())
	}
	return errorAt(OperatorFile, 0, err.Error())
}

func (p *Package) explainFault(fault *render.Fault) Finding {
	switch {
	case p.hasTemplate(fault.Template):
		return errorAt(templateFile(fault.Template), fault.Line, fault.Message)
	case fault.Template != "": // A field that is a template goes by its key.
		return errorAt(OperatorFile, p.operatorTop.Key(fault.Template).Line, fault.Template+": "+fault.Message)
	case fault.Parameter != "":
		i := slices.IndexFunc(p.Version.Spec.Parameters, func(d kudo.Parameter) bool { return d.Name == fault.Parameter })
		return errorAt(ParamsFile, p.parameter(i).Key("trigger").Line, fault.Error())
	case fault.Plan != "":
		return errorAt(OperatorFile, mention(p.operatorTop.Key("plans").Key(fault.Plan), fault.Message), fault.Error())
	}
	return errorAt(OperatorFile, mention(p.taskNamed(fault.Task), fault.Message), fault.Error())
}

func errorAt(file string, line int, message string) Finding {
	return Finding{Severity: Error, File: file, Line: line, Message: message}
}

func (p *Package) hasTemplate(name string) bool {
	_, ok := p.Version.Spec.Templates[name]
	return ok
}

func (p *Package) taskNamed(name string) yamldoc.Place {
	return p.task(slices.IndexFunc(p.Version.Spec.Tasks, func(t kudo.Task) bool { return t.Name == name }))
}

// mention returns the line of the first reference under a place that a message quotes, or else the place's own.
func mention(at yamldoc.Place, message string) int {
	if found := quotedReference(at.Node, message); found != nil {
		return found.Line
	}
	return at.Line
}

func quotedReference(n *yaml.Node, message string) *yaml.Node {
	if n == nil || n.Kind == yaml.ScalarNode && strings.Contains(message, fmt.Sprintf("%q", n.Value)) {
		return n
	}
	for i, child := range n.Content {
		// Neither a key nor a name refers to anything.
		if n.Kind == yaml.MappingNode && (i%2 == 0 || n.Content[i-1].Value == "name") {
			continue
		}
		if found := quotedReference(child, message); found != nil {
			return found
		}
	}
	return nil
}

// maxTraced bounds the lines of a template, and of its output, that sourceLine compares.
const maxTraced = 2000

var action = regexp.MustCompile(`\{\{.*?\}\}`)

// sourceLine returns the line of a template that a line of its output most likely came from.
// It aligns the two texts as a diff does, since conditions and loops drop and add lines.
// What an action wrote, such as a list, is blamed on the next line that has an action.
func sourceLine(template, output string, line int) int {
	sources, written := strings.Split(template, "\n"), strings.Split(output, "\n")
	if line < 1 || line > min(len(written), maxTraced) || len(sources) > maxTraced {
		return min(line, len(sources))
	}
	fixed := make([][]string, len(sources))
	for i, source := range sources {
		fixed[i] = action.Split(strings.TrimSpace(source), -1)
	}
	// score[i] counts the matches of the best alignment so far that ends at template line i.
	score := make([]int, len(sources))
	var last int
	var matched bool
	for _, text := range written[:line] {
		text, matched = strings.TrimSpace(text), false
		// Going back up, as a loop does, costs a match.
		above := max(0, score[last]-1)
		for i, before := range score {
			if fits(text, fixed[i]) {
				score[i] = above + 1
				if !matched || score[i] > score[last] {
					last, matched = i, true
				}
			}
			above = max(above, before)
		}
	}
	if !matched {
		last += 1 + slices.IndexFunc(sources[last+1:], action.MatchString)
	}
	return last + 1
}

// fits reports whether text is the fixed parts of a template's line, with anything between them.
func fits(text string, fixed []string) bool {
	if len(fixed) == 1 {
		return text != "" && text == fixed[0]
	}
	first := strings.TrimSpace(fixed[0])
	rest, ok := strings.CutPrefix(text, first)
	seen := len(first)
	for _, part := range fixed[1:] {
		part = strings.TrimSpace(part)
		_, after, found := strings.Cut(rest, part)
		rest, ok, seen = after, ok && found, seen+len(part)
	}
	return ok && seen > 0
}
