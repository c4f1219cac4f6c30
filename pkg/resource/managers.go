package resource

import (
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/json"

	"planwright.dev/planwright/internal/nested"
)

// FieldManager is the manager that every object is applied under.
const FieldManager = "planwright"

// A fieldSet is a node of a managedFields tree, read where it lies. Its keys
// are "f:FIELD", "k:{KEYS}", "v:VALUE", and "." for the node itself. An empty
// node is a leaf: a scalar, or a map or list that is owned as a whole. A nil
// one is not owned at all.
type fieldSet map[string]any

// parseMember turns a fieldSet's key into the step that it stands for.
func parseMember(member string) (step, bool) {
	kind, rest, _ := strings.Cut(member, ":")
	if kind == "f" {
		return step{field: rest}, true
	}
	var value any
	if kind != "k" && kind != "v" || json.Unmarshal([]byte(rest), &value) != nil {
		return step{}, false
	}
	if kind == "v" {
		return step{keys: map[string]any{"": value}}, true
	}
	return step{keys: nested.AsMap(value)}, nested.AsMap(value) != nil
}

// member returns the key under which the set holds the step, or "".
func (f fieldSet) member(s step) string {
	if s.isField() {
		return "f:" + s.field
	}
	for member := range f {
		item, ok := parseMember(member)
		if !ok || item.keys == nil || s.keys == nil {
			continue
		}
		var identity any = item.keys
		if scalar, ok := item.keys[""]; ok {
			identity = scalar
		}
		if s.selects(identity) {
			return member
		}
	}
	return ""
}

func (f fieldSet) at(p path) fieldSet {
	for _, s := range p {
		f = nested.AsMap(f[f.member(s)])
	}
	return f
}

func (f fieldSet) isLeaf() bool { return f != nil && len(f) == 0 }

// owns reports whether the set holds the path, a part of it, or a leaf above it.
func (f fieldSet) owns(p path) bool {
	for _, s := range p {
		if f = nested.AsMap(f[f.member(s)]); len(f) == 0 {
			break
		}
	}
	return f != nil
}

// add merges another set into this one.
func (f fieldSet) add(other fieldSet) {
	for member, child := range other {
		mine, theirs := fieldSet(nested.AsMap(f[member])), fieldSet(nested.AsMap(child))
		if mine == nil {
			f[member] = nested.Clone(child)
			continue
		}
		if mine.isLeaf() != theirs.isLeaf() {
			mine["."] = map[string]any{}
		}
		mine.add(theirs)
	}
}

// cut removes the path from the set, and returns a set of just what it removed.
func (f fieldSet) cut(p path) fieldSet {
	member := f.member(p[0])
	child := fieldSet(nested.AsMap(f[member]))
	removed := child
	if len(p) > 1 && child != nil {
		removed = child.cut(p[1:])
	}
	if removed == nil {
		return nil
	}
	if len(p) == 1 || len(child) == 0 {
		delete(f, member)
	}
	return fieldSet{member: map[string]any(removed)}
}

// A manager is one entry of metadata.managedFields.
type manager map[string]any

func (m manager) name() string        { return nested.String(m, "manager") }
func (m manager) subresource() string { return nested.String(m, "subresource") }
func (m manager) fields() fieldSet    { return nested.Map(m, "fieldsV1") }

func (m manager) isOurs() bool {
	return m.name() == FieldManager && m["operation"] == string(metav1.ManagedFieldsOperationApply) && m.subresource() == ""
}

// isKubectl reports whether a person wrote these fields to the object itself.
func (m manager) isKubectl() bool {
	return strings.HasPrefix(m.name(), "kubectl") && m.subresource() == ""
}

// managers is an object's metadata.managedFields.
type managers []manager

func managersOf(obj *unstructured.Unstructured) managers {
	entries := nested.AsList(nested.Value(obj.Object, "metadata", "managedFields"))
	all := make(managers, len(entries))
	for i, entry := range entries {
		all[i] = nested.AsMap(entry)
	}
	return all
}

func (ms managers) ours() fieldSet {
	if i := slices.IndexFunc(ms, manager.isOurs); i >= 0 {
		return ms[i].fields()
	}
	return nil
}

// stillOurs reports whether nobody has changed the live value at the path since our apply.
func (ms managers) stillOurs(p path, live *unstructured.Unstructured) bool {
	node := ms.ours()
	for i, s := range p {
		if node.isLeaf() && i > 0 {
			// In a schemaless object, a map that lost all of our fields also looks like a leaf.
			fields := nested.AsMap(p[:i].get(live.Object))
			return ms.isAtomic(p[:i]) && (fields == nil || len(fields) > 0)
		}
		node = nested.AsMap(node[node.member(s)])
	}
	return node != nil
}

// own reports whether any manager owns the path.
func (ms managers) own(p path) bool {
	return slices.ContainsFunc(ms, func(m manager) bool { return m.fields().owns(p) })
}

// othersOwning names the other managers that own any of the paths.
func (ms managers) othersOwning(paths []path) []string {
	var names []string
	for _, m := range ms {
		if m.name() != FieldManager && slices.ContainsFunc(paths, m.fields().owns) {
			names = append(names, m.name())
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// isAtomic reports whether the value at the path can only be owned as a whole.
func (ms managers) isAtomic(p path) bool {
	atomic := false
	for _, m := range ms {
		node := m.fields().at(p)
		if len(node) > 0 {
			return false
		}
		atomic = atomic || node != nil
	}
	return atomic
}

// insideAtomic reports whether the path leads into such a value.
func (ms managers) insideAtomic(p path) bool {
	for n := 1; n < len(p); n++ {
		if ms.isAtomic(p[:n]) {
			return true
		}
	}
	return false
}

// listKeys returns the fields that identify the items of the list at the path,
// or nil if no manager owns an item of it.
func (ms managers) listKeys(p path) []string {
	for _, m := range ms {
		for member := range m.fields().at(p) {
			if item, ok := parseMember(member); ok && item.keys != nil {
				return slices.Collect(maps.Keys(item.keys))
			}
		}
	}
	return nil
}
