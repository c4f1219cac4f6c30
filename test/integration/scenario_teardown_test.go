package integration

import (
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"planwright.dev/planwright/internal/testenv"
	kudo "planwright.dev/planwright/pkg/apis/kudo/v1beta1"
	"planwright.dev/planwright/pkg/record"
)

func scenarioWithCleanup(manifests ...string) *testenv.VersionBuilder {
	return scenarioApp("1.0.0", append(manifests, testenv.ConfigMap("config", "one"))...).Apply("last", testenv.Job("last")).Plan("cleanup", "last")
}

func TestScenarioFailedUpgradeLeaksNothing(t *testing.T) {
	t.Parallel()
	ns := env.Namespace(t)
	role := func(suffix string) string {
		return strings.Replace(scenarioRole, "{{ .Namespace }}", ns.Name+suffix, 1)
	}
	scenarioInstall(ns, scenarioApp("1.0.0", role("-a")))
	ns.WaitFailed(scenarioUpgrade(ns, scenarioApp("2.0.0", role("-b")).Apply("bad", testenv.ConfigMap("Not_A_Name", "x")).Plan("deploy", "app", "bad")))
	ns.WaitObject(rbacAPI, "ClusterRole", ns.Name+"-b")
	ns.DeleteInstance("db")
	ns.WaitGone(rbacAPI, "ClusterRole", ns.Name+"-a")
	ns.WaitGone(rbacAPI, "ClusterRole", ns.Name+"-b")
}

func TestScenarioKeptClaimAndItsPasswordSurvive(t *testing.T) {
	t.Parallel()
	ns := env.Namespace(t)
	scenarioInstall(ns, scenarioApp("1.0.0", scenarioClaim("data", `planwright.dev/keep: "true"`), scenarioClaim("scratch", ""),
		testenv.ConfigMap("config", `{{ once "password" (randAlphaNum 20) }}`)))
	claim, password := ns.Get("v1", "PersistentVolumeClaim", "data"), scenarioField(ns.Get("v1", "ConfigMap", "config"), "data.value")
	ns.DeleteInstance("db")
	ns.WaitGone("v1", "PersistentVolumeClaim", "scratch")

	again := ns.WaitComplete(ns.CreateInstance("db", "app-1.0.0"))
	adopted := ns.Get("v1", "PersistentVolumeClaim", "data")
	scenarioEqual(t, "the claim's UID", adopted.GetUID(), claim.GetUID())
	scenarioEqual(t, "its owner", adopted.GetAnnotations()["planwright.dev/owner-uid"], string(again.UID))
	scenarioEqual(t, "the password", scenarioField(ns.Get("v1", "ConfigMap", "config"), "data.value"), password)

	ns.Patch("db", `{"spec": {"driftPolicy": "Ignore"}}`)
	ns.WaitReady("db")
	ns.Kubectl("delete", "pvc", "data")
	ns.DeleteInstance("db")
	ns.WaitGone("v1", "Secret", record.OnceSecretName("db"))
}

func TestScenarioDeletedNamespaceEndsAndLeaksNothing(t *testing.T) {
	t.Parallel()
	ns, elsewhere := env.Namespace(t), env.Namespace(t)
	scenarioInstall(ns, scenarioWithCleanup(scenarioRole, scenarioAnnotated(testenv.ConfigMap("far", "x"), "target-namespace", elsewhere.Name)))
	elsewhere.WaitObject("v1", "ConfigMap", "far")
	ns.Kubectl("delete", "namespace", ns.Name, "--wait=false")
	elsewhere.WaitGone("v1", "ConfigMap", "far")
	elsewhere.WaitGone(rbacAPI, "ClusterRole", ns.Name)
	elsewhere.WaitGone("v1", "Namespace", ns.Name)
	env.WaitEvent(t, metav1.NamespaceDefault, "CleanupSkipped", ns.Name+"/db")
}

func TestScenarioTeardownNeedsOnlyTheInventory(t *testing.T) {
	t.Parallel()
	ns := env.Namespace(t)
	ns.Apply(`{apiVersion: v1, kind: Secret, metadata: {name: source}, stringData: {key: value}}`)
	scenarioInstall(ns, scenarioWithCleanup(scenarioRole), func(i *kudo.Instance) {
		i.Spec.ParametersFrom = []kudo.ParameterSource{{Name: "value", SecretKeyRef: &kudo.KeyReference{Name: "source", Key: "key"}}}
	})
	ns.Kubectl("patch", "configmap", "config", "-p", `{"metadata": {"finalizers": ["example.com/hold"]}}`)
	ns.Kubectl("delete", "operatorversion/app-1.0.0", "secret/source", "instance/db", "--wait=false")
	scenarioSays(ns, kudo.ConditionReady, "config", "example.com/hold")
	if ns.Get(rbacAPI, "ClusterRole", ns.Name) == nil {
		t.Error("the ClusterRole went before the ConfigMap that was applied after it")
	}
	ns.Kubectl("patch", "configmap", "config", "--type=merge", "-p", `{"metadata": {"finalizers": null}}`)
	ns.WaitGone(instanceAPI, "Instance", "db")
	ns.WaitGone(rbacAPI, "ClusterRole", ns.Name)
}

func TestScenarioTeardownOutlivesTheServiceAccount(t *testing.T) {
	t.Parallel()
	ns := env.Namespace(t)
	scenarioInstall(ns, scenarioWithCleanup(), scenarioAccount(ns))
	ns.Kubectl("delete", "serviceaccount/runner", "rolebinding/runner")
	ns.DeleteInstance("db")
	env.WaitEvent(t, ns.Name, "CleanupSkipped", "runner")
	scenarioEqual(t, "Job creations", scenarioCreations(ns, "last"), 0)
}

func TestScenarioCascadePolicies(t *testing.T) {
	t.Parallel()
	for policy, want := range map[string]struct {
		cleanups int
		left     bool
	}{"background": {cleanups: 1}, "foreground": {}, "orphan": {left: true}} {
		t.Run(policy, func(t *testing.T) {
			t.Parallel()
			ns := env.Namespace(t).Simulate()
			scenarioInstall(ns, scenarioWithCleanup(scenarioRole))
			ns.Kubectl("delete", "instance", "db", "--cascade="+policy)
			scenarioEqual(t, "cleanup Jobs", scenarioCreations(ns, "last"), want.cleanups)
			scenarioEqual(t, "whether the ClusterRole is left", ns.Get(rbacAPI, "ClusterRole", ns.Name) != nil, want.left)
			config := ns.Get("v1", "ConfigMap", "config")
			scenarioEqual(t, "whether the ConfigMap is left, with no owner", config != nil && len(config.GetOwnerReferences()) == 0, want.left)
			scenarioEqual(t, "applies of the ConfigMap", len(ns.Requests(testenv.Filter{Verb: "patch", Name: "config"})), 1)
			if policy == "foreground" {
				env.WaitEvent(t, ns.Name, "CleanupSkipped", "foreground")
			}
		})
	}
}
