package integration

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"planwright.dev/planwright/internal/testenv"
	"planwright.dev/planwright/internal/userdatatest"
	kudo "planwright.dev/planwright/pkg/apis/kudo/v1beta1"
)

// Cluster API does not run here. The test writes the status that it would.
const nodePoolCRD = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: machinedeployments.cluster.x-k8s.io}
spec:
  group: cluster.x-k8s.io
  names: {kind: MachineDeployment, plural: machinedeployments}
  scope: Namespaced
  versions:
    - name: v1beta2
      served: true
      storage: true
      subresources: {status: {}}
      schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}`

// nodePoolSecret waits until the MachineDeployment asks for a version, and returns the name of its user data.
func nodePoolSecret(ns *testenv.Namespace, version string) string {
	field := func(machines *unstructured.Unstructured, path ...string) string {
		value, _, _ := unstructured.NestedString(machines.Object, append([]string{"spec", "template", "spec"}, path...)...)
		return value
	}
	machines := ns.WaitObject("cluster.x-k8s.io/v1beta2", "MachineDeployment", "blue", func(machines *unstructured.Unstructured) bool {
		return field(machines, "version") == version
	})
	return field(machines, "bootstrap", "dataSecretName")
}

// nodePoolReport says that there are two available machines of a version, and that both are up to date.
func nodePoolReport(ns *testenv.Namespace, version string) {
	generation := ns.Get("cluster.x-k8s.io/v1beta2", "MachineDeployment", "blue").GetGeneration()
	ns.Kubectl("patch", "machinedeployment", "blue", "--subresource=status", "--type=merge", "-p", fmt.Sprintf(
		`{"status": {"observedGeneration": %d, "replicas": 2, "availableReplicas": 2, "upToDateReplicas": 2, "versions": [{"version": %q}]}}`,
		generation, version))
}

// nodePoolNextRelease returns a copy of the example with a later kubelet.
func nodePoolNextRelease(t *testing.T) string {
	dir := t.TempDir()
	if err := os.CopyFS(dir, os.DirFS(testenv.Root(t, "examples", "node-pool"))); err != nil {
		t.Fatal(err)
	}
	file := filepath.Join(dir, "operator.yaml")
	content, err := os.ReadFile(file)
	if err == nil {
		later := strings.NewReplacer("operatorVersion: 0.1.0", "operatorVersion: 0.2.0", "appVersion: 1.34.3", "appVersion: 1.34.4")
		err = os.WriteFile(file, []byte(later.Replace(string(content))), 0o644)
	}
	if err != nil {
		t.Fatal(err)
	}
	return dir
}

func TestNodePoolRollsOnUpgradeAndKeepsItsTokenInSecrets(t *testing.T) {
	t.Parallel()
	ns := env.Namespace(t)
	const token, rotated = "nodeaa.firstsecret00000", "nodebb.secondsecret0000"
	setToken := func(token string) {
		ns.Apply("{apiVersion: v1, kind: Secret, metadata: {name: join}, stringData: {token: " + token + "}}")
	}
	ns.Apply(nodePoolCRD)
	setToken(token)
	profileHealed(t, "osp-ubuntu")
	ns.CLI("install", testenv.Root(t, "examples", "node-pool"), "--instance", "blue", "--parameter-from-secret", "token=join/token",
		"-p", "clusterName=prod", "-p", "serverURL=api.example.com:6443", "-p", "caCertHash="+userdatatest.CACertHash, "-p", "replicas=2",
		"-p", "infrastructureKind=KubevirtMachineTemplate", "-p", "infrastructureName=small", "-p", "values={nodeLabels: {pool: blue}}")
	first := nodePoolSecret(ns, "v1.34.3")
	if join := profileUserData(t, ns, first).Files["/etc/planwright/join.yaml"].Content; !strings.Contains(join, token) || !strings.Contains(join, "pool=blue") {
		t.Errorf("the machines would join with:\n%s", join)
	}
	if secret := ns.Get("v1", "Secret", first); secret.Object["type"] != "cluster.x-k8s.io/secret" || secret.GetLabels()["cluster.x-k8s.io/cluster-name"] != "prod" {
		t.Errorf("the Secret has the type %s and the labels %v", secret.Object["type"], secret.GetLabels())
	}
	nodePoolReport(ns, "v1.34.3")
	ns.WaitReady("blue")

	setToken(rotated)
	ns.WaitComplete(ns.Trigger("blue", "deploy"))
	if nodePoolSecret(ns, "v1.34.3") != first || !strings.Contains(profileUserData(t, ns, first).Files["/etc/planwright/join.yaml"].Content, rotated) {
		t.Error("a new token must reach the same Secret, and roll no machine")
	}

	ns.CLI("upgrade", nodePoolNextRelease(t), "--instance", "blue")
	second := nodePoolSecret(ns, "v1.34.4")
	if second == first || !strings.Contains(profileUserData(t, ns, second).Files["/opt/bin/planwright-node-setup"].Content, "'v1.34.4'") {
		t.Error("an upgrade must point the machines at new user data")
	}
	// Cluster API's first report still counts the old machines as up to date.
	nodePoolReport(ns, "v1.34.3")
	ns.Wait("blue", "waiting for the machines", func(i *kudo.Instance) bool {
		return strings.Contains(fmt.Sprint(i.Status.PlanStatus["deploy"].Phases), "ready-when is not true")
	})
	if ns.Get("v1", "Secret", first) == nil {
		t.Error("the old user data was deleted while machines use it")
	}
	nodePoolReport(ns, "v1.34.4")
	ns.WaitReady("blue")
	ns.WaitGone("v1", "Secret", first)

	setToken("nodecc.mistyped-secret")
	ns.WaitFailed(ns.Trigger("blue", "deploy"))
	visible := env.Controller.Log(t) + ns.Kubectl("get", "instances,operatorversions,machinedeployments,configmaps,events", "-o", "yaml") +
		ns.Kubectl("get", "secrets", "-o", "jsonpath={.items[*].metadata}")
	for _, secret := range []string{token[7:], rotated[7:], "mistyped-secret"} {
		if strings.Contains(visible, secret) {
			t.Errorf("%s shows outside a Secret's data", secret)
		}
	}
	if !strings.Contains(visible, "must be a bootstrap token") {
		t.Error("nothing says why the run failed")
	}
}
