package cluster

import (
	"context"
	"errors"
	"slices"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	kudo "planwright.dev/planwright/pkg/apis/kudo/v1beta1"
	"planwright.dev/planwright/pkg/resource"
)

// Concurrency is how many requests a verb has in flight at once.
const Concurrency = 16

// The server answers a get in constant time, but a list by label by scanning
// the namespace. So a list only pays for more objects than this.
const fewObjects = 3

// Owned is an entry of an Instance's inventory, and the object that has its name now.
type Owned struct {
	kudo.InventoryEntry
	// Live is nil if there is no such object, or if Err says why it could not be read.
	Live *unstructured.Unstructured
	Err  error
}

// Owned reads everything in an Instance's inventory, in the inventory's order.
// One kind that cannot be read does not hide the others.
func (s *Session) Owned(ctx context.Context, instance *kudo.Instance) []Owned {
	type place struct {
		kind      schema.GroupVersionKind
		namespace string
	}
	owned := make([]Owned, len(instance.Status.Inventory))
	places := map[place][]*Owned{}
	for i, entry := range instance.Status.Inventory {
		owned[i].InventoryEntry = entry
		at := place{KindOf(entry), entry.Namespace}
		places[at] = append(places[at], &owned[i])
	}
	var reads errgroup.Group
	reads.SetLimit(Concurrency)
	for at, objects := range places {
		reads.Go(func() error {
			s.readOwned(ctx, instance, at.kind, at.namespace, objects)
			return nil
		})
	}
	_ = reads.Wait() // Each object carries its own error.
	return owned
}

func (s *Session) readOwned(ctx context.Context, instance *kudo.Instance, gvk schema.GroupVersionKind, namespace string, objects []*Owned) {
	kind, err := s.Kinds.AnyVersion(ctx, gvk)
	if errors.Is(err, resource.ErrNotServed) {
		return // The objects went with their CRD.
	}
	if err != nil {
		for _, object := range objects {
			object.Err = err
		}
		return
	}
	client := s.Dynamic.Resource(kind.Resource).Namespace(namespace)
	listed := map[string]*unstructured.Unstructured{}
	if len(objects) > fewObjects {
		// The gets below cover what a failed list misses, and objects that lost their label.
		if list, err := client.List(ctx, LabelledFor(instance)); err == nil {
			for i := range list.Items {
				listed[list.Items[i].GetName()] = &list.Items[i]
			}
		}
	}
	for _, object := range objects {
		if object.Live = listed[object.Name]; object.Live != nil {
			continue
		}
		live, err := client.Get(ctx, object.Name, metav1.GetOptions{})
		if err == nil {
			object.Live = live
		} else if !apierrors.IsNotFound(err) {
			object.Err = err
		}
	}
}

// Child returns the object as an Instance, if it is the child that the inventory names.
func (o *Owned) Child() (*kudo.Instance, error) {
	if o.Live == nil || !IsInstance(o.InventoryEntry) || o.Live.GetUID() != o.UID {
		return nil, nil
	}
	child := &kudo.Instance{}
	return child, runtime.DefaultUnstructuredConverter.FromUnstructured(o.Live.Object, child)
}

// KindOf is the kind that an entry was applied as.
func KindOf(entry kudo.InventoryEntry) schema.GroupVersionKind {
	return schema.FromAPIVersionAndKind(entry.APIVersion, entry.Kind)
}

// IsInstance reports whether an entry names a child Instance.
func IsInstance(entry kudo.InventoryEntry) bool {
	return KindOf(entry).GroupKind() == kudo.InstanceKind.GroupKind()
}

// LabelledFor selects what carries an Instance's label: its objects, and their pods and claims.
func LabelledFor(instance *kudo.Instance) metav1.ListOptions {
	return metav1.ListOptions{LabelSelector: labels.Set{kudo.InstanceLabel: kudo.LabelValue(instance.Name)}.String()}
}

// StartedContainers lists a pod's containers that have a log, init containers first.
func StartedContainers(pod *corev1.Pod) []corev1.ContainerStatus {
	return slices.DeleteFunc(slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses), func(c corev1.ContainerStatus) bool {
		return c.State.Running == nil && c.State.Terminated == nil && c.LastTerminationState.Terminated == nil
	})
}
