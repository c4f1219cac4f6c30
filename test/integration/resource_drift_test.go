package integration

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	admissionv1 "k8s.io/api/admission/v1"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/cert"

	"planwright.dev/planwright/internal/must"
	"planwright.dev/planwright/internal/testenv"
	"planwright.dev/planwright/pkg/resource"
)

func TestResourceServerSpellingsAreNotDrift(t *testing.T) {
	w := resourceSetUp(t)
	theirs := env.Namespace(t)
	for _, o := range []resourceObject{
		w.render(resourceDeployment, "{metadata: {creationTimestamp: null, labels: {}}, status: {replicas: 3}}",
			resourceContainer(`args: [], stdin: false, workingDir: "", env: [{name: A, value: ""}, {name: B, valueFrom: {fieldRef: {fieldPath: metadata.name}}}],
				resources: {requests: {cpu: 0.5, memory: 1024Mi}, limits: {cpu: 1, memory: "2e9"}}, readinessProbe: {httpGet: {port: 80}, initialDelaySeconds: 0}`),
			"spec: {template: {spec: {hostNetwork: false, tolerations: [], nodeSelector: {}, securityContext: {runAsUser: 0}, volumes: [{name: v, emptyDir: {sizeLimit: 0.5Gi}}]}}}"),
		w.render(resourceStatefulSet),
		w.render(resourceJob),
		w.render(resourcePod),
		w.render(resourceDaemonSet, "spec: {template: {spec: {imagePullSecrets: [{name: null}]}}}"),
		w.render(resourceBinding),
		w.render(resourceClaim),
		w.render(resourceSecret),
		w.render(resourceConfigMap, "data: {blank: null, empty: ''}"),
		w.render(resourceService, `spec: {type: NodePort, clusterIP: "", ports: [{name: a, port: 53, nodePort: 0}, {name: b, port: 53, protocol: UDP}]}`),
		w.render("{apiVersion: v1, kind: ServiceAccount, metadata: {name: sa}, secrets: []}"),
		w.render("{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: np}, spec: {podSelector: {}, ingress: [{ports: [{port: 80}]}]}}"),
	} {
		o.create().write(w.client.Update).write(w.client.Repair)
		o.desired.SetNamespace(theirs.Name)
		if !resource.Matches(o.desired, o.createAs("other").live()) {
			t.Errorf("%s does not match the manifest that someone else created it from", o.kind.Kind)
		}
	}
}

