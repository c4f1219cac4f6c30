package plan

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"sigs.k8s.io/yaml"

	kudo "planwright.dev/planwright/pkg/apis/kudo/v1beta1"
)

// CheckValue checks a value against its parameter's type and enum. An empty value passes.
func CheckValue(p *kudo.Parameter, value string) error {
	if value == "" {
		return nil
	}
	// The parsers' errors are dropped because they quote the value, which may be a secret.
	var err error
	var want string
	switch p.Type {
	case kudo.IntegerType:
		_, err = strconv.ParseInt(value, 10, 64)
		want = "a 64-bit integer, such as 3"
	case kudo.NumberType:
		_, err = strconv.ParseFloat(value, 64)
		want = "a number, such as 0.5"
	case kudo.BooleanType:
		_, err = strconv.ParseBool(value)
		want = "a boolean: true or false"
	case kudo.ArrayType:
		err = yaml.Unmarshal([]byte(value), new([]any))
		want = "an array: a YAML list, such as [a, b]"
	case kudo.MapType:
		err = yaml.Unmarshal([]byte(value), new(map[string]any))
		want = "a map: a YAML mapping, such as {a: b}"
	}
	if err != nil {
		return refuse("parameter %q must be %s", p.Name, want)
	}
	if len(p.Enum) > 0 && !slices.Contains(p.Enum, value) {
		return refuse("parameter %q must be one of %s", p.Name, quoted(p.Enum))
	}
	return nil
}

// CheckParameters checks a new Instance's parameters, and reports every fault at once.
// As in KUDO, values for names that the version does not declare pass.
func CheckParameters(spec *kudo.OperatorVersionSpec, values map[string]string, from []kudo.ParameterSource) error {
	var faults []string
	for _, source := range from {
		if spec.Parameter(source.Name) == nil {
			faults = append(faults, undeclared(spec, source.Name))
		}
	}
	for i := range spec.Parameters {
		if err := checkParameter(&spec.Parameters[i], values, from); err != nil {
			faults = append(faults, err.Error())
		}
	}
	return refuseAll(faults)
}

// checkChanged checks only the named parameters, so that an old fault blocks no other edit.
func checkChanged(version *kudo.OperatorVersionSpec, spec *kudo.InstanceSpec, changed []string) error {
	var faults []string
	for _, name := range changed {
		if p := version.Parameter(name); p != nil {
			if err := checkParameter(p, spec.Parameters, spec.ParametersFrom); err != nil {
				faults = append(faults, err.Error())
			}
		} else if isSet(spec, name) {
			faults = append(faults, undeclared(version, name))
		}
	}
	return refuseAll(faults)
}

func checkParameter(p *kudo.Parameter, values map[string]string, from []kudo.ParameterSource) error {
	value, hasValue := values[p.Name]
	source := sourceOf(from, p.Name)
	switch {
	case source == nil && value == "" && p.IsRequired() && p.Default == nil:
		return refuse("parameter %q is required but has no value set; give it one with -p %s=VALUE or in spec.parameters", p.Name, p.Name)
	case source == nil:
		return CheckValue(p, value)
	case hasValue:
		return refuse("parameter %q is in both spec.parameters and spec.parametersFrom; remove one of the two", p.Name)
	case p.IsImmutable():
		return refuse("parameter %q is immutable, but a value in spec.parametersFrom could change; set it in spec.parameters", p.Name)
	case (source.SecretKeyRef == nil) == (source.ConfigMapKeyRef == nil):
		return refuse("parameter %q in spec.parametersFrom needs exactly one of secretKeyRef and configMapKeyRef", p.Name)
	}
	for _, ref := range []*kudo.KeyReference{source.SecretKeyRef, source.ConfigMapKeyRef} {
		if ref != nil && (ref.Name == "" || ref.Key == "") {
			return refuse("parameter %q in spec.parametersFrom needs both a name and a key in its reference", p.Name)
		}
	}
	return nil
}

