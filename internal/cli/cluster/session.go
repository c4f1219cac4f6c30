// Package cluster is how the CLI's verbs read and edit Instances.
//
// An edit is a merge patch guarded by the resourceVersion it was computed from.
// So it keeps fields that this build does not know, never overwrites somebody
// else's edit, and the difference between the two objects is exactly its effect.
package cluster

import (
	"context"
	"fmt"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"planwright.dev/planwright/internal/cli/env"
	kudo "planwright.dev/planwright/pkg/apis/kudo/v1beta1"
	kudoclient "planwright.dev/planwright/pkg/generated/clientset/versioned/typed/kudo/v1beta1"
	"planwright.dev/planwright/pkg/resource"
)

// Session is one command's connection to a namespace.
type Session struct {
	env.Clients
	Env       *env.Env
	Namespace string
	// Kinds maps the kinds of an Instance's objects to their resources.
	Kinds *resource.Discovery
}

// Connect opens a session. With --validate-install it checks that the API is served.
func Connect(ctx context.Context, e *env.Env) (*Session, error) {
	client, err := e.Kudo()
	if err != nil {
		return nil, err
	}
	namespace, err := e.Namespace()
	if err != nil {
		return nil, err
	}
	if e.ValidateInstall {
		_, err := client.Discovery().ServerResourcesForGroupVersionWithContext(ctx, kudo.SchemeGroupVersion.String())
		if apierrors.IsNotFound(err) {
			return nil, fmt.Errorf("this cluster does not serve %s; install Planwright with '%s init --wait'", kudo.SchemeGroupVersion, e.Name)
		}
		if err != nil {
			return nil, err
		}
	}
	return &Session{Clients: e.Clients, Env: e, Namespace: namespace, Kinds: resource.NewDiscovery(e.Clients.Kube.Discovery())}, nil
}

// Instances is the client for the namespace's Instances.
func (s *Session) Instances() kudoclient.InstanceInterface {
	return s.Kudo.KudoV1beta1().Instances(s.Namespace)
}

// Instance reads an Instance of the namespace.
func (s *Session) Instance(ctx context.Context, name string) (*kudo.Instance, error) {
	instance, err := s.Instances().Get(ctx, name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil, fmt.Errorf("%w in namespace %s; '%s get instances -A' lists those that exist", err, s.Namespace, s.Env.Name)
	}
	return instance, err
}

// Version reads an Instance's OperatorVersion. It returns nil if that has been deleted.
func (s *Session) Version(ctx context.Context, instance *kudo.Instance) (*kudo.OperatorVersion, error) {
	ref := instance.VersionRef()
	version, err := s.Kudo.KudoV1beta1().OperatorVersions(ref.Namespace).Get(ctx, ref.Name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	return version, err
}

// VersionIfReadable is Version for a verb that can do without it: it also returns nil if the user may not read it.
func (s *Session) VersionIfReadable(ctx context.Context, instance *kudo.Instance) (*kudo.OperatorVersion, error) {
	version, err := s.Version(ctx, instance)
	if apierrors.IsForbidden(err) {
		return nil, nil
	}
	return version, err
}

// Hint spells out, in quotes, the command that runs a verb on an Instance.
func (s *Session) Hint(verb, instance string, flags ...string) string {
	words := []string{s.Env.Name, verb, "--instance", instance}
	if namespace := s.Env.Flags.Namespace; namespace != nil && *namespace != "" {
		words = append(words, "-n", s.Namespace)
	}
	return "'" + strings.Join(append(words, flags...), " ") + "'"
}

// Printf prints one line of the command's result.
func (s *Session) Printf(format string, args ...any) {
	fmt.Fprintf(s.Env.Out, format+"\n", args...)
}

// DryRun is the value of a request's dryRun option.
func DryRun(on bool) []string {
	if on {
		return []string{metav1.DryRunAll}
	}
	return nil
}
