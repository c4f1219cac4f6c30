package instance

import (
	"context"
	"slices"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	clienttesting "k8s.io/client-go/testing"

	"planwright.dev/planwright/internal/testenv"
	kudo "planwright.dev/planwright/pkg/apis/kudo/v1beta1"
)

func TestSyncRepairsDrift(t *testing.T) {
	install := func(w *world, policy kudo.DriftPolicy, manifests ...string) {
		w.install(deploys("1.0.0", manifests...), func(i *kudo.Instance) { i.Spec.DriftPolicy = policy })
	}
	tamper := func(w *world) { w.Edit("kubectl-edit", "ConfigMap", "shop/config", "data: {value: edited}") }
	repaired := []string{eventDriftRepaired}
	runRows(t, []row{{
		name:    "an edit is undone without a run or a status write",
		arrange: func(w *world) { install(w, "", configMap); tamper(w) },
		writes:  []string{"apply ConfigMap shop/config"}, events: repaired, ready: ready,
		check: func(t *testing.T, w *world) {
			fieldIs("ConfigMap", "config", "data.value", "one")(t, w)
			expect(t, "Events", w.events, "Normal DriftRepaired ConfigMap shop/config was changed at data.value by kubectl-edit, and has been restored")
		},
	}, {
		name:    "a deleted object is created again",
		arrange: func(w *world) { install(w, "", configMap); w.Remove(w.Get("ConfigMap", "shop/config")) },
		writes:  []string{"create ConfigMap shop/config", "status"}, events: repaired, ready: ready,
	}, {
		name:    "a cluster-scoped one is announced first",
		arrange: func(w *world) { install(w, "", clusterRole); w.Remove(w.Get("ClusterRole", "reader")) },
		writes:  []string{"status", "create ClusterRole reader", "status"}, events: repaired, ready: ready, check: inventoryIs("reader"),
	}, {
		name: "a stripped label is put back",
		arrange: func(w *world) {
			install(w, "", configMap)
			w.Edit("kubectl-label", "ConfigMap", "shop/config", "metadata: {labels: {heritage: null}}")
		},
		writes: []string{"apply ConfigMap shop/config"}, events: repaired, check: fieldIs("ConfigMap", "config", "metadata.labels.heritage", "kudo"),
	}, {
		name: "a stranger's object of the same name is not overwritten",
		arrange: func(w *world) {
			install(w, "", configMap)
			w.Remove(w.Get("ConfigMap", "shop/config"))
			w.put(object("v1", "ConfigMap", "config"))
		},
		writes: []string{"status"}, events: []string{eventDriftDetected}, ready: kudo.ReasonResourceNotReady, message: "cannot be restored", err: "already exists",
	}, {
		name:    "Report only sets the condition",
		arrange: func(w *world) { install(w, kudo.DriftReport, configMap); tamper(w) },
		writes:  []string{"status"}, events: []string{eventDriftDetected}, ready: ready, message: "was changed at data.value",
	}, {
		name:    "Report says so once",
		arrange: func(w *world) { install(w, kudo.DriftReport, configMap); tamper(w); w.must(w.sync()) },
	}, {
		name:    "Ignore does nothing",
		arrange: func(w *world) { install(w, kudo.DriftIgnore, configMap); tamper(w) },
	}, {
		name:    "ignore-fields is not drift",
		arrange: func(w *world) { install(w, "", annotated(configMap, "ignore-fields", "data.value")); tamper(w) },
	}, {
		name: "a suspended Instance is not repaired",
		arrange: func(w *world) {
			install(w, "", configMap)
			w.edit(func(spec *kudo.InstanceSpec) { spec.Suspend = true })
			tamper(w)
		},
		writes: []string{"status"}, events: []string{eventDriftDetected, eventSuspended},
	}, {
		name:    "repair pauses during a run",
		arrange: func(w *world) { startBackup(w, withBackup()); tamper(w) },
	}, {
		name: "repair uses what was last applied, and not what a failed run rendered",
		arrange: func(w *world) {
			install(w, "", configMap)
			w.upgrade(deploys("2.0.0", object("example.org/v1", "Gadget", "g"), object("v1", "ConfigMap", "config")))
			w.must(w.sync())
			tamper(w)
		},
		writes: []string{"apply ConfigMap shop/config"}, events: repaired, ready: failed, check: fieldIs("ConfigMap", "config", "data.value", "one"),
	}, {
		name:    "a lost record shows in Ready and causes nothing else",
		arrange: func(w *world) { install(w, "", configMap); w.loseRecord(); tamper(w) },
		writes:  []string{"status"}, ready: ready, message: "was lost",
	}, {
		name: "what is deleted together is created in waves, after one read of the Instance",
		arrange: func(w *world) {
			install(w, "", object("example.com/v1", "Widget", "w"), configMap)
			w.Remove(w.Get("Widget", "shop/w"))
			w.Remove(w.Get("ConfigMap", "shop/config"))
			w.kudo.ClearActions()
		},
		writes: []string{"create ConfigMap shop/config", "create Widget shop/w", "status"},
		events: []string{eventDriftRepaired, eventDriftRepaired}, ready: ready,
		check: func(t *testing.T, w *world) {
			reads := slices.DeleteFunc(w.kudo.Actions(), func(a clienttesting.Action) bool { return !a.Matches("get", "instances") })
			if len(reads) != 1 {
				t.Errorf("the Instance was read %d times, want once", len(reads))
			}
		},
	}, {
		name: "one object that cannot be restored does not hold up another",
		arrange: func(w *world) {
			install(w, "", object("v1", "Secret", "taken")+"data: {a: YQ==}\n---\n"+configMap)
			w.Remove(w.Get("Secret", "shop/taken"))
			w.Remove(w.Get("ConfigMap", "shop/config"))
			w.put(object("v1", "Secret", "taken"))
		},
		writes: []string{"create ConfigMap shop/config", "status"}, events: []string{eventDriftRepaired, eventDriftDetected},
		ready: kudo.ReasonResourceNotReady, message: "Secret shop/taken was deleted, and cannot be restored", err: "already exists",
	}, {
		name: "a run's last pass repairs nothing once it has learned of a deletion",
		arrange: func(w *world) {
			install(w, "", configMap+"\n---\n"+testenv.Job("j"))
			tamper(w)
			w.endJob("j", "Complete")
			w.kudo.PrependReactor("update", "instances", before(func() { w.delete(metav1.FinalizerOrphanDependents) }))
		},
		writes: []string{"status", "planExecution", "status"}, events: []string{eventPlanFinished},
	}, {
		name: "a deletion stops the repairs that are still to be made",
		arrange: func(w *world) {
			install(w, "", configMap, object("example.com/v1", "Widget", "w")+"spec: {a: b}\n")
			w.started = func(c *Controller) {
				w.must(c.sync(w.t.Context(), db))
				tamper(w)
				w.Edit("kubectl-edit", "Widget", "shop/w", "spec: {a: c}")
				w.await(func() bool { return w.isCached(c, "ConfigMap", "config") && w.isCached(c, "Widget", "w") })
				w.Dynamic.PrependReactor("patch", "configmaps", before(func() {
					w.delete(metav1.FinalizerOrphanDependents)
					w.await(func() bool {
						cached, err := c.instances.Instances(db.Namespace).Get(db.Name)
						return err == nil && cached.DeletionTimestamp != nil
					})
				}))
			}
		},
		writes: []string{"apply ConfigMap shop/config"}, events: repaired, err: "has changed", check: fieldIs("Widget", "w", "spec.a", "c"),
	}, {
		name: "a kind that cannot be watched keeps the Instance from being Ready when its run ends",
		arrange: func(w *world) {
			w.create(deploys("1.0.0", configMap))
			w.Dynamic.PrependReactor("list", "configmaps", func(action clienttesting.Action) (bool, runtime.Object, error) {
				return true, nil, apierrors.NewForbidden(action.GetResource().GroupResource(), "", nil)
			})
			w.started = func(c *Controller) {
				configMaps := corev1.SchemeGroupVersion.WithResource("configmaps")
				c.watches.Use(db, []schema.GroupVersionResource{configMaps})
				w.await(func() bool { return c.watches.HasFailed(configMaps, db.Namespace) })
			}
		},
		writes: []string{"record", "create ConfigMap shop/config", "planExecution", "status"}, events: wholeRun,
		ready: kudo.ReasonResourceNotReady, message: "watching configmaps", err: "forbidden",
	}})
}

