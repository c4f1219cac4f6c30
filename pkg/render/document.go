package render

import (
	"errors"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"planwright.dev/planwright/internal/nested"
)

// separator is where KUDO cuts a template's output, whatever follows it on the line.
const separator = "\n---"

// document is one object in a template's output.
type document struct {
	manifest map[string]any
	// line is where its content starts in the rendered text.
	line int
	// output is all of that text.
	output string
}

// DocumentError is a fault in what a template rendered.
type DocumentError struct {
	Template string
	// Line counts in the rendered text, which is the template's own line only
	// as long as no action above it has added or removed any.
	Line int
	Err  error
	// Output is the rendered text. It may hold secrets, so Error leaves it out.
	Output string
}

func (e *DocumentError) Error() string {
	return fmt.Sprintf("template %s, line %d of its output: %v", e.Template, e.Line, e.Err)
}

func (e *DocumentError) Unwrap() error { return e.Err }

func documentError(template, output string, line int, err error) error {
	return &DocumentError{Template: template, Line: line, Err: err, Output: output}
}

// documents renders a template into objects that have an apiVersion and a kind.
func (r *renderer) documents(template string, variables map[string]any) ([]document, error) {
	text, err := r.text(file(template), variables)
	if err != nil {
		return nil, err
	}
	var documents []document
	next := 1
	for piece := range strings.SplitSeq(text, separator) {
		first := next
		next += strings.Count(piece, "\n") + 1
		skipped, empty := leadingLines(piece)
		if empty {
			continue
		}
		if err := r.use(); err != nil {
			return nil, err
		}
		line := first + skipped
		value, err := r.decoder.decode(piece)
		if syntax, ok := errors.AsType[*syntaxError](err); ok && syntax.line > 0 {
			line = first + syntax.line - 1
		}
		if err == nil {
			documents, err = appendObjects(documents, value, line)
		}
		if err == nil && r.objects+len(documents) > MaxObjects {
			err = errObjects
		}
		if err != nil {
			return nil, documentError(template, text, line, err)
		}
	}
	for i := range documents {
		documents[i].output = text
	}
	return documents, nil
}

// leadingLines counts the blank and comment lines before a document's content.
func leadingLines(piece string) (n int, onlyThose bool) {
	for line := range strings.Lines(piece) {
		if line = strings.TrimSpace(line); line != "" && line[0] != '#' && line != "---" {
			return n, false
		}
		n++
	}
	return n, true
}

// appendObjects appends an object, or the items of a list such as kubectl prints.
func appendObjects(documents []document, value any, line int) ([]document, error) {
	if value == nil {
		return documents, nil
	}
	manifest, ok := value.(map[string]any)
	if !ok {
		return nil, errors.New("a document must be a map with apiVersion, kind and metadata")
	}
	for _, key := range []string{"apiVersion", "kind"} {
		if text, _ := manifest[key].(string); text == "" {
			return nil, fmt.Errorf("the object has no %s", key)
		}
	}
	if _, err := schema.ParseGroupVersion(manifest["apiVersion"].(string)); err != nil {
		return nil, errors.New("apiVersion must be VERSION or GROUP/VERSION")
	}
	kind := manifest["kind"].(string)
	items, hasItems := manifest["items"].([]any)
	// A custom kind may end in List too, but it has a name.
	typedList := hasItems && strings.HasSuffix(kind, "List") && nested.Map(manifest, "metadata")["name"] == nil
	if kind != "List" && !typedList {
		tidy(manifest)
		return append(documents, document{manifest: manifest, line: line}), nil
	}
	for i, item := range items {
		var err error
		if documents, err = appendObjects(documents, item, line); err != nil {
			return nil, fmt.Errorf("item %d of the list: %w", i+1, err)
		}
	}
	return documents, nil
}

// only renders a template that must hold exactly one object, of a core kind.
func (r *renderer) only(template string, variables map[string]any, kind string) (map[string]any, error) {
	documents, err := r.documents(template, variables)
	if err != nil {
		return nil, err
	}
	if len(documents) != 1 || kindOf(documents[0].manifest) != (schema.GroupKind{Kind: kind}) {
		return nil, because(ReasonResourceUnmarshal, fmt.Errorf("template %s must render exactly one %s", template, kind))
	}
	return documents[0].manifest, nil
}
