package integration

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	admissionv1 "k8s.io/api/admission/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"planwright.dev/planwright/internal/must"
	"planwright.dev/planwright/internal/simulator"
	"planwright.dev/planwright/internal/testenv"
	"planwright.dev/planwright/pkg/resource"
)

const resourceWidget = "{apiVersion: $NAMESPACE.example.com/v1, kind: Widget, metadata: {name: w}, spec: {size: 1}}"

func (w *resourceWorld) defineWidget() {
	w.t.Helper()
	_, err := w.kinds.Kind(w.t.Context(), w.parse(resourceWidget).GroupVersionKind())
	if !errors.Is(err, resource.ErrNotServed) {
		w.t.Fatalf("before its CRD: %v", err)
	}
	w.render(`
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.$NAMESPACE.example.com}
spec:
  group: $NAMESPACE.example.com
  scope: Namespaced
  names: {kind: Widget, plural: widgets}
  versions:
  - name: v1
    served: true
    storage: true
    subresources: {status: {}, scale: {specReplicasPath: .spec.size, statusReplicasPath: .status.size}}
    schema:
      openAPIV3Schema:
        type: object
        properties:
          status: {type: object, x-kubernetes-preserve-unknown-fields: true}
          spec:
            type: object
            properties:
              size: {type: integer}
              engine: {type: string, x-kubernetes-validations: [{rule: self == oldSelf, message: pick one for good}]}
              shards: {type: array, items: {type: object, properties: {name: {type: string}, weight: {type: integer, default: 1}}}}
`).create().waitHealth(resource.Healthy, "")
	w.serve(resourceWidget)
}

func TestResourcePreconditions(t *testing.T) {
	w := resourceSetUp(t)
	ctx := t.Context()
	w.defineWidget()
	for _, manifest := range []string{resourceConfigMap, resourceService, resourceBinding, resourceWidget} {
		o := w.render(manifest).create()
		first := o.live()
		is := func(what string, target error) func(resource.Applied, error) {
			return func(_ resource.Applied, err error) {
				t.Helper()
				if !errors.Is(err, target) {
					t.Errorf("%s of a %s: got %v, want %v", what, o.kind.Kind, err, target)
				}
			}
		}
		remove := func() {
			t.Helper()
			must.Succeed(w.t, w.client.Delete(ctx, o.kind, w.Name, first.GetName(), first.GetUID(), metav1.DeletePropagationBackground))
		}
		allGone := func() {
			t.Helper()
			for name, write := range map[string]resourceWrite{"update": w.client.Update, "repair": w.client.Repair, "adopt": w.client.Adopt} {
				is(name, resource.ErrGone)(write(ctx, o.kind, o.desired, first))
			}
			remove()
		}
		is("second create", resource.ErrExists)(w.client.Create(ctx, o.kind, o.desired))
		must.Succeed(w.t, w.client.CheckCreate(ctx, o.kind, o.desired))
		remove()
		allGone()
		is("mark", resource.ErrGone)(w.client.Mark(ctx, o.kind, o.desired, first))
		w.equal("after deletion", o.live(), (*unstructured.Unstructured)(nil))

		successor := o.createAs("other").live()
		allGone()
		w.equal("successor", o.live(), successor)
	}
}

func TestResourceCustomKind(t *testing.T) {
	w := resourceSetUp(t)
	w.defineWidget()
	const spec = "spec: {engine: a, shards: [{name: one}]}"
	o := w.render(resourceWidget, spec).create()

	o.edit("autoscaler", "spec: {replicas: 4}", "scale")
	o.settled()
	o.edit("kubectl-edit", "spec: {shards: [{name: two}]}")
	w.equal("drift", resource.Drift(o.desired, o.live()).Fields, []string{"spec.shards", "spec.shards[0].name"})
	o.write(w.client.Repair).has("{.spec}", `{"engine":"a","shards":[{"name":"one","weight":1}],"size":4}`)

	err := w.render(resourceWidget, spec, "spec: {engine: b}").try(w.client.Update)
	w.rejection(err, true, "spec.engine")

	o.edit("widgets", "status: {conditions: [{type: Ready, status: 'False', reason: Starting}]}", "status")
	o.waitHealth(resource.Progressing, "Starting")
	o.edit("widgets", "status: {conditions: [{type: Ready, status: 'True'}]}", "status")
	o.waitHealth(resource.Healthy, "")

	kind, err := w.kinds.AnyVersion(t.Context(), o.kind.GroupKind().WithVersion("v1alpha1"))
	must.Succeed(w.t, err)
	w.equal("kind of a retired version", kind, o.kind)
}

