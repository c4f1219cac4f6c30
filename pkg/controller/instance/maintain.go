package instance

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	kudo "planwright.dev/planwright/pkg/apis/kudo/v1beta1"
	"planwright.dev/planwright/pkg/record"
)

// findings is what a look at every object of an idle Instance has found.
type findings struct {
	unhealthy, drifted []string
	// driftReason is the Drifted condition's.
	driftReason string
	// unrecorded counts the maintained objects that the record does not hold.
	unrecorded int
}

// maintain looks after an Instance that has no run: its objects' drift and health, and the runs that are due.
func (p *pass) maintain(ctx context.Context) error {
	var found findings
	errs := []error{p.keepFinalizers(ctx, false)}
	errs = append(errs, p.inspect(ctx, &found)...)
	due, note, err := p.followSources(ctx)
	errs = append(errs, err)

	// A restart must not make a settled Instance look unhealthy until its watches have their lists.
	if !slices.ContainsFunc(errs, isPassing) || !p.isSettled() {
		p.reportDrift(found)
		p.reportHealth(found, note)
	}
	if due.PlanName == "" {
		due = p.dueRun()
	}
	if due.PlanName != "" && !p.spec.Suspend && p.refusal == nil {
		errs = append(errs, p.schedule(ctx, due))
	}
	return errors.Join(slices.DeleteFunc(errs, func(err error) bool { return errors.Is(err, errUnsynced) })...)
}

// isSettled reports whether Ready already describes this generation at rest.
func (p *pass) isSettled() bool {
	ready := meta.FindStatusCondition(p.status.Conditions, kudo.ConditionReady)
	return ready != nil && ready.ObservedGeneration == p.generation && ready.Reason != kudo.ReasonPlanInProgress
}

func (p *pass) reportDrift(found findings) {
	message := listed(found.drifted)
	was := meta.FindStatusCondition(p.status.Conditions, kudo.ConditionDrifted)
	if message != "" && (was == nil || was.Message != p.redact(message)) {
		p.announce(warning, eventDriftDetected, message)
		p.countDrift(found.driftReason)
	}
	p.setFlag(kudo.ConditionDrifted, found.driftReason, message)
}

func (p *pass) reportHealth(found findings, note string) {
	status, reason, parts := metav1.ConditionTrue, kudo.ReasonResourcesReady, []string(nil)
	switch failure := p.status.Failure; {
	case failure != nil:
		status, reason = metav1.ConditionUnknown, kudo.ReasonPlanInFatalError
		parts = append(parts, fmt.Sprintf("plan %s failed: %s", failure.Plan, failure.Message))
	case len(p.status.History) == 0:
		status, reason = metav1.ConditionFalse, kudo.ReasonResourceNotReady
		parts = append(parts, "status shows no run; `kubectl planwright plan trigger --name deploy` takes the Instance's objects up again")
	case len(found.unhealthy) > 0:
		status, reason = metav1.ConditionFalse, kudo.ReasonResourceNotReady
		parts = append(parts, listed(found.unhealthy))
	}
	if found.unrecorded > 0 {
		parts = append(parts, fmt.Sprintf("the record in Secret %s was lost, so %d objects are not repaired until a plan applies them again",
			record.SecretName(p.instance), found.unrecorded))
	}
	if note != "" {
		parts = append(parts, note)
	}
	p.setReady(status, reason, strings.Join(parts, "; "))
}
