package resource_test

import (
	"fmt"
	"strings"
	"testing"

	"planwright.dev/planwright/pkg/resource"
	"planwright.dev/planwright/pkg/resource/resourcetest"
)

// manifestOf builds an object at generation 2 from "APIVERSION KIND" and its other fields.
func manifestOf(t testing.TB, api, fields string) *object {
	apiVersion, kind, _ := strings.Cut(api, " ")
	obj := resourcetest.Parse(t, fmt.Sprintf("{apiVersion: %s, kind: %s, %s}", apiVersion, kind, fields))
	obj.SetName("x")
	obj.SetGeneration(2)
	return obj
}

func wantHealth(t *testing.T, obj *object, want string) {
	t.Helper()
	health := resource.HealthOf(obj)
	if got := fmt.Sprint(health.State, ": ", health.Message); !strings.HasPrefix(got, want) {
		t.Errorf("got %q, want %q for %.300s", got, want, fmt.Sprint(obj.Object))
	}
}

func TestHealthByKind(t *testing.T) {
	const (
		seen    = "status: {observedGeneration: 2, "
		three   = "spec: {replicas: 3}, " + seen
		rolling = "spec: {replicas: 3, updateStrategy: {rollingUpdate: {partition: 1}}}, " + seen
	)
	for api, cases := range map[string]map[string]string{
		"apps/v1 Deployment": {
			"spec: {replicas: 0}": "Progressing: its controller has not yet seen generation 2",
			"status: {observedGeneration: 1, replicas: 1, updatedReplicas: 1, availableReplicas: 1}":        "Progressing: its controller",
			three + "replicas: 3, updatedReplicas: 2, availableReplicas: 3}":                                "Progressing: 2 of 3 replicas are updated",
			three + "replicas: 4, updatedReplicas: 3, availableReplicas: 3}":                                "Progressing: 1 old replicas",
			three + "replicas: 3, updatedReplicas: 3, availableReplicas: 2}":                                "Progressing: 2 of 3 replicas are available",
			three + "replicas: 3, updatedReplicas: 3, availableReplicas: 3}":                                "Healthy",
			three + "conditions: [{type: Progressing, status: 'False', reason: ProgressDeadlineExceeded}]}": "Progressing: 0 of 3 replicas are updated: ProgressDeadlineExceeded",
			three + "conditions: [{type: ReplicaFailure, status: 'True', message: quota}]}":                 "Progressing: 0 of 3 replicas are updated: quota",
			"spec: {replicas: 0}, " + seen + "}":                                                            "Healthy",
		},
		"apps/v1 StatefulSet": {
			three + "readyReplicas: 2}":                                                                                      "Progressing: 2 of 3 replicas are ready",
			three + "readyReplicas: 3, currentRevision: a, updateRevision: b}":                                               "Progressing: 0 of 3 replicas are updated",
			three + "readyReplicas: 3, currentRevision: b, updateRevision: b}":                                               "Healthy",
			rolling + "readyReplicas: 3, updatedReplicas: 1}":                                                                "Progressing: 1 of 2 replicas are updated",
			rolling + "readyReplicas: 3, updatedReplicas: 2, currentRevision: a, updateRevision: b}":                         "Healthy",
			"spec: {updateStrategy: {type: OnDelete}}, " + seen + "readyReplicas: 1, currentRevision: a, updateRevision: b}": "Healthy",
		},
		"apps/v1 DaemonSet": {
			seen + "desiredNumberScheduled: 2, updatedNumberScheduled: 1, numberAvailable: 2}":                     "Progressing: 1 of 2 pods are updated",
			seen + "desiredNumberScheduled: 2, updatedNumberScheduled: 2, numberAvailable: 1}":                     "Progressing: 1 of 2 pods are available",
			"spec: {updateStrategy: {type: OnDelete}}, " + seen + "desiredNumberScheduled: 2, numberAvailable: 2}": "Healthy",
		},
		"apps/v1 ReplicaSet":       {three + "availableReplicas: 2}": "Progressing: 2 of 3", three + "availableReplicas: 3}": "Healthy"},
		"v1 ReplicationController": {seen + "}": "Progressing: 0 of 1"},
		"batch/v1 Job": {
			"spec: {completions: 3}, status: {succeeded: 1}":                                                 "Progressing: 1 of 3 completions",
			"spec: {completions: 3}, status: {succeeded: 3}":                                                 "Healthy",
			"spec: {parallelism: 2}, status: {succeeded: 1, active: 1}":                                      "Progressing",
			"spec: {completions: 3}, status: {succeeded: 1, conditions: [{type: Complete, status: 'True'}]}": "Healthy",
			"spec: {suspend: true}": "Progressing: it is suspended",
			"status: {failed: 2}":   "Progressing",
			"status: {succeeded: 1, conditions: [{type: FailureTarget, status: 'True'}]}":      "Progressing: it is stopping",
			"status: {conditions: [{type: Failed, status: 'True', reason: DeadlineExceeded}]}": "Failed: it failed: DeadlineExceeded",
		},
		"v1 Pod": {
			"status: {phase: Succeeded}": "Healthy",
			"status: {phase: Running, conditions: [{type: Ready, status: 'True'}]}": "Healthy",
			"status: {phase: Pending}":                 "Progressing: it is not ready",
			"status: {phase: Failed, reason: Evicted}": "Failed: it failed: Evicted",
		},
		"v1 Service": {
			"spec: {type: ExternalName}":                                                "Healthy",
			"spec: {clusterIP: None}":                                                   "Healthy",
			"spec: {type: LoadBalancer, clusterIP: 10.0.0.1}":                           "Progressing: its load balancer",
			"spec: {type: LoadBalancer, clusterIP: 10.0.0.1, externalIPs: [192.0.2.1]}": "Healthy",
		},
		"v1 Namespace":             {"status: {phase: Active}": "Healthy", "status: {}": "Progressing"},
		"v1 PersistentVolumeClaim": {"status: {phase: Pending}": "Healthy"},
		"v1 ConfigMap":             {"data: {}": "Healthy", "metadata: {deletionTimestamp: '2026-01-01T00:00:00Z'}": "Progressing: it is being deleted"},
		"apiextensions.k8s.io/v1 CustomResourceDefinition": {
			"status: {conditions: [{type: NamesAccepted, status: 'False', reason: KindConflict}]}": "Progressing: its names are not accepted: KindConflict",
			"status: {conditions: [{type: Established, status: 'True'}]}":                          "Healthy",
		},
		"kudo.dev/v1beta1 Instance": {
			"spec: {}": "Progressing",
			seen + "conditions: [{type: Ready, status: 'True', observedGeneration: 1}]}":                              "Progressing: its controller",
			seen + "conditions: [{type: Ready, status: 'True', observedGeneration: 2}]}":                              "Healthy",
			seen + "conditions: [{type: Ready, status: Unknown, reason: PlanInProgress}]}":                            "Progressing: it is not Ready: PlanInProgress",
			seen + "conditions: [{type: Ready, status: 'False', reason: PlanInFatalError}]}":                          "Failed",
			"status: {observedGeneration: 1, conditions: [{type: Ready, status: 'False', reason: PlanInFatalError}]}": "Progressing",
		},
		"example.com/v1 Widget": {
			"spec: {}":                        "Healthy",
			"status: a word":                  "Healthy",
			"status: {observedGeneration: 1}": "Progressing: its controller",
			"status: {conditions: [{type: Ready, status: 'True', observedGeneration: 1}]}": "Progressing: its controller",
			"status: {conditions: [{type: Ready, status: 'False', reason: Starting}]}":     "Progressing: its Ready condition is not True: Starting",
			"status: {conditions: [{type: Reconciling, status: 'True'}]}":                  "Progressing: it is reconciling",
			"status: {conditions: [{type: Stalled, status: 'True', message: no licence}]}": "Failed: it is stalled: no licence",
		},
	} {
		for fields, want := range cases {
			wantHealth(t, manifestOf(t, api, fields), want)
		}
	}
}

