package main

import (
	"context"
	"fmt"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// content is what a baseline writes besides the workload's own manifests.
type content struct {
	// metadata is added to each object's, and status to the Ready condition.
	metadata, status string
}

const uid = "00000000-0000-4000-8000-000000000000"

var (
	bare = content{}
	// dressed has the shape and size of what the controller writes. The difference
	// from bare is the price of labels, owner marks and status, whoever writes them.
	dressed = content{
		metadata: `"labels": {"heritage": "kudo", "kudo.dev/instance": "NAME", "kudo.dev/operator": "app"},
  "annotations": {"kudo.dev/plan": "deploy", "kudo.dev/phase": "main", "kudo.dev/step": "step0", "kudo.dev/last-plan-execution-uid": "` + uid + `",
    "operator-sdk/primary-resource": "busy/NAME", "operator-sdk/primary-resource-type": "Instance.kudo.dev",
    "planwright.dev/owner-uid": "` + uid + `", "planwright.dev/applied-hash": "00000000000000000000000000000000"},
  "ownerReferences": [{"apiVersion": "kudo.dev/v1beta1", "kind": "Instance", "name": "NAME", "uid": "` + uid + `", "controller": true, "blockOwnerDeletion": false}], `,
		status: `"observedGeneration": 1,
  "planStatus": {"deploy": {"name": "deploy", "status": "COMPLETE", "uid": "` + uid + `", "lastUpdatedTimestamp": "2030-01-01T00:00:00Z",
    "phases": [{"name": "main", "status": "COMPLETE", "steps": [{"name": "step0", "status": "COMPLETE"}, {"name": "step1", "status": "COMPLETE"}]}]}},
  "history": [{"plan": "deploy", "uid": "` + uid + `", "trigger": "Install", "requestedBy": "admin", "operatorVersion": "app-1.0.0", "status": "COMPLETE",
    "specDigest": "00000000000000000000000000000000", "startedAt": "2030-01-01T00:00:00Z", "finishedAt": "2030-01-01T00:00:00Z"}],
  "inventory": [` + strings.TrimSuffix(strings.Repeat(`{"apiVersion": "v1", "kind": "ConfigMap", "namespace": "busy", "name": "NAME",
    "uid": "`+uid+`", "revision": "0000000000-0.0.0.0", "maintained": true},`, 4), ",") + `], `,
	}
)

// baseline is no controller at all: it applies each object and writes status once.
func baseline(name string, c content) subject {
	return subject{name: name, instance: kudoInstance, work: c.write, start: func(ctx context.Context, s *site) error {
		return s.installCRDs(ctx, "deploy/crds")
	}}
}

func (c content) write(ctx context.Context, s *site, name string) error {
	for i, step := range s.workload.steps {
		if i > 0 && s.workload.isGated() {
			// Waiting takes no turn.
			s.turns.Release(1)
			err := s.available.await(ctx, busy, name)
			if _ = s.turns.Acquire(context.WithoutCancel(ctx), 1); err != nil {
				return err
			}
		}
		for _, o := range step {
			o.manifest = strings.Replace(o.manifest, `"metadata": {`, `"metadata": {`+c.metadata, 1)
			_, err := s.subjectClient.Resource(o.resource).Namespace(busy).
				Patch(ctx, name, types.ApplyPatchType, []byte(o.named(name)), metav1.PatchOptions{FieldManager: baselineName})
			if err != nil {
				return err
			}
		}
	}
	status := object{manifest: fmt.Sprintf(`{"status": {%s
  "conditions": [{"type": "Ready", "status": "True", "reason": "Done", "message": "", "lastTransitionTime": "2030-01-01T00:00:00Z"}]}}`, c.status)}
	_, err := s.subjectClient.Resource(kudoInstance.resource).Namespace(busy).
		Patch(ctx, name, types.MergePatchType, []byte(status.named(name)), metav1.PatchOptions{}, "status")
	return err
}
