package workqueue

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/klog/v2"

	"planwright.dev/planwright/pkg/metrics"
)

const (
	firstRetry   = 5 * time.Millisecond
	slowestRetry = time.Minute
	drainTimeout = 3 * time.Second
)

// ErrDrain is the cause of a cancellation of Run's context that gives the syncs in
// progress a few seconds to finish. Any other cause cancels them at once.
var ErrDrain = errors.New("shutting down")

// SyncFunc brings the object with the given key to its desired state.
type SyncFunc func(ctx context.Context, key cache.ObjectName) error

// Queue hands keys to a SyncFunc.
type Queue struct {
	name    string
	sync    SyncFunc
	backlog workqueue.TypedInterface[cache.ObjectName]
	queue   workqueue.TypedRateLimitingInterface[cache.ObjectName]
	results [len(classNames)]prometheus.Counter
	syncing atomic.Int64
}

// urgentAdds is the same queue as the backlog, but what is added through it goes first.
type urgentAdds struct {
	workqueue.TypedInterface[cache.ObjectName]
	order *order
}

func (u urgentAdds) Add(key cache.ObjectName) {
	u.order.markUrgent(key)
	u.TypedInterface.Add(key)
}

// New returns a queue. Its name appears in logs and metrics.
func New(name string, sync SyncFunc) *Queue {
	order := newOrder()
	backlog := workqueue.NewTypedWithConfig(workqueue.TypedQueueConfig[cache.ObjectName]{
		Name: name, MetricsProvider: metrics.Queues(), Queue: order,
	})
	delaying := workqueue.NewTypedDelayingQueueWithConfig(workqueue.TypedDelayingQueueConfig[cache.ObjectName]{
		Name: name, MetricsProvider: metrics.Queues(), Queue: urgentAdds{backlog, order},
	})
	q := &Queue{name: name, sync: sync, backlog: backlog, queue: workqueue.NewTypedRateLimitingQueueWithConfig(
		workqueue.NewTypedItemExponentialFailureRateLimiter[cache.ObjectName](firstRetry, slowestRetry),
		workqueue.TypedRateLimitingQueueConfig[cache.ObjectName]{DelayingQueue: delaying},
	)}
	for class, result := range classNames {
		q.results[class] = metrics.Syncs(name, result)
	}
	return q
}

// Add queues a key that changed. It goes ahead of the backlog, even if it is in it.
func (q *Queue) Add(key cache.ObjectName) { q.queue.Add(key) }

// AddBacklog queues a key that probably needs no work, such as one from an informer's first list.
func (q *Queue) AddBacklog(key cache.ObjectName) { q.backlog.Add(key) }

// AddAfter adds the key after a delay. Of several delays for one key, only the shortest counts.
func (q *Queue) AddAfter(key cache.ObjectName, delay time.Duration) { q.queue.AddAfter(key, delay) }

// Load is how many keys are being synced or wait for a worker.
func (q *Queue) Load() int { return int(q.syncing.Load()) + q.queue.Len() }

// ResetBackoff has the key's next failure retried as quickly as a first one.
func (q *Queue) ResetBackoff(key cache.ObjectName) { q.queue.Forget(key) }

// Run syncs keys until ctx is done, and returns once every worker has. Keys that still
// wait are left: the next start lists everything again.
func (q *Queue) Run(ctx context.Context, workers int) {
	syncCtx, abort := context.WithCancel(context.WithoutCancel(ctx))
	defer abort()
	syncCtx = klog.NewContext(syncCtx, klog.FromContext(ctx).WithValues("controller", q.name))

	var wg sync.WaitGroup
	for range workers {
		wg.Go(func() { q.work(ctx, syncCtx) })
	}
	<-ctx.Done()
	if errors.Is(context.Cause(ctx), ErrDrain) {
		defer time.AfterFunc(drainTimeout, abort).Stop()
	} else {
		abort()
	}
	q.queue.ShutDown()
	wg.Wait()
}

func (q *Queue) work(ctx, syncCtx context.Context) {
	for {
		key, shutDown := q.queue.Get()
		if shutDown {
			return
		}
		if ctx.Err() == nil {
			q.syncing.Add(1)
			q.process(syncCtx, key)
			q.syncing.Add(-1)
		}
		q.queue.Done(key)
	}
}

func (q *Queue) process(ctx context.Context, key cache.ObjectName) {
	logger := klog.FromContext(ctx).WithValues("key", klog.KRef(key.Namespace, key.Name))
	err := q.syncOrRecover(klog.NewContext(ctx, logger), key)
	if ctx.Err() != nil {
		return
	}
	result := classify(err)
	q.results[result].Inc()
	switch result {
	case succeeded:
		q.queue.Forget(key)
	case permanent:
		logger.Error(err, "Sync failed and will not be retried")
		q.queue.Forget(key)
	case conflict:
		logger.V(4).Info("Sync met a conflict and will be retried", "err", err)
		q.queue.AddRateLimited(key)
	case transient, panicked:
		logger.Error(err, "Sync failed and will be retried", "failures", q.queue.NumRequeues(key)+1)
		q.queue.AddRateLimited(key)
	}
}

func (q *Queue) syncOrRecover(ctx context.Context, key cache.ObjectName) (err error) {
	defer func() {
		if value := recover(); value != nil {
			err = fmt.Errorf("%w: %v\n%s", errPanic, value, debug.Stack())
		}
	}()
	return q.sync(ctx, key)
}
