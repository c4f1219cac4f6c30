package instance

import (
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	clienttesting "k8s.io/client-go/testing"

	"planwright.dev/planwright/internal/testenv"
	kudo "planwright.dev/planwright/pkg/apis/kudo/v1beta1"
	"planwright.dev/planwright/pkg/render"
)

const (
	ready      = kudo.ReasonResourcesReady
	inProgress = kudo.ReasonPlanInProgress
	failed     = kudo.ReasonPlanInFatalError
)

func withBackup() *testenv.VersionBuilder {
	return deploys("1.0.0", configMap).Apply("dump", testenv.Job("dump")).Apply("note", testenv.ConfigMap("note", "done")).Plan("backup", "dump", "note")
}

// startBackup leaves a backup waiting for its Job.
func startBackup(w *world, version *testenv.VersionBuilder) {
	w.install(version)
	w.trigger("backup")
	w.must(w.sync())
}

func TestSyncRunsPlans(t *testing.T) {
	runRows(t, []row{{
		name:    "a plan that need not wait writes status once",
		arrange: func(w *world) { w.create(deploys("1.0.0", configMap, object("v1", "ServiceAccount", "app"))) },
		writes:  []string{"record", "create ConfigMap shop/config", "create ServiceAccount shop/app", "planExecution", "status"},
		events:  wholeRun, ready: ready, check: inventoryIs("config", "app"),
	}, {
		name:    "a settled Instance costs no write",
		arrange: func(w *world) { w.install(deploys("1.0.0", configMap, clusterRole)) },
		ready:   ready,
	}, {
		name:    "a step waits for health, and the next one for it",
		arrange: func(w *world) { w.create(deploys("1.0.0", testenv.Deployment("web"), configMap)) },
		writes:  []string{"record", "create Deployment shop/web", "status"},
		events:  []string{eventPlanStarted}, ready: inProgress, message: "step main/task0: waiting for Deployment shop/web",
	}, {
		name:    "waiting costs no write",
		arrange: func(w *world) { w.install(deploys("1.0.0", testenv.Deployment("web"), configMap)) },
		ready:   inProgress,
	}, {
		name: "a changed parameter writes only what it changes",
		arrange: func(w *world) {
			w.install(deploys("1.0.0", configMap, object("v1", "ServiceAccount", "app")))
			w.set("value", "two")
		},
		writes: []string{"record", "apply ConfigMap shop/config", "planExecution", "status"},
		events: wholeRun, ready: ready, check: fieldIs("ConfigMap", "config", "data.value", "two"),
	}, {
		name: "a task's objects come after what they need",
		arrange: func(w *world) {
			w.create(deploys("1.0.0", testenv.Deployment("web")+"---\n"+configMap))
		},
		writes: []string{"record", "create ConfigMap shop/config", "create Deployment shop/web", "status"},
		events: []string{eventPlanStarted},
	}, {
		name:    "a template error in a later step applies nothing",
		arrange: func(w *world) { w.create(deploys("1.0.0", configMap, "{{ .Params.missing }}")) },
		writes:  []string{"record", "status", "planExecution", "status"},
		events:  []string{render.ReasonTaskRendering, eventPlanFinished}, ready: failed, message: "step main/task1",
	}, {
		name:    "a kind that is not served is fatal",
		arrange: func(w *world) { w.create(deploys("1.0.0", object("example.org/v1", "Gadget", "g"))) },
		writes:  []string{"record", "status", "planExecution", "status"},
		events:  []string{eventPlanStarted, reasonUnservedKind, eventPlanFinished}, ready: failed, message: "Gadget",
	}, {
		name: "a spec that admission has not signed runs nothing",
		arrange: func(w *world) {
			w.create(deploys("1.0.0", configMap))
			instance := w.instance()
			instance.Spec.RequestedBy.Name = "admin"
			w.store(instance)
		},
		writes: []string{"status"}, ready: kudo.ReasonNotAdmitted,
	}, {
		name: "a version that was swapped runs nothing",
		arrange: func(w *world) {
			w.create(deploys("1.0.0", configMap))
			w.must(w.kudo.KudoV1beta1().OperatorVersions("shop").Delete(w.t.Context(), "app-1.0.0", metav1.DeleteOptions{}))
			w.addVersion(deploys("1.0.0", clusterRole))
		},
		writes: []string{"status", "planExecution", "status"},
		events: []string{reasonInvalidVersion, eventPlanFinished}, ready: failed, message: "no longer has the content",
	}, {
		name: "a missing version is waited for",
		arrange: func(w *world) {
			w.create(deploys("1.0.0", configMap))
			w.must(w.kudo.KudoV1beta1().OperatorVersions("shop").Delete(w.t.Context(), "app-1.0.0", metav1.DeleteOptions{}))
		},
		writes: []string{"status"}, events: []string{reasonInvalidVersion}, ready: inProgress, message: "not found", err: "not found",
	}, {
		name: "a crash between blanking and status is recovered from the record",
		arrange: func(w *world) {
			w.create(deploys("1.0.0", configMap))
			w.failing = "status"
			_ = w.sync()
		},
		writes: []string{"apply ConfigMap shop/config", "status"},
		events: wholeRun, ready: ready, check: inventoryIs("config"),
	}, {
		name: "a run that completed unreported does not time out afterwards",
		arrange: func(w *world) {
			w.create(deploys("1.0.0", configMap).EditPlan("deploy", func(p *kudo.Plan) { p.Timeout = "1m" }))
			w.failing = "status"
			_ = w.sync()
			w.wait(time.Hour)
		},
		writes: []string{"apply ConfigMap shop/config", "status"}, events: wholeRun, ready: ready,
	}, {
		name: "more objects than status can list are refused before any is applied",
		arrange: func(w *world) {
			w.create(deploys("1.0.0", "{{ range until 4000 }}\n---\n"+object("v1", "ServiceAccount", strings.Repeat("a", 240)+"{{ . }}")+"{{ end }}"))
		},
		writes: []string{"record", "status", "planExecution", "status"},
		events: []string{reasonRejected, eventPlanFinished}, ready: failed, message: "4000 objects",
	}, {
		name: "a run that completed unreported is not lost to the next",
		arrange: func(w *world) {
			w.create(deploys("1.0.0", configMap))
			w.failing = "status"
			_ = w.sync()
			w.set("value", "two")
		},
		writes: []string{"apply ConfigMap shop/config", "status", "record", "apply ConfigMap shop/config", "planExecution", "status"},
		events: append(wholeRun, wholeRun...), ready: ready, check: historyIs("deploy COMPLETE", "deploy COMPLETE"),
	}, {
		name: "a run whose record is lost fails rather than render again",
		arrange: func(w *world) {
			w.install(deploys("1.0.0", testenv.Deployment("web"), configMap))
			w.loseRecord()
		},
		writes: []string{"status", "planExecution", "status"},
		events: []string{reasonRecordLost, eventPlanFinished}, ready: failed,
	}, {
		name: "a narrow plan does not make up for a failed deploy",
		arrange: func(w *world) {
			w.install(deploys("1.0.0", configMap, object("example.org/v1", "Gadget", "g")).Plan("update", "task0"))
			w.set("value", "two")
		},
		writes: []string{"record", "apply ConfigMap shop/config", "planExecution", "status"},
		events: wholeRun, ready: failed, message: "plan deploy failed",
	}, {
		name: "one that runs the unfinished tasks does",
		arrange: func(w *world) {
			w.install(deploys("1.0.0", clusterRole, `{{ if eq .Params.value "one" }}{apiVersion: example.org/v1, kind: Gadget, metadata: {name: g}}{{ end }}`).Plan("update", "task1"))
			w.set("value", "two")
		},
		writes: []string{"record", "planExecution", "status"}, events: wholeRun, ready: ready,
	}, {
		name: "a kind whose CRD is not established is waited for",
		arrange: func(w *world) {
			w.create(deploys("1.0.0", object("example.org/v1", "Gadget", "g")+"---\n"+object("apiextensions.k8s.io/v1", "CustomResourceDefinition", "gadgets.example.org")+
				"spec: {group: example.org, names: {kind: Gadget}, versions: [{name: v1, served: true}]}"))
		},
		writes: []string{"record", teardownAdded, "status", "create CustomResourceDefinition gadgets.example.org", "status"},
		events: []string{eventPlanStarted}, message: "not Established", err: "not served yet",
	}, {
		name: "a Toggle that is turned off deletes its object",
		arrange: func(w *world) {
			w.install(testenv.Version("app", "1.0.0").Param("on", "true").Toggle("t", "on", testenv.ConfigMap("extra", "x")).Plan("deploy", "t"))
			w.set("on", "false")
		},
		writes: []string{"record", "delete ConfigMap shop/extra", "status"},
		events: []string{eventPlanStarted}, ready: inProgress, check: inventoryIs("(extra)"),
	}, {
		name: "a Delete task leaves what is not the Instance's",
		arrange: func(w *world) {
			w.put(testenv.ConfigMap("theirs", "x"))
			w.create(testenv.Version("app", "1.0.0").Delete("t", testenv.ConfigMap("theirs", "x")).Plan("deploy", "t"))
		},
		writes: []string{"record", "planExecution", "status"}, events: append([]string{eventLeftBehind}, wholeRun...), ready: ready,
	}})
}

