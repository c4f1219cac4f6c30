package manager

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/record"
	"k8s.io/klog/v2"

	"planwright.dev/planwright/deploy"
	"planwright.dev/planwright/pkg/generated/clientset/versioned/scheme"
	"planwright.dev/planwright/pkg/workqueue"
)

const (
	// eventBacklog holds the Events of 10,000 Instances that are created at once.
	eventBacklog = 32 << 10
	eventFlush   = time.Second
	// eventPatience is how long an Event makes way for work on Instances.
	eventPatience = 15 * time.Second
)

var eventRetry = wait.Backoff{Duration: 100 * time.Millisecond, Factor: 2, Steps: 8}

// eventWriter is the sink of client-go's broadcaster. The broadcaster drops Events once
// a thousand wait for its sink, so this one takes them at once and writes them later.
// It writes one at a time, which keeps their order and leaves the API server to the plans.
type eventWriter struct {
	recorder    record.EventRecorder
	broadcaster record.EventBroadcaster
	client      corev1client.EventsGetter
	pending     chan eventWrite
	unwritten   atomic.Int64
	// busy, if set before start, reports whether there is more urgent work.
	busy func() bool
}

// eventWrite is a new Event, or the patch that counts a repeat of it.
type eventWrite struct {
	event *corev1.Event
	patch []byte
}

func newEventWriter(client corev1client.EventsGetter) *eventWriter {
	// The default limits, 25 Events and then one in five minutes, would hide the runs of a busy Instance.
	broadcaster := record.NewBroadcaster(record.WithCorrelatorOptions(record.CorrelatorOptions{BurstSize: 200, QPS: 0.2, MaxEvents: 100}))
	return &eventWriter{
		recorder:    broadcaster.NewRecorder(scheme.Scheme, corev1.EventSource{Component: deploy.Name}),
		broadcaster: broadcaster,
		client:      client,
		pending:     make(chan eventWrite, eventBacklog),
	}
}

func (w *eventWriter) Create(event *corev1.Event) (*corev1.Event, error) { return w.Patch(event, nil) }
func (w *eventWriter) Update(event *corev1.Event) (*corev1.Event, error) { return w.Patch(event, nil) }

func (w *eventWriter) Patch(event *corev1.Event, patch []byte) (*corev1.Event, error) {
	w.unwritten.Add(1)
	select {
	case w.pending <- eventWrite{event.DeepCopy(), patch}:
	default:
		w.unwritten.Add(-1)
		klog.V(1).InfoS("Dropping an Event, since too many wait to be written", "reason", event.Reason)
	}
	return event, nil
}

// start writes Events until stop is called. If ctx ended in an orderly shutdown, stop
// first waits briefly for the Events that the last syncs recorded.
func (w *eventWriter) start(ctx context.Context) (stop func()) {
	w.broadcaster.StartRecordingToSink(w)
	stopWriting := background(ctx, w.run)
	return func() {
		if errors.Is(context.Cause(ctx), workqueue.ErrDrain) {
			_ = wait.PollUntilContextTimeout(context.WithoutCancel(ctx), 10*time.Millisecond, eventFlush, false,
				func(context.Context) (bool, error) { return w.unwritten.Load() == 0, nil })
		}
		stopWriting()
		w.broadcaster.Shutdown()
	}
}

func (w *eventWriter) run(ctx context.Context) {
	for {
		select {
		case next := <-w.pending:
			w.makeWay(ctx, next.event.LastTimestamp.Add(eventPatience))
			var err error
			_ = wait.ExponentialBackoffWithContext(ctx, eventRetry, func(ctx context.Context) (bool, error) {
				err = w.write(ctx, next)
				return err == nil || refused(err), nil
			})
			if err != nil {
				klog.FromContext(ctx).V(1).Info("Could not write an Event", "event", klog.KObj(next.event), "err", err)
			}
			w.unwritten.Add(-1)
		case <-ctx.Done():
			return
		}
	}
}

func (w *eventWriter) makeWay(ctx context.Context, until time.Time) {
	if w.busy != nil && w.busy() {
		ctx, cancel := context.WithDeadline(ctx, until)
		defer cancel()
		_ = wait.PollUntilContextCancel(ctx, 100*time.Millisecond, false, func(context.Context) (bool, error) { return !w.busy(), nil })
	}
}

func (w *eventWriter) write(ctx context.Context, next eventWrite) error {
	events := w.client.Events(next.event.Namespace)
	if next.patch != nil {
		// An Event that has expired is created again.
		if _, err := events.Patch(ctx, next.event.Name, types.StrategicMergePatchType, next.patch, metav1.PatchOptions{}); !apierrors.IsNotFound(err) {
			return err
		}
	}
	_, err := events.Create(ctx, next.event, metav1.CreateOptions{})
	return err
}

// refused reports whether the server has given its final answer, as it does in a namespace that is being deleted.
func refused(err error) bool {
	var status apierrors.APIStatus
	return errors.As(err, &status) && status.Status().Code < 500 && !apierrors.IsTooManyRequests(err)
}
