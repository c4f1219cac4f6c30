package sandbox

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"text/template/parse"
)

// The functions that instrument inserts. The parser does not know them, so a
// template cannot call them itself. `once` is the exception, and is rewritten.
const (
	stepHook     = "_step"
	enterHook    = "_enter"
	leaveHook    = "_leave"
	readHook     = "_read"
	madeHook     = "_made"
	recallHook   = "once"
	rememberHook = "_once"
)

// firstRead gives, for each built-in function that reads whole values, the first
// such argument. They cannot be wrapped, since text/template does not export them.
var firstRead = map[string]int{"eq": 1, "ne": 1, "lt": 1, "le": 1, "gt": 1, "ge": 1, "index": 2}

var errOnceUsage = errors.New(`once takes a key and a value, as in: once "password" (randAlphaNum 24)`)

// instrumenter rewrites one parse tree so that running it checks the limits.
type instrumenter struct {
	tree   *parse.Tree
	called map[string]bool
	// words counts what the innermost loop body, or the template, evaluates.
	words int
	depth int
	err   error
}

// instrument rewrites the tree, and returns the names of the functions that it calls.
func instrument(tree *parse.Tree) (map[string]bool, error) {
	in := &instrumenter{tree: tree, called: map[string]bool{}}
	in.body(tree.Root)
	return in.called, in.err
}

func (in *instrumenter) fail(node parse.Node, err error) {
	if in.err == nil {
		// A bare node, because ErrorContext prints the one that it is given.
		location, _ := in.tree.ErrorContext(&parse.DotNode{Pos: node.Position()})
		in.err = fmt.Errorf("template: %s: %w", location, err)
	}
}

// descend goes one level down. The caller comes back up, whatever the result.
func (in *instrumenter) descend(node parse.Node) bool {
	if in.depth++; in.depth > MaxDepth {
		in.fail(node, errDepth)
	}
	return in.err == nil
}

// body makes a list that may run many times pay for all of its words each time.
func (in *instrumenter) body(list *parse.ListNode) {
	outer := in.words
	in.words = callSteps
	in.list(list)
	list.Nodes = slices.Insert(list.Nodes, 0, hookAction(list.Pos, stepHook, in.words))
	in.words = outer
}

func (in *instrumenter) list(list *parse.ListNode) {
	if list == nil {
		return
	}
	defer func() { in.depth-- }()
	if !in.descend(list) {
		return
	}
	nodes := make([]parse.Node, 0, len(list.Nodes)+1)
	for _, node := range list.Nodes {
		in.words++
		switch n := node.(type) {
		case *parse.ActionNode:
			in.pipe(n.Pipe)
			if len(n.Pipe.Decl) == 0 {
				n.Pipe.Cmds = append(n.Pipe.Cmds, command(n.Pos, readHook))
			}
		case *parse.IfNode:
			in.branch(&n.BranchNode, in.list)
		case *parse.WithNode:
			in.branch(&n.BranchNode, in.list)
		case *parse.RangeNode:
			in.branch(&n.BranchNode, in.body)
		case *parse.TemplateNode:
			in.pipe(n.Pipe)
			in.words += 2 * callSteps
			nodes = append(nodes, hookAction(n.Pos, enterHook, in.depth), n)
			node = hookAction(n.Pos, leaveHook, in.depth)
		}
		nodes = append(nodes, node)
	}
	list.Nodes = nodes
}

func (in *instrumenter) branch(n *parse.BranchNode, body func(*parse.ListNode)) {
	in.pipe(n.Pipe)
	body(n.List)
	in.list(n.ElseList)
}

func (in *instrumenter) pipe(pipe *parse.PipeNode) {
	if pipe == nil {
		return
	}
	defer func() { in.depth-- }()
	if !in.descend(pipe) {
		return
	}
	// Each `once` nests the commands before it, so a pipeline's length is a depth too.
	if len(pipe.Cmds) > MaxDepth {
		in.fail(pipe, errDepth)
	}
	var cmds []*parse.CommandNode
	for _, cmd := range pipe.Cmds {
		for i, arg := range cmd.Args {
			in.word(arg, i == 0)
		}
		cmds = in.extend(cmds, cmd)
	}
	pipe.Cmds = cmds
}

func (in *instrumenter) word(node parse.Node, leads bool) {
	in.words++
	switch n := node.(type) {
	case *parse.IdentifierNode:
		in.called[n.Ident] = true
		if n.Ident == recallHook && !leads {
			in.fail(n, errOnceUsage)
		}
	case *parse.ChainNode:
		in.word(n.Node, false)
	case *parse.PipeNode:
		in.pipe(n)
	}
}

// extend appends a command to a pipeline, with the checks that it needs.
func (in *instrumenter) extend(cmds []*parse.CommandNode, cmd *parse.CommandNode) []*parse.CommandNode {
	piped := len(cmds) > 0
	function, isFunction := cmd.Args[0].(*parse.IdentifierNode)
	switch {
	case !isFunction && (piped || len(cmd.Args) > 1):
		return append(cmds, cmd, command(cmd.Pos, madeHook))
	case !isFunction:
	case function.Ident == recallHook:
		return []*parse.CommandNode{in.once(cmds, cmd)}
	case firstRead[function.Ident] > 0:
		for i := firstRead[function.Ident]; i < len(cmd.Args); i++ {
			if !isConstant(cmd.Args[i]) {
				cmd.Args[i] = pipeline(command(cmd.Pos, readHook, cmd.Args[i]))
			}
		}
		if piped {
			cmds = append(cmds, command(cmd.Pos, readHook))
		}
	}
	return append(cmds, cmd)
}

// once turns `once KEY VALUE` into `or (once KEY) (_once VALUE)`, so that a value
// that is already stored, often a key pair, is not generated again at every render.
func (in *instrumenter) once(before []*parse.CommandNode, cmd *parse.CommandNode) *parse.CommandNode {
	if len(cmd.Args)+min(len(before), 1) != 3 {
		in.fail(cmd, errOnceUsage)
		return cmd
	}
	recall := pipeline(command(cmd.Pos, recallHook, cmd.Args[1]))
	remember := pipeline(append(before, command(cmd.Pos, rememberHook, cmd.Args[2:]...))...)
	return command(cmd.Pos, "or", recall, remember)
}

func isConstant(node parse.Node) bool {
	switch node.Type() {
	case parse.NodeBool, parse.NodeNumber, parse.NodeString, parse.NodeNil:
		return true
	default:
		return false
	}
}

func command(pos parse.Pos, function string, args ...parse.Node) *parse.CommandNode {
	words := append([]parse.Node{parse.NewIdentifier(function).SetPos(pos)}, args...)
	return &parse.CommandNode{NodeType: parse.NodeCommand, Pos: pos, Args: words}
}

func pipeline(cmds ...*parse.CommandNode) *parse.PipeNode {
	return &parse.PipeNode{NodeType: parse.NodePipe, Pos: cmds[0].Pos, Cmds: cmds}
}

func hookAction(pos parse.Pos, hook string, n int) parse.Node {
	number := &parse.NumberNode{NodeType: parse.NodeNumber, Pos: pos, IsInt: true, Int64: int64(n), Text: strconv.Itoa(n)}
	return &parse.ActionNode{NodeType: parse.NodeAction, Pos: pos, Pipe: pipeline(command(pos, hook, number))}
}
