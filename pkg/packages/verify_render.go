package packages

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/utils/ptr"

	kudo "planwright.dev/planwright/pkg/apis/kudo/v1beta1"
	"planwright.dev/planwright/pkg/params"
	"planwright.dev/planwright/pkg/render"
	"planwright.dev/planwright/pkg/sandbox"
)

// maxSetAside bounds how often rendering starts over in order to find the next fault.
const maxSetAside = 50

// trial renders a copy of a version, from which it removes what has failed.
type trial struct {
	*verifier
	version  *kudo.OperatorVersion
	compiled *render.Package
	in       render.Input
	setAside int
}

func (v *verifier) checkRenders() {
	t := trial{verifier: v, version: v.Version.DeepCopy()}
	t.in = render.Input{Name: "example", Namespace: "default", Parameters: placeholders(v.spec), Profile: t.profile}
	for i := range t.version.Spec.Tasks {
		// Only an install looks up a dependency that is named without a version.
		if task := &t.version.Spec.Tasks[i].Spec; task.Package != "" && (task.OperatorVersion == "" || IsPath(task.Package) || IsURL(task.Package)) {
			task.Package, task.OperatorVersion = "dependency", "0.0.0"
		}
	}
	t.compiled = render.Compile(t.version)
	t.renderFields()
	for _, name := range slices.Sorted(maps.Keys(v.spec.Plans)) {
		// Each further plan could take as long again.
		if err := t.renderPlan(name); errors.Is(err, sandbox.ErrLimit) {
			return
		}
	}
}

// placeholders gives a value to each parameter that an Instance would have to set.
func placeholders(spec *kudo.OperatorVersionSpec) map[string]string {
	values, switches := map[string]string{}, params.SwitchesOf(spec)
	for _, p := range spec.Parameters {
		switch {
		case p.Default != nil || !p.IsRequired():
		case len(p.Enum) > 0:
			values[p.Name] = p.Enum[0]
		case p.Type == kudo.IntegerType || p.Type == kudo.NumberType:
			values[p.Name] = "1"
		case switches[p.Name]:
			values[p.Name] = "true"
		case !isStructured(p.Type):
			values[p.Name] = "placeholder"
		}
	}
	return values
}

func (t *trial) renderFields() {
	if _, err := t.compiled.ConnectionString(t.in); err != nil {
		t.addNew(fault, errorAt(OperatorFile, t.operatorTop.Key("connectionString").Line, err.Error()))
	}
	name := t.Operator.Spec.NamespaceManifest
	if !t.hasTemplate(name) {
		return
	}
	// This template sees no defaults, so it is tried as if the user had given them.
	in := t.in
	in.Parameters = maps.Clone(in.Parameters)
	for _, p := range t.spec.Parameters {
		if _, guessed := in.Parameters[p.Name]; !guessed {
			in.Parameters[p.Name] = ptr.Deref(p.Default, "")
		}
	}
	if _, err := t.compiled.Namespace(name, in); err != nil {
		finding := t.Explain(err)
		if finding.File == OperatorFile {
			finding.Line = t.operatorTop.Key("namespaceManifest").Line
		}
		t.addNew(fault, finding)
	}
}

// renderPlan reports a plan's faults, and returns the one that it could not get past.
func (t *trial) renderPlan(name string) error {
	for {
		plan, err := t.compiled.Plan(name, t.in)
		if err == nil {
			t.checkObjects(plan)
			return nil
		}
		step, _ := errors.AsType[*render.StepError](err)
		if step.Task == "" || t.spec.Task(step.Task) == nil {
			return err // A bad timeout or a missing task, both of which inspect reports.
		}
		if t.replaceValues(step) {
			continue
		}
		t.reportRender(step)
		if t.setAside++; t.setAside > maxSetAside || errors.Is(err, sandbox.ErrLimit) || !t.remove(step) {
			return err
		}
		t.compiled = render.Compile(t.version)
	}
}

func (t *trial) reportRender(err *render.StepError) {
	finding := t.Explain(err)
	_, inFunction := errors.AsType[*sandbox.Error](err)
	inFunction = inFunction && !errors.Is(err, sandbox.ErrLimit) && !strings.HasPrefix(finding.Message, "at <")
	switch {
	case finding.File == OperatorFile && t.isRefused(err.Task):
	case inFunction && t.readsPlaceholder(finding.File):
		// The template may be checking its input, and rightly so.
		finding.Message += " (with a placeholder for a required parameter; try real values with `render -p`)"
		t.addNew(lint, finding)
	default:
		t.addNew(fault, finding)
	}
}

// addNew adds a finding, unless reading the file has already shown a fault on that line.
func (t *trial) addNew(w weight, finding Finding) {
	if finding.Line == 0 || !t.faulted(finding.File, finding.Line) {
		t.add(w, finding)
	}
}

// isRefused reports whether checkReferences has a fault for a task.
func (t *trial) isRefused(task string) bool {
	return slices.ContainsFunc(t.found, func(f weighed) bool {
		return f.weight == blocker && strings.HasPrefix(f.Message, fmt.Sprintf("task %q:", task))
	})
}

func (t *trial) readsPlaceholder(file string) bool {
	return slices.ContainsFunc(usesIn(t.spec.Templates[strings.TrimPrefix(file, TemplatesDir+"/")]), func(u use) bool {
		return len(u.path) > 1 && u.path[0] == "Params" && t.in.Parameters[u.path[1]] != ""
	})
}

// remove takes what failed out of the copy, unless other templates may depend on it.
func (t *trial) remove(err *render.StepError) bool {
	task := t.version.Spec.Task(err.Task)
	if task.Kind == kudo.PipeTask || task.Kind == kudo.UserDataTask {
		return false
	}
	file := t.Explain(err).File
	if i := slices.IndexFunc(task.Spec.Resources, func(name string) bool { return templateFile(name) == file }); i >= 0 {
		t.version.Spec.Templates[task.Spec.Resources[i]] = ""
	} else {
		task.Kind = kudo.DummyTask
	}
	return true
}
