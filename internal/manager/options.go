package manager

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"planwright.dev/planwright/deploy"
	"planwright.dev/planwright/pkg/admission"
)

// Options are the controller's flags. An empty one has a default that depends on the mode.
type Options struct {
	Kubeconfig      string
	WebhookURL      string
	WebhookAddr     string
	HTTPAddr        string
	Namespace       string
	Workers         int
	LeaderElect     *bool
	DefaultProfiles bool
	Profiling       bool
}

type mode string

const (
	inCluster      mode = "in a cluster"
	localWebhook   mode = "local, with a webhook"
	localNoWebhook mode = "local, without a webhook"
)

// settings are Options that have been checked, with their defaults filled in.
type settings struct {
	Options
	mode mode
}

// connection is how to reach the cluster.
type connection struct {
	config    *rest.Config
	inPod     bool
	namespace string // the kubeconfig's
}

func connect(kubeconfig string) (connection, error) {
	if kubeconfig == "" && os.Getenv(clientcmd.RecommendedConfigPathEnvVar) == "" {
		// A development container has the cluster's variables too, but seldom a token.
		if config, err := rest.InClusterConfig(); err == nil {
			return connection{config: config, inPod: true}, nil
		}
	}
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = kubeconfig
	loader := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &clientcmd.ConfigOverrides{})
	config, err := loader.ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return connection{}, errors.New("no cluster is configured: set KUBECONFIG or pass --kubeconfig")
	}
	if err != nil {
		return connection{}, fmt.Errorf("reading the kubeconfig: %w", err)
	}
	namespace, _, err := loader.Namespace()
	return connection{config: config, namespace: namespace}, err
}

func settle(o Options, c connection) (settings, error) {
	if o.Workers < 1 {
		return settings{}, fmt.Errorf("--workers must be at least 1, not %d", o.Workers)
	}
	if o.Namespace != "" && len(validation.IsDNS1123Label(o.Namespace)) > 0 {
		return settings{}, fmt.Errorf("--namespace must name one namespace, not %q", o.Namespace)
	}
	s := settings{Options: o}
	switch {
	case o.WebhookURL != "":
		u, err := url.Parse(o.WebhookURL)
		if err != nil || u.Hostname() == "" || u.Port() == "0" || strings.TrimSuffix(o.WebhookURL, "/") != "https://"+u.Host {
			return settings{}, fmt.Errorf("--webhook-url must have the form https://HOST:PORT, not %q", o.WebhookURL)
		}
		s.mode, s.WebhookURL = localWebhook, "https://"+u.Host
		s.WebhookAddr = cmp.Or(o.WebhookAddr, net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), "443")))
	case c.inPod:
		s.mode = inCluster
		s.WebhookAddr = cmp.Or(o.WebhookAddr, fmt.Sprintf(":%d", deploy.WebhookPort))
		s.HTTPAddr = cmp.Or(o.HTTPAddr, fmt.Sprintf(":%d", deploy.HTTPPort))
	case o.WebhookAddr != "":
		return settings{}, errors.New("--webhook-addr needs --webhook-url, which tells the API server where to call")
	default:
		s.mode, s.Namespace = localNoWebhook, cmp.Or(o.Namespace, c.namespace)
	}
	s.HTTPAddr = cmp.Or(s.HTTPAddr, "127.0.0.1:0")
	s.LeaderElect = cmp.Or(o.LeaderElect, new(s.mode == inCluster))
	return s, nil
}

// home is the namespace of the signing key and the lease.
func (s settings) home() string {
	if s.mode == localNoWebhook {
		return s.Namespace
	}
	return deploy.Namespace
}

func (s settings) endpoint() admission.Endpoint {
	return admission.Endpoint{URL: s.WebhookURL, Namespace: s.Namespace}
}
