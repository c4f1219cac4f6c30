package deploy

import (
	"context"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/dynamic"

	"planwright.dev/planwright/internal/nested"
)

const (
	fieldManager     = "planwright-install"
	establishTimeout = time.Minute
)

// Apply creates or updates the objects, and waits until the CRDs among them are served.
// Fields that others set and these manifests lack, such as the CA bundle, stay.
func (objects Objects) Apply(ctx context.Context, client dynamic.Interface) error {
	for _, obj := range objects {
		options := metav1.ApplyOptions{FieldManager: fieldManager, Force: true}
		if _, err := clientFor(client, obj).Apply(ctx, obj.GetName(), obj, options); err != nil {
			return fmt.Errorf("applying %s: %w", Describe(obj), err)
		}
	}
	for _, obj := range objects {
		if obj.GetKind() != "CustomResourceDefinition" {
			continue
		}
		err := wait.PollUntilContextTimeout(ctx, 20*time.Millisecond, establishTimeout, true, func(ctx context.Context) (bool, error) {
			live, err := clientFor(client, obj).Get(ctx, obj.GetName(), metav1.GetOptions{})
			return err == nil && established(live), err
		})
		if err != nil {
			return fmt.Errorf("waiting for %s to be established: %w", Describe(obj), err)
		}
	}
	return nil
}

// Rehearse has the API server check that the cluster-scoped objects may be applied, which
// takes the most rights. The others cannot be checked before their namespace exists.
func (objects Objects) Rehearse(ctx context.Context, client dynamic.Interface) error {
	options := metav1.ApplyOptions{FieldManager: fieldManager, Force: true, DryRun: []string{metav1.DryRunAll}}
	for _, obj := range objects {
		if obj.GetNamespace() != "" {
			continue
		}
		_, err := clientFor(client, obj).Apply(ctx, obj.GetName(), obj, options)
		// A local run's URL clashes with our Service, but it is removed before the real apply.
		clash := apierrors.IsInvalid(err) && obj.GetKind() == "MutatingWebhookConfiguration"
		if err != nil && !clash {
			return fmt.Errorf("checking %s: %w", Describe(obj), err)
		}
	}
	return nil
}

// Missing returns the objects that the cluster does not have.
func (objects Objects) Missing(ctx context.Context, client dynamic.Interface) (Objects, error) {
	return objects.unmatched(ctx, client, func(_, _ any) bool { return true })
}

// Lacking returns the objects that the cluster does not have, or has with a field missing or changed.
func (objects Objects) Lacking(ctx context.Context, client dynamic.Interface) (Objects, error) {
	return objects.unmatched(ctx, client, equality.Semantic.DeepDerivative)
}

func (objects Objects) unmatched(ctx context.Context, client dynamic.Interface, matches func(wanted, live any) bool) (Objects, error) {
	var unmatched Objects
	for _, obj := range objects {
		live, err := clientFor(client, obj).Get(ctx, obj.GetName(), metav1.GetOptions{})
		if err != nil && !apierrors.IsNotFound(err) {
			return nil, fmt.Errorf("reading %s: %w", Describe(obj), err)
		}
		if err != nil || !matches(obj.Object, live.Object) {
			unmatched = append(unmatched, obj)
		}
	}
	return unmatched, nil
}

// clientFor needs no discovery, since every kind here has a regular plural.
func clientFor(client dynamic.Interface, obj *unstructured.Unstructured) dynamic.ResourceInterface {
	resource, _ := meta.UnsafeGuessKindToResource(obj.GroupVersionKind())
	return client.Resource(resource).Namespace(obj.GetNamespace())
}

func established(crd *unstructured.Unstructured) bool {
	for _, condition := range nested.Maps(crd.Object, "status", "conditions") {
		if condition["type"] == "Established" {
			return condition["status"] == string(metav1.ConditionTrue)
		}
	}
	return false
}
