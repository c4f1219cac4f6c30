package cluster

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"planwright.dev/planwright/internal/cli/env"
	"planwright.dev/planwright/pkg/identity"
	"planwright.dev/planwright/pkg/plan"
)

// refusalOf recognises a refusal, whether a webhook made it or plan.Schedule did here.
func refusalOf(err error) (plan.Refusal, bool) {
	if local, ok := errors.AsType[*plan.Refusal](err); ok {
		return *local, true
	}
	if status, ok := errors.AsType[*apierrors.StatusError](err); ok {
		if _, message, denied := strings.Cut(status.Error(), `" denied the request: `); denied {
			return plan.Refusal{Message: message, Temporary: apierrors.IsConflict(err)}, true
		}
	}
	return plan.Refusal{}, false
}

// Refused rewords a refusal of an edit to the named Instance. Other errors pass through.
func (s *Session) Refused(instance string, err error) error {
	refusal, ok := refusalOf(err)
	switch {
	case !ok:
		return err
	case refusal.Temporary:
		return fmt.Errorf("refused for now: %s\nTo wait for the running plan: %s\nTo stop it: %s",
			refusal.Message, s.Hint("plan status", instance, "--wait"), s.Hint("plan cancel", instance))
	default:
		return fmt.Errorf("refused: %s", refusal.Message)
	}
}

// Advice says what to do about an error that any verb can meet. It is blank for the others.
func Advice(e *env.Env, err error) string {
	status, fromServer := errors.AsType[*apierrors.StatusError](err)
	if !fromServer {
		if dial, ok := errors.AsType[*net.OpError](err); ok && dial.Op == "dial" && e.Connected() && !errors.Is(err, context.Canceled) {
			return "Check that the server is up, and that --kubeconfig and --context select the cluster you mean."
		}
		return ""
	}
	details := status.Status().Details
	switch {
	case strings.Contains(status.Error(), "failed calling webhook") && strings.Contains(status.Error(), "planwright"):
		return "Planwright's controller did not answer, so the write was not made. See why with 'kubectl -n " + identity.SystemNamespace + " get pods'."
	case apierrors.IsUnauthorized(err):
		return "The cluster did not accept your credentials. Log in again, or select another --context."
	case apierrors.IsNotFound(err) && strings.Contains(status.Error(), "the server could not find the requested resource"):
		return "Planwright's CRDs may be missing. Install them with '" + e.Name + " init --wait'."
	case apierrors.IsNotFound(err) && details != nil && details.Kind == "namespaces":
		return "Create the namespace first, or pass --create-namespace to install."
	}
	return ""
}
