package integration

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509/pkix"
	"encoding/base64"
	"strings"
	"testing"

	"k8s.io/client-go/util/cert"

	"planwright.dev/planwright/internal/must"
	"planwright.dev/planwright/pkg/resource"
)

func TestResourceConvertsRemovedAPIs(t *testing.T) {
	w := resourceSetUp(t)
	const (
		pods    = "template: {metadata: {labels: {app: a}}, spec: {containers: [{name: a, image: a}]}}"
		chosen  = "selector: {matchLabels: {app: a}}, " + pods
		service = "clientConfig: {service: {namespace: $NAMESPACE, name: a}}"
	)
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	must.Succeed(w.t, err)
	request, err := cert.MakeCSR(key, &pkix.Name{CommonName: "a"}, nil, nil)
	must.Succeed(w.t, err)
	for _, tc := range []struct{ api, body, show, want string }{
		{"extensions/v1beta1 Deployment", "spec: {rollbackTo: {revision: 1}, " + pods + "}", "{.spec.selector.matchLabels.app} {..maxSurge} {.spec.revisionHistoryLimit}", "a 1 2147483647"},
		{"apps/v1beta1 Deployment", "spec: {" + pods + "}", "{.metadata.labels.app} {..maxSurge} {.spec.revisionHistoryLimit}", "a 25% 2"},
		{"apps/v1beta2 Deployment", "spec: {" + chosen + "}", "{.spec.revisionHistoryLimit}", "10"},
		{"extensions/v1beta1 DaemonSet", "spec: {templateGeneration: 1, " + pods + "}", "{.spec.updateStrategy.type}", "OnDelete"},
		{"apps/v1beta1 StatefulSet", "spec: {serviceName: a, " + pods + "}", "{.spec.updateStrategy.type}", "OnDelete"},
		{"apps/v1beta2 StatefulSet", "spec: {serviceName: a, " + chosen + "}", "{.spec.updateStrategy.type}", "RollingUpdate"},
		{"extensions/v1beta1 ReplicaSet", "spec: {" + pods + "}", "{.spec.selector.matchLabels.app}", "a"},
		{"apps/v1beta1 ControllerRevision", "revision: 1, data: {a: b}", "{.apiVersion}", "apps/v1"},
		{"batch/v1beta1 CronJob", "spec: {schedule: '@daily', jobTemplate: {spec: {template: {spec: {restartPolicy: Never, containers: [{name: a, image: a}]}}}}}", "{.apiVersion}", "batch/v1"},
		{"policy/v1beta1 PodDisruptionBudget", "spec: {maxUnavailable: 1, selector: {matchLabels: {app: a}}}", "{.spec.selector.matchLabels.app}", "a"},
		{"policy/v1beta1 PodDisruptionBudget", "spec: {maxUnavailable: 1, selector: {}}", "{.spec}", `{"maxUnavailable":1}`},
		{"autoscaling/v2beta1 HorizontalPodAutoscaler", `spec: {maxReplicas: 3, scaleTargetRef: {apiVersion: extensions/v1beta1, kind: Deployment, name: a}, metrics: [
			{type: Resource, resource: {name: cpu, targetAverageUtilization: 50}}, {type: Pods, pods: {metricName: p, targetAverageValue: 1k}},
			{type: Object, object: {metricName: o, target: {kind: Service, name: s}, targetValue: "2"}}, {type: External, external: {metricName: e, metricSelector: {matchLabels: {q: a}}, targetValue: "3"}}]}`,
			"{.spec.scaleTargetRef.apiVersion} {.spec.metrics[*].*.target.type} {..describedObject.name}", "apps/v1 Utilization AverageValue Value Value s"},
		{"autoscaling/v2beta2 HorizontalPodAutoscaler", "spec: {maxReplicas: 3, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: b}}", "{.apiVersion}", "autoscaling/v2"},
		{"extensions/v1beta1 Ingress", "spec: {backend: {serviceName: a, servicePort: 80}}", "{.spec.defaultBackend}", `{"service":{"name":"a","port":{"number":80}}}`},
		{"networking.k8s.io/v1beta1 Ingress", "spec: {rules: [{http: {paths: [{backend: {serviceName: a, servicePort: http}}]}}]}", "{..pathType} {..port.name}", "ImplementationSpecific http"},
		{"networking.k8s.io/v1beta1 IngressClass", "spec: {controller: example.com/a}", "{.apiVersion}", "networking.k8s.io/v1"},
		{"extensions/v1beta1 NetworkPolicy", "spec: {podSelector: {}}", "{.apiVersion}", "networking.k8s.io/v1"},
		{"discovery.k8s.io/v1beta1 EndpointSlice", "addressType: IPv4, endpoints: [{addresses: [192.0.2.1], topology: {kubernetes.io/hostname: node}}]", "{..nodeName}", "node"},
		{"rbac.authorization.k8s.io/v1beta1 Role", "rules: [{apiGroups: [''], resources: [pods], verbs: [get]}]", "{..verbs[0]}", "get"},
		{"rbac.authorization.k8s.io/v1beta1 ClusterRole", "rules: []", "{.apiVersion}", "rbac.authorization.k8s.io/v1"},
		{"rbac.authorization.k8s.io/v1beta1 ClusterRoleBinding", "roleRef: {kind: ClusterRole, name: a}, subjects: [{kind: User, name: a}]", "{.subjects[0].name}", "a"},
		{"rbac.authorization.k8s.io/v1alpha1 RoleBinding", "roleRef: {kind: Role, name: a}, subjects: [{apiVersion: v1, kind: User, name: '*'}]", "{.subjects[0].name}", "system:authenticated"},
		{"admissionregistration.k8s.io/v1beta1 ValidatingWebhookConfiguration", "webhooks: [{name: a.example.com, " + service + "}, {name: a.example.com, sideEffects: None, " + service + "}]",
			"{..failurePolicy} {..timeoutSeconds} {..sideEffects}", "Ignore Ignore 30 30 NoneOnDryRun None"},
		{"admissionregistration.k8s.io/v1beta1 MutatingWebhookConfiguration", "webhooks: [{name: a.example.com, " + service + "}]", "{..matchPolicy} {..admissionReviewVersions[0]}", "Exact v1beta1"},
		{"admissionregistration.k8s.io/v1beta1 ValidatingAdmissionPolicyBinding", "spec: {policyName: none, validationActions: [Warn]}", "{.apiVersion}", "admissionregistration.k8s.io/v1"},
		{"storage.k8s.io/v1beta1 CSIStorageCapacity", "storageClassName: a", "{.apiVersion}", "storage.k8s.io/v1"},
		{"certificates.k8s.io/v1beta1 CertificateSigningRequest", "spec: {signerName: example.com/a, request: " + base64.StdEncoding.EncodeToString(request) + "}",
			"{.spec.usages[*]}", "digital signature key encipherment"},
		{"scheduling.k8s.io/v1beta1 PriorityClass", "value: 1", "{.apiVersion}", "scheduling.k8s.io/v1"},
		{"storage.k8s.io/v1beta1 StorageClass", "provisioner: example.com/a", "{.apiVersion}", "storage.k8s.io/v1"},
		{"storage.k8s.io/v1beta1 CSIDriver", "spec: {attachRequired: false}", "{.apiVersion}", "storage.k8s.io/v1"},
		{"coordination.k8s.io/v1beta1 Lease", "spec: {holderIdentity: a}", "{.apiVersion}", "coordination.k8s.io/v1"},
		{"node.k8s.io/v1beta1 RuntimeClass", "handler: a", "{.handler}", "a"},
		{"node.k8s.io/v1alpha1 RuntimeClass", "spec: {runtimeHandler: a}", "{.handler}", "a"},
		{"flowcontrol.apiserver.k8s.io/v1beta2 FlowSchema", "spec: {priorityLevelConfiguration: {name: a}}", "{.apiVersion}", "flowcontrol.apiserver.k8s.io/v1"},
		{"flowcontrol.apiserver.k8s.io/v1beta1 PriorityLevelConfiguration", "spec: {type: Limited, limited: {assuredConcurrencyShares: 5, limitResponse: {type: Reject}}}", "{..nominalConcurrencyShares}", "5"},
	} {
		apiVersion, kind, _ := strings.Cut(tc.api, " ")
		o := w.render("{apiVersion: " + apiVersion + ", kind: " + kind + ", metadata: {name: $NAMESPACE}, " + tc.body + "}")
		// A dry run, since several of these would affect the whole cluster.
		applied, err := w.client.DryRun(t.Context(), o.kind, o.desired, nil)
		if err != nil || len(applied.Warnings) > 0 {
			t.Errorf("%s: %v %q", tc.api, err, applied.Warnings)
			continue
		}
		w.equal(tc.api, resourcePrint(t, applied.Object, tc.show), tc.want)
	}
}

