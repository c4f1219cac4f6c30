package instance

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	kudo "planwright.dev/planwright/pkg/apis/kudo/v1beta1"
	"planwright.dev/planwright/pkg/plan"
	"planwright.dev/planwright/pkg/record"
	"planwright.dev/planwright/pkg/resource"
)

const historyLength = 10

// fatalError is an error that waiting cannot cure. It fails the run.
type fatalError struct {
	reason string
	error
}

func (e fatalError) Unwrap() error { return e.error }

func fatal(reason, format string, args ...any) error {
	return fatalError{reason, fmt.Errorf(format, args...)}
}

// fatalReason returns why an error fails the run, or "" if it is worth retrying.
func fatalReason(err error) string {
	if e, ok := errors.AsType[fatalError](err); ok {
		return e.reason
	}
	if _, ok := errors.AsType[*resource.Rejection](err); ok {
		return reasonRejected
	}
	return ""
}

// busy reports whether a run is scheduled or has not ended.
func (p *pass) busy() bool { return p.run != nil || p.spec.PlanExecution.PlanName != "" }

// prepared reports whether the record holds the render of the run.
func (p *pass) prepared() bool {
	return p.run != nil && p.record.Holds(p.status.History[0]) && p.record.Run.Plan != nil
}

func (p *pass) inHistory(run types.UID) bool {
	return slices.ContainsFunc(p.status.History, func(entry kudo.Run) bool { return entry.UID == run })
}

// findRun finds the run that has not ended. A quick one writes status only at its end,
// so after a crash the record may know of a run that status does not.
func (p *pass) findRun() {
	var latest kudo.Run
	if len(p.status.History) > 0 {
		latest = p.status.History[0]
	}
	switch recorded := p.record.Run; {
	case latest.UID != "" && latest.FinishedAt == nil:
		p.run = new(p.status.PlanStatus[latest.Plan])
		p.run.Name, p.run.UID = latest.Plan, latest.UID
	case recorded != nil && recorded.Plan != nil && recorded.Previous == record.RunID(latest) && !p.inHistory(recorded.Entry.UID):
		p.open(recorded.Entry, p.record.Spec.PlanExecution.RetryOf)
		p.recovered = true
	}
}

// runPlans takes runs as far as they can go without waiting.
func (p *pass) runPlans(ctx context.Context) error {
	for p.busy() && (!p.spec.Suspend || p.spec.PlanExecution.Cancel) {
		if p.run == nil {
			if err := p.openScheduled(ctx); err != nil {
				return err
			}
			continue
		}
		if err := p.advance(ctx); !plan.Outcome(p.run).IsTerminal() {
			return err
		}
		if err := p.finish(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (p *pass) openScheduled(ctx context.Context) error {
	scheduled := p.spec.PlanExecution
	if p.inHistory(scheduled.UID) {
		// An old spec has been put back, signature and all.
		return p.schedule(ctx, kudo.PlanExecution{})
	}
	// The next record replaces this one, so status must not lag behind it.
	if err := p.save(ctx); err != nil {
		return err
	}
	requester := p.spec.RequestedBy.Name
	if scheduled.Trigger == kudo.TriggerSchedule || scheduled.Trigger == kudo.TriggerParametersFrom {
		requester = p.user().Name
	}
	// Only a run that admission found already scheduled has no trigger.
	trigger := cmp.Or(scheduled.Trigger, kudo.TriggerTakeover)
	p.open(kudo.Run{
		Plan: scheduled.PlanName, UID: scheduled.UID, Trigger: trigger, RequestedBy: requester,
		OperatorVersion: p.spec.OperatorVersion.Name, StartedAt: p.stamp(), Status: kudo.ExecutionInProgress,
	}, scheduled.RetryOf)
	p.reportRun()
	return nil
}

// open enters a run in status.
func (p *pass) open(entry kudo.Run, retryOf types.UID) {
	p.run = &kudo.PlanStatus{Name: entry.Plan, UID: entry.UID, Status: kudo.ExecutionPending}
	// A run that status already has progress for is one that KUDO began.
	if earlier := p.status.PlanStatus[entry.Plan]; earlier.UID != "" && (earlier.UID == retryOf || earlier.UID == entry.UID) {
		p.run.Phases = plan.Resume(earlier)
	}
	p.status.History = slices.Insert(p.status.History, 0, *entry.DeepCopy())
	p.status.History = p.status.History[:min(len(p.status.History), historyLength)]
}

// advance does what the run can do now. Whether it has ended then shows in its outcome.
func (p *pass) advance(ctx context.Context) (err error) {
	scheduled := p.spec.PlanExecution
	current := scheduled.UID == p.run.UID
	switch {
	case p.run.Reason != "":
		return nil
	case current && scheduled.Cancel:
		plan.Abort(p.run, kudo.ReasonCancelled, "the run was cancelled")
		return nil
	case current || p.mayHaveCompleted():
		err = p.work(ctx)
	}
	if !current && (scheduled.PlanName != "" || !p.prepared()) && !plan.Outcome(p.run).IsTerminal() {
		plan.Abort(p.run, kudo.ReasonSuperseded, "a later run took its place")
	}
	return err
}

// mayHaveCompleted reports whether a run that is no longer scheduled may have done more
// than status says, before a crash. Going over it again brings status up to date.
func (p *pass) mayHaveCompleted() bool {
	if !p.prepared() || p.instance.DeletionTimestamp != nil && p.run.Name != kudo.CleanupPlan {
		return false
	}
	// Only a replayable plan can end without a word in status, and admission accepts
	// another plan only once the controller has blanked this one.
	return p.recovered && replayable(p.record.Run.Plan, p.key.Namespace) || p.spec.PlanExecution.PlanName != p.run.Name
}

func (p *pass) work(ctx context.Context) error {
	p.run.Message = ""
	err := p.begin(ctx)
	switch reason := fatalReason(err); {
	case reason != "":
		plan.Abort(p.run, reason, p.redact(err.Error()))
	case err != nil && !isPassing(err):
		p.run.Message = p.redact(err.Error())
	case err == nil && p.run.Reason == "":
		return p.runSteps(ctx)
	}
	return err
}

// begin makes sure that the record holds the run's render, and that status has its shape.
func (p *pass) begin(ctx context.Context) error {
	if p.run.Status != kudo.ExecutionPending {
		return p.confirmRecord(ctx)
	}
	if !p.prepared() {
		if err := p.prepare(ctx); err != nil || p.run.Reason != "" {
			return err
		}
	}
	if err := p.keepFinalizers(ctx, false); err != nil {
		return err
	}
	plan.Lay(p.run, plan.Shape(p.record.Run.Plan))
	p.run.Status = kudo.ExecutionInProgress
	p.status.History[0] = *p.record.Run.Entry.DeepCopy()
	p.announce(normal, eventPlanStarted, fmt.Sprintf("Execution of plan %s started", p.run.Name))
	return nil
}

// confirmRecord fails a run whose render is lost. Another render could differ from the part that is applied.
func (p *pass) confirmRecord(ctx context.Context) error {
	if !p.prepared() {
		switch live, err := p.records.Read(ctx, p.instance); {
		case err == nil:
			p.record = live
		case !errors.Is(err, record.ErrLost):
			return err
		}
	}
	if !p.prepared() || !plan.Fits(p.run, plan.Shape(p.record.Run.Plan)) {
		return fatal(reasonRecordLost, "Secret %s, which held the rendered plan, was deleted or altered; `kubectl planwright plan retry` renders the rest again",
			record.SecretName(p.instance))
	}
	return nil
}
