package instance

import (
	"strings"
	"testing"
	"time"

	"planwright.dev/planwright/internal/testenv"
	kudo "planwright.dev/planwright/pkg/apis/kudo/v1beta1"
	"planwright.dev/planwright/pkg/record"
)

func valueFromSecret(i *kudo.Instance) {
	i.Spec.ParametersFrom = []kudo.ParameterSource{{Name: "value", SecretKeyRef: &kudo.KeyReference{Name: "source", Key: "key"}}}
}

func TestSyncGivesUnaskedRunsKnownValues(t *testing.T) {
	const password = `{{ once "password" "first" }}`
	// The plan stops at its Job, so that what it has rendered can be looked at.
	version := func(value string) *testenv.VersionBuilder {
		return deploys("1.0.0", testenv.ConfigMap("config", value)).
			Apply("last", testenv.ConfigMap("last", value), testenv.Job("last")).Plan(kudo.CleanupPlan, "last")
	}
	fromSource := func(w *world) {
		w.setValue("source", "key", "first")
		w.install(version("{{ .Params.value }}"), valueFromSecret)
	}
	unknown := func(w *world) { fromSource(w); w.setValue("source", "key", "edited"); w.loseRecord(); w.delete() }
	started := []string{"planExecution cleanup", "record", "create ConfigMap shop/last", "status", "create Job shop/last", "status"}
	runRows(t, []row{{
		name:    "cleanup does not take an edited source",
		arrange: func(w *world) { fromSource(w); w.setValue("source", "key", "edited"); w.delete() },
		writes:  started, events: []string{eventPlanStarted}, check: fieldIs("ConfigMap", "last", "data.value", "first"),
	}, {
		name: "it does not need a source that was deleted with the Instance",
		arrange: func(w *world) {
			fromSource(w)
			w.must(w.kube.Tracker().Delete(secretResource, "shop", "source"))
			w.delete()
		},
		writes: started, events: []string{eventPlanStarted},
	}, {
		name: "it does not take an edited once value",
		arrange: func(w *world) {
			w.install(version(password))
			w.setValue(record.OnceSecretName("db"), "password", "edited")
			w.delete()
		},
		writes: started, events: []string{eventPlanStarted}, check: fieldIs("ConfigMap", "last", "data.value", "first"),
	}, {
		name: "without the record, it does not read once values as a person",
		arrange: func(w *world) {
			w.install(version(password))
			w.setValue(record.OnceSecretName("db"), "password", "edited")
			w.loseRecord()
			w.delete()
		},
		writes: []string{"planExecution cleanup", "record", "status", "planExecution", "status"},
		events: []string{reasonRecordLost, eventPlanFinished}, ready: kudo.ReasonDeleting, message: "plan retry",
	}, {
		name:    "nor a source",
		arrange: unknown,
		writes:  []string{"planExecution cleanup", "status", "planExecution", "status"},
		events:  []string{reasonRecordLost, eventPlanFinished}, ready: kudo.ReasonDeleting, message: "plan retry",
	}, {
		name: "whoever retries it does",
		arrange: func(w *world) {
			unknown(w)
			w.must(w.sync())
			w.trigger(kudo.CleanupPlan)
		},
		writes: started[1:], events: []string{eventPlanStarted}, check: fieldIs("ConfigMap", "last", "data.value", "edited"),
	}})
}

func TestSyncKeepsAChangedSourceForItsPlan(t *testing.T) {
	w := newWorld(t)
	seen := func() string {
		books, err := record.Fetch(t.Context(), w.kube.CoreV1().Secrets("shop"), w.instance())
		w.must(err)
		return books.Sources["value"]
	}
	w.setValue("source", "key", "first")
	w.install(deploys("1.0.0", configMap).Parameter(kudo.Parameter{Name: "size", Default: new("1"), Trigger: "resize"}).Plan("resize"), valueFromSecret)
	before := seen()
	w.setValue("source", "key", "second")
	w.set("size", "2")
	w.must(w.sync())
	historyIs("resize COMPLETE", "deploy COMPLETE")(t, w)
	expect(t, "the digest after another parameter's plan", []string{seen()}, before)
	w.trigger("deploy")
	if w.must(w.sync()); seen() == before {
		t.Error("the value's own plan has not seen it")
	}
}

func TestSyncKeepsSecrets(t *testing.T) {
	generated := testenv.ConfigMap("config", `{{ once "password" (randAlphaNum 20) }}-{{ .Params.value }}`)
	runRows(t, []row{{
		name:    "once values are stored before anything uses them",
		arrange: func(w *world) { w.create(deploys("1.0.0", generated)) },
		writes:  []string{"finalizers [planwright.dev/teardown]", "once", "record", "create ConfigMap shop/config", "planExecution", "status"},
		events:  wholeRun,
	}, {
		name: "once values are not stored until a finalizer sees to their removal",
		arrange: func(w *world) {
			w.create(deploys("1.0.0", generated))
			w.failing = "finalizers [planwright.dev/teardown]"
		},
		writes: []string{"finalizers [planwright.dev/teardown]", "status"}, ready: inProgress, err: "writing finalizers",
	}, {
		name: "a restored once value is used",
		arrange: func(w *world) {
			w.setValue(record.OnceSecretName("db"), "password", "restored")
			w.create(deploys("1.0.0", generated))
		},
		writes: []string{"finalizers [planwright.dev/teardown]", "record", "create ConfigMap shop/config", "planExecution", "status"},
		events: wholeRun, check: fieldIs("ConfigMap", "config", "data.value", "restored-one"),
	}, {
		name: "a lost record gives no new password",
		arrange: func(w *world) {
			w.install(deploys("1.0.0", generated))
			w.loseRecord()
			w.trigger("deploy")
		},
		writes: []string{"record", "planExecution", "status"}, events: wholeRun, ready: ready,
	}, {
		name:    "a missing source is waited for",
		arrange: func(w *world) { w.create(deploys("1.0.0", configMap), valueFromSecret) },
		writes:  []string{"status"}, ready: inProgress, message: `reading parameter "value"`, err: "not found",
	}, {
		name: "until the plan's timeout",
		arrange: func(w *world) {
			w.create(deploys("1.0.0", configMap).EditPlan("deploy", func(p *kudo.Plan) { p.Timeout = "1m" }), valueFromSecret)
			_ = w.sync()
			w.wait(2 * time.Minute)
		},
		writes: []string{"status", "planExecution", "status"},
		events: []string{kudo.ReasonTimedOut, eventPlanFinished}, ready: failed, message: `within 1m0s (reading parameter "value"`,
	}, {
		name: "a value from a Secret is kept out of messages",
		arrange: func(w *world) {
			w.setValue("source", "key", "hunter2")
			w.create(deploys("1.0.0", object("example.org/v1", "Gadget", "{{ .Params.value }}")), valueFromSecret)
		},
		writes: []string{"record", "status", "planExecution", "status"},
		events: []string{eventPlanStarted, reasonUnservedKind, eventPlanFinished}, message: "Gadget ***",
		check: func(t *testing.T, w *world) {
			if all := strings.Join(w.events, "\n"); strings.Contains(all, "hunter2") {
				t.Errorf("an Event holds the value:\n%s", all)
			}
		},
	}})
}
