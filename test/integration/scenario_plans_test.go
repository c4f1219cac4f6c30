package integration

import (
	"fmt"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"planwright.dev/planwright/internal/simulator"
	"planwright.dev/planwright/internal/testenv"
	kudo "planwright.dev/planwright/pkg/apis/kudo/v1beta1"
)

func scenarioWithBackup() *testenv.VersionBuilder {
	job := strings.Replace(testenv.Job("dump"), `["true"]`, `["dump", "{{ .Params.target }}"]`, 1)
	return scenarioApp("1.0.0", testenv.ConfigMap("config", "{{ .Params.value }}")).
		Parameter(kudo.Parameter{Name: "target", Default: new("a"), Trigger: "backup"}).
		Apply("dump", job).Apply("note", testenv.ConfigMap("note", "done")).Plan("backup", "dump", "note")
}

func TestScenarioRejectedChangeDoesNotDeadlock(t *testing.T) {
	t.Parallel()
	ns := env.Namespace(t).Simulate()
	scenarioInstall(ns, scenarioDatabase())
	set := ns.Get("apps/v1", "StatefulSet", "db")

	ns.WaitFailed(scenarioSet(ns, "mode", "ReadWriteMany"))
	scenarioSays(ns, kudo.ConditionReady, "volumeClaimTemplates")
	ns.WaitComplete(scenarioSet(ns, "mode", "ReadWriteOnce"))
	ns.WaitReady("db")
	scenarioEqual(t, "the StatefulSet's UID", ns.Get("apps/v1", "StatefulSet", "db").GetUID(), set.GetUID())
}

func TestScenarioNoTriggerIsLost(t *testing.T) {
	t.Parallel()
	ns := env.Namespace(t)
	scenarioInstall(ns, testenv.Version("app", "1.0.0").
		Parameter(kudo.Parameter{Name: "a", Default: new("0"), Trigger: "x"}).Parameter(kudo.Parameter{Name: "b", Default: new("0"), Trigger: "y"}).
		Apply("a", testenv.ConfigMap("a", "{{ .Params.a }}")).Apply("b", testenv.ConfigMap("b", "{{ .Params.b }}")).
		Plan("deploy", "a", "b").Plan("x", "a").Plan("y", "b"))
	if _, err := ns.TryPatch("db", `{"spec": {"parameters": {"a": "1", "b": "1"}}}`); err == nil || !strings.Contains(err.Error(), `"y"`) {
		t.Errorf("two triggers in one patch gave %v", err)
	}
	for round := range 5 {
		for _, name := range []string{"a", "b"} {
			testenv.Eventually(t, func() error {
				_, err := ns.TryPatch("db", fmt.Sprintf(`{"spec": {"parameters": {%q: "v%d"}}}`, name, round))
				if err != nil && !strings.Contains(err.Error(), "is scheduled or running") {
					t.Fatal(err)
				}
				return err
			})
		}
	}
	for _, run := range ns.WaitReady("db").Status.History {
		scenarioEqual(t, "a run of "+run.Plan, run.Status, kudo.ExecutionComplete)
	}
	for _, name := range []string{"a", "b"} {
		scenarioEqual(t, "the writes of "+name, len(ns.Requests(testenv.Filter{Resource: "configmaps", Name: name, Writes: true})), 6)
	}
}

func TestScenarioEachRunGetsItsOwnJob(t *testing.T) {
	t.Parallel()
	ns := env.Namespace(t).Simulate()
	scenarioInstall(ns, scenarioWithBackup())
	ns.WaitComplete(ns.Trigger("db", "backup"))
	ns.WaitComplete(ns.Trigger("db", "backup"))
	ns.Pods("dump", simulator.Hold)
	third := scenarioSet(ns, "target", "b")
	ns.WaitObject("batch/v1", "Job", "dump", scenarioHas("status.active", "1"))
	scenarioSays(ns, kudo.ConditionReady, "waiting for Job")
	ns.Pods("dump", simulator.Succeed)
	run := ns.WaitComplete(third).Status.History[0]
	scenarioEqual(t, "Job creations", scenarioCreations(ns, "dump"), 3)
	scenarioEqual(t, "the history entry", fmt.Sprint(run.Trigger, run.ChangedParameters), "Parameters[target]")
}