func TestSyncRunsJobs(t *testing.T) {
	expiring := strings.Replace(testenv.Job("dump"), "spec:\n", "spec:\n  ttlSecondsAfterFinished: 0\n", 1)
	runRows(t, []row{{
		name:    "a Job is in the stored inventory before it exists",
		arrange: func(w *world) { w.install(withBackup()); w.trigger("backup") },
		writes:  []string{"record", "status", "create Job shop/dump", "status"},
		events:  []string{eventPlanStarted}, ready: inProgress, check: inventoryIs("config", "(dump)"),
	}, {
		name:    "a finished Job is stored before the next step",
		arrange: func(w *world) { startBackup(w, withBackup()); w.endJob("dump", "Complete") },
		writes:  []string{"status", "create ConfigMap shop/note", "status", "planExecution", "status"},
		events:  []string{eventPlanFinished}, ready: ready, check: inventoryIs("config", "(dump)", "(note)"),
	}, {
		name: "each run gets its own Job",
		arrange: func(w *world) {
			startBackup(w, withBackup())
			w.endJob("dump", "Complete")
			w.must(w.sync())
			w.trigger("backup")
		},
		writes: []string{"record", "delete Job shop/dump", "status", "create Job shop/dump", "status"},
		events: []string{eventPlanStarted}, ready: inProgress,
	}, {
		name: "a run that was superseded before it had begun starts no Job",
		arrange: func(w *world) {
			w.create(deploys("1.0.0", testenv.Job("dump-{{ .Params.value }}")))
			unstarted := w.instance()
			w.must(w.sync())
			w.store(unstarted)
			w.Remove(w.Get("Job", "shop/dump-one"))
			w.set("value", "two")
		},
		writes: []string{"status", "status", "record", "status", "create Job shop/dump-two", "status"},
		events: []string{eventPlanFinished, eventPlanStarted}, ready: inProgress,
	}, {
		name:    "a failed Job fails the plan, and later steps do not run",
		arrange: func(w *world) { startBackup(w, withBackup()); w.endJob("dump", "Failed") },
		writes:  []string{"status", "planExecution", "status"},
		events:  []string{reasonFailedObject, eventPlanFinished}, ready: failed, message: "Job shop/dump",
	}, {
		name:    "a Job that vanishes is reported and not run again",
		arrange: func(w *world) { startBackup(w, withBackup()); w.Remove(w.Get("Job", "shop/dump")) },
		writes:  []string{"status", "planExecution", "status"},
		events:  []string{reasonFailedObject, eventPlanFinished}, ready: failed, message: "before its result was seen",
	}, {
		name: "a Job gets its TTL only when the run ends",
		arrange: func(w *world) {
			w.install(deploys("1.0.0", expiring))
			fieldIs("Job", "dump", "spec.ttlSecondsAfterFinished", "<nil>")(w.t, w)
			w.endJob("dump", "Complete")
		},
		writes: []string{"status", "apply Job shop/dump", "planExecution", "status"},
		events: []string{eventPlanFinished}, check: fieldIs("Job", "dump", "spec.ttlSecondsAfterFinished", "0"),
	}, {
		name: "a finished Job that is cleared away is not created again",
		arrange: func(w *world) {
			w.install(deploys("1.0.0", testenv.Job("dump")))
			w.endJob("dump", "Complete")
			w.must(w.sync())
			w.Remove(w.Get("Job", "shop/dump"))
		},
		writes: []string{"status"}, ready: ready, check: inventoryIs(),
	}})
}

