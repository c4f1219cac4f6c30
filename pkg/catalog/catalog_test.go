package catalog

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"

	kudo "planwright.dev/planwright/pkg/apis/kudo/v1beta1"
	"planwright.dev/planwright/pkg/generated/clientset/versioned/fake"
	listers "planwright.dev/planwright/pkg/generated/listers/kudo/v1beta1"
)

var top = types.NamespacedName{Namespace: "shop", Name: "top-1"}

// version returns NAME-1. Like a real one, it has another UID if it has other content.
func version(name, content string, dependencies ...string) runtime.Object {
	v := &kudo.OperatorVersion{
		ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: name + "-1", UID: types.UID(name + content)},
		Spec:       kudo.OperatorVersionSpec{Templates: map[string]string{"t.yaml": content}},
	}
	for _, dependency := range dependencies {
		task := kudo.Task{Name: dependency, Kind: kudo.KudoOperatorTask}
		task.Spec.Package, task.Spec.OperatorVersion = dependency, "1"
		v.Spec.Tasks = append(v.Spec.Tasks, task)
	}
	return v
}

func newCatalog(t *testing.T, cached, live []runtime.Object) (*Catalog, *fake.Clientset) {
	t.Helper()
	indexer := cache.NewIndexer(cache.MetaNamespaceKeyFunc, nil)
	for _, v := range cached {
		if err := indexer.Add(v); err != nil {
			t.Fatal(err)
		}
	}
	client := fake.NewSimpleClientset(live...)
	return New(listers.NewOperatorVersionLister(indexer), client), client
}

func diamond(leafContent string) []runtime.Object {
	return []runtime.Object{version("top", "", "left", "right"), version("left", "", "leaf"), version("right", "", "leaf"), version("leaf", leafContent)}
}

func digestOf(t *testing.T, versions []runtime.Object) string {
	t.Helper()
	resolved, err := Live(fake.NewSimpleClientset(versions...)).Resolve(t.Context(), top, "")
	if err != nil {
		t.Fatal(err)
	}
	return resolved.Digest
}

func TestResolveReadsLiveOnlyWhenItMust(t *testing.T) {
	before, after := digestOf(t, diamond("a")), digestOf(t, diamond("b"))
	if before == after {
		t.Fatal("the digest ignores a dependency's content")
	}
	for _, c := range []struct {
		name         string
		cached       []runtime.Object
		want, digest string
		reads        int
	}{
		{"cached", diamond("b"), after, after, 0},
		{"a dependency is not cached yet", diamond("b")[:3], "", after, 1},
		{"a stale cache, and no wish", diamond("a"), "", before, 0},
		{"a stale cache", diamond("a"), after, after, 4},
		{"a wish that nothing meets", diamond("b"), before, after, 4},
	} {
		t.Run(c.name, func(t *testing.T) {
			catalog, client := newCatalog(t, c.cached, diamond("b"))
			resolved, err := catalog.Resolve(t.Context(), top, c.want)
			if err != nil {
				t.Fatal(err)
			}
			var order []string
			for _, v := range resolved.All {
				order = append(order, v.Name)
			}
			if !slices.Equal(order, []string{"leaf-1", "left-1", "right-1", "top-1"}) || len(resolved.Dependencies) != 2 {
				t.Errorf("got %q, with direct dependencies %v", order, resolved.Dependencies)
			}
			if resolved.Digest != c.digest || len(client.Actions()) != c.reads {
				t.Errorf("got %s with %d reads, want %s with %d", resolved.Digest, len(client.Actions()), c.digest, c.reads)
			}
		})
	}
}

func TestDigestIgnoresMetadata(t *testing.T) {
	other := version("top", "a").(*kudo.OperatorVersion)
	other.UID, other.Generation, other.Labels = "another", 7, map[string]string{"a": "b"}
	if got := digestOf(t, []runtime.Object{version("top", "a")}); got != digestOf(t, []runtime.Object{other}) || got != ContentDigest(&other.Spec) {
		t.Errorf("equal content has different digests")
	}
}

func TestResolveNamesWhatIsBroken(t *testing.T) {
	catalog, _ := newCatalog(t, diamond("")[:3], nil)
	if _, err := catalog.Resolve(t.Context(), top, ""); !apierrors.IsNotFound(err) || !strings.Contains(err.Error(), "dependency of left-1") {
		t.Errorf("a missing dependency gave %v", err)
	}
	for _, name := range []string{"", "a/b", "%"} {
		if _, err := catalog.Get(t.Context(), types.NamespacedName{Namespace: "shop", Name: name}); !apierrors.IsNotFound(err) {
			t.Errorf("name %q gave %v", name, err)
		}
	}
	catalog, _ = newCatalog(t, []runtime.Object{version("top", "", "a"), version("a", "", "b"), version("b", "", "a")}, nil)
	if _, err := catalog.Resolve(t.Context(), top, ""); !errors.As(err, new(*CycleError)) || !strings.HasSuffix(err.Error(), ": a-1 -> b-1 -> a-1") {
		t.Errorf("a cycle gave %v", err)
	}
}

// Walking every path of this graph would take 2^60 steps.
func TestResolveVisitsEachVersionOnce(t *testing.T) {
	versions := []runtime.Object{version("top", "", "v0"), version("v60", "")}
	for i := range 60 {
		next := fmt.Sprint("v", i+1)
		versions = append(versions, version(fmt.Sprint("v", i), "", next, next))
	}
	catalog, _ := newCatalog(t, versions, nil)
	if resolved, err := catalog.Resolve(t.Context(), top, ""); err != nil || len(resolved.All) != len(versions) {
		t.Errorf("got %+v, %v", resolved, err)
	}
}
