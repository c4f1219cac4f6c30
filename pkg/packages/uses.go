package packages

import (
	"slices"
	"strings"
	syntax "text/template/parse"
)

// use is a place where a template reads its data, as in .Params.NAME or .Namespace.
type use struct {
	// path holds the field names: ["Params", "NAME"].
	path []string
	line int
	// strict is false where a name that is missing is no error: under `index`,
	// or where the dot may be something other than the template's data.
	strict bool
}

// usesIn lists what a template reads. It lists nothing for one that does not parse.
func usesIn(text string) []use {
	tree := syntax.New("")
	tree.Mode = syntax.SkipFuncCheck
	defined := map[string]*syntax.Tree{}
	if _, err := tree.Parse(text, "", "", defined); err != nil {
		return nil
	}
	var finder useFinder
	for at := 0; ; at++ {
		next := strings.IndexByte(text[at:], '\n')
		if next < 0 {
			break
		}
		at += next
		finder.lineEnds = append(finder.lineEnds, at)
	}
	for name, tree := range defined {
		finder.dollarIsData = name == ""
		finder.visit(tree.Root, name == "")
	}
	return finder.uses
}

type useFinder struct {
	lineEnds     []int
	dollarIsData bool
	uses         []use
}

func (f *useFinder) visit(node syntax.Node, dotIsData bool) {
	switch n := node.(type) {
	case *syntax.ListNode:
		if n != nil {
			for _, child := range n.Nodes {
				f.visit(child, dotIsData)
			}
		}
	case *syntax.PipeNode:
		if n != nil {
			for _, command := range n.Cmds {
				f.command(command, dotIsData)
			}
		}
	case *syntax.ActionNode:
		f.visit(n.Pipe, dotIsData)
	case *syntax.TemplateNode:
		f.visit(n.Pipe, dotIsData)
	case *syntax.ChainNode:
		f.visit(n.Node, dotIsData)
	case *syntax.IfNode:
		f.branch(&n.BranchNode, dotIsData, dotIsData)
	case *syntax.RangeNode:
		f.branch(&n.BranchNode, dotIsData, false)
	case *syntax.WithNode:
		f.branch(&n.BranchNode, dotIsData, false)
	case *syntax.FieldNode:
		f.add(n, n.Ident, dotIsData)
	case *syntax.VariableNode:
		f.add(n, n.Ident[1:], n.Ident[0] == "$" && f.dollarIsData)
	}
}

func (f *useFinder) branch(n *syntax.BranchNode, outside, inside bool) {
	f.visit(n.Pipe, outside)
	f.visit(n.List, inside)
	f.visit(n.ElseList, outside)
}

func (f *useFinder) command(n *syntax.CommandNode, dotIsData bool) {
	if len(n.Args) == 3 && n.Args[0].String() == "index" && strings.HasSuffix(n.Args[1].String(), ".Params") {
		if key, literal := n.Args[2].(*syntax.StringNode); literal {
			f.add(key, []string{"Params", key.Text}, false)
			return
		}
	}
	for _, argument := range n.Args {
		f.visit(argument, dotIsData)
	}
}

func (f *useFinder) add(node syntax.Node, path []string, strict bool) {
	if len(path) > 0 {
		before, _ := slices.BinarySearch(f.lineEnds, int(node.Position()))
		f.uses = append(f.uses, use{path: path, line: before + 1, strict: strict})
	}
}
