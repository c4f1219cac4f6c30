package instance

import (
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/api/meta"

	"planwright.dev/planwright/internal/testenv"
	kudo "planwright.dev/planwright/pkg/apis/kudo/v1beta1"
)

// leftByKUDO stores the Instance as `init --replace-kudo` leaves one whose deploy plan is in the given state.
func leftByKUDO(w *world, version *testenv.VersionBuilder, state kudo.ExecutionStatus) {
	w.create(version, func(i *kudo.Instance) { i.Spec.DriftPolicy = kudo.DriftReport })
	instance := w.instance()
	if instance.Spec.PlanExecution = (kudo.PlanExecution{}); !state.IsTerminal() {
		instance.Spec.PlanExecution = kudo.PlanExecution{PlanName: "deploy", UID: "kudo-run"}
	}
	run := kudo.PlanStatus{UID: "kudo-run", Status: state}
	if state == kudo.ExecutionFatalError {
		run.Message = "it broke"
	}
	instance.Status.PlanStatus = map[string]kudo.PlanStatus{"deploy": run}
	testKey.Sign(instance)
	w.store(instance)
}

func withChild() *testenv.VersionBuilder {
	return testenv.Version("app", "1.0.0").Apply("child", object("kudo.dev/v1beta1", "Instance", "db-child")+
		"spec: {operatorVersion: {name: child-1.0.0}, parameters: {password: '{{ randAlpha 8 }}'}}").Plan("deploy", "child")
}

func TestSyncTakesOver(t *testing.T) {
	child := object("kudo.dev/v1beta1", "Instance", "db-child") + "spec: {operatorVersion: {name: child-1.0.0}, parameters: {password: old}}"
	const reference = "  ownerReferences: [{apiVersion: kudo.dev/v1beta1, kind: Instance, name: db, uid: db-uid}]\n"
	referenced := strings.Replace(child, "metadata:\n", "metadata:\n"+reference, 1)
	runRows(t, []row{{
		name:    "a child Instance enters the inventory with the spec that it has",
		arrange: func(w *world) { w.put(referenced); leftByKUDO(w, withChild(), kudo.ExecutionComplete) },
		writes:  []string{"patch Instance shop/db-child", "record", teardownAdded, "status"}, events: []string{eventTakenOver},
		check: func(t *testing.T, w *world) {
			inventoryIs("db-child")(t, w)
			if drifted := meta.FindStatusCondition(w.instance().Status.Conditions, kudo.ConditionDrifted); drifted != nil {
				t.Errorf("the child counts as drifted: %s", drifted.Message)
			}
			fieldIs("Instance", "db-child", "spec.parameters.password", "old")(t, w)
		},
	}, {
		name: "the next plan takes KUDO's fields in it over",
		arrange: func(w *world) {
			w.put(referenced)
			leftByKUDO(w, withChild(), kudo.ExecutionComplete)
			w.must(w.sync())
			w.trigger("deploy")
		},
		writes: []string{"record", "patch Instance shop/db-child", "apply Instance shop/db-child", "status"}, events: []string{eventPlanStarted},
	}, {
		name:    "another Instance of the child's name does not",
		arrange: func(w *world) { w.put(child); leftByKUDO(w, withChild(), kudo.ExecutionComplete) },
		writes:  []string{"record", "status"}, events: []string{eventTakenOver}, check: inventoryIs(),
	}, {
		name: "a claim loses KUDO's owner reference",
		arrange: func(w *world) {
			w.put(claim + reference + "  labels: {kudo.dev/instance: db}\n  annotations:\n    " + kudo.LastAppliedAnnotation +
				`: '{"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": "data"}}'`)
			leftByKUDO(w, deploys("1.0.0", claim), kudo.ExecutionComplete)
		},
		writes: []string{"apply PersistentVolumeClaim shop/data", "patch PersistentVolumeClaim shop/data", "record", teardownAdded, "status"},
		events: []string{eventTakenOver}, check: fieldIs("PersistentVolumeClaim", "data", "metadata.ownerReferences", "[]"),
	}, {
		name:    "a failure is kept",
		arrange: func(w *world) { leftByKUDO(w, deploys("1.0.0", configMap), kudo.ExecutionFatalError) },
		writes:  []string{"record", "status"}, events: []string{eventTakenOver}, ready: failed,
		check: func(t *testing.T, w *world) {
			expect(t, "message", []string{meta.FindStatusCondition(w.instance().Status.Conditions, kudo.ConditionReady).Message}, "plan deploy failed: it broke")
		},
	}, {
		name:    "a run that KUDO began goes on",
		arrange: func(w *world) { leftByKUDO(w, deploys("1.0.0", configMap), kudo.ExecutionInProgress) },
		writes:  []string{"record", "status", "record", "create ConfigMap shop/config", "planExecution", "status"},
		events:  append([]string{eventTakenOver}, wholeRun...), ready: ready,
		check: func(t *testing.T, w *world) {
			expect(t, "trigger", []string{string(w.instance().Status.History[0].Trigger)}, string(kudo.TriggerTakeover))
		},
	}})
}
