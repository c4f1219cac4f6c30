package manager

import (
	"context"
	"errors"
	"fmt"

	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"

	"planwright.dev/planwright/internal/version"
	"planwright.dev/planwright/internal/wire"
	"planwright.dev/planwright/pkg/controller/instance"
	"planwright.dev/planwright/pkg/identity"
)

// clients act as one identity. Those of all identities share their connections, since
// client-go keeps one transport for each TLS configuration. Built-in kinds travel as protobuf.
type clients struct {
	instance.Clients
	config *rest.Config
}

func newClients(config *rest.Config) (c clients, err error) {
	connection, err := rest.HTTPClientFor(config)
	if err != nil {
		return c, fmt.Errorf("setting up the connection to the cluster: %w", err)
	}
	var errs [4]error
	c.config = config
	c.Kube, errs[0] = kubernetes.NewForConfigAndClient(config, connection)
	c.Kudo, errs[1] = wire.NewClientset(config, connection)
	c.Dynamic, errs[2] = wire.NewDynamic(config, connection)
	c.Metadata, errs[3] = metadata.NewForConfigAndClient(config, connection)
	return c, errors.Join(errs[:]...)
}

func tuned(config *rest.Config) *rest.Config {
	config = rest.CopyConfig(config)
	// The number of workers bounds the load, and the API server's own fairness does the rest.
	config.QPS = -1
	config.DisableCompression = true
	config.UserAgent = version.UserAgent("planwright")
	config.WarningHandlerWithContext = newWarningLog()
	return config
}

// as returns a config that acts as one of the controller's ServiceAccounts. The API server adds their groups.
func as(config *rest.Config, user string) *rest.Config {
	config = rest.CopyConfig(config)
	config.Impersonate = rest.ImpersonationConfig{UserName: user}
	return config
}

// assumeIdentities derives the bookkeeper's and the tenants' clients from the process's own.
func (m *manager) assumeIdentities(ctx context.Context) (err error) {
	if m.mode == localNoWebhook {
		m.bookkeeper, m.tenant = m.self, m.self
		return nil
	}
	review, err := m.self.Kube.AuthenticationV1().SelfSubjectReviews().Create(ctx, &authenticationv1.SelfSubjectReview{}, metav1.CreateOptions{})
	if err != nil {
		return fmt.Errorf("asking the API server who we are: %w", err)
	}
	m.bookkeeper = m.self
	if review.Status.UserInfo.Username != identity.Bookkeeper {
		if m.bookkeeper, err = newClients(as(m.self.config, identity.Bookkeeper)); err != nil {
			return err
		}
	}
	m.tenant, err = newClients(identity.Impersonating(m.self.config))
	return err
}

// may reports whether the clients' identity has a right.
func (c clients) may(ctx context.Context, right authorizationv1.ResourceAttributes) (bool, error) {
	review := &authorizationv1.SelfSubjectAccessReview{Spec: authorizationv1.SelfSubjectAccessReviewSpec{ResourceAttributes: &right}}
	review, err := c.Kube.AuthorizationV1().SelfSubjectAccessReviews().Create(ctx, review, metav1.CreateOptions{})
	if err != nil {
		return false, fmt.Errorf("asking whether we may %s %s: %w", right.Verb, right.Resource, err)
	}
	return review.Status.Allowed, nil
}