func TestResourceDrift(t *testing.T) {
	const web = "spec.template.spec.containers[name=web]"
	for _, tc := range []struct {
		name, manifest, rendered string
		// The manager is kubectl-edit unless another is named.
		manager, edit, subresource string
		drift                      []string
		// want is what the JSONPath template show prints after a repair.
		show, want string
	}{
		{name: "changed value", manifest: resourceDeployment, edit: resourceContainer("image: other"),
			drift: []string{web + ".image"}, show: "{..image}", want: "web:1"},
		{name: "changed by a controller", manifest: resourceDeployment, manager: "updater", edit: resourceContainer("image: other"),
			drift: []string{web + ".image"}, show: "{..image}", want: "web:1"},
		{name: "removed list", manifest: resourceDeployment, edit: resourceContainer("env: null"),
			drift: []string{web + ".env"}, show: "{..env[*].name}", want: "A"},
		{name: "removed zero", manifest: resourceDeployment, rendered: resourceContainer("securityContext: {privileged: false}"), edit: resourceContainer("securityContext: null"),
			drift: []string{web + ".securityContext.privileged"}, show: "{..privileged}", want: "false"},
		{name: "set what was blank", manifest: resourceDeployment, rendered: resourceContainer("stdin: false"), edit: resourceContainer("stdin: true"),
			drift: []string{web + ".stdin"}, show: "{..stdin}"},
		{name: "removed label", manifest: resourceConfigMap, rendered: "metadata: {labels: {heritage: kudo}}", edit: "metadata: {labels: null}",
			drift: []string{"metadata.labels.heritage"}, show: "{.metadata.labels.heritage}", want: "kudo"},
		{name: "added env", manifest: resourceDeployment, edit: resourceContainer("env: [{name: B, value: b}]"),
			drift: []string{web + ".env[name=B]"}, show: "{..env[*].name}", want: "A"},
		{name: "added container", manifest: resourceDeployment, edit: "spec: {template: {spec: {containers: [{name: debug, image: debug}]}}}",
			drift: []string{"spec.template.spec.containers[name=debug]"}, show: "{..image}", want: "web:1"},
		{name: "added limit", manifest: resourceDeployment, edit: resourceContainer("resources: {limits: {cpu: 1}}"),
			drift: []string{web + ".resources.limits"}, show: "{..resources}", want: "{}"},
		{name: "added key", manifest: resourceConfigMap, edit: "data: {c: c}", drift: []string{"data.c"}, show: "{.data}", want: `{"a":"a","b.conf":"b"}`},
		{name: "added subject", manifest: resourceBinding, edit: "subjects: [{kind: User, name: eve}]", drift: []string{"subjects"}, show: "{.subjects}"},
		{name: "added subject to none", manifest: resourceBinding, rendered: "subjects: null", edit: "subjects: [{kind: User, name: eve}]", drift: []string{"subjects"}, show: "{.subjects}"},
		{name: "added selector label", manifest: resourceService, edit: "spec: {selector: {x: z}}", drift: []string{"spec.selector"}, show: "{.spec.selector}", want: `{"app":"web"}`},
		{name: "changed default", manifest: resourceDeployment, edit: resourceContainer("imagePullPolicy: Never"),
			drift: []string{web + ".imagePullPolicy"}, show: "{..imagePullPolicy}", want: "IfNotPresent"},
		{name: "added service account", manifest: resourceDeployment, edit: "spec: {template: {spec: {serviceAccountName: sa}}}",
			drift: []string{"spec.template.spec.serviceAccount", "spec.template.spec.serviceAccountName"}, show: "{..serviceAccountName}"},
		{name: "changed strategy", manifest: resourceDeployment, edit: "spec: {strategy: {type: Recreate, rollingUpdate: null}}",
			drift: []string{"spec.strategy.type"}, show: "{.spec.strategy.type}", want: "RollingUpdate"},
		{name: "strategy back to rolling", manifest: resourceDeployment, rendered: "spec: {strategy: {type: Recreate}}", edit: "spec: {strategy: {type: RollingUpdate}}",
			drift: []string{"spec.strategy.rollingUpdate", "spec.strategy.type"}, show: "{.spec.strategy}", want: `{"type":"Recreate"}`},
		{name: "changed service type", manifest: resourceService, edit: "spec: {type: NodePort}",
			drift: []string{"spec.externalTrafficPolicy", "spec.type"}, show: "{.spec.type}{..nodePort}", want: "ClusterIP"},
		{name: "changed port", manifest: resourceService, manager: "console", edit: "spec: {ports: [{port: 80, $patch: delete}, {name: http, port: 81}]}",
			drift: []string{"spec.ports[port=80,protocol=TCP]"}, show: "{.spec.ports[*].port}", want: "80"},
		{name: "value to valueFrom", manifest: resourceDeployment, manager: "console", edit: resourceContainer("env: [{name: A, value: null, valueFrom: {fieldRef: {fieldPath: metadata.name}}}]"),
			drift: []string{web + ".env[name=A].value"}, show: "{..env}", want: `[{"name":"A","value":"a"}]`},
		{name: "secret", manifest: resourceSecret, edit: "stringData: {password: other}", drift: []string{"data.password"}, show: "{.data.password}", want: "aHVudGVyMmh1bnRlcjI="},
		{name: "edited replicas", manifest: resourceDeployment, edit: "spec: {replicas: 2}", drift: []string{"spec.replicas"}, show: "{.spec.replicas}", want: "1"},

		{name: "scaled", manifest: resourceDeployment, manager: "kubectl", subresource: "scale", edit: "spec: {replicas: 2}", show: "{.spec.replicas}", want: "2"},
		{name: "scaled to zero", manifest: resourceDeployment, manager: "kubectl", subresource: "scale", edit: "spec: {replicas: 0}", show: "{.spec.replicas}", want: "0"},
		{name: "added label", manifest: resourceConfigMap, edit: "metadata: {labels: {team: a}}", show: "{.metadata.labels.team}", want: "a"},
		{name: "rollout restart", manifest: resourceDeployment, manager: "kubectl-rollout", edit: "spec: {template: {metadata: {annotations: {kubectl.kubernetes.io/restartedAt: now}}}}",
			show: "{.spec.template.metadata.annotations.*}", want: "now"},
		{name: "injected container", manifest: resourceDeployment, manager: "mesh", edit: "spec: {template: {spec: {containers: [{name: proxy, image: proxy}]}}}",
			show: "{..image}", want: "proxy web:1"},
		{name: "ignored field", manifest: resourceDeployment, rendered: resourceAnnotation("ignore-fields", web+".image"), edit: resourceContainer("image: other"),
			show: "{..image}", want: "other"},
		{name: "ignored addition", manifest: resourceDeployment, rendered: resourceAnnotation("ignore-fields", "spec.template.spec.containers[*].env"), edit: resourceContainer("env: [{name: B, value: b}]"),
			show: "{..env[*].name}", want: "B A"},
		{name: "ignored removal", manifest: resourceConfigMap, rendered: resourceAnnotation("ignore-fields", "data.b.conf"), edit: "data: {b.conf: null}", show: "{.data}", want: `{"a":"a"}`},
		{name: "beside an ignored field", manifest: resourceConfigMap, rendered: resourceAnnotation("ignore-fields", "data.a"), edit: "data: {a: x, b.conf: x}",
			drift: []string{"data.b.conf"}, show: "{.data}", want: `{"a":"x","b.conf":"b"}`},
		{name: "create-only", manifest: resourceConfigMap, rendered: resourceAnnotation("create-only", "true"), edit: "data: {a: x, b.conf: null, c: c}", show: "{.data}", want: `{"a":"x","c":"c"}`},
	} {
		t.Run(tc.name, func(t *testing.T) {
			w := resourceSetUp(t)
			o := w.render(tc.manifest, tc.rendered).create()
			if tc.manager == "" {
				tc.manager = "kubectl-edit"
			}
			o.edit(tc.manager, tc.edit, strings.Fields(tc.subresource)...)

			drift := resource.Drift(o.desired, o.live())
			w.equal("drift", drift.Fields, tc.drift)
			if len(drift.Managers) > 0 {
				w.equal("managers", drift.Managers, []string{tc.manager})
			}
			o.write(w.client.Repair).has(tc.show, tc.want)
		})
	}
}

