package preview

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	kudo "planwright.dev/planwright/pkg/apis/kudo/v1beta1"
	planwright "planwright.dev/planwright/pkg/apis/planwright/v1alpha1"
	"planwright.dev/planwright/pkg/record"
	"planwright.dev/planwright/pkg/render"
)

// input gathers what the templates would see, and lists the values from Secrets, past and present.
func (p *previewer) input(ctx context.Context) (render.Input, []string, error) {
	in := render.Input{
		Name: p.instance.Name, Namespace: p.Namespace, Parameters: map[string]string{}, Once: map[string]string{},
		Profile: func(name string) (*planwright.OperatingSystemProfile, error) {
			return p.Kudo.PlanwrightV1alpha1().OperatingSystemProfiles().Get(ctx, name, metav1.GetOptions{})
		},
	}
	once, err := record.FetchOnce(ctx, p.Kube.CoreV1().Secrets(p.Namespace), p.instance.Name)
	if err != nil {
		return in, nil, err
	}
	maps.Copy(in.Once, p.stored.Once)
	maps.Copy(in.Once, once)

	sensitive := slices.Clone(p.stored.Sensitive)
	maps.Copy(in.Parameters, p.instance.Spec.Parameters)
	for _, from := range p.instance.Spec.ParametersFrom {
		value, err := p.read(ctx, from)
		if err != nil {
			return in, nil, fmt.Errorf("parameter %s: %w", from.Name, err)
		}
		if in.Parameters[from.Name] = value; from.SecretKeyRef != nil {
			sensitive = append(sensitive, value)
		}
	}
	return in, sensitive, nil
}

func (p *previewer) read(ctx context.Context, from kudo.ParameterSource) (string, error) {
	if ref := from.SecretKeyRef; ref != nil {
		secret, err := p.Kube.CoreV1().Secrets(p.Namespace).Get(ctx, ref.Name, metav1.GetOptions{})
		if err != nil {
			return "", err
		}
		return valueOf("Secret", ref, nil, secret.Data)
	}
	if ref := from.ConfigMapKeyRef; ref != nil {
		configMap, err := p.Kube.CoreV1().ConfigMaps(p.Namespace).Get(ctx, ref.Name, metav1.GetOptions{})
		if err != nil {
			return "", err
		}
		return valueOf("ConfigMap", ref, configMap.Data, configMap.BinaryData)
	}
	return "", errors.New("its entry in spec.parametersFrom names no source")
}

func valueOf(kind string, ref *kudo.KeyReference, text map[string]string, binary map[string][]byte) (string, error) {
	if value, ok := text[ref.Key]; ok {
		return value, nil
	}
	if value, ok := binary[ref.Key]; ok {
		return string(value), nil
	}
	return "", fmt.Errorf("%s %s has no key %q", kind, ref.Name, ref.Key)
}

func tasksOf(plan *render.Plan) iter.Seq[render.Task] {
	return func(yield func(render.Task) bool) {
		for _, phase := range plan.Phases {
			for _, step := range phase.Steps {
				for _, task := range step.Tasks {
					if !yield(task) {
						return
					}
				}
			}
		}
	}
}
