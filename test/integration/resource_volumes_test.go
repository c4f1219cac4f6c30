package integration

import (
	"fmt"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"planwright.dev/planwright/internal/must"
	"planwright.dev/planwright/internal/testenv"
	"planwright.dev/planwright/pkg/resource"
)

const resourceSizeField = "spec.volumeClaimTemplates[0].spec.resources.requests.storage"

func (w *resourceWorld) defineClass(expandable bool) {
	w.t.Helper()
	w.Simulate().Apply(fmt.Sprintf("{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: $NAMESPACE}, provisioner: example.com/test, allowVolumeExpansion: %t}", expandable))
}

func (w *resourceWorld) sized(size string, patches ...string) resourceObject {
	w.t.Helper()
	return w.render(strings.Replace(resourceStatefulSet, "1024Mi", size, 1), patches...)
}

func (w *resourceWorld) claim(name string) resourceObject {
	w.t.Helper()
	return w.render(resourceClaim, "metadata: {name: "+name+"}")
}

func (o resourceObject) waitBound() resourceObject {
	o.t.Helper()
	o.WaitObject("v1", "PersistentVolumeClaim", o.desired.GetName(), func(claim *unstructured.Unstructured) bool {
		return resourcePrint(o.t, claim, "{.status.phase}") == "Bound"
	})
	return o
}

func (o resourceObject) grow() (bool, error) {
	return o.client.GrowVolumes(o.t.Context(), o.kind, o.desired, o.live())
}

func TestResourceGrowsVolumes(t *testing.T) {
	w := resourceSetUp(t)
	w.defineClass(true)
	const takesClaims = "spec: {persistentVolumeClaimRetentionPolicy: {whenDeleted: Delete}}"
	w.sized("1Gi", takesClaims).create().waitHealth(resource.Healthy, "")
	used, leftOver, stranger := w.claim("data-web-0").waitBound(), w.claim("data-web-1").createAs("other").waitBound(), w.claim("data-web-x-0").createAs("other").waitBound()
	pod := w.Get("v1", "Pod", "web-0").GetUID()
	const size = "{.spec.resources.requests.storage}{.metadata.deletionTimestamp}"

	for _, unchanged := range []resourceObject{
		w.sized("1024Mi"), w.sized("2Gi", "spec: {serviceName: other}"), w.sized("2Gi", resourceAnnotation("ignore-fields", "spec.volumeClaimTemplates")),
	} {
		replacing, err := unchanged.grow()
		must.Succeed(w.t, err)
		w.equal("replacing", replacing, false)
	}
	_, err := w.sized("512Mi").grow()
	w.rejection(err, false, resourceSizeField)
	_, err = w.sized("2Gi", "spec: {replicas: -1}").grow()
	w.rejection(err, false, "spec.replicas")
	used.has(size, "1Gi")

	// As a crash after the first claim leaves it.
	used.edit(resource.FieldManager, "spec: {resources: {requests: {storage: 2Gi}}}")
	larger := w.sized("2Gi", takesClaims)
	replacing, err := larger.grow()
	must.Succeed(w.t, err)
	w.equal("replacing", replacing, true)
	w.WaitGone("apps/v1", "StatefulSet", "web")
	larger.create().waitHealth(resource.Healthy, "")

	used.has(size, "2Gi")
	leftOver.has(size, "2Gi")
	stranger.has(size, "1Gi")
	w.equal("pod", w.Get("v1", "Pod", "web-0").GetUID(), pod)
}