func TestResourceUpdates(t *testing.T) {
	for _, tc := range []struct{ name, manifest, from, to, show, want string }{
		{"dropped stringData", resourceSecret, "", "stringData: {password: null}", "{.data}", `{"password":"","user":"YWRtaW4="}`},
		{"dropped key", "{apiVersion: v1, kind: Secret, metadata: {name: s}}", "stringData: {a: a, b: b}", "stringData: {a: a}", "{.data}", `{"a":"YQ=="}`},
		{"to Recreate", resourceDeployment, "", "spec: {strategy: {type: Recreate}}", "{.spec.strategy}", `{"type":"Recreate"}`},
		{"from partial settings to Recreate", resourceDeployment, "spec: {strategy: {rollingUpdate: {maxSurge: 2}}}", "spec: {strategy: {type: Recreate}}", "{.spec.strategy}", `{"type":"Recreate"}`},
		{"from Recreate", resourceDeployment, "spec: {strategy: {type: Recreate}}", "", "{.spec.strategy.type}", "RollingUpdate"},
		{"to OnDelete", resourceStatefulSet, "", "spec: {updateStrategy: {type: OnDelete}}", "{.spec.updateStrategy}", `{"type":"OnDelete"}`},
		{"daemons to OnDelete", resourceDaemonSet, "", "spec: {updateStrategy: {type: OnDelete}}", "{.spec.updateStrategy.type}", "OnDelete"},
		{"another port", resourceService, "", "spec: {ports: [{name: http, port: 81}]}", "{.spec.ports[*].targetPort}", "81"},
		{"from NodePort", resourceService, "spec: {type: NodePort}", "", "{.spec.type}{..nodePort}", "ClusterIP"},
		{"to ExternalName", resourceService, "", "spec: {type: ExternalName, externalName: db.example.com}", "{.spec.type}{.spec.clusterIP}", "ExternalName"},
		{"another probe", resourceDeployment, resourceContainer("readinessProbe: {httpGet: {port: 80}}"), resourceContainer("readinessProbe: {tcpSocket: {port: 80}}"), "{..httpGet}{..tcpSocket}", `{"port":80}`},
		{"another volume source", resourceDeployment, "spec: {template: {spec: {volumes: [{name: v, configMap: {name: c}}]}}}", "spec: {template: {spec: {volumes: [{name: v, emptyDir: {}}]}}}",
			"{..volumes}", `[{"emptyDir":{},"name":"v"}]`},
		{"dropped service account", resourceDeployment, "spec: {template: {spec: {serviceAccountName: sa}}}", "", "{..serviceAccountName}", ""},
		{"blank service account", resourceDeployment, "spec: {template: {spec: {serviceAccountName: sa}}}", "spec: {template: {spec: {serviceAccountName: ''}}}", "{..serviceAccountName}", ""},
		{"ignored field", resourceConfigMap, resourceAnnotation("ignore-fields", "data.a"), "{metadata: {annotations: {planwright.dev/ignore-fields: data.a}}, data: {a: x, b.conf: x}}", "{.data}", `{"a":"a","b.conf":"x"}`},
		{"create-only", resourceSecret, resourceAnnotation("create-only", "true"), "{metadata: {annotations: {planwright.dev/create-only: 'true'}}, stringData: {user: x, more: x}}", "{.data.user}{.data.more}", "YWRtaW4="},
	} {
		t.Run(tc.name, func(t *testing.T) {
			w := resourceSetUp(t)
			uid := w.render(tc.manifest, tc.from).create().live().GetUID()
			o := w.render(tc.manifest, tc.to)
			err := o.try(w.client.DryRun)
			must.Succeed(w.t, err)
			o.write(w.client.Update).has("{.metadata.uid} "+tc.show, string(uid)+" "+tc.want)
		})
	}
}

