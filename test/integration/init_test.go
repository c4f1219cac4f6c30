package integration

import (
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"

	"planwright.dev/planwright/deploy"
	"planwright.dev/planwright/internal/localcluster"
	"planwright.dev/planwright/internal/testenv"
	kudo "planwright.dev/planwright/pkg/apis/kudo/v1beta1"
)

const (
	initImage = "registry.example.com:5000/planwright:v1"
	initRun   = "0b0e7f4c-52a1-4c2e-9d0a-6f1d2c3b4a59"
)

// The steps share a cluster of their own. No pod runs in it, so the takeover is served by a local run.
func TestInit(t *testing.T) {
	t.Parallel()
	own := testenv.New(t, testenv.Options{WithoutController: true})
	t.Run("Takeover", func(t *testing.T) { initTakeover(t, own) })
	t.Run("Install", func(t *testing.T) { initInstall(t, own) })
}

func initFails(t *testing.T, ns *testenv.Namespace, want string, args ...string) {
	t.Helper()
	result := ns.TryCLI(append([]string{"init"}, args...)...)
	if result.ExitCode == 0 || !strings.Contains(result.Stdout+result.Stderr, want) {
		t.Errorf("init %q gave %+v, want a failure that says %q", args, result, want)
	}
}

// initWritesNothing checks that a user has changed nothing since a time.
func initWritesNothing(t *testing.T, own *testenv.Env, user string, since time.Time) {
	t.Helper()
	if writes := own.Requests(t, testenv.Filter{User: user, Writes: true, Since: since}); len(writes) > 0 {
		t.Errorf("%s wrote: %v", user, writes)
	}
}

func initTakeover(t *testing.T, own *testenv.Env) {
	ns := own.Namespace(t).Simulate()
	initKUDOsAPI(ns)
	initKUDOsInstance(t, ns)
	ns.CreateInstance("never-run", "web-1.0.0")
	initKUDOsController(ns)
	before := ns.WaitObject("apps/v1", "Deployment", "app")
	operator := ns.As(own.Login(t, localcluster.Superuser("migrator")))

	start := time.Now()
	initFails(t, operator, "pass --replace-kudo", "--image", initImage)
	initFails(t, operator, "make image IMAGE=", "--replace-kudo")
	if out := operator.CLI("init", "--image", initImage, "--replace-kudo", "--dry-run"); !strings.Contains(out, "Would adopt Instance "+ns.Name+"/web") {
		t.Errorf("the dry run does not name the Instance:\n%s", out)
	}
	initWritesNothing(t, own, "migrator", start)
	runtimeExits(t, own.Controller.StartReplica(t, testenv.Launch{}), "cannot start beside KUDO")

	operator.CLI("init", "--crd-only", "--replace-kudo")
	if left, err := deploy.FindKUDO(t.Context(), own.Kube); err != nil || left.Present() {
		t.Fatalf("KUDO is left: %v, %v", left, err)
	}
	own.Controller.Start(t, testenv.Launch{})
	operator.CLI("init", "--crd-only", "--replace-kudo")

	adopted := ns.WaitReady("web")
	if spec := adopted.Spec; spec.DriftPolicy != kudo.DriftReport || spec.RequestedBy.Name != "migrator" {
		t.Errorf("adopted with driftPolicy %q for %q", spec.DriftPolicy, spec.RequestedBy.Name)
	}
	if history := adopted.Status.History; len(history) != 1 || history[0].Trigger != kudo.TriggerTakeover || adopted.Status.PlanStatus["deploy"].UID != initRun {
		t.Errorf("a plan ran again: %+v", adopted.Status)
	}
	if len(adopted.Status.Inventory) != 2 || len(adopted.Status.Conditions) != 1 {
		t.Errorf("want two objects and no drift: %+v", adopted.Status)
	}
	if ns.Get("batch/v1", "Job", "migrate") != nil {
		t.Error("the Job of KUDO's run was created again")
	}
	if by := ns.Instance("never-run").Spec.RequestedBy; by != nil {
		t.Errorf("an Instance that KUDO never ran was adopted for %s", by.Name)
	}
	samePods := func(when string) {
		if after := ns.WaitObject("apps/v1", "Deployment", "app"); after.GetUID() != before.GetUID() || !reflect.DeepEqual(after.Object["spec"], before.Object["spec"]) {
			t.Errorf("%s changed the Deployment from\n%v\nto\n%v", when, before.Object["spec"], after.Object["spec"])
		}
	}
	samePods("the takeover")

	ns.WaitComplete(ns.Patch("web", `{"spec": {"parameters": {"LEGACY": "false"}}}`))
	samePods("the first plan")
	if data := ns.Get("v1", "ConfigMap", "config").Object["data"]; !reflect.DeepEqual(data, map[string]any{"value": "hello"}) {
		t.Errorf("after a plan dropped the key legacy, the ConfigMap holds %v", data)
	}
	// The next step finds the webhook of a local run that has ended.
	own.Controller.Kill(t)
}

