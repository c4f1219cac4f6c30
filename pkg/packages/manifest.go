package packages

import (
	"errors"
	"fmt"
	"path"
	"strings"
	"sync"

	"go.yaml.in/yaml/v3"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	kudo "planwright.dev/planwright/pkg/apis/kudo/v1beta1"
	"planwright.dev/planwright/pkg/params"
	"planwright.dev/planwright/pkg/yamldoc"
)

const apiVersion = "kudo.dev/v1beta1"

// operatorManifest is operator.yaml.
type operatorManifest struct {
	kudo.OperatorSpec
	APIVersion       string               `json:"apiVersion"`
	Name             string               `json:"name"`
	OperatorVersion  string               `json:"operatorVersion"`
	AppVersion       string               `json:"appVersion"`
	ConnectionString string               `json:"connectionString"`
	Tasks            []kudo.Task          `json:"tasks"`
	Plans            map[string]kudo.Plan `json:"plans"`
}

// paramsManifest is params.yaml.
type paramsManifest struct {
	APIVersion string      `json:"apiVersion"`
	Groups     []Group     `json:"groups"`
	Parameters []parameter `json:"parameters"`
}

type parameter struct {
	Presentation
	Name        string             `json:"name"`
	DisplayName string             `json:"displayName"`
	Description string             `json:"description"`
	Required    *bool              `json:"required"`
	Immutable   bool               `json:"immutable"`
	Trigger     string             `json:"trigger"`
	Type        kudo.ParameterType `json:"type"`
	Default     *yaml.Node         `json:"default"`
	Enum        []*yaml.Node       `json:"enum"`
}

// parser turns a package's files into objects, and gathers every fault on the way.
type parser struct {
	files    files
	findings []Finding
	// switches searches every template, which few packages make necessary.
	switches func() params.Switches
}

func parse(all files, origin string) (*Package, error) {
	if _, ok := all[OperatorFile]; !ok {
		return nil, fmt.Errorf("%s is not a package: it has no %s at its root", origin, OperatorFile)
	}
	var (
		operator operatorManifest
		declared paramsManifest
	)
	r := parser{files: all}
	p := &Package{Origin: origin, Presentation: map[string]Presentation{}}
	for _, content := range all {
		p.size += len(content)
	}
	p.operatorTop = r.manifest(OperatorFile, &operator)
	p.paramsTop = r.manifest(ParamsFile, &declared)
	p.Operator, p.Version = operator.objects(r.templates())
	p.Groups = declared.Groups
	r.switches = sync.OnceValue(func() params.Switches {
		return params.SwitchesOf(&kudo.OperatorVersionSpec{Tasks: p.Version.Spec.Tasks, Templates: p.Version.Spec.Templates})
	})
	for _, d := range declared.Parameters {
		p.Presentation[d.Name] = d.Presentation
		p.Version.Spec.Parameters = append(p.Version.Spec.Parameters, r.parameter(d))
	}
	if faults := Errors(r.findings); len(faults) > 0 {
		return nil, &InvalidError{Origin: origin, Findings: SortFindings(faults)}
	}
	p.notes = r.findings
	return p, nil
}

func (r *parser) add(severity Severity, file string, err error) {
	problem := &yamldoc.Problem{Message: err.Error()}
	errors.As(err, &problem)
	r.findings = append(r.findings, Finding{Severity: severity, File: file, Line: problem.Line, Message: problem.Message})
}

func (r *parser) manifest(file string, out any) yamldoc.Place {
	content, ok := r.files[file]
	if !ok {
		r.add(Error, file, errors.New("the file is missing; it may be empty if the package has no parameters"))
		return yamldoc.Place{}
	}
	document, err := yamldoc.Parse(content, MaxManifestBytes)
	if err != nil {
		r.add(Error, file, err)
		return yamldoc.Place{}
	}
	for _, problem := range document.Decode(out) {
		r.add(Error, file, problem)
	}
	for _, note := range document.Notes {
		r.add(Warning, file, note)
	}
	if at := document.Top().Key("apiVersion"); !yamldoc.IsNull(at.Node) && at.Node.Value != "" && at.Node.Value != apiVersion {
		r.add(Error, file, yamldoc.Problemf(at.Line, "apiVersion %q is not supported; write %s", at.Node.Value, apiVersion))
	}
	return document.Top()
}

func (r *parser) templates() map[string]string {
	templates := map[string]string{}
	for name, content := range r.files.under(TemplatesDir) {
		if !isTemplateName(name) {
			continue
		}
		text, err := yamldoc.Text(content)
		if err != nil {
			r.add(Error, templateFile(name), err)
		}
		templates[name] = string(text)
	}
	return templates
}

func isTemplateName(name string) bool {
	return strings.Contains(path.Base(name), ".yaml")
}

func (m *operatorManifest) objects(templates map[string]string) (*kudo.Operator, *kudo.OperatorVersion) {
	operator := &kudo.Operator{
		TypeMeta:   metav1.TypeMeta{APIVersion: apiVersion, Kind: "Operator"},
		ObjectMeta: metav1.ObjectMeta{Name: m.Name},
		Spec:       m.OperatorSpec,
	}
	return operator, &kudo.OperatorVersion{
		TypeMeta:   metav1.TypeMeta{APIVersion: apiVersion, Kind: "OperatorVersion"},
		ObjectMeta: metav1.ObjectMeta{Name: kudo.OperatorVersionName(m.Name, m.AppVersion, m.OperatorVersion)},
		Spec: kudo.OperatorVersionSpec{
			Operator:         corev1.ObjectReference{Kind: operator.Kind, Name: m.Name},
			Version:          m.OperatorVersion,
			AppVersion:       m.AppVersion,
			Templates:        templates,
			Tasks:            m.Tasks,
			Plans:            m.Plans,
			ConnectionString: m.ConnectionString,
		},
	}
}

func (r *parser) parameter(d parameter) kudo.Parameter {
	p := kudo.Parameter{
		Name:        d.Name,
		DisplayName: d.DisplayName,
		Description: d.Description,
		Required:    new(ptr.Deref(d.Required, true)),
		Immutable:   new(d.Immutable),
		Trigger:     d.Trigger,
		Type:        d.Type,
	}
	switch {
	case !yamldoc.IsNull(d.Default):
		p.Default = new(r.value(d.Default, &p))
	case isStructured(d.Type):
		p.Default = new("null\n") // Packages rely on this default of KUDO's to satisfy `required`.
	}
	for _, choice := range d.Enum {
		p.Enum = append(p.Enum, r.value(choice, &p))
	}
	return p
}

// value converts a default or an enum entry.
func (r *parser) value(n *yaml.Node, p *kudo.Parameter) string {
	if yamldoc.IsPlain(n) && params.IsLooseBool(n.Value) {
		return params.Switches{p.Name: p.Type == kudo.BooleanType || r.switches()[p.Name]}.Settle(p.Name, n.Value)
	}
	convert := params.InlineText
	if isStructured(p.Type) {
		convert = params.Text
	}
	text, err := convert(n)
	if err != nil {
		r.add(Error, ParamsFile, yamldoc.Problemf(n.Line, "parameter %q: %v", p.Name, err))
	}
	return text
}

func isStructured(t kudo.ParameterType) bool {
	return t == kudo.ArrayType || t == kudo.MapType
}
