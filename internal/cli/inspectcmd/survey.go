package inspectcmd

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"planwright.dev/planwright/internal/cli/cluster"
	kudo "planwright.dev/planwright/pkg/apis/kudo/v1beta1"
	"planwright.dev/planwright/pkg/record"
	"planwright.dev/planwright/pkg/resource"
)

// Healths beside those of a live object.
const (
	// missing is a maintained object that is not there.
	missing resource.HealthState = "Missing"
	// gone is a one-shot object that has been deleted, which is its due.
	gone          resource.HealthState = "Gone"
	healthUnknown resource.HealthState = "Unknown"
)

// driftState is blank for an object that is not maintained.
type driftState string

const (
	inSync       driftState = "InSync"
	drifted      driftState = "Drifted"
	driftUnknown driftState = "Unknown"
)

// node is an object with its health and drift. An Instance also has the objects it owns.
type node struct {
	APIVersion string               `json:"apiVersion"`
	Kind       string               `json:"kind"`
	Namespace  string               `json:"namespace,omitempty"`
	Name       string               `json:"name"`
	Maintained bool                 `json:"maintained,omitempty"`
	Keep       bool                 `json:"keep,omitempty"`
	Health     resource.HealthState `json:"health"`
	Message    string               `json:"message,omitempty"`
	Drift      driftState           `json:"drift,omitempty"`
	// DriftedFields and DriftedBy are field paths and field managers.
	DriftedFields []string `json:"driftedFields,omitempty"`
	DriftedBy     []string `json:"driftedBy,omitempty"`
	Objects       []*node  `json:"objects,omitempty"`

	live *unstructured.Unstructured
	// instance, and record or recordErr, are set for an Instance.
	instance  *kudo.Instance
	record    *record.Record
	recordErr error
}

// survey reads what an Instance and its children own. It fails for no object: each node says what could not be read.
func survey(ctx context.Context, s *cluster.Session, instance *kudo.Instance) *node {
	root := &node{APIVersion: kudo.SchemeGroupVersion.String(), Kind: kudo.InstanceKind.Kind, Namespace: instance.Namespace, Name: instance.Name}
	root.Health, root.Message = instanceHealth(instance)
	root.descend(ctx, s, instance, nil)
	for _, n := range root.all()[1:] {
		if root.Drift != drifted && n.Drift != "" && (root.Drift == "" || n.Drift != inSync) {
			root.Drift = n.Drift
		}
	}
	return root
}

func (n *node) descend(ctx context.Context, s *cluster.Session, instance *kudo.Instance, ancestors []types.UID) {
	n.instance, ancestors = instance, append(slices.Clip(ancestors), instance.UID)
	if len(instance.Status.Inventory) == 0 {
		return
	}
	var reading sync.WaitGroup
	reading.Go(func() {
		n.record, n.recordErr = record.Fetch(ctx, s.Kube.CoreV1().Secrets(instance.Namespace), instance)
	})
	owned := s.Owned(ctx, instance)
	reading.Wait()

	for i := range owned {
		object := judge(&owned[i], n.record)
		n.Objects = append(n.Objects, object)
		if child, err := owned[i].Child(); err != nil {
			object.Health, object.Message = healthUnknown, err.Error()
		} else if child != nil && !slices.Contains(ancestors, child.UID) {
			object.descend(ctx, s, child, ancestors)
		}
	}
}

// judge finds an object's health and drift by the controller's own rules. stored is nil if the record could not be read.
func judge(o *cluster.Owned, stored *record.Record) *node {
	n := &node{APIVersion: o.APIVersion, Kind: o.Kind, Namespace: o.Namespace, Name: o.Name, Maintained: o.Maintained, Keep: o.Keep, Drift: driftUnknown}
	switch {
	case o.Err != nil:
		n.Health, n.Message = healthUnknown, o.Err.Error()
	case o.UID == "":
		n.Health, n.Message = resource.Progressing, "it is about to be created"
	case o.Live != nil && o.Live.GetUID() == o.UID:
		health := resource.HealthOf(o.Live)
		n.live, n.Health, n.Message = o.Live, health.State, health.Message
		n.compare(o, stored)
	case !o.Maintained:
		n.Health = gone
	case o.Live != nil:
		n.Health, n.Drift, n.Message = missing, drifted, "another object has taken its name"
	default:
		n.Health, n.Drift, n.Message = missing, drifted, "it was deleted"
	}
	if !o.Maintained {
		n.Drift = ""
	}
	return n
}

func (n *node) compare(o *cluster.Owned, stored *record.Record) {
	if stored == nil || !o.Maintained {
		return
	}
	applied, ok := stored.Manifest(o.InventoryEntry)
	if !ok {
		return
	}
	difference := resource.Drift(applied, o.Live)
	if n.Drift = inSync; !difference.Empty() {
		n.Drift, n.DriftedFields, n.DriftedBy = drifted, difference.Fields, difference.Managers
	}
}

func instanceHealth(instance *kudo.Instance) (resource.HealthState, string) {
	ready := meta.FindStatusCondition(instance.Status.Conditions, kudo.ConditionReady)
	switch {
	case ready == nil || instance.Status.ObservedGeneration < instance.Generation:
		return resource.Progressing, fmt.Sprintf("the controller has not yet reported on generation %d", instance.Generation)
	case ready.Status == metav1.ConditionTrue:
		return resource.Healthy, ""
	case ready.Reason == kudo.ReasonPlanInFatalError:
		return resource.Failed, ready.Message
	}
	return resource.Progressing, ready.Message
}

// all lists the node and all below it, parents first.
func (n *node) all() []*node {
	nodes := []*node{n}
	for _, object := range n.Objects {
		nodes = append(nodes, object.all()...)
	}
	return nodes
}
