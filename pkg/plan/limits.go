package plan

import kudo "planwright.dev/planwright/pkg/apis/kudo/v1beta1"

// These bound the time that scheduling takes. A CRD's own limits would come too late,
// since the API server checks a schema only after admission.
const (
	maxParameters = 10000
	maxSources    = 1000
	maxSchedules  = 100
	maxApprovals  = 1000
)

func checkLimits(spec *kudo.InstanceSpec) error {
	for _, list := range []struct {
		field        string
		count, limit int
	}{
		{"parameters", len(spec.Parameters), maxParameters},
		{"parametersFrom", len(spec.ParametersFrom), maxSources},
		{"schedules", len(spec.Schedules), maxSchedules},
		{"planExecution.approvals", len(spec.PlanExecution.Approvals), maxApprovals},
	} {
		if list.count > list.limit {
			return refuse("spec.%s has %d entries, and the limit is %d; remove some", list.field, list.count, list.limit)
		}
	}
	return nil
}
