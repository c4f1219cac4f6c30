package resource

import (
	"errors"
	"fmt"
	"strings"
	"sync"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/interpreter"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/utils/lru"
)

const maxCachedPrograms = 1024

var celEnv = sync.OnceValues(func() (*cel.Env, error) {
	return cel.NewEnv(
		cel.Variable("self", cel.MapType(cel.StringType, cel.DynType)),
		cel.OptionalTypes(),
		cel.CrossTypeNumericComparisons(true),
		cel.ParserExpressionSizeLimit(maxExpressionLength),
	)
})

// programs maps an expression to the function that compiles it once.
var programs = lru.New(maxCachedPrograms)

func program(expression string) (cel.Program, error) {
	if len(expression) > maxExpressionLength {
		return nil, fmt.Errorf("the expression is longer than %d bytes", maxExpressionLength)
	}
	compiled, ok := programs.Get(expression)
	if !ok {
		compiled = sync.OnceValues(func() (cel.Program, error) { return compile(expression) })
		programs.Add(expression, compiled)
	}
	return compiled.(func() (cel.Program, error))()
}

func compile(expression string) (cel.Program, error) {
	env, err := celEnv()
	if err != nil {
		return nil, err
	}
	ast, issues := env.Compile(expression)
	if issues.Err() != nil {
		first := issues.Errors()[0]
		return nil, fmt.Errorf("CEL, column %d: %s; the object is called self, as in self.status.phase == 'Ready'",
			first.Location.Column()+1, first.Message)
	}
	if result := ast.OutputType(); !result.IsExactType(cel.BoolType) && !result.IsExactType(cel.DynType) {
		return nil, fmt.Errorf("the expression gives %s; it must give true or false", result)
	}
	if err := checkBounded(ast); err != nil {
		return nil, err
	}
	return env.Program(ast, cel.CostTracking(sizeCosts{}), cel.CostLimit(maxExpressionCost))
}

func checkExpression(expression string) error {
	_, err := program(expression)
	return err
}

// evaluate returns Healthy if the expression is true, Progressing if it is
// false or reads what is not there yet, and Failed if it can never work.
func evaluate(annotation, expression string, live *unstructured.Unstructured) Health {
	compiled, err := program(expression)
	if err != nil {
		return failed("annotation %s: %v", annotation, err)
	}
	value, _, err := compiled.Eval(map[string]any{"self": live.Object})
	if errors.As(err, &interpreter.EvalCancelledError{}) {
		return failed("annotation %s: the expression costs more than %d to evaluate; simplify it", annotation, maxExpressionCost)
	}
	if err != nil {
		// Other errors may quote the object's values.
		why := "it cannot be evaluated yet"
		if field, ok := strings.CutPrefix(err.Error(), "no such key: "); ok && strings.Contains(expression, field) {
			why = field + " is not set yet"
		} else if strings.HasPrefix(err.Error(), "no such overload") {
			why = "a field is not of the type that it expects"
		}
		return waiting("ready-when is not true: %s (%s)", oneLine(expression), why)
	}
	switch result, ok := value.Value().(bool); {
	case !ok:
		return failed("annotation %s: the expression gives %s; it must give true or false", annotation, value.Type().TypeName())
	case !result:
		return waiting("ready-when is not true: %s", oneLine(expression))
	}
	return healthy
}
