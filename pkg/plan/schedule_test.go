package plan

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	kudo "planwright.dev/planwright/pkg/apis/kudo/v1beta1"
)

// scheduleCase is an edit and its outcome. With no outcome named, the stored run must stay as it is.
type scheduleCase struct {
	name         string
	stored, edit change
	unadmitted   bool

	want       *kudo.PlanExecution
	parameters map[string]string
	warning    string
	// refusal and forNow are parts of the message of a permanent or a temporary refusal.
	refusal, forNow string
}

func starts(plan string, trigger kudo.Trigger) *kudo.PlanExecution {
	return &kudo.PlanExecution{PlanName: plan, UID: assignedUID, Trigger: trigger}
}

func (c *scheduleCase) check(t *testing.T, e Edit) {
	t.Helper()
	got, err := Schedule(e)
	if want := c.refusal + c.forNow; want != "" {
		refusal, ok := errors.AsType[*Refusal](err)
		if !ok || !strings.Contains(refusal.Message, want) || refusal.Temporary != (c.forNow != "") {
			t.Fatalf("got %#v, want a refusal (temporary: %t) with %q", err, c.forNow != "", want)
		}
		return
	}
	if err != nil {
		t.Fatalf("refused: %v", err)
	}
	var stored kudo.PlanExecution
	if e.Old != nil {
		stored = e.Old.Spec.PlanExecution
	}
	want := stored
	if c.want != nil {
		want = *c.want
	}
	if diff := cmp.Diff(want, got.Spec.PlanExecution); diff != "" {
		t.Errorf("planExecution (-want +got):\n%s", diff)
	}
	if started := want.UID != "" && want.UID != stored.UID; got.Started != started {
		t.Errorf("Started = %t, want %t", got.Started, started)
	}
	if diff := cmp.Diff(c.parameters, got.Spec.Parameters, cmpopts.EquateEmpty()); c.parameters != nil && diff != "" {
		t.Errorf("parameters (-want +got):\n%s", diff)
	}
	warned := slices.ContainsFunc(got.Warnings, func(w string) bool { return strings.Contains(w, c.warning) })
	if warned != (c.warning != "") {
		t.Errorf("warnings are %q, want %q", got.Warnings, c.warning)
	}
}

func checkUpdates(t *testing.T, cases []scheduleCase) {
	t.Helper()
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			old := installedInstance(c.stored)
			updated := old.DeepCopy()
			changes(c.edit)(updated)
			e := editOf(old, updated)
			e.Unadmitted = c.unadmitted
			c.check(t, e)
		})
	}
}

func TestScheduleCreate(t *testing.T) {
	install := starts("deploy", kudo.TriggerInstall)
	for _, c := range []scheduleCase{
		{name: "pins an immutable default", want: install, parameters: map[string]string{"FORMAT": "2.2"}},
		{name: "keeps a chosen immutable value", edit: withValue("FORMAT", "1"), want: install, parameters: map[string]string{"FORMAT": "1"}},
		{name: "an export taken during a restore", edit: whileRunning("restore"), want: install, warning: `not "restore"`},
		{name: "drops a cancel and approvals", edit: changes(cancelling, approving("main/gate", "boss")), want: install},
		{name: "an undeclared value", edit: withValue("plain", "x"), want: install, warning: `spell it "PLAIN"`},
		{name: "an undeclared reference", edit: withSecret("NOPE", "s"), refusal: "not declared"},
		{name: "no version", edit: withVersion(""), refusal: "name is empty"},
		{name: "a missing version", edit: withVersion("v9"), refusal: `"v9" does not exist in namespace "shop"`},
		{name: "no deploy plan", edit: withVersion("no-deploy"), refusal: "needs a plan named deploy"},
		{name: "a required value is missing", edit: withVersion("required"), refusal: `"NEEDED" is required`},
		{name: "a required value is empty", edit: changes(withVersion("required"), withValue("NEEDED", "")), refusal: `"NEEDED" is required`},
		{name: "a required value from a Secret", edit: changes(withVersion("required"), withSecret("NEEDED", "s"), withAccount("sa")), want: install},
		{name: "a reference without an account", edit: withSecret("KEY", "s"), want: install, warning: "runs no plan by itself"},
		{name: "a value and a reference", edit: changes(withSecret("KEY", "s"), withValue("KEY", "x")), refusal: "in both"},
		{name: "an immutable reference", edit: withSecret("FORMAT", "s"), refusal: "is immutable"},
		{name: "a reference without a name", edit: withSecret("KEY", ""), refusal: "a name and a key"},
		{name: "a reference to nothing", refusal: "exactly one of",
			edit: func(i *kudo.Instance) { i.Spec.ParametersFrom = []kudo.ParameterSource{{Name: "KEY"}} }},
		{name: "every fault at once", edit: changes(withValue("COUNT", "x"), withSecret("FORMAT", "s")), refusal: `Also, parameter "COUNT"`},
		{name: "a schedule", edit: changes(withSchedule("backup", "@daily"), withAccount("sa")), want: install},
		{name: "a schedule without an account", edit: withSchedule("backup", "@daily"), refusal: "set spec.serviceAccountName"},
	} {
		t.Run(c.name, func(t *testing.T) { c.check(t, editOf(nil, newInstance(c.edit))) })
	}
}

