package preview

import (
	"context"
	"fmt"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	planwright "planwright.dev/planwright/pkg/apis/planwright/v1alpha1"
	controller "planwright.dev/planwright/pkg/controller/instance"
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
		value, err := controller.ReadSource(ctx, p.Kube.CoreV1(), p.Namespace, from)
		if err != nil {
			return in, nil, fmt.Errorf("parameter %s: %w", from.Name, err)
		}
		if in.Parameters[from.Name] = value; from.SecretKeyRef != nil {
			sensitive = append(sensitive, value)
		}
	}
	return in, sensitive, nil
}
