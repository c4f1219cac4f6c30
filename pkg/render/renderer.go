package render

import (
	"fmt"
	"maps"
	"time"

	"planwright.dev/planwright/pkg/sandbox"
)

// renderer is one render of one Instance, under one set of limits.
type renderer struct {
	*Package
	in      Input
	session sandbox.Session
	once    sandbox.Once
	decoder decoder
	// params is resolved when the first template needs it.
	params map[string]any

	objects, uses int
	started       time.Time

	// plan is the plan being rendered, and pipes its .Pipes.
	plan     string
	pipes    map[string]string
	userData userDataState
}

// place is where in the plan a task is used.
type place struct{ phase, step string }

func (p *Package) newRenderer(in Input) *renderer {
	r := &renderer{Package: p, in: in, started: time.Now(), once: sandbox.Once{Stored: in.Once}}
	r.session.Once = &r.once
	r.session.Lookups = map[string]func(string) (string, error){userDataSecretFunc: r.userDataSecret}
	return r
}

// variables is what a template sees at a place in the plan, beyond what it always sees.
func (r *renderer) variables(at place) map[string]any {
	return map[string]any{"PlanName": r.plan, "PhaseName": at.phase, "StepName": at.step, "Pipes": r.pipes}
}

// text runs a template.
func (r *renderer) text(s source, variables map[string]any) (string, error) {
	if err := r.use(); err != nil {
		return "", err
	}
	template, err := r.template(s)
	if err != nil {
		return "", err
	}
	if r.params == nil {
		if r.params, err = r.resolveParams(); err != nil {
			return "", err
		}
	}
	spec := &r.version.Spec
	data := make(map[string]any, 6+len(variables))
	data["Name"], data["Namespace"], data["Params"] = r.in.Name, r.in.Namespace, r.params
	data["OperatorName"], data["OperatorVersion"], data["AppVersion"] = spec.Operator.Name, spec.Version, spec.AppVersion
	maps.Copy(data, variables)

	text, err := r.session.Execute(template, data)
	switch {
	case err == nil:
		return text, nil
	case r.userData.err != nil:
		// The sandbox keeps only the text of a function's error, and callers need to see a profile's.
		err, r.userData.err = r.userData.err, nil
		return "", err
	default:
		return "", r.mask(err)
	}
}

// valuesText runs a template whose YAML another package parses, within this render's limits.
func (r *renderer) valuesText(template string, variables map[string]any) (string, error) {
	text, err := r.text(file(template), variables)
	if err != nil {
		return "", err
	}
	if err := r.decoder.admit(text); err != nil {
		return "", fmt.Errorf("the output of template %s: %w", template, err)
	}
	return text, nil
}

func (r *renderer) use() error {
	if r.uses++; r.uses > MaxTasks {
		return errTasks
	}
	return r.checkTime()
}

func (r *renderer) checkTime() error {
	if time.Since(r.started) > MaxDuration {
		return errDuration
	}
	return nil
}
