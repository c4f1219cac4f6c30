package resource

import (
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/scheme"

	"planwright.dev/planwright/internal/nested"
)

// Matches reports whether every rendered field already has its value, so that
// an object of someone else's can be used as it is. The controller's labels,
// annotations and owner reference do not count.
func Matches(desired, live *unstructured.Unstructured) bool {
	all := managersOf(live)
	manifest := expected(normalize(desired), live, all)
	delete(nested.Map(manifest.Object, "metadata"), "ownerReferences")
	return len(differences(manifest, live, all, func(p path) bool {
		if n := len(p); n > 2 && (p[n-2].field == "labels" || p[n-2].field == "annotations") && isBookkeeping(p[n-1].field) {
			return true
		}
		// The server fills in a blank, as in clusterIP: "", and leaves it without a manager.
		return len(all) > 0 && !all.own(p) && isZero(p.get(manifest.Object)) && p.get(live.Object) != nil
	})) == 0
}

// expected turns a normalized manifest into what the live object should hold.
func expected(manifest, live *unstructured.Unstructured, all managers) *unstructured.Unstructured {
	for _, key := range perRunAnnotations {
		delete(nested.Map(manifest.Object, "metadata", "annotations"), key)
	}
	dropTwins(manifest, live, all)
	dropFaults(manifest, setting(live, DroppedFieldsAnnotation))
	keepLive(manifest, live, keptPaths(manifest, live, all, true))
	return manifest
}

// differences returns where the live object lacks a value of the manifest's,
// other than at excused paths. What only the live object has is no difference.
func differences(manifest, live *unstructured.Unstructured, all managers, excused func(path) bool) []path {
	c := comparison{managers: all, at: make(path, 0, 16)}
	c.compare(manifest.Object, live.Object)
	var stored map[string]any
	return slices.DeleteFunc(c.found, func(p path) bool {
		if excused(p) {
			return true
		}
		if p.get(live.Object) != nil || !isZero(p.get(manifest.Object)) {
			return false
		}
		// "hostNetwork: false" is stored as nothing, but "runAsUser: 0" is not.
		if stored == nil {
			stored = asStored(manifest)
		}
		return p.get(stored) == nil
	})
}

// asStored returns which of the manifest's zero values the server would store.
func asStored(manifest *unstructured.Unstructured) map[string]any {
	gvk := manifest.GroupVersionKind()
	typed, err := scheme.Scheme.New(gvk)
	if err != nil && gvk.GroupKind() != CRDKind && gvk.Group != "apiregistration.k8s.io" {
		return manifest.Object // A custom resource is stored as it is sent.
	}
	if err == nil && runtime.DefaultUnstructuredConverter.FromUnstructured(manifest.Object, typed) == nil {
		if stored, err := runtime.DefaultUnstructuredConverter.ToUnstructured(typed); err == nil {
			return stored
		}
	}
	return map[string]any{}
}

// A comparison walks a manifest and a live object side by side.
type comparison struct {
	managers managers
	at       path
	found    []path
}

func (c *comparison) report() { c.found = append(c.found, slices.Clone(c.at)) }

func (c *comparison) enter(s step, want, got any) {
	c.at = append(c.at, s)
	c.compare(want, got)
	c.at = c.at[:len(c.at)-1]
}

func (c *comparison) compare(want, got any) {
	switch want := want.(type) {
	case map[string]any:
		fields := nested.AsMap(got)
		if fields == nil && (len(want) == 0 || !c.at[len(c.at)-1].isField()) {
			c.report()
			return
		}
		for field, child := range want {
			c.enter(step{field: field}, child, fields[field])
		}
	case []any:
		c.compareLists(want, nested.AsList(got))
	default:
		if want != got && !c.sameScalar(want, got) {
			c.report()
		}
	}
}

func (c *comparison) compareLists(want, got []any) {
	before := len(c.found)
	if len(want) != len(got) {
		c.report()
	} else {
		for i := range want {
			c.enter(step{index: i, byIndex: true}, want[i], got[i])
		}
	}
	// Only a list that differs by position is worth a look at managedFields.
	if len(c.found) == before {
		return
	}
	keys := c.listKeys(want)
	if keys == nil {
		return
	}
	c.found = c.found[:before]
	for _, item := range want {
		s := identify(item, keys)
		c.enter(s, item, s.get(got))
	}
}

// listKeys returns what identifies the items of the current list, or nil if their position does.
func (c *comparison) listKeys(items []any) []string {
	if keys := c.managers.listKeys(c.at); keys != nil || len(c.managers) > 0 {
		return keys
	}
	unnamed := func(item any) bool { return nested.String(nested.AsMap(item), "name") == "" }
	if len(items) == 0 || slices.ContainsFunc(items, unnamed) {
		return nil
	}
	return []string{"name"}
}

// identify returns the step that finds the item by the given keys.
func identify(item any, keys []string) step {
	s := step{keys: map[string]any{}}
	for _, key := range keys {
		switch value := nested.AsMap(item)[key]; {
		case key == "":
			s.keys[key] = item
		case value != nil:
			s.keys[key] = value
		case key == "protocol":
			s.keys[key] = defaultProtocol
		}
	}
	return s
}

// sameScalar reports whether two unequal scalars are spellings of one value.
func (c *comparison) sameScalar(want, got any) bool {
	if isNumber(want) && isNumber(got) {
		return text(want) == text(got)
	}
	if got == nil || !holdsQuantity(c.at) {
		return false
	}
	a, okA := asQuantity(want)
	b, okB := asQuantity(got)
	return okA && okB && a.Cmp(b) == 0
}

func isNumber(value any) bool {
	switch value.(type) {
	case int64, float64:
		return true
	}
	return false
}

// holdsQuantity tells quantities by their place, because elsewhere, as in a
// ConfigMap, "1" and "1000m" are different values.
func holdsQuantity(p path) bool {
	if len(p) < 3 {
		return false
	}
	switch p[len(p)-2].field {
	case "requests", "limits", "hard", "capacity", "overhead", "podFixed",
		"min", "max", "default", "defaultRequest", "maxLimitRequestRatio":
		return true
	case "target":
		return p[len(p)-1].field == "value" || p[len(p)-1].field == "averageValue"
	}
	return p[len(p)-1].field == "sizeLimit" || p[len(p)-1].field == "divisor"
}
