package manager

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/fake"
	clienttesting "k8s.io/client-go/testing"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
)

// These tests run on synctest's clock, so they take no real time.

func TestTheNextLeaderStartsSoonAfterTheLastHasFinished(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client := fake.NewClientset()
		ctx, stopFirst := context.WithCancel(t.Context())
		finished := make(chan time.Time, 1)
		go func() {
			_ = newLeaseLock(client, "ns", "first").whileLeading(ctx, func(ctx context.Context) error {
				stopFirst()
				<-ctx.Done()
				<-time.After(2 * leaseDuration) // Winding down outlasts a lease that is not renewed.
				finished <- time.Now()
				return nil
			})
		}()
		synctest.Wait()
		err := newLeaseLock(client, "ns", "second").whileLeading(t.Context(), func(context.Context) error {
			if len(finished) == 0 {
				return errors.New("two replicas lead at once")
			}
			if gap := time.Since(<-finished); gap > handoverWait {
				t.Errorf("nobody led for %s", gap)
			}
			return nil
		})
		if err != nil {
			t.Error(err)
		}
	})
}

func TestALeaderThatCannotRenewStopsBeforeItsLeaseEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client := fake.NewClientset()
		var cutOff atomic.Bool
		client.PrependReactor("*", "leases", func(clienttesting.Action) (bool, runtime.Object, error) {
			return cutOff.Load(), nil, errors.New("connection refused")
		})
		start := time.Now()
		err := newLeaseLock(client, "ns", "first").whileLeading(t.Context(), func(ctx context.Context) error {
			cutOff.Store(true)
			<-ctx.Done()
			return nil
		})
		if led := time.Since(start); !errors.Is(err, errLeaseLost) || led >= leaseDuration {
			t.Errorf("led for %s, and ended with %v", led, err)
		}
	})
}

// hangingLock answers no update while hang is set, and clears it.
type hangingLock struct {
	resourcelock.Interface
	hang atomic.Bool
}

func (l *hangingLock) Update(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	if l.hang.Swap(false) {
		<-ctx.Done()
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	return l.Interface.Update(ctx, record)
}

func TestOneRequestThatHangsDoesNotCostTheLease(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		lock := newLeaseLock(fake.NewClientset(), "ns", "first")
		server := &hangingLock{Interface: lock.Interface}
		lock.Interface = server
		err := lock.whileLeading(t.Context(), func(ctx context.Context) error {
			server.hang.Store(true)
			select {
			case <-ctx.Done():
			case <-time.After(2 * leaseDuration):
			}
			return nil
		})
		if err != nil || server.hang.Load() {
			t.Errorf("ended with %v; a request hung: %t", err, !server.hang.Load())
		}
	})
}
