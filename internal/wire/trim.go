package wire

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// DropManagedFields is an informer's transform that saves much of an object's memory.
// An update that lacks them leaves them as they are.
func DropManagedFields(obj any) (any, error) {
	if object, ok := obj.(metav1.Object); ok && object.GetManagedFields() != nil {
		object.SetManagedFields(nil)
	}
	return obj, nil
}
