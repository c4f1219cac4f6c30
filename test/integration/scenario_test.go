package integration

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"planwright.dev/planwright/internal/testenv"
	kudo "planwright.dev/planwright/pkg/apis/kudo/v1beta1"
)

// The scenario tests take faults that users of similar controllers report, and check the right result.

const (
	rbacAPI     = "rbac.authorization.k8s.io/v1"
	instanceAPI = "kudo.dev/v1beta1"

	// scenarioRole is named after the namespace, because tests share the cluster.
	scenarioRole = `{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: "{{ .Namespace }}"},
  rules: [{apiGroups: [""], resources: [pods], verbs: [get]}]}`

	scenarioStatefulSet = `apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: db
spec:
  replicas: {{ .Params.replicas }}
  serviceName: db
  podManagementPolicy: Parallel
  persistentVolumeClaimRetentionPolicy: {whenDeleted: Delete}
  selector: {matchLabels: {app: db}}
  template:
    metadata: {labels: {app: db}}
    spec:
      containers: [{name: main, image: postgres, resources: {requests: {cpu: 0.5}}}]
      volumes: [{name: config, configMap: {name: config}}]
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [{{ .Params.mode }}]
        storageClassName: "{{ .Namespace }}"
        resources: {requests: {storage: {{ .Params.size }}}}
`
)

// scenarioDatabase is a ConfigMap, and a StatefulSet that mounts it.
func scenarioDatabase() *testenv.VersionBuilder {
	return testenv.Version("db", "1.0.0").
		Param("replicas", "1").Param("mode", "ReadWriteOnce").Param("size", "1Gi").Param("value", "one").
		Apply("config", testenv.ConfigMap("config", "{{ .Params.value }}")).Apply("set", scenarioStatefulSet).Plan("deploy", "config", "set")
}

// scenarioApp deploys the manifests in one task, with a parameter named value.
func scenarioApp(version string, manifests ...string) *testenv.VersionBuilder {
	return testenv.Version("app", version).Param("value", "one").Apply("app", manifests...).Plan("deploy", "app")
}

func scenarioClaim(name, annotations string) string {
	return fmt.Sprintf(`{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: %s, annotations: {%s}},
  spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}`, name, annotations)
}

// scenarioCRD defines the kind Widget in a group of the namespace's own.
func scenarioCRD(ns *testenv.Namespace) (manifest, apiVersion string) {
	return fmt.Sprintf(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: widgets.%s.example.com},
  spec: {group: %[1]s.example.com, scope: Namespaced, names: {kind: Widget, plural: widgets},
    versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}}`,
		ns.Name), ns.Name + ".example.com/v1"
}

// scenarioAnnotated adds an annotation of ours to a manifest in block style.
func scenarioAnnotated(manifest, name, value string) string {
	return strings.Replace(manifest, "metadata:\n", fmt.Sprintf("metadata:\n  annotations: {planwright.dev/%s: %q}\n", name, value), 1)
}

func scenarioInstall(ns *testenv.Namespace, version *testenv.VersionBuilder, edits ...func(*kudo.Instance)) {
	ns.WaitComplete(ns.CreateInstance("db", ns.CreateVersion(version), edits...))
}

func scenarioSet(ns *testenv.Namespace, name, value string) *kudo.Instance {
	return ns.Patch("db", fmt.Sprintf(`{"spec": {"parameters": {%q: %q}}}`, name, value))
}

func scenarioUpgrade(ns *testenv.Namespace, version *testenv.VersionBuilder) *kudo.Instance {
	return ns.Patch("db", fmt.Sprintf(`{"spec": {"operatorVersion": {"name": %q}}}`, ns.CreateVersion(version)))
}

// scenarioAccount creates the ServiceAccount runner, with the edit role, and returns the edit that uses it.
func scenarioAccount(ns *testenv.Namespace) func(*kudo.Instance) {
	ns.Apply(`{apiVersion: v1, kind: ServiceAccount, metadata: {name: runner}}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: runner},
  roleRef: {kind: ClusterRole, name: edit}, subjects: [{kind: ServiceAccount, name: runner, namespace: $NAMESPACE}]}`)
	return func(instance *kudo.Instance) { instance.Spec.ServiceAccountName = "runner" }
}

// scenarioField prints the value at a dotted path.
func scenarioField(obj *unstructured.Unstructured, path string) string {
	value, _, _ := unstructured.NestedFieldNoCopy(obj.Object, strings.Split(path, ".")...)
	return fmt.Sprint(value)
}

func scenarioHas(path, want string) func(*unstructured.Unstructured) bool {
	return func(obj *unstructured.Unstructured) bool { return scenarioField(obj, path) == want }
}

func scenarioEqual[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s is %v, want %v", what, got, want)
	}
}

// scenarioSays waits until a condition of the Instance db has a message with all the texts.
func scenarioSays(ns *testenv.Namespace, conditionType string, texts ...string) {
	ns.Wait("db", fmt.Sprintf("%s with a message of %q", conditionType, texts), func(instance *kudo.Instance) bool {
		condition := meta.FindStatusCondition(instance.Status.Conditions, conditionType)
		return condition != nil && !slices.ContainsFunc(texts, func(text string) bool { return !strings.Contains(condition.Message, text) })
	})
}

// scenarioCreations counts how often the controller has created a Job.
func scenarioCreations(ns *testenv.Namespace, job string) int {
	return len(ns.Requests(testenv.Filter{Resource: "jobs", Name: job, Code: 201}))
}

// scenarioWritesSince lists the controller's writes in the namespace, Events aside.
func scenarioWritesSince(ns *testenv.Namespace, since time.Time) string {
	var writes []string
	for _, r := range ns.Requests(testenv.Filter{Writes: true, Since: since}) {
		if r.Resource != "events" {
			writes = append(writes, r.Resource+"/"+r.Name)
		}
	}
	return strings.Join(writes, " ")
}
