package progress

import (
	"context"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"

	kudo "planwright.dev/planwright/pkg/apis/kudo/v1beta1"
	kudoclient "planwright.dev/planwright/pkg/generated/clientset/versioned/typed/kudo/v1beta1"
)

const reconnectPeriod = 500 * time.Millisecond

// sighting is a state of the watched Instance, or why none can be had for now.
type sighting struct {
	instance *kudo.Instance // nil once it is gone
	err      error
	// fatal is set when trying again cannot help.
	fatal bool
}

// watcher follows one Instance across expired watches and restarts of the API server.
type watcher struct {
	client    kudoclient.InstanceInterface
	instance  *kudo.Instance
	sightings chan sighting
	// watched is set once a watch has been allowed. A refusal after that comes from
	// an API server that has just started and has yet to load its RBAC rules.
	watched bool
}

// run sends sightings until ctx ends.
func (w *watcher) run(ctx context.Context) {
	// The period counts from an attempt's start, so a watch that has lasted is renewed at once.
	wait.NonSlidingUntilWithContext(ctx, func(ctx context.Context) {
		err := w.listAndWatch(ctx)
		if err != nil && ctx.Err() == nil && !apierrors.IsResourceExpired(err) {
			w.send(ctx, sighting{err: err, fatal: apierrors.IsForbidden(err) && !w.watched})
		}
	}, reconnectPeriod)
}

func (w *watcher) listAndWatch(ctx context.Context) error {
	options := metav1.ListOptions{FieldSelector: fields.OneTermEqualSelector("metadata.name", w.instance.Name).String()}
	list, err := w.client.List(ctx, options)
	if err != nil {
		return err
	}
	var current *kudo.Instance
	for i := range list.Items {
		if list.Items[i].UID == w.instance.UID {
			current = &list.Items[i]
		}
	}
	w.send(ctx, sighting{instance: current})

	options.ResourceVersion = list.ResourceVersion
	events, err := w.client.Watch(ctx, options)
	if err != nil {
		return err
	}
	defer events.Stop()
	w.watched = true
	for {
		select {
		case <-ctx.Done():
			return nil
		case event, open := <-events.ResultChan():
			if !open {
				return nil
			}
			if event.Type == watch.Error {
				return apierrors.FromObject(event.Object)
			}
			if instance, ok := event.Object.(*kudo.Instance); ok && instance.UID == w.instance.UID {
				w.send(ctx, sighting{instance: instance})
				if event.Type == watch.Deleted {
					w.send(ctx, sighting{})
				}
			}
		}
	}
}

func (w *watcher) send(ctx context.Context, s sighting) {
	select {
	case w.sightings <- s:
	case <-ctx.Done():
	}
}
