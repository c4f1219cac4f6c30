package progress

import (
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	clienttesting "k8s.io/client-go/testing"

	"planwright.dev/planwright/internal/cli/cluster"
	"planwright.dev/planwright/internal/cli/fakecluster"
	kudo "planwright.dev/planwright/pkg/apis/kudo/v1beta1"
)

func TestWait(t *testing.T) {
	modified := func(edits ...edit) watch.Event {
		return watch.Event{Type: watch.Modified, Object: fakecluster.Instance(edits...)}
	}
	going, complete := modified(scheduled("mine"), ran("deploy", "mine", kudo.ExecutionInProgress, "")), modified(ran("deploy", "mine", kudo.ExecutionComplete, ""))
	expired := watch.Event{Type: watch.Error, Object: &apierrors.NewResourceExpired("too old").ErrStatus}
	namesake := modified(ran("deploy", "mine", kudo.ExecutionFatalError, ""), func(i *kudo.Instance) { i.UID = "another" })

	tests := []struct {
		name string
		// watches holds what each watch delivers in turn.
		watches  [][]watch.Event
		listErrs []error
		want     fakecluster.Expect
		// requests counts lists and watches, and so shows that nothing is polled.
		requests int
	}{
		{name: "each change is printed once", watches: [][]watch.Event{{going, going, namesake, complete}}, requests: 2, want: fakecluster.Expect{
			Out: "Plan deploy [IN_PROGRESS]\n  Step main/app [IN_PROGRESS] (it says why)\n  Step main/app [COMPLETE] (it says why)\nPlan deploy [COMPLETE]\n",
		}},
		{name: "the watch expires", watches: [][]watch.Event{{going, expired}, {complete}}, requests: 4},
		{name: "the server restarts", listErrs: []error{errors.New("connection refused")}, watches: [][]watch.Event{{complete}}, requests: 3,
			want: fakecluster.Expect{Out: "Reconnecting: connection refused"}},
		{name: "the user may not watch", listErrs: []error{apierrors.NewForbidden(schema.GroupResource{}, "", errors.New("no"))}, requests: 1,
			want: fakecluster.Expect{Err: "cannot wait"}},
		{name: "time runs out", watches: [][]watch.Event{{going}}, requests: 2,
			want: fakecluster.Expect{Err: "gave up waiting after 1h0m0s; the controller carries on\nStep main/app of plan deploy [IN_PROGRESS] (it says why)"}},
		{name: "no controller runs", watches: [][]watch.Event{{}}, requests: 2, want: fakecluster.Expect{Out: "has not reacted", Err: "gave up"}},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				instance := fakecluster.Instance(scheduled("mine"), unobserved)
				w := fakecluster.New(t, instance)
				w.Fail("list", "instances", test.listErrs...)
				w.Kudo.PrependWatchReactor("instances", func(clienttesting.Action) (bool, watch.Interface, error) {
					events := watch.NewRaceFreeFake()
					for _, event := range test.watches[0] {
						events.Action(event.Type, event.Object)
					}
					test.watches = test.watches[1:]
					return true, events, nil
				})
				s, err := cluster.Connect(t.Context(), w.Env)
				if err != nil {
					t.Fatal(err)
				}
				flags := Flags{Wait: true, Timeout: time.Hour}
				w.Check(flags.Run(t.Context(), s, instance, instance.Spec.PlanExecution), test.want)
				if got := len(w.Kudo.Actions()); got != test.requests {
					t.Errorf("made %d requests, want %d", got, test.requests)
				}
			})
		})
	}
}

func TestScreenFitsTheTerminalUntilTheEnd(t *testing.T) {
	var out strings.Builder
	s := &screen{out: &out, size: func() (int, int) { return 10, 5 }}
	rows := []row{
		{label: "plan", status: kudo.ExecutionInProgress},
		{label: "old", status: kudo.ExecutionComplete},
		{label: "now", status: kudo.ExecutionInProgress, detail: "two\nlines\x1b[2J"},
		{label: "next", status: kudo.ExecutionPending},
	}
	s.show(rows, []string{"a wrapping note"}, false)
	s.show(rows[:2], nil, true)
	want := "\x1b[?7lplan [IN_PROGRESS]\nnow [IN_PROGRESS] (two lines [2J)\n\x1b[?7ha wrapping note\n" +
		"\r\x1b[4A\x1b[2K\x1b[B\x1b[J\x1b[Aplan [IN_PROGRESS]\nold [COMPLETE]\n"
	if out.String() != want {
		t.Errorf("drew %q\nwant %q", out.String(), want)
	}
}

func TestALongDetailIsWrapped(t *testing.T) {
	var lines []string
	for _, r := range wrap([]row{{branch: "├── ", label: "Step app", status: kudo.ExecutionError, detail: "waiting for pod app-0: ImagePullBackOff"}}, 40) {
		lines = append(lines, r.text(false))
	}
	if got, want := strings.Join(lines, "\n"), "├── Step app [ERROR]\n│     waiting for pod app-0:\n│     ImagePullBackOff"; got != want {
		t.Errorf("got:\n%s\nwant:\n%s", got, want)
	}
}

func TestWaitTime(t *testing.T) {
	for text, want := range map[string]time.Duration{"300": 5 * time.Minute, "0": 0, "1m30s": 90 * time.Second, "-1": -1, "-1s": -1, "soon": -1} {
		got := seconds(-1)
		if err := got.Set(text); time.Duration(got) != want || (err != nil) != (want < 0) {
			t.Errorf("%q gave %v, %v; want %v", text, time.Duration(got), err, want)
		}
	}
}
