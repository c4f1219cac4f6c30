package plan

import (
	"math/rand/v2"
	"slices"
	"testing"

	kudo "planwright.dev/planwright/pkg/apis/kudo/v1beta1"
	"planwright.dev/planwright/pkg/render"
)

func randomRenderedPlan(random *rand.Rand) *render.Plan {
	p := &render.Plan{Serial: random.IntN(2) == 0}
	for range random.IntN(4) {
		p.Phases = append(p.Phases, render.Phase{Serial: random.IntN(2) == 0, Steps: make([]render.Step, random.IntN(4))})
	}
	return p
}

// blockedBy says, apart from Runnable, whether one step must be complete before another starts.
func blockedBy(p *render.Plan, step, earlier Position) bool {
	return p.Serial && earlier.Phase < step.Phase || p.Phases[step.Phase].Serial && earlier.Phase == step.Phase && earlier.Step < step.Step
}

// runPass gives every runnable step a random outcome, and checks which steps got a turn.
func runPass(t *testing.T, random *rand.Rand, p *render.Plan, run *kudo.PlanStatus) {
	var turns []Position
	unblocked := func(at Position) bool {
		for other, step := range Steps(run) {
			if blockedBy(p, at, other) && step.Status != kudo.ExecutionComplete {
				return false
			}
		}
		return true
	}
	for at := range Runnable(p, run) {
		step := &run.Phases[at.Phase].Steps[at.Step]
		if step.Status == kudo.ExecutionComplete || slices.Contains(turns, at) || !unblocked(at) || run.Reason != "" {
			t.Fatalf("step %v got a turn in %+v of %+v", at, run, p)
		}
		turns = append(turns, at)
		if random.IntN(12) == 0 {
			FailStep(run, at, "Test", "it failed")
		} else {
			step.Status = []kudo.ExecutionStatus{kudo.ExecutionComplete, kudo.ExecutionInProgress, kudo.ExecutionError}[random.IntN(3)]
		}
	}
	for at, step := range Steps(run) {
		if run.Reason == "" && step.Status != kudo.ExecutionComplete && unblocked(at) && !slices.Contains(turns, at) {
			t.Fatalf("step %v got no turn in %+v of %+v", at, run, p)
		}
	}
}

func TestRunsAdvanceInOrderAndEnd(t *testing.T) {
	for seed := range uint64(2000) {
		random := rand.New(rand.NewPCG(seed, 0))
		p := randomRenderedPlan(random)
		run := &kudo.PlanStatus{Status: kudo.ExecutionInProgress}
		Lay(run, Shape(p))
		for passes := 0; Outcome(run) != kudo.ExecutionComplete; passes++ {
			if passes > 1000 {
				t.Fatalf("seed %d: the run does not end: %+v", seed, run)
			}
			before := run.DeepCopy()
			switch {
			case Outcome(run) == kudo.ExecutionFatalError:
				for at := range Runnable(p, run) {
					t.Fatalf("seed %d: step %v of a failed run got a turn", seed, at)
				}
				run = &kudo.PlanStatus{Status: kudo.ExecutionInProgress, Phases: Resume(*run)}
			case random.IntN(20) == 0:
				Abort(run, kudo.ReasonCancelled, "it was cancelled")
			default:
				runPass(t, random, p, run)
			}
			for at, step := range Steps(before) {
				if step.Status == kudo.ExecutionComplete && run.Phases[at.Phase].Steps[at.Step].Status != kudo.ExecutionComplete {
					t.Fatalf("seed %d: step %v went backwards", seed, at)
				}
			}
		}
		RollUp(run)
		for _, phase := range run.Phases {
			if phase.Status != kudo.ExecutionComplete {
				t.Fatalf("seed %d: a complete run has a phase that is %s", seed, phase.Status)
			}
		}
	}
}

func TestAbortKeepsTheCause(t *testing.T) {
	run := &kudo.PlanStatus{Status: kudo.ExecutionInProgress, Phases: []kudo.PhaseStatus{{Steps: []kudo.StepStatus{
		{Status: kudo.ExecutionError, Message: "forbidden"}, {Status: kudo.ExecutionPending},
	}}}}
	Abort(run, kudo.ReasonTimedOut, "too late")
	Abort(run, kudo.ReasonCancelled, "cancelled")
	steps := run.Phases[0].Steps
	if run.Reason != kudo.ReasonTimedOut || steps[0].Message != "too late (forbidden)" || steps[1].Status != kudo.ExecutionPending {
		t.Errorf("got %+v", run)
	}
}
