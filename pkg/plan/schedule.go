package plan

import (
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	kudo "planwright.dev/planwright/pkg/apis/kudo/v1beta1"
)

// Edit is one create or update of an Instance. Schedule modifies none of it.
type Edit struct {
	// Old is nil on create. Its status is read to check retries and to recognise ended runs.
	Old, New *kudo.Instance
	// OldVersion is nil if it is gone, and is only read for an upgrade. NewVersion may
	// be nil too, and then only edits that start no run pass.
	OldVersion, NewVersion *kudo.OperatorVersion
	// User is who makes the edit.
	User string
	// RunUID identifies the run, if one starts and was not requested with a UUID of its own.
	RunUID types.UID
	// Unadmitted says that Old's spec never passed Schedule: KUDO admitted it, or nobody did.
	Unadmitted bool
}

// Decision is an accepted edit.
type Decision struct {
	// Spec is the submitted spec with planExecution and the parameters settled.
	Spec kudo.InstanceSpec
	// Started is true if Spec.PlanExecution is a new run.
	Started  bool
	Warnings []string
}

// Schedule decides which plan an edit runs, if any. Its error is a *Refusal.
func Schedule(e Edit) (Decision, error) {
	if err := checkLimits(&e.New.Spec); err != nil {
		return Decision{}, err
	}
	s := scheduler{Edit: e, Decision: Decision{Spec: e.New.Spec}}
	s.Spec.Parameters = maps.Clone(s.Spec.Parameters)
	if e.NewVersion != nil {
		s.version = &e.NewVersion.Spec
	}
	decide := s.update
	if e.Old == nil || e.Unadmitted && e.Old.DeletionTimestamp == nil && !HasRun(e.Old) {
		decide = s.install
	}
	if err := decide(); err != nil {
		return Decision{}, err
	}
	if s.Started && s.Spec.PlanExecution.Trigger != kudo.TriggerManual && len(s.Spec.ParametersFrom) > 0 && s.Spec.ServiceAccountName == "" {
		s.warn("without spec.serviceAccountName, a changed value in spec.parametersFrom runs no plan by itself")
	}
	return s.Decision, nil
}

// scheduler builds the Decision for one Edit.
type scheduler struct {
	Edit
	Decision
	version *kudo.OperatorVersionSpec
}

func (s *scheduler) install() error {
	if s.version == nil {
		return s.versionMissing()
	}
	if _, err := firstPlan(s.version, kudo.DeployPlan); err != nil {
		return err
	}
	pinDefaults(s.version, &s.Spec)
	if err := CheckParameters(s.version, s.Spec.Parameters, s.Spec.ParametersFrom); err != nil {
		return err
	}
	if err := checkSchedules(s.version, &s.Spec); err != nil {
		return err
	}
	for _, name := range parameterNames(&s.Spec) {
		if s.version.Parameter(name) == nil {
			s.Warnings = append(s.Warnings, undeclared(s.version, name))
		}
	}
	// An export may have been taken in the middle of a restore, which must not run again.
	if name := s.Spec.PlanExecution.PlanName; name != "" && name != kudo.DeployPlan {
		s.warn("a new Instance runs plan %q, not %q; trigger that one afterwards if it is needed", kudo.DeployPlan, name)
	}
	s.start(kudo.DeployPlan, kudo.TriggerInstall)
	return nil
}

func (s *scheduler) update() error {
	s.Spec.PlanExecution = s.storedRun()
	upgrade := s.Old.VersionRef() != s.New.VersionRef()
	changed, err := s.settleParameters(upgrade)
	if err != nil {
		return err
	}
	if err := s.checkSchedulesIfAffected(upgrade); err != nil {
		return err
	}
	req, err := s.readRequest()
	if err != nil {
		return err
	}
	switch {
	case upgrade:
		return s.upgrade(changed, req)
	case len(changed) > 0:
		return s.reconfigure(changed, req)
	case req.plan != "":
		return s.trigger(req)
	case req.steers():
		return s.steer(req)
	}
	return s.catchUp()
}

// settleParameters brings the parameters into their final form, checks them, and
// names the declared ones that changed.
func (s *scheduler) settleParameters(upgrade bool) ([]string, error) {
	old := &s.Old.Spec
	if !upgrade && len(ChangedParameters(old, &s.Spec)) == 0 {
		return nil, nil
	}
	if s.version == nil {
		if !upgrade && onlyOmits(old, &s.Spec) && s.Old.DeletionTimestamp != nil {
			s.Spec.Parameters = old.Parameters // they may be immutable ones, and no longer matter
			return nil, nil
		}
		return nil, s.versionMissing()
	}
	oldVersion := s.version
	if upgrade {
		oldVersion = nil
		if s.OldVersion != nil {
			oldVersion = &s.OldVersion.Spec
		}
		s.dropRemoved(oldVersion)
	}
	if err := keepImmutable(oldVersion, s.version, old, &s.Spec, upgrade); err != nil {
		return nil, err
	}
	changed := ChangedParameters(old, &s.Spec)
	if s.Old.DeletionTimestamp != nil && (upgrade || len(changed) > 0) {
		return nil, refuse("the Instance is being deleted, so its version and parameters cannot change; wait until it is gone and install it again")
	}
	if err := checkChanged(s.version, &s.Spec, changed); err != nil {
		return nil, err
	}
	if upgrade {
		if err := CheckParameters(s.version, s.Spec.Parameters, s.Spec.ParametersFrom); err != nil {
			return nil, err
		}
	}
	return slices.DeleteFunc(changed, func(name string) bool {
		// Spelling out an immutable parameter's default changes nothing.
		p := s.version.Parameter(name)
		return p == nil || p.IsImmutable()
	}), nil
}

