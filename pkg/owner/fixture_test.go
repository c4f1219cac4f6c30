package owner

import (
	"context"
	"slices"
	"sync"
	"testing"
	"testing/synctest"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	dynamicfake "k8s.io/client-go/dynamic/fake"
	metadatafake "k8s.io/client-go/metadata/fake"
	clienttesting "k8s.io/client-go/testing"
	"k8s.io/client-go/tools/cache"
)

var (
	configMaps = schema.GroupVersionResource{Version: "v1", Resource: "configmaps"}
	widgets    = schema.GroupVersionResource{Group: "example.com", Version: "v1", Resource: "widgets"}
	db         = cache.NewObjectName("shop", "db")
	web        = cache.NewObjectName("shop", "web")
)

// fixture is a fake cluster for a test that runs in fake time.
type fixture struct {
	*testing.T
	dynamic  *dynamicfake.FakeDynamicClient
	metadata *metadatafake.FakeMetadataClient

	mu      sync.Mutex
	woken   sets.Set[string]
	listErr func(resource schema.GroupVersionResource, namespace string) error
}

func withFixture(t *testing.T, test func(*fixture)) {
	synctest.Test(t, func(t *testing.T) {
		metadataScheme := metadatafake.NewTestScheme()
		f := &fixture{
			T:        t,
			dynamic:  dynamicfake.NewSimpleDynamicClientWithCustomListKinds(runtime.NewScheme(), map[schema.GroupVersionResource]string{configMaps: "ConfigMapList", widgets: "WidgetList"}),
			metadata: metadatafake.NewSimpleMetadataClient(metadataScheme),
			woken:    sets.New[string](),
		}
		f.check(metav1.AddMetaToScheme(metadataScheme))
		f.failLists(widgets, nil)
		f.dynamic.PrependReactor("list", "*", func(action clienttesting.Action) (bool, runtime.Object, error) {
			f.mu.Lock()
			defer f.mu.Unlock()
			err := f.listErr(action.GetResource(), action.GetNamespace())
			return err != nil, nil, err
		})
		test(f)
	})
}

func (f *fixture) check(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

// failLists makes lists of a kind across all namespaces fail, or succeed again if err is nil.
func (f *fixture) failLists(failing schema.GroupVersionResource, err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.listErr = func(resource schema.GroupVersionResource, namespace string) error {
		if resource == failing && namespace == "" {
			return err
		}
		return nil
	}
}

func (f *fixture) note(event string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.woken.Insert(event)
}

func (f *fixture) enqueue(key cache.ObjectName) { f.note(key.Name) }

// expectWoken checks who was woken since the last check. "~" stands for the backlog.
func (f *fixture) expectWoken(want ...string) {
	f.Helper()
	synctest.Wait()
	f.mu.Lock()
	defer f.mu.Unlock()
	if got := sets.List(f.woken); !slices.Equal(got, want) {
		f.Errorf("woke %v, want %v", got, want)
	}
	f.woken.Clear()
}

func (f *fixture) run(run func(context.Context)) {
	var wg sync.WaitGroup
	wg.Go(func() { run(f.Context()) })
	f.Cleanup(wg.Wait)
	synctest.Wait()
}

func (f *fixture) watches(namespace string) *Watches {
	w := NewWatches(WatchConfig{
		Dynamic: f.dynamic, Metadata: f.metadata, Namespace: namespace,
		OwnerType: instances, Selector: "heritage=kudo", OwnerLabel: "instance",
		Enqueue:        f.enqueue,
		EnqueueBacklog: func(key cache.ObjectName) { f.note("~" + key.Name) },
		KindChanged:    func(group string) { f.note("group " + group) },
	})
	f.run(w.Run)
	return w
}

func (f *fixture) lists() (n int) {
	synctest.Wait()
	for _, action := range f.dynamic.Actions() {
		if action.GetVerb() == "list" {
			n++
		}
	}
	return n
}

func use(w *Watches, user cache.ObjectName, resources ...schema.GroupVersionResource) {
	w.Use(user, resources)
	synctest.Wait()
}

func partial(namespace, name, version string) *metav1.PartialObjectMetadata {
	return &metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name, ResourceVersion: version}}
}