const resourceByKUDO = "metadata: {annotations: {kudo.dev/last-applied-configuration: '{}'}}"

func TestResourceTakesOverFromKUDO(t *testing.T) {
	w := resourceSetUp(t)
	w.Simulate()
	w.render(resourceConfigMap, resourceByKUDO).createAs("manager").edit("injector", "data: {ca: injected}")
	w.render(resourceConfigMap).write(w.client.Adopt)
	w.render("{apiVersion: v1, kind: ConfigMap, metadata: {name: config}, data: {a: a}}").write(w.client.Update).
		has(`{.data}{.metadata.annotations.kudo\.dev/last-applied-configuration}`, `{"a":"a","ca":"injected"}`)

	for _, manifest := range []string{resourceDeployment, resourceStatefulSet, resourceDaemonSet, resourceJob, resourcePod, resourceService, resourceClaim, resourceSecret} {
		o := w.render(manifest, resourceByKUDO).createAs("manager")
		if o.kind.Kind == "Deployment" {
			o.edit("kubectl-rollout", "spec: {template: {metadata: {annotations: {kubectl.kubernetes.io/restartedAt: now}}}}")
		}
		if o.kind.Kind == "PersistentVolumeClaim" {
			o.waitBound()
		}
		before := o.live()
		after := w.render(manifest).write(w.client.Adopt).write(w.client.Repair).live()
		w.equal(o.kind.Kind+" spec", after.Object["spec"], before.Object["spec"])
		w.equal(o.kind.Kind+" data", after.Object["data"], before.Object["data"])
	}
	w.render(resourceDeployment, resourceContainer("env: null")).write(w.client.Update).has("{..env}", "")
}

func TestResourceCreateOnlyLeavesAnyKindAlone(t *testing.T) {
	w := resourceSetUp(t)
	createOnly := resourceAnnotation("create-only", "true")
	for manifest, change := range map[string]string{
		resourceStatefulSet: "spec: {serviceName: x, replicas: 2}", resourceJob: "spec: {completions: 2}", resourcePod: "spec: {hostname: x}",
		resourceService: "spec: {clusterIP: None}", resourceClaim: "spec: {storageClassName: x}",
	} {
		before := w.render(manifest, createOnly).create().live()
		after := w.render(manifest, createOnly, change).write(w.client.Update).write(w.client.Repair).live()
		w.equal(before.GetKind(), after.Object["spec"], before.Object["spec"])
	}
}

func TestResourceAdoptsARestoredObject(t *testing.T) {
	w := resourceSetUp(t)
	for _, manifest := range []string{resourceDeployment, resourceService} {
		o := w.render(manifest).create()
		export := o.live()
		must.Succeed(w.t, w.client.Delete(t.Context(), o.kind, w.Name, export.GetName(), "", metav1.DeletePropagationBackground))
		export.SetUID("")
		export.SetResourceVersion("")
		export.SetManagedFields(nil)
		testenv.Eventually(t, func() error {
			_, err := o.api().Create(t.Context(), export, metav1.CreateOptions{FieldManager: "restore"})
			return err
		})
		w.equal("spec", o.write(w.client.Adopt).live().Object["spec"], export.Object["spec"])
	}
	w.render(resourceDeployment, resourceContainer("env: null")).write(w.client.Update).has("{..env}", "")
}

func TestResourceToleratesWhatACreateDoes(t *testing.T) {
	w := resourceSetUp(t)
	o := w.render(resourceDeployment, "{colour: red, spec: {serviceName: web, typo: {a: b}}}",
		resourceContainer(`imagePullPolice: Always, env: [{name: A, value: one}, {name: B, value: $(A)}, {name: A, value: two}],
			ports: [{containerPort: 80, name: a}, {containerPort: 80, name: a2, protocol: UDP}]`))
	applied, err := w.client.Create(t.Context(), o.kind, o.desired)
	must.Succeed(w.t, err)
	warnings := strings.Join(applied.Warnings, "\n")
	for _, field := range []string{"colour", "spec.serviceName", "spec.typo", "imagePullPolice", "env[name=A]"} {
		if !strings.Contains(warnings, field) {
			t.Errorf("no warning names %s:\n%s", field, warnings)
		}
	}
	o.settled()
	o.has("{..env[*].value}", "one two")
	o.edit("kubectl-edit", resourceContainer("image: other"))
	w.equal("drift", resource.Drift(o.desired, o.live()).Fields, []string{"spec.template.spec.containers[name=web].image"})
	o.write(w.client.Repair)
	w.render(resourceDeployment).write(w.client.Update).has(`{.metadata.annotations.planwright\.dev/dropped-fields}`, "")
}

