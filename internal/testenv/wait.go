package testenv

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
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

// WaitEvent waits for an Event in a namespace that has the reason, and the text in its message.
func (c *Client) WaitEvent(t testing.TB, namespace, reason, text string) {
	t.Helper()
	Eventually(t, func() error {
		events, err := c.Kube.CoreV1().Events(namespace).List(t.Context(), metav1.ListOptions{FieldSelector: "reason=" + reason})
		if err != nil {
			return err
		}
		for _, event := range events.Items {
			if strings.Contains(event.Message, text) {
				return nil
			}
		}
		return fmt.Errorf("no Event %s says %q", reason, text)
	})
}
