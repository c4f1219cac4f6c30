package params

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"planwright.dev/planwright/pkg/yamldoc"
)

// Text is a value of a parsed document as a parameter holds it.
func Text(value *yaml.Node) (string, error) {
	if value.Kind == yaml.ScalarNode {
		return value.Value, nil
	}
	return encode(canonical(value))
}

// InlineText is Text with a list or a map on one line, which a template can paste anywhere.
func InlineText(value *yaml.Node) (string, error) {
	if value.Kind == yaml.ScalarNode {
		return value.Value, nil
	}
	inline := canonical(value)
	inline.Style = yaml.FlowStyle
	text, err := encode(inline)
	return strings.TrimSuffix(text, "\n"), err
}

func encode(n *yaml.Node) (string, error) {
	var text strings.Builder
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	encoder.CompactSeqIndent()
	err := errors.Join(encoder.Encode(n), encoder.Close())
	return text.String(), err
}

// canonical copies a value so that equal values have equal text.
func canonical(n *yaml.Node) *yaml.Node {
	out := yamldoc.Unstyled(n)
	sortKeys(out)
	return out
}

func sortKeys(n *yaml.Node) {
	for _, child := range n.Content {
		sortKeys(child)
	}
	if n.Kind == yaml.MappingNode {
		pairs := slices.SortedFunc(slices.Chunk(n.Content, 2), func(a, b []*yaml.Node) int {
			return cmp.Compare(a[0].Value, b[0].Value)
		})
		n.Content = slices.Concat(pairs...)
	}
}