func TestResourceConvertsCRDs(t *testing.T) {
	const spec = `{"anything":{"deep":[1]},"list":[{"x":1}],"port":"http","size":3}`
	for _, tc := range []struct {
		name, crd, want string
		validates       bool
	}{
		{name: "schemaless", crd: "version: v1", want: spec},
		{name: "several versions", want: spec, crd: `versions: [{name: v1, served: true, storage: true}, {name: v2, served: true}], subresources: {status: {}},
			additionalPrinterColumns: [{name: Size, type: integer, JSONPath: .spec.size}], conversion: {strategy: None}`},
		{name: "not structural", want: spec, validates: true, crd: `version: v1, subresources: {status: {}}, validation: {openAPIV3Schema: {properties: {
			apiVersion: {description: a}, metadata: {type: object, description: a, properties: {name: {maxLength: 9}, labels: {type: object}}},
			spec: {required: [size], oneOf: [{required: [size]}, {properties: {other: {minimum: 1}}, required: [other]}], properties: {
				size: {type: integer, maximum: 5}, port: {anyOf: [{type: string}, {type: integer}]}, list: {type: array}, anything: {type: object},
				either: {oneOf: [{type: string}, {type: boolean}]}, map: {additionalProperties: {type: string}}, open: {type: object, additionalProperties: true}}}}}}`},
		{name: "pruned", want: `{"size":3}`, validates: true, crd: `version: v1, preserveUnknownFields: false,
			validation: {openAPIV3Schema: {type: object, properties: {spec: {type: object, properties: {size: {type: integer, maximum: 5}}}}}}`},
	} {
		t.Run(tc.name, func(t *testing.T) {
			w := resourceSetUp(t)
			crd := w.render(`{apiVersion: apiextensions.k8s.io/v1beta1, kind: CustomResourceDefinition, metadata: {name: widgets.$NAMESPACE.example.com},
				spec: {group: $NAMESPACE.example.com, names: {kind: Widget, plural: widgets}, ` + tc.crd + "}}").create()
			crd.waitHealth(resource.Healthy, "")
			crd.write(w.client.Repair).has(`{.metadata.generation}{.metadata.annotations.planwright\.dev/dropped-fields}`, "1")
			if !resource.Matches(crd.desired, crd.live()) {
				t.Error("a second Instance could not share the CRD")
			}

			w.serve(resourceWidget)
			widget := w.render(resourceWidget, "spec: "+spec).create()
			widget.has("{.spec}", tc.want)
			if tc.want == spec {
				for _, edit := range []string{"{deep: [2]}", "{deep: null}"} {
					widget.edit("other", "spec: {anything: "+edit+"}")
					w.equal("drift", len(resource.Drift(widget.desired, widget.live()).Fields), 1)
					widget.write(w.client.Repair).has("{.spec}", spec)
				}
			}
			if err := w.render(resourceWidget, "spec: {size: 6}").try(w.client.Update); (err != nil) != tc.validates {
				t.Errorf("a size over the maximum: %v", err)
			}
		})
	}
}
