package replication

import (
	"context"
	"errors"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/pager"
)

// pageTimeout bounds the wait for one page of a list.
const pageTimeout = 30 * time.Second

// errWatchEnded is no failure: an API server ends every watch after a while.
var errWatchEnded = errors.New("the source ended the watch")

type listWatcher[List runtime.Object] interface {
	List(context.Context, metav1.ListOptions) (List, error)
	Watch(context.Context, metav1.ListOptions) (watch.Interface, error)
}

// stream passes on a watch's events until it ends, and returns why it did.
type stream func() error

// openStream lists objects into handle, and opens a watch from there, which lasts as long as ctx.
//
// An informer would not do. It hides a lost connection, resumes a watch on a source that
// may have been rebuilt, and reports what a new list lacks as deleted.
func openStream[T, List runtime.Object](ctx context.Context, client listWatcher[List], options metav1.ListOptions, handle func(watch.EventType, T)) (stream, error) {
	list, _, err := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		ctx, cancel := context.WithTimeout(ctx, pageTimeout)
		defer cancel()
		return client.List(ctx, options)
	}).ListWithAlloc(ctx, options)
	if err != nil {
		return nil, err
	}
	if err := meta.EachListItemWithAlloc(list, func(item runtime.Object) error {
		handle(watch.Added, item.(T))
		return nil
	}); err != nil {
		return nil, err
	}
	if options.ResourceVersion, err = meta.NewAccessor().ResourceVersion(list); err != nil {
		return nil, err
	}
	watcher, err := client.Watch(ctx, options)
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, watcher.Stop)
	return func() error {
		for event := range watcher.ResultChan() {
			obj, ok := event.Object.(T)
			if !ok {
				return apierrors.FromObject(event.Object)
			}
			handle(event.Type, obj)
		}
		return errWatchEnded
	}, nil
}
