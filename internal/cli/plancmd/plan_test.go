package plancmd

import (
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	clienttesting "k8s.io/client-go/testing"

	"planwright.dev/planwright/internal/cli/fakecluster"
	kudo "planwright.dev/planwright/pkg/apis/kudo/v1beta1"
)

// ran adds a run, the newest, to an Instance.
func ran(plan string, uid types.UID, state kudo.ExecutionStatus, steps ...kudo.StepStatus) func(*kudo.Instance) {
	return func(i *kudo.Instance) {
		if i.Status.PlanStatus == nil {
			i.Status.PlanStatus = map[string]kudo.PlanStatus{}
		}
		i.Status.PlanStatus[plan] = kudo.PlanStatus{Name: plan, UID: uid, Status: state, Phases: []kudo.PhaseStatus{{Name: "main", Status: state, Steps: steps}}}
		i.Status.History = append([]kudo.Run{{Plan: plan, UID: uid, Status: state}}, i.Status.History...)
		if !state.IsTerminal() {
			i.Spec.PlanExecution = kudo.PlanExecution{PlanName: plan, UID: uid}
		}
	}
}

func gate(name string) kudo.StepStatus {
	return kudo.StepStatus{Name: name, Status: kudo.ExecutionPending, AwaitingApproval: true}
}

func jobWithPod(name, run string) []runtime.Object {
	selected := map[string]string{"job": name}
	return []runtime.Object{
		&batchv1.Job{
			ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: name, Labels: map[string]string{kudo.InstanceLabel: "db"}, Annotations: map[string]string{kudo.PlanUIDAnnotation: run}},
			Spec:       batchv1.JobSpec{Selector: &metav1.LabelSelector{MatchLabels: selected}},
		},
		&corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: name + "-x", Labels: selected},
			Status:     corev1.PodStatus{ContainerStatuses: []corev1.ContainerStatus{{Name: "main", State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{}}}}},
		},
	}
}

func TestVerbs(t *testing.T) {
	type expect = fakecluster.Expect
	idle := fakecluster.Instance(ran("deploy", "aa11", kudo.ExecutionComplete), ran("backup", "ab22", kudo.ExecutionComplete))
	gated := fakecluster.Instance(ran("upgrade", "cc33", kudo.ExecutionInProgress, gate("switch")))
	twoGates := fakecluster.Instance(ran("upgrade", "cc33", kudo.ExecutionInProgress, gate("east"), gate("west")))
	failed := fakecluster.Instance(ran("deploy", "dd44", kudo.ExecutionFatalError, kudo.StepStatus{Name: "app", Status: kudo.ExecutionFatalError, Message: "Job app failed"}))
	steered := func(change string) []string {
		return []string{`patch instances db {"spec":{"planExecution":` + change + `}}`}
	}

	tests := []struct {
		command  string
		instance *kudo.Instance
		want     expect
	}{
		{"cancel", gated, expect{Writes: steered(`{"cancel":true}`)}},
		{"cancel", idle, expect{Err: "no plan of instance db is running"}},
		{"approve", gated, expect{Writes: steered(`{"approvals":[{"step":"main/switch"}]}`)}},
		{"approve --step west", twoGates, expect{Writes: steered(`{"approvals":[{"step":"main/west"}]}`)}},
		{"approve --step later/step", gated, expect{Writes: steered(`{"approvals":[{"step":"later/step"}]}`)}},
		{"approve", twoGates, expect{Err: "pick one with --step: main/east, main/west"}},
		{"approve", idle, expect{Err: "waits for approval"}},
		{"trigger", idle, expect{Err: "instance db has: backup, deploy"}},
		{"retry", idle, expect{Err: "no failed run"}},
		{"status", gated, expect{Out: "└── Plan upgrade [IN_PROGRESS]\n    └── Phase main [IN_PROGRESS]\n        └── Step switch [PENDING] (waiting for approval)\n"}},
		{"status -o json", idle, expect{Out: `"observedGeneration": 1`}},
		{"status --wait", idle, expect{Out: "Plan backup [COMPLETE]"}},
		{"status --wait", failed, expect{Err: "plan deploy failed at step main/app: Job app failed"}},
		{"status --wait --wait-time 1ms", gated, expect{Err: "gave up waiting after 1ms"}},
		{"history -o json", fakecluster.Instance(), expect{Out: "[]\n"}},
		{"logs", idle, expect{Out: "fake logs==> Job dump, pod dump-x, container main <==\n"}},
		{"logs --name deploy", idle, expect{Out: "fake logs==> Job migrate, pod migrate-x, container main <==\n"}},
		{"logs --run aa", idle, expect{Out: "Job migrate"}},
		{"logs --run a", idle, expect{Err: `"a" names 2 runs`}},
		{"logs", failed, expect{Err: "run dd44 of plan deploy has no Jobs"}},
	}
	for _, test := range tests {
		t.Run(test.command, func(t *testing.T) {
			w := fakecluster.New(t, append(append(jobWithPod("migrate", "aa11"), jobWithPod("dump", "ab22")...), test.instance)...)
			w.Check(w.Run(Commands, strings.Fields("plan "+test.command+" --instance db")...), test.want)
		})
	}
}

