package render

import (
	"fmt"
	"strings"
	"sync"

	"planwright.dev/planwright/internal/nested"
	kudo "planwright.dev/planwright/pkg/apis/kudo/v1beta1"
	"planwright.dev/planwright/pkg/sandbox"
)

// Package is an OperatorVersion prepared for rendering. Each template is parsed
// once, when it is first needed. It is safe for concurrent use.
type Package struct {
	version *kudo.OperatorVersion
	tasks   map[string]*kudo.Task
	// parameters holds the first declaration of each name.
	parameters map[string]*kudo.Parameter
	// templates maps a source to a func() (*sandbox.Template, error).
	templates sync.Map
}

// source is a file of the package, or a field of its spec that is a template.
type source struct {
	name string
	// inline is the text of a field.
	inline string
	field  bool
}

func file(name string) source { return source{name: name} }

func field(name, text string) source { return source{name: name, inline: text, field: true} }

// Compile prepares a version for rendering. The version must not change afterwards.
func Compile(ov *kudo.OperatorVersion) *Package {
	p := &Package{
		version:    ov,
		tasks:      make(map[string]*kudo.Task, len(ov.Spec.Tasks)),
		parameters: make(map[string]*kudo.Parameter, len(ov.Spec.Parameters)),
	}
	// Backwards, so that the first of two declarations wins.
	for i := len(ov.Spec.Tasks) - 1; i >= 0; i-- {
		p.tasks[ov.Spec.Tasks[i].Name] = &ov.Spec.Tasks[i]
	}
	for i := len(ov.Spec.Parameters) - 1; i >= 0; i-- {
		p.parameters[ov.Spec.Parameters[i].Name] = &ov.Spec.Parameters[i]
	}
	return p
}

func (p *Package) template(s source) (*sandbox.Template, error) {
	parse, ok := p.templates.Load(s)
	if !ok {
		parse, _ = p.templates.LoadOrStore(s, sync.OnceValues(func() (*sandbox.Template, error) { return p.parse(s) }))
	}
	return parse.(func() (*sandbox.Template, error))()
}

func (p *Package) parse(s source) (*sandbox.Template, error) {
	text := s.inline
	if !s.field {
		var ok bool
		if text, ok = p.version.Spec.Templates[s.name]; !ok {
			return nil, fmt.Errorf("the package has no template %q", s.name)
		}
	}
	return sandbox.ParseForSession(s.name, plainText(text), userDataSecretFunc)
}

var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// plainText removes a byte order mark, and makes every line end in \n.
func plainText(text string) string {
	return lineEnds.Replace(strings.TrimPrefix(text, "\ufeff"))
}

// ConnectionString renders the version's connectionString. The result goes into
// status, so `once` is refused, and in.Parameters must hold no secret.
func (p *Package) ConnectionString(in Input) (string, error) {
	if p.version.Spec.ConnectionString == "" {
		return "", nil
	}
	r := p.newRenderer(in)
	r.session.Once, r.session.Lookups = nil, nil
	text, err := r.text(p.connectionString(), nil)
	if err != nil {
		return "", err
	}
	if len(text) > MaxConnectionStringBytes {
		return "", fmt.Errorf("%w: connectionString is longer than %d bytes", sandbox.ErrLimit, MaxConnectionStringBytes)
	}
	return strings.TrimSpace(text), nil
}

func (p *Package) connectionString() source {
	return field("connectionString", p.version.Spec.ConnectionString)
}

// Namespace renders a namespaceManifest into a Namespace named in.Namespace. As in
// KUDO, .Params holds only the given parameters, and all of them as text.
func (p *Package) Namespace(template string, in Input) (map[string]any, error) {
	r := p.newRenderer(in)
	r.session.Once, r.session.Lookups = nil, nil
	r.params = make(map[string]any, len(in.Parameters))
	for name, value := range in.Parameters {
		r.params[name] = value
	}
	manifest, err := r.only(template, nil, "Namespace")
	if err != nil {
		return nil, err
	}
	nested.EnsureMap(manifest, "metadata")["name"] = in.Namespace
	return manifest, nil
}
