package sandbox

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"text/template"
	"text/template/parse"
)

// MaxActions bounds the actions of one template, and its mentions of variables.
// The parser's stack grows with the first, and its time with the square of the second.
const MaxActions = 50_000

var errActions = fmt.Errorf("%w: more than %d actions or variables; split the template", ErrLimit, MaxActions)

// Set is a group of templates that may include each other. It is safe for concurrent use.
type Set struct {
	trees     map[string]*parse.Tree
	templates map[string]*Template
	// funcs and lookups hold only the functions that the templates call.
	funcs    map[string]function
	lookups  map[string]bool
	mutates  bool
	machines sync.Pool
}

// Template is a parsed template. It is safe for concurrent use.
type Template struct {
	set  *Set
	name string
}

// Parse parses one template, in which a missing map key is an error. The extra
// functions are added to the sandbox's, or replace them. The error is an *Error.
func Parse(name, text string, extra template.FuncMap) (*Template, error) {
	set, err := ParseSet(map[string]string{name: text}, extra)
	if err != nil {
		return nil, err
	}
	return set.Lookup(name), nil
}

// ParseForSession is Parse for a template that may call `once` and the named
// functions of Session.Lookups.
func ParseForSession(name, text string, lookups ...string) (*Template, error) {
	extra := template.FuncMap{recallHook: sessionBound{}}
	for _, lookup := range lookups {
		extra[lookup] = sessionBound{}
	}
	return Parse(name, text, extra)
}

// sessionBound stands in for a function that the Session provides.
type sessionBound struct{}

// ParseSet is Parse for several templates, by name, that may include each other.
func ParseSet(texts map[string]string, extra template.FuncMap) (*Set, error) {
	set := &Set{trees: map[string]*parse.Tree{}, templates: map[string]*Template{}, funcs: map[string]function{}, lookups: map[string]bool{}}
	set.machines.New = set.newMachine
	for _, name := range slices.Sorted(maps.Keys(texts)) {
		text := texts[name]
		if strings.Count(text, "{{") > MaxActions || strings.Count(text, "$") > MaxActions {
			return nil, explain(name, errActions)
		}
		trees, err := parse.Parse(name, text, "", "", library(), builtins, extra)
		if err != nil {
			return nil, explain(name, err)
		}
		for _, tree := range trees {
			if err := set.add(tree, extra); err != nil {
				return nil, explain(name, err)
			}
		}
	}
	return set, nil
}

func (s *Set) add(tree *parse.Tree, extra template.FuncMap) error {
	// As in text/template, an empty template does not replace a definition.
	if s.trees[tree.Name] != nil && parse.IsEmptyTree(tree.Root) {
		return nil
	}
	called, err := instrument(tree)
	if err != nil {
		return err
	}
	for name := range called {
		if _, bound := extra[name].(sessionBound); bound {
			s.lookups[name] = true
		} else if f, ok := lookUp(name, extra); ok {
			s.funcs[name] = f
			s.mutates = s.mutates || f.mutates
		}
	}
	s.trees[tree.Name] = tree
	s.templates[tree.Name] = &Template{set: s, name: tree.Name}
	return nil
}

// Lookup returns the named template, or nil.
func (s *Set) Lookup(name string) *Template {
	return s.templates[name]
}

// Execute renders the template in a Session of its own. The error is an *Error.
func (t *Template) Execute(data any) (string, error) {
	return new(Session).Execute(t, data)
}