func TestStartingARun(t *testing.T) {
	for command, want := range map[string]kudo.PlanExecution{
		"trigger --name backup": {PlanName: "backup"},
		"retry":                 {PlanName: "restore", RetryOf: "2"},
		"retry --name deploy":   {PlanName: "deploy", RetryOf: "1"},
	} {
		w := fakecluster.New(t, fakecluster.Instance(ran("deploy", "1", kudo.ExecutionFatalError), ran("restore", "2", kudo.ExecutionFatalError), ran("backup", "3", kudo.ExecutionComplete)))
		if err := w.Run(Commands, strings.Fields("plan "+command+" --instance db")...); err != nil {
			t.Fatal(err)
		}
		stored, err := w.Kudo.KudoV1beta1().Instances(fakecluster.Namespace).Get(t.Context(), "db", metav1.GetOptions{})
		if err != nil {
			t.Fatal(err)
		}
		got := stored.Spec.PlanExecution
		if want.UID = got.UID; len(got.UID) != 36 || !cmp.Equal(got, want) {
			t.Errorf("%s stored %+v, want %+v with a new uid", command, got, want)
		}
	}
}

func TestCancelSparesALaterRun(t *testing.T) {
	w := fakecluster.New(t, fakecluster.Instance(ran("backup", "later", kudo.ExecutionInProgress)))
	first := true
	w.Kudo.PrependReactor("get", "instances", func(clienttesting.Action) (bool, runtime.Object, error) {
		defer func() { first = false }()
		return first, fakecluster.Instance(ran("backup", "meant", kudo.ExecutionInProgress)), nil
	})
	w.Fail("patch", "instances", apierrors.NewConflict(schema.GroupResource{}, "db", nil))
	w.Check(w.Run(Commands, "plan", "cancel", "--instance", "db"), fakecluster.Expect{Err: "has just ended"})
}

func TestHistoryRows(t *testing.T) {
	start := time.Date(2026, 3, 1, 12, 0, 0, 0, time.Local)
	got := historyRows([]kudo.Run{
		{Plan: "backup", UID: "0123456789", Status: kudo.ExecutionInProgress, OperatorVersion: "db-2", StartedAt: metav1.NewTime(start)},
		{
			Plan: "upgrade", UID: "abc", Status: kudo.ExecutionFatalError, Reason: kudo.ReasonCancelled, Trigger: kudo.TriggerUpgrade, RequestedBy: "alice",
			OperatorVersion: "db-2", ChangedParameters: []string{"A", "B"}, Approvals: []kudo.Approval{{Step: "main/switch", By: "bob"}},
			StartedAt: metav1.NewTime(start), FinishedAt: new(metav1.NewTime(start.Add(7 * time.Second))),
		},
	}, start.Add(time.Minute))
	started := start.Format(time.RFC3339)
	want := [][]string{
		{"RUN", "PLAN", "STATUS", "TRIGGER", "BY", "VERSION", "STARTED", "DURATION", "CHANGED", "APPROVED"},
		{"01234567", "backup", "IN_PROGRESS", "-", "-", "db-2", started, "60s", "-", "-"},
		{"abc", "upgrade", "FATAL_ERROR (Cancelled)", "Upgrade", "alice", "db-2", started, "7s", "A,B", "main/switch by bob"},
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}