func TestResourceSuccessorKeepsThePodTemplate(t *testing.T) {
	w := resourceSetUp(t)
	patches := []string{"spec: {replicas: null}", resourceAnnotation("ignore-fields", "spec.template.spec.containers[*].image")}
	set := w.sized("1Gi", patches...).create()
	set.edit("autoscaler", "spec: {replicas: 0}", "scale")
	set.edit("updater", resourceContainer("image: 'web:2'"))
	w.Kubectl("rollout", "restart", "statefulset/web")
	predecessor := set.live()
	must.Succeed(w.t, w.client.Delete(t.Context(), set.kind, w.Name, "web", predecessor.GetUID(), metav1.DeletePropagationBackground))

	larger := w.sized("2Gi", patches...)
	_, err := w.client.Create(t.Context(), larger.kind, resource.Successor(larger.desired, &unstructured.Unstructured{Object: resource.Predecessor(larger.desired, predecessor)}))
	must.Succeed(w.t, err)
	w.equal("drift", resource.Drift(larger.desired, larger.live()), resource.Difference{})
	const kept = "{.spec.replicas} {.spec.template}"
	larger.write(w.client.Update).has(kept, resourcePrint(t, predecessor, kept))
}

func TestResourceGrowthByAPlanRestartsNoPod(t *testing.T) {
	w := resourceSetUp(t)
	w.defineClass(true)
	template := strings.NewReplacer("$NAMESPACE", w.Name, "1024Mi", "'{{ .Params.SIZE }}'").Replace(resourceStatefulSet)
	version := w.CreateVersion(testenv.Version("db", "1.0.0").Param("SIZE", "1Gi").Apply("set", template).Plan("deploy", "set"))
	w.WaitComplete(w.CreateInstance("db", version))
	set, claim := w.sized("1Gi"), w.claim("data-web-0").waitBound()
	w.Kubectl("rollout", "restart", "statefulset/web")
	set.waitHealth(resource.Healthy, "")
	pod := w.Get("v1", "Pod", "web-0").GetUID()

	w.WaitComplete(w.Patch("db", `{"spec": {"parameters": {"SIZE": "2Gi"}}}`))
	claim.has("{.spec.resources.requests.storage}", "2Gi")
	w.equal("pod", w.Get("v1", "Pod", "web-0").GetUID(), pod)
}

func TestResourceRefusesGrowthThatTheClassForbids(t *testing.T) {
	w := resourceSetUp(t)
	w.defineClass(false)
	set := w.sized("1Gi").create()
	claim := w.claim("data-web-0").waitBound()

	_, err := w.sized("2Gi").grow()
	w.rejection(err, false, resourceSizeField)
	if !strings.Contains(err.Error(), "allowVolumeExpansion") {
		t.Errorf("%q does not say why", err)
	}
	claim.has("{.spec.resources.requests.storage}", "1Gi")
	set.has("{.metadata.deletionTimestamp}", "")
}

func TestResourceLeavesAnExpandedClaim(t *testing.T) {
	w := resourceSetUp(t)
	w.defineClass(true)
	claim := w.claim("data").create().waitBound()
	claim.edit("kubectl-edit", "spec: {resources: {requests: {storage: 3Gi}}}")
	claim.settled()
	claim.write(w.client.Repair).write(w.client.Update).has("{.spec.resources.requests.storage}", "3Gi")
	w.render(resourceClaim, "spec: {resources: {requests: {storage: 4Gi}}}").write(w.client.Update).has("{.spec.resources.requests.storage}", "4Gi")
}

func TestResourceRetainsClaims(t *testing.T) {
	w := resourceSetUp(t)
	w.defineClass(true)
	set := w.sized("1Gi", "spec: {persistentVolumeClaimRetentionPolicy: {whenDeleted: Delete}}").create()
	w.WaitObject("v1", "PersistentVolumeClaim", "data-web-0", func(claim *unstructured.Unstructured) bool { return len(claim.GetOwnerReferences()) > 0 })
	set.waitHealth(resource.Healthy, "")

	live := set.live()
	testenv.Eventually(t, func() error { return w.client.RetainClaims(t.Context(), set.kind, live) })
	must.Succeed(w.t, w.client.Delete(t.Context(), set.kind, w.Name, "web", live.GetUID(), metav1.DeletePropagationForeground))
	w.WaitGone("apps/v1", "StatefulSet", "web")
	w.claim("data-web-0").has("{.metadata.deletionTimestamp}{.metadata.ownerReferences}", "")
}
