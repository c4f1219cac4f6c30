package plan

import (
	"fmt"

	"k8s.io/utils/ptr"

	kudo "planwright.dev/planwright/pkg/apis/kudo/v1beta1"
)

// pinDefaults copies immutable parameters' defaults into a new Instance's spec,
// where a later version's other default cannot reach them.
func pinDefaults(version *kudo.OperatorVersionSpec, spec *kudo.InstanceSpec) {
	for i := range version.Parameters {
		if p := &version.Parameters[i]; p.IsImmutable() && p.Default != nil && !isSet(spec, p.Name) {
			setParameter(spec, p.Name, *p.Default)
		}
	}
}

// keepImmutable fills in the immutable values that an edit omits, and refuses one that it
// changes. oldVersion is nil if that version is gone.
func keepImmutable(oldVersion, version *kudo.OperatorVersionSpec, old, spec *kudo.InstanceSpec, upgrade bool) error {
	var faults []string
	for i := range version.Parameters {
		p := &version.Parameters[i]
		if !p.IsImmutable() || sourceOf(spec.ParametersFrom, p.Name) != nil {
			continue // checkParameter refuses the reference
		}
		var before *kudo.Parameter
		if oldVersion != nil {
			before = oldVersion.Parameter(p.Name)
		}
		current, stored := old.Parameters[p.Name]
		inEffect := stored
		if !isSet(old, p.Name) && before != nil {
			current, inEffect = ptr.Deref(before.Default, ""), true
		}
		// The upgrade that makes a parameter immutable is the last chance to choose its value.
		fixed := inEffect && (oldVersion == nil || before != nil && before.IsImmutable())

		value, given := spec.Parameters[p.Name]
		switch {
		case given && fixed && value != current:
			faults = append(faults, fmt.Sprintf("parameter %q is immutable; leave it as it is, or install a new Instance with the other value", p.Name))
		case given:
		case stored, upgrade && inEffect && (current != "" || p.Default != nil):
			setParameter(spec, p.Name, current)
		case upgrade && !inEffect && (p.Default != nil || isSet(old, p.Name)):
			faults = append(faults, fmt.Sprintf("parameter %q is immutable in the new version and has no value yet; choose one in the same edit, with -p %s=VALUE", p.Name, p.Name))
		}
	}
	return refuseAll(faults)
}

func setParameter(spec *kudo.InstanceSpec, name, value string) {
	if spec.Parameters == nil {
		spec.Parameters = map[string]string{}
	}
	spec.Parameters[name] = value
}
