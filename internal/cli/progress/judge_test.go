package progress

import (
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"planwright.dev/planwright/internal/cli/cluster"
	"planwright.dev/planwright/internal/cli/fakecluster"
	kudo "planwright.dev/planwright/pkg/apis/kudo/v1beta1"
)

type edit = func(*kudo.Instance)

func scheduled(uid types.UID) edit {
	return func(i *kudo.Instance) { i.Spec.PlanExecution = kudo.PlanExecution{PlanName: "deploy", UID: uid} }
}

func ran(plan string, uid types.UID, state kudo.ExecutionStatus, reason string) edit {
	return func(i *kudo.Instance) {
		step := kudo.StepStatus{Name: "app", Status: state, Message: "it says why"}
		i.Status.PlanStatus = map[string]kudo.PlanStatus{plan: {UID: uid, Status: state, Reason: reason, Phases: []kudo.PhaseStatus{{Name: "main", Steps: []kudo.StepStatus{step}}}}}
		i.Status.History = append([]kudo.Run{{Plan: plan, UID: uid, Status: state, Reason: reason}}, i.Status.History...)
	}
}

func ready(reason, message string) edit {
	return func(i *kudo.Instance) {
		i.Status.Conditions = []metav1.Condition{{Type: kudo.ConditionReady, Reason: reason, Message: message}}
	}
}

func unobserved(i *kudo.Instance) { i.Generation++ }
func suspended(i *kudo.Instance)  { i.Spec.Suspend = true }
func deleting(i *kudo.Instance) {
	i.DeletionTimestamp, i.Finalizers = new(metav1.Now()), []string{kudo.CleanupFinalizer}
}

func summarize(v verdict) string {
	switch {
	case v.err != nil:
		return "failed: " + v.err.Error()
	case v.done:
		return "done"
	}
	return "waiting: " + strings.Join(v.notes, "; ")
}

func TestJudges(t *testing.T) {
	const complete, fatal, going = kudo.ExecutionComplete, kudo.ExecutionFatalError, kudo.ExecutionInProgress
	hint := func(verb string, flags ...string) string { return strings.Join(append([]string{verb}, flags...), " ") }
	mine := kudo.PlanExecution{PlanName: "deploy", UID: "mine"}
	run, cancel, deletion := followRun(mine, hint), followCancel(mine, hint), followDeletion(hint)
	earlier := ran("deploy", "earlier", complete, "")
	unadmitted := func() judge {
		return followEdit(cluster.Change{Before: fakecluster.Instance(earlier), After: fakecluster.Instance()}, hint)
	}
	state := fakecluster.Instance

	tests := []struct {
		name     string
		judge    judge
		instance *kudo.Instance
		want     string
	}{
		{"the run completes", run, state(ran("deploy", "mine", complete, "")), "done"},
		{"an earlier success does not count", run, state(scheduled("mine"), unobserved, earlier), "waiting: "},
		{"the run has left the spec but is not in status yet", run, state(unobserved, earlier), "waiting: "},
		{"a later success does not count", run, state(ran("deploy", "mine", fatal, kudo.ReasonSuperseded), ran("deploy", "later", complete, "")), "failed: a later edit superseded"},
		{"a later failure does not count", run, state(ran("deploy", "mine", complete, ""), ran("deploy", "later", fatal, "")), "done"},
		{"replaced before it started", run, state(scheduled("later"), earlier), "failed: a later edit replaced"},
		{"the run fails", run, state(ran("deploy", "mine", fatal, "")), "failed: plan deploy failed at step main/app: it says why\nTo resume at the failed step: plan retry --name deploy"},
		{"the run is cancelled", run, state(ran("deploy", "mine", fatal, kudo.ReasonCancelled)), "failed: plan deploy was cancelled"},
		{"the run is held", run, state(scheduled("mine"), suspended, ran("deploy", "mine", going, "")), "waiting: The Instance is suspended. To go on: resume"},
		{"the Instance goes", run, nil, "failed: the Instance was deleted"},

		{"a cancelled run ends", cancel, state(ran("deploy", "mine", fatal, kudo.ReasonCancelled)), "done"},
		{"a cancelled run goes on", cancel, state(scheduled("mine"), ran("deploy", "mine", going, "")), "waiting: "},

		{"no webhook: a new run completes", unadmitted(), state(earlier, ran("update", "new", complete, "")), "done"},
		{"no webhook: a new run fails", unadmitted(), state(earlier, ran("update", "new", fatal, "")), "failed: plan update failed"},
		{"no webhook: no run is needed", unadmitted(), state(earlier), "done"},
		{"no webhook: not seen yet", unadmitted(), state(earlier, func(i *kudo.Instance) { i.Status.ObservedGeneration = 0 }), "waiting: "},
		{"no webhook: refused", unadmitted(), state(earlier, ready(kudo.ReasonEditRefused, "not so")), "failed: the controller refused the Instance: not so"},

		{"deleted", deletion, nil, "done"},
		{"teardown is held", deletion, state(deleting, ready(kudo.ReasonDeleting, "a claim is in use")), "waiting: Deleting: a claim is in use"},
		{"cleanup fails", deletion, state(deleting, ran("cleanup", "c", fatal, "")), "failed: plan cleanup failed"},
		{"cleanup is retried", deletion, state(deleting, ran("cleanup", "c", fatal, ""), scheduled("again")), "waiting: "},
		{"the controller skips cleanup", deletion, state(deleting, ran("cleanup", "c", fatal, kudo.ReasonSkipped)), "waiting: "},
		{"the user skips cleanup", deletion, state(deleting, ran("cleanup", "c", fatal, ""), func(i *kudo.Instance) {
			i.Annotations = map[string]string{kudo.SkipCleanupAnnotation: "true"}
		}), "waiting: "},
	}
	for _, test := range tests {
		if got := summarize(test.judge(test.instance)); !strings.HasPrefix(got, test.want) {
			t.Errorf("%s: got %q, want %q", test.name, got, test.want)
		}
	}
}
