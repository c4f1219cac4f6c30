package instance

import (
	"k8s.io/apimachinery/pkg/types"

	kudo "planwright.dev/planwright/pkg/apis/kudo/v1beta1"
	"planwright.dev/planwright/pkg/plan"
)

// milestone says how far an Instance's stored status has got. It holds only what
// never goes back, so an Instance that fails again and again stays at one.
type milestone struct {
	run          types.UID
	ended        bool
	steps, tasks int
	// left counts the objects that teardown has yet to remove.
	left int
}

func milestoneOf(instance *kudo.Instance) (m milestone) {
	status := &instance.Status
	if len(status.History) == 0 {
		return m
	}
	latest := status.History[0]
	m.run, m.ended = latest.UID, latest.FinishedAt != nil
	for _, step := range plan.Steps(new(status.PlanStatus[latest.Plan])) {
		if m.tasks += len(step.CompletedTasks); step.Status == kudo.ExecutionComplete {
			m.steps++
		}
	}
	if m.ended && instance.DeletionTimestamp != nil {
		m.left = len(status.Inventory)
	}
	return m
}
