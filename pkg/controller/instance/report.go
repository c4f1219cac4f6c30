package instance

import (
	"errors"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	kudo "planwright.dev/planwright/pkg/apis/kudo/v1beta1"
	"planwright.dev/planwright/pkg/plan"
	"planwright.dev/planwright/pkg/redact"
	"planwright.dev/planwright/pkg/userdata"
)

// The reasons of Events, and of failed runs. Those up to PipeTaskError are KUDO's.
const (
	eventPlanStarted     = "PlanStarted"
	eventPlanFinished    = "PlanFinished"
	reasonInvalidVersion = "InvalidOperatorVersion"
	reasonCycle          = "CircularDependency"
	reasonUnservedKind   = "TaskEnhancementError"
	reasonRejected       = "ResourceValidationError"
	reasonFailedObject   = "FailedTerminalStateError"
	reasonDummy          = "DummyTaskError"
	reasonPipe           = "PipeTaskError"

	reasonInvalidParameter = "InvalidParameter"
	reasonConflict         = "OwnershipConflict"
	reasonRecordLost       = "RecordLost"

	eventAdmissionWarning = "AdmissionWarning"
	eventApplyWarning     = "ApplyWarning"
	eventApproved         = "StepApproved"
	eventAwaitingApproval = "AwaitingApproval"
	eventCleanupSkipped   = "CleanupSkipped"
	eventDriftDetected    = "DriftDetected"
	eventDriftRepaired    = "DriftRepaired"
	eventLeftBehind       = "ObjectLeft"
	eventPruned           = "Pruned"
	eventReplaced         = "Replaced"
	eventResumed          = "Resumed"
	eventSuspended        = "Suspended"
	eventTakenOver        = "TakenOver"
)

const (
	maxMessageBytes = 2000
	// maxListed is how many objects a message names.
	maxListed = 3
	// mask stands for a secret value.
	mask = "***"
)

// report sets what status says however the pass ended.
func (p *pass) report() {
	switch {
	case p.instance.DeletionTimestamp != nil && p.status.ObservedGeneration == p.generation && p.run == nil:
		// Teardown has said what holds it.
	case p.refusal != nil:
		p.setReady(metav1.ConditionFalse, p.refusal.reason, p.refusal.message)
	case p.busy():
		p.reportRun()
	}
	if p.busy() || p.instance.DeletionTimestamp != nil {
		// What the run leaves drifted is found again when it has ended.
		p.setFlag(kudo.ConditionDrifted, "", "")
	}
	if p.mayAct() {
		p.reportSuspension()
		p.reportProfiles()
		p.status.Schedules = p.nextSchedules()
	}
}

func (p *pass) reportRun() {
	message := fmt.Sprintf("plan %s is scheduled", p.spec.PlanExecution.PlanName)
	if p.run != nil {
		message = describeRun(p.run)
	}
	if p.spec.Suspend {
		message += "; the Instance is suspended"
	}
	if p.instance.DeletionTimestamp != nil {
		p.setReady(metav1.ConditionFalse, kudo.ReasonDeleting, message+"; "+skipHint)
	} else {
		p.setReady(metav1.ConditionUnknown, kudo.ReasonPlanInProgress, message)
	}
}

// describeRun says what a run is waiting for.
func describeRun(run *kudo.PlanStatus) string {
	if run.Message != "" {
		return fmt.Sprintf("plan %s: %s", run.Name, run.Message)
	}
	if message := stepMessage(run); message != "" {
		return fmt.Sprintf("plan %s, %s", run.Name, message)
	}
	return fmt.Sprintf("plan %s is running", run.Name)
}

// stepMessage returns the first message that a step of the run has.
func stepMessage(run *kudo.PlanStatus) string {
	for at, step := range plan.Steps(run) {
		if step.Message != "" {
			return fmt.Sprintf("step %s: %s", kudo.StepPath(run.Phases[at.Phase].Name, step.Name), step.Message)
		}
	}
	return ""
}

func (p *pass) reportSuspension() {
	was := meta.IsStatusConditionTrue(p.status.Conditions, kudo.ConditionSuspended)
	switch {
	case p.spec.Suspend:
		const message = "no object of the Instance is written until `kubectl planwright resume`"
		if p.setFlag(kudo.ConditionSuspended, eventSuspended, message); !was {
			p.announce(normal, eventSuspended, message)
		}
	case was:
		p.setFlag(kudo.ConditionSuspended, "", "")
		p.announce(normal, eventResumed, "the Instance is no longer suspended")
	}
}

func (p *pass) reportProfiles() {
	var changed []string
	for _, use := range p.status.Profiles {
		if profile, err := p.profiles.Get(use.Name); err != nil {
			changed = append(changed, "OperatingSystemProfile "+use.Name+" no longer exists")
		} else if userdata.Digest(&profile.Spec) != use.Digest {
			changed = append(changed, "OperatingSystemProfile "+use.Name+" has changed; the next run that renders it takes the change")
		}
	}
	p.setFlag(kudo.ConditionProfileOutdated, "ProfileChanged", listed(changed))
}

func (p *pass) setReady(status metav1.ConditionStatus, reason, message string) {
	p.status.ObservedGeneration = p.generation
	p.setCondition(kudo.ConditionReady, status, reason, message)
}

// setFlag sets a condition that is present only while it is true. A blank message removes it.
func (p *pass) setFlag(conditionType, reason, message string) {
	if message == "" {
		meta.RemoveStatusCondition(&p.status.Conditions, conditionType)
	} else {
		p.setCondition(conditionType, metav1.ConditionTrue, reason, message)
	}
}

func (p *pass) setCondition(conditionType string, status metav1.ConditionStatus, reason, message string) {
	meta.SetStatusCondition(&p.status.Conditions, metav1.Condition{
		Type: conditionType, Status: status, Reason: reason, Message: p.redact(message),
		ObservedGeneration: p.generation, LastTransitionTime: p.stamp(),
	})
}

// The types of Events.
const (
	normal  = "Normal"
	warning = "Warning"
)

// event records something that has been done.
func (p *pass) event(eventType, reason, message string) {
	p.Recorder.Event(p.instance, eventType, reason, p.redact(message))
}

// announce records a change of status once it is stored, since a pass that fails to store it is repeated.
func (p *pass) announce(eventType, reason, message string) {
	p.afterSave = append(p.afterSave, func() { p.event(eventType, reason, message) })
}

// redact makes a message fit for status, Events and logs.
func (p *pass) redact(message string) string {
	return truncate(redact.Message(message, mask, p.record.Sensitive))
}

func (p *pass) redactError(err error) error {
	if err == nil {
		return nil
	}
	if hidden := redact.Message(err.Error(), mask, p.record.Sensitive); hidden != err.Error() {
		return errors.New(hidden)
	}
	return err
}

func truncate(message string) string {
	if len(message) <= maxMessageBytes {
		return message
	}
	return strings.ToValidUTF8(message[:maxMessageBytes-len("...")], "") + "..."
}

// listed joins the first few of a list of findings.
func listed(findings []string) string {
	if len(findings) > maxListed {
		return fmt.Sprintf("%s; and %d more", strings.Join(findings[:maxListed], "; "), len(findings)-maxListed)
	}
	return strings.Join(findings, "; ")
}
