package testenv

import (
	"context"
	"testing"
	"time"
)

// Timeout bounds every wait. Only a failing test reaches it, so it allows for a loaded machine.
// A TestMain may raise it.
var Timeout = 90 * time.Second

// Eventually calls check until it returns nil, and fails the test with its last error after Timeout.
func Eventually(t testing.TB, check func() error) {
	t.Helper()
	if err := poll(t.Context(), check); err != nil {
		t.Fatalf("still, after %s: %v", Timeout, err)
	}
}

func poll(ctx context.Context, check func() error) error {
	ctx, cancel := context.WithTimeout(ctx, Timeout)
	defer cancel()
	for pause := 5 * time.Millisecond; ; pause = min(2*pause, 200*time.Millisecond) {
		err := check()
		if err == nil {
			return nil
		}
		select {
		case <-ctx.Done():
			return err
		case <-time.After(pause):
		}
	}
}
