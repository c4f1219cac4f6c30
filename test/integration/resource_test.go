package integration

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/util/jsonpath"

	"planwright.dev/planwright/internal/must"
	"planwright.dev/planwright/internal/testenv"
	"planwright.dev/planwright/pkg/resource"
	"planwright.dev/planwright/pkg/resource/resourcetest"
)

// The resource_*_test.go files test package resource by itself, without the controller.

// resourceWorld is a namespace and a resource.Client.
type resourceWorld struct {
	*testenv.Namespace
	t      *testing.T
	client *resource.Client
	kinds  *resource.Discovery
}

func resourceSetUp(t *testing.T) *resourceWorld {
	t.Parallel()
	return &resourceWorld{env.Namespace(t), t, resource.NewClient(env.Dynamic, []byte("key")), resource.NewDiscovery(env.Kube.Discovery())}
}

// resourceObject is a rendered object in a resourceWorld.
type resourceObject struct {
	*resourceWorld
	kind    resource.Kind
	desired *unstructured.Unstructured
}

type resourceWrite = func(ctx context.Context, kind resource.Kind, desired, live *unstructured.Unstructured) (resource.Applied, error)

// render reads a manifest and merges YAML patches into it. $NAMESPACE stands for the namespace's name.
func (w *resourceWorld) render(manifest string, patches ...string) resourceObject {
	w.t.Helper()
	desired := w.parse(manifest)
	for _, patch := range patches {
		resourceMerge(desired.Object, w.parse(patch).Object)
	}
	var err error
	desired.Object, _, err = resource.Convert(desired.Object)
	must.Succeed(w.t, err)
	kind, err := w.kinds.Kind(w.t.Context(), desired.GroupVersionKind())
	must.Succeed(w.t, err)
	resource.Place(desired, kind, w.Name)
	return resourceObject{w, kind, desired}
}

func (w *resourceWorld) parse(text string) *unstructured.Unstructured {
	w.t.Helper()
	return resourcetest.Parse(w.t, strings.ReplaceAll(text, "$NAMESPACE", w.Name))
}

// resourceMerge is a merge patch that also merges into the one container.
func resourceMerge(into, patch map[string]any) {
	for key, value := range patch {
		old := into[key]
		if containers, ok := old.([]any); ok && key == "containers" {
			resourceMerge(containers[0].(map[string]any), value.([]any)[0].(map[string]any))
			continue
		}
		oldMap, wasMap := old.(map[string]any)
		if newMap, isMap := value.(map[string]any); wasMap && isMap {
			resourceMerge(oldMap, newMap)
		} else {
			into[key] = value
		}
	}
}

