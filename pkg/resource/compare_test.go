package resource_test

import (
	"errors"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/runtime"
	clienttesting "k8s.io/client-go/testing"

	"planwright.dev/planwright/pkg/resource"
	"planwright.dev/planwright/pkg/resource/resourcetest"
)

const deployment = `
apiVersion: apps/v1
kind: Deployment
metadata:
  namespace: ns
  name: web
  labels: {heritage: kudo, kudo.dev/operator: web, kudo.dev/instance: web}
  annotations: {kudo.dev/plan: deploy, kudo.dev/phase: main, kudo.dev/step: app, kudo.dev/last-plan-execution-uid: first}
spec:
  replicas: 3
  selector: {matchLabels: {app: web}}
  template:
    metadata:
      labels: {app: web, heritage: kudo, kudo.dev/operator: web, kudo.dev/instance: web}
      annotations: {kudo.dev/operator-version: 1.0.0}
    spec:
      volumes: [{name: config, configMap: {name: web}}]
      containers:
      - name: web
        image: web:1
        args: [serve, --port=80]
        env: [{name: A, value: a}, {name: B, value: b}, {name: C, valueFrom: {secretKeyRef: {name: web, key: c}}}]
        ports: [{name: http, containerPort: 80}]
        resources: {requests: {cpu: 500m, memory: 1Gi}, limits: {memory: 1Gi}}
        readinessProbe: {httpGet: {path: /, port: http}}
        volumeMounts: [{name: config, mountPath: /etc/web}]
`

func created(t testing.TB, text string) (c *resourcetest.Cluster, desired, live *object) {
	c, desired = resourcetest.New(t), resourcetest.Parse(t, text)
	return c, desired, ok(c.Client.Create(t.Context(), c.KindOf(desired), desired))(t).Object
}

func TestUpToDateAndMatches(t *testing.T) {
	c, desired, live := created(t, deployment)
	for _, tc := range []struct {
		from, to          string
		upToDate, matches bool
	}{
		{"uid: first", "uid: second", true, true},
		{"kudo.dev/plan: deploy", "kudo.dev/plan: update", true, true},
		{"replicas: 3", "replicas: 3.0\n  paused: null", true, true},
		{"kudo.dev/instance: web", "kudo.dev/instance: other", false, true},
		{"cpu: 500m", "cpu: 0.5", false, true},
		{"{name: A, value: a}, ", "", false, true},
		{"web:1", "web:2", false, false},
		{"serve, --port=80", "--port=80, serve", false, false},
		{"replicas: 3", "replicas: 0", false, false},
	} {
		changed := resourcetest.Parse(t, strings.Replace(deployment, tc.from, tc.to, 1))
		equal(t, tc.to+": up to date", c.Client.UpToDate(changed, live), tc.upToDate)
		equal(t, tc.to+": matches", resource.Matches(changed, live), tc.matches)
	}
	equal(t, "up to date under another key", resource.NewClient(c.Dynamic, []byte("other")).UpToDate(desired, live), false)
}

func TestOnlyQuantitiesHaveSpellings(t *testing.T) {
	equal(t, "matches", resource.Matches(configMap(t, "{cpu: '1'}"), configMap(t, "{cpu: 1000m}")), false)
}

func TestKubectlMayOperateAChildInstance(t *testing.T) {
	c, desired, _ := created(t, "{apiVersion: kudo.dev/v1beta1, kind: Instance, metadata: {namespace: ns, name: db}, spec: {parameters: {A: a}}}")
	live := c.Edit("kubectl-planwright", "Instance", "ns/db", "spec: {suspend: true, parameters: {A: x}}")
	equal(t, "drift", resource.Drift(desired, live), resource.Difference{Fields: []string{"spec.parameters.A"}, Managers: []string{"kubectl-planwright"}})
	live = ok(c.Client.Repair(t.Context(), c.KindOf(desired), desired, live))(t).Object
	equal[any](t, "spec", live.Object["spec"], map[string]any{"suspend": true, "parameters": map[string]any{"A": "a"}})
}

func TestRepairResumesAfterACrashBetweenItsWrites(t *testing.T) {
	c, desired, _ := created(t, "{apiVersion: v1, kind: ConfigMap, metadata: {namespace: ns, name: c}, data: {a: a}}")
	live, patches := c.Edit("kubectl-edit", "ConfigMap", "ns/c", "data: {b: b}"), 0
	c.Dynamic.PrependReactor("patch", "*", func(clienttesting.Action) (bool, runtime.Object, error) {
		patches++
		return patches == 2, nil, errors.New("crash")
	})
	if _, err := c.Client.Repair(t.Context(), c.KindOf(desired), desired, live); err == nil {
		t.Fatal("the repair did not crash")
	}
	live = c.Get("ConfigMap", "ns/c")
	equal(t, "drift", resource.Drift(desired, live).Fields, []string{"data.b"})
	live = ok(c.Client.Repair(t.Context(), c.KindOf(desired), desired, live))(t).Object
	equal(t, "data", live.Object["data"], desired.Object["data"])
}