// Triggered returns the plan that a change of the named parameters runs: their one
// trigger, or with none, update, else deploy. It is blank if none of them is declared.
func Triggered(spec *kudo.OperatorVersionSpec, changed []string) (string, error) {
	var triggering *kudo.Parameter
	declared := false
	for _, name := range changed {
		p := spec.Parameter(name)
		if p == nil {
			continue
		}
		declared = true
		switch {
		case p.Trigger == "":
		case !spec.HasPlan(p.Trigger):
			return "", refuse("parameter %q triggers plan %q, which this version does not have; upgrade to a version that corrects it", p.Name, p.Trigger)
		case triggering == nil:
			triggering = p
		case triggering.Trigger != p.Trigger:
			return "", refuse("parameter %q triggers plan %q and parameter %q triggers plan %q, but an edit runs only one plan; change them one after the other",
				triggering.Name, triggering.Trigger, p.Name, p.Trigger)
		}
	}
	switch {
	case triggering != nil:
		return triggering.Trigger, nil
	case declared:
		return firstPlan(spec, kudo.UpdatePlan, kudo.DeployPlan)
	}
	return "", nil
}

func firstPlan(spec *kudo.OperatorVersionSpec, names ...string) (string, error) {
	if i := slices.IndexFunc(names, spec.HasPlan); i >= 0 {
		return names[i], nil
	}
	return "", refuse("this edit needs a plan named %s, which the OperatorVersion does not have; use a version that has one", strings.Join(names, " or "))
}

// passedOver warns of the changed parameters whose own plan is not the one that runs.
func passedOver(spec *kudo.OperatorVersionSpec, changed []string, running string, upgrade bool) []string {
	var warnings []string
	for _, name := range changed {
		own, err := Triggered(spec, []string{name})
		// An upgrade plan is expected to apply whatever update and deploy do.
		covered := own == running || (upgrade || running == kudo.DeployPlan) && (own == kudo.UpdatePlan || own == kudo.DeployPlan)
		if err == nil && own != "" && !covered {
			warnings = append(warnings, fmt.Sprintf("this edit runs plan %q, not parameter %q's own plan %q; trigger that one afterwards if it is needed", running, name, own))
		}
	}
	return warnings
}

// ChangedParameters names, in order, the parameters whose value or reference differs.
func ChangedParameters(old, updated *kudo.InstanceSpec) []string {
	var changed []string
	for _, name := range parameterNames(old, updated) {
		before, wasSet := old.Parameters[name]
		after, stillSet := updated.Parameters[name]
		if before != after || wasSet != stillSet || !reflect.DeepEqual(sourceOf(old.ParametersFrom, name), sourceOf(updated.ParametersFrom, name)) {
			changed = append(changed, name)
		}
	}
	return changed
}

func parameterNames(specs ...*kudo.InstanceSpec) []string {
	var names []string
	for _, spec := range specs {
		names = slices.AppendSeq(names, maps.Keys(spec.Parameters))
		for _, source := range spec.ParametersFrom {
			names = append(names, source.Name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func sourceOf(from []kudo.ParameterSource, name string) *kudo.ParameterSource {
	if i := slices.IndexFunc(from, func(s kudo.ParameterSource) bool { return s.Name == name }); i >= 0 {
		return &from[i]
	}
	return nil
}

func isSet(spec *kudo.InstanceSpec, name string) bool {
	_, hasValue := spec.Parameters[name]
	return hasValue || sourceOf(spec.ParametersFrom, name) != nil
}

func undeclared(spec *kudo.OperatorVersionSpec, name string) string {
	for i := range spec.Parameters {
		if declared := spec.Parameters[i].Name; strings.EqualFold(declared, name) {
			return fmt.Sprintf("parameter %q is not declared by the OperatorVersion; spell it %q", name, declared)
		}
	}
	return fmt.Sprintf("parameter %q is not declared by the OperatorVersion; remove it, or find its name with `kubectl planwright package list parameters`", name)
}

func refuseAll(faults []string) error {
	if len(faults) == 0 {
		return nil
	}
	return &Refusal{Message: strings.Join(faults, ". Also, ")}
}

func quoted(names []string) string {
	parts := make([]string, len(names))
	for i, name := range names {
		parts[i] = strconv.Quote(name)
	}
	return strings.Join(parts, ", ")
}
