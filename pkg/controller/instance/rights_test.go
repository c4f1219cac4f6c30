package instance

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilerrors "k8s.io/apimachinery/pkg/util/errors"

	"planwright.dev/planwright/internal/testenv"
	kudo "planwright.dev/planwright/pkg/apis/kudo/v1beta1"
	"planwright.dev/planwright/pkg/record"
)

// setSecret creates or replaces a Secret, as anyone may who can edit the namespace.
func (w *world) setSecret(secret *corev1.Secret) {
	secret.Namespace, secret.ResourceVersion = db.Namespace, w.nextRevision()
	w.must(utilerrors.FilterOut(w.kube.Tracker().Delete(secretResource, db.Namespace, secret.Name), apierrors.IsNotFound))
	w.must(w.kube.Tracker().Add(secret))
}

func (w *world) setValue(secret, key, value string) {
	w.setSecret(&corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: secret}, Data: map[string][]byte{key: []byte(value)}})
}

func (w *world) copyRecord() *corev1.Secret {
	obj, err := w.kube.Tracker().Get(secretResource, db.Namespace, record.SecretName(w.instance()))
	w.must(err)
	return obj.(*corev1.Secret)
}

func TestSyncIgnoresOldRecords(t *testing.T) {
	const first, second = "00000000-0000-4000-8000-000000000001", "00000000-0000-4000-8000-000000000002"
	version := func() *testenv.VersionBuilder {
		return deploys("1.0.0", configMap).Apply("note", testenv.ConfigMap("note", "{{ .Params.value }}")).Plan("note", "note").Plan("idle")
	}
	run := func(w *world, execution kudo.PlanExecution) {
		w.wait(time.Minute)
		w.edit(func(spec *kudo.InstanceSpec) { spec.PlanExecution = execution })
	}
	// oldRecord returns the record of run second, which followed first, once status knows of neither.
	oldRecord := func(w *world) *corev1.Secret {
		w.install(version())
		run(w, kudo.PlanExecution{PlanName: "idle", UID: first})
		w.must(w.sync())
		run(w, kudo.PlanExecution{PlanName: "note", UID: second})
		w.must(w.sync())
		old := w.copyRecord()
		w.set("value", "two")
		w.must(w.sync())
		instance := w.instance()
		instance.Status.History, instance.Status.PlanStatus = instance.Status.History[:1], nil
		w.store(instance)
		return old
	}
	runRows(t, []row{{
		name: "an old run is not recovered, though its predecessor's uid is used again",
		arrange: func(w *world) {
			old := oldRecord(w)
			run(w, kudo.PlanExecution{PlanName: "idle", UID: first})
			w.must(w.sync())
			w.setSecret(old)
		},
		writes: []string{"status"}, message: "was lost", check: historyIs("idle COMPLETE", "deploy COMPLETE"),
	}, {
		name: "a run that has an old one's uid gets a render of its own, and applies it",
		arrange: func(w *world) {
			w.setSecret(oldRecord(w))
			run(w, kudo.PlanExecution{PlanName: "note", UID: second})
		},
		writes: []string{"record", "apply ConfigMap shop/note", "planExecution", "status"},
		events: wholeRun, check: fieldIs("ConfigMap", "note", "data.value", "two"),
	}})
}
