package instance

import (
	"context"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	clienttesting "k8s.io/client-go/testing"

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
	}})
}

func TestSyncLooksAgainOnlyAtWhatChanged(t *testing.T) {
	after := func(change func(*world), seen func(*world, *Controller) bool) func(*world) {
		return func(w *world) {
			w.install(deploys("1.0.0", configMap, clusterRole))
			w.meanwhile = func(c *Controller) {
				change(w)
				w.must(wait.PollUntilContextTimeout(w.t.Context(), time.Millisecond, time.Minute, true,
					func(context.Context) (bool, error) { return seen(w, c), nil }))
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
			configMaps := corev1.SchemeGroupVersion.WithResource("configmaps")
			return c.watches.Version(w.t.Context(), configMaps, "shop", "config") == w.Get("ConfigMap", "shop/config").GetResourceVersion()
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
