package instance

import (
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"planwright.dev/planwright/internal/testenv"
	kudo "planwright.dev/planwright/pkg/apis/kudo/v1beta1"
)

const teardownAdded = "finalizers [planwright.dev/teardown]"

// markedFor gives a manifest in block style the owner marks of an Instance.
func markedFor(manifest, instance string) string {
	return strings.Replace(manifest, "metadata:\n", "metadata:\n  annotations: {operator-sdk/primary-resource: "+instance+
		", operator-sdk/primary-resource-type: Instance.kudo.dev, planwright.dev/owner-uid: another}\n", 1)
}

func addRival(w *world) {
	w.must(w.kudo.Tracker().Add(&kudo.Instance{ObjectMeta: metav1.ObjectMeta{Namespace: "other", Name: "db", UID: "another"}}))
}

func TestSyncOwnsObjects(t *testing.T) {
	// The create is a first attempt, which the server refuses.
	const attempt = "create ConfigMap shop/config"
	conflict := []string{eventPlanStarted, reasonConflict, eventPlanFinished}
	runRows(t, []row{{
		name:    "a cluster-scoped object comes after the finalizer and its entry",
		arrange: func(w *world) { w.create(deploys("1.0.0", clusterRole)) },
		writes:  []string{"record", teardownAdded, "status", "create ClusterRole reader", "planExecution", "status"},
		events:  wholeRun, ready: ready, check: inventoryIs("reader"),
	}, {
		name:    "a claim has no owner reference",
		arrange: func(w *world) { w.create(deploys("1.0.0", claim)) },
		writes:  []string{"record", teardownAdded, "status", "create PersistentVolumeClaim shop/data", "planExecution", "status"},
		events:  wholeRun, check: fieldIs("PersistentVolumeClaim", "data", "metadata.ownerReferences", "<nil>"),
	}, {
		name:    "what the identity may not delete is not created",
		arrange: func(w *world) { w.undeletable = "clusterroles"; w.create(deploys("1.0.0", clusterRole)) },
		writes:  []string{"record", "status"},
		events:  []string{eventPlanStarted}, ready: inProgress, message: "alice may not delete", err: "forbidden", check: inventoryIs(),
	}, {
		name:    "an unowned object that matches is used as it is",
		arrange: func(w *world) { w.put(testenv.ConfigMap("config", "one")); w.create(deploys("1.0.0", configMap)) },
		writes:  []string{"record", attempt, "planExecution", "status"},
		events:  wholeRun, ready: ready, check: inventoryIs(),
	}, {
		name:    "an unowned object that differs is a conflict",
		arrange: func(w *world) { w.put(testenv.ConfigMap("config", "theirs")); w.create(deploys("1.0.0", configMap)) },
		writes:  []string{"record", attempt, "status", "planExecution", "status"},
		events:  conflict, ready: failed, message: "spec.adopt", check: fieldIs("ConfigMap", "config", "data.value", "theirs"),
	}, {
		name: "adopt takes it",
		arrange: func(w *world) {
			w.put(testenv.ConfigMap("config", "theirs"))
			w.create(deploys("1.0.0", configMap), func(i *kudo.Instance) { i.Spec.Adopt = true })
		},
		writes: []string{"record", attempt, "patch ConfigMap shop/config", "apply ConfigMap shop/config", "planExecution", "status"},
		events: wholeRun, ready: ready, check: inventoryIs("config"),
	}, {
		name: "another Instance's object is a conflict, even with adopt",
		arrange: func(w *world) {
			addRival(w)
			w.put(markedFor(clusterRole, "other/db"))
			w.create(deploys("1.0.0", clusterRole), func(i *kudo.Instance) { i.Spec.Adopt = true })
		},
		writes: []string{"record", "status", "planExecution", "status"},
		events: conflict, ready: failed, message: "belongs to Instance.kudo.dev other/db", check: inventoryIs(),
	}, {
		name: "another Instance's Namespace is shared",
		arrange: func(w *world) {
			addRival(w)
			w.put(markedFor(object("v1", "Namespace", "common"), "other/db") + "status: {phase: Active}")
			w.create(deploys("1.0.0", object("v1", "Namespace", "common")))
		},
		writes: []string{"record", "planExecution", "status"}, events: wholeRun, ready: ready, check: inventoryIs(),
	}, {
		name:    "an earlier Instance's claim is adopted again",
		arrange: func(w *world) { w.put(markedFor(claim, "shop/db")); w.create(deploys("1.0.0", claim)) },
		writes:  []string{"record", teardownAdded, "status", "apply PersistentVolumeClaim shop/data", "planExecution", "status"},
		events:  wholeRun, ready: ready, check: inventoryIs("data"),
	}, {
		name: "a create-only object keeps its content",
		arrange: func(w *world) {
			w.install(deploys("1.0.0", annotated(configMap, "create-only", "true")))
			w.set("value", "two")
		},
		writes: []string{"record", "planExecution", "status"}, events: wholeRun, check: fieldIs("ConfigMap", "config", "data.value", "one"),
	}})
}

