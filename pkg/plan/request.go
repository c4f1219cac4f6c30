package plan

import (
	"fmt"
	"maps"
	"regexp"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	kudo "planwright.dev/planwright/pkg/apis/kudo/v1beta1"
)

var uuidPattern = regexp.MustCompile(`^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$`)

// request is what an edit of spec.planExecution asks for: a new run, or to steer the scheduled one.
type request struct {
	plan    string
	uid     types.UID
	retryOf types.UID

	cancel    bool
	approvals []string
}

func (r request) steers() bool { return r.cancel || len(r.approvals) > 0 }

// storedRun returns the run that is scheduled before the edit.
func (s *scheduler) storedRun() kudo.PlanExecution {
	run := s.Old.Spec.PlanExecution
	if run.PlanName == "" {
		return kudo.PlanExecution{}
	}
	if !s.Unadmitted {
		return run
	}
	// A run that nobody vouched for goes on only if it has begun, or applies an edit of the spec.
	status := s.Old.Status.PlanStatus[run.PlanName]
	begun := run.UID == status.UID
	switch {
	case run.UID == "" || run.Status.IsTerminal() || begun && status.Status.IsTerminal():
		return kudo.PlanExecution{}
	case !begun && (s.version == nil || !s.version.Maintains(run.PlanName)):
		s.warn("plan %q was scheduled without admission and will not run; trigger it again if it is needed", run.PlanName)
		return kudo.PlanExecution{}
	}
	return kudo.PlanExecution{PlanName: run.PlanName, UID: run.UID, Cancel: run.Cancel}
}

// readRequest compares the submitted planExecution with the stored one. A patch carries
// the stored fields along, while a replace may omit them or bring back old ones.
func (s *scheduler) readRequest() (request, error) {
	stored, running, submitted := s.Old.Spec.PlanExecution, s.Spec.PlanExecution, s.New.Spec.PlanExecution
	otherRun := submitted.UID != "" && submitted.UID != stored.UID
	direct := submitted.Trigger == "" || submitted.Trigger == kudo.TriggerManual || submitted.Trigger == kudo.TriggerRetry
	if otherRun && !direct && submitted.UID == s.RunUID {
		return request{}, nil // our own answer, submitted again after another webhook's edit
	}
	// Clients do not set trigger, so one that no patch carried along marks a copy of an old spec.
	copied := otherRun && submitted.Trigger != "" && submitted.Trigger != stored.Trigger && (!direct || s.hasEnded(submitted.UID))

	req := request{cancel: submitted.Cancel && !stored.Cancel, approvals: newApprovals(stored.Approvals, submitted.Approvals)}
	if submitted.RetryOf != stored.RetryOf {
		req.retryOf = submitted.RetryOf
	}
	switch {
	case copied, otherRun && submitted.PlanName != "" && !req.steers() && s.hasEnded(submitted.UID):
		s.warn("spec.planExecution was ignored, because run %s is over; submit a new uid to run plan %q again", submitted.UID, submitted.PlanName)
		return request{}, nil
	case req.steers() && running.PlanName == "":
		return req, refuse("no plan is scheduled, so there is no run to cancel or approve; see how the last one ended with `kubectl planwright plan status`")
	case req.steers() && (otherRun || submitted.PlanName != "" && submitted.PlanName != running.PlanName):
		return req, refuse("the run to cancel or approve is not the scheduled one, which is run %s of plan %q; look at it with `kubectl planwright plan status`", running.UID, running.PlanName)
	case submitted.PlanName != "" && (submitted.PlanName != stored.PlanName || otherRun):
		req.plan = submitted.PlanName
		if otherRun {
			req.uid = submitted.UID
		}
	case req.retryOf != "" && running.PlanName != "":
		return req, refuseWhile(running.PlanName, "retry")
	case req.retryOf != "":
		return req, refuse("spec.planExecution.retryOf needs planName too; use `kubectl planwright plan retry`")
	case req.steers() || running.PlanName == "" || submitted.UID == "":
		// Nothing is taken away, or the whole run was omitted.
	case submitted.PlanName == "":
		return req, refuseWhile(running.PlanName, "blank spec.planExecution.planName")
	case running.Cancel && !submitted.Cancel:
		return req, &Refusal{Message: fmt.Sprintf("cancelling plan %q cannot be undone; once it has stopped, resume it with `kubectl planwright plan retry`", running.PlanName), Temporary: true}
	}
	return req, nil
}

// hasEnded reports whether the status knows a run, other than the scheduled one, by this uid.
func (s *scheduler) hasEnded(uid types.UID) bool {
	for _, status := range s.Old.Status.PlanStatus {
		if status.UID == uid {
			return true
		}
	}
	return slices.ContainsFunc(s.Old.Status.History, func(run kudo.Run) bool { return run.UID == uid })
}

