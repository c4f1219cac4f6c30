// Package resourcetest is an in-memory cluster for table tests of code that uses
// package resource. It is the fake dynamic client, plus real server-side apply,
// UIDs, resourceVersions, generations, preconditions, finalizers and dry runs.
// It has no defaulting, validation, status subresource or garbage collector.
package resourcetest

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/yaml"
	discoveryfake "k8s.io/client-go/discovery/fake"
	dynamicfake "k8s.io/client-go/dynamic/fake"
	clienttesting "k8s.io/client-go/testing"

	"planwright.dev/planwright/pkg/resource"
)

// Cluster is an in-memory cluster. Its methods fail the test on any error.
type Cluster struct {
	// Dynamic takes reactors that inject failures, and serves lists and watches.
	Dynamic *dynamicfake.FakeDynamicClient
	// Client has the hash key HashKey.
	Client    *resource.Client
	Discovery *resource.Discovery

	t        testing.TB
	kinds    []resource.Kind
	revision atomic.Int64
}

// HashKey is the key of Cluster.Client.
const HashKey = "resourcetest"

// Kind returns a namespaced kind, with the plural that its name suggests.
func Kind(apiVersion, name string) resource.Kind {
	gvk := schema.FromAPIVersionAndKind(apiVersion, name)
	plural, _ := meta.UnsafeGuessKindToResource(gvk)
	return resource.Kind{GroupVersionKind: gvk, Resource: plural, Namespaced: true}
}

func commonKinds() []resource.Kind {
	var kinds []resource.Kind
	for apiVersion, names := range map[string]string{
		"v1":                           "ConfigMap Secret Service ServiceAccount Pod PersistentVolumeClaim /PersistentVolume /Namespace",
		"apps/v1":                      "Deployment StatefulSet DaemonSet ReplicaSet",
		"batch/v1":                     "Job CronJob",
		"policy/v1":                    "PodDisruptionBudget",
		"rbac.authorization.k8s.io/v1": "Role RoleBinding /ClusterRole /ClusterRoleBinding",
		"apiextensions.k8s.io/v1":      "/CustomResourceDefinition",
		"kudo.dev/v1beta1":             "Instance",
	} {
		for name := range strings.FieldsSeq(names) {
			name, clusterScoped := strings.CutPrefix(name, "/")
			kind := Kind(apiVersion, name)
			kind.Namespaced = !clusterScoped
			kinds = append(kinds, kind)
		}
	}
	return kinds
}

// New returns an empty cluster that serves the common built-in kinds, Instances and the given kinds.
func New(t testing.TB, kinds ...resource.Kind) *Cluster {
	c := &Cluster{t: t, kinds: append(commonKinds(), kinds...)}
	c.revision.Store(100) // Clear of the resourceVersion that means "create only".
	discovery := &discoveryfake.FakeDiscovery{Fake: &clienttesting.Fake{}}
	listKinds := map[schema.GroupVersionResource]string{}
	lists := map[string]*metav1.APIResourceList{}
	for _, kind := range c.kinds {
		listKinds[kind.Resource] = kind.Kind + "List"
		version := kind.GroupVersion().String()
		if lists[version] == nil {
			lists[version] = &metav1.APIResourceList{GroupVersion: version}
			discovery.Resources = append(discovery.Resources, lists[version])
		}
		lists[version].APIResources = append(lists[version].APIResources,
			metav1.APIResource{Name: kind.Resource.Resource, Kind: kind.Kind, Namespaced: kind.Namespaced})
	}
	c.Dynamic = dynamicfake.NewSimpleDynamicClientWithCustomListKinds(runtime.NewScheme(), listKinds)
	c.Dynamic.PrependReactor("*", "*", c.react)
	c.Client = resource.NewClient(c.Dynamic, []byte(HashKey))
	c.Discovery = resource.NewDiscovery(discovery)
	return c
}

// Parse reads one object from YAML.
func Parse(t testing.TB, text string) *unstructured.Unstructured {
	t.Helper()
	obj := &unstructured.Unstructured{}
	if err := yaml.Unmarshal([]byte(text), &obj.Object); err != nil {
		t.Fatalf("%v in:\n%s", err, text)
	}
	return obj
}

// KindOf returns the kind of an object.
func (c *Cluster) KindOf(obj *unstructured.Unstructured) resource.Kind {
	c.t.Helper()
	kind, err := c.Discovery.Kind(c.t.Context(), obj.GroupVersionKind())
	c.must(err)
	return kind
}

// Get returns a stored object, or nil. The name is NAMESPACE/NAME, or NAME in a cluster-scoped kind.
func (c *Cluster) Get(kind, name string) *unstructured.Unstructured {
	c.t.Helper()
	i := slices.IndexFunc(c.kinds, func(k resource.Kind) bool { return k.Kind == kind })
	if i < 0 {
		c.t.Fatalf("kind %s is not served", kind)
	}
	namespace, name, namespaced := strings.Cut(name, "/")
	if !namespaced {
		namespace, name = "", namespace
	}
	return c.stored(c.kinds[i], namespace, name)
}

// Put creates or replaces an object as another field manager, such as "kubectl-edit",
// and returns it as stored. It keeps a UID that a new object has. Writes does not list it.
func (c *Cluster) Put(manager string, obj *unstructured.Unstructured) *unstructured.Unstructured {
	c.t.Helper()
	kind := c.KindOf(obj)
	stored, err := c.replace(kind, c.stored(kind, obj.GetNamespace(), obj.GetName()), obj.DeepCopy(), manager, false)
	c.must(err)
	return stored
}

// Edit merges a YAML patch into a stored object as another field manager. It also
// serves to set a status. Writes does not list it.
func (c *Cluster) Edit(manager, kind, name, patch string) *unstructured.Unstructured {
	c.t.Helper()
	live := c.Get(kind, name)
	if live == nil {
		c.t.Fatalf("there is no %s %s", kind, name)
	}
	body, err := json.Marshal(Parse(c.t, patch).Object)
	c.must(err)
	edited, err := merge(live, body)
	c.must(err)
	return c.Put(manager, edited)
}

// Remove makes an object vanish, whatever its finalizers. Writes does not list it.
func (c *Cluster) Remove(obj *unstructured.Unstructured) {
	c.t.Helper()
	c.must(c.Dynamic.Tracker().Delete(c.KindOf(obj).Resource, obj.GetNamespace(), obj.GetName()))
}

// Writes lists the writes attempted since the last call, dry runs aside, as in
// "create ConfigMap shop/config". An apply is a "create" if it is guarded as one.
// The other verbs are "apply", "patch", "update" and "delete".
func (c *Cluster) Writes() []string {
	var writes []string
	for _, action := range c.Dynamic.Actions() {
		if r, ok := c.requestOf(action); ok && !r.dryRun {
			verb := r.verb
			if r.patchType == types.ApplyPatchType {
				verb = "apply"
				if Parse(c.t, string(r.patch)).GetResourceVersion() == "1" {
					verb = "create"
				}
			}
			writes = append(writes, fmt.Sprint(verb, " ", resource.Describe(r.kind.Kind, r.namespace, r.name)))
		}
	}
	c.Dynamic.ClearActions()
	return writes
}

func (c *Cluster) must(err error) {
	c.t.Helper()
	if err != nil {
		c.t.Fatal(err)
	}
}
