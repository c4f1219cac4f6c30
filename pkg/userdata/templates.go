package userdata

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"unicode"

	planwright "planwright.dev/planwright/pkg/apis/planwright/v1alpha1"
	"planwright.dev/planwright/pkg/sandbox"
)

// evaluation is one rendering of one configuration.
//
// In a profile, {{ template "name" }} takes no argument and yet sees the values.
// So each name stands for a call to include, which runs the real template with the
// values and inserts its output as text.
type evaluation struct {
	set      *sandbox.Set
	session  sandbox.Session
	values   *Values
	included map[string]string
	started  map[string]bool
	// cause is the innermost error, which says the same as the outer ones in fewer words.
	cause error
}

func templateKey(name string) string { return "templates." + name }

// sources returns the text of every file and named template, by a key that reads well in errors.
func sources(config planwright.ProfileConfig) map[string]string {
	texts := make(map[string]string, len(config.Files)+2*len(config.Templates))
	for _, f := range config.Files {
		texts[f.Path] = inlineOf(f).Data
	}
	for name, text := range config.Templates {
		texts[templateKey(name)] = text
	}
	return texts
}

func newEvaluation(config planwright.ProfileConfig, values *Values) (*evaluation, error) {
	e := &evaluation{values: values, included: map[string]string{}, started: map[string]bool{}}
	texts := sources(config)
	for name := range config.Templates {
		texts[name] = "{{ includeOnce " + strconv.Quote(name) + " }}"
	}
	extra := funcs()
	extra["includeOnce"] = e.include
	var err error
	e.set, err = sandbox.ParseSet(texts, extra)
	return e, err
}

// include starts the output on a new line and trims its end, as Operating System Manager does.
func (e *evaluation) include(name string) (string, error) {
	if text, done := e.included[name]; done {
		return text, nil
	}
	if e.started[name] {
		return "", fmt.Errorf("template %q includes itself", name)
	}
	e.started[name] = true
	text, err := e.execute(templateKey(name))
	e.included[name] = strings.TrimRightFunc("\n"+text, unicode.IsSpace)
	return e.included[name], err
}

func (e *evaluation) execute(key string) (string, error) {
	template := e.set.Lookup(key)
	if template == nil {
		return "", fmt.Errorf("template %s does not exist", key)
	}
	text, err := e.session.Execute(template, e.values)
	e.cause = cmp.Or(e.cause, err)
	return text, e.cause
}

// renderFiles evaluates the configuration's files.
func renderFiles(config planwright.ProfileConfig, values *Values) ([]file, error) {
	e, err := newEvaluation(config, values)
	if err != nil {
		return nil, err
	}
	if err := checkRequired(config, values); err != nil {
		return nil, err
	}
	files, size := make([]file, 0, len(config.Files)), 0
	for _, f := range config.Files {
		mode, err := modeOf(f)
		if err != nil {
			return nil, err
		}
		content, err := e.execute(f.Path)
		if err != nil {
			return nil, withoutSecrets(err, values)
		}
		if size += len(content); size > MaxBytes {
			return nil, fmt.Errorf("the files up to %s are %d bytes, and a Secret has room for %d", f.Path, size, MaxBytes)
		}
		files = append(files, file{path: f.Path, mode: mode, encoding: inlineOf(f).Encoding, content: content})
	}
	return files, nil
}