func TestScheduleParameters(t *testing.T) {
	runs := func(plan string) *kudo.PlanExecution { return starts(plan, kudo.TriggerParameters) }
	checkUpdates(t, []scheduleCase{
		{name: "no change"},
		{name: "suspending during a run", stored: whileRunning("backup"), edit: func(i *kudo.Instance) { i.Spec.Suspend = true }},
		{name: "suspending without a version", stored: withVersion("gone"), edit: func(i *kudo.Instance) { i.Spec.Suspend = true }},
		{name: "no trigger", edit: withValue("PLAIN", "b"), want: runs("update")},
		{name: "no trigger and no update plan", stored: withVersion("only-deploy"), edit: withValue("PLAIN", "b"), want: runs("deploy")},
		{name: "a trigger", edit: withValue("COUNT", "3"), want: runs("scale")},
		{name: "a removal", stored: withValue("COUNT", "3"), edit: withoutValue("COUNT"), want: runs("scale")},
		{name: "an empty value", edit: withValue("PLAIN", ""), want: runs("update")},
		{name: "another Secret", stored: changes(withSecret("KEY", "a"), withAccount("sa")), edit: withSecret("KEY", "b"), want: runs("rotate")},
		{name: "a trigger beside none", edit: changes(withValue("COUNT", "3"), withValue("PLAIN", "b")), want: runs("scale"), warning: `own plan "update"`},
		{name: "two triggers", edit: changes(withValue("COUNT", "3"), withValue("KEY", "k")), refusal: "one after the other"},
		{name: "a trigger that is missing", stored: withVersion("only-deploy"), edit: withValue("BROKEN", "x"), refusal: "does not have"},
		{name: "cleanup as a trigger", stored: withVersion("cleanup-triggers"), edit: withValue("PLAIN", "x"), refusal: "only runs when"},
		{name: "a wrong type", edit: withValue("COUNT", "many"), refusal: "64-bit integer"},
		{name: "an old fault blocks nothing", stored: withValue("COUNT", "many"), edit: withValue("PLAIN", "b"), want: runs("update")},
		{name: "adding an undeclared value", edit: withValue("NOPE", "x"), refusal: "not declared"},
		{name: "removing an undeclared value", stored: withValue("NOPE", "x"), edit: withoutValue("NOPE"), parameters: map[string]string{"FORMAT": "2.2"}},
		{name: "changing an immutable value", edit: withValue("FORMAT", "3"), refusal: "is immutable"},
		{name: "omitting an immutable value", edit: withoutValue("FORMAT"), parameters: map[string]string{"FORMAT": "2.2"}},
		{name: "spelling out an immutable default", stored: withoutValue("FORMAT"), edit: withValue("FORMAT", "2.2")},
		{name: "the same plan restarts", stored: whileRunning("scale"), edit: withValue("COUNT", "3"), want: runs("scale")},
		{name: "a restart inherits nothing", stored: changes(whileRunning("scale"), cancelling), edit: withValue("COUNT", "3"), want: runs("scale")},
		{name: "another plan is running", stored: whileRunning("backup"), edit: withValue("COUNT", "3"), forNow: `while plan "backup"`},
		{name: "with a direct trigger", edit: changes(withValue("COUNT", "3"), requesting("backup", clientUID)), refusal: "one after the other"},
		{name: "the version is gone", stored: withVersion("gone"), edit: withValue("PLAIN", "b"), refusal: "does not exist"},
		{name: "while deleting", stored: beingDeleted, edit: withValue("PLAIN", "b"), refusal: "being deleted"},
		{name: "a replace while deleting without a version", stored: changes(beingDeleted, withVersion("gone")), edit: withoutValue("FORMAT"),
			parameters: map[string]string{"FORMAT": "2.2"}},
	})
}

