package admission

import (
	"context"
	"errors"
	"fmt"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	kudo "planwright.dev/planwright/pkg/apis/kudo/v1beta1"
	"planwright.dev/planwright/pkg/generated/clientset/versioned"
)

const probeName = "planwright-admission-probe"

// errProbed answers a probe. Unlike an acceptance, no quota or other webhook can overrule it.
var errProbed = invalid("the Planwright webhook received the probe")

// What Probe finds when Instances are not being admitted.
var (
	ErrNotRegistered = errors.New("no Planwright webhook is registered")
	ErrUnreachable   = errors.New("the Planwright webhook is registered, but the API server cannot reach it")
)

// Probe returns nil if an Instance in the namespace would be admitted now. It finds out
// by a dry run, so it needs the right to create Instances there, and no other.
func Probe(ctx context.Context, client versioned.Interface, namespace string) error {
	probe := &kudo.Instance{ObjectMeta: metav1.ObjectMeta{Name: probeName}}
	_, err := client.KudoV1beta1().Instances(namespace).Create(ctx, probe, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
	switch {
	case err == nil:
		return ErrNotRegistered
	case strings.Contains(err.Error(), errProbed.Error()):
		return nil
	case strings.Contains(err.Error(), fmt.Sprintf("failed calling webhook %q", instances+webhookSuffix)):
		return fmt.Errorf("%w: %w", ErrUnreachable, err)
	}
	return fmt.Errorf("probing the webhook: %w", err)
}
