package render

import (
	"strings"

	"go.yaml.in/yaml/v3"
)

// expandAliases measures a document that has aliases, and refuses it if it is over a limit.
// The decoder cannot be left to find out: it reads an anchor's value anew at each alias,
// and counts only the values, not their size.
func expandAliases(text string) (expansion, error) {
	var e expansion
	if !mayHaveAliases(text) {
		return e, nil
	}
	var root yaml.Node
	if err := yaml.Unmarshal([]byte(text), &root); err != nil {
		return e, discreet(err)
	}
	err := e.add(&root, 0)
	return e, err
}

// mayHaveAliases looks for a name that follows both & and *, which spares nearly
// every script a second parse.
func mayHaveAliases(text string) bool {
	anchors := map[string]bool{}
	for {
		i := strings.IndexAny(text, "&*")
		if i < 0 {
			return false
		}
		mark, after := text[i], text[i+1:]
		text = strings.TrimLeftFunc(after, inAnchorName)
		switch name := after[:len(after)-len(text)]; {
		case mark == '*' && anchors[name]:
			return true
		case mark == '&' && name != "":
			anchors[name] = true
		}
	}
}

func inAnchorName(c rune) bool {
	return 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || '0' <= c && c <= '9' || c == '_' || c == '-'
}

type expansion struct{ values, bytes int }

func (e *expansion) add(node *yaml.Node, depth int) error {
	e.values++
	e.bytes += len(node.Value)
	if e.values > 2*MaxDocumentItems || e.bytes > MaxDocumentBytes || depth > 2*MaxNesting {
		return errAliases
	}
	if node.Alias != nil {
		return e.add(node.Alias, depth+1)
	}
	for _, child := range node.Content {
		if err := e.add(child, depth+1); err != nil {
			return err
		}
	}
	return nil
}
