package instance

import (
	"fmt"
	"slices"

	"github.com/google/uuid"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	kudo "planwright.dev/planwright/pkg/apis/kudo/v1beta1"
	"planwright.dev/planwright/pkg/plan"
)

// nextSchedules says when each schedule is due. A time stays until its run is in the
// history, and the next one counts from then: so downtime makes up one run, and no more.
func (p *pass) nextSchedules() []kudo.ScheduleStatus {
	var statuses []kudo.ScheduleStatus
	for _, schedule := range p.spec.Schedules {
		i := slices.IndexFunc(p.status.Schedules, func(s kudo.ScheduleStatus) bool { return s.Schedule == schedule })
		if i >= 0 && !p.inHistory(p.scheduledRun(p.status.Schedules[i]).UID) {
			statuses = append(statuses, p.status.Schedules[i])
		} else if next, err := plan.NextRun(schedule, p.Clock.Now()); err == nil {
			statuses = append(statuses, kudo.ScheduleStatus{Schedule: schedule, Next: metav1.NewTime(next)})
		}
	}
	return statuses
}

// dueRun returns the run that has been due for longest, if any.
func (p *pass) dueRun() kudo.PlanExecution {
	if p.status.Schedules = p.nextSchedules(); len(p.status.Schedules) == 0 {
		return kudo.PlanExecution{}
	}
	first := slices.MinFunc(p.status.Schedules, func(a, b kudo.ScheduleStatus) int { return a.Next.Compare(b.Next.Time) })
	if !p.reached(first.Next.Time) {
		return kudo.PlanExecution{}
	}
	return p.scheduledRun(first)
}

// scheduledRun derives the run's uid from its plan and time, so that no failover can double it.
func (p *pass) scheduledRun(s kudo.ScheduleStatus) kudo.PlanExecution {
	return kudo.PlanExecution{PlanName: s.Plan, UID: p.derivedUID(fmt.Sprintf("%s@%d", s.Plan, s.Next.Unix())), Trigger: kudo.TriggerSchedule}
}

// derivedUID returns the same UUID whenever the same Instance asks for the same purpose.
func (p *pass) derivedUID(purpose string) types.UID {
	return types.UID(uuid.NewSHA1(uuid.Nil, []byte(string(p.instance.UID)+"/"+purpose)).String())
}