func TestResourceAdoptsDuplicatesWithoutARestart(t *testing.T) {
	w := resourceSetUp(t)
	env := resourceContainer("env: [{name: A, value: a1}, {name: B, value: b1}, {name: C, value: c}, {name: A, value: a2}, {name: B, value: ''}]")
	w.render(resourceStatefulSet, env, resourceByKUDO).createAs("manager")
	o := w.render(resourceStatefulSet, env).write(w.client.Update).write(w.client.Adopt).write(w.client.Update)
	o.has("{.metadata.generation} {..env[*].name}", "1 A B C A B")

	o.edit("kubectl-edit", "spec: {minReadySeconds: 1}")
	o.write(w.client.Repair).has("{..env[*].name}", "A B C A B")
	w.render(resourceStatefulSet, resourceContainer("env: [{name: A, value: a1}, {name: A, value: a3}]")).write(w.client.Update).has("{..env[*].value}", "a3")
}

func TestResourceRejections(t *testing.T) {
	const web = "spec.template.spec.containers[name=web]"
	for _, tc := range []struct {
		name, manifest, change string
		immutable              bool
		fields                 []string
	}{
		{"selector", resourceDeployment, "spec: {selector: {matchLabels: {app: x}}, template: {metadata: {labels: {app: x}}}}", true, []string{"spec.selector.matchLabels.app"}},
		{"service name", resourceStatefulSet, "spec: {serviceName: x, replicas: 2}", true, []string{"spec.serviceName"}},
		{"claim template", resourceStatefulSet, "spec: {volumeClaimTemplates: [{metadata: {name: data}, spec: {storageClassName: x, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}]}",
			true, []string{"spec.volumeClaimTemplates[0].spec.storageClassName"}},
		{"job", resourceJob, "spec: {template: {spec: {containers: [{image: x}]}}}", true, []string{"spec.template.spec.containers[name=job].image"}},
		{"pod", resourcePod, "spec: {containers: [{args: [x]}]}", true, []string{"spec.containers[name=pod].args"}},
		{"secret type", resourceSecret, "type: example.com/x", true, []string{"type"}},
		{"role", resourceBinding, "roleRef: {name: x}", true, []string{"roleRef.name"}},
		{"headless", resourceService, "spec: {clusterIP: None}", true, []string{"spec.clusterIPs[0]"}},
		{"storage class", resourceClaim, "spec: {storageClassName: x}", true, []string{"spec.storageClassName"}},
		{"frozen", "{apiVersion: v1, kind: ConfigMap, metadata: {name: c}, immutable: true, data: {a: a}}", "data: {a: x}", true, []string{"data.a"}},

		{"out of range", resourceDeployment, "spec: {replicas: -1}", false, []string{"spec.replicas"}},
		{"wrong type", resourceDeployment, resourceContainer("env: [{name: A, value: 1}]"), false, []string{web + ".env[name=A].value"}},
		{"text for a number", resourceDeployment, "spec: {replicas: two}", false, []string{"spec.replicas"}},
		{"quantity", resourceDeployment, resourceContainer("resources: {limits: {memory: 1GB}}"), false, []string{web + ".resources.limits.memory"}},
		{"twin containers", resourceDeployment, "spec: {template: {spec: {initContainers: [{name: a, image: a}, {name: a, image: b}]}}}", false, []string{"spec.template.spec.initContainers[1].name"}},
		{"secret number", resourceSecret, "stringData: {pin: 31337}", false, []string{"stringData.pin"}},
		{"secret not encoded", resourceSecret, "data: {pin: '31337!'}", false, []string{"data.pin"}},
	} {
		t.Run(tc.name, func(t *testing.T) {
			w := resourceSetUp(t)
			good, bad := w.render(tc.manifest).create(), w.render(tc.manifest, tc.change)
			err := bad.try(w.client.Update)
			w.rejection(err, tc.immutable, tc.fields...)
			if message := err.Error(); strings.Contains(message, "31337") || len(message) > 600 {
				t.Errorf("the message quotes values: %s", message)
			}
			good.settled()
			if err := w.client.CheckCreate(t.Context(), bad.kind, bad.desired); (err == nil) != tc.immutable {
				t.Errorf("as a new object: %v", err)
			}
		})
	}
}

