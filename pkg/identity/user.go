package identity

import (
	"context"
	"errors"
	"net/http"

	authenticationv1 "k8s.io/api/authentication/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/transport"

	kudo "planwright.dev/planwright/pkg/apis/kudo/v1beta1"
)

// LocalUser stands for whoever edits an Instance while no webhook can tell who that is.
// Unlike a user whom the API server has authenticated, it is in no group.
const LocalUser = "local"

// The controller's namespace and its two ServiceAccounts there.
const (
	SystemNamespace   = "planwright-system"
	BookkeeperAccount = "planwright"
	ReplicatorAccount = "planwright-replication"
)

// The user names of those ServiceAccounts.
const (
	// Bookkeeper writes status and ends runs. Its writes skip admission.
	Bookkeeper = serviceAccountPrefix + SystemNamespace + ":" + BookkeeperAccount
	// Replicator copies Instances from other clusters. It alone may set the replication marks.
	Replicator = serviceAccountPrefix + SystemNamespace + ":" + ReplicatorAccount
)

const serviceAccountPrefix = "system:serviceaccount:"

// Of returns the identity that the Instance's plans run as. It has no name if nobody
// requested the Instance. Check the signature before trusting it.
func Of(instance *kudo.Instance) kudo.Requester {
	if name := instance.Spec.ServiceAccountName; name != "" {
		return ServiceAccount(instance.Namespace, name)
	}
	if instance.Spec.RequestedBy == nil {
		return kudo.Requester{}
	}
	user := *instance.Spec.RequestedBy
	user.Signature = ""
	return user
}

// ServiceAccount returns a ServiceAccount's identity, with the groups that its token would have.
func ServiceAccount(namespace, name string) kudo.Requester {
	return kudo.Requester{
		Name:   serviceAccountPrefix + namespace + ":" + name,
		Groups: []string{"system:serviceaccounts", "system:serviceaccounts:" + namespace, "system:authenticated"},
	}
}

// FromUserInfo converts a user as the API server reports them.
func FromUserInfo(info authenticationv1.UserInfo) kudo.Requester {
	user := kudo.Requester{Name: info.Username, UID: info.UID, Groups: info.Groups}
	for key, values := range info.Extra {
		// The API server would prune a null, which would break the signature.
		if len(values) == 0 {
			continue
		}
		if user.Extra == nil {
			user.Extra = make(map[string][]string, len(info.Extra))
		}
		user.Extra[key] = values
	}
	return user
}

type userKey struct{}

// As returns a context whose requests, through a client built on Impersonating, are made as user.
func As(ctx context.Context, user kudo.Requester) context.Context {
	return context.WithValue(ctx, userKey{}, user)
}

// Impersonating returns a copy of config whose every request impersonates the user in the
// request's context. One client and one connection thus serve all users.
func Impersonating(config *rest.Config) *rest.Config {
	config = rest.CopyConfig(config)
	config.Impersonate = rest.ImpersonationConfig{}
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return impersonator{next} })
	return config
}

var errNoUser = errors.New("refusing to send a request that is on nobody's behalf")

type impersonator struct{ next http.RoundTripper }

func (i impersonator) RoundTrip(req *http.Request) (*http.Response, error) {
	user, _ := req.Context().Value(userKey{}).(kudo.Requester)
	if user.Name == "" {
		if req.Body != nil {
			_ = req.Body.Close()
		}
		return nil, errNoUser
	}
	as := transport.ImpersonationConfig{UserName: user.Name, UID: user.UID, Groups: user.Groups, Extra: user.Extra}
	return transport.NewImpersonatingRoundTripper(as, i.next).RoundTrip(req)
}

// WrappedRoundTripper lets client-go reach the underlying transport.
func (i impersonator) WrappedRoundTripper() http.RoundTripper { return i.next }
