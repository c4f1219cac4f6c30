package integration

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"planwright.dev/planwright/deploy"
	"planwright.dev/planwright/internal/localcluster"
	"planwright.dev/planwright/internal/testenv"
	"planwright.dev/planwright/pkg/admission"
	kudo "planwright.dev/planwright/pkg/apis/kudo/v1beta1"
	"planwright.dev/planwright/pkg/identity"
)

// The steps share a cluster of their own, which the first finds empty.
func TestRuntime(t *testing.T) {
	t.Parallel()
	own := testenv.New(t, testenv.Options{WithoutController: true, WithoutControllerManager: true})
	for _, step := range []struct {
		name string
		run  func(*testing.T, *testenv.Env)
	}{
		{"ReadyMeansAdmitted", runtimeReadyMeansAdmitted},
		{"UnreachableWebhook", runtimeUnreachableWebhook},
		{"WithoutWebhook", runtimeWithoutWebhook},
		{"AsTenant", runtimeAsTenant},
		{"BesideLocalRun", runtimeBesideLocalRun},
		{"BesideInstallation", runtimeBesideInstallation},
		{"Failover", runtimeFailover},
		{"LogsAndMetrics", runtimeLogsAndMetrics},
	} {
		t.Run(step.name, func(t *testing.T) { step.run(t, own) })
	}
}

func runtimeVersion() *testenv.VersionBuilder {
	return testenv.Version("web", "1.0.0").Param("GREETING", "hello").
		Apply("config", testenv.ConfigMap("config", "{{ .Params.GREETING }}")).Plan("deploy", "config")
}

func runtimeWebhook(t *testing.T, own *testenv.Env) *admission.Endpoint {
	t.Helper()
	webhook, err := deploy.FindWebhook(t.Context(), own.Kube)
	if err != nil {
		t.Fatal(err)
	}
	return webhook
}

// runtimeExits waits for a controller to fail, and checks its last words.
func runtimeExits(t *testing.T, controller *localcluster.Controller, want string) {
	t.Helper()
	testenv.Eventually(t, func() error {
		select {
		case <-controller.Done():
			return nil
		default:
			return errors.New("the controller runs")
		}
	})
	if err := controller.Stop(); err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("the controller ended with %v, want a failure that says %q", err, want)
	}
}

func runtimeServes(t *testing.T, controller *localcluster.Controller, path, want string) {
	t.Helper()
	testenv.Eventually(t, func() error {
		body, err := controller.Get(t.Context(), path)
		if err == nil && !strings.Contains(body, want) {
			return fmt.Errorf("%s lacks %q", path, want)
		}
		return err
	})
}

func runtimeReadyMeansAdmitted(t *testing.T, own *testenv.Env) {
	ns := own.Namespace(t)
	own.Controller.Start(t, testenv.Launch{})
	instance := ns.CreateInstance("web", ns.CreateVersion(runtimeVersion()))
	if run := instance.Spec.PlanExecution; run.PlanName != kudo.DeployPlan {
		t.Fatalf("the first Instance after /readyz was not admitted: %+v", run)
	}
	ns.WaitComplete(instance)
	for _, write := range ns.Requests(testenv.Filter{Writes: true}) {
		want := identity.Bookkeeper
		if write.Resource == "configmaps" {
			want = localcluster.AdminUser
		}
		if write.As != want {
			t.Errorf("%s was made as %q, want %q", write, write.As, want)
		}
	}

	own.Controller.Stop(t)
	if webhook := runtimeWebhook(t, own); webhook != nil {
		t.Errorf("a stopped controller left its webhook at %s", webhook.URL)
	}
}

