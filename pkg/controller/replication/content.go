package replication

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	kudo "planwright.dev/planwright/pkg/apis/kudo/v1beta1"
	"planwright.dev/planwright/pkg/plan"
)

// withContent puts the source's declared content and timestamp into next, and reports whether
// that was all of it. version is the source's version.
//
// One edit runs one plan. Where several edits were missed, the parameters therefore go in plan by plan.
func (w *world) withContent(next *kudo.Instance, version *kudo.OperatorVersionSpec) (complete bool) {
	from, marks, n := w.source.Spec.DeepCopy(), plan.MarksOf(w.source), noteOf(next)
	source := rankOf(w.source)
	n.Goal, n.StepsLeft = source.goal, source.stepsLeft
	if w.local == nil || plan.MutationHash(w.local) != marks.Hash {
		// This is the only identity that the subscription's author was checked for.
		next.Spec.ServiceAccountName = w.ServiceAccountName
		if groups := w.missedEdits(version); len(groups) > 1 {
			copyParameters(&next.Spec, from, groups[0])
			n.StepsLeft += len(groups) - 1
		} else {
			next.Spec.OperatorVersion = corev1.ObjectReference{Namespace: from.OperatorVersion.Namespace, Name: from.OperatorVersion.Name}
			next.Spec.Parameters, next.Spec.ParametersFrom, next.Spec.Schedules = from.Parameters, from.ParametersFrom, from.Schedules
			next.Spec.OperatorVersionDigest = from.OperatorVersionDigest // tells admission if its cache lags
		}
	}
	if n.StepsLeft == 0 {
		n.Goal = ""
	}
	n.Copied = revision{marks.Timestamp, plan.MutationHash(next)}
	n.store(next)
	metav1.SetMetaDataAnnotation(&next.ObjectMeta, kudo.MutationTimestampAnnotation, marks.Timestamp)
	return n.StepsLeft == 0
}

// missedEdits groups the parameters that differ by the plan that they run. Those without
// a trigger come first, since a plan of its own may rely on them.
func (w *world) missedEdits(version *kudo.OperatorVersionSpec) [][]string {
	if w.local == nil || w.local.VersionRef() != w.source.VersionRef() || w.previous == plan.MutationHash(w.local) {
		return nil
	}
	byTrigger := map[string][]string{}
	for _, name := range plan.ChangedParameters(&w.local.Spec, &w.source.Spec) {
		if p := version.Parameter(name); p != nil && !p.IsImmutable() {
			trigger := p.Trigger
			if trigger == kudo.UpdatePlan || trigger == kudo.DeployPlan && !version.HasPlan(kudo.UpdatePlan) {
				trigger = "" // the plan that runs anyway
			}
			byTrigger[trigger] = append(byTrigger[trigger], name)
		}
	}
	var groups [][]string
	for _, trigger := range slices.Sorted(maps.Keys(byTrigger)) {
		groups = append(groups, byTrigger[trigger])
	}
	return groups
}

func copyParameters(to, from *kudo.InstanceSpec, names []string) {
	values := map[string]string{}
	maps.Copy(values, to.Parameters)
	for _, name := range names {
		delete(values, name)
		if value, ok := from.Parameters[name]; ok {
			values[name] = value
		}
	}
	to.Parameters = values
	to.ParametersFrom = slices.DeleteFunc(to.ParametersFrom, func(s kudo.ParameterSource) bool { return slices.Contains(names, s.Name) })
	for _, source := range from.ParametersFrom {
		if slices.Contains(names, source.Name) {
			to.ParametersFrom = append(to.ParametersFrom, source)
		}
	}
}

// runsOnlySourceContent reports whether the local Instance has nothing to run that was chosen in this
// cluster. Only then may it get the subscription's account, which its editor may have no right to.
func (w *world) runsOnlySourceContent() bool {
	if w.local == nil {
		return true
	}
	trigger := w.local.Spec.PlanExecution.Trigger
	return plan.MutationHash(w.local) == plan.MutationHash(w.source) && !w.pinnedToOtherContent() && trigger != kudo.TriggerManual && trigger != kudo.TriggerRetry
}

// pinnedToOtherContent reports whether both sides name one version, and mean different content by it.
// Only an upgrade moves a pin, so no write can cure that.
func (w *world) pinnedToOtherContent() bool {
	return w.local != nil && w.local.VersionRef() == w.source.VersionRef() && w.local.Spec.OperatorVersionDigest != w.source.Spec.OperatorVersionDigest
}

// overwritesEdit reports whether copying replaces content that was written in this cluster,
// and that the source is not known to have seen.
func (w *world) overwritesEdit() bool {
	if w.local == nil {
		return false
	}
	local := plan.MarksOf(w.local)
	copied := noteOf(w.local).Copied.Timestamp == local.Timestamp
	seen := w.previous == local.Hash || noteOf(w.source).Copied == revisionOf(local)
	return local.Hash != plan.MarksOf(w.source).Hash && !copied && !seen
}
