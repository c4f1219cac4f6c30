package plan

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/types"

	kudo "planwright.dev/planwright/pkg/apis/kudo/v1beta1"
)

// secretValue is a parameter's value that no message may quote.
const secretValue = "hunter2"

func randomChange(r *rand.Rand, stored *kudo.Instance, fresh types.UID) change {
	pick := func(words string) string { all := strings.Fields(words); return all[r.IntN(len(all))] }
	anyPlan, anyName := pick("deploy update scale backup restore cleanup nope"), pick("PLAIN PLAIN COUNT KEY FORMAT OLD")
	latest := stored.Status.History[0]
	all := []change{
		withValue(anyName, pick("1 2 2.2 "+secretValue)), withValue(anyName, pick("1 2")), withoutValue(anyName),
		withSecret("KEY", pick("a b")), withVersion(pick("v1 v2 v1 v2 gone")),
		requesting(anyPlan, fresh), requesting(anyPlan, ""), requesting(latest.Plan, latest.UID), withExecution(kudo.PlanExecution{}),
		cancelling, approving("main/gate", "forged"),
		func(i *kudo.Instance) {
			i.Spec.PlanExecution = kudo.PlanExecution{PlanName: latest.Plan, UID: fresh, RetryOf: latest.UID}
		},
		func(i *kudo.Instance) { i.Spec.Suspend = !i.Spec.Suspend },
	}
	return all[r.IntN(len(all))]
}

// TestScheduleProperties checks the invariants in the package's comment along random histories.
func TestScheduleProperties(t *testing.T) {
	var accepted, refused, started int
	for seed := range uint64(100) {
		r, stored := rand.New(rand.NewPCG(seed, 0)), installedInstance()
		for step := range 40 {
			if run := stored.Spec.PlanExecution; run.PlanName != "" && r.IntN(3) == 0 {
				outcome := []kudo.ExecutionStatus{kudo.ExecutionComplete, kudo.ExecutionFatalError}[r.IntN(2)]
				changes(afterRun(run.PlanName, run.UID, outcome), withExecution(kudo.PlanExecution{}))(stored)
			}
			updated := stored.DeepCopy()
			for range 1 + r.IntN(2) {
				randomChange(r, stored, types.UID(fmt.Sprintf("%08x%s", step, clientUID[8:])))(updated)
			}
			e := editOf(stored, updated)
			e.RunUID = types.UID(fmt.Sprintf("%08x%s", 1000+step, assignedUID[8:]))
			decision, err := Schedule(e)
			if fault := errors.Join(checkPure(e), checkAnswer(e, decision, err)); fault != nil {
				t.Fatalf("seed %d, step %d: %v\nedit (-old +new):\n%s", seed, step, fault, cmp.Diff(stored.Spec, updated.Spec))
			}
			if err != nil {
				refused++
				continue
			}
			if accepted++; decision.Started {
				started++
			}
			stored.Spec = decision.Spec
		}
	}
	if min(accepted-started, refused, started) < 250 {
		t.Errorf("the histories are lopsided: %d accepted, %d of them started a run, %d refused", accepted, started, refused)
	}
}

func checkPure(e Edit) error {
	old, updated := e.Old.DeepCopy(), e.New.DeepCopy()
	e.Old, e.New = e.Old.DeepCopy(), e.New.DeepCopy()
	if _, _ = Schedule(e); !equality.Semantic.DeepEqual(old, e.Old) || !equality.Semantic.DeepEqual(updated, e.New) {
		return errors.New("the edit was modified")
	}
	return nil
}

func checkAnswer(e Edit, d Decision, err error) error {
	if said := fmt.Sprint(err, d.Warnings); strings.Contains(said, secretValue) {
		return fmt.Errorf("a value is quoted: %s", said)
	}
	before, after := e.Old.Spec.PlanExecution, d.Spec.PlanExecution
	if err != nil {
		if refusal, ok := errors.AsType[*Refusal](err); !ok || refusal.Temporary && before.PlanName == "" {
			return fmt.Errorf("this is no refusal, or waits for no run: %w", err)
		}
		return nil
	}
	settled := e.New.DeepCopy()
	settled.Spec = d.Spec
	switch {
	case !d.Started && MutationHash(settled) != MutationHash(e.Old):
		return errors.New("a change was accepted and runs no plan")
	case d.Started == (after.UID == before.UID):
		return fmt.Errorf("the uid went from %q to %q, and Started is %t", before.UID, after.UID, d.Started)
	case before.PlanName != "" && after.PlanName != before.PlanName:
		return fmt.Errorf("plan %q was replaced by %q", before.PlanName, after.PlanName)
	case d.Started && (after.Cancel || len(after.Approvals) > 0 || after.PlanName == kudo.CleanupPlan || !e.NewVersion.Spec.HasPlan(after.PlanName)):
		return fmt.Errorf("run %+v must not start", after)
	case !d.Started && (before.Cancel && !after.Cancel || len(after.Approvals) < len(before.Approvals)):
		return errors.New("a cancel or an approval was lost")
	case len(after.Approvals) > 0 && after.Approvals[0].By != e.User:
		return errors.New("an approval was forged")
	case d.Spec.Parameters["FORMAT"] != "2.2":
		return errors.New("an immutable value changed")
	}
	e.New = settled
	again, err := Schedule(e)
	if err != nil || !equality.Semantic.DeepEqual(d.Spec, again.Spec) || again.Started != d.Started {
		return errors.Join(fmt.Errorf("its own answer is answered differently (-first +second):\n%s", cmp.Diff(d.Spec, again.Spec)), err)
	}
	return nil
}
