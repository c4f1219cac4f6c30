package instance

import (
	"strings"
	"testing"

	"planwright.dev/planwright/internal/testenv"
)

func TestSyncRunsDeleteTasks(t *testing.T) {
	pod := object("v1", "Pod", "db-0")
	// As a StatefulSet makes it, again and again.
	labelled := strings.Replace(pod, "metadata:\n", "metadata:\n  labels: {kudo.dev/instance: db}\n", 1)
	restart := testenv.Version("app", "1.0.0").Delete("restart", pod).Plan("deploy", "restart")
	runRows(t, []row{{
		name:    "an object outside the inventory is recorded before it is deleted",
		arrange: func(w *world) { w.put(labelled); w.create(restart) },
		writes:  []string{"record", "record", "delete Pod shop/db-0", "status"}, events: []string{eventPlanStarted}, ready: inProgress,
	}, {
		name:    "the one that takes its place stays",
		arrange: func(w *world) { w.put(labelled); w.install(restart); w.put(labelled) },
		writes:  []string{"status", "planExecution", "status"}, events: []string{eventPlanFinished}, ready: ready,
	}, {
		name: "a claim that was marked keep by hand stays",
		arrange: func(w *world) {
			w.install(testenv.Version("app", "1.0.0").Param("on", "true").Toggle("t", "on", claim).Plan("deploy", "t"))
			w.Edit("kubectl-annotate", "PersistentVolumeClaim", "shop/data", `metadata: {annotations: {planwright.dev/keep: "true"}}`)
			w.set("on", "false")
		},
		writes: []string{"record", "planExecution", "status"}, events: append([]string{eventLeftBehind}, wholeRun...), check: inventoryIs("(data)"),
	}, {
		name: "the next run deletes that one",
		arrange: func(w *world) {
			w.put(labelled)
			w.install(restart)
			w.put(labelled)
			w.must(w.sync())
			w.trigger("deploy")
		},
		writes: []string{"record", "record", "delete Pod shop/db-0", "status"}, events: []string{eventPlanStarted}, ready: inProgress,
	}})
}
