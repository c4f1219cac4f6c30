package integration

import (
	"fmt"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"planwright.dev/planwright/internal/simulator"
	"planwright.dev/planwright/internal/testenv"
	kudo "planwright.dev/planwright/pkg/apis/kudo/v1beta1"
)

func TestScenarioTimeoutStopsTheJobAndRunsOnFailure(t *testing.T) {
	t.Parallel()
	ns := env.Namespace(t).Simulate()
	ns.Pods("dump", simulator.Hold)
	scenarioInstall(ns, scenarioWithBackup().Plan("alert", "note").EditPlan("backup", func(p *kudo.Plan) { p.Timeout, p.OnFailure = "1s", "alert" }))
	ns.WaitFailed(ns.Trigger("db", "backup"))
	ns.WaitGone("batch/v1", "Job", "dump")
	history := ns.WaitCondition("db", kudo.ConditionReady, metav1.ConditionUnknown, kudo.ReasonPlanInFatalError).Status.History
	scenarioEqual(t, "the history", fmt.Sprint(history[0].Plan, history[0].Trigger, history[0].Status, history[1].Reason), "alertOnFailureCOMPLETETimedOut")
}

func TestScenarioScheduleRunsAsTheServiceAccount(t *testing.T) {
	t.Parallel()
	ns := env.Namespace(t).Simulate()
	scenarioInstall(ns, scenarioWithBackup(), scenarioAccount(ns), func(i *kudo.Instance) {
		i.Spec.Schedules = []kudo.Schedule{{Plan: "backup", Cron: "@every 2s", TimeZone: "Asia/Tokyo"}}
	})
	ns.Wait("db", "backed up twice", func(i *kudo.Instance) bool { return len(i.Status.History) > 3 })
	ns.Patch("db", `{"spec": {"schedules": null}}`)
	history := ns.WaitReady("db").Status.History
	for i, run := range history[:len(history)-1] {
		scenarioEqual(t, "a run", fmt.Sprint(run.Trigger, run.Status, run.RequestedBy), "ScheduleCOMPLETEsystem:serviceaccount:"+ns.Name+":runner")
		if run.StartedAt.Before(history[i+1].FinishedAt) {
			t.Errorf("runs overlap: %+v", history)
		}
	}
	scenarioEqual(t, "Job creations", scenarioCreations(ns, "dump"), len(history)-1)
}

func TestScenarioChangedSourceRunsItsPlan(t *testing.T) {
	t.Parallel()
	ns := env.Namespace(t)
	source := func(value string) {
		ns.Apply(`{apiVersion: v1, kind: Secret, metadata: {name: source}, stringData: {key: ` + value + `}}`)
	}
	version := scenarioApp("1.0.0", testenv.ConfigMap("config", "{{ .Params.value }}"))
	version.Spec.ConnectionString = "app://user:{{ .Params.value }}@{{ .Name }}"
	created := ns.CreateInstance("db", ns.CreateVersion(version), scenarioAccount(ns), func(i *kudo.Instance) {
		i.Spec.ParametersFrom = []kudo.ParameterSource{{Name: "value", SecretKeyRef: &kudo.KeyReference{Name: "source", Key: "key"}}}
	})
	scenarioSays(ns, kudo.ConditionReady, `"source" not found`)
	source("first-secret")
	ns.WaitComplete(created)

	source("second-secret")
	ns.WaitObject("v1", "ConfigMap", "config", scenarioHas("data.value", "second-secret"))
	instance := ns.WaitReady("db")
	run := instance.Status.History[0]
	scenarioEqual(t, "the run", fmt.Sprint(run.Trigger, run.ChangedParameters, len(instance.Status.History)), "ParametersFrom[value] 2")
	scenarioEqual(t, "connectionString", instance.Status.ConnectionString, "app://user:@db")
	if shown := ns.Kubectl("get", "instances,events", "-o", "yaml"); strings.Contains(shown, "-secret") {
		t.Errorf("a value shows:\n%s", shown)
	}
	for _, read := range ns.Requests(testenv.Filter{Verb: "get", Name: "source"}) {
		scenarioEqual(t, "the reader", read.As, "system:serviceaccount:"+ns.Name+":runner")
	}
}

