package main

import (
	"context"
	"strings"

	"golang.org/x/sync/errgroup"
)

// replay makes writes of the number, shape and size of Planwright's, but for its Events, with no controller,
// webhook or watches. It is what the API server charges for the record, the owner marks and the status.
var replay = subject{name: "same writes", instance: admittedInstance, start: installOurCRDs, work: func(ctx context.Context, s *site, name string) error {
	first, second := s.workload.steps[0], s.workload.steps[1]
	writes := []func() error{
		func() error {
			return createIn(ctx, s.subjectClient.Resource(record.resource).Namespace(busy), record.named(name))
		},
		func() error { return s.applyMarked(ctx, first, name) },
		func() error {
			if !s.workload.isGated() {
				return nil
			}
			return s.patchInstance(ctx, name, strings.Replace(fullStatus(len(first)), `"True"`, `"Unknown"`, 1), "status")
		},
		func() error { return s.awaitRollout(ctx, name) },
		func() error { return s.applyMarked(ctx, second, name) },
		func() error {
			return s.patchInstance(ctx, name, `{"spec": {"planExecution": null, "requestedBy": {"signature": "`+uid+`"}}}`)
		},
		func() error { return s.patchInstance(ctx, name, fullStatus(len(first)+len(second)), "status") },
	}
	for _, write := range writes {
		if err := write(); err != nil {
			return err
		}
	}
	return nil
}}

const (
	uid    = "00000000-0000-4000-8000-000000000000"
	digest = "00000000000000000000000000000000"
	owned  = `"ownerReferences": [{"apiVersion": "kudo.dev/v1beta1", "kind": "Instance", "name": "NAME", "uid": "` + uid + `", "controller": true, "blockOwnerDeletion": false}]`
	marks  = `"labels": {"heritage": "kudo", "kudo.dev/instance": "NAME", "kudo.dev/operator": "app"},
  "annotations": {"kudo.dev/plan": "deploy", "kudo.dev/phase": "main", "kudo.dev/step": "step0", "kudo.dev/last-plan-execution-uid": "` + uid + `",
    "operator-sdk/primary-resource": "busy/NAME", "operator-sdk/primary-resource-type": "Instance.kudo.dev",
    "planwright.dev/owner-uid": "` + uid + `", "planwright.dev/applied-hash": "` + digest + `"}, ` + owned
)

var (
	admittedInstance = object{kudoInstance.resource, `{"apiVersion": "kudo.dev/v1beta1", "kind": "Instance", "metadata": {"name": "NAME",
  "annotations": {"planwright.dev/mutation-hash": "` + digest + digest + `", "planwright.dev/mutation-timestamp": "2030-01-01T00:00:00.000000001Z"}},
  "spec": {"operatorVersion": {"name": "app-1.0.0"}, "operatorVersionDigest": "sha256:` + digest + digest + `",
    "planExecution": {"planName": "deploy", "uid": "` + uid + `", "trigger": "Install"},
    "requestedBy": {"name": "admin", "uid": "admin-uid", "groups": ["system:masters", "system:authenticated"], "signature": "` + digest + `"}}}`}
	record = object{secret.resource, `{"apiVersion": "v1", "kind": "Secret", "type": "planwright.dev/record",
  "metadata": {"name": "planwright-record-NAME", "labels": {"planwright.dev/record": "` + uid + `"}, ` + owned + `},
  "data": {"format": "MQ==", "signature": "` + digest + `", "record.json.gz": "` + strings.Repeat(digest, 36) + `"}}`}
)

func fullStatus(objects int) string {
	entry := `{"apiVersion": "v1", "kind": "ConfigMap", "namespace": "busy", "name": "NAME", "uid": "` + uid + `", "revision": "0000000000-0.0.0.0", "maintained": true}`
	return `{"status": {"observedGeneration": 1, ` + readyCondition + `,
  "planStatus": {"deploy": {"name": "deploy", "status": "COMPLETE", "uid": "` + uid + `", "lastUpdatedTimestamp": "2030-01-01T00:00:00Z",
    "phases": [{"name": "main", "status": "COMPLETE", "steps": [{"name": "step0", "status": "COMPLETE"}, {"name": "step1", "status": "COMPLETE"}]}]}},
  "history": [{"plan": "deploy", "uid": "` + uid + `", "trigger": "Install", "requestedBy": "admin", "operatorVersion": "app-1.0.0", "status": "COMPLETE",
    "specDigest": "` + digest + `", "startedAt": "2030-01-01T00:00:00Z", "finishedAt": "2030-01-01T00:00:00Z"}],
  "inventory": [` + entry + strings.Repeat(", "+entry, objects-1) + `]}}`
}

func (s *site) applyMarked(ctx context.Context, step []object, name string) error {
	var group errgroup.Group
	for _, o := range step {
		o.manifest = strings.Replace(o.manifest, `"metadata": {`, `"metadata": {`+marks+", ", 1)
		group.Go(func() error { return s.apply(ctx, o, name) })
	}
	return group.Wait()
}
