package yamldoc

import (
	"iter"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"
)

// IsNull reports whether a value is absent, blank, ~ or null.
func IsNull(n *yaml.Node) bool {
	return n == nil || n.Kind == yaml.ScalarNode && n.Tag == nullTag
}

// IsPlain reports whether a value is a scalar without quotes, so that YAML guesses its type.
func IsPlain(n *yaml.Node) bool {
	return n.Kind == yaml.ScalarNode && n.Style == 0
}

// Bool reads the words that Kubernetes' YAML takes for booleans: yes, Off, TRUE and so on.
func Bool(word string) (value, ok bool) {
	switch word {
	case "true", "True", "TRUE", "yes", "Yes", "YES", "y", "Y", "on", "On", "ON":
		return true, true
	case "false", "False", "FALSE", "no", "No", "NO", "n", "N", "off", "Off", "OFF":
		return false, true
	}
	return false, false
}

// Entries yields a mapping's keys and values in order, and nothing for any other node.
func Entries(mapping *yaml.Node) iter.Seq2[*yaml.Node, *yaml.Node] {
	return func(yield func(key, value *yaml.Node) bool) {
		if mapping == nil || mapping.Kind != yaml.MappingNode {
			return
		}
		for i := 0; i+1 < len(mapping.Content); i += 2 {
			if !yield(mapping.Content[i], mapping.Content[i+1]) {
				return
			}
		}
	}
}

// Place is a position in a document. Stepping to what the document lacks keeps
// the last line, so a fault about a missing field points at its parent.
// The zero Place is nowhere, at line 0.
type Place struct {
	// Node is nil if the document has nothing here.
	Node *yaml.Node
	Line int
}

// Top is the place of the document's root.
func (d *Document) Top() Place {
	return Place{Node: d.Root, Line: d.Root.Line}
}

// Key steps into a mapping. As in Decode, case matters only to break a tie.
func (p Place) Key(name string) Place {
	found := Place{Line: p.Line}
	for key, value := range Entries(p.Node) {
		if key.Value == name {
			return Place{Node: value, Line: key.Line}
		}
		if strings.EqualFold(key.Value, name) {
			found = Place{Node: value, Line: key.Line}
		}
	}
	return found
}

// Index steps into a list.
func (p Place) Index(i int) Place {
	if p.Node == nil || p.Node.Kind != yaml.SequenceNode || i < 0 || i >= len(p.Node.Content) {
		return Place{Line: p.Line}
	}
	return Place{Node: p.Node.Content[i], Line: p.Node.Content[i].Line}
}

// needsQuotes matches text that the encoder would leave bare or in a block, and not read back the same.
var needsQuotes = regexp.MustCompile(`^<<$|^\s|[\x{85}\x{2028}\x{2029}]`)

// Unstyled copies a value without its layout. It encodes in block style, with
// quotes only where they matter.
func Unstyled(n *yaml.Node) *yaml.Node {
	out := &yaml.Node{Kind: n.Kind, Value: n.Value, Tag: n.Tag}
	for _, child := range n.Content {
		out.Content = append(out.Content, Unstyled(child))
	}
	// The encoder quotes by YAML 1.2's rules, but Kubernetes reads by those of 1.1.
	_, isBoolWord := Bool(n.Value)
	switch {
	case IsNull(n):
		out.Value = "null"
	case n.Tag == mergeTag, n.Tag == "!!str" && (needsQuotes.MatchString(n.Value) || isBoolWord && !IsPlain(n)):
		out.Tag, out.Style = "!!str", yaml.DoubleQuotedStyle
	}
	return out
}
