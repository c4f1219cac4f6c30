package resource

import (
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"planwright.dev/planwright/internal/nested"
)

// A Difference says where a live object has drifted. It holds no values.
type Difference struct {
	// Fields are sorted paths, in the syntax of ignore-fields.
	Fields []string
	// Managers are the other field managers that own any of them.
	Managers []string
}

// Empty reports whether nothing has drifted.
func (d Difference) Empty() bool { return len(d.Fields) == 0 }

// Drift compares a live object with the manifest that was last applied to it.
// It finds rendered fields that someone changed or removed, and what kubectl
// added outside metadata. Defaults, mutating webhooks, ignore-fields, replicas
// set through /scale and other controllers' additions are not drift.
func Drift(desired, live *unstructured.Unstructured) Difference {
	all := managersOf(live)
	paths := drifted(normalize(desired), live, all)
	if len(paths) == 0 {
		return Difference{}
	}
	return Difference{Fields: spell(paths), Managers: all.othersOwning(paths)}
}

// UpToDate reports whether there is nothing to write: desired is what was last
// applied, KUDO's per-run annotations aside, and nothing has drifted since.
func (c *Client) UpToDate(desired, live *unstructured.Unstructured) bool {
	manifest := normalize(desired)
	return hashOf(c.hashKey, manifest) == setting(live, AppliedHashAnnotation) &&
		len(drifted(manifest, live, managersOf(live))) == 0
}

// drifted consumes a normalized manifest.
func drifted(manifest, live *unstructured.Unstructured, all managers) []path {
	manifest = expected(manifest, live, all)
	paths := differences(manifest, live, all, func(p path) bool { return all.stillOurs(p, live) })
	if toleratesAdditions(live) {
		return paths
	}
	// A takeover removes the hash and the apply restores it. After a crash
	// between the two, what was to be removed is in our own set.
	interrupted := setting(live, AppliedHashAnnotation) == ""
	for _, m := range all {
		switch {
		case m.isOurs():
			if interrupted {
				paths = append(paths, additions(m, manifest, live)...)
			}
		case m.isKubectl():
			paths = append(paths, additions(m, manifest, live)...)
			fallthrough
		case m.subresource() == "":
			paths = append(paths, widened(m, manifest, live, all)...)
		}
	}
	return paths
}

// walkOwned visits what a manager owns of the live object outside any metadata,
// with the manifest's and the live value, for as long as visit returns true.
func walkOwned(node fieldSet, at path, want, got any, visit func(at path, node fieldSet, want, got any) bool) {
	for member, child := range node {
		s, ok := parseMember(member)
		if !ok || s.field == "metadata" || len(at) == 0 && s.field == "status" {
			continue
		}
		p, want, got := at.with(s), s.get(want), s.get(got)
		if got != nil && visit(p, nested.AsMap(child), want, got) {
			walkOwned(nested.AsMap(child), p, want, got, visit)
		}
	}
}

// additions returns what the manager owns that the manifest does not hold.
func additions(m manager, manifest, live *unstructured.Unstructured) []path {
	var paths []path
	walkOwned(m.fields(), nil, manifest.Object, live.Object, func(at path, node fieldSet, want, got any) bool {
		if want != nil || !node.isLeaf() && node["."] == nil {
			return true
		}
		// The server writes "resources: {}" by itself, but "podSelector: {}" in a list item is a choice.
		if !isHollow(got) || at[len(at)-1].field != "resources" {
			paths = append(paths, at)
		}
		return false
	})
	return paths
}

// widened returns the rendered values that the manager took from us as a whole
// by adding to them, as with one more label in a Service's selector.
func widened(m manager, manifest, live *unstructured.Unstructured, all managers) []path {
	var paths []path
	walkOwned(m.fields(), nil, manifest.Object, live.Object, func(at path, node fieldSet, want, got any) bool {
		if want != nil && node.isLeaf() && hasExtras(want, got) && !all.ours().owns(at) && all.isAtomic(at) {
			paths = append(paths, at)
		}
		return want != nil
	})
	return paths
}

// atomicDefaults are the values that the server fills in inside maps and lists
// that are owned as a whole, where ownership cannot tell them from an edit.
var atomicDefaults = map[string][]any{
	"apiGroup":    {"", "rbac.authorization.k8s.io"},
	"apiVersion":  {"v1"},
	"divisor":     {"0"},
	"kind":        {"PersistentVolumeClaim"},
	"protocol":    {defaultProtocol},
	"scope":       {"*"},
	"volumeMode":  {"Filesystem"},
	"defaultMode": {int64(0o644)},
}

// hasExtras reports whether got has a field, at any depth, that want has not.
func hasExtras(want, got any) bool {
	for field, value := range nested.AsMap(got) {
		child, rendered := nested.AsMap(want)[field]
		if rendered && hasExtras(child, value) {
			return true
		}
		if !rendered && field != "status" && value != nil && !slices.Contains(atomicDefaults[field], value) {
			return true
		}
	}
	items := nested.AsList(want)
	for i, item := range nested.AsList(got) {
		if i < len(items) && hasExtras(items[i], item) {
			return true
		}
	}
	return false
}
