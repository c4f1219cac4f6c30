package identity

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	authenticationv1 "k8s.io/api/authentication/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	kudo "planwright.dev/planwright/pkg/apis/kudo/v1beta1"
)

func TestOf(t *testing.T) {
	alice := &kudo.Requester{Name: "alice", Signature: "signed"}
	for name, c := range map[string]struct {
		spec kudo.InstanceSpec
		want kudo.Requester
	}{
		"nobody":    {},
		"requester": {kudo.InstanceSpec{RequestedBy: alice}, kudo.Requester{Name: "alice"}},
		"account": {kudo.InstanceSpec{RequestedBy: alice, ServiceAccountName: "runner"}, kudo.Requester{
			Name: "system:serviceaccount:shop:runner", Groups: []string{"system:serviceaccounts", "system:serviceaccounts:shop", "system:authenticated"},
		}},
	} {
		if diff := cmp.Diff(c.want, Of(&kudo.Instance{ObjectMeta: metav1.ObjectMeta{Namespace: "shop"}, Spec: c.spec})); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}

func TestImpersonating(t *testing.T) {
	received := make(chan http.Header, 2)
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		headers := http.Header{}
		for name, values := range r.Header {
			if strings.HasPrefix(name, "Impersonate-") {
				headers[name] = values
			}
		}
		received <- headers
	}))
	defer server.Close()
	client, err := rest.HTTPClientFor(Impersonating(&rest.Config{Host: server.URL, Impersonate: rest.ImpersonationConfig{UserName: "admin"}}))
	if err != nil {
		t.Fatal(err)
	}
	send := func(ctx context.Context) error {
		request, err := http.NewRequestWithContext(ctx, http.MethodGet, server.URL, http.NoBody)
		if err != nil {
			return err
		}
		response, err := client.Do(request)
		if err != nil {
			return err
		}
		return response.Body.Close()
	}

	for _, nobody := range []context.Context{t.Context(), As(t.Context(), kudo.Requester{Groups: []string{"dev"}})} {
		if err := send(nobody); !errors.Is(err, errNoUser) || len(received) > 0 {
			t.Fatalf("a request on nobody's behalf gave %v, and %d arrived", err, len(received))
		}
	}
	alice := FromUserInfo(authenticationv1.UserInfo{
		Username: "alice", UID: "1", Groups: []string{"dev", "ops"}, Extra: map[string]authenticationv1.ExtraValue{"scopes": {"read"}, "empty": nil},
	})
	if _, kept := alice.Extra["empty"]; kept {
		t.Error("an empty extra was kept, which the API server would prune")
	}
	if err := send(As(t.Context(), alice)); err != nil {
		t.Fatal(err)
	}
	want := http.Header{"Impersonate-User": {"alice"}, "Impersonate-Uid": {"1"}, "Impersonate-Group": {"dev", "ops"}, "Impersonate-Extra-Scopes": {"read"}}
	if diff := cmp.Diff(want, <-received); diff != "" {
		t.Errorf("headers (-want +got):\n%s", diff)
	}
}
