package workqueue

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"
	"k8s.io/klog/v2/ktesting"
)

var (
	errBoom     = errors.New("boom")
	errConflict = apierrors.NewConflict(schema.GroupResource{Resource: "instances"}, "db", errBoom)
)

func key(text string) cache.ObjectName {
	namespace, name, _ := strings.Cut(text, "/")
	return cache.NewObjectName(namespace, name)
}

// runFor runs one worker for a stretch of the test's fake time, and returns its log.
func runFor(t *testing.T, q *Queue, d time.Duration) string {
	logger := ktesting.NewLogger(ktesting.NopTL{}, ktesting.NewConfig(ktesting.BufferLogs(true), ktesting.Verbosity(0)))
	ctx, cancel := context.WithTimeout(klog.NewContext(t.Context(), logger), d)
	defer cancel()
	q.Run(ctx, 1)
	return logger.GetSink().(ktesting.Underlier).GetBuffer().String()
}

func TestClassify(t *testing.T) {
	tests := []struct {
		name string
		err  error
		want class
	}{
		{"nil", nil, succeeded},
		{"permanent nil", Permanent(nil), succeeded},
		{"plain", errBoom, transient},
		{"wrapped conflict", fmt.Errorf("writing: %w", errConflict), conflict},
		{"wrapped permanent", fmt.Errorf("rendering: %w", Permanent(errBoom)), permanent},
		{"permanent around a conflict", Permanent(errConflict), permanent},
		{"all parts permanent", errors.Join(Permanent(errBoom), Permanent(errBoom)), permanent},
		{"a transient part wins", errors.Join(Permanent(errBoom), errBoom), transient},
		{"a conflict beats permanent", errors.Join(Permanent(errBoom), errConflict), conflict},
		{"a conflict hides nothing", fmt.Errorf("sync: %w", errors.Join(errConflict, errBoom)), transient},
	}
	for _, test := range tests {
		if got := classify(test.err); got != test.want {
			t.Errorf("%s: got %s, want %s", test.name, classNames[got], classNames[test.want])
		}
	}
}

func TestOrder(t *testing.T) {
	// A key that starts with "~" is added to the backlog.
	tests := []struct{ name, add, want string }{
		{"first in, first out, once each", "a/1 a/2 a/1 a/3", "a/1 a/2 a/3"},
		{"namespaces take turns", "a/1 a/2 a/3 b/1 b/2 c/1", "a/1 b/1 c/1 a/2 b/2 a/3"},
		{"a change passes the backlog", "~a/1 ~a/2 a/3", "a/3 a/1 a/2"},
		{"a change promotes its key", "~a/1 ~a/2 ~a/3 a/2", "a/2 a/1 a/3"},
		{"the backlog does not demote", "~a/1 a/2 ~a/2", "a/2 a/1"},
		{"namespaces take turns in the backlog", "~a/1 ~a/2 ~b/1", "a/1 b/1 a/2"},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var got []string
				q := New("test", func(_ context.Context, key cache.ObjectName) error {
					got = append(got, key.String())
					return nil
				})
				for word := range strings.FieldsSeq(test.add) {
					if name, backlog := strings.CutPrefix(word, "~"); backlog {
						q.AddBacklog(key(name))
					} else {
						q.Add(key(name))
					}
				}
				runFor(t, q, time.Second)
				if want := strings.Fields(test.want); !slices.Equal(got, want) {
					t.Errorf("synced %v, want %v", got, want)
				}
			})
		})
	}
}

func TestABusyKeyKeepsItsPriorityButDoesNotStarveTheBacklog(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var q *Queue
		var got []string
		q = New("test", func(_ context.Context, key cache.ObjectName) error {
			if got = append(got, key.Name); key.Name == "busy" && len(got) < 3*backlogShare {
				q.Add(key)
			}
			return nil
		})
		q.AddBacklog(key("a/old"))
		q.Add(key("a/busy"))
		runFor(t, q, time.Second)
		if turn := slices.Index(got, "old") + 1; turn != backlogShare {
			t.Errorf("the backlog had turn %d, want %d", turn, backlogShare)
		}
	})
}

func TestFailures(t *testing.T) {
	// Fourteen doublings from 5 ms take 82 s. After that there is one retry a minute.
	const retriesInTenMinutes = 1 + 14 + 8
	tests := []struct {
		name             string
		sync             func() error
		syncs, logged    int
		wantInEachLogged string
	}{
		{"success", func() error { return nil }, 1, 0, "ERROR"},
		{"permanent", func() error { return Permanent(errBoom) }, 1, 1, `key="a/1"`},
		{"transient", func() error { return errBoom }, retriesInTenMinutes, retriesInTenMinutes, "boom"},
		{"conflict", func() error { return errConflict }, retriesInTenMinutes, 0, "boom"},
		{"panic", func() error { panic("oops") }, retriesInTenMinutes, retriesInTenMinutes, "panic: oops"},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				syncs := 0
				q := New("test", func(context.Context, cache.ObjectName) error {
					syncs++
					return test.sync()
				})
				q.Add(key("a/1"))
				log := runFor(t, q, 10*time.Minute)
				if logged := strings.Count(log, test.wantInEachLogged); syncs != test.syncs || logged != test.logged {
					t.Errorf("%d syncs and %d log entries, want %d and %d:\n%s", syncs, logged, test.syncs, test.logged, log)
				}
			})
		})
	}
}

func TestSuccessResetsTheBackoff(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var at []time.Duration
		start := time.Now()
		q := New("test", func(context.Context, cache.ObjectName) error {
			if at = append(at, time.Since(start)); len(at)%3 != 0 {
				return errBoom
			}
			return nil
		})
		q.Add(key("a/1"))
		time.AfterFunc(500*time.Millisecond, func() { q.AddAfter(key("a/1"), 500*time.Millisecond) })
		runFor(t, q, time.Minute)
		if got, want := fmt.Sprint(at), "[0s 5ms 15ms 1s 1.005s 1.015s]"; got != want {
			t.Errorf("synced at %s, want %s", got, want)
		}
	})
}

func TestShutdown(t *testing.T) {
	tests := []struct {
		name          string
		cause         error
		syncTakes     time.Duration
		wantFinished  bool
		wantStopAfter time.Duration
	}{
		{"a drain lets the sync finish", ErrDrain, time.Second, true, time.Second},
		{"a drain does not wait for ever", ErrDrain, time.Hour, false, drainTimeout},
		{"any other cause cancels it", errBoom, time.Second, false, 0},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				ctx, cancel := context.WithCancelCause(t.Context())
				started, finished := 0, false
				q := New("test", func(ctx context.Context, _ cache.ObjectName) error {
					started++
					cancel(test.cause)
					select {
					case <-time.After(test.syncTakes):
						finished = true
					case <-ctx.Done():
					}
					return ctx.Err()
				})
				q.Add(key("a/1"))
				q.Add(key("a/2"))
				start := time.Now()
				q.Run(ctx, 1)
				if took := time.Since(start); started != 1 || finished != test.wantFinished || took != test.wantStopAfter {
					t.Errorf("started %d, finished %t, stopped after %s; want 1, %t, %s", started, finished, took, test.wantFinished, test.wantStopAfter)
				}
			})
		})
	}
}