func TestScenarioFailedJobFailsThePlan(t *testing.T) {
	t.Parallel()
	for reason, outcome := range map[string]simulator.Outcome{"BackoffLimitExceeded": simulator.Fail, "DeadlineExceeded": simulator.Hold} {
		t.Run(reason, func(t *testing.T) {
			t.Parallel()
			ns := env.Namespace(t).Simulate()
			ns.Pods("dump", outcome)
			version := scenarioWithBackup()
			if outcome == simulator.Hold {
				version.Template("dump.yaml", strings.Replace(testenv.Job("dump"), "spec:\n", "spec:\n  activeDeadlineSeconds: 1\n", 1))
			}
			scenarioInstall(ns, version)
			ns.WaitFailed(ns.Trigger("db", "backup"))
			scenarioSays(ns, kudo.ConditionReady, reason)
			if ns.Get("v1", "ConfigMap", "note") != nil {
				t.Error("the step after the failed one ran")
			}
			ns.WaitComplete(ns.Trigger("db", "deploy"))
			ns.WaitReady("db")
		})
	}
}

func TestScenarioJobWithNoTimeToLiveIsSeenFirst(t *testing.T) {
	t.Parallel()
	ns := env.Namespace(t).Simulate()
	scenarioInstall(ns, scenarioApp("1.0.0", strings.Replace(testenv.Job("once"), "spec:\n", "spec:\n  ttlSecondsAfterFinished: 0\n", 1)))
	ns.WaitGone("batch/v1", "Job", "once")
	ns.Wait("db", "rid of the entry", func(i *kudo.Instance) bool { return len(i.Status.Inventory) == 0 })
	scenarioEqual(t, "Job creations", scenarioCreations(ns, "once"), 1)
}

func TestScenarioVanishedJobIsReported(t *testing.T) {
	t.Parallel()
	ns := env.Namespace(t)
	created := ns.CreateInstance("db", ns.CreateVersion(scenarioApp("1.0.0", testenv.Job("restore"))))
	scenarioSays(ns, kudo.ConditionReady, "waiting for Job")
	ns.Kubectl("delete", "job", "restore", "--wait=false")
	ns.WaitFailed(created)
	scenarioSays(ns, kudo.ConditionReady, "deleted before its result was seen")
	scenarioEqual(t, "Job creations", scenarioCreations(ns, "restore"), 1)
}

func TestScenarioFaultInTheLastPhaseCreatesNothing(t *testing.T) {
	t.Parallel()
	ns := env.Namespace(t)
	config := testenv.ConfigMap("config", "x")
	unknown := scenarioApp("1.0.0", config).Task("last", "Frobnicate", kudo.TaskSpec{}).Plan("deploy", "app", "last")
	_, err := ns.Kudo.KudoV1beta1().OperatorVersions(ns.Name).Create(t.Context(), unknown.OperatorVersion, metav1.CreateOptions{})
	if err == nil || !strings.Contains(err.Error(), `"last"`) {
		t.Errorf("an unknown task kind gave %v", err)
	}
	ns.WaitFailed(ns.CreateInstance("db", ns.CreateVersion(scenarioApp("2.0.0", config).Apply("last", `{{ fail "no" }}`).Plan("deploy", "app", "last"))))
	if ns.Get("v1", "ConfigMap", "config") != nil {
		t.Error("the first step ran")
	}
}

