package yamldoc

import (
	"bytes"
	"errors"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Limits on every document. The caller of Parse limits its size.
const (
	// MaxDepth is how deeply lists and maps may nest.
	MaxDepth = 100
	// MaxItems is how many lines and list items a document may have, for each 2 MiB that its size may be.
	// The parser needs about a kilobyte for each, so they are counted before it runs.
	MaxItems = 100_000
	// MaxAliasNodes is how many values a document's aliases may expand to, in all.
	MaxAliasNodes = 100_000
	// MaxAliasBytes is how much text a document's aliases may expand to, in all.
	MaxAliasBytes = 4 << 20
)

// Document is a parsed file.
type Document struct {
	// Root is a null scalar if the file is empty.
	Root *yaml.Node
	// Notes tell of what was tolerated, such as a key that is repeated.
	Notes []*Problem
}

// Parse reads a file of at most maxBytes that holds one YAML document.
func Parse(content []byte, maxBytes int) (*Document, error) {
	if len(content) > maxBytes {
		return nil, Problemf(0, "the file is larger than the limit of %d MiB", maxBytes>>20)
	}
	text, err := Text(content)
	if err != nil {
		return nil, err
	}
	if limit := MaxItems * max(1, maxBytes>>21); countItems(text) > limit {
		return nil, Problemf(0, "the file has more than the limit of %d lines and list items", limit)
	}
	root, err := onlyDocument(text)
	if err != nil {
		return nil, err
	}
	var e expander
	if root, err = e.expand(root, 0, nil); err != nil {
		return nil, err
	}
	return &Document{Root: root, Notes: e.notes}, nil
}

// countItems counts whatever can start an item, even inside text.
func countItems(text []byte) (n int) {
	for _, mark := range []string{"\n", "\r", "\u0085", "\u2028", "\u2029", ",", "[", "{", "- -", "? "} {
		n += bytes.Count(text, []byte(mark))
	}
	return n
}

func onlyDocument(text []byte) (*yaml.Node, error) {
	root := &yaml.Node{Kind: yaml.ScalarNode, Tag: nullTag, Line: 1}
	for decoder := yaml.NewDecoder(bytes.NewReader(text)); ; {
		var document yaml.Node
		switch err := decoder.Decode(&document); {
		case errors.Is(err, io.EOF):
			return root, nil
		case err != nil:
			return nil, syntaxProblem(err, text)
		case IsNull(document.Content[0]):
		case !IsNull(root):
			return nil, Problemf(document.Line, "a second YAML document starts here; remove the --- line")
		default:
			root = document.Content[0]
		}
	}
}

var (
	syntaxError   = regexp.MustCompile(`(?s)^yaml: (?:line (\d+): )?(.*)$`)
	unknownAnchor = regexp.MustCompile(`^unknown anchor '(.*)' referenced$`)
	hardSpace     = regexp.MustCompile(`(?m)^[ -]*(?:[\w.-]+:)?\x{a0}`)
	tabIndent     = regexp.MustCompile(`(?m)^ *\t`)
)

// syntaxProblem rewords the parser's error, which is a plain string.
func syntaxProblem(err error, text []byte) *Problem {
	parts := syntaxError.FindStringSubmatch(err.Error())
	if parts == nil {
		return Problemf(0, "invalid YAML: %v", err)
	}
	line, _ := strconv.Atoi(parts[1])
	message := parts[2]
	if anchor := unknownAnchor.FindStringSubmatch(message); anchor != nil {
		// The anchor's name may be a password that starts with a star.
		return Problemf(lineAt(text, bytes.Index(text, []byte("*"+anchor[1]))), "a value starts with * but names no anchor; put it in quotes")
	}
	switch nbsp := hardSpace.FindIndex(text); {
	case nbsp != nil:
		return Problemf(lineAt(text, nbsp[0]), "invalid YAML: the line has a no-break space, as text from a web page may; type a plain space")
	case bytes.HasPrefix(text, []byte("```")):
		return Problemf(1, "invalid YAML: the file starts with Markdown's ``` fence; remove both fences")
	case strings.Contains(message, "cannot start any token") && tabIndent.Match(text):
		message += "; indent with spaces, not tabs"
	case strings.Contains(message, "cannot start any token"), strings.Contains(message, "mapping values are not allowed"):
		message += "; check the indentation, and put quotes around a value with special characters"
	}
	return Problemf(line, "invalid YAML: %s", message)
}

func lineAt(text []byte, offset int) int {
	return 1 + bytes.Count(text[:max(0, offset)], []byte("\n"))
}

const (
	nullTag  = "!!null"
	mergeTag = "!!merge"
)

var coreTags = []string{"!!str", "!!int", "!!float", "!!bool", "!!timestamp", "!!map", "!!seq", nullTag, mergeTag}

// expander copies a tree without its aliases and merge keys.
type expander struct {
	aliasNodes, aliasBytes int
	notes                  []*Problem
}

// expand copies n. via is the outermost alias that led to it, if any.
func (e *expander) expand(n *yaml.Node, depth int, via *yaml.Node) (*yaml.Node, error) {
	if n.Kind == yaml.AliasNode {
		if via == nil {
			via = n
		}
		n = n.Alias
	}
	if err := e.admit(n, depth, via); err != nil {
		return nil, err
	}
	out := &yaml.Node{Kind: n.Kind, Style: n.Style, Tag: n.Tag, Value: n.Value, Line: n.Line, Column: n.Column}
	out.Content = make([]*yaml.Node, len(n.Content))
	for i, child := range n.Content {
		var err error
		if out.Content[i], err = e.expand(child, depth+1, via); err != nil {
			return nil, err
		}
	}
	if n.Kind == yaml.MappingNode {
		return out, e.settleKeys(out, via == nil)
	}
	return out, nil
}

func (e *expander) admit(n *yaml.Node, depth int, via *yaml.Node) error {
	if via != nil {
		e.aliasNodes++
		e.aliasBytes += len(n.Value)
		if e.aliasNodes > MaxAliasNodes || e.aliasBytes > MaxAliasBytes {
			return Problemf(via.Line, "YAML aliases expand past the limit of %d values or %d MiB", MaxAliasNodes, MaxAliasBytes>>20)
		}
	}
	if depth > MaxDepth {
		return Problemf(n.Line, "YAML nests deeper than the limit of %d levels", MaxDepth)
	}
	if n.Style&yaml.TaggedStyle != 0 && !slices.Contains(coreTags, n.Tag) {
		return Problemf(n.Line, "a value starts with !, which YAML reads as a tag; put it in quotes")
	}
	return nil
}

// settleKeys leaves each key in a mapping once. The last of a repeated key
// wins, and a merged key yields to any other.
func (e *expander) settleKeys(mapping *yaml.Node, note bool) error {
	var own, merged []*yaml.Node
	index := make(map[string]int, len(mapping.Content)/2)
	for key, value := range Entries(mapping) {
		at, repeated := index[key.Value]
		switch {
		case key.Kind != yaml.ScalarNode:
			return Problemf(key.Line, "a key is a list or a map; put quotes around a value that starts with {{")
		case key.Tag == mergeTag && value.Kind == yaml.SequenceNode:
			merged = append(merged, value.Content...)
		case key.Tag == mergeTag:
			merged = append(merged, value)
		case repeated:
			if note {
				e.notes = append(e.notes, Problemf(key.Line, "key %q repeats line %d; the last one counts", key.Value, own[at].Line))
			}
			own[at], own[at+1] = key, value
		default:
			index[key.Value] = len(own)
			own = append(own, key, value)
		}
	}
	for _, source := range merged {
		if source.Kind != yaml.MappingNode {
			return Problemf(source.Line, "only maps can be merged with <<")
		}
		for key, value := range Entries(source) {
			if _, set := index[key.Value]; !set {
				index[key.Value] = len(own)
				own = append(own, key, value)
			}
		}
	}
	mapping.Content = own
	return nil
}
