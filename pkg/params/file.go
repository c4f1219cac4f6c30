package params

import (
	"go.yaml.in/yaml/v3"

	"planwright.dev/planwright/pkg/yamldoc"
)

// MaxFileBytes is the size of the largest parameter file. A larger one would not fit in an Instance.
const MaxFileBytes = 1 << 20

// ParseFile reads a YAML map of parameter names to values. An error is a *yamldoc.Problem.
func ParseFile(text []byte) (map[string]string, error) {
	document, err := yamldoc.Parse(text, MaxFileBytes)
	if err != nil {
		return nil, err
	}
	return FromDocument(document)
}

// FromDocument is ParseFile for a caller that also wants the document's notes.
func FromDocument(document *yamldoc.Document) (map[string]string, error) {
	root := document.Root
	if root.Kind != yaml.MappingNode && !yamldoc.IsNull(root) {
		return nil, yamldoc.Problemf(root.Line, "a parameter file must be a YAML map of `NAME: value` lines, with a space after each colon")
	}
	values := make(map[string]string, len(root.Content)/2)
	for key, value := range yamldoc.Entries(root) {
		if key.Value == "" {
			return nil, yamldoc.Problemf(key.Line, "a parameter has no name")
		}
		if yamldoc.IsNull(value) {
			return nil, yamldoc.Problemf(key.Line, `parameter %q has a null value; write "" for an empty one, and quote one that starts with # or &`, key.Value)
		}
		text, err := Text(value)
		if err != nil {
			return nil, yamldoc.Problemf(key.Line, "parameter %q: %v", key.Value, err)
		}
		values[key.Value] = text
	}
	return values, nil
}
