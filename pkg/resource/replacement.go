package resource

import (
	"reflect"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"planwright.dev/planwright/internal/nested"
)

// Predecessor returns what Successor needs of a workload that may be deleted and created
// again, for a larger volume or because of replace. It is nil if nothing would be lost.
func Predecessor(desired, live *unstructured.Unstructured) map[string]any {
	if replicasPath.get(live.Object) == nil {
		return nil
	}
	if growths, _ := growthsOf(desired, live); len(growths) == 0 && !Replaceable(desired) {
		return nil
	}
	predecessor := &unstructured.Unstructured{Object: map[string]any{"spec": nested.Clone(live.Object["spec"])}}
	predecessor.SetLabels(live.GetLabels())
	predecessor.SetAnnotations(live.GetAnnotations())
	if reflect.DeepEqual(Successor(desired, predecessor), normalize(desired)) {
		return nil
	}
	return predecessor.Object
}