func TestResourceScrubsSecrets(t *testing.T) {
	w := resourceSetUp(t)
	existing := w.render(resourceSecret).create()
	w.admit("secrets", func(r *admissionv1.AdmissionRequest) admissionv1.AdmissionResponse {
		code := int32(403)
		if r.Name == "invalid" {
			code = 422
		}
		return admissionv1.AdmissionResponse{Result: &metav1.Status{Code: code, Message: fmt.Sprintf("hunter2hunter2 is weak: %s, before %s", r.Object.Raw, r.OldObject.Raw)}}
	})
	denied := w.render(resourceSecret, "metadata: {name: denied}")
	testenv.Eventually(t, func() error {
		if w.client.CheckCreate(t.Context(), denied.kind, denied.desired) == nil {
			return errResourceNoWebhook
		}
		return nil
	})
	_, forbidden := w.client.Create(t.Context(), denied.kind, denied.desired)
	if !apierrors.IsForbidden(forbidden) {
		t.Errorf("got %v, want a 403", forbidden)
	}
	_, invalid := w.client.Create(t.Context(), denied.kind, w.render(resourceSecret, "metadata: {name: invalid}").desired)
	update := w.render(resourceSecret, "stringData: {password: changed}").try(w.client.Update)
	mark := existing.try(w.client.Mark)
	for _, err := range []error{forbidden, invalid, update, mark} {
		if text := fmt.Sprint(err); !strings.Contains(text, "is weak") || strings.Contains(text, "hunter2") || strings.Contains(text, "aHVudGVy") {
			t.Errorf("not scrubbed: %s", text)
		}
	}
	err := w.client.Delete(t.Context(), existing.kind, w.Name, "secret", "", metav1.DeletePropagationBackground)
	if !apierrors.IsForbidden(err) || !strings.HasSuffix(err.Error(), `"test.example.com" denied the request`) {
		t.Errorf("delete: %v", err)
	}
}

func TestResourceWorkloadHealth(t *testing.T) {
	w := resourceSetUp(t)
	w.Simulate()
	w.Pods("stuck", simulator.ImagePullBackOff)
	w.Pods("failing", simulator.Fail)
	healthy := []resourceObject{
		w.render(resourceDeployment), w.render(resourcePod), w.render(resourceJob, "spec: {completions: 2, parallelism: 2}"),
		w.render(resourceStatefulSet, "spec: {updateStrategy: {type: OnDelete}}"), w.render(resourceDaemonSet),
		w.render(resourceService, "spec: {type: LoadBalancer}"),
	}
	for _, o := range healthy {
		o.create()
	}
	failing := w.render(resourceJob, "metadata: {name: failing}").create()
	stuck := w.render(resourceDeployment, "{metadata: {name: stuck}, spec: {selector: {matchLabels: {app: stuck}}, template: {metadata: {labels: {app: stuck}}}}}").create()

	for _, o := range healthy {
		o.waitHealth(resource.Healthy, "")
		o.settled()
	}
	failing.waitHealth(resource.Failed, "BackoffLimitExceeded")
	stuck.waitHealth(resource.Progressing, "0 of 1 replicas are available")
	testenv.Eventually(t, func() error {
		pods, err := w.Resource("v1", "Pod").List(t.Context(), metav1.ListOptions{})
		must.Succeed(w.t, err)
		var troubles []string
		for _, pod := range pods.Items {
			if resource.SelectsPod(stuck.desired, &pod) {
				troubles = append(troubles, resource.PodTrouble(&pod))
			}
		}
		if len(troubles) != 1 || !strings.Contains(troubles[0], "ImagePullBackOff") {
			return fmt.Errorf("troubles: %q", troubles)
		}
		return nil
	})
}
