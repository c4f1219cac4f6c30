package admission

import (
	"bytes"
	"crypto/x509"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/fake"
	testingclock "k8s.io/utils/clock/testing"

	"planwright.dev/planwright/pkg/identity"
)

// replicas are two holders of one certificate, in a cluster with a webhook configuration.
type replicas struct {
	t      *testing.T
	client *fake.Clientset
	clock  *testingclock.FakePassiveClock
	a, b   *Certificate
}

func newReplicas(t *testing.T) *replicas {
	r := &replicas{t: t, client: fake.NewSimpleClientset(Configuration(Endpoint{}, nil)), clock: testingclock.NewFakePassiveClock(time.Now())}
	r.a, r.b = must(loadCertificate(t.Context(), r.client, Endpoint{}, r.clock)), must(loadCertificate(t.Context(), r.client, Endpoint{}, r.clock))
	r.sync(r.a)
	return r
}

func (r *replicas) sync(c *Certificate) {
	r.t.Helper()
	if err := c.sync(r.t.Context()); err != nil {
		r.t.Fatal(err)
	}
}

func (r *replicas) registered() []byte {
	configuration := must(r.client.AdmissionregistrationV1().MutatingWebhookConfigurations().Get(r.t.Context(), ConfigurationName, metav1.GetOptions{}))
	return configuration.Webhooks[len(configuration.Webhooks)-1].ClientConfig.CABundle
}

func (r *replicas) expectTrusted(bundle []byte, host string, holders ...*Certificate) {
	r.t.Helper()
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(bundle)
	for _, c := range holders {
		if _, err := must(c.get(nil)).Leaf.Verify(x509.VerifyOptions{Roots: roots, DNSName: host, CurrentTime: r.clock.Now()}); err != nil {
			r.t.Fatalf("at %s: %v", r.clock.Now(), err)
		}
	}
}

const serviceHost = "planwright.planwright-system.svc"

func TestCertificateIsRenewedWithoutDowntime(t *testing.T) {
	r, served := newReplicas(t), map[string]bool{}
	for range 3 * 365 / 5 {
		r.clock.SetTime(r.clock.Now().Add(5 * 24 * time.Hour))
		before := r.registered()
		r.sync(r.a)
		// The API server and the other replica may each lag behind the renewal.
		r.expectTrusted(before, serviceHost, r.a, r.b)
		r.expectTrusted(r.registered(), serviceHost, r.a, r.b)
		r.sync(r.b)
		served[must(r.b.get(nil)).Leaf.SerialNumber.String()] = true
	}
	if len(served) != 5 {
		t.Errorf("%d certificates were served in three years, want one for every eight months", len(served))
	}
}

func TestCertificateRecovers(t *testing.T) {
	t.Run("from nothing, without a write", func(t *testing.T) {
		r := newReplicas(t)
		r.client.ClearActions()
		r.sync(r.b)
		for _, action := range r.client.Actions() {
			if action.GetVerb() != "get" {
				t.Errorf("unexpected %v", action)
			}
		}
	})
	t.Run("from a lost Secret, with the same certificate", func(t *testing.T) {
		r := newReplicas(t)
		before, secrets := r.registered(), r.client.CoreV1().Secrets(identity.SystemNamespace)
		if err := secrets.Delete(t.Context(), CertificateSecret, metav1.DeleteOptions{}); err != nil {
			t.Fatal(err)
		}
		r.sync(r.b)
		if restored := must(secrets.Get(t.Context(), CertificateSecret, metav1.GetOptions{})); !bytes.Equal(restored.Data["tls.crt"], before) {
			t.Error("the Secret holds another certificate")
		}
	})
	t.Run("from years of downtime", func(t *testing.T) {
		r := newReplicas(t)
		r.clock.SetTime(r.clock.Now().Add(2 * lifetime))
		r.sync(r.a)
		r.expectTrusted(r.registered(), serviceHost, r.a)
	})
	t.Run("from another host", func(t *testing.T) {
		r := newReplicas(t)
		local := must(loadCertificate(t.Context(), r.client, Endpoint{URL: "https://127.0.0.1:9443/"}, r.clock))
		r.expectTrusted(local.Bundle(), "127.0.0.1", local)
	})
}

func TestCertificateNeedsAPlainURL(t *testing.T) {
	for _, url := range []string{"127.0.0.1:9443", "http://127.0.0.1:9443", "https://:9443", "https://127.0.0.1/hook"} {
		if _, err := LoadCertificate(t.Context(), fake.NewSimpleClientset(), Endpoint{URL: url}); err == nil || !strings.Contains(err.Error(), "https://HOST:PORT") {
			t.Errorf("%s: got %v", url, err)
		}
	}
}
