package resource

import (
	"context"
	"slices"
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"planwright.dev/planwright/internal/nested"
	"planwright.dev/planwright/internal/wire"
)

// What the server says about a manifest that does not fit its kind's schema.
// It answers with a 500 and lists one fault a line, as "PATH: PROBLEM".
const (
	schemaError  = "failed to create typed patch object"
	unknownField = ": field not declared in schema"
	duplicateKey = ": duplicate entries for key "
	keylessItem  = ": associative list with keys has an element that omits"
)

// maxApplyRounds bounds the retries. The server reports only one unknown field
// of each map at a time.
const maxApplyRounds = 32

// apply sends a manifest, which it may change, and returns the server's error
// as it is. What a plain create tolerates and an apply does not is left out.
// The server is the judge of that, so fields newer than this build reach it.
func (c *Client) apply(ctx context.Context, kind Kind, manifest *unstructured.Unstructured, dryRun []string) (Applied, error) {
	force := true
	// An apply reports unknown fields anyway. Validation would only parse the body again, for duplicate keys.
	options := metav1.PatchOptions{FieldManager: FieldManager, Force: &force, DryRun: dryRun, FieldValidation: metav1.FieldValidationIgnore}
	var dropped, warnings []string
	for round := 1; ; round++ {
		body, err := wire.Marshal(manifest.Object)
		if err != nil {
			return Applied{}, err
		}
		obj, err := c.resource(kind, manifest.GetNamespace()).Patch(ctx, manifest.GetName(), types.ApplyPatchType, body, options)
		if err == nil {
			return Applied{Object: obj, Warnings: warnings}, nil
		}
		faults := schemaFaults(err)
		if len(faults) == 0 || slices.ContainsFunc(faults, isIncurable) || round == maxApplyRounds {
			return Applied{}, err
		}
		if slices.ContainsFunc(faults, func(f string) bool { return !strings.HasSuffix(f, unknownField) }) {
			// A repeated env name is tolerated, but two containers of one name are a mistake.
			if invalid := c.validate(ctx, kind, manifest); isPermanent(invalid) {
				return Applied{}, invalid
			}
		}
		before := len(dropped)
		// From the end, so that removing an item moves none that is still to come.
		for _, fault := range slices.Backward(faults) {
			if warning := dropFault(manifest, fault); warning != "" {
				dropped = append(dropped, fault)
				warnings = append(warnings, describe(manifest)+": "+warning)
			}
		}
		if len(dropped) == before {
			return Applied{}, err
		}
		annotate(manifest, DroppedFieldsAnnotation, strings.Join(dropped, "\n"))
	}
}

// schemaFaults returns the faults that the error lists, if it is a schemaError.
func schemaFaults(err error) []string {
	_, rest, found := strings.Cut(err.Error(), schemaError)
	if !found {
		return nil
	}
	_, rest, _ = strings.Cut(rest, "): ")
	var faults []string
	for line := range strings.Lines(strings.TrimPrefix(rest, "errors:\n")) {
		if line = strings.TrimSpace(line); strings.HasPrefix(line, ".") {
			faults = append(faults, line)
		}
	}
	return faults
}

// isIncurable reports whether a plain create would refuse the fault too, as it does a value of the wrong type.
func isIncurable(fault string) bool {
	return !strings.HasSuffix(fault, unknownField) && !strings.Contains(fault, duplicateKey) && !strings.Contains(fault, keylessItem)
}

// dropFaults leaves out of the manifest what a DroppedFieldsAnnotation lists.
func dropFaults(manifest *unstructured.Unstructured, annotation string) {
	for fault := range strings.Lines(annotation) {
		dropFault(manifest, strings.TrimSpace(fault))
	}
}

// dropFault removes one fault from the manifest and says what it did. It
// returns "" if it cannot find the place.
func dropFault(manifest *unstructured.Unstructured, fault string) (warning string) {
	if written, ok := strings.CutSuffix(fault, unknownField); ok {
		for _, p := range locate(manifest, written) {
			p.set(manifest.Object, nil)
			warning = "unknown field " + p.String() + " was left out"
		}
	} else if written, key, ok := strings.Cut(fault, duplicateKey); ok {
		item, err := parsePath(key)
		if err != nil {
			return ""
		}
		for _, p := range locate(manifest, written) {
			list := nested.AsList(p.get(manifest.Object))
			if unique := keepLast(list, item[0]); len(unique) < len(list) {
				p.set(manifest.Object, unique)
				warning = p.with(item[0]).String() + " is given more than once; the last one is used"
			}
		}
	} else if place, _, ok := strings.Cut(fault, keylessItem); ok {
		written, number, _ := strings.Cut(place, ": element ")
		index, err := strconv.ParseUint(number, 10, 31)
		if err != nil {
			return ""
		}
		for _, p := range locate(manifest, written) {
			item := p.with(step{index: int(index), byIndex: true})
			item.set(manifest.Object, nil)
			warning = item.String() + " has no key and was left out"
		}
	}
	return warning
}

// locate returns the places in the manifest that a path of the server's means.
func locate(manifest *unstructured.Unstructured, written string) []path {
	if p, err := parsePath(written); err == nil {
		return p.expand(manifest.Object)
	}
	// The server does not quote a last field that has spaces or brackets in it.
	dot := strings.LastIndexByte(written, '.')
	var parent path
	if dot > 0 {
		parent, _ = parsePath(written[:dot])
	}
	return parent.with(step{field: written[dot+1:]}).expand(manifest.Object)
}

// keepLast drops all but the last of the items that the step selects. A dropped
// environment variable lives on in the values that referred to it, as the
// kubelet would have expanded them.
func keepLast(list []any, duplicate step) []any {
	var out []any
	var earlier map[string]any
	for i, item := range list {
		if value, ok := nested.AsMap(item)["value"].(string); ok && earlier["value"] != nil {
			nested.AsMap(item)["value"] = strings.ReplaceAll(value, "$("+nested.String(earlier, "name")+")", nested.String(earlier, "value"))
		}
		if duplicate.selects(item) {
			if slices.ContainsFunc(list[i+1:], duplicate.selects) {
				earlier = nested.AsMap(item)
				continue
			}
			earlier = nil
		}
		out = append(out, item)
	}
	return out
}
