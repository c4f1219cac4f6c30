package render

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	kudo "planwright.dev/planwright/pkg/apis/kudo/v1beta1"
	"planwright.dev/planwright/pkg/redact"
	"planwright.dev/planwright/pkg/sandbox"
)

// value is the Instance's value for a parameter, even an empty one, or else the default.
func (r *renderer) value(p *kudo.Parameter) string {
	if value, ok := r.in.Parameters[p.Name]; ok || p.Default == nil {
		return value
	}
	return *p.Default
}

// resolveParams builds .Params, which holds exactly the declared parameters.
func (r *renderer) resolveParams() (map[string]any, error) {
	params := make(map[string]any, len(r.parameters))
	for i := range r.version.Spec.Parameters {
		p := r.parameters[r.version.Spec.Parameters[i].Name]
		if p.Type != kudo.ArrayType && p.Type != kudo.MapType {
			params[p.Name] = r.value(p)
			continue
		}
		value, err := r.decoder.decode(r.value(p))
		if err != nil {
			return nil, fmt.Errorf("parameter %q: %w", p.Name, err)
		}
		if p.Type == kudo.ArrayType {
			// An unset array is a nil list, so that len and toYaml work on it.
			list, ok := value.([]any)
			if !ok && value != nil {
				return nil, fmt.Errorf("parameter %q must be a YAML list, such as [a, b]", p.Name)
			}
			value = list
		}
		params[p.Name] = withFloats(value)
	}
	return params, nil
}

// withFloats turns integers into the floats that KUDO's templates compare them
// with, as far as they then still print as they were typed.
func withFloats(value any) any {
	switch v := value.(type) {
	case map[string]any:
		for key, item := range v {
			v[key] = withFloats(item)
		}
	case []any:
		for i, item := range v {
			v[i] = withFloats(item)
		}
	case int64:
		if -1e6 < v && v < 1e6 {
			return float64(v)
		}
		if -1<<53 <= v && v <= 1<<53 {
			return sandbox.Whole(v)
		}
	}
	return value
}

const maxFailureBytes = 1024

// mask hides the Instance's values in the message that a template gave to `fail`.
func (r *renderer) mask(err error) error {
	fault, ok := errors.AsType[*sandbox.Error](err)
	failure, failed := errors.AsType[sandbox.Failure](err)
	if !ok || !failed {
		return err
	}
	labels := map[string]string{}
	for _, values := range []map[string]string{r.in.Parameters, r.once.Stored, r.once.New} {
		for _, name := range slices.Sorted(maps.Keys(values)) {
			value, label := values[name], "<value of "+name+">"
			quoted := fmt.Sprintf("%q", value)
			labels[value], labels[quoted[1:len(quoted)-1]] = label, label
			if p := r.parameters[name]; p != nil && (p.Type == kudo.ArrayType || p.Type == kudo.MapType) {
				for _, leaf := range redact.Leaves(r.params[name]) {
					labels[fmt.Sprint(leaf)] = label
				}
			}
		}
	}
	message := redact.NewReplacer(labels).Replace(string(failure))
	if len(message) > maxFailureBytes {
		message = strings.ToValidUTF8(message[:maxFailureBytes], "") + "..."
	}
	return &sandbox.Error{Template: fault.Template, Line: fault.Line, Message: message}
}