// before returns a reactor that calls f ahead of the first action.
func before(f func()) clienttesting.ReactionFunc {
	once := sync.OnceFunc(f)
	return func(clienttesting.Action) (bool, runtime.Object, error) {
		once()
		return false, nil, nil
	}
}

func (w *world) await(condition func() bool) {
	w.must(wait.PollUntilContextTimeout(w.t.Context(), time.Millisecond, time.Minute, true,
		func(context.Context) (bool, error) { return condition(), nil }))
}

// isCached reports whether a controller has seen the latest version of an object.
func (w *world) isCached(c *Controller, kind, name string) bool {
	obj := w.Get(kind, "shop/"+name)
	return c.watches.Version(w.t.Context(), w.KindOf(obj).Resource, "shop", name) == obj.GetResourceVersion()
}

func TestARunsLastPassLetsGoOfTheKindsThatOnlyTheRunNeeded(t *testing.T) {
	w := newWorld(t)
	w.put(object("v1", "ServiceAccount", "borrowed"))
	w.create(deploys("1.0.0", configMap, object("v1", "ServiceAccount", "borrowed")))
	var watched []string
	w.started = func(c *Controller) {
		w.must(c.sync(t.Context(), db))
		for _, kind := range c.memories.byKey[db].kinds {
			watched = append(watched, kind.Resource)
		}
	}
	w.must(w.sync())
	expect(t, "kinds", watched, "configmaps")
}

