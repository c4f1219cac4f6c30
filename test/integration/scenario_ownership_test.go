package integration

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"planwright.dev/planwright/internal/testenv"
	kudo "planwright.dev/planwright/pkg/apis/kudo/v1beta1"
)

func TestScenarioRestoredInstanceAdoptsItsObjects(t *testing.T) {
	t.Parallel()
	for _, order := range []string{"objects first", "Instance first"} {
		t.Run(order, func(t *testing.T) {
			t.Parallel()
			ns := env.Namespace(t).Simulate()
			scenarioInstall(ns, scenarioWithBackup())
			ns.WaitComplete(ns.Trigger("db", "backup"))
			exported := []*unstructured.Unstructured{ns.Get("v1", "ConfigMap", "config"), ns.Get(instanceAPI, "Instance", "db")}
			ns.DeleteInstance("db")
			ns.WaitGone("v1", "ConfigMap", "config")

			if order == "Instance first" {
				slices.Reverse(exported)
			}
			for _, obj := range exported {
				delete(obj.Object, "status")
				for _, field := range []string{"uid", "resourceVersion", "ownerReferences", "managedFields"} {
					unstructured.RemoveNestedField(obj.Object, "metadata", field)
				}
				_, err := ns.Resource(obj.GetAPIVersion(), obj.GetKind()).Apply(t.Context(), obj.GetName(), obj, metav1.ApplyOptions{FieldManager: "restore", Force: true})
				if err != nil {
					t.Fatal(err)
				}
			}
			restored := ns.WaitReady("db")
			config := ns.WaitObject("v1", "ConfigMap", "config", func(obj *unstructured.Unstructured) bool {
				return metav1.IsControlledBy(obj, restored) && obj.GetAnnotations()["planwright.dev/owner-uid"] == string(restored.UID)
			})
			scenarioEqual(t, "the inventory's UID", restored.Status.Inventory[0].UID, config.GetUID())
			scenarioEqual(t, "Job creations", scenarioCreations(ns, "dump"), 1)
		})
	}
}

func TestScenarioReplicasAreHandedToAnAutoscaler(t *testing.T) {
	t.Parallel()
	ns := env.Namespace(t).Simulate()
	web := testenv.Deployment("web")
	replicas := func() string { return scenarioField(ns.Get("apps/v1", "Deployment", "web"), "spec.replicas") }
	scenarioInstall(ns, scenarioApp("1.0.0", strings.Replace(web, "replicas: 1", "replicas: 5", 1)))
	ns.WaitComplete(scenarioUpgrade(ns, scenarioApp("2.0.0", strings.Replace(web, "  replicas: 1\n", "", 1))))
	scenarioEqual(t, "replicas after the handover", replicas(), "5")
	ns.Kubectl("scale", "deployment", "web", "--replicas=7")
	ns.Kubectl("set", "image", "deployment/web", "main=other")
	env.WaitEvent(t, ns.Name, "DriftRepaired", "image")
	scenarioEqual(t, "replicas after the repair", replicas(), "7")
}

func TestScenarioAdoptionLeavesNoLeftovers(t *testing.T) {
	t.Parallel()
	ns := env.Namespace(t)
	apply := ns.Command("kubectl", "apply", "-n", ns.Name, "-f", "-")
	apply.Stdin = strings.NewReader(testenv.ConfigMap("config", "theirs") + "  dropped: x\n")
	ns.Run(apply)
	ns.Kubectl("patch", "configmap", "config", "--field-manager=injector", "-p", `{"data": {"injected": "y"}}`)

	ns.WaitFailed(ns.CreateInstance("db", ns.CreateVersion(scenarioApp("1.0.0", testenv.ConfigMap("config", "ours")+"  dropped: x\n"))))
	scenarioSays(ns, kudo.ConditionReady, "spec.adopt")
	ns.Patch("db", `{"spec": {"adopt": true}}`)
	ns.WaitComplete(ns.Trigger("db", "deploy"))
	ns.WaitComplete(scenarioUpgrade(ns, scenarioApp("2.0.0", testenv.ConfigMap("config", "ours"))))
	scenarioEqual(t, "the data", scenarioField(ns.Get("v1", "ConfigMap", "config"), "data"), "map[injected:y value:ours]")
}

func TestScenarioImmutableFieldFailsOrIsReplaced(t *testing.T) {
	t.Parallel()
	ns := env.Namespace(t)
	secret := func(secretType string) string {
		return "apiVersion: v1\nkind: Secret\nmetadata:\n  name: login\ntype: " + secretType + "\nstringData: {password: x}\n"
	}
	claim := scenarioClaim("data", `planwright.dev/replace: "true"`)
	scenarioInstall(ns, scenarioApp("1.0.0", secret("Opaque"), claim))
	data := ns.Get("v1", "PersistentVolumeClaim", "data")

	changed := secret("kubernetes.io/basic-auth")
	ns.WaitFailed(scenarioUpgrade(ns, scenarioApp("2.0.0", changed, claim)))
	scenarioSays(ns, kudo.ConditionReady, "login", "type")
	replacing := scenarioAnnotated(changed, "replace", "true")
	ns.WaitComplete(scenarioUpgrade(ns, scenarioApp("3.0.0", replacing, claim)))
	scenarioEqual(t, "the type", scenarioField(ns.Get("v1", "Secret", "login"), "type"), "kubernetes.io/basic-auth")

	ns.WaitFailed(scenarioUpgrade(ns, scenarioApp("4.0.0", replacing, strings.Replace(claim, "ReadWriteOnce", "ReadWriteMany", 1))))
	scenarioEqual(t, "the claim's UID", ns.Get("v1", "PersistentVolumeClaim", "data").GetUID(), data.GetUID())
}

