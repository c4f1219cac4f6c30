package main

import (
	"context"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"
)

// rollOut stands in for the Deployment controller. A Deployment is available rolloutTime after
// it appears, and stays so through any later edit.
func (s *site) rollOut(ctx context.Context) cache.ResourceEventHandlerFuncs {
	return cache.ResourceEventHandlerFuncs{
		AddFunc: func(obj any) {
			time.AfterFunc(rolloutTime, func() { s.markAvailable(ctx, obj.(*unstructured.Unstructured)) })
		},
		UpdateFunc: func(_, obj any) {
			d := obj.(*unstructured.Unstructured)
			if observed, _, _ := unstructured.NestedInt64(d.Object, "status", "observedGeneration"); isAvailable(d) && observed < d.GetGeneration() {
				go s.markAvailable(ctx, d)
			}
		},
	}
}

func (s *site) markAvailable(ctx context.Context, d *unstructured.Unstructured) {
	status := fmt.Appendf(nil, `{"status": {"observedGeneration": %d, "replicas": 1, "updatedReplicas": 1, "readyReplicas": 1, "availableReplicas": 1}}`, d.GetGeneration())
	// One that is never marked shows as a run that does not end.
	_ = eventually(ctx, func() error {
		_, err := s.client.Resource(deployment.resource).Namespace(d.GetNamespace()).
			Patch(ctx, d.GetName(), types.MergePatchType, status, metav1.PatchOptions{}, "status")
		return err
	})
}

func isAvailable(d *unstructured.Unstructured) bool {
	count, _, _ := unstructured.NestedInt64(d.Object, "status", "availableReplicas")
	return count > 0
}