func TestScheduleUpgrade(t *testing.T) {
	runs := func(plan string) *kudo.PlanExecution { return starts(plan, kudo.TriggerUpgrade) }
	toV2 := withVersion("v2")
	checkUpdates(t, []scheduleCase{
		{name: "keeps an immutable value whose default changed", edit: toV2, want: runs("upgrade"), parameters: map[string]string{"FORMAT": "2.2"}},
		{name: "keeps it when it is omitted", edit: changes(toV2, withoutValue("FORMAT")), want: runs("upgrade"), parameters: map[string]string{"FORMAT": "2.2"}},
		{name: "keeps a default that was never pinned", stored: withoutValue("FORMAT"), edit: toV2, want: runs("upgrade"), parameters: map[string]string{"FORMAT": "2.2"}},
		{name: "cannot change it", edit: changes(toV2, withValue("FORMAT", "2.3")), refusal: "is immutable"},
		{name: "without an upgrade plan", stored: toV2, edit: withVersion("v1"), want: runs("update")},
		{name: "with only deploy", stored: withoutValue("FORMAT"), edit: withVersion("only-deploy"), want: runs("deploy")},
		{name: "spelling out the namespace is none", edit: func(i *kudo.Instance) { i.Spec.OperatorVersion.Namespace = "shop" }},
		{name: "with a plain value", edit: changes(toV2, withValue("PLAIN", "b")), want: runs("upgrade")},
		{name: "with a value that has a trigger", edit: changes(toV2, withValue("COUNT", "3")), want: runs("upgrade"), warning: `own plan "scale"`},
		{name: "drops what was removed", stored: withValue("OLD", "x"), edit: toV2, want: runs("upgrade"), parameters: map[string]string{"FORMAT": "2.2"}, warning: "dropped"},
		{name: "cannot set what was removed", edit: changes(toV2, withValue("OLD", "x")), refusal: "not declared"},
		{name: "a value in effect becomes immutable", edit: withVersion("plain-is-fixed"), want: runs("deploy"), parameters: map[string]string{"PLAIN": "a"}, warning: "dropped"},
		{name: "the last chance to choose it", stored: withoutValue("FORMAT"), edit: changes(withVersion("plain-is-fixed"), withValue("PLAIN", "z")), want: runs("deploy")},
		{name: "a new immutable parameter", edit: withVersion("new-immutable"), refusal: "-p SHARDS=VALUE"},
		{name: "a new required parameter", edit: withVersion("required"), refusal: "is required"},
		{name: "from a version that is gone", stored: withVersion("gone"), edit: toV2, want: runs("upgrade")},
		{name: "to a version that is missing", edit: withVersion("v9"), refusal: "does not exist"},
		{name: "loses a scheduled plan", stored: changes(withSchedule("restore", "@daily"), withAccount("sa")), edit: toV2, refusal: "spec.schedules[0]"},
		{name: "with a direct trigger", edit: changes(toV2, requesting("backup", clientUID)), refusal: "one after the other"},
		{name: "during a run", stored: whileRunning("deploy"), edit: toV2, forNow: "cannot upgrade"},
		{name: "while deleting", stored: beingDeleted, edit: toV2, refusal: "being deleted"},
	})
}

