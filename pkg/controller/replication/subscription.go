package replication

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/util/wait"
	coreinformers "k8s.io/client-go/informers/core/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"

	planwright "planwright.dev/planwright/pkg/apis/planwright/v1alpha1"
	"planwright.dev/planwright/pkg/generated/clientset/versioned"
)

const (
	firstReconnect   = 200 * time.Millisecond
	slowestReconnect = 5 * time.Second
)

// The reasons for which a source is not connected.
const (
	reasonSuspended         = "Suspended"
	reasonInvalidSpec       = "InvalidSpec"
	reasonSecretMissing     = "SecretMissing"
	reasonInvalidKubeconfig = "InvalidKubeconfig"
	reasonUnauthorized      = "Unauthorized"
	reasonNotInstalled      = "NotInstalled"
	reasonUnreachable       = "Unreachable"
)

// subscription keeps one generation of a ReplicationSource connected.
type subscription struct {
	*Controller
	terms
	source *planwright.ReplicationSource
	state  atomic.Pointer[state]
	stop   func()
}

// state has neither field set while a connection is being made.
type state struct {
	session *session
	failure *hold
}

// subscribe starts a subscription, which lasts until ctx ends or its stop is called.
func (c *Controller) subscribe(ctx context.Context, source *planwright.ReplicationSource) *subscription {
	t, err := termsOf(source)
	s := &subscription{Controller: c, terms: t, source: source, stop: func() {}}
	switch {
	case err != nil:
		s.state.Store(&state{failure: holdf(reasonInvalidSpec, "spec.selector is not valid (%v); write it as in a Deployment", err)})
	case t.Suspend:
		s.state.Store(&state{failure: holdf(reasonSuspended, "nothing is copied or deleted until spec.suspend is removed")})
	default:
		s.state.Store(&state{})
		ctx, cancel := context.WithCancel(klog.NewContext(ctx, klog.FromContext(ctx).WithValues("source", source.Name)))
		var running sync.WaitGroup
		running.Go(func() { s.run(ctx) })
		s.stop = func() {
			cancel()
			running.Wait()
		}
	}
	return s
}

func (s *subscription) setState(next state) {
	s.state.Store(&next)
	s.statusChanged(s.name)
}

// run connects anew each time that the kubeconfig changes.
func (s *subscription) run(ctx context.Context) {
	ref := s.KubeconfigSecretRef
	secrets := coreinformers.NewFilteredSecretInformer(s.Kube, ref.Namespace, 0, nil, func(options *metav1.ListOptions) {
		options.FieldSelector = fields.OneTermEqualSelector(metav1.ObjectNameField, ref.Name).String()
	})
	changed := make(chan struct{}, 1)
	_, _ = secrets.AddEventHandler(onChange(func(_, _ *corev1.Secret) { // It fails only on an informer that has stopped.
		select {
		case changed <- struct{}{}:
		default:
		}
	}))
	var running sync.WaitGroup
	defer running.Wait()
	running.Go(func() { secrets.RunWithContext(ctx) })
	if !cache.WaitFor(ctx, "", secrets.HasSyncedChecker()) {
		return
	}
	read := func() []byte {
		if secret, ok, _ := secrets.GetStore().GetByKey(ref.Namespace + "/" + ref.Name); ok {
			return secret.(*corev1.Secret).Data[ref.Key]
		}
		return nil
	}
	for ctx.Err() == nil {
		kubeconfig := read()
		connection, disconnect := context.WithCancel(ctx)
		var connected sync.WaitGroup
		connected.Go(func() { s.stayConnected(connection, kubeconfig) })
		for ctx.Err() == nil && bytes.Equal(kubeconfig, read()) {
			select {
			case <-changed:
			case <-ctx.Done():
			}
		}
		disconnect()
		connected.Wait()
	}
}

func (s *subscription) stayConnected(ctx context.Context, kubeconfig []byte) {
	source, failure := s.dial(kubeconfig)
	if failure != nil {
		s.setState(state{failure: failure})
		return
	}
	for pause := firstReconnect; ; pause = min(2*pause, slowestReconnect) {
		started, before := s.Clock.Now(), s.state.Load().failure
		err := newSession(s, source).run(ctx)
		if ctx.Err() != nil {
			s.state.Store(&state{})
			return
		}
		if connected := s.state.Load().session != nil; connected && s.Clock.Since(started) > pause {
			pause = firstReconnect
		}
		failure := diagnose(err)
		if failure != nil && (before == nil || before.reason != failure.reason) {
			klog.FromContext(ctx).Error(err, "Cannot read from the source, and will keep trying")
		}
		s.setState(state{failure: failure})
		select {
		case <-s.Clock.After(wait.Jitter(pause, 0.2)):
		case <-ctx.Done():
			return
		}
	}
}

func (s *subscription) dial(kubeconfig []byte) (remote, *hold) {
	ref := s.KubeconfigSecretRef
	if len(kubeconfig) == 0 {
		return remote{}, holdf(reasonSecretMissing, "there is no Secret %s/%s with key %q; make it with `kubectl planwright replication add`", ref.Namespace, ref.Name, ref.Key)
	}
	source, err := s.connect(kubeconfig)
	if err != nil {
		return remote{}, holdf(reasonInvalidKubeconfig, "key %q of Secret %s/%s is refused: %v; `kubectl planwright replication add` makes a kubeconfig that holds all it needs",
			ref.Key, ref.Namespace, ref.Name, err)
	}
	return source, nil
}

func (c *Controller) connect(kubeconfig []byte) (source remote, err error) {
	config, err := parseKubeconfig(kubeconfig)
	if err != nil {
		return source, err
	}
	config.QPS, config.UserAgent, config.WarningHandlerWithContext = -1, c.UserAgent, rest.NoWarnings{}
	connection, err := rest.HTTPClientFor(config)
	if err != nil {
		return source, fmt.Errorf("its certificates are not valid (%w)", err)
	}
	if source.kube, err = kubernetes.NewForConfigAndClient(config, connection); err != nil {
		return source, err
	}
	source.kudo, err = versioned.NewForConfigAndClient(config, connection)
	return source, err
}

// diagnose says why a session ended, or nil if that is no failure.
func diagnose(err error) *hold {
	switch {
	case errors.Is(err, errWatchEnded), apierrors.IsResourceExpired(err):
		return nil
	case apierrors.IsUnauthorized(err), apierrors.IsForbidden(err):
		return holdf(reasonUnauthorized, "%v; renew the account with `kubectl planwright replication add`", err)
	case apierrors.IsNotFound(err):
		return holdf(reasonNotInstalled, "the source does not serve Instances; install Planwright there")
	}
	return holdf(reasonUnreachable, "%v; it is tried again every few seconds", err)
}
