package instance

import (
	"strings"
	"testing"

	"planwright.dev/planwright/internal/testenv"
	kudo "planwright.dev/planwright/pkg/apis/kudo/v1beta1"
)

func TestMilestonesFollowProgress(t *testing.T) {
	for _, test := range []struct {
		name            string
		arrange, change func(*world)
		reached         bool
	}{{
		name:    "a run starts",
		arrange: func(w *world) { w.install(withBackup()) },
		change:  func(w *world) { w.trigger("backup") },
		reached: true,
	}, {
		name:    "a step ends and the next one waits",
		arrange: func(w *world) { w.install(deploys("1.0.0", testenv.Job("first"), testenv.Job("second"))) },
		change:  func(w *world) { w.endJob("first", "Complete") },
		reached: true,
	}, {
		name: "a step meets its error again",
		arrange: func(w *world) {
			w.create(testenv.Version("app", "1.0.0").Plan("deploy", "t").
				Task("t", kudo.DummyTask, kudo.TaskSpec{DummyTaskSpec: kudo.DummyTaskSpec{WantErr: true}}))
			_ = w.sync()
		},
		change: func(*world) {},
	}, {
		name: "teardown removes an object and waits for the next",
		arrange: func(w *world) {
			held := strings.Replace(object("example.com/v1", "Widget", "held"), "metadata:\n", "metadata:\n  finalizers: [example.com/hold]\n", 1)
			w.install(deploys("1.0.0", held, clusterRole))
			w.delete()
		},
		change:  func(*world) {},
		reached: true,
	}} {
		t.Run(test.name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t)
			test.arrange(w)
			test.change(w)
			before := milestoneOf(w.instance())
			_ = w.sync()
			if after := milestoneOf(w.instance()); (after != before) != test.reached {
				t.Errorf("the milestone went from %+v to %+v, want a new one: %t", before, after, test.reached)
			}
		})
	}
}
