package owner

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/tools/cache"
)

const (
	// firstListWait bounds how long a slow kind can hold up workers.
	firstListWait = 2 * time.Second
	// recheckGone spaces the lists that reads cause of a kind that is no longer served.
	recheckGone = time.Second
)

// ErrNotSynced is wrapped by a read of a kind whose first list has not finished.
var ErrNotSynced = errors.New("the first list has not finished")

// kindWatch follows one kind, and knows whether its store can be trusted.
type kindWatch struct {
	feed
	watches *Watches
	objects *store
	// narrowed is set when we may list only the configured namespace.
	narrowed atomic.Bool

	waitUntil time.Time
	answered  chan struct{} // closed when the first list has succeeded or failed
	answer    func()

	mu       sync.Mutex
	err      error // why the store cannot be read
	failedAt time.Time
}

func (w *Watches) open(resource schema.GroupVersionResource) *kindWatch {
	k := &kindWatch{watches: w, err: ErrNotSynced, waitUntil: time.Now().Add(firstListWait), answered: make(chan struct{})}
	k.answer = sync.OnceFunc(func() { close(k.answered) })
	k.objects = newStore(&w.config, func(entries []*entry) { w.wakeOwners(resource, entries, w.config.Enqueue) }, k.listed)
	source := &cache.ListWatch{ListWithContextFunc: k.list, WatchFuncWithContext: k.watch}
	k.feed = feed{
		resource: resource,
		source:   cache.ToListWatcherWithWatchListSemantics(source, w.config.Dynamic),
		example:  &unstructured.Unstructured{},
		store:    k.objects,
		failed:   k.failed,
		nudged:   make(chan struct{}, 1),
	}
	return k
}

func (k *kindWatch) client(narrowed bool) dynamic.ResourceInterface {
	client := k.watches.config.Dynamic.Resource(k.resource)
	if narrowed {
		return client.Namespace(k.watches.config.Namespace)
	}
	return client
}

// list looks in the whole cluster if it may, since even the owners of one namespace
// can have children that are cluster-scoped or elsewhere.
func (k *kindWatch) list(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
	options = latest(options)
	options.LabelSelector = k.watches.config.Selector
	list, err := k.client(k.narrowed.Load()).List(ctx, options)
	if apierrors.IsForbidden(err) && k.watches.config.Namespace != "" && !k.narrowed.Load() {
		if narrow, narrowErr := k.client(true).List(ctx, options); narrowErr == nil {
			k.narrowed.Store(true)
			return narrow, nil
		}
	}
	if err != nil {
		return nil, listError{err}
	}
	return list, nil
}

func (k *kindWatch) watch(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
	options.LabelSelector = k.watches.config.Selector
	return k.client(k.narrowed.Load()).Watch(ctx, options)
}

// listError tells a failed list from a failed watch. A kind that can be listed but not
// watched is still readable: the feed lists it again and again.
type listError struct{ error }

func (e listError) Unwrap() error { return e.error }

func (k *kindWatch) listed(changes []*entry) {
	k.mu.Lock()
	recovered := k.err != nil
	k.err = nil
	k.mu.Unlock()
	k.answer()

	if recovered {
		k.watches.wakeOwners(k.resource, changes, k.watches.config.EnqueueBacklog)
		k.watches.wakeUsers(k.resource)
	} else {
		k.watches.wakeOwners(k.resource, changes, k.watches.config.Enqueue)
	}
}

// failed keeps a filled store readable through an outage, as any informer's is, but not
// once the kind is gone or forbidden. A kind that is gone is not asked for again unprompted.
func (k *kindWatch) failed(err error) (retry bool) {
	var list listError
	if !errors.As(err, &list) {
		return true
	}
	gone := apierrors.IsNotFound(err)
	k.mu.Lock()
	wasReadable, first := k.err == nil, errors.Is(k.err, ErrNotSynced)
	if !wasReadable || gone || apierrors.IsForbidden(err) {
		k.err, k.failedAt = list.error, time.Now()
	}
	lost := wasReadable && k.err != nil
	k.mu.Unlock()
	k.answer()

	if lost || first {
		k.watches.wakeUsers(k.resource)
	}
	return !gone
}

func (k *kindWatch) nudge() {
	select {
	case k.nudged <- struct{}{}:
	default:
	}
}

// readable waits a little for the first list, and says why the store cannot answer for a namespace.
func (k *kindWatch) readable(ctx context.Context, namespace string) error {
	select {
	case <-k.answered:
	default:
		select {
		case <-k.answered:
		case <-time.After(time.Until(k.waitUntil)):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return k.verdict(namespace)
}

// verdict is readable without the wait.
func (k *kindWatch) verdict(namespace string) error {
	if only := k.watches.config.Namespace; k.narrowed.Load() && namespace != only {
		return fmt.Errorf("listing them is forbidden outside namespace %s", only)
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	if apierrors.IsNotFound(k.err) && time.Since(k.failedAt) > recheckGone {
		// No CRD announces the return of an aggregated API.
		k.nudge()
	}
	return k.err
}
