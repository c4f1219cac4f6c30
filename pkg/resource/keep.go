package resource

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"planwright.dev/planwright/internal/nested"
	kudo "planwright.dev/planwright/pkg/apis/kudo/v1beta1"
)

// This file decides which fields keep their live value whatever the template says.

var (
	replicasPath  = fieldPath("spec", "replicas")
	claimSizePath = fieldPath("spec", "resources", "requests", "storage")
)

func checkIgnoreFields(value string) error {
	patterns, err := parsePaths(value)
	for _, p := range patterns {
		if !p[0].isField() || len(p) <= 2 && isIdentity(p) {
			return fmt.Errorf("%s cannot be ignored; name the fields inside the object that others may change", p)
		}
	}
	return err
}

// isIdentity reports whether the path covers what makes the object this
// object, and the Instance's.
func isIdentity(p path) bool {
	names := p.fields()
	switch {
	case len(names) == 0 || names[0] == "apiVersion" || names[0] == "kind":
		return true
	case names[0] != "metadata":
		return false
	case len(names) == 1:
		return true
	case names[1] == "labels" || names[1] == "annotations":
		return len(names) > 2 && isBookkeeping(names[2])
	}
	return names[1] != "finalizers"
}

// ignoredPaths returns the places in obj that the manifest sets on creation
// only, through ignore-fields or create-only. Later list items come first, so
// that they can be removed in order.
func ignoredPaths(manifest, obj *unstructured.Unstructured) []path {
	var patterns []path
	if written := setting(manifest, kudo.IgnoreFieldsAnnotation); written != "" {
		patterns, _ = parsePaths(written) // CheckAnnotations reports what does not parse.
	}
	if Flag(manifest, kudo.CreateOnlyAnnotation) {
		patterns = append(patterns, fieldPath("metadata", "labels"), fieldPath("metadata", "annotations"), path{everything})
	}
	var paths []path
	for _, pattern := range patterns {
		if len(pattern) == 2 && (pattern.within("metadata", "labels") || pattern.within("metadata", "annotations")) {
			// Key by key, which leaves the controller's own out.
			pattern = pattern.with(everything)
		}
		paths = append(paths, pattern.expand(obj.Object)...)
	}
	slices.Reverse(paths)
	return slices.DeleteFunc(paths, func(p path) bool { return isIdentity(p) || p.within("status") })
}

// everything is the step [*].
var everything = step{keys: map[string]any{}}

// keptPaths returns the places where the live object has the last word.
func keptPaths(manifest, live *unstructured.Unstructured, all managers, keepScale bool) []path {
	paths := ignoredPaths(manifest, manifest)
	// What is only in the live object goes last and in list order, as it is appended.
	added := ignoredPaths(manifest, live)
	slices.Reverse(added)
	paths = append(paths, added...)

	if replicasPath.get(live.Object) != nil && replicasPath.get(manifest.Object) == nil {
		paths = append(paths, replicasPath)
	}
	// It is ours only in a Successor, where dropping it would restart the pods after all.
	if restartedAtPath.get(manifest.Object) == nil && restartedAtPath.get(live.Object) != nil && all.stillOurs(restartedAtPath, live) {
		paths = append(paths, restartedAtPath)
	}
	if keepScale {
		paths = append(paths, scaledPaths(live, all)...)
	}
	if kindOf(live) == ClaimKind && !all.stillOurs(claimSizePath, live) {
		// Someone expanded the claim, and that cannot be undone.
		have, _ := asQuantity(claimSizePath.get(live.Object))
		if want, ok := asQuantity(claimSizePath.get(manifest.Object)); ok && have.Cmp(want) > 0 {
			paths = append(paths, claimSizePath)
		}
	}
	return paths
}

// Successor returns the manifest with which to create a workload again after it
// was deleted for a change. It has what an update would have left alone: replicas
// that are not rendered, ignore-fields, and the mark of kubectl rollout restart.
func Successor(desired, predecessor *unstructured.Unstructured) *unstructured.Unstructured {
	manifest := normalize(desired)
	kept := keptPaths(manifest, predecessor, managersOf(predecessor), false)
	if restartedAtPath.get(manifest.Object) == nil {
		kept = append(kept, restartedAtPath)
	}
	keepLive(manifest, predecessor, kept)
	return manifest
}

// scaledPaths returns the replica count's path, if it was last set through /scale.
func scaledPaths(live *unstructured.Unstructured, all managers) []path {
	for _, m := range all {
		if m.subresource() == "scale" {
			// A custom kind may keep the count anywhere.
			return m.fields().leaves(nil)
		}
	}
	// Scaling to zero leaves the field without any manager.
	if replicasPath.get(live.Object) == int64(0) && len(all) > 0 && !all.own(replicasPath) {
		return []path{replicasPath}
	}
	return nil
}

// leaves lists the set's leaves, each with a prefix.
func (f fieldSet) leaves(prefix path) []path {
	if len(f) == 0 && len(prefix) > 0 {
		return []path{prefix}
	}
	var paths []path
	for member, child := range f {
		if s, ok := parseMember(member); ok {
			paths = append(paths, fieldSet(nested.AsMap(child)).leaves(prefix.with(s))...)
		}
	}
	return paths
}

// keepLive gives the manifest the live values at the paths.
func keepLive(manifest, live *unstructured.Unstructured, paths []path) {
	for _, p := range paths {
		p.set(manifest.Object, nested.Clone(p.get(live.Object)))
	}
}

// leaveToOthers prepares a manifest for an apply that changes nothing at the
// paths. A field of ours must be sent, or it would be removed. Any other is
// left out, so that its manager meets no conflict with us later.
func leaveToOthers(manifest, live *unstructured.Unstructured, all managers, paths []path) {
	keepLive(manifest, live, paths)
	for _, p := range paths {
		byIndex := slices.ContainsFunc(p, func(s step) bool { return s.byIndex })
		if !byIndex && !all.stillOurs(p, live) && !all.insideAtomic(p) && len(all.othersOwning([]path{p})) > 0 {
			p.set(manifest.Object, nil)
		}
	}
}
