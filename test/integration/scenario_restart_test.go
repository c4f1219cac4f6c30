package integration

import (
	"encoding/base64"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"planwright.dev/planwright/internal/simulator"
	"planwright.dev/planwright/internal/testenv"
	kudo "planwright.dev/planwright/pkg/apis/kudo/v1beta1"
)

// outage is a scenario's part while the controller is down, if any, and after it is back.
type outage struct{ during, after func() }

// TestScenarioAcrossACrash lets several scenarios share one crash. It is not parallel, because it kills the shared controller.
func TestScenarioAcrossACrash(t *testing.T) {
	var outages []outage
	for _, arrange := range []func(*testing.T) outage{
		scenarioResumesAtItsStep, scenarioWaitBlocksOnTheNewGeneration, scenarioFinishedJobStaysGone, scenarioSettledInstanceIsNotWritten,
		scenarioWatchesReturn, scenarioOnceValueHolds, scenarioRepairShowsNoSecret, scenarioDeletionNeedsNoWebhook, scenarioCascadeIsStillKnown,
	} {
		outages = append(outages, arrange(t))
	}
	env.Controller.Kill(t)
	for _, o := range outages {
		if o.during != nil {
			o.during()
		}
	}
	env.Controller.Start(t, testenv.Launch{Flags: []string{"-v=10"}})
	for _, o := range outages {
		o.after()
	}
}

func scenarioResumesAtItsStep(t *testing.T) outage {
	ns := env.Namespace(t).Simulate()
	ns.Pods("two", simulator.Hold)
	created := ns.CreateInstance("db", ns.CreateVersion(testenv.Version("app", "1.0.0").
		Apply("one", testenv.Job("one")).Apply("two", testenv.Job("two")).Apply("three", testenv.Job("three")).Plan("deploy", "one", "two", "three")))
	scenarioSays(ns, kudo.ConditionReady, "step main/two")
	return outage{
		during: func() { ns.Pods("two", simulator.Succeed); ns.Kubectl("delete", "job", "one") },
		after: func() {
			ns.WaitComplete(created)
			for _, job := range []string{"one", "two", "three"} {
				scenarioEqual(t, "creations of Job "+job, scenarioCreations(ns, job), 1)
			}
		},
	}
}

func scenarioWaitBlocksOnTheNewGeneration(t *testing.T) outage {
	ns := env.Namespace(t).Simulate()
	scenarioInstall(ns, scenarioWithBackup())
	ns.Pods("dump", simulator.Hold)
	scenarioSet(ns, "target", "b")
	return outage{
		during: func() {
			if ns.TryKubectl("wait", "instance/db", "--for=condition=Ready", "--timeout=0").ExitCode == 0 {
				t.Error("kubectl wait passed on the earlier generation's result")
			}
			ns.Pods("dump", simulator.Succeed)
		},
		after: func() {
			ns.Kubectl("wait", "instance/db", "--for=condition=Ready", "--timeout=90s")
			scenarioEqual(t, "the backup", ns.Instance("db").Status.PlanStatus["backup"].Status, kudo.ExecutionComplete)
		},
	}
}

// scenarioProbe waits until the controller has been over the Instance, by having it repair the ConfigMap config.
func scenarioProbe(ns *testenv.Namespace) {
	ns.Kubectl("patch", "configmap", "config", "-p", `{"data": {"value": "edited"}}`)
	ns.WaitObject("v1", "ConfigMap", "config", scenarioHas("data.value", "one"))
}

func scenarioFinishedJobStaysGone(t *testing.T) outage {
	ns := env.Namespace(t).Simulate()
	scenarioInstall(ns, scenarioWithBackup())
	ns.WaitComplete(ns.Trigger("db", "backup"))
	ns.Kubectl("delete", "job/dump")
	return outage{after: func() {
		scenarioProbe(ns)
		scenarioEqual(t, "Job creations", scenarioCreations(ns, "dump"), 1)
	}}
}

func scenarioSettledInstanceIsNotWritten(t *testing.T) outage {
	ns := env.Namespace(t).Simulate()
	binding := `{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: none}, roleRef: {kind: ClusterRole, name: view}, subjects: []}`
	scenarioInstall(ns, scenarioDatabase().Apply("binding", binding).Plan("deploy", "binding", "config", "set"))
	ns.WaitReady("db")
	settled := time.Now()
	return outage{after: func() {
		scenarioProbe(ns)
		scenarioEqual(t, "the writes", scenarioWritesSince(ns, settled), "configmaps/config")
	}}
}

