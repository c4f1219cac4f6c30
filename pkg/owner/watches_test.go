package owner

import (
	"errors"
	"strings"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	clienttesting "k8s.io/client-go/testing"
	"k8s.io/client-go/tools/cache"

	kudo "planwright.dev/planwright/pkg/apis/kudo/v1beta1"
)

var errForbidden = apierrors.NewForbidden(widgets.GroupResource(), "", errors.New("no"))

// expect checks a child's cached resourceVersion, which is blank if the child is absent.
func (f *fixture) expect(w *Watches, name, want string) {
	f.Helper()
	obj, err := w.Get(f.Context(), configMaps, "shop", name)
	f.check(err)
	if (obj == nil) != (want == "") || obj != nil && obj.GetResourceVersion() != want {
		f.Errorf("%s is %v, want version %q", name, obj, want)
	}
}

func write(w *Watches, obj *unstructured.Unstructured) {
	w.Write(configMaps, cache.MetaObjectToName(obj), func() *unstructured.Unstructured { return obj })
}

func TestWatchesWakeOwners(t *testing.T) {
	withFixture(t, func(f *fixture) {
		cluster := f.dynamic.Tracker()
		f.check(cluster.Add(child("a", "1", "old")))
		w := f.watches("")
		use(w, db, configMaps)
		f.expectWoken("~db", "~old")
		f.expect(w, "a", "1")

		f.check(cluster.Update(configMaps, child("a", "20", "web"), "shop"))
		f.expectWoken("old", "web")

		write(w, child("b", "30", "db"))
		f.expect(w, "b", "30")
		f.check(cluster.Add(child("b", "30", "db")))
		f.expectWoken()

		f.check(cluster.Delete(configMaps, "shop", "b"))
		f.expectWoken("db")
		f.expect(w, "b", "")

		unselected := child("c", "40", "db")
		unselected.SetLabels(nil)
		write(w, unselected)
		f.expect(w, "c", "")
	})
}

func TestLabelledObjectsWakeOnlyUsersOfTheKind(t *testing.T) {
	long := strings.Repeat("x", 100)
	withFixture(t, func(f *fixture) {
		w := f.watches("")
		use(w, db, configMaps)
		f.expectWoken("~db")
		use(w, cache.NewObjectName("shop", long), configMaps)
		for name, instance := range map[string]string{"b": "db", "a": "db", "c": "web", "d": long} {
			obj := child(name, "", "")
			obj.SetLabels(map[string]string{"heritage": "kudo", "instance": kudo.LabelValue(instance)})
			f.check(f.dynamic.Tracker().Add(obj))
		}
		f.expectWoken("db", long)

		for instance, want := range map[string]string{"db": "ab", long: "d", "nobody": ""} {
			objects, err := w.Labelled(f.Context(), configMaps, "shop", instance)
			f.check(err)
			var got string
			for _, obj := range objects {
				got += obj.GetName()
			}
			if got != want {
				f.Errorf("%s has %q, want %q", instance, got, want)
			}
		}
	})
}

func TestAWatchIsSharedAndOutlivesItsLastUserBriefly(t *testing.T) {
	withFixture(t, func(f *fixture) {
		w := f.watches("")
		use(w, db, configMaps, configMaps)
		use(w, web, configMaps)
		use(w, db)
		time.Sleep(time.Hour)
		use(w, web)
		time.Sleep(linger - time.Second)
		use(w, db, configMaps)
		use(w, db)
		time.Sleep(linger - time.Second)
		f.expect(w, "a", "")
		if n := f.lists(); n != 1 {
			f.Errorf("listed %d times, want once", n)
		}
		f.expectWoken("~db")

		time.Sleep(2 * time.Second)
		f.check(f.dynamic.Tracker().Add(child("a", "1", "db")))
		f.expectWoken()
		if _, err := w.Get(f.Context(), configMaps, "shop", "a"); err == nil {
			f.Error("a kind that nobody uses is still readable")
		}
	})
}

func TestAKindThatCannotBeListedStallsOnlyItsUsers(t *testing.T) {
	withFixture(t, func(f *fixture) {
		f.failLists(widgets, errForbidden)
		w := f.watches("")
		use(w, web, widgets)
		use(w, db, configMaps)
		f.expect(w, "a", "")
		start := time.Now()
		if _, err := w.Get(f.Context(), widgets, "shop", "a"); !apierrors.IsForbidden(err) || time.Since(start) > 0 {
			f.Errorf("got %v after %s, want the list's error at once", err, time.Since(start))
		}
		time.Sleep(time.Hour)
		f.expectWoken("~db", "~web")

		f.failLists(widgets, nil)
		time.Sleep(time.Minute)
		f.expectWoken("~web")
		_, err := w.Get(f.Context(), widgets, "shop", "a")
		f.check(err)
	})
}

