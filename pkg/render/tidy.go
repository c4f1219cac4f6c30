package render

import (
	"slices"

	"k8s.io/client-go/kubernetes/scheme"

	"planwright.dev/planwright/pkg/resource"
)

// The fields of built-in kinds that hold only text, in which a null is an empty string.
var (
	textMaps  = []string{"labels", "annotations", "matchLabels", "nodeSelector", "data", "stringData", "parameters", "volumeAttributes"}
	textLists = []string{"command", "args", "apiGroups", "values"}
)

// tidy gives nulls the meaning that they had under KUDO, which passed built-in kinds
// through Go types. Templates are full of them: `env:` above a range with no items,
// `value: {{ .Params.EMPTY }}`. To server-side apply, a null is a field to own.
func tidy(manifest map[string]any) {
	kind := kindOf(manifest)
	if !scheme.Scheme.IsGroupRegistered(kind.Group) {
		// Elsewhere in a custom resource, null may be a value.
		dropNulls(manifest["metadata"], "")
		return
	}
	for key, value := range manifest {
		switch {
		case value == nil:
			delete(manifest, key)
		case kind == resource.SecretKind && key == "data", kind == resource.ConfigMapKind && key == "binaryData":
			// Go keeps a null byte string apart from an empty one, so the dependencies hash does.
		default:
			manifest[key] = dropNulls(value, key)
		}
	}
}

// dropNulls edits the value of the named field, and returns it.
func dropNulls(value any, field string) any {
	switch v := value.(type) {
	case map[string]any:
		for key, item := range v {
			switch item.(type) {
			case nil:
				if slices.Contains(textMaps, field) {
					v[key] = ""
				} else {
					delete(v, key)
				}
			case map[string]any:
				dropNulls(item, key)
			case []any:
				v[key] = dropNulls(item, key)
			}
		}
	case []any:
		kept := v[:0]
		for _, item := range v {
			if item != nil {
				kept = append(kept, dropNulls(item, ""))
			} else if slices.Contains(textLists, field) {
				kept = append(kept, "")
			}
		}
		return kept
	}
	return value
}