func TestResourceRepairsAfterKubectl(t *testing.T) {
	w := resourceSetUp(t)
	o := w.render(resourceDeployment).create()
	w.Kubectl("scale", "deployment/web", "--replicas=2")
	o.settled()

	w.Kubectl("set", "env", "deployment/web", "A=changed", "B=added")
	w.equal("managers", resource.Drift(o.desired, o.live()).Managers, []string{"kubectl-set"})
	o.write(w.client.Repair).has("{.spec.replicas} {..env[*].value}", "2 a")

	edited := w.render(resourceDeployment, resourceContainer("image: other, args: [debug]"), "spec: {replicas: null}")
	text, err := json.Marshal(edited.desired)
	must.Succeed(w.t, err)
	file := filepath.Join(t.TempDir(), "web.json")
	must.Succeed(w.t, os.WriteFile(file, text, 0o600))
	for _, verb := range [][]string{{"apply"}, {"apply", "--server-side", "--force-conflicts"}, {"replace"}} {
		// A replace can lose to the Deployment controller's write.
		testenv.Eventually(t, func() error {
			if result := w.TryKubectl(append(verb, "--validate=false", "-f", file)...); result.ExitCode != 0 {
				return errors.New(result.Stderr)
			}
			return nil
		})
		o.write(w.client.Repair).has("{.spec..image}{.spec..args}", "web:1")
	}
}

func TestResourceHandsReplicasToAnAutoscaler(t *testing.T) {
	w := resourceSetUp(t)
	w.render(resourceDeployment, "spec: {replicas: 5, paused: true}").create()
	o := w.render(resourceDeployment, "spec: {replicas: null, paused: true}").write(w.client.Update)
	o.has("{.spec.replicas}", "5")

	o.edit("autoscaler", "spec: {replicas: 7}", "scale")
	o.edit("kubectl-edit", resourceContainer("image: other"))
	o.write(w.client.Repair).has("{.spec.replicas} {..image}", "7 web:1")
	o.write(w.client.Update).has("{.spec.replicas}", "7")

	w.render(resourceDeployment, "spec: {replicas: 3, paused: true}").write(w.client.Update).has("{.spec.replicas}", "3")
}

