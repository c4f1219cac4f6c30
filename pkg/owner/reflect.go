package owner

import (
	"context"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"
)

var (
	// reconnect is quicker than client-go's default, because plans stand still meanwhile.
	reconnect = wait.Backoff{Duration: 100 * time.Millisecond, Factor: 2, Jitter: 0.5, Steps: 10, Cap: 3 * time.Second}
	// relist paces whole lists, which cost the API server much more than a reconnection.
	relist = wait.Backoff{Duration: 200 * time.Millisecond, Factor: 2, Jitter: 0.5, Steps: 10, Cap: 30 * time.Second}
)

// steadyWatch is how long a watch must last for its end not to count as a failure.
const steadyWatch = 10 * time.Second

// feed keeps a store up to date. It drives a reflector without an informer around it:
// an informer's queue would put the store behind the events by an unknown amount, and
// its retries cannot be paused or hurried.
type feed struct {
	resource schema.GroupVersionResource
	source   cache.ListerWatcher
	example  runtime.Object
	store    cache.ReflectorStore
	// failed is told why a list or watch failed, and answers whether to try again unasked.
	failed func(error) (retry bool)
	// nudged asks for another try now.
	nudged chan struct{}
}

func (f *feed) run(ctx context.Context) {
	logger := klog.FromContext(ctx).WithValues("resource", f.resource.GroupResource())
	ctx = klog.NewContext(ctx, logger)
	backoff := relist
	for ctx.Err() == nil {
		started := time.Now()
		// A new reflector knows no resourceVersion, so its list is the server's latest state.
		reflector := cache.NewReflectorWithOptions(f.source, f.example, f.store, cache.ReflectorOptions{
			Logger: &logger, Name: f.resource.Resource, TypeDescription: f.resource.String(), Backoff: &reconnect,
		})
		err := reflector.ListAndWatchWithContext(ctx)
		if time.Since(started) > steadyWatch {
			backoff = relist
		}
		retry := time.After(backoff.Step())
		if err != nil && ctx.Err() == nil {
			logger.V(2).Info("Watch failed", "err", err)
			if !f.failed(err) {
				retry = nil
			}
		}
		select {
		case <-ctx.Done():
		case <-retry:
		case <-f.nudged:
		}
	}
}

// latest makes a list read the server's latest state. A reflector's first list accepts
// any state, in which an object that the previous leader created could be missing.
func latest(options metav1.ListOptions) metav1.ListOptions {
	if options.ResourceVersion == "0" {
		options.ResourceVersion = ""
	}
	return options
}
