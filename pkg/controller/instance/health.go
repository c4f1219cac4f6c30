package instance

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	kudo "planwright.dev/planwright/pkg/apis/kudo/v1beta1"
	"planwright.dev/planwright/pkg/owner"
	"planwright.dev/planwright/pkg/resource"
)

var podResource = corev1.SchemeGroupVersion.WithResource("pods")

// judge returns what is not healthy about targets that are in place. One that has failed fails the run.
func (p *pass) judge(ctx context.Context, targets []*target) (waits []string, err error) {
	for _, t := range targets {
		health := resource.HealthOf(t.live)
		switch health.State {
		case resource.Healthy:
			continue
		case resource.Failed:
			return nil, fatal(reasonFailedObject, "%s", p.explain(ctx, t.key, t.live, health))
		case resource.Progressing:
		}
		p.expect(t.kind, t.live)
		waits = append(waits, p.explain(ctx, t.key, t.live, health))
	}
	return waits, nil
}

// expect makes sure that a change of the object wakes the Instance, even if it lacks our label or marks.
func (p *pass) expect(kind resource.Kind, live *unstructured.Unstructured) {
	if marks, _ := owner.Of(live); marks.Key() != p.key || live.GetLabels()[kudo.HeritageLabel] != kudo.Heritage {
		p.track(owner.Reference{Resource: kind.Resource, Namespace: live.GetNamespace(), Name: live.GetName()})
	}
}

// explain says why an object is not healthy, down to what keeps one of its pods from running.
func (p *pass) explain(ctx context.Context, key objectKey, live *unstructured.Unstructured, health resource.Health) string {
	message := fmt.Sprintf("%s: %s", key.describe(), health.Message)
	if key.isCustom() || key.GroupKind == resource.PodKind || waveOf(key) != workloadWave || key.namespace == "" {
		return message
	}
	p.watch(podResource)
	// The pods only add detail, so the message does without them if they cannot be listed.
	pods, _ := p.watches.Labelled(ctx, podResource, key.namespace, p.key.Name)
	for _, pod := range pods {
		if trouble := resource.PodTrouble(pod); trouble != "" && resource.SelectsPod(live, pod) {
			return fmt.Sprintf("%s (%s)", message, trouble)
		}
	}
	return message
}
