package resource

import (
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"planwright.dev/planwright/internal/nested"
)

// Twins are list items with the same key, such as two env entries of one name.
// A plain create stores both, but an apply can hold only one, and so would
// restart the pods of an adopted workload. For as long as the template renders
// them as they are stored, they stay under our plain-patch manager, out of the apply.

// twins returns those that the manager owns and that the manifest holds just so.
func twins(m manager, manifest, live *unstructured.Unstructured) []path {
	var paths []path
	walkOwned(m.fields(), nil, manifest.Object, live.Object, func(at path, node fieldSet, want, _ any) bool {
		list, item := at[:len(at)-1], at[len(at)-1]
		if want == nil || item.keys == nil || !node.isLeaf() {
			return want != nil
		}
		selected := func(obj *unstructured.Unstructured) []any {
			return slices.DeleteFunc(slices.Clone(nested.AsList(list.get(obj.Object))), func(v any) bool { return !item.selects(v) })
		}
		if stored := selected(live); len(stored) > 1 && slices.EqualFunc(selected(manifest), stored, sameItem) {
			paths = append(paths, at)
		}
		return false
	})
	return paths
}

func sameItem(rendered, stored any) bool {
	var c comparison
	c.enter(step{}, rendered, stored)
	// A blank value is stored as none.
	differs := func(p path) bool { return !isZero(p[1:].get(rendered)) || p[1:].get(stored) != nil }
	return !slices.ContainsFunc(c.found, differs) && !hasExtras(rendered, stored)
}

// dropTwins takes the twins that are parked, or that Adopt will park, out of a manifest.
func dropTwins(manifest, live *unstructured.Unstructured, all managers) {
	for _, m := range all {
		if m.isOurs() || m.name() != FieldManager && !isEarlierApplier(m) {
			continue
		}
		for _, p := range twins(m, manifest, live) {
			for p.get(manifest.Object) != nil {
				p.set(manifest.Object, nil)
			}
		}
	}
}