const pipePod = `apiVersion: v1
kind: Pod
spec:
  volumes: [{name: out, emptyDir: {}}]
  initContainers: [{name: make, image: busybox, volumeMounts: [{name: out, mountPath: /out}]}]
`

func TestSyncRunsPipes(t *testing.T) {
	const pod, artifact = "shop/db.deploy.main.gen.gen.pipepod", "shop/db.deploy.main.gen.gen.cert"
	start := func(w *world) {
		w.install(testenv.Version("app", "1.0.0").Template("pod.yaml", pipePod).Task("gen", kudo.PipeTask, kudo.TaskSpec{
			PipeTaskSpec: kudo.PipeTaskSpec{Pod: "pod.yaml", Pipe: []kudo.PipeSpec{{File: "/out/cert", Kind: "Secret", Key: "cert"}}},
		}).Plan("deploy", "gen"))
		w.Edit("kubelet", "Pod", pod, `status: {phase: Running, conditions: [{type: Ready, status: "True"}]}`)
	}
	runRows(t, []row{{
		name:    "the files are recorded before the artifact is made",
		arrange: start,
		writes:  []string{"exec /out/cert", "record", "create Secret " + artifact, "delete Pod " + pod, "status", "planExecution", "status"},
		events:  []string{eventPlanFinished}, ready: ready,
	}, {
		name:    "a failed read is retried",
		arrange: func(w *world) { start(w); w.failing = "exec /out/cert" },
		writes:  []string{"exec /out/cert", "status"}, ready: inProgress, message: "reading /out/cert", err: "reading /out/cert",
	}, {
		name: "the files are read once in a run",
		arrange: func(w *world) {
			start(w)
			before := w.instance()
			w.must(w.sync())
			w.store(before)
		},
		writes: []string{"apply Secret " + artifact, "status", "planExecution", "status"},
		events: []string{eventPlanFinished}, ready: ready,
	}})
}