func (w *resourceWorld) equal(what string, got, want any) {
	w.t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		w.t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

// rejection checks that err is a Rejection that names the fields.
func (w *resourceWorld) rejection(err error, immutable bool, fields ...string) {
	w.t.Helper()
	rejection, ok := errors.AsType[*resource.Rejection](err)
	if !ok {
		w.t.Fatalf("got %v, want a rejection", err)
	}
	w.t.Log(err)
	w.equal("immutable", rejection.Immutable, immutable)
	w.equal("fields", rejection.Fields, fields)
	for _, field := range fields {
		if !strings.Contains(err.Error(), field) {
			w.t.Errorf("%q does not name %s", err, field)
		}
	}
}

func (o resourceObject) api() dynamic.ResourceInterface {
	return o.Dynamic.Resource(o.kind.Resource).Namespace(o.desired.GetNamespace())
}

func (o resourceObject) live() *unstructured.Unstructured {
	o.t.Helper()
	live, err := o.client.Get(o.t.Context(), o.kind, o.desired.GetNamespace(), o.desired.GetName())
	must.Succeed(o.t, err)
	return live
}

// create creates the object, which must then be settled.
func (o resourceObject) create() resourceObject {
	o.t.Helper()
	_, err := o.client.Create(o.t.Context(), o.kind, o.desired)
	must.Succeed(o.t, err)
	o.settled()
	return o
}

// createAs is the plain create of another program.
func (o resourceObject) createAs(manager string) resourceObject {
	o.t.Helper()
	_, err := o.api().Create(o.t.Context(), o.desired, metav1.CreateOptions{FieldManager: manager})
	must.Succeed(o.t, err)
	return o
}

// try makes a write. Like the controller, it starts again after a conflict.
func (o resourceObject) try(write resourceWrite) (err error) {
	o.t.Helper()
	testenv.Eventually(o.t, func() error {
		if _, err = write(o.t.Context(), o.kind, o.desired, o.live()); apierrors.IsConflict(err) {
			return err
		}
		return nil
	})
	return err
}

// write makes a write, after which the object must be settled.
func (o resourceObject) write(write resourceWrite) resourceObject {
	o.t.Helper()
	err := o.try(write)
	must.Succeed(o.t, err)
	o.settled()
	return o
}

// settled checks that there is nothing to write.
func (o resourceObject) settled() {
	o.t.Helper()
	if live := o.live(); !o.client.UpToDate(o.desired, live) {
		text, _ := json.Marshal(live)
		o.t.Fatalf("not up to date, with drift %v: %s", resource.Drift(o.desired, live), text)
	}
}

// edit patches the object as another program: strategically, unless the kind is a custom one.
func (o resourceObject) edit(manager, patch string, subresources ...string) {
	o.t.Helper()
	body, err := json.Marshal(o.parse(patch).Object)
	must.Succeed(o.t, err)
	patchType := types.MergePatchType
	if scheme.Scheme.Recognizes(o.kind.GroupVersionKind) {
		patchType = types.StrategicMergePatchType
	}
	_, err = o.api().Patch(o.t.Context(), o.desired.GetName(), patchType, body, metav1.PatchOptions{FieldManager: manager}, subresources...)
	must.Succeed(o.t, err)
}

// has checks what a JSONPath template prints for the live object.
func (o resourceObject) has(template, want string) {
	o.t.Helper()
	o.equal(template, resourcePrint(o.t, o.live(), template), want)
}

func resourcePrint(t *testing.T, obj *unstructured.Unstructured, template string) string {
	t.Helper()
	var text strings.Builder
	path := jsonpath.New("").AllowMissingKeys(true)
	if err := errors.Join(path.Parse(template), path.Execute(&text, obj.Object)); err != nil {
		t.Fatal(err)
	}
	return text.String()
}

func (o resourceObject) waitHealth(state resource.HealthState, message string) {
	o.t.Helper()
	testenv.Eventually(o.t, func() error {
		if got := resource.HealthOf(o.live()); got.State != state || !strings.Contains(got.Message, message) {
			return fmt.Errorf("%s is %v, want %s: %s", o.kind.Kind, got, state, message)
		}
		return nil
	})
}

// serve waits until a kind is served, and can be written.
func (w *resourceWorld) serve(manifest string) {
	w.t.Helper()
	obj := w.parse(manifest)
	testenv.Eventually(w.t, func() error {
		kind, err := w.kinds.Kind(w.t.Context(), obj.GroupVersionKind())
		if err != nil {
			return err
		}
		resource.Place(obj, kind, w.Name)
		return w.client.CheckCreate(w.t.Context(), kind, obj)
	})
}

const (
	resourcePods = `
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      containers:
      - {name: web, image: "web:1", env: [{name: A, value: a}], ports: [{containerPort: 80}]}
`
	resourceDeployment  = "apiVersion: apps/v1\nkind: Deployment\nmetadata: {name: web}\nspec:\n  replicas: 1" + resourcePods
	resourceDaemonSet   = "apiVersion: apps/v1\nkind: DaemonSet\nmetadata: {name: web}\nspec:" + resourcePods
	resourceStatefulSet = "apiVersion: apps/v1\nkind: StatefulSet\nmetadata: {name: web}\nspec:\n  replicas: 1\n  serviceName: web" + resourcePods + `
  volumeClaimTemplates:
  - metadata: {name: data}
    spec: {storageClassName: $NAMESPACE, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1024Mi}}}
`
	resourceJob       = "{apiVersion: batch/v1, kind: Job, metadata: {name: job}, spec: {backoffLimit: 0, template: {spec: {restartPolicy: Never, containers: [{name: job, image: 'job:1'}]}}}}"
	resourcePod       = "{apiVersion: v1, kind: Pod, metadata: {name: pod}, spec: {containers: [{name: pod, image: 'pod:1'}]}}"
	resourceConfigMap = "{apiVersion: v1, kind: ConfigMap, metadata: {name: config}, data: {a: a, b.conf: b}}"
	resourceSecret    = "{apiVersion: v1, kind: Secret, metadata: {name: secret}, stringData: {user: admin, password: hunter2hunter2}}"
	resourceService   = "{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {selector: {app: web}, ports: [{name: http, port: 80}]}}"
	resourceClaim     = "{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data}, spec: {storageClassName: $NAMESPACE, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}"
	resourceBinding   = "{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: b}, roleRef: {kind: Role, name: r}, subjects: []}"
)

// resourceContainer is a patch of the fields of a workload's container.
func resourceContainer(fields string) string {
	return "spec: {template: {spec: {containers: [{name: web, " + fields + "}]}}}"
}

func resourceAnnotation(name, value string) string {
	return fmt.Sprintf("metadata: {annotations: {planwright.dev/%s: %q}}", name, value)
}