func TestHealthByExpression(t *testing.T) {
	const (
		up     = "self.status.phase == 'Up'"
		broken = "self.status.phase == 'Broken'"
		costly = "Failed: annotation planwright.dev/ready-when: the expression costs more"
	)
	long := "[" + strings.Repeat("1, ", 400) + "]"
	for _, tc := range []struct{ readyWhen, failedWhen, status, want string }{
		{up, "", "null", "Progressing"},
		{up, "", "{}", "Progressing: ready-when is not true: " + up + " (phase is not set yet)"},
		{up, broken, "{phase: Down}", "Progressing: ready-when is not true"},
		{up, broken, "{phase: Up}", "Healthy"},
		{up, broken, "{phase: Broken}", "Failed: failed-when is true"},
		{up, broken, "{phase: Broken, observedGeneration: 1}", "Progressing: its controller"},
		{"", broken, "{}", "Healthy"},
		{"self.status.?n.orValue(0) >= 1.5", "", "{'n': 2}", "Healthy"},
		{"self.status.conditions.exists(c, c.type == 'A' && c.reason.matches('^O+k$'))", "", "{conditions: [{type: A, reason: Ok}]}", "Healthy"},
		{"size(self.status.items.filter(i, i in [1, 2])) == 400", "", "{items: " + long + "}", "Healthy"},
		{"self.status.phase", "", "{phase: Up}", "Failed: annotation planwright.dev/ready-when: the expression gives string"},
		{"self.status.items.all(a, self.status.items.all(b, a == b))", "", "{items: " + long + "}", costly},
		{"[self.status.text]" + strings.Repeat(".map(x, x + x)", 24) + "[0] != ''", "", "{text: a}", costly},
		{"[self.status.items]" + strings.Repeat(".map(x, x + x)", 16) + "[0] != []", "", "{items: " + long + "}", costly},
	} {
		obj := manifestOf(t, "example.com/v1 Widget", "status: "+tc.status)
		obj.SetAnnotations(map[string]string{"planwright.dev/ready-when": tc.readyWhen, "planwright.dev/failed-when": tc.failedWhen})
		wantHealth(t, obj, tc.want)
	}
}