func TestSyncControlsRuns(t *testing.T) {
	editBackup := func(edit func(*kudo.Plan)) *testenv.VersionBuilder { return withBackup().EditPlan("backup", edit) }
	gated := func() *testenv.VersionBuilder {
		return editBackup(func(p *kudo.Plan) { p.Phases[0].Steps[0].Approval = true })
	}
	hourly := func(i *kudo.Instance) {
		i.Spec.ServiceAccountName, i.Spec.Schedules = "backup", []kudo.Schedule{{Plan: "note", Cron: "0 * * * *"}}
	}
	runRows(t, []row{{
		name: "cancel stops the Job and frees the Instance",
		arrange: func(w *world) {
			startBackup(w, withBackup())
			w.edit(func(spec *kudo.InstanceSpec) { spec.PlanExecution.Cancel = true })
		},
		writes: []string{"status", "delete Job shop/dump", "planExecution", "status"},
		events: []string{kudo.ReasonCancelled, eventPlanFinished}, ready: failed, check: historyIs("backup FATAL_ERROR Cancelled", "deploy COMPLETE"),
	}, {
		name: "the stopped Job keeps its name until its pods are gone",
		arrange: func(w *world) {
			startBackup(w, withBackup())
			w.edit(func(spec *kudo.InstanceSpec) { spec.PlanExecution.Cancel = true })
			w.Dynamic.PrependReactor("delete", "jobs", func(action clienttesting.Action) (bool, runtime.Object, error) {
				expect(w.t, "policy", []string{string(*action.(clienttesting.DeleteAction).GetDeleteOptions().PropagationPolicy)}, "Foreground")
				return false, nil, nil
			})
		},
		writes: []string{"status", "delete Job shop/dump", "planExecution", "status"}, events: []string{kudo.ReasonCancelled, eventPlanFinished},
	}, {
		name: "a new run of the plan supersedes the old",
		arrange: func(w *world) {
			w.install(deploys("1.0.0", configMap, testenv.Deployment("web")))
			w.set("value", "two")
		},
		writes: []string{"status", "status", "record", "apply ConfigMap shop/config", "status"},
		events: []string{eventPlanFinished, eventPlanStarted}, ready: inProgress, check: historyIs("deploy IN_PROGRESS", "deploy FATAL_ERROR Superseded"),
	}, {
		name: "retry resumes at the failed step",
		arrange: func(w *world) {
			w.install(deploys("1.0.0", testenv.Job("first"), testenv.Job("second")))
			w.endJob("first", "Complete")
			w.must(w.sync())
			w.endJob("second", "Failed")
			w.must(w.sync())
			failedRun := w.instance().Status.History[0].UID
			w.edit(func(spec *kudo.InstanceSpec) {
				spec.PlanExecution = kudo.PlanExecution{PlanName: "deploy", RetryOf: failedRun}
			})
		},
		writes: []string{"record", "delete Job shop/second", "status", "create Job shop/second", "status"},
		events: []string{eventPlanStarted}, ready: inProgress,
	}, {
		name: "a step's timeout counts across a restart",
		arrange: func(w *world) {
			startBackup(w, editBackup(func(p *kudo.Plan) { p.Phases[0].Steps[0].Timeout = "1m" }))
			w.wait(2 * time.Minute)
		},
		writes: []string{"status", "delete Job shop/dump", "planExecution", "status"},
		events: []string{kudo.ReasonTimedOut, eventPlanFinished}, ready: failed, message: "within 1m0s (waiting for Job shop/dump",
	}, {
		name: "no step starts after the plan's timeout",
		arrange: func(w *world) {
			startBackup(w, editBackup(func(p *kudo.Plan) { p.Timeout = "1m" }))
			w.endJob("dump", "Complete")
			w.wait(2 * time.Minute)
		},
		writes: []string{"status", "status", "planExecution", "status"},
		events: []string{kudo.ReasonTimedOut, eventPlanFinished}, ready: failed,
	}, {
		name: "onFailure runs its plan, which does not make the Instance Ready",
		arrange: func(w *world) {
			startBackup(w, editBackup(func(p *kudo.Plan) { p.OnFailure = "deploy" }))
			w.endJob("dump", "Failed")
		},
		writes: []string{"status", "planExecution deploy", "status", "record", "planExecution", "status"},
		events: append([]string{reasonFailedObject, eventPlanFinished}, wholeRun...), ready: failed, message: "plan backup failed",
	}, {
		name: "a plan that is its own onFailure runs again once",
		arrange: func(w *world) {
			w.create(deploys("1.0.0", object("example.org/v1", "Gadget", "g")).EditPlan("deploy", func(p *kudo.Plan) { p.OnFailure = "deploy" }))
		},
		writes: []string{"record", "status", "planExecution deploy", "status", "record", "status", "planExecution", "status"},
		events: []string{eventPlanStarted, reasonUnservedKind, eventPlanFinished, eventPlanStarted, reasonUnservedKind, eventPlanFinished}, ready: failed,
	}, {
		name:    "a step waits for approval",
		arrange: func(w *world) { w.install(gated()); w.trigger("backup") },
		writes:  []string{"record", "status"}, events: []string{eventPlanStarted, eventAwaitingApproval}, message: "waiting for approval",
	}, {
		name: "an approval releases it, and is recorded",
		arrange: func(w *world) {
			startBackup(w, gated())
			w.edit(func(spec *kudo.InstanceSpec) { spec.PlanExecution.Approvals = []kudo.Approval{{Step: "main/dump"}} })
		},
		writes: []string{"status", "create Job shop/dump", "status"}, events: []string{eventApproved},
		check: func(t *testing.T, w *world) {
			expect(t, "approver", []string{w.instance().Status.History[0].Approvals[0].By}, "alice")
		},
	}, {
		name:    "a suspended Instance starts no run",
		arrange: func(w *world) { w.create(withBackup(), func(i *kudo.Instance) { i.Spec.Suspend = true }) },
		writes:  []string{"status"}, events: []string{eventSuspended}, ready: inProgress, message: "suspended",
	}, {
		name:    "a schedule that is not due does nothing",
		arrange: func(w *world) { w.install(withBackup().Plan("note", "note"), hourly); w.wait(59 * time.Minute) },
		ready:   ready,
	}, {
		name: "downtime makes up one scheduled run",
		arrange: func(w *world) {
			w.install(withBackup().Plan("note", "note"), hourly)
			w.wait(5 * time.Hour)
			w.must(w.sync())
			expect(w.t, "writes", w.log, "planExecution note", "status")
			w.must(w.sync())
		},
		ready: ready,
		check: func(t *testing.T, w *world) {
			historyIs("note COMPLETE", "deploy COMPLETE")(t, w)
			expect(t, "next", []string{w.instance().Status.Schedules[0].Next.UTC().Format(time.Kitchen)}, "6:00PM")
		},
	}})
}

