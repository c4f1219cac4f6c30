package packages

import (
	"bytes"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"

	"planwright.dev/planwright/internal/atomicfile"
	kudo "planwright.dev/planwright/pkg/apis/kudo/v1beta1"
	"planwright.dev/planwright/pkg/render"
	"planwright.dev/planwright/pkg/yamldoc"
)

// Declaration is a parameter as params.yaml writes it.
type Declaration struct {
	Name        string             `json:"name"`
	DisplayName string             `json:"displayName,omitempty"`
	Description string             `json:"description,omitempty"`
	Type        kudo.ParameterType `json:"type,omitempty"`
	Default     *string            `json:"default,omitempty"`
	Enum        []string           `json:"enum,omitempty"`
	Required    *bool              `json:"required,omitempty"`
	Immutable   bool               `json:"immutable,omitempty"`
	Trigger     string             `json:"trigger,omitempty"`
	Presentation
}

// Draft is a package in a folder, open for additions. Each addition is
// written at once, unless it would give the package a new error.
type Draft struct {
	*Package
	files files
}

// Open reads the package in a folder for editing.
func Open(dir string) (*Draft, error) {
	collected := newCollector()
	if err := collected.addDir(dir, "", isPackageFile); err != nil {
		return nil, fmt.Errorf("package %s: %w", dir, err)
	}
	p, err := parse(collected.files, dir)
	if err != nil {
		return nil, err
	}
	p.dir = dir
	return &Draft{Package: p, files: collected.files}, nil
}

// AddMaintainer adds a maintainer, and returns the files that it wrote.
func (d *Draft) AddMaintainer(maintainer kudo.Maintainer) ([]string, error) {
	if slices.Contains(d.Operator.Spec.Maintainers, maintainer) {
		return nil, fmt.Errorf("maintainer %q already exists", maintainer.Name)
	}
	return d.add(OperatorFile, "maintainers", []kudo.Maintainer{maintainer}, files{})
}

// AddParameter declares a parameter, and returns the files that it wrote.
func (d *Draft) AddParameter(parameter Declaration) ([]string, error) {
	if d.Version.Spec.Parameter(parameter.Name) != nil {
		return nil, fmt.Errorf("parameter %q already exists", parameter.Name)
	}
	return d.add(ParamsFile, "parameters", []Declaration{parameter}, files{})
}

// AddPlan adds a plan, and returns the files that it wrote.
func (d *Draft) AddPlan(name string, plan kudo.Plan) ([]string, error) {
	if d.Version.Spec.HasPlan(name) {
		return nil, fmt.Errorf("plan %q already exists", name)
	}
	return d.add(OperatorFile, "plans", map[string]kudo.Plan{name: plan}, files{})
}

// AddTask adds a task and starts each of its templates that is missing. It returns the files that it wrote.
func (d *Draft) AddTask(task kudo.Task) ([]string, error) {
	if d.Version.Spec.Task(task.Name) != nil {
		return nil, fmt.Errorf("task %q already exists", task.Name)
	}
	started := files{}
	for _, name := range render.TemplatesOf(&task) {
		if !fs.ValidPath(name) || !filepath.IsLocal(name) || !isTemplateName(name) || isLitter(name) {
			return nil, fmt.Errorf("template %q must be a path below %s/ that ends in .yaml", name, TemplatesDir)
		}
		if _, exists := d.files[templateFile(name)]; !exists {
			started[templateFile(name)] = starterTemplate(&task, name)
		}
	}
	return d.add(OperatorFile, "tasks", []kudo.Task{task}, started)
}

func (d *Draft) add(file, key string, more any, changed files) ([]string, error) {
	var err error
	if changed[file], err = yamldoc.Append(d.files[file], key, more); err != nil {
		return nil, fmt.Errorf("%s: %w", file, err)
	}
	all := maps.Clone(d.files)
	maps.Copy(all, changed)
	edited, err := parse(all, d.Origin)
	if err != nil {
		return nil, err
	}
	known := Errors(Verify(d.Package))
	for _, finding := range Errors(Verify(edited)) {
		if !slices.ContainsFunc(known, func(f Finding) bool { return f.Message == finding.Message }) {
			return nil, fmt.Errorf("nothing was added: %s", finding.Message)
		}
	}
	edited.dir = d.dir
	d.Package, d.files = edited, all
	return changed.write(d.dir)
}

// write stores the files under a folder, and returns their paths. operator.yaml
// goes last, so that it never names a template that is not there.
func (f files) write(dir string) ([]string, error) {
	var written []string
	for _, name := range slices.Backward(slices.Sorted(maps.Keys(f))) {
		target, mode := filepath.Join(dir, name), fs.FileMode(0o644)
		if info, err := os.Stat(target); err == nil {
			mode = info.Mode().Perm()
		}
		if err := atomicfile.Write(target, f[name], mode); err != nil {
			return written, err
		}
		written = append(written, target)
	}
	return written, nil
}

func starterTemplate(task *kudo.Task, name string) []byte {
	switch {
	case name == task.Spec.Pod && len(task.Spec.Pipe) > 0:
		first := task.Spec.Pipe[0]
		return bytes.ReplaceAll(starterPod, []byte("FOLDER"), fmt.Appendf(nil, "%q", path.Dir(first.File+first.EnvFile)))
	case name == task.Spec.ParameterFile, name == task.Spec.Values:
		return []byte("# Write one `NAME: value` line for each value to pass on.\n")
	}
	return []byte("# Write the task's objects here, with a --- line between them.\n")
}
