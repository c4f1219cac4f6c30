package profile

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	clienttesting "k8s.io/client-go/testing"
	"k8s.io/client-go/tools/cache"

	"planwright.dev/planwright/internal/must"
	planwright "planwright.dev/planwright/pkg/apis/planwright/v1alpha1"
	"planwright.dev/planwright/pkg/generated/clientset/versioned/fake"
	"planwright.dev/planwright/pkg/generated/informers/externalversions"
	"planwright.dev/planwright/pkg/userdata"
)

type osp = planwright.OperatingSystemProfile

// request is a call to the API server, with the object that it sent.
type request struct {
	Verb   string
	Object runtime.Object
}

func requests(client *fake.Clientset) []request {
	var sent []request
	for _, action := range client.Actions() {
		r := request{Verb: action.GetVerb()}
		if write, ok := action.(clienttesting.CreateAction); ok {
			r.Object = write.GetObject()
		}
		sent = append(sent, r)
	}
	return sent
}

func debian(edits ...func(*osp)) *osp {
	profile := userdata.Defaults()[0]
	for _, edit := range edits {
		edit(profile)
	}
	return profile
}

func edited(p *osp)  { p.Spec.ProvisioningConfig.Files[0].Content.Inline.Data = "edited" }
func newer(p *osp)   { p.Spec.Version = "v99.0.0" }
func older(p *osp)   { p.Spec.Version = "v0.0.1" }
func renamed(p *osp) { p.Name = "mine" }
func marked(p *osp) {
	p.Labels, p.Annotations = map[string]string{"team": "a"}, map[string]string{"note": "b"}
	p.Finalizers, p.ResourceVersion = []string{"example.com/hold"}, "7"
}

// start returns a controller whose informer is not running, so that its cache holds only what a test puts there.
func start(t *testing.T, client *fake.Clientset) (*Controller, cache.Indexer) {
	t.Helper()
	informer := externalversions.NewSharedInformerFactory(client, 0).Planwright().V1alpha1().OperatingSystemProfiles()
	c, err := New(client, informer)
	if err != nil {
		t.Fatal(err)
	}
	return c, informer.Informer().GetIndexer()
}

func TestSync(t *testing.T) {
	down := apierrors.NewServiceUnavailable("down")
	conflict := apierrors.NewConflict(schema.GroupResource{}, "osp-debian", errors.New("changed"))
	create, revert := []request{{"create", debian()}}, []request{{"update", debian()}}
	for _, test := range []struct {
		name, key    string
		cached, live *osp
		failure      error
		want         []request
	}{
		{name: "missing", want: create},
		{name: "settled", cached: debian(), live: debian()},
		{name: "settled, with a user's metadata", cached: debian(marked), live: debian(marked)},
		{name: "edited under the same version", cached: debian(edited), live: debian(edited), want: revert},
		{name: "a higher version", cached: debian(newer), live: debian(newer), want: revert},
		{name: "an earlier build's", cached: debian(older, edited), live: debian(older, edited), want: revert},
		{name: "edited, with a user's metadata", cached: debian(edited, marked), live: debian(edited, marked), want: []request{{"update", debian(marked)}}},
		{name: "custom", key: "mine", cached: debian(renamed, edited), live: debian(renamed, edited)},
		{name: "custom and deleted", key: "mine"},
		{name: "the cache lags a create", live: debian(), want: create},
		{name: "the cache lags a delete", cached: debian(edited), want: revert},
		{name: "the cache lags an edit", cached: debian(edited), live: debian(edited, marked), failure: conflict, want: revert},
		{name: "the create fails", failure: down, want: create},
		{name: "the update fails", cached: debian(edited), live: debian(edited), failure: down, want: revert},
	} {
		t.Run(test.name, func(t *testing.T) {
			client := fake.NewSimpleClientset()
			c, store := start(t, client)
			cachedBefore := test.cached.DeepCopy()
			if test.live != nil {
				must.Succeed(t, client.Tracker().Add(test.live))
			}
			if test.cached != nil {
				must.Succeed(t, store.Add(test.cached))
			}
			client.PrependReactor("*", "*", func(clienttesting.Action) (bool, runtime.Object, error) {
				return test.failure != nil, nil, test.failure
			})
			key := cache.ObjectName{Name: "osp-debian"}
			if test.key != "" {
				key.Name = test.key
			}

			if err := c.sync(t.Context(), key); !errors.Is(err, test.failure) {
				t.Errorf("got the error %v, want %v", err, test.failure)
			}
			if diff := cmp.Diff(test.want, requests(client)); diff != "" {
				t.Errorf("requests, -want +got:\n%s", diff)
			}
			if diff := cmp.Diff(cachedBefore, test.cached); diff != "" {
				t.Errorf("the cache was modified:\n%s", diff)
			}
		})
	}
}

// The informer delivers nothing here, as on an empty cluster, or when its watch broke
// while a default was created and deleted again.
func TestRunNeedsNoEvent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client := fake.NewSimpleClientset()
		c, store := start(t, client)
		c.synced = func() bool { return true }
		profiles := client.PlanwrightV1alpha1().OperatingSystemProfiles()
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		go func() { _ = c.Run(ctx) }()
		synctest.Wait()

		for _, profile := range userdata.Defaults() {
			must.Succeed(t, profiles.Delete(ctx, profile.Name, metav1.DeleteOptions{}))
		}
		time.Sleep(recheckDelay + time.Second)
		for _, profile := range userdata.Defaults() {
			live, err := profiles.Get(ctx, profile.Name, metav1.GetOptions{})
			must.Succeed(t, err)
			must.Succeed(t, store.Add(live))
		}

		client.ClearActions()
		time.Sleep(time.Hour)
		if sent := requests(client); len(sent) > 0 {
			t.Errorf("the settled controller sent %v", sent)
		}
	})
}
