package manager

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
	"k8s.io/klog/v2"

	"planwright.dev/planwright/deploy"
)

const (
	leaseDuration = 15 * time.Second
	renewDeadline = 10 * time.Second
	retryPeriod   = time.Second
	// leaseRequestTimeout leaves time for another try, so that one request that hangs does not cost the lease.
	leaseRequestTimeout = renewDeadline / 2
)

var errLeaseLost = errors.New("lost the leader's lease; stopping so that two replicas never write at once")

// leaseLock notices at the first read that the lease has gone to somebody else. The
// elector alone would go on trying to renew it, as the leader, until its deadline.
type leaseLock struct {
	resourcelock.Interface
	held  atomic.Bool
	taken func()
}

func newLeaseLock(client kubernetes.Interface, namespace, identity string) *leaseLock {
	return &leaseLock{taken: func() {}, Interface: &resourcelock.LeaseLock{
		LeaseMeta:  metav1.ObjectMeta{Namespace: namespace, Name: deploy.Name},
		Client:     client.CoordinationV1(),
		LockConfig: resourcelock.ResourceLockConfig{Identity: identity},
	}}
}

func (l *leaseLock) Get(ctx context.Context) (*resourcelock.LeaderElectionRecord, []byte, error) {
	ctx, cancel := context.WithTimeout(ctx, leaseRequestTimeout)
	defer cancel()
	record, raw, err := l.Interface.Get(ctx)
	if err == nil && l.held.Load() && record.HolderIdentity != l.Identity() {
		l.taken()
	}
	return record, raw, err
}

func (l *leaseLock) Update(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	ctx, cancel := context.WithTimeout(ctx, leaseRequestTimeout)
	defer cancel()
	return l.Interface.Update(ctx, record)
}

// inUse reports whether some replica has held the lease lately.
func (l *leaseLock) inUse(ctx context.Context) bool {
	record, _, err := l.Interface.Get(ctx)
	return err == nil && time.Since(record.RenewTime.Time) < leaseDuration
}

// whileLeading waits for the lease and calls lead, whose context ends with ctx or with the
// lease. The lease is released only after lead has returned, so the next leader starts
// at once and yet never overlaps with this one.
func (l *leaseLock) whileLeading(ctx context.Context, lead func(context.Context) error) error {
	leadCtx, stopLeading := context.WithCancelCause(ctx)
	defer stopLeading(nil)
	l.taken = func() { stopLeading(errLeaseLost) }
	elected := make(chan struct{})
	elector, err := leaderelection.NewLeaderElector(leaderelection.LeaderElectionConfig{
		Lock: l, Name: deploy.Name,
		LeaseDuration: leaseDuration, RenewDeadline: renewDeadline, RetryPeriod: retryPeriod,
		Callbacks: leaderelection.LeaderCallbacks{
			OnStartedLeading: func(context.Context) { close(elected) },
			OnStoppedLeading: l.taken,
		},
	})
	if err != nil {
		return fmt.Errorf("setting up leader election: %w", err)
	}
	stopElector := background(ctx, elector.Run)
	select {
	case <-elected:
		l.held.Store(true)
		err = lead(leadCtx)
	case <-leadCtx.Done():
	}
	lost := errors.Is(context.Cause(leadCtx), errLeaseLost)
	stopElector()
	if lost {
		return errLeaseLost
	}
	l.release(ctx)
	return err
}

// release is not left to the elector, which would also try it on a lease that it failed
// to renew, and would only then tell the leader to stop.
func (l *leaseLock) release(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanupTimeout)
	defer cancel()
	record, _, err := l.Interface.Get(ctx)
	if err == nil && record.HolderIdentity == l.Identity() {
		record.HolderIdentity = ""
		err = l.Update(ctx, *record)
	}
	if err != nil {
		klog.FromContext(ctx).Error(err, "Could not release the lease; the next leader waits for it to expire")
	}
}

// background runs a task that outlives ctx. The returned function stops and joins it.
func background(ctx context.Context, task func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	done := make(chan struct{})
	go func() {
		defer close(done)
		task(ctx)
	}()
	return func() {
		cancel()
		<-done
	}
}