func TestScenarioDeclaredHealthGatesTheNextStep(t *testing.T) {
	t.Parallel()
	ns := env.Namespace(t)
	crd, api := scenarioCRD(ns)
	widget := scenarioAnnotated("apiVersion: "+api+"\nkind: Widget\nmetadata:\n  name: w\n",
		"ready-when", `self.status.conditions.exists(c, c.type == "Ready" && c.status == "True")`)
	// The CRD and an object of its kind come in one task.
	created := ns.CreateInstance("db", ns.CreateVersion(scenarioApp("1.0.0", widget, crd).Apply("next", testenv.ConfigMap("next", "x")).Plan("deploy", "app", "next")))
	scenarioSays(ns, kudo.ConditionReady, "waiting for Widget")
	for _, status := range []string{"False", "True"} {
		if ns.Get("v1", "ConfigMap", "next") != nil {
			t.Fatal("the next step started before Ready was True")
		}
		ns.Kubectl("patch", "widgets."+ns.Name+".example.com", "w", "--type=merge", "-p", `{"status": {"conditions": [{"type": "Ready", "status": "`+status+`"}]}}`)
	}
	ns.WaitComplete(created)
}

func TestScenarioWaitingStepNamesThePodsTrouble(t *testing.T) {
	t.Parallel()
	ns := env.Namespace(t).Simulate()
	ns.Pods("web", simulator.ImagePullBackOff)
	version := scenarioApp("1.0.0", testenv.Deployment("web"))
	created := ns.CreateInstance("db", ns.CreateVersion(version))
	scenarioSays(ns, kudo.ConditionReady, "Deployment", "ImagePullBackOff")
	ns.Pods("web", simulator.Succeed)
	ns.WaitComplete(created)
	ns.Pods("web", simulator.Fail)
	ns.WaitCondition("db", kudo.ConditionReady, metav1.ConditionFalse, kudo.ReasonResourceNotReady)
	scenarioSays(ns, kudo.ConditionReady, "CrashLoopBackOff")
}

func TestScenarioOnlyAMountedValueRestartsPods(t *testing.T) {
	t.Parallel()
	ns := env.Namespace(t).Simulate()
	template := func() string { return scenarioField(ns.Get("apps/v1", "StatefulSet", "db"), "spec.template") }
	scenarioInstall(ns, scenarioDatabase(), testenv.WithParam("replicas", "3"))
	before := template()
	ns.WaitComplete(scenarioSet(ns, "replicas", "5"))
	scenarioEqual(t, "the pod template after scaling", template(), before)
	ns.WaitComplete(scenarioSet(ns, "value", "two"))
	if template() == before {
		t.Error("the pod template did not change with its ConfigMap")
	}
	scenarioEqual(t, "the StatefulSet's generation", ns.Get("apps/v1", "StatefulSet", "db").GetGeneration(), 3)
}

func TestScenarioImmutableDefaultStays(t *testing.T) {
	t.Parallel()
	ns := env.Namespace(t)
	version := func(version, format string) *testenv.VersionBuilder {
		return scenarioApp(version, testenv.ConfigMap("{{ .Name }}", "{{ .Params.format }}")).
			Parameter(kudo.Parameter{Name: "format", Default: &format, Immutable: new(true)})
	}
	scenarioInstall(ns, version("1.0.0", "2.2"))
	ns.WaitComplete(scenarioUpgrade(ns, version("2.0.0", "2.3")))
	ns.WaitComplete(ns.CreateInstance("new", "app-2.0.0"))
	scenarioEqual(t, "the old Instance's value", scenarioField(ns.Get("v1", "ConfigMap", "db"), "data.value"), "2.2")
	scenarioEqual(t, "the new Instance's value", scenarioField(ns.Get("v1", "ConfigMap", "new"), "data.value"), "2.3")
}

func scenarioParent(version, child, parameters string) *testenv.VersionBuilder {
	return testenv.Version("parent", version).Template("child.yaml", parameters).Task("child", kudo.KudoOperatorTask, kudo.TaskSpec{
		KudoOperatorTaskSpec: kudo.KudoOperatorTaskSpec{Package: "app", OperatorVersion: child, ParameterFile: "child.yaml"},
	}).Plan("deploy", "child")
}