func TestScenarioVolumesGrowUnderRunningPods(t *testing.T) {
	t.Parallel()
	ns := env.Namespace(t).Simulate()
	ns.Apply(`{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: $NAMESPACE}, provisioner: example.com/none, allowVolumeExpansion: true}`)
	// The template leaves the size to an autoscaler, so the new StatefulSet has to be given it.
	version := scenarioDatabase().Template("set.yaml", strings.Replace(scenarioStatefulSet, "  replicas: {{ .Params.replicas }}\n", "", 1))
	scenarioInstall(ns, version)
	ns.Kubectl("scale", "statefulset", "db", "--replicas=2")
	ns.WaitObject("apps/v1", "StatefulSet", "db", scenarioHas("status.readyReplicas", "2"))
	claims := map[string]*unstructured.Unstructured{}
	for _, name := range []string{"data-db-0", "data-db-1"} {
		claims[name] = ns.WaitObject("v1", "PersistentVolumeClaim", name, scenarioHas("status.phase", "Bound"))
	}
	pods := ns.Kubectl("get", "pods", "-o", "jsonpath={..metadata.uid}")

	ns.WaitFailed(scenarioSet(ns, "size", "500Mi"))
	scenarioSays(ns, kudo.ConditionReady, "cannot shrink")
	ns.WaitComplete(scenarioSet(ns, "size", "2Gi"))
	for name, before := range claims {
		claim := ns.WaitObject("v1", "PersistentVolumeClaim", name, scenarioHas("spec.resources.requests.storage", "2Gi"))
		scenarioEqual(t, "the claim's UID", claim.GetUID(), before.GetUID())
	}
	scenarioEqual(t, "replicas", scenarioField(ns.Get("apps/v1", "StatefulSet", "db"), "spec.replicas"), "2")
	scenarioEqual(t, "the pods", ns.Kubectl("get", "pods", "-o", "jsonpath={..metadata.uid}"), pods)
}

func TestScenarioDeleteTaskRestartsAPodOnce(t *testing.T) {
	t.Parallel()
	ns := env.Namespace(t).Simulate()
	scenarioInstall(ns, scenarioDatabase().Delete("restart", "{apiVersion: v1, kind: Pod, metadata: {name: db-0}}").Plan("restart", "restart"))
	old := ns.Get("v1", "Pod", "db-0").GetUID()
	ns.WaitComplete(ns.Trigger("db", "restart"))
	ns.WaitObject("v1", "Pod", "db-0", func(pod *unstructured.Unstructured) bool { return pod.GetUID() != old }, scenarioHas("status.phase", "Running"))
}

func TestScenarioNextJobWaitsForACancelledOnesPods(t *testing.T) {
	t.Parallel()
	ns := env.Namespace(t).Simulate()
	ns.Pods("dump", simulator.Hold)
	scenarioInstall(ns, scenarioWithBackup())
	ns.Trigger("db", "backup")
	ns.WaitObject("batch/v1", "Job", "dump", scenarioHas("status.active", "1"))
	// The finalizer stands for a container that takes its time to stop.
	pod := strings.TrimSpace(ns.Kubectl("get", "pods", "-l", "job-name=dump", "-o", "name"))
	ns.Kubectl("patch", pod, "-p", `{"metadata": {"finalizers": ["example.com/slow"]}}`)
	ns.CLI("plan", "cancel", "--instance", "db", "--wait")

	next := ns.Trigger("db", "backup")
	scenarioSays(ns, kudo.ConditionReady, "it is being deleted")
	scenarioEqual(t, "Job creations", scenarioCreations(ns, "dump"), 1)
	ns.Kubectl("patch", pod, "-p", `{"metadata": {"$deleteFromPrimitiveList/finalizers": ["example.com/slow"]}}`)
	ns.Pods("dump", simulator.Succeed)
	ns.WaitComplete(next)
}