// onlyOmits reports whether all that differs in updated's parameters is that some values are left out.
func onlyOmits(old, updated *kudo.InstanceSpec) bool {
	return !slices.ContainsFunc(ChangedParameters(old, updated), func(name string) bool {
		return isSet(updated, name) || sourceOf(old.ParametersFrom, name) != nil
	})
}

// dropRemoved drops the parameters that the new version no longer declares. One that the
// edit itself sets stays, to be refused.
func (s *scheduler) dropRemoved(oldVersion *kudo.OperatorVersionSpec) {
	edited := ChangedParameters(&s.Old.Spec, &s.Spec)
	for _, name := range parameterNames(&s.Spec) {
		wasDeclared := oldVersion == nil || oldVersion.Parameter(name) != nil || sourceOf(s.Spec.ParametersFrom, name) != nil
		if wasDeclared && s.version.Parameter(name) == nil && !slices.Contains(edited, name) {
			delete(s.Spec.Parameters, name)
			s.Spec.ParametersFrom = slices.DeleteFunc(slices.Clone(s.Spec.ParametersFrom), func(source kudo.ParameterSource) bool { return source.Name == name })
			s.warn("parameter %q was dropped, because the new version does not declare it", name)
		}
	}
}

func (s *scheduler) checkSchedulesIfAffected(upgrade bool) error {
	old := &s.Old.Spec
	same := !upgrade && slices.Equal(old.Schedules, s.Spec.Schedules) && (old.ServiceAccountName == "") == (s.Spec.ServiceAccountName == "")
	switch {
	case same || len(s.Spec.Schedules) == 0:
		return nil
	case s.version == nil:
		return s.versionMissing()
	}
	return checkSchedules(s.version, &s.Spec)
}

func (s *scheduler) upgrade(changed []string, req request) error {
	if req.plan != "" || req.steers() {
		return refuse("an upgrade runs a plan of its own, so it cannot come with a change of spec.planExecution; make the two edits one after the other")
	}
	if running := s.Spec.PlanExecution.PlanName; running != "" {
		return refuseWhile(running, "upgrade")
	}
	name, err := firstPlan(s.version, kudo.UpgradePlan, kudo.UpdatePlan, kudo.DeployPlan)
	if err != nil {
		return err
	}
	s.Warnings = append(s.Warnings, passedOver(s.version, changed, name, true)...)
	s.start(name, kudo.TriggerUpgrade)
	return nil
}

func (s *scheduler) reconfigure(changed []string, req request) error {
	name, err := Triggered(s.version, changed)
	if err != nil {
		return err
	}
	if err := checkRunnable(s.version, name); err != nil {
		return err
	}
	running := s.Spec.PlanExecution.PlanName
	if req.steers() || req.plan != "" && (req.plan != name || running != name) {
		return refuse("changing %s runs plan %q, so it cannot come with a change of spec.planExecution; make the two edits one after the other", quoted(changed), name)
	}
	if running != "" && running != name {
		return refuseWhile(running, fmt.Sprintf("change %s, which runs plan %q,", quoted(changed), name))
	}
	s.Warnings = append(s.Warnings, passedOver(s.version, changed, name, false)...)
	s.start(name, kudo.TriggerParameters)
	return nil
}

// catchUp runs the plan that an edit would have run had admission seen it. The stored
// mutation hash still describes the last spec that it did see.
func (s *scheduler) catchUp() error {
	admitted := s.Old.Annotations[kudo.MutationHashAnnotation]
	if !s.Unadmitted || admitted == "" || admitted == MutationHash(s.Old) || s.Old.DeletionTimestamp != nil {
		return nil
	}
	if s.version == nil {
		return s.versionMissing()
	}
	if err := CheckParameters(s.version, s.Spec.Parameters, s.Spec.ParametersFrom); err != nil {
		return err
	}
	candidates, trigger := []string{kudo.UpdatePlan, kudo.DeployPlan}, kudo.TriggerParameters
	if history := s.Old.Status.History; len(history) > 0 && history[0].OperatorVersion != s.Spec.OperatorVersion.Name {
		candidates, trigger = append([]string{kudo.UpgradePlan}, candidates...), kudo.TriggerUpgrade
	}
	name, err := firstPlan(s.version, candidates...)
	if err != nil {
		return err
	}
	s.warn("the spec was changed while no webhook was registered; plan %q applies that change now", name)
	s.start(name, trigger)
	return nil
}

// start schedules a new run, which inherits nothing from the one before.
func (s *scheduler) start(name string, trigger kudo.Trigger) {
	s.Spec.PlanExecution = kudo.PlanExecution{PlanName: name, UID: s.RunUID, Trigger: trigger}
	s.Started = true
}

func (s *scheduler) warn(format string, args ...any) {
	s.Warnings = append(s.Warnings, fmt.Sprintf(format, args...))
}

func (s *scheduler) versionMissing() error {
	ref := s.New.VersionRef()
	if ref.Name == "" {
		return refuse("spec.operatorVersion.name is empty; set it to one of `kubectl get operatorversions`")
	}
	return refuse("OperatorVersion %q does not exist in namespace %q; install it first with `kubectl planwright install --skip-instance`, or name another", ref.Name, ref.Namespace)
}

// HasRun reports whether any plan of the Instance ever started, under KUDO or here.
func HasRun(instance *kudo.Instance) bool {
	for _, status := range instance.Status.PlanStatus {
		if status.Status != "" && status.Status != kudo.ExecutionNeverRun {
			return true
		}
	}
	return len(instance.Status.History) > 0
}
