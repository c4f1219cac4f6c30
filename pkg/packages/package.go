package packages

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	kudo "planwright.dev/planwright/pkg/apis/kudo/v1beta1"
	"planwright.dev/planwright/pkg/yamldoc"
)

// The files of a package.
const (
	OperatorFile = "operator.yaml"
	ParamsFile   = "params.yaml"
	TemplatesDir = "templates"
)

// Package is one version of an application, as the objects that a cluster stores.
// One that is built from those objects alone works too, and reports no lines.
type Package struct {
	// Operator and Version are named, and have no namespace.
	Operator *kudo.Operator
	Version  *kudo.OperatorVersion
	// Origin is the path or URL that the package came from, for messages.
	Origin string
	// Presentation holds, by parameter name, what params.yaml says only to people.
	Presentation map[string]Presentation
	// Groups are the headings that parameters are listed under.
	Groups []Group

	// A package is either in a folder on disk, or under prefix in an archive.
	dir     string
	archive files
	prefix  string
	// size is the sum of its files' sizes.
	size int

	operatorTop, paramsTop yamldoc.Place
	notes                  []Finding
}

// Presentation helps a person to choose a parameter's value.
type Presentation struct {
	Group    string `json:"group,omitempty"`
	Advanced bool   `json:"advanced,omitempty"`
	Hint     string `json:"hint,omitempty"`
}

// Group is a heading for related parameters.
type Group struct {
	Name        string `json:"name"`
	DisplayName string `json:"displayName,omitempty"`
	Description string `json:"description,omitempty"`
	Priority    int    `json:"prio,omitempty"`
}

// ArchiveName is the file name of the package's archive.
func (p *Package) ArchiveName() string {
	spec := &p.Version.Spec
	if spec.AppVersion == "" {
		return fmt.Sprintf("%s-%s.tgz", p.Operator.Name, spec.Version)
	}
	return fmt.Sprintf("%s-%s_%s.tgz", p.Operator.Name, spec.AppVersion, spec.Version)
}

// Severity says whether a finding makes a package invalid.
type Severity string

// The severities.
const (
	Error   Severity = "error"
	Warning Severity = "warning"
)

// Finding is one fault in a package.
type Finding struct {
	Severity Severity `json:"severity"`
	// File is relative to the package's root.
	File string `json:"file"`
	// Line is 0 if no one line is to blame.
	Line    int    `json:"line,omitempty"`
	Message string `json:"message"`
}

// String formats a finding as compilers do, so that editors can jump to it.
func (f Finding) String() string {
	if f.Line == 0 {
		return fmt.Sprintf("%s: %s: %s", f.File, f.Severity, f.Message)
	}
	return fmt.Sprintf("%s:%d: %s: %s", f.File, f.Line, f.Severity, f.Message)
}

// InvalidError lists the faults for which a package cannot be used.
type InvalidError struct {
	Origin   string
	Findings []Finding
}

func (e *InvalidError) Error() string {
	var text strings.Builder
	fmt.Fprintf(&text, "package %s is not valid:", e.Origin)
	for _, finding := range e.Findings {
		text.WriteString("\n  " + finding.String())
	}
	return text.String()
}

// Errors returns the findings that make a package invalid.
func Errors(findings []Finding) []Finding {
	return slices.DeleteFunc(slices.Clone(findings), func(f Finding) bool { return f.Severity != Error })
}

// SortFindings orders findings by file and line, and drops repeats.
func SortFindings(findings []Finding) []Finding {
	slices.SortFunc(findings, func(a, b Finding) int {
		return cmp.Or(cmp.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line), cmp.Compare(a.Message, b.Message))
	})
	return slices.Compact(findings)
}

func templateFile(name string) string {
	return path.Join(TemplatesDir, name)
}

// task is where operator.yaml defines the i-th task.
func (p *Package) task(i int) yamldoc.Place {
	return p.operatorTop.Key("tasks").Index(i)
}

// parameter is where params.yaml declares the i-th parameter.
func (p *Package) parameter(i int) yamldoc.Place {
	return p.paramsTop.Key("parameters").Index(i)
}
