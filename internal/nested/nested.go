// Package nested reads and builds the maps and lists of unstructured objects.
//
// Unlike apimachinery's accessors, the readers neither copy nor fail: what is absent or
// of another type reads as the zero value.
package nested

import "slices"

// Value returns what is at a path of fields.
func Value(obj map[string]any, fields ...string) any {
	var value any = obj
	for _, field := range fields {
		value = AsMap(value)[field]
	}
	return value
}

// AsMap returns the value if it is a map.
func AsMap(value any) map[string]any {
	m, _ := value.(map[string]any)
	return m
}

// AsList returns the value if it is a list.
func AsList(value any) []any {
	list, _ := value.([]any)
	return list
}

// Map returns the map at a path.
func Map(obj map[string]any, fields ...string) map[string]any {
	return AsMap(Value(obj, fields...))
}

// Maps returns the items that are maps, of the list at a path.
func Maps(obj map[string]any, fields ...string) []map[string]any {
	list := AsList(Value(obj, fields...))
	items := make([]map[string]any, 0, len(list))
	for _, item := range list {
		if m := AsMap(item); m != nil {
			items = append(items, m)
		}
	}
	return items
}

// String returns the string at a path.
func String(obj map[string]any, fields ...string) string {
	s, _ := Value(obj, fields...).(string)
	return s
}

// Int returns the number at a path, whether it was decoded as an integer or as a float.
func Int(obj map[string]any, fields ...string) int64 {
	switch n := Value(obj, fields...).(type) {
	case int64:
		return n
	case float64:
		return int64(n)
	}
	return 0
}

// EnsureMap returns the map at a path, and creates what is missing on the way.
func EnsureMap(obj map[string]any, fields ...string) map[string]any {
	for _, field := range fields {
		child := AsMap(obj[field])
		if child == nil {
			child = map[string]any{}
			obj[field] = child
		}
		obj = child
	}
	return obj
}

// Clone copies the maps and lists of a value, and shares its scalars.
func Clone(value any) any {
	switch v := value.(type) {
	case map[string]any:
		copied := make(map[string]any, len(v))
		for key, item := range v {
			copied[key] = Clone(item)
		}
		return copied
	case []any:
		copied := slices.Clone(v)
		for i, item := range copied {
			copied[i] = Clone(item)
		}
		return copied
	case []string:
		return slices.Clone(v)
	default:
		return value
	}
}