func scenarioWatchesReturn(t *testing.T) outage {
	ns, elsewhere := env.Namespace(t), env.Namespace(t)
	scenarioInstall(ns, scenarioApp("1.0.0", scenarioRole, testenv.ConfigMap("config", "one"),
		scenarioAnnotated(testenv.ConfigMap("far", "x"), "target-namespace", elsewhere.Name)))
	rules := scenarioField(ns.Get(rbacAPI, "ClusterRole", ns.Name), "rules")
	return outage{after: func() {
		scenarioProbe(ns)
		ns.Kubectl("patch", "clusterrole", ns.Name, "-p", `{"rules": []}`)
		ns.WaitObject(rbacAPI, "ClusterRole", ns.Name, scenarioHas("rules", rules))
		elsewhere.Kubectl("delete", "configmap", "far")
		elsewhere.WaitObject("v1", "ConfigMap", "far")
		ns.Kubectl("label", "configmap", "config", "heritage-")
		ns.WaitObject("v1", "ConfigMap", "config", scenarioHas("metadata.labels.heritage", "kudo"))
		scenarioEqual(t, "the number of runs", len(ns.Instance("db").Status.History), 1)
	}}
}

const scenarioLogin = `{apiVersion: v1, kind: Secret, metadata: {name: login}, stringData: {password: "{{ once "password" (randAlphaNum 20) }}"}}`

func scenarioOnceValueHolds(t *testing.T) outage {
	ns := env.Namespace(t)
	scenarioInstall(ns, scenarioApp("1.0.0", scenarioLogin))
	login := ns.Get("v1", "Secret", "login")
	return outage{after: func() {
		ns.WaitComplete(ns.Trigger("db", "deploy"))
		ns.WaitComplete(scenarioUpgrade(ns, scenarioApp("2.0.0", scenarioLogin)))
		scenarioEqual(t, "the Secret's version", ns.Get("v1", "Secret", "login").GetResourceVersion(), login.GetResourceVersion())
	}}
}

func scenarioRepairShowsNoSecret(t *testing.T) outage {
	ns := env.Namespace(t)
	scenarioInstall(ns, scenarioApp("1.0.0", scenarioLogin))
	encoded := scenarioField(ns.Get("v1", "Secret", "login"), "data.password")
	return outage{after: func() {
		ns.Kubectl("patch", "secret", "login", "-p", `{"stringData": {"password": "typed-by-hand"}}`)
		ns.WaitObject("v1", "Secret", "login", scenarioHas("data.password", encoded))
		env.WaitEvent(t, ns.Name, "DriftRepaired", "data.password")
		password, err := base64.StdEncoding.DecodeString(encoded)
		if err != nil {
			t.Fatal(err)
		}
		shown := env.Controller.Log(t) + ns.Kubectl("get", "instances,events", "-o", "yaml")
		for _, value := range []string{encoded, string(password), "typed-by-hand"} {
			if strings.Contains(shown, value) {
				t.Errorf("%q is in the log, an Event or status", value)
			}
		}
	}}
}

func scenarioDeletionNeedsNoWebhook(t *testing.T) outage {
	ns := env.Namespace(t)
	scenarioInstall(ns, scenarioWithCleanup())
	return outage{
		during: func() {
			ns.Kubectl("delete", "instance", "db", "--wait=false")
			ns.Patch("db", `{"metadata": {"finalizers": null}}`)
		},
		after: func() { ns.WaitGone("v1", "ConfigMap", "config") },
	}
}

// The garbage collector is done with its finalizers before the controller is back to see them.
func scenarioCascadeIsStillKnown(t *testing.T) outage {
	spaces := map[metav1.DeletionPropagation]*testenv.Namespace{metav1.DeletePropagationOrphan: env.Namespace(t), metav1.DeletePropagationForeground: env.Namespace(t)}
	for _, ns := range spaces {
		scenarioInstall(ns, scenarioWithCleanup(scenarioRole))
	}
	return outage{
		during: func() {
			for policy, ns := range spaces {
				ns.Kubectl("delete", "instance", "db", "--wait=false", "--cascade="+strings.ToLower(string(policy)))
				ns.Wait("db", "left by the garbage collector", func(i *kudo.Instance) bool { return len(i.Finalizers) == 1 })
			}
		},
		after: func() {
			for policy, ns := range spaces {
				ns.WaitGone(instanceAPI, "Instance", "db")
				scenarioEqual(t, "cleanup Jobs", scenarioCreations(ns, "last"), 0)
				scenarioEqual(t, "whether the ClusterRole is left", ns.Get(rbacAPI, "ClusterRole", ns.Name) != nil, policy == metav1.DeletePropagationOrphan)
			}
		},
	}
}
