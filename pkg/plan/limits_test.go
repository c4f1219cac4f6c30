package plan

import (
	"strconv"
	"strings"
	"testing"

	kudo "planwright.dev/planwright/pkg/apis/kudo/v1beta1"
)

func TestScheduleLimits(t *testing.T) {
	for _, c := range []struct {
		field string
		limit int
		add   func(spec *kudo.InstanceSpec, name string)
	}{
		{"parameters", maxParameters, func(s *kudo.InstanceSpec, name string) { setParameter(s, name, "") }},
		{"parametersFrom", maxSources, func(s *kudo.InstanceSpec, name string) {
			s.ParametersFrom = append(s.ParametersFrom, kudo.ParameterSource{Name: name})
		}},
		{"schedules", maxSchedules, func(s *kudo.InstanceSpec, name string) { s.Schedules = append(s.Schedules, kudo.Schedule{Plan: name}) }},
		{"planExecution.approvals", maxApprovals, func(s *kudo.InstanceSpec, name string) {
			s.PlanExecution.Approvals = append(s.PlanExecution.Approvals, kudo.Approval{Step: name})
		}},
	} {
		instance := &kudo.Instance{}
		tooMany := func() bool {
			_, err := Schedule(Edit{New: instance, NewVersion: testVersions["only-deploy"]})
			return err != nil && strings.Contains(err.Error(), "spec."+c.field+" has")
		}
		for i := range c.limit {
			c.add(&instance.Spec, strconv.Itoa(i))
		}
		atLimit := tooMany()
		c.add(&instance.Spec, "last")
		if past := tooMany(); atLimit || !past {
			t.Errorf("%s: refused at the limit: %t; past it: %t", c.field, atLimit, past)
		}
	}
}