func TestScheduleRequests(t *testing.T) {
	asked := func(plan string) *kudo.PlanExecution {
		return &kudo.PlanExecution{PlanName: plan, UID: clientUID, Trigger: kudo.TriggerManual}
	}
	steered := func(plan string, c change) *kudo.PlanExecution {
		return &newInstance(whileRunning(plan), c).Spec.PlanExecution
	}
	retried := func(plan string) *kudo.PlanExecution {
		return &kudo.PlanExecution{PlanName: plan, UID: clientUID, Trigger: kudo.TriggerRetry, RetryOf: endedUID}
	}
	failed := afterRun("backup", endedUID, kudo.ExecutionFatalError)
	checkUpdates(t, []scheduleCase{
		{name: "trigger by name", edit: requesting("backup", ""), want: starts("backup", kudo.TriggerManual)},
		{name: "trigger with a UUID", edit: requesting("backup", clientUID), want: asked("backup")},
		{name: "trigger with another uid", edit: requesting("backup", "Not A Label"), want: starts("backup", kudo.TriggerManual)},
		{name: "trigger cannot claim to be a schedule", edit: withExecution(kudo.PlanExecution{PlanName: "backup", Trigger: kudo.TriggerSchedule}), want: starts("backup", kudo.TriggerManual)},
		{name: "trigger cannot bring its approval", edit: changes(requesting("restore", clientUID), approving("main/gate", "")), refusal: "no plan is scheduled"},
		{name: "trigger sent twice", stored: whileRunning("backup"), edit: requesting("backup", runningUID)},
		{name: "trigger of a run that is over", stored: failed, edit: requesting("backup", endedUID), warning: "is over"},
		{name: "trigger an unknown plan", edit: requesting("nope", ""), refusal: `choose one of "backup"`},
		{name: "trigger cleanup", edit: requesting("cleanup", ""), refusal: "uninstall"},
		{name: "trigger without a version", stored: withVersion("gone"), edit: requesting("backup", ""), refusal: "does not exist"},
		{name: "trigger the running plan", stored: whileRunning("backup"), edit: requesting("backup", clientUID), want: asked("backup")},
		{name: "trigger another plan", stored: whileRunning("backup"), edit: requesting("restore", clientUID), forNow: `start plan "restore"`},
		{name: "trigger while deleting", stored: beingDeleted, edit: requesting("backup", ""), refusal: "being deleted"},
		{name: "an old export is applied", edit: withExecution(kudo.PlanExecution{PlanName: "deploy", UID: clientUID, Trigger: kudo.TriggerInstall}), warning: "ignored"},
		{name: "the run is omitted", stored: changes(whileRunning("restore"), cancelling, approving("main/gate", "bob")), edit: withExecution(kudo.PlanExecution{})},
		{name: "the name is blanked", stored: whileRunning("backup"), edit: requesting("", runningUID), forNow: "cannot blank"},
		{name: "a status is sent", stored: whileRunning("backup"), edit: func(i *kudo.Instance) { i.Spec.PlanExecution.Status = kudo.ExecutionComplete }},

		{name: "cancel", stored: whileRunning("backup"), edit: cancelling, want: steered("backup", cancelling)},
		{name: "cancel without a version", stored: changes(whileRunning("backup"), withVersion("gone")), edit: cancelling, want: steered("backup", cancelling)},
		{name: "cancel nothing", edit: cancelling, refusal: "no plan is scheduled"},
		{name: "cancel an earlier run", stored: whileRunning("backup"), edit: changes(requesting("backup", endedUID), cancelling), refusal: "not the scheduled one"},
		{name: "cancel with a value", stored: whileRunning("scale"), edit: changes(cancelling, withValue("COUNT", "3")), refusal: "one after the other"},
		{name: "undo a cancel", stored: changes(whileRunning("backup"), cancelling), edit: whileRunning("backup"), forNow: "cannot be undone"},

		{name: "approve records who", stored: whileRunning("restore"), edit: approving("main/gate", "boss"), want: steered("restore", approving("main/gate", "alice"))},
		{name: "approve twice", stored: changes(whileRunning("restore"), approving("main/gate", "bob")), edit: approving("main/gate", "")},
		{name: "rewrite who approved", stored: changes(whileRunning("restore"), approving("main/gate", "bob")), edit: changes(whileRunning("restore"), approving("main/gate", "boss"))},
		{name: "approve an unknown step", stored: whileRunning("restore"), edit: approving("gate", ""), refusal: `choose one of "main/gate"`},
		{name: "approve a plan without gates", stored: whileRunning("backup"), edit: approving("main/gate", ""), refusal: "no step"},

		{name: "retry", stored: failed, edit: retrying("backup", endedUID), want: retried("backup")},
		{name: "retry after an unrelated run", stored: changes(failed, afterRun("restore", "later", kudo.ExecutionComplete)), edit: retrying("backup", endedUID), want: retried("backup")},
		{name: "retry after a change", stored: changes(failed, afterRun("scale", "later", kudo.ExecutionComplete, "COUNT")), edit: retrying("backup", endedUID), refusal: "have changed"},
		{name: "retry a success", stored: afterRun("backup", endedUID, kudo.ExecutionComplete), edit: retrying("backup", endedUID), refusal: "did not fail"},
		{name: "retry before the status", stored: afterRun("backup", endedUID, kudo.ExecutionInProgress), edit: retrying("backup", endedUID), forNow: "not ended yet"},
		{name: "retry an older run", stored: failed, edit: retrying("backup", "older"), refusal: "not the latest"},
		{name: "retry during a run", stored: changes(failed, whileRunning("backup")), edit: retrying("backup", endedUID), forNow: "while plan"},
		{name: "retry without a plan", stored: failed, edit: retrying("", endedUID), refusal: "needs planName"},
		{name: "retry a failed cleanup", stored: changes(beingDeleted, afterRun("cleanup", endedUID, kudo.ExecutionFatalError)), edit: retrying("cleanup", endedUID), want: retried("cleanup")},
		{name: "cleanup that has not failed", stored: beingDeleted, edit: requesting("cleanup", ""), refusal: "once it has failed"},
	})
}