func TestScenarioChildChangesInOneWrite(t *testing.T) {
	t.Parallel()
	ns := env.Namespace(t).Simulate().Tenant("alice")
	ns.CreateVersion(scenarioApp("1.0.0", testenv.ConfigMap("config", "{{ .Params.value }}")))
	ns.CreateVersion(scenarioApp("2.0.0", testenv.ConfigMap("config", "{{ .Params.added }}"), testenv.Job("migrate")).
		Parameter(kudo.Parameter{Name: "added", Required: new(true)}))
	ns.CreateVersion(scenarioApp("3.0.0", `{{ fail "broken" }}`))
	scenarioInstall(ns, scenarioParent("1.0.0", "1.0.0", "value: from-parent"))

	ns.Pods("migrate", simulator.Hold)
	upgraded := scenarioUpgrade(ns, scenarioParent("2.0.0", "2.0.0", "added: new"))
	scenarioSays(ns, kudo.ConditionReady, "Instance", "Job")
	ns.Pods("migrate", simulator.Succeed)
	ns.WaitComplete(upgraded)
	child := ns.Instance("db-app")
	scenarioEqual(t, "the child's runs", len(child.Status.History), 2)
	scenarioEqual(t, "the child's parameters", fmt.Sprint(child.Spec.Parameters), "map[added:new]")
	scenarioEqual(t, "the child's requester", child.Spec.RequestedBy.Name, "alice@"+ns.Name)

	ns.WaitFailed(scenarioUpgrade(ns, scenarioParent("3.0.0", "3.0.0", "{}")))
	scenarioSays(ns, kudo.ConditionReady, "db-app", "broken")
	ns.DeleteInstance("db")
	ns.WaitGone(instanceAPI, "Instance", "db-app")
}

func TestScenarioRandomValueIsStableWithinARun(t *testing.T) {
	t.Parallel()
	ns := env.Namespace(t).Simulate()
	ns.Pods("web", simulator.Hold)
	created := ns.CreateInstance("db", ns.CreateVersion(scenarioApp("1.0.0", testenv.ConfigMap("config", "{{ randAlphaNum 20 }}"), testenv.Deployment("web"))))
	scenarioSays(ns, kudo.ConditionReady, "waiting for Deployment")
	ns.Pods("web", simulator.Succeed)
	ns.WaitComplete(created)
	scenarioEqual(t, "writes of the ConfigMap", len(ns.Requests(testenv.Filter{Resource: "configmaps", Writes: true})), 1)
}

func TestScenarioLongestInstanceName(t *testing.T) {
	t.Parallel()
	ns := env.Namespace(t).Simulate()
	name := strings.Repeat("n", 253)
	version := scenarioApp("1.0.0", testenv.ConfigMap("config", `{{ once "password" (randAlphaNum 8) }}`), testenv.Deployment("web"), scenarioRole)
	ns.WaitComplete(ns.CreateInstance(name, ns.CreateVersion(version)))
	ns.Kubectl("delete", "configmap", "config")
	ns.WaitObject("v1", "ConfigMap", "config")
	ns.DeleteInstance(name)
	ns.WaitGone(rbacAPI, "ClusterRole", ns.Name)
}

func TestScenarioRenderLargerThanOneSecret(t *testing.T) {
	t.Parallel()
	ns := env.Namespace(t)
	scenarioInstall(ns, scenarioApp("1.0.0", "{{ range until 4 }}\n---\n"+testenv.ConfigMap("part-{{ . }}", "{{ randBytes 400000 }}")+"{{ end }}"))
	want := scenarioField(ns.Get("v1", "ConfigMap", "part-3"), "data.value")
	ns.Kubectl("delete", "configmap", "part-3")
	ns.WaitObject("v1", "ConfigMap", "part-3", scenarioHas("data.value", want))
	if parts := ns.Kubectl("get", "secrets", "-o", "name", "-l", "planwright.dev/record"); strings.Count(parts, "\n") < 2 {
		t.Errorf("the record is not split:\n%s", parts)
	}
}
