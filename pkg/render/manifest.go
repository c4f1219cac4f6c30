package render

import (
	"crypto/sha256"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"
)

func kindOf(manifest map[string]any) schema.GroupKind {
	return (&unstructured.Unstructured{Object: manifest}).GroupVersionKind().GroupKind()
}

// mapAt returns the map at a path, not a copy, or nil.
func mapAt(m map[string]any, path ...string) map[string]any {
	for _, key := range path {
		m, _ = m[key].(map[string]any)
	}
	return m
}

// mapsIn returns the maps in a list field.
func mapsIn(m map[string]any, key string) []map[string]any {
	items, _ := m[key].([]any)
	var found []map[string]any
	for _, item := range items {
		if item, ok := item.(map[string]any); ok {
			found = append(found, item)
		}
	}
	return found
}

func textAt(m map[string]any, key string) string {
	text, _ := m[key].(string)
	return text
}

// ensureMap returns the map at a path, making it if need be.
func ensureMap(m map[string]any, path ...string) map[string]any {
	for _, key := range path {
		next, _ := m[key].(map[string]any)
		if next == nil {
			next = map[string]any{}
			m[key] = next
		}
		m = next
	}
	return m
}

func newManifest(apiVersion, kind, name string) map[string]any {
	return map[string]any{"apiVersion": apiVersion, "kind": kind, "metadata": map[string]any{"name": name}}
}

// fitName shortens a generated name that is too long for an object. It then ends in
// a hash of the whole, so that two such names still differ.
func fitName(name string) string {
	if len(name) <= validation.DNS1123SubdomainMaxLength {
		return name
	}
	sum := sha256.Sum256([]byte(name))
	suffix := fmt.Sprintf("-%x", sum[:8])
	return strings.TrimRight(name[:validation.DNS1123SubdomainMaxLength-len(suffix)], ".-") + suffix
}
