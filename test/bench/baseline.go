package main

import (
	"context"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// baseline is no controller at all: it applies each object and writes status once.
var baseline = subject{name: baselineName, instance: kudoInstance, start: installOurCRDs, work: func(ctx context.Context, s *site, name string) error {
	for i, step := range s.workload.steps {
		if i > 0 {
			if err := s.awaitRollout(ctx, name); err != nil {
				return err
			}
		}
		for _, o := range step {
			if err := s.apply(ctx, o, name); err != nil {
				return err
			}
		}
	}
	return s.patchInstance(ctx, name, `{"status": {`+readyCondition+`}}`, "status")
}}

const readyCondition = `"conditions": [{"type": "Ready", "status": "True", "reason": "Done", "message": "", "lastTransitionTime": "2030-01-01T00:00:00Z"}]`

func installOurCRDs(ctx context.Context, s *site) error { return s.installCRDs(ctx, "deploy/crds") }

// awaitRollout gives up the caller's turn for as long as it waits.
func (s *site) awaitRollout(ctx context.Context, name string) error {
	if !s.workload.isGated() {
		return nil
	}
	s.turns.Release(1)
	err := s.available.await(ctx, busy, name)
	_ = s.turns.Acquire(context.WithoutCancel(ctx), 1)
	return err
}

func (s *site) apply(ctx context.Context, o object, name string) error {
	_, err := s.subjectClient.Resource(o.resource).Namespace(busy).
		Patch(ctx, name, types.ApplyPatchType, []byte(o.named(name)), metav1.PatchOptions{FieldManager: baselineName})
	return err
}

func (s *site) patchInstance(ctx context.Context, name, patch string, subresources ...string) error {
	_, err := s.subjectClient.Resource(kudoInstance.resource).Namespace(busy).
		Patch(ctx, name, types.MergePatchType, []byte(strings.ReplaceAll(patch, "NAME", name)), metav1.PatchOptions{FieldManager: baselineName}, subresources...)
	return err
}
