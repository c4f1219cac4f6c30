package resource

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

var immutableWording = regexp.MustCompile(
	`(?i)immutable|updates to .* are forbidden|(may not|cannot|can not) (be )?(change|updated|modified)|oldSelf`)

func saysImmutable(err error) bool {
	return slices.ContainsFunc(causesOf(err), func(c metav1.StatusCause) bool {
		return immutableWording.MatchString(withoutValue(c.Message))
	})
}

// mutableSpec lists what may change in the kinds whose refusals blame all of spec.
var mutableSpec = map[string][]string{
	StatefulSetKind.Kind: {
		"replicas", "ordinals", "template", "updateStrategy", "revisionHistoryLimit",
		"persistentVolumeClaimRetentionPolicy", "minReadySeconds",
	},
	ClaimKind.Kind: {"volumeAttributesClassName"},
}

// immutable describes a refused change by the fields that it would have changed.
func immutable(refusal error, manifest, live *unstructured.Unstructured) *Rejection {
	all := managersOf(live)
	manifest = expected(manifest, live, all)
	changed := differences(manifest, live, all, func(path) bool { return false })
	if i := slices.IndexFunc(all, manager.isOurs); i >= 0 {
		changed = append(changed, additions(all[i], manifest, live)...)
	}
	var fields []string
	for _, cause := range causesOf(refusal) {
		blamed, _ := parsePath(strings.TrimPrefix(cause.Field, "<nil>")) // No path blames the whole object.
		named := spell(slices.DeleteFunc(slices.Clone(changed), func(p path) bool {
			mutable := func(field string) bool { return p.within("spec", field) }
			return !p.within(blamed.fields()...) || len(blamed) == 0 && p.within("metadata") ||
				cause.Field == "spec" && slices.ContainsFunc(mutableSpec[live.GetKind()], mutable)
		}))
		if len(named) == 0 && len(blamed) > 0 {
			named = []string{cause.Field}
		}
		fields = append(fields, named...)
	}
	slices.Sort(fields)
	fields = slices.Compact(fields)
	_, problems := problemsOf(refusal, manifest, live)
	shown := cmp.Or(strings.Join(fields[:min(len(fields), maxProblems)], ", "), "a field")
	return &Rejection{
		Immutable: true,
		Fields:    fields,
		Err:       fmt.Errorf("%s: %s cannot be changed once set (%s)", describe(manifest), shown, problems),
	}
}