func TestScenarioKindComesAndGoes(t *testing.T) {
	t.Parallel()
	ns := env.Namespace(t)
	crd, api := scenarioCRD(ns)
	ns.WaitFailed(ns.CreateInstance("db", ns.CreateVersion(scenarioApp("1.0.0", "{apiVersion: "+api+", kind: Widget, metadata: {name: w}, spec: {size: 1}}"))))
	ns.Apply(crd)
	ns.WaitComplete(ns.Trigger("db", "deploy"))

	ns.Kubectl("delete", "crd", "widgets."+ns.Name+".example.com")
	ns.WaitCondition("db", kudo.ConditionReady, metav1.ConditionFalse, kudo.ReasonResourceNotReady)
	ns.Apply(crd)
	ns.WaitObject(api, "Widget", "w")
	ns.WaitReady("db")
	ns.Kubectl("patch", "widgets."+ns.Name+".example.com", "w", "--type=merge", "-p", `{"spec": {"size": 2}}`)
	ns.WaitObject(api, "Widget", "w", scenarioHas("spec.size", "1"))
}

func TestScenarioOneOfTwoInstancesOwnsAClusterRole(t *testing.T) {
	t.Parallel()
	spaces := []*testenv.Namespace{env.Namespace(t), env.Namespace(t)}
	name := spaces[0].Name
	for _, ns := range spaces {
		ns.CreateVersion(scenarioApp("1.0.0", strings.Replace(scenarioRole, "{{ .Namespace }}", name, 1)))
	}
	for _, ns := range spaces {
		ns.CreateInstance("db", "app-1.0.0")
	}
	role := spaces[0].WaitObject(rbacAPI, "ClusterRole", name)
	if role.GetAnnotations()["operator-sdk/primary-resource"] != name+"/db" {
		slices.Reverse(spaces)
	}
	winner, loser := spaces[0], spaces[1]
	winner.WaitReady("db")
	scenarioSays(loser, kudo.ConditionReady, "belongs to", winner.Name+"/db")
	loser.DeleteInstance("db")
	scenarioEqual(t, "the role's version", winner.Get(rbacAPI, "ClusterRole", name).GetResourceVersion(), role.GetResourceVersion())
}

func TestScenarioReportOnlyShowsDrift(t *testing.T) {
	t.Parallel()
	ns := env.Namespace(t)
	scenarioInstall(ns, scenarioApp("1.0.0", testenv.ConfigMap("config", "one")), func(i *kudo.Instance) { i.Spec.DriftPolicy = kudo.DriftReport })
	ns.Kubectl("patch", "configmap", "config", "-p", `{"data": {"value": "edited"}}`)
	scenarioSays(ns, kudo.ConditionDrifted, "config", "data.value")
	scenarioEqual(t, "the value", scenarioField(ns.Get("v1", "ConfigMap", "config"), "data.value"), "edited")

	ns.Patch("db", `{"spec": {"driftPolicy": "Repair"}}`)
	ns.WaitObject("v1", "ConfigMap", "config", scenarioHas("data.value", "one"))
	instance := ns.WaitReady("db")
	scenarioEqual(t, "Drifted", meta.FindStatusCondition(instance.Status.Conditions, kudo.ConditionDrifted), nil)
	scenarioEqual(t, "the number of runs", len(instance.Status.History), 1)
}

func TestScenarioFightBacksOffAndNamesTheRival(t *testing.T) {
	t.Parallel()
	ns := env.Namespace(t)
	scenarioInstall(ns, scenarioApp("1.0.0", testenv.ConfigMap("config", "ours")))
	testenv.Eventually(t, func() error {
		_, err := ns.Resource("v1", "ConfigMap").Patch(t.Context(), "config", types.MergePatchType, []byte(`{"data": {"value": "theirs"}}`), metav1.PatchOptions{FieldManager: "rival"})
		if drifted := meta.FindStatusCondition(ns.Instance("db").Status.Conditions, kudo.ConditionDrifted); err != nil || drifted == nil {
			return fmt.Errorf("no fight shows (patch: %w)", err)
		}
		return nil
	})
	scenarioSays(ns, kudo.ConditionDrifted, "rival", "slowed down")
	ns.WaitObject("v1", "ConfigMap", "config", scenarioHas("data.value", "ours"))
	ns.Wait("db", "at peace", func(i *kudo.Instance) bool {
		return meta.FindStatusCondition(i.Status.Conditions, kudo.ConditionDrifted) == nil
	})
}

func TestScenarioPruningLosesNoClaim(t *testing.T) {
	t.Parallel()
	ns := env.Namespace(t).Simulate()
	scenarioInstall(ns, scenarioDatabase().Apply("claim", scenarioClaim("extra", "")).Plan("deploy", "config", "set", "claim"))
	ns.WaitObject("v1", "PersistentVolumeClaim", "data-db-0", func(obj *unstructured.Unstructured) bool { return len(obj.GetOwnerReferences()) > 0 })

	ns.WaitComplete(scenarioUpgrade(ns, testenv.Version("db", "2.0.0").Apply("other", testenv.ConfigMap("other", "x")).Plan("deploy", "other")))
	ns.WaitGone("v1", "ConfigMap", "config")
	ns.WaitGone("v1", "Pod", "db-0")
	for _, name := range []string{"data-db-0", "extra"} {
		if claim := ns.Get("v1", "PersistentVolumeClaim", name); claim == nil || claim.GetDeletionTimestamp() != nil || len(claim.GetOwnerReferences()) > 0 {
			t.Errorf("claim %s is not safe: %v", name, claim)
		}
	}
}
