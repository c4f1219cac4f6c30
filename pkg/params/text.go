package params

import (
	"cmp"
	"errors"
	"regexp"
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

// canonical copies a value without its layout, so that equal values have equal text.
func canonical(n *yaml.Node) *yaml.Node {
	if n.Kind == yaml.ScalarNode {
		return canonicalScalar(n)
	}
	out := &yaml.Node{Kind: n.Kind}
	for _, child := range n.Content {
		out.Content = append(out.Content, canonical(child))
	}
	if n.Kind == yaml.MappingNode {
		pairs := slices.SortedFunc(slices.Chunk(out.Content, 2), func(a, b []*yaml.Node) int {
			return cmp.Compare(a[0].Value, b[0].Value)
		})
		out.Content = slices.Concat(pairs...)
	}
	return out
}

// needsQuotes matches text that the encoder would leave bare or in a block, and not read back the same.
var needsQuotes = regexp.MustCompile(`^<<$|^\s|[\x{85}\x{2028}\x{2029}]`)

func canonicalScalar(n *yaml.Node) *yaml.Node {
	out := &yaml.Node{Kind: yaml.ScalarNode, Value: n.Value, Tag: n.Tag}
	// The encoder quotes by YAML 1.2's rules, but templates read values by those of 1.1.
	_, isBoolWord := yamldoc.Bool(n.Value)
	switch {
	case yamldoc.IsNull(n):
		out.Value = "null"
	case n.Tag == "!!merge", n.Tag == "!!str" && (needsQuotes.MatchString(n.Value) || isBoolWord && !yamldoc.IsPlain(n)):
		out.Tag, out.Style = "!!str", yaml.DoubleQuotedStyle
	}
	return out
}