func TestFieldsNewerThanOurTypesAreSent(t *testing.T) {
	c, desired := resourcetest.New(t), resourcetest.Parse(t, deployment+"        fieldOfTheFuture: {a: 1}\n")
	var sent string
	c.Dynamic.PrependReactor("patch", "*", func(action clienttesting.Action) (bool, runtime.Object, error) {
		sent = string(action.(clienttesting.PatchAction).GetPatch())
		return true, desired, nil
	})
	ok(c.Client.Create(t.Context(), c.KindOf(desired), desired))(t)
	if !strings.Contains(sent, `"fieldOfTheFuture":{"a":1}`) {
		t.Errorf("sent %s", sent)
	}
}

func TestReplaceable(t *testing.T) {
	for api, want := range map[string]bool{
		"v1 Secret": true, "apps/v1 StatefulSet": true, "v1 PersistentVolumeClaim": false, "v1 PersistentVolume": false,
		"v1 Namespace": false, "apiextensions.k8s.io/v1 CustomResourceDefinition": false,
	} {
		equal(t, api, resource.Replaceable(manifestOf(t, api, "metadata: {annotations: {planwright.dev/replace: 'true'}}")), want)
		equal(t, api+" unasked", resource.Replaceable(manifestOf(t, api, "")), false)
	}
}

func TestPlace(t *testing.T) {
	for _, tc := range []struct {
		metadata   string
		namespaced bool
		want       string
	}{
		{"{namespace: other}", true, "home"},
		{"{annotations: {planwright.dev/target-namespace: other}}", true, "other"},
		{"{namespace: other, annotations: {planwright.dev/target-namespace: other}}", false, ""},
	} {
		obj := manifestOf(t, "example.com/v1 Widget", "metadata: "+tc.metadata)
		resource.Place(obj, resource.Kind{Namespaced: tc.namespaced}, "home")
		equal(t, tc.metadata, obj.GetNamespace(), tc.want)
	}
}

func TestConvert(t *testing.T) {
	old := manifestOf(t, "batch/v1beta1 CronJob", "spec: {}")
	converted, warnings, err := resource.Convert(old.Object)
	equal(t, "converted", ok(converted, err)(t), manifestOf(t, "batch/v1 CronJob", "spec: {}").Object)
	equal(t, "warnings", warnings, []string{"CronJob x: batch/v1beta1 was removed from Kubernetes, so it is applied as batch/v1"})
	equal(t, "argument", old.GetAPIVersion(), "batch/v1beta1")

	_, warnings, err = resource.Convert(converted)
	equal(t, "warnings for a current API", ok(warnings, err)(t), nil)

	for _, api := range []string{"certificates.k8s.io/v1beta1 CertificateSigningRequest", "apiextensions.k8s.io/v1beta1 CustomResourceDefinition"} {
		if _, _, err := resource.Convert(manifestOf(t, api, "spec: {}").Object); err == nil {
			t.Errorf("an incomplete %s was converted", api)
		}
	}
}

func BenchmarkCompare(b *testing.B) {
	c, desired, live := created(b, deployment)
	edited := c.Put("kubectl-edit", resourcetest.Parse(b, strings.Replace(deployment, "value: a}", "value: x}, {name: D, value: d}", 1)))
	watched := manifestOf(b, "example.com/v1 Widget", "metadata: {annotations: {planwright.dev/ready-when: self.status.phase == 'Up'}}, status: {phase: Up}")
	for _, tc := range []struct {
		name string
		run  func() bool
	}{
		{"UpToDate", func() bool { return c.Client.UpToDate(desired, live) }},
		{"NoDrift", func() bool { return resource.Drift(desired, live).Empty() }},
		{"Drift", func() bool { return !resource.Drift(desired, edited).Empty() }},
		{"Health", func() bool { return resource.HealthOf(live).State == resource.Progressing }},
		{"ReadyWhen", func() bool { return resource.HealthOf(watched).State == resource.Healthy }},
	} {
		b.Run(tc.name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				if !tc.run() {
					b.Fatal("wrong result")
				}
			}
		})
	}
}