func runtimeUnreachableWebhook(t *testing.T, own *testenv.Env) {
	// The advertised port is reserved, and nothing listens on it.
	elsewhere, err := localcluster.FreeAddress()
	if err != nil {
		t.Fatal(err)
	}
	probes := testenv.Filter{User: testenv.ControllerUser, Verb: "create", Resource: "instances", Code: 500, Since: time.Now()}
	controller := own.Controller.StartReplica(t, testenv.Launch{Flags: []string{"--webhook-addr", elsewhere}})
	testenv.Eventually(t, func() error {
		if _, err := controller.Get(t.Context(), "/readyz"); err == nil {
			t.Fatal("ready, though no Instance can be admitted")
		}
		// The second probe that fails proves that the controller has seen the first.
		if len(own.Requests(t, probes)) < 2 {
			return errors.New("the controller has not tried its webhook")
		}
		return nil
	})
	runtimeServes(t, controller, "/healthz", "ok")
	if err := controller.Stop(); err != nil {
		t.Error(err)
	}
}

func runtimeWithoutWebhook(t *testing.T, own *testenv.Env) {
	served, other := own.Namespace(t), own.Namespace(t)
	// What a killed run leaves behind must not be in the way.
	own.Controller.Start(t, testenv.Launch{})
	own.Controller.Kill(t)
	own.Controller.Start(t, testenv.Launch{WithoutWebhook: true, Flags: []string{"--namespace", served.Name}})
	if webhook := runtimeWebhook(t, own); webhook != nil {
		t.Fatalf("a webhook is registered at %s", webhook.URL)
	}

	other.CreateInstance("web", other.CreateVersion(runtimeVersion()))
	served.WaitComplete(served.CreateInstance("web", served.CreateVersion(runtimeVersion())))
	served.Patch("web", `{"spec": {"parameters": {"GREETING": "hi"}}}`)
	served.WaitObject("v1", "ConfigMap", "config", scenarioHas("data.value", "hi"))
	served.WaitReady("web")
	served.Patch("web", `{"spec": {"parameters": {"UNDECLARED": "1"}}}`)
	served.WaitCondition("web", kudo.ConditionReady, metav1.ConditionFalse, kudo.ReasonEditRefused)

	if requests := other.Requests(testenv.Filter{}); len(requests) > 0 {
		t.Errorf("the controller went into another namespace: %v", requests)
	}
}

func runtimeAsTenant(t *testing.T, own *testenv.Env) {
	ns := own.Namespace(t)
	ns.Apply(`
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: developer}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin}
subjects: [{kind: User, name: developer}]`)
	developer := own.Login(t, authenticationv1.UserInfo{Username: "developer"})
	testenv.Eventually(t, func() error {
		_, err := ns.As(developer).Instances().List(t.Context(), metav1.ListOptions{})
		return err
	})
	launch := testenv.Launch{WithoutWebhook: true, Kubeconfig: developer.Kubeconfig, Flags: []string{"--namespace", ns.Name}}

	own.Controller.Start(t, launch)
	ns.WaitComplete(ns.CreateInstance("web", ns.CreateVersion(runtimeVersion())))

	own.Controller.Start(t, testenv.Launch{})
	runtimeExits(t, own.Controller.StartReplica(t, launch), "another controller's webhook is registered")
}

func runtimeBesideLocalRun(t *testing.T, own *testenv.Env) {
	own.Controller.Start(t, testenv.Launch{})
	first := runtimeWebhook(t, own)
	for _, launch := range []testenv.Launch{{}, {WithoutWebhook: true}} {
		runtimeExits(t, own.Controller.StartReplica(t, launch), "another local run is serving this cluster")
	}
	if webhook := runtimeWebhook(t, own); webhook == nil || *webhook != *first {
		t.Errorf("the webhook is %v, want the first run's %v", webhook, first)
	}
}

func runtimeBesideInstallation(t *testing.T, own *testenv.Env) {
	ns := own.Namespace(t)
	ns.Kubectl("apply", "--namespace=", "-f", testenv.Root(t, "deploy", "install.yaml"))
	for _, launch := range []testenv.Launch{{}, {WithoutWebhook: true}} {
		runtimeExits(t, own.Controller.StartReplica(t, launch), "cannot start beside the controller that is installed")
	}
	if webhook := runtimeWebhook(t, own); webhook == nil || webhook.URL != "" {
		t.Errorf("the webhook is %v, want the installed one", webhook)
	}
	// This is the remedy that the refusal gives, and the next step shows that it works.
	ns.Kubectl("-n", deploy.Namespace, "delete", "deployment/"+deploy.Name, "mutatingwebhookconfiguration/"+admission.ConfigurationName)
}

