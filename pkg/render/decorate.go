package render

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"planwright.dev/planwright/internal/nested"
	kudo "planwright.dev/planwright/pkg/apis/kudo/v1beta1"
	"planwright.dev/planwright/pkg/resource"
)

// finish checks a manifest, converts it from a removed API and decorates it.
func (r *renderer) finish(template string, manifest map[string]any, action Action, at place) (Object, error) {
	if r.objects++; r.objects > MaxObjects {
		return Object{}, errObjects
	}
	if err := cmp.Or(r.checkTime(), checkName(manifest)); err != nil {
		return Object{}, err
	}
	object := Object{Template: template, Manifest: manifest}
	converted, warnings, err := resource.Convert(manifest)
	if err == nil {
		object.Manifest, object.Warnings = converted, warnings
	} else if action != ActionDelete {
		// To delete an object, its kind and name are enough.
		return Object{}, err
	}
	if err := r.decorate(object.Manifest, at); err != nil {
		return Object{}, err
	}
	return object, resource.CheckAnnotations(&unstructured.Unstructured{Object: object.Manifest})
}

func checkName(manifest map[string]any) error {
	metadata := nested.Map(manifest, "metadata")
	switch {
	case nested.String(metadata, "name") != "":
		return nil
	case metadata["name"] != nil && metadata["name"] != "":
		return errors.New("metadata.name must be text; put it in quotes")
	case metadata["generateName"] != nil:
		return errors.New("generateName is not supported; set metadata.name (each run gets a new Job of that name)")
	default:
		return fmt.Errorf("the %s has no metadata.name", manifest["kind"])
	}
}

// decorate adds KUDO's labels and annotations. They override the author's.
func (r *renderer) decorate(manifest map[string]any, at place) error {
	labels := map[string]any{
		kudo.HeritageLabel: kudo.Heritage,
		kudo.OperatorLabel: kudo.LabelValue(r.version.Spec.Operator.Name),
		kudo.InstanceLabel: kudo.LabelValue(r.in.Name),
	}
	annotations := map[string]any{
		kudo.PlanAnnotation:  r.plan,
		kudo.PhaseAnnotation: at.phase,
		kudo.StepAnnotation:  at.step,
	}
	if r.in.RunUID != "" {
		annotations[kudo.PlanUIDAnnotation] = string(r.in.RunUID)
	}
	if err := addMetadata(manifest, labels, annotations); err != nil {
		return err
	}
	// Only what is stable goes into a pod template: a change there restarts pods.
	if pod := podTemplate(manifest); pod != nil {
		version := map[string]any{kudo.OperatorVersionAnnotation: r.version.Spec.Version}
		if err := addMetadata(pod, labels, version); err != nil {
			return fmt.Errorf("pod template: %w", err)
		}
	}
	if kindOf(manifest) == resource.StatefulSetKind {
		for _, claim := range nested.Maps(nested.Map(manifest, "spec"), "volumeClaimTemplates") {
			if err := addMetadata(claim, labels, nil); err != nil {
				return fmt.Errorf("volumeClaimTemplates: %w", err)
			}
		}
	}
	return nil
}

// podTemplate returns the pod template that KUDO decorates, or nil.
func podTemplate(manifest map[string]any) map[string]any {
	switch kind := kindOf(manifest); kind.Kind {
	case "ReplicaSet", "ReplicationController", "DaemonSet":
		// KUDO matches these in any group.
	case "Deployment", "StatefulSet":
		if kind.Group != "apps" {
			return nil
		}
	case "Job", "CronJob":
		if kind.Group != "batch" {
			return nil
		}
		if kind.Kind == "CronJob" {
			return nested.Map(manifest, "spec", "jobTemplate", "spec", "template")
		}
	default:
		return nil
	}
	return nested.Map(manifest, "spec", "template")
}

func addMetadata(object, labels, annotations map[string]any) error {
	if object["metadata"] != nil && nested.Map(object, "metadata") == nil {
		return errors.New("metadata must be a map")
	}
	metadata := nested.EnsureMap(object, "metadata")
	if err := addText(metadata, "labels", labels); err != nil {
		return err
	}
	return addText(metadata, "annotations", annotations)
}

func addText(metadata map[string]any, field string, added map[string]any) error {
	if metadata[field] != nil && nested.Map(metadata, field) == nil {
		return fmt.Errorf("metadata.%s must be a map", field)
	}
	if len(added) == 0 {
		return nil
	}
	entries := nested.EnsureMap(metadata, field)
	maps.Copy(entries, added)
	var wrong []string
	for key, value := range entries {
		if _, ok := value.(string); !ok {
			wrong = append(wrong, key)
		}
	}
	if len(wrong) > 0 {
		return fmt.Errorf("the value of %q in metadata.%s must be text; put it in quotes", slices.Min(wrong), field)
	}
	return nil
}
