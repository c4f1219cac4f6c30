package resource

import (
	"fmt"
	"strconv"

	apiresource "k8s.io/apimachinery/pkg/api/resource"
)

// These accessors neither copy nor fail: what is absent or of another type
// reads as the zero value.

func valueAt(obj map[string]any, fields ...string) any {
	var value any = obj
	for _, field := range fields {
		value = asMap(value)[field]
	}
	return value
}

func asMap(value any) map[string]any {
	m, _ := value.(map[string]any)
	return m
}

func asList(value any) []any {
	list, _ := value.([]any)
	return list
}

func mapAt(obj map[string]any, fields ...string) map[string]any {
	return asMap(valueAt(obj, fields...))
}

// mapsAt returns those items of a list that are maps.
func mapsAt(obj map[string]any, fields ...string) []map[string]any {
	list := asList(valueAt(obj, fields...))
	items := make([]map[string]any, 0, len(list))
	for _, item := range list {
		if m := asMap(item); m != nil {
			items = append(items, m)
		}
	}
	return items
}

func stringAt(obj map[string]any, fields ...string) string {
	s, _ := valueAt(obj, fields...).(string)
	return s
}

func intAt(obj map[string]any, fields ...string) int64 {
	switch n := valueAt(obj, fields...).(type) {
	case int64:
		return n
	case float64:
		return int64(n)
	}
	return 0
}

// ensureMap returns the map at fields, and creates what is missing on the way.
func ensureMap(obj map[string]any, fields ...string) map[string]any {
	for _, field := range fields {
		child := asMap(obj[field])
		if child == nil {
			child = map[string]any{}
			obj[field] = child
		}
		obj = child
	}
	return obj
}

// text spells a scalar as a person would type it.
func text(scalar any) string {
	switch v := scalar.(type) {
	case string:
		return v
	case float64:
		return strconv.FormatFloat(v, 'f', -1, 64)
	}
	return fmt.Sprint(scalar)
}

func asQuantity(scalar any) (apiresource.Quantity, bool) {
	quantity, err := apiresource.ParseQuantity(text(scalar))
	return quantity, err == nil
}

// isHollow reports whether the value is absent, or a map or list with nothing in it.
func isHollow(value any) bool {
	switch v := value.(type) {
	case map[string]any:
		return len(v) == 0
	case []any:
		return len(v) == 0
	}
	return value == nil
}

// isZero reports whether omitempty could make the value vanish.
func isZero(value any) bool {
	switch value.(type) {
	case map[string]any, []any, nil:
		return isHollow(value)
	}
	return value == "" || value == false || value == int64(0) || value == float64(0)
}

// clone copies the maps and lists of a value, and shares its scalars.
func clone(value any) any {
	switch v := value.(type) {
	case map[string]any:
		out := make(map[string]any, len(v))
		for key, child := range v {
			out[key] = clone(child)
		}
		return out
	case []any:
		out := make([]any, len(v))
		for i, item := range v {
			out[i] = clone(item)
		}
		return out
	}
	return value
}
