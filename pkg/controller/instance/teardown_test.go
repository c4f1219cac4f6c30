package instance

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"planwright.dev/planwright/internal/testenv"
	kudo "planwright.dev/planwright/pkg/apis/kudo/v1beta1"
	"planwright.dev/planwright/pkg/record"
	"planwright.dev/planwright/pkg/resource"
)

const released = "finalizers []"

func TestSyncTearsDown(t *testing.T) {
	held := strings.Replace(object("example.com/v1", "Widget", "held"), "metadata:\n", "metadata:\n  finalizers: [example.com/hold]\n", 1)
	generated := testenv.ConfigMap("config", `{{ once "password" (randAlphaNum 20) }}`)
	set := object("apps/v1", "StatefulSet", "db")
	addClaim := func(w *world, owners ...metav1.Object) {
		claim := &corev1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{
			Namespace: "shop", Name: "data-db-0", Labels: map[string]string{kudo.InstanceLabel: "db"},
		}}
		for _, owner := range owners {
			claim.OwnerReferences = append(claim.OwnerReferences, *metav1.NewControllerRef(owner, resource.StatefulSetKind.WithVersion("v1")))
		}
		w.must(w.kube.Tracker().Add(claim))
	}
	runRows(t, []row{{
		name:    "objects go in reverse order",
		arrange: func(w *world) { w.install(deploys("1.0.0", configMap, clusterRole, claim)); w.delete() },
		writes:  []string{"delete PersistentVolumeClaim shop/data", "delete ClusterRole reader", "delete ConfigMap shop/config", released},
	}, {
		name: "Namespaces, volumes and what is marked keep stay",
		arrange: func(w *world) {
			w.install(deploys("1.0.0", object("v1", "PersistentVolume", "disk"), annotated(claim, "keep", "true"), object("v1", "Namespace", "extra")))
			w.delete()
		},
		writes: []string{released}, events: nil,
	}, {
		name:    "an object with a finalizer holds the ones before it",
		arrange: func(w *world) { w.install(deploys("1.0.0", configMap, held)); w.delete() },
		writes:  []string{"delete Widget shop/held", "status"}, ready: kudo.ReasonDeleting, message: "example.com/hold",
	}, {
		name: "also those of its own task and kind",
		arrange: func(w *world) {
			w.install(deploys("1.0.0", strings.Join([]string{object("example.com/v1", "Widget", "first"), held, object("example.com/v1", "Widget", "last")}, "---\n")))
			w.delete()
		},
		writes: []string{"delete Widget shop/last", "delete Widget shop/held", "status"}, check: inventoryIs("first", "held"),
	}, {
		name: "a failed upgrade's objects go too",
		arrange: func(w *world) {
			w.install(deploys("1.0.0", clusterRole))
			w.upgrade(deploys("2.0.0", configMap, object("example.org/v1", "Gadget", "g")))
			w.must(w.sync())
			w.delete()
		},
		writes: []string{"delete ConfigMap shop/config", "delete ClusterRole reader", released},
	}, {
		name: "an object that was created just before a crash is found by its mark",
		arrange: func(w *world) {
			w.install(deploys("1.0.0", clusterRole))
			instance := w.instance()
			instance.Status.Inventory[0].UID = ""
			w.store(instance)
			w.delete()
		},
		writes: []string{"delete ClusterRole reader", released},
	}, {
		name: "another object of the same name stays",
		arrange: func(w *world) {
			w.install(deploys("1.0.0", clusterRole))
			w.Remove(w.Get("ClusterRole", "reader"))
			w.put(markedFor(clusterRole, "shop/db"))
			w.delete()
		},
		writes: []string{released},
	}, {
		name:    "orphan deletion leaves everything",
		arrange: func(w *world) { w.install(withCleanup()); w.delete(metav1.FinalizerOrphanDependents) },
		writes:  []string{"finalizers [orphan]"},
	}, {
		name: "so it does after the garbage collector has removed its finalizer",
		arrange: func(w *world) {
			w.install(withCleanup())
			obj, err := w.kube.Tracker().Get(secretResource, "shop", record.SecretName(w.instance()))
			w.must(err)
			obj.(*corev1.Secret).OwnerReferences = nil
			w.must(w.kube.Tracker().Update(secretResource, obj, "shop"))
			w.delete()
		},
		writes: []string{released},
	}, {
		name: "and without a record, if the informer has shown the finalizer",
		arrange: func(w *world) {
			w.install(deploys("1.0.0", claim))
			w.loseRecord()
			w.delete()
			w.passed = w.instance()
			w.passed.Finalizers = append(w.passed.Finalizers, metav1.FinalizerOrphanDependents)
		},
		writes: []string{released},
	}, {
		name: "suspension holds teardown",
		arrange: func(w *world) {
			w.install(deploys("1.0.0", clusterRole))
			w.edit(func(spec *kudo.InstanceSpec) { spec.Suspend = true })
			w.delete()
		},
		writes: []string{"status"}, events: []string{eventSuspended}, ready: kudo.ReasonDeleting, message: "resume",
	}, {
		name:    "once values go with the Instance",
		arrange: func(w *world) { w.install(deploys("1.0.0", generated)); w.delete() },
		writes:  []string{"delete ConfigMap shop/config", "delete Secret planwright-once-db", released},
	}, {
		name: "once values stay with a child Instance's claims",
		arrange: func(w *world) {
			w.install(deploys("1.0.0", generated, object("kudo.dev/v1beta1", "Instance", "child")))
			w.must(w.kube.Tracker().Add(&corev1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{
				Namespace: "shop", Name: "data-child-0", Labels: map[string]string{kudo.InstanceLabel: "child"},
			}}))
			w.delete()
		},
		writes: []string{"delete Instance shop/child", "delete ConfigMap shop/config", released},
	}, {
		name: "once values stay with claims in another namespace",
		arrange: func(w *world) {
			w.install(deploys("1.0.0", generated, annotated(object("apps/v1", "StatefulSet", "db"), "target-namespace", "storage")))
			w.must(w.kube.Tracker().Add(&corev1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{
				Namespace: "storage", Name: "data-db-0", Labels: map[string]string{kudo.InstanceLabel: "db"},
			}}))
			w.delete()
		},
		writes: []string{"delete StatefulSet storage/db", "delete ConfigMap shop/config", released},
	}, {
		name: "once values stay with a StatefulSet's claims",
		arrange: func(w *world) {
			w.install(deploys("1.0.0", generated))
			addClaim(w)
			w.delete()
		},
		writes: []string{"delete ConfigMap shop/config", released},
	}, {
		name: "once values do not stay for a claim that the garbage collector has yet to delete",
		arrange: func(w *world) {
			w.install(deploys("1.0.0", generated, set))
			addClaim(w, w.Get("StatefulSet", "shop/db"))
			w.delete()
		},
		writes: []string{"delete StatefulSet shop/db", "delete ConfigMap shop/config", "delete Secret planwright-once-db", released},
	}, {
		name: "once values stay with the claim of a StatefulSet that stays",
		arrange: func(w *world) {
			w.install(deploys("1.0.0", generated))
			w.put(set)
			addClaim(w, w.Get("StatefulSet", "shop/db"))
			w.delete()
		},
		writes: []string{"delete ConfigMap shop/config", released},
	}})
}

