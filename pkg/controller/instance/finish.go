package instance

import (
	"context"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/klog/v2"

	kudo "planwright.dev/planwright/pkg/apis/kudo/v1beta1"
	"planwright.dev/planwright/pkg/metrics"
	"planwright.dev/planwright/pkg/plan"
	"planwright.dev/planwright/pkg/record"
)

// finish ends a run that has reached its outcome.
func (p *pass) finish(ctx context.Context) error {
	if err := p.tidyUp(ctx); err != nil {
		if p.run.Reason == "" && !isPassing(err) {
			p.run.Message = p.redact(err.Error())
		}
		return err
	}
	ended := p.run
	if p.spec.PlanExecution.UID == ended.UID {
		err := p.setRun(ctx, p.successor(), func(instance *kudo.Instance) bool {
			return instance.Spec.PlanExecution.UID == ended.UID && instance.Spec.PlanExecution.PlanName == ended.Name
		})
		if err != nil {
			return err
		}
	}
	p.close()
	return nil
}

// tidyUp does all that must be done before the run may leave the spec.
func (p *pass) tidyUp(ctx context.Context) error {
	if p.run.Reason == "" {
		if err := p.prune(ctx); err != nil {
			return err
		}
	} else if err := p.save(ctx); err != nil {
		// A run that has left the spec without a stored failure counts as complete.
		return err
	}
	return p.endJobs(ctx)
}

// successor is the run that takes the place of the one that has ended, if any.
func (p *pass) successor() kudo.PlanExecution {
	failed := p.run.Reason != "" && p.run.Reason != kudo.ReasonCancelled && p.run.Reason != kudo.ReasonSuperseded
	if !failed || !p.prepared() || p.record.Run.Plan.OnFailure == "" ||
		p.status.History[0].Trigger == kudo.TriggerOnFailure || p.instance.DeletionTimestamp != nil {
		return kudo.PlanExecution{}
	}
	return kudo.PlanExecution{PlanName: p.record.Run.Plan.OnFailure, UID: uuid.NewUUID(), Trigger: kudo.TriggerOnFailure}
}

// close shows the run as ended in status.
func (p *pass) close() {
	run, entry := p.run, &p.status.History[0]
	run.Status = plan.Outcome(run)
	entry.Status, entry.Reason, entry.FinishedAt = run.Status, run.Reason, new(p.stamp())

	var recorded record.Run
	if p.record.Holds(*entry) {
		recorded = *p.record.Run
	}
	p.status.Failure = nextFailure(p.status.Failure, *entry, run.Message, recorded.Mends)
	if run.Status == kudo.ExecutionComplete && recorded.Plan != nil {
		p.status.ConnectionString = recorded.ConnectionString
		p.status.Profiles = nextProfiles(p.status.Profiles, run.Name, recorded.Plan.Profiles)
	}

	if run.Reason != kudo.ReasonSkipped {
		p.announceEnd(run, p.Clock.Since(entry.StartedAt.Time))
	}
	p.storeRun()
	p.run, p.recovered = nil, false
}

func (p *pass) announceEnd(run *kudo.PlanStatus, took time.Duration) {
	if run.Reason != "" && run.Reason != kudo.ReasonSuperseded {
		p.announce(warning, run.Reason, fmt.Sprintf("plan %s: %s", run.Name, run.Message))
	}
	p.announce(normal, eventPlanFinished, fmt.Sprintf("Execution of plan %s finished with status %s", run.Name, run.Status))
	p.afterSave = append(p.afterSave, func() {
		metrics.RunFinished(run.Name, outcomeLabel(run.Reason), took)
		klog.InfoS("Run ended", "instance", klog.KObj(p.instance), "plan", run.Name, "outcome", outcomeLabel(run.Reason), "took", took.Round(time.Second))
	})
}

// nextFailure says which failed run keeps the Instance from being Ready once another run
// has ended. A backup that works says nothing about an upgrade that did not.
func nextFailure(current *kudo.Failure, run kudo.Run, message string, mends bool) *kudo.Failure {
	supersedes := current == nil || current.Plan == run.Plan || mends
	switch {
	case run.Reason == kudo.ReasonSuperseded, !supersedes, current != nil && run.Trigger == kudo.TriggerOnFailure:
		return current
	case run.Status == kudo.ExecutionComplete:
		return nil
	}
	return &kudo.Failure{Plan: run.Plan, Message: message}
}

// mends reports whether a run, if it completes, makes up for the failed one. After a failed
// deploy, a parameter's narrow plan does not: what deploy never applied would still be missing.
func mends(spec *kudo.OperatorVersionSpec, run kudo.Run, status *kudo.InstanceStatus) bool {
	if status.Failure == nil || !spec.Maintains(run.Plan) {
		return false
	}
	if run.Plan == kudo.DeployPlan || run.Trigger == kudo.TriggerUpgrade || !spec.Maintains(status.Failure.Plan) {
		return true
	}
	unfinished := plan.UnfinishedTasks(spec.Plans[status.Failure.Plan], status.PlanStatus[status.Failure.Plan])
	return plan.UnfinishedTasks(spec.Plans[run.Plan], kudo.PlanStatus{}).IsSuperset(unfinished)
}

// nextProfiles says which profiles the Instance's user data stems from once a plan has rendered some.
func nextProfiles(current []kudo.ProfileUse, planName string, rendered []kudo.ProfileUse) []kudo.ProfileUse {
	if planName == kudo.DeployPlan || len(rendered) > 0 && (planName == kudo.UpdatePlan || planName == kudo.UpgradePlan) {
		return slices.Clone(rendered)
	}
	kept := slices.DeleteFunc(current, func(old kudo.ProfileUse) bool {
		return slices.ContainsFunc(rendered, func(use kudo.ProfileUse) bool { return use.Name == old.Name })
	})
	return append(kept, rendered...)
}

func outcomeLabel(reason string) string {
	switch reason {
	case "":
		return "complete"
	case kudo.ReasonCancelled:
		return "cancelled"
	case kudo.ReasonTimedOut:
		return "timed_out"
	case kudo.ReasonSuperseded:
		return "superseded"
	}
	return "failed"
}