// initKUDOsAPI serves KUDO's kinds by CRDs that somebody else manages.
func initKUDOsAPI(ns *testenv.Namespace) {
	for _, kind := range []string{"Operator", "OperatorVersion", "Instance"} {
		ns.Apply(fmt.Sprintf(`
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: %[2]ss.kudo.dev}
spec:
  group: kudo.dev
  scope: Namespaced
  names: {kind: %[1]s, plural: %[2]ss}
  versions:
    - name: v1beta1
      served: true
      storage: true
      subresources: {status: {}}
      schema:
        openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}`, kind, strings.ToLower(kind)))
	}
}

// initKUDOsController stands in for KUDO's manager and webhook. The webhook has no rules, so it is never called.
func initKUDOsController(ns *testenv.Namespace) {
	ns.Apply(`
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: kudo-controller-manager}
spec:
  selector: {matchLabels: {app: kudo-manager}}
  template:
    metadata: {labels: {app: kudo-manager}}
    spec: {containers: [{name: manager, image: kudo}]}
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata: {name: kudo-manager-instance-admission-webhook-config}
webhooks:
  - name: instance-admission.kudo.dev
    clientConfig: {service: {namespace: $NAMESPACE, name: kudo-controller-manager-service}}
    sideEffects: None
    admissionReviewVersions: [v1]`)
}

// initKUDOsInstance leaves what KUDO does after a deploy plan whose Job has since expired.
func initKUDOsInstance(t *testing.T, ns *testenv.Namespace) {
	config := testenv.ConfigMap("config", "hello")
	version := testenv.Version("web", "1.0.0").Param("LEGACY", "true").
		Apply("config", config+`{{ if eq .Params.LEGACY "true" }}  legacy: "on"{{ end }}`).
		Apply("app", testenv.Deployment("app")).Apply("migrate", testenv.Job("migrate")).
		Plan("deploy", "config", "app", "migrate")
	instance := ns.CreateInstance("web", ns.CreateVersion(version))
	status := fmt.Appendf(nil, `{"status": {"planStatus": {"deploy": {"name": "deploy", "status": "COMPLETE", "uid": %q, "lastUpdatedTimestamp": "2021-04-01T12:00:00Z",
		"phases": [{"name": "main", "status": "COMPLETE", "steps": [
			{"name": "config", "status": "COMPLETE"}, {"name": "app", "status": "COMPLETE"}, {"name": "migrate", "status": "COMPLETE"}]}]}}}}`, initRun)
	if _, err := ns.Instances().Patch(t.Context(), "web", types.MergePatchType, status, metav1.PatchOptions{}, "status"); err != nil {
		t.Fatal(err)
	}
	initApplyAsKUDO(t, ns, instance, "config", config+`  legacy: "on"`)
	initApplyAsKUDO(t, ns, instance, "app", testenv.Deployment("app"))
}

