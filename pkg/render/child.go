package render

import (
	"cmp"
	"fmt"

	"planwright.dev/planwright/internal/nested"
	kudo "planwright.dev/planwright/pkg/apis/kudo/v1beta1"
	"planwright.dev/planwright/pkg/params"
)

// child renders the Instance that a KudoOperator task installs.
func (r *renderer) child(spec *kudo.KudoOperatorTaskSpec, at place) ([]Object, error) {
	if spec.Package == "" || spec.OperatorVersion == "" {
		return nil, badSpec("a KudoOperator task needs spec.package and spec.operatorVersion")
	}
	name := cmp.Or(spec.InstanceName, fitName(r.in.Name+"-"+spec.Package))
	manifest := newManifest(kudo.SchemeGroupVersion.String(), kudo.InstanceKind.Kind, name)
	version := nested.EnsureMap(manifest, "spec", "operatorVersion")
	version["name"] = spec.VersionName()
	// Dependencies are stored beside the version that needs them.
	if namespace := r.version.Namespace; namespace != "" && namespace != r.in.Namespace {
		version["namespace"] = namespace
	}
	if spec.ParameterFile != "" {
		text, err := r.valuesText(spec.ParameterFile, r.variables(at))
		if err != nil {
			return nil, err
		}
		values, err := params.ParseFile([]byte(text))
		if err != nil {
			return nil, fmt.Errorf("the output of template %s: %w", spec.ParameterFile, err)
		}
		for name, value := range values {
			if err := r.decoder.keep(len(value)); err != nil {
				return nil, err
			}
			nested.EnsureMap(manifest, "spec", "parameters")[name] = value
		}
	}
	object, err := r.finish(spec.ParameterFile, manifest, ActionApply, at)
	if err != nil {
		return nil, err
	}
	// On an Instance, this label names its own operator.
	nested.Map(object.Manifest, "metadata", "labels")[kudo.OperatorLabel] = kudo.LabelValue(spec.Package)
	return []Object{object}, nil
}
