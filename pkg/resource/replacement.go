package resource

import (
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// ReplicasAtRisk returns the live replica count if an update would leave it alone, but the
// object may be deleted and created again instead, for a larger volume or because of replace.
func ReplicasAtRisk(desired, live *unstructured.Unstructured) (int64, bool) {
	count, scalable := replicasPath.get(live.Object).(int64)
	if !scalable {
		return 0, false
	}
	if growths, _ := growthsOf(desired, live); len(growths) == 0 && !Replaceable(desired) {
		return 0, false
	}
	kept := keptPaths(normalize(desired), live, managersOf(live), false)
	return count, slices.ContainsFunc(kept, func(p path) bool { return p.String() == replicasPath.String() })
}