func initApplyAsKUDO(t *testing.T, ns *testenv.Namespace, instance *kudo.Instance, step, manifest string) {
	obj := &unstructured.Unstructured{}
	if err := yaml.Unmarshal([]byte(manifest), obj); err != nil {
		t.Fatal(err)
	}
	labels := map[string]string{"heritage": "kudo", "kudo.dev/operator": "web", "kudo.dev/instance": "web"}
	annotations := map[string]string{"kudo.dev/plan": "deploy", "kudo.dev/phase": "main", "kudo.dev/step": step, "kudo.dev/last-plan-execution-uid": initRun}
	obj.SetNamespace(ns.Name)
	obj.SetLabels(labels)
	obj.SetAnnotations(annotations)
	obj.SetOwnerReferences([]metav1.OwnerReference{*metav1.NewControllerRef(instance, kudo.SchemeGroupVersion.WithKind("Instance"))})
	if pod, ok, _ := unstructured.NestedFieldNoCopy(obj.Object, "spec", "template", "metadata"); ok {
		metadata := pod.(map[string]any)
		metadata["annotations"] = map[string]any{"kudo.dev/operator-version": "1.0.0"}
		for key, value := range labels {
			metadata["labels"].(map[string]any)[key] = value
		}
	}
	applied, err := json.Marshal(obj)
	if err != nil {
		t.Fatal(err)
	}
	annotations[kudo.LastAppliedAnnotation] = string(applied)
	obj.SetAnnotations(annotations)
	if _, err := ns.Resource(obj.GetAPIVersion(), obj.GetKind()).Create(t.Context(), obj, metav1.CreateOptions{FieldManager: "manager"}); err != nil {
		t.Fatal(err)
	}
}

// initInstall edits no Instance, since the webhook's Service has no pods here.
func initInstall(t *testing.T, own *testenv.Env) {
	ns := own.Namespace(t)
	installer := ns.As(own.Login(t, localcluster.Superuser("installer")))
	image := func() string {
		installed, err := deploy.FindInstalled(t.Context(), own.Kube)
		if installed == nil {
			t.Fatalf("nothing is installed: %v", err)
		}
		return installed.Image
	}
	initFails(t, ns.As(own.Login(t, authenticationv1.UserInfo{Username: "nobody"})), "cluster administrator", "--image", initImage)
	initFails(t, installer, "is not installed", "--verify")
	initFails(t, installer, "does not exist in namespace", "--image", initImage, "--service-account", "missing")

	initKUDOsController(ns)
	installer.TryCLI("init", "--kudo-image", initImage, "--replace-kudo", "--wait-timeout", "1")
	// A second is enough for the wait that cannot succeed, and maybe not for KUDO's manager to go.
	ns.WaitGone("apps/v1", "StatefulSet", deploy.KUDOManager)
	initFails(t, installer, "gave up waiting for the controller", "--kudo-image", initImage, "--replace-kudo", "--wait-timeout", "1")
	if webhook := runtimeWebhook(t, own); webhook == nil || webhook.URL != "" || image() != initImage {
		t.Fatalf("installed %s with the webhook %v", image(), webhook)
	}
	// The namespace enforces the restricted level, so that pods exist shows that they meet it.
	testenv.Eventually(t, func() error {
		pods, err := own.Kube.CoreV1().Pods(deploy.Namespace).List(t.Context(), metav1.ListOptions{LabelSelector: "app=kudo-manager"})
		if err == nil && len(pods.Items) != 2 {
			return fmt.Errorf("%d pods exist, want 2", len(pods.Items))
		}
		return err
	})
	if result := installer.TryCLI("init", "--verify"); result.ExitCode == 0 || strings.Count(result.Stdout, "\n") != 1 || !strings.Contains(result.Stdout, "not ready") {
		t.Errorf("--verify gave %+v, want the pods as the only problem", result)
	}

	start := time.Now()
	installer.CLI("init", "--image", initImage)
	initFails(t, installer, "pass --upgrade", "--version", "v2")
	initWritesNothing(t, own, "installer", start)

	ns.Kubectl("delete", "clusterrole", "planwright-edit")
	initFails(t, installer, "ClusterRole planwright-edit is missing", "--verify")
	installer.CLI("init", "--upgrade", "--version", "v2")
	if want := "registry.example.com:5000/planwright:v2"; image() != want || ns.Get("rbac.authorization.k8s.io/v1", "ClusterRole", "planwright-edit") == nil {
		t.Errorf("the upgrade gave %s, want %s and the role back", image(), want)
	}
}