func TestSyncLooksAgainOnlyAtWhatChanged(t *testing.T) {
	after := func(change func(*world), seen func(*world, *Controller) bool) func(*world) {
		return func(w *world) {
			w.install(deploys("1.0.0", configMap, clusterRole))
			w.started = func(c *Controller) {
				w.must(c.sync(w.t.Context(), db))
				change(w)
				w.await(func() bool { return seen(w, c) })
				p, err := c.newPass(db, w.instance())
				w.must(err)
				known := p.memory.verified
				for _, entry := range p.unverified(w.t.Context()) {
					w.looked = append(w.looked, entry.Name)
				}
				p.memory.verified = known
			}
		}
	}
	looksAt := func(names ...string) func(*testing.T, *world) {
		return func(t *testing.T, w *world) { expect(t, "looked at", w.looked, names...) }
	}
	runRows(t, []row{{
		name: "nothing", arrange: after(func(*world) {}, func(*world, *Controller) bool { return true }), check: looksAt(),
	}, {
		name: "an object",
		arrange: after(func(w *world) { w.Edit("kubectl-edit", "ConfigMap", "shop/config", "data: {value: edited}") }, func(w *world, c *Controller) bool {
			return w.isCached(c, "ConfigMap", "config")
		}),
		writes: []string{"apply ConfigMap shop/config"}, events: []string{eventDriftRepaired}, check: looksAt("config"),
	}, {
		name: "the record",
		arrange: after((*world).loseRecord, func(w *world, c *Controller) bool {
			_, err := c.records.Get(w.instance())
			return err != nil
		}),
		writes: []string{"status"}, message: "2 objects are not repaired", check: looksAt("config", "reader"),
	}})
}

func TestFightBacksOffAndEnds(t *testing.T) {
	now := time.Unix(1000, 0)
	var f fight
	var pauses []string
	for range fightThreshold + 7 {
		if f = f.after(now); f.isOn() {
			pauses = append(pauses, f.nextRepair().Sub(now).String())
		}
		now = f.nextRepair()
	}
	expect(t, "pauses", pauses, "1s", "2s", "4s", "8s", "16s", "32s", "1m0s", "1m0s")
	if f.after(now.Add(fightWindow + time.Second)).isOn() {
		t.Error("an edit long after the last one still counts as a fight")
	}
}
