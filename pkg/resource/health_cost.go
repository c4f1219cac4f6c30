package resource

import (
	"errors"
	"fmt"
	"regexp/syntax"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/common/operators"
	"github.com/google/cel-go/common/overloads"
	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
	"github.com/google/cel-go/common/types/traits"
)

// CEL charges for a call only after making it, and charges 1 where the types
// are not known in advance, as they never are in self. So costs here go by size,
// and what could make a single call slow is refused when it is compiled.

const (
	maxExpressionLength = 4096
	// maxExpressionCost counts about one for each operation, and for each item or bytesPerCost that it handles.
	maxExpressionCost = 100_000
	bytesPerCost      = 32
	// maxPatternSize is in instructions of a compiled regular expression.
	maxPatternSize = 256
)

// sizeCosts charges a call for the size of its arguments.
type sizeCosts struct{}

func (sizeCosts) CallCost(function, _ string, args []ref.Val, _ ref.Val) *uint64 {
	cost := uint64(1)
	for i, arg := range args {
		// Neither appending to a list nor taking its size looks at it.
		if _, isText := arg.(types.String); isText || function != overloads.Size && (function != operators.Add || i > 0) {
			addSize(&cost, arg)
		}
	}
	if function == overloads.Matches {
		cost *= bytesPerCost
	}
	return &cost
}

func addSize(cost *uint64, value ref.Val) {
	switch v := value.(type) {
	case types.String:
		*cost += uint64(len(v)) / bytesPerCost
	case types.Bytes:
		*cost += uint64(len(v)) / bytesPerCost
	case *types.Optional:
		if v.HasValue() {
			addSize(cost, v.GetValue())
		}
	case traits.Iterable:
		for items := v.Iterator(); items.HasNext() == types.True && *cost <= maxExpressionCost; *cost++ {
			item := items.Next()
			if addSize(cost, item); value.Type() == types.MapType {
				addSize(cost, value.(traits.Mapper).Get(item))
			}
		}
	}
}

func checkBounded(checked *cel.Ast) error {
	for _, e := range ast.MatchDescendants(ast.NavigateAST(checked.NativeRep()), ast.AllMatcher()) {
		children, computed := e.Children(), 0
		for _, child := range children {
			if child.Kind() != ast.LiteralKind {
				computed++
			}
		}
		// [x, x] doubles a value at no cost.
		if (e.Kind() == ast.ListKind || e.Kind() == ast.MapKind || e.Kind() == ast.StructKind) && computed > 1 {
			return errors.New("a list or map that is written out may hold only one item that is not a constant")
		}
		if e.Kind() == ast.CallKind && e.AsCall().FunctionName() == overloads.Matches {
			if err := checkPattern(children[len(children)-1]); err != nil {
				return fmt.Errorf("the pattern of matches: %w", err)
			}
		}
	}
	return nil
}

func checkPattern(e ast.Expr) error {
	pattern, ok := e.AsLiteral().(types.String)
	if !ok {
		return errors.New("it must be a constant")
	}
	parsed, err := syntax.Parse(string(pattern), syntax.Perl)
	if err != nil {
		return err
	}
	compiled, err := syntax.Compile(parsed.Simplify())
	if err == nil && len(compiled.Inst) > maxPatternSize {
		return errors.New("it is too large; shorten it, or repeat with + instead of a count")
	}
	return err
}
