package plan

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"slices"
	"strings"

	utilruntime "k8s.io/apimachinery/pkg/util/runtime"

	kudo "planwright.dev/planwright/pkg/apis/kudo/v1beta1"
)

// MutationHash identifies what the user declared: the version, parameters, parameter
// references and schedules. Clusters compare it, so its encoding must never change.
func MutationHash(instance *kudo.Instance) string {
	declared := struct {
		Version        string                 `json:"version"`
		Parameters     map[string]string      `json:"parameters,omitempty"`
		ParametersFrom []kudo.ParameterSource `json:"parametersFrom,omitempty"`
		Schedules      []kudo.Schedule        `json:"schedules,omitempty"`
	}{
		Version:        instance.VersionRef().String(),
		Parameters:     instance.Spec.Parameters,
		ParametersFrom: slices.Clone(instance.Spec.ParametersFrom),
		Schedules:      instance.Spec.Schedules,
	}
	slices.SortFunc(declared.ParametersFrom, func(a, b kudo.ParameterSource) int { return strings.Compare(a.Name, b.Name) })
	encoded, err := json.Marshal(&declared)
	utilruntime.Must(err) // plain data
	sum := sha256.Sum256(encoded)
	return hex.EncodeToString(sum[:])
}
