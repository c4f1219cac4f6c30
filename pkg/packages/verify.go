package packages

import (
	"fmt"
	"slices"

	kudo "planwright.dev/planwright/pkg/apis/kudo/v1beta1"
)

// Verify returns every fault in a package, in order of file and line. It renders
// each plan with the parameters' defaults, and placeholders where one is required.
// The style checks, if any, add warnings.
func Verify(p *Package, style ...StyleCheck) []Finding {
	v := inspect(p)
	v.checkStyle(style)
	v.checkUses()
	v.checkRenders()
	return v.report(lint, fault)
}

// Preflight returns what someone who installs a package needs to hear, without
// rendering it. Only a fault that no install could get past is an error. KUDO never
// verified on install, so packages are in use that have the others.
func Preflight(p *Package) []Finding {
	return inspect(p).report(notice, blocker)
}

// weight says who must hear of a finding, and whom it stops.
type weight int

const (
	// lint is a warning for the author.
	lint weight = iota
	// notice is a warning for the author, and for whoever installs.
	notice
	// fault is an error for the author, and a warning for whoever installs.
	fault
	// blocker is an error for both.
	blocker
)

type weighed struct {
	Finding
	weight weight
}

// verifier gathers the findings about one package.
type verifier struct {
	*Package
	spec  *kudo.OperatorVersionSpec
	found []weighed
}

func inspect(p *Package) *verifier {
	v := &verifier{Package: p, spec: &p.Version.Spec}
	for _, note := range p.notes {
		v.add(lint, note)
	}
	v.checkIdentity()
	v.checkSize()
	v.checkReferences()
	v.checkTasks()
	v.checkPlans()
	v.checkParameters()
	v.checkGroups()
	return v
}

func (v *verifier) addf(w weight, file string, line int, format string, args ...any) {
	v.add(w, Finding{File: file, Line: line, Message: fmt.Sprintf(format, args...)})
}

func (v *verifier) add(w weight, finding Finding) {
	v.found = append(v.found, weighed{Finding: finding, weight: w})
}

// faulted reports whether an error is already known at a line of a file.
func (v *verifier) faulted(file string, line int) bool {
	return slices.ContainsFunc(v.found, func(f weighed) bool { return f.weight >= fault && f.File == file && f.Line == line })
}

func (v *verifier) report(warnFrom, errorFrom weight) []Finding {
	findings := []Finding{}
	for _, f := range v.found {
		switch {
		case f.weight >= errorFrom:
			f.Severity = Error
		case f.weight >= warnFrom:
			f.Severity = Warning
		default:
			continue
		}
		findings = append(findings, f.Finding)
	}
	return SortFindings(findings)
}