func TestScheduleSchedules(t *testing.T) {
	account := withAccount("sa")
	checkUpdates(t, []scheduleCase{
		{name: "adding one runs nothing", stored: changes(account, whileRunning("backup")), edit: withSchedule("backup", "0 3 * * *")},
		{name: "an unknown plan", stored: account, edit: withSchedule("nope", "@daily"), refusal: "does not exist"},
		{name: "cleanup", stored: account, edit: withSchedule("cleanup", "@daily"), refusal: "only runs when"},
		{name: "a bad expression", stored: account, edit: withSchedule("backup", "daily"), refusal: "five fields"},
		{name: "losing the account", stored: changes(account, withSchedule("backup", "@daily")), edit: withAccount(""), refusal: "needs an identity"},
	})
}

func TestScheduleAfterUnadmittedWrites(t *testing.T) {
	stamped := func(i *kudo.Instance) { i.Annotations = Marks{Hash: MutationHash(i)}.Annotations() }
	neverRan := func(i *kudo.Instance) { i.Status = kudo.InstanceStatus{} }
	cases := []scheduleCase{
		{name: "a takeover reruns nothing"},
		{name: "an Instance that never ran is installed", stored: neverRan, want: starts("deploy", kudo.TriggerInstall)},
		{name: "a run that has begun goes on", stored: changes(requesting("restore", runningUID), afterRun("restore", runningUID, kudo.ExecutionInProgress))},
		{name: "a run that applies an edit goes on", stored: requesting("update", runningUID)},
		{name: "another run is dropped", stored: requesting("restore", runningUID), want: &kudo.PlanExecution{}, warning: "will not run"},
		{name: "a run that is over is dropped", stored: changes(requesting("update", endedUID), afterRun("update", endedUID, kudo.ExecutionComplete)), want: &kudo.PlanExecution{}},
		{name: "approvals are dropped", want: &kudo.PlanExecution{PlanName: "restore", UID: runningUID},
			stored: changes(requesting("restore", runningUID), approving("main/gate", "boss"), afterRun("restore", runningUID, kudo.ExecutionInProgress))},
		{name: "a missed value is applied", stored: changes(stamped, withValue("PLAIN", "b")), want: starts("update", kudo.TriggerParameters), warning: "no webhook"},
		{name: "a missed upgrade is applied", stored: changes(stamped, withVersion("v2")), want: starts("upgrade", kudo.TriggerUpgrade), warning: "no webhook"},
		{name: "a missed fault is found", stored: changes(stamped, withValue("COUNT", "many")), refusal: "64-bit integer"},
	}
	for i := range cases {
		cases[i].unadmitted = true
	}
	checkUpdates(t, cases)
}