func TestASlowListHoldsUpReadsOnlyOnce(t *testing.T) {
	withFixture(t, func(f *fixture) {
		f.dynamic.PrependReactor("list", "widgets", func(clienttesting.Action) (bool, runtime.Object, error) {
			time.Sleep(time.Minute)
			return false, nil, nil
		})
		w := f.watches("")
		use(w, db, widgets)
		start := time.Now()
		for range 3 {
			if _, err := w.Get(f.Context(), widgets, "shop", "a"); !errors.Is(err, ErrNotSynced) {
				f.Errorf("got %v, want ErrNotSynced", err)
			}
		}
		if waited := time.Since(start); waited != firstListWait {
			f.Errorf("waited %s, want %s", waited, firstListWait)
		}
		time.Sleep(time.Minute)
		f.expectWoken("~db")
	})
}

func TestAKindThatIsGoneWaitsForItsCRD(t *testing.T) {
	withFixture(t, func(f *fixture) {
		f.failLists(widgets, apierrors.NewNotFound(widgets.GroupResource(), ""))
		w := f.watches("")
		use(w, db, widgets)
		if _, err := w.Get(f.Context(), widgets, "shop", "a"); !apierrors.IsNotFound(err) {
			f.Errorf("got %v, want NotFound", err)
		}
		time.Sleep(time.Hour)
		if n := f.lists(); n != 1 {
			f.Errorf("listed %d times, want once", n)
		}

		f.failLists(widgets, nil)
		f.check(f.metadata.Tracker().Create(crdResource, partial("", "widgets.example.com", "1"), ""))
		f.expectWoken("group example.com", "~db")
		_, err := w.Get(f.Context(), widgets, "shop", "a")
		f.check(err)
	})
}

func TestAKindThatCannotBeWatchedIsRelisted(t *testing.T) {
	withFixture(t, func(f *fixture) {
		f.dynamic.PrependWatchReactor("configmaps", func(clienttesting.Action) (bool, watch.Interface, error) {
			return true, nil, apierrors.NewMethodNotSupported(configMaps.GroupResource(), "watch")
		})
		w := f.watches("")
		use(w, db, configMaps)
		f.expectWoken("~db")
		f.check(f.dynamic.Tracker().Add(child("a", "1", "db")))
		time.Sleep(time.Minute)
		f.expectWoken("db")

		f.failLists(configMaps, apierrors.NewServiceUnavailable("restarting"))
		time.Sleep(time.Minute)
		f.expectWoken()
		f.expect(w, "a", "1")

		f.failLists(configMaps, errForbidden)
		time.Sleep(time.Minute)
		f.expectWoken("~db")
		if _, err := w.Get(f.Context(), configMaps, "shop", "a"); !apierrors.IsForbidden(err) {
			f.Errorf("got %v, want Forbidden rather than a stale object", err)
		}
	})
}

func TestOneNamespace(t *testing.T) {
	for name, allowed := range map[string]bool{"with rights in the whole cluster": true, "with rights only there": false} {
		t.Run(name, func(t *testing.T) {
			withFixture(t, func(f *fixture) {
				if !allowed {
					f.failLists(configMaps, errForbidden)
				}
				w := f.watches("shop")
				use(w, db, configMaps)
				f.expectWoken("~db")
				foreign := child("b", "2", "")
				foreign.SetAnnotations(marked(instanceType, "blog/other").Annotations)
				f.check(f.dynamic.Tracker().Add(child("a", "1", "db")))
				f.check(f.dynamic.Tracker().Add(foreign))
				f.expectWoken("db")
				f.expect(w, "a", "1")
				if _, err := w.Get(f.Context(), configMaps, "elsewhere", "a"); (err == nil) != allowed {
					f.Errorf("reading another namespace gave %v", err)
				}
			})
		})
	}
}

func TestReferences(t *testing.T) {
	withFixture(t, func(f *fixture) {
		cluster := f.metadata.Tracker()
		r := NewReferences(f.metadata, f.enqueue)
		settings := Reference{Resource: configMaps, Namespace: "shop", Name: "settings"}
		expectVersion := func(want string, wantKnown bool) {
			f.Helper()
			if got, known := r.Version(settings); got != want || known != wantKnown {
				f.Errorf("version is %q, %t; want %q, %t", got, known, want, wantKnown)
			}
		}
		r.Track(db, []Reference{settings})
		r.Track(web, []Reference{settings})
		expectVersion("", false)
		f.run(r.Run)
		f.expectWoken("db", "web")
		expectVersion("", true)

		f.check(cluster.Create(configMaps, partial("shop", "unrelated", "6"), "shop"))
		f.expectWoken()
		f.check(cluster.Create(configMaps, partial("shop", "settings", "7"), "shop"))
		f.expectWoken("db", "web")
		expectVersion("7", true)

		r.Track(web, nil)
		f.check(cluster.Delete(configMaps, "shop", "settings"))
		f.expectWoken("db")
		expectVersion("", true)
		if n := len(f.metadata.Actions()); n != 2 {
			f.Errorf("made %d requests, want one list and one watch", n)
		}
	})
}