func newApprovals(stored, submitted []kudo.Approval) []string {
	var steps []string
	for _, approval := range submitted {
		known := slices.ContainsFunc(stored, func(a kudo.Approval) bool { return a.Step == approval.Step })
		if !known && !slices.Contains(steps, approval.Step) {
			steps = append(steps, approval.Step)
		}
	}
	return steps
}

// trigger starts the plan that the edit names.
func (s *scheduler) trigger(req request) error {
	if s.version == nil {
		return s.versionMissing()
	}
	if err := s.checkTriggerable(req.plan); err != nil {
		return err
	}
	if running := s.Spec.PlanExecution.PlanName; running != "" && (running != req.plan || req.retryOf != "") {
		return refuseWhile(running, fmt.Sprintf("start plan %q", req.plan))
	}
	trigger := kudo.TriggerManual
	if req.retryOf != "" {
		if err := checkRetry(&s.Old.Status, req.plan, req.retryOf); err != nil {
			return err
		}
		trigger = kudo.TriggerRetry
	}
	s.start(req.plan, trigger)
	s.Spec.PlanExecution.RetryOf = req.retryOf
	// Keeping a client's UUID makes its request safe to send twice, as GitOps tools do.
	if uuidPattern.MatchString(string(req.uid)) {
		s.Spec.PlanExecution.UID = req.uid
	}
	return nil
}

func (s *scheduler) checkTriggerable(name string) error {
	switch {
	case s.Old.DeletionTimestamp == nil:
		return checkRunnable(s.version, name)
	case name != kudo.CleanupPlan:
		return refuse("the Instance is being deleted, so plan %q cannot run; wait until it is gone and install it again", name)
	case s.Old.Status.PlanStatus[name].Status != kudo.ExecutionFatalError || s.Spec.PlanExecution.PlanName != "":
		return refuse("plan %q can only be run again once it has failed; follow it with `kubectl planwright plan status`", name)
	}
	return nil
}

// checkRunnable checks that a person, a parameter or a schedule may start the named plan.
func checkRunnable(version *kudo.OperatorVersionSpec, name string) error {
	if !version.HasPlan(name) {
		return refuse("plan %q does not exist; choose one of %s", name, quoted(slices.Sorted(maps.Keys(version.Plans))))
	}
	if name == kudo.CleanupPlan {
		return refuse("plan %q only runs when the Instance is deleted; use `kubectl planwright uninstall`", name)
	}
	return nil
}

// checkRetry checks that the steps which a failed run completed still hold.
func checkRetry(status *kudo.InstanceStatus, name string, failed types.UID) error {
	const instead = "run the plan from its start with `kubectl planwright plan trigger`"
	latest := status.PlanStatus[name]
	switch {
	case latest.UID != failed:
		return refuse("run %s is not the latest run of plan %q, so it cannot be retried; %s", failed, name, instead)
	case !latest.Status.IsTerminal():
		return &Refusal{Message: fmt.Sprintf("run %s of plan %q has not ended yet; wait for its result", failed, name), Temporary: true}
	case latest.Status != kudo.ExecutionFatalError:
		return refuse("run %s of plan %q did not fail, so there is nothing to retry; %s", failed, name, instead)
	}
	i := slices.IndexFunc(status.History, func(run kudo.Run) bool { return run.UID == failed })
	if i < 0 {
		return refuse("run %s of plan %q is no longer in the history, so it cannot be retried; %s", failed, name, instead)
	}
	for _, later := range status.History[:i] {
		if later.OperatorVersion != status.History[i].OperatorVersion || len(later.ChangedParameters) > 0 {
			return refuse("the version or parameters have changed since run %s of plan %q failed; %s", failed, name, instead)
		}
	}
	return nil
}

// steer cancels the scheduled run or approves steps of it.
func (s *scheduler) steer(req request) error {
	run := &s.Spec.PlanExecution
	run.Cancel = run.Cancel || req.cancel
	if len(req.approvals) == 0 {
		return nil
	}
	if s.version == nil {
		return s.versionMissing()
	}
	gates := approvalSteps(s.version.Plans[run.PlanName])
	for _, step := range req.approvals {
		switch {
		case len(gates) == 0:
			return refuse("no step of plan %q needs approval; see what it waits for with `kubectl planwright plan status`", run.PlanName)
		case !slices.Contains(gates, step):
			return refuse("%q is not a step of plan %q that needs approval; choose one of %s", step, run.PlanName, quoted(gates))
		}
		run.Approvals = append(slices.Clip(run.Approvals), kudo.Approval{Step: step, By: s.User})
	}
	return nil
}

func approvalSteps(p kudo.Plan) []string {
	var paths []string
	for _, phase := range p.Phases {
		for _, step := range phase.Steps {
			if step.Approval {
				paths = append(paths, kudo.StepPath(phase.Name, step.Name))
			}
		}
	}
	return paths
}