func TestCheckAnnotations(t *testing.T) {
	for _, tc := range []struct{ name, value, want string }{
		{"keep", "' True '", ""},
		{"keep", "true", "put it in quotes"},
		{"replace", "'yes'", "neither"},
		{"target-namespace", "''", ""},
		{"target-namespace", "Shop", "not a namespace's name"},
		{"ignore-fields", `"- spec.replicas\r\n- data['a,b'], /data/c,\r\n"`, ""},
		{"ignore-fields", "'spec.a['", "closing bracket"},
		{"ignore-fields", "metadata.name", "cannot be ignored"},
		{"ready-when", "has(self.status)", ""},
		{"ready-when", "status.ready", "the object is called self"},
		{"ready-when", "'1 + 1'", "must give true or false"},
		{"failed-when", strings.Repeat("true && ", 600) + "true", "longer than"},
		{"failed-when", "'[self, self] == []'", "only one item"},
		{"failed-when", "self.a.matches(self.b)", "must be a constant"},
		{"failed-when", `self.a.matches("a{999}")`, "too large"},
		{"failed-when", `self.a.matches("(")`, "missing closing"},
	} {
		obj := resourcetest.Parse(t, "metadata:\n  annotations:\n    planwright.dev/"+tc.name+": "+tc.value)
		if err := resource.CheckAnnotations(obj); (err == nil) != (tc.want == "") || !strings.Contains(fmt.Sprint(err), tc.want) {
			t.Errorf("%s: %.40s: got %v, want %q", tc.name, tc.value, err, tc.want)
		}
	}
}

func TestPodTrouble(t *testing.T) {
	for status, want := range map[string]string{
		"{containerStatuses: [{state: {waiting: {reason: ContainerCreating}}}]}":                                          "",
		"{containerStatuses: [{state: {waiting: {reason: ImagePullBackOff, message: no image}}}]}":                        "pod x: ImagePullBackOff: no image",
		"{conditions: [{type: PodScheduled, status: 'False', reason: Unschedulable}]}":                                    "pod x: Unschedulable",
		"{initContainerStatuses: [{name: a, state: {terminated: {exitCode: 137, reason: OOMKilled, message: private}}}]}": "pod x: OOMKilled: container a exited with code 137",
		"{phase: Running, conditions: [{type: Ready, status: 'False', reason: ContainersNotReady}]}":                      "pod x: ContainersNotReady",
	} {
		equal(t, status, resource.PodTrouble(manifestOf(t, "v1 Pod", "status: "+status)), want)
	}
}

func TestSelectsPod(t *testing.T) {
	pod := manifestOf(t, "v1 Pod", "metadata: {labels: {app: a}}")
	for _, tc := range []struct {
		api, fields string
		want        bool
	}{
		{"apps/v1 StatefulSet", "spec: {selector: {matchExpressions: [{key: app, operator: Exists}]}}", true},
		{"v1 ReplicationController", "spec: {selector: {app: a}}", true},
		{"v1 Pod", "spec: {}", true},
		{"apps/v1 Deployment", "spec: {selector: {matchLabels: {app: b}}}", false},
		{"apps/v1 Deployment", "metadata: {namespace: other}, spec: {selector: {matchLabels: {app: a}}}", false},
		{"batch/v1 Job", "spec: {}", false},
		{"v1 Service", "spec: {selector: {app: a}}", false},
	} {
		equal(t, tc.api+" "+tc.fields, resource.SelectsPod(manifestOf(t, tc.api, tc.fields), pod), tc.want)
	}
}