func runtimeFailover(t *testing.T, own *testenv.Env) {
	ns := own.Namespace(t)
	elected := testenv.Launch{Flags: []string{"--leader-elect"}}
	own.Controller.Start(t, elected)
	standby := own.Controller.StartReplica(t, elected)
	runtimeServes(t, standby, "/readyz", "ok")
	runtimeServes(t, own.Controller.Process, "/metrics", "planwright_leader 1")
	runtimeServes(t, standby, "/metrics", "planwright_leader 0")

	// The plan waits for a Deployment, which nothing but this test makes healthy.
	version := runtimeVersion().Apply("app", testenv.Deployment("app")).Plan("deploy", "app", "config")
	instance := ns.CreateInstance("web", ns.CreateVersion(version))
	ns.WaitObject("apps/v1", "Deployment", "app")
	own.Controller.Stop(t)
	runtimeServes(t, standby, "/metrics", "planwright_leader 1")
	ns.Kubectl("patch", "deployment", "app", "--subresource=status", "--type=merge", "-p",
		`{"status": {"observedGeneration": 1, "replicas": 1, "updatedReplicas": 1, "readyReplicas": 1, "availableReplicas": 1}}`)
	ns.WaitComplete(instance)
	testenv.Eventually(t, func() error { return admission.Probe(t.Context(), own.Kudo, ns.Name) })
	ns.WaitComplete(ns.Patch("web", `{"spec": {"parameters": {"GREETING": "hi"}}}`))

	leases := own.Kube.CoordinationV1().Leases(deploy.Namespace)
	patch, _ := json.Marshal(map[string]coordinationv1.LeaseSpec{"spec": {HolderIdentity: new("somebody else")}})
	if _, err := leases.Patch(t.Context(), deploy.Name, types.MergePatchType, patch, metav1.PatchOptions{}); err != nil {
		t.Fatal(err)
	}
	runtimeExits(t, standby, "lost the leader's lease")
	if err := leases.Delete(t.Context(), deploy.Name, metav1.DeleteOptions{}); err != nil {
		t.Fatal(err)
	}
}

func runtimeLogsAndMetrics(t *testing.T, own *testenv.Env) {
	const password = "correct-horse-battery"
	ns := own.Namespace(t)
	controller := own.Controller.StartReplica(t, testenv.Launch{Flags: []string{"--log-format=json", "-v=10"}})
	runtimeServes(t, controller, "/readyz", "ok")
	version := testenv.Version("db", "1.0.0").
		Apply("secret", "{apiVersion: v1, kind: Secret, metadata: {name: login}, stringData: {password: "+password+"}}").Plan("deploy", "secret")
	ns.WaitComplete(ns.CreateInstance("db", ns.CreateVersion(version)))
	ns.Kubectl("delete", "secret", "login", "--wait=false")
	for _, series := range []string{
		`planwright_runs_total{outcome="complete",plan="deploy"} 1`,
		`planwright_drift_total{action="repaired"} 1`,
		`planwright_admission_duration_seconds_count{outcome="allowed",resource="instances"} 1`,
		`planwright_instances{ready="True"}`,
		`workqueue_depth{name="instance"}`,
	} {
		runtimeServes(t, controller, "/metrics", series)
	}
	if metrics, _ := controller.Get(t.Context(), "/metrics"); strings.Contains(metrics, ns.Name) {
		t.Error("a namespace is a label's value")
	}
	if err := controller.Stop(); err != nil {
		t.Fatal(err)
	}

	log, err := os.ReadFile(controller.LogFile)
	if err != nil {
		t.Fatal(err)
	}
	if !strings.Contains(string(log), "/secrets/login") {
		t.Error("the log does not show requests, so it is not verbose")
	}
	for line := range strings.Lines(string(log)) {
		if !json.Valid([]byte(line)) {
			t.Errorf("a line is not JSON: %s", line)
		}
		if strings.Contains(line, password) || strings.Contains(line, base64.StdEncoding.EncodeToString([]byte(password))) {
			t.Errorf("a line holds the password: %s", line)
		}
	}
}
