package inspectcmd

import (
	"errors"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"planwright.dev/planwright/internal/cli/cluster"
	kudo "planwright.dev/planwright/pkg/apis/kudo/v1beta1"
	"planwright.dev/planwright/pkg/record"
	"planwright.dev/planwright/pkg/render"
	"planwright.dev/planwright/pkg/resource"
)

func TestJudge(t *testing.T) {
	configMap := func(uid types.UID, value string) *unstructured.Unstructured {
		return &unstructured.Unstructured{Object: map[string]any{
			"apiVersion": "v1", "kind": "ConfigMap", "metadata": map[string]any{"name": "conf", "uid": string(uid)}, "data": map[string]any{"key": value},
		}}
	}
	stored := &record.Record{Objects: map[string]render.Object{"r1": {Manifest: configMap("", "applied").Object}}}
	maintained, oneShot := kudo.InventoryEntry{UID: "u", Revision: "r1", Maintained: true}, kudo.InventoryEntry{UID: "u", Revision: "r1"}
	tests := []struct {
		name   string
		owned  cluster.Owned
		stored *record.Record
		health resource.HealthState
		drift  driftState
		remark string
	}{
		{"as applied", cluster.Owned{InventoryEntry: maintained, Live: configMap("u", "applied")}, stored, resource.Healthy, inSync, ""},
		{"edited", cluster.Owned{InventoryEntry: maintained, Live: configMap("u", "edited")}, stored, resource.Healthy, drifted, "data.key changed"},
		{"no record", cluster.Owned{InventoryEntry: maintained, Live: configMap("u", "edited")}, nil, resource.Healthy, driftUnknown, ""},
		{"deleted", cluster.Owned{InventoryEntry: maintained}, nil, missing, drifted, "it was deleted"},
		{"replaced", cluster.Owned{InventoryEntry: maintained, Live: configMap("other", "applied")}, stored, missing, drifted, "another object has taken its name"},
		{"unreadable", cluster.Owned{InventoryEntry: maintained, Err: errors.New("forbidden")}, stored, healthUnknown, driftUnknown, "forbidden"},
		{"one-shot and edited", cluster.Owned{InventoryEntry: oneShot, Live: configMap("u", "edited")}, stored, resource.Healthy, "", ""},
		{"one-shot and deleted", cluster.Owned{InventoryEntry: oneShot}, stored, gone, "", ""},
	}
	for _, test := range tests {
		if n := judge(&test.owned, test.stored); n.Health != test.health || n.Drift != test.drift || n.remark(false) != test.remark {
			t.Errorf("%s: got %s, %q, %q", test.name, n.Health, n.Drift, n.remark(false))
		}
	}
}