func TestResourceLeavesAnInjectedBundle(t *testing.T) {
	w := resourceSetUp(t)
	o := w.render(`{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration, metadata: {name: $NAMESPACE},
		webhooks: [{name: a.example.com, sideEffects: None, admissionReviewVersions: [v1], timeoutSeconds: 5, clientConfig: {caBundle: Cg==, service: {namespace: $NAMESPACE, name: a}}}]}`).create()
	o.edit("cainjector", "webhooks: [{name: a.example.com, clientConfig: {caBundle: Y2E=}}]")
	o.settled()
	o.edit("kubectl-edit", "webhooks: [{name: a.example.com, timeoutSeconds: 9}]")
	o.write(w.client.Repair).has("{..caBundle} {..timeoutSeconds}", "Y2E= 5")
}

func TestResourceMutatingWebhookIsNotDrift(t *testing.T) {
	w := resourceSetUp(t)
	w.admit("deployments", func(*admissionv1.AdmissionRequest) admissionv1.AdmissionResponse {
		return admissionv1.AdmissionResponse{Allowed: true, PatchType: new(admissionv1.PatchTypeJSONPatch), Patch: []byte(`[
			{"op": "add", "path": "/spec/template/spec/containers/0/image", "value": "mirror/web:1"},
			{"op": "add", "path": "/spec/template/spec/containers/0/env", "value": [{"name": "PROXY", "value": "on"}]},
			{"op": "add", "path": "/spec/template/spec/tolerations", "value": [{"key": "a"}, {"key": "b"}]}]`)}
	})
	o := w.render(resourceDeployment, "spec: {template: {spec: {tolerations: [{key: a}]}}}")
	testenv.Eventually(t, func() error {
		applied, err := w.client.DryRun(t.Context(), o.kind, o.desired, nil)
		if err == nil && resourcePrint(t, applied.Object, "{..image}") == "web:1" {
			return errResourceNoWebhook
		}
		return err
	})
	o.create().has("{..image}", "mirror/web:1")
	o.edit("kubectl-label", "metadata: {labels: {team: a}}")
	o.settled()
	o.edit("kubectl-edit", "spec: {replicas: 2}")
	w.equal("drift", resource.Drift(o.desired, o.live()).Fields, []string{"spec.replicas"})
	o.write(w.client.Repair)
}

var errResourceNoWebhook = errors.New("the webhook is not in force yet")

// admit registers a mutating webhook for one resource in this namespace.
func (w *resourceWorld) admit(plural string, decide func(*admissionv1.AdmissionRequest) admissionv1.AdmissionResponse) {
	server := httptest.NewTLSServer(http.HandlerFunc(func(rw http.ResponseWriter, r *http.Request) {
		var review admissionv1.AdmissionReview
		if err := json.NewDecoder(r.Body).Decode(&review); err != nil {
			http.Error(rw, err.Error(), http.StatusBadRequest)
			return
		}
		review.Response = new(decide(review.Request))
		review.Response.UID = review.Request.UID
		_ = json.NewEncoder(rw).Encode(review) // The API server reports a broken answer.
	}))
	w.t.Cleanup(server.Close)
	bundle, err := cert.EncodeCertificates(server.Certificate())
	must.Succeed(w.t, err)
	configurations := w.Kube.AdmissionregistrationV1().MutatingWebhookConfigurations()
	_, err = configurations.Create(w.t.Context(), &registrationv1.MutatingWebhookConfiguration{
		ObjectMeta: metav1.ObjectMeta{Name: w.Name},
		Webhooks: []registrationv1.MutatingWebhook{{
			Name: "test.example.com", AdmissionReviewVersions: []string{"v1"}, SideEffects: new(registrationv1.SideEffectClassNone),
			ClientConfig:      registrationv1.WebhookClientConfig{URL: &server.URL, CABundle: bundle},
			NamespaceSelector: &metav1.LabelSelector{MatchLabels: map[string]string{corev1.LabelMetadataName: w.Name}},
			Rules: []registrationv1.RuleWithOperations{{
				Operations: []registrationv1.OperationType{registrationv1.OperationAll},
				Rule:       registrationv1.Rule{APIGroups: []string{"*"}, APIVersions: []string{"*"}, Resources: []string{plural}, Scope: new(registrationv1.NamespacedScope)},
			}},
		}},
	}, metav1.CreateOptions{})
	must.Succeed(w.t, err)
	w.t.Cleanup(func() { must.Succeed(w.t, configurations.Delete(context.Background(), w.Name, metav1.DeleteOptions{})) })
}