func TestSyncPrunes(t *testing.T) {
	old := testenv.ConfigMap("old", "x")
	named := func() *testenv.VersionBuilder {
		return deploys("1.0.0", testenv.ConfigMap("config-{{ .Params.value }}", "x"))
	}
	runRows(t, []row{{
		name:    "what no task renders is deleted before the run ends",
		arrange: func(w *world) { w.install(deploys("1.0.0", configMap, old)); w.upgrade(deploys("2.0.0", configMap)) },
		writes:  []string{"record", "delete ConfigMap shop/old", "planExecution", "status"},
		events:  append([]string{eventPruned}, wholeRun...), ready: ready, check: inventoryIs("config"),
	}, {
		name: "what another plan renders stays",
		arrange: func(w *world) {
			w.install(deploys("1.0.0", configMap, old))
			w.upgrade(deploys("2.0.0", configMap, old).Plan("upgrade", "task0"))
		},
		writes: []string{"record", "planExecution", "status"}, events: wholeRun, check: inventoryIs("config", "old"),
	}, {
		name: "what the identity may not delete stays, for a later run to prune",
		arrange: func(w *world) {
			w.install(deploys("1.0.0", configMap, clusterRole))
			w.undeletable = "clusterroles"
			w.upgrade(deploys("2.0.0", configMap))
		},
		writes: []string{"record", "planExecution", "status"},
		events: []string{eventPlanStarted, eventLeftBehind, eventPlanFinished}, ready: ready, check: inventoryIs("config", "reader"),
	}, {
		name: "a child Instance that has adopted itself is looked through once",
		arrange: func(w *world) {
			w.install(withChild())
			w.edit(func(spec *kudo.InstanceSpec) { spec.PlanExecution.Cancel = true })
			w.must(w.sync())
			w.must(w.kudo.Tracker().Add(&kudo.Instance{
				ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "db-child"},
				Status:     kudo.InstanceStatus{Inventory: w.instance().Status.Inventory},
			}))
			w.upgrade(deploys("2.0.0"))
		},
		writes: []string{"record", "delete Instance shop/db-child", "planExecution", "status"},
		events: append([]string{eventPruned}, wholeRun...), ready: ready,
	}, {
		name: "a failed run prunes nothing",
		arrange: func(w *world) {
			w.install(deploys("1.0.0", old))
			w.upgrade(deploys("2.0.0", configMap, object("example.org/v1", "Gadget", "g")))
		},
		writes: []string{"record", "create ConfigMap shop/config", "status", "planExecution", "status"},
		events: []string{eventPlanStarted, reasonUnservedKind, eventPlanFinished}, check: inventoryIs("old", "config"),
	}, {
		name: "claims and what is marked keep are left",
		arrange: func(w *world) {
			w.install(deploys("1.0.0", configMap, claim, annotated(old, "keep", "true")))
			w.upgrade(deploys("2.0.0", configMap))
		},
		writes: []string{"record", "planExecution", "status"},
		events: []string{eventPlanStarted, eventLeftBehind, eventLeftBehind, eventPlanFinished}, check: inventoryIs("config", "(data)", "(old)"),
	}, {
		name:    "a renamed object goes once its successor is there",
		arrange: func(w *world) { w.install(named()); w.set("value", "two") },
		writes:  []string{"record", "create ConfigMap shop/config-two", "delete ConfigMap shop/config-one", "planExecution", "status"},
		events:  append([]string{eventPruned}, wholeRun...), check: inventoryIs("config-two"),
	}, {
		name:    "a renamed object stays while no plan has made its successor",
		arrange: func(w *world) { w.install(named().Plan("update")); w.set("value", "two") },
		writes:  []string{"record", "planExecution", "status"}, events: wholeRun, check: inventoryIs("config-one"),
	}, {
		name: "another object that has taken the name is not deleted",
		arrange: func(w *world) {
			w.install(deploys("1.0.0", configMap, old))
			w.Remove(w.Get("ConfigMap", "shop/old"))
			w.put(old)
			w.upgrade(deploys("2.0.0", configMap))
		},
		writes: []string{"record", "planExecution", "status"}, events: wholeRun, check: inventoryIs("config"),
	}})
}
