package faults

import (
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	kudo "planwright.dev/planwright/pkg/apis/kudo/v1beta1"
)

// A controller that works never trips checkForwards, so this shows that something can.
func TestCheckForwards(t *testing.T) {
	type status = kudo.InstanceStatus
	old := &status{
		ObservedGeneration: 2,
		History:            []kudo.Run{{Plan: "backup", UID: "2"}, {Plan: "deploy", UID: "1", Status: kudo.ExecutionComplete, FinishedAt: new(metav1.Now())}},
		PlanStatus: map[string]kudo.PlanStatus{"backup": {UID: "2", Status: kudo.ExecutionInProgress, Phases: []kudo.PhaseStatus{{Steps: []kudo.StepStatus{
			{Name: "dump", Status: kudo.ExecutionComplete},
			{Name: "copy", Status: kudo.ExecutionInProgress, CompletedTasks: []string{"first"}},
		}}}}},
	}
	step := func(s *status, i int) *kudo.StepStatus { return &s.PlanStatus["backup"].Phases[0].Steps[i] }
	for _, test := range []struct {
		name string
		edit func(*status)
		want string
	}{
		{"a step meets an error", func(s *status) { step(s, 1).Status = kudo.ExecutionError }, ""},
		{"a step ends", func(s *status) { *step(s, 1) = kudo.StepStatus{Status: kudo.ExecutionComplete} }, ""},
		{"a step starts again", func(s *status) { step(s, 0).Status = kudo.ExecutionInProgress }, "step dump"},
		{"a task is forgotten", func(s *status) { step(s, 1).CompletedTasks = nil }, "step copy"},
		{"a plan is pending again", func(s *status) { s.PlanStatus["backup"] = kudo.PlanStatus{UID: "2", Status: kudo.ExecutionPending} }, "plan backup"},
		{"a run is forgotten", func(s *status) { s.History = s.History[1:] }, "run of backup"},
		{"a run is opened again", func(s *status) { s.History[1].FinishedAt = nil }, "run of deploy"},
		{"an older generation is described", func(s *status) { s.ObservedGeneration = 1 }, "observedGeneration"},
	} {
		next := old.DeepCopy()
		test.edit(next)
		if err := checkForwards(old, next); (err == nil) != (test.want == "") || err != nil && !strings.Contains(err.Error(), test.want) {
			t.Errorf("%s: got %v, want %q", test.name, err, test.want)
		}
	}
}