func TestSyncWithoutWebhook(t *testing.T) {
	install := func(w *world) { w.withoutWebhook = true; w.install(withBackup()) }
	runRows(t, []row{{
		name:    "a new Instance is deployed",
		arrange: func(w *world) { w.withoutWebhook = true; w.create(withBackup()) },
		writes:  []string{"planExecution deploy", "record", "create ConfigMap shop/config", "planExecution", "status"},
		events:  wholeRun, ready: ready,
	}, {
		name:    "an edit is compared with the spec in the record",
		arrange: func(w *world) { install(w); w.set("value", "two") },
		writes:  []string{"planExecution deploy", "record", "apply ConfigMap shop/config", "planExecution", "status"},
		events:  wholeRun, ready: ready,
	}, {
		name:    "a refusal shows in Ready",
		arrange: func(w *world) { install(w); w.set("undeclared", "x") },
		writes:  []string{"status"}, ready: kudo.ReasonEditRefused, message: "undeclared",
	}, {
		name: "an edit that a run was in the way of runs after it",
		arrange: func(w *world) {
			install(w)
			w.trigger("backup")
			w.must(w.sync())
			w.set("value", "two")
			w.endJob("dump", "Complete")
			w.must(w.sync())
		},
		writes: []string{"planExecution deploy", "record", "apply ConfigMap shop/config", "planExecution", "status"},
		events: wholeRun, ready: ready, check: historyIs("deploy COMPLETE", "backup COMPLETE", "deploy COMPLETE"),
	}})
}