func withCleanup() *testenv.VersionBuilder {
	return deploys("1.0.0", clusterRole).Apply("last", testenv.Job("last")).Plan(kudo.CleanupPlan, "last")
}

func TestSyncRunsCleanup(t *testing.T) {
	start := func(w *world) { w.install(withCleanup()); w.delete(); w.must(w.sync()) }
	fail := func(w *world) { start(w); w.endJob("last", "Failed"); w.must(w.sync()) }
	// The second Event is on the Namespace.
	skipped := []string{eventCleanupSkipped, eventCleanupSkipped}
	withoutCleanup := []string{"status", "delete ClusterRole reader", released}
	runRows(t, []row{{
		name:    "the plan runs before anything is deleted",
		arrange: func(w *world) { w.install(withCleanup()); w.delete() },
		writes:  []string{"planExecution cleanup", "record", "status", "create Job shop/last", "status"},
		events:  []string{eventPlanStarted}, ready: kudo.ReasonDeleting, message: "Job shop/last",
	}, {
		name:    "teardown follows it",
		arrange: func(w *world) { start(w); w.endJob("last", "Complete") },
		writes:  []string{"status", "planExecution", "status", "delete Job shop/last", "delete ClusterRole reader", released},
		events:  []string{eventPlanFinished},
	}, {
		name:    "a plan that cannot get on says how to go without it",
		arrange: func(w *world) { w.install(withCleanup()); w.undeletable = "jobs"; w.delete() },
		writes:  []string{"planExecution cleanup", "record", "status"},
		events:  []string{eventPlanStarted}, ready: kudo.ReasonDeleting, message: "--skip-cleanup", err: "forbidden",
	}, {
		name:    "a failed plan holds the Instance",
		arrange: fail,
		ready:   kudo.ReasonDeleting, message: "--skip-cleanup",
	}, {
		name: "a failed plan can be retried",
		arrange: func(w *world) {
			fail(w)
			failedRun := w.instance().Status.History[0].UID
			w.edit(func(spec *kudo.InstanceSpec) {
				spec.PlanExecution = kudo.PlanExecution{PlanName: "cleanup", RetryOf: failedRun}
			})
		},
		writes: []string{"record", "delete Job shop/last", "status", "create Job shop/last", "status"}, events: []string{eventPlanStarted},
	}, {
		name: "a failed plan can be skipped",
		arrange: func(w *world) {
			fail(w)
			instance := w.instance()
			instance.Annotations = map[string]string{kudo.SkipCleanupAnnotation: "true"}
			w.store(instance)
		},
		writes: []string{"status", "delete Job shop/last", "delete ClusterRole reader", released}, events: skipped,
	}, {
		name:    "foreground deletion skips it",
		arrange: func(w *world) { w.install(withCleanup()); w.delete(metav1.FinalizerDeleteDependents) },
		writes:  []string{"status", "delete ClusterRole reader", "finalizers [foregroundDeletion]"}, events: skipped,
	}, {
		name: "a namespace that is being deleted skips it",
		arrange: func(w *world) {
			w.install(withCleanup())
			w.must(w.kube.Tracker().Add(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "shop", DeletionTimestamp: new(metav1.Now())}}))
			w.delete()
		},
		writes: withoutCleanup, events: skipped, check: historyIs("cleanup FATAL_ERROR Skipped", "deploy COMPLETE"),
	}, {
		name: "a missing version skips it",
		arrange: func(w *world) {
			w.install(withCleanup())
			w.must(w.kudo.KudoV1beta1().OperatorVersions("shop").Delete(w.t.Context(), "app-1.0.0", metav1.DeleteOptions{}))
			w.delete()
		},
		writes: withoutCleanup, events: skipped,
	}, {
		name: "a missing ServiceAccount skips it",
		arrange: func(w *world) {
			w.install(withCleanup(), func(i *kudo.Instance) { i.Spec.ServiceAccountName = "gone" })
			w.delete()
		},
		writes: withoutCleanup, events: skipped,
	}, {
		name:    "a lost record does not skip it",
		arrange: func(w *world) { w.install(withCleanup()); w.loseRecord(); w.delete() },
		writes:  []string{"planExecution cleanup", "record", "status", "create Job shop/last", "status"}, events: []string{eventPlanStarted},
	}, {
		name:    "an upgrade that brings a cleanup plan brings its finalizer",
		arrange: func(w *world) { w.install(deploys("0.1.0", clusterRole)); w.upgrade(withCleanup()) },
		writes:  []string{"record", "finalizers [planwright.dev/teardown kudo.dev.instance.cleanup]", "planExecution", "status"}, events: wholeRun,
	}})
}
