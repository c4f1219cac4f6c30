package faults

import (
	"bytes"
	"context"
	"encoding/json"
	"encoding/pem"
	"errors"
	"io"
	"log"
	"maps"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"

	"planwright.dev/planwright/internal/localcluster"
	"planwright.dev/planwright/internal/must"
	"planwright.dev/planwright/internal/testenv"
)

// fault is what the proxy does to a request.
type fault string

const (
	none         fault = ""
	holdBefore   fault = "held before"
	holdAfter    fault = "held after"
	conflict     fault = "409"
	throttle     fault = "429"
	serverError  fault = "500"
	lostResponse fault = "lost response"
)

// proxy stands between the controller and the API server. It has no credentials of its
// own: the controller's token and impersonation headers pass through.
type proxy struct {
	kubeconfig string
	server     string
	transport  http.RoundTripper
	subjects   sync.Map // by namespace
	watches    watches

	gate atomic.Pointer[gate]
	// underWay counts the subjects' requests that are neither held nor answered.
	underWay atomic.Int64
}

// gate is where held requests wait.
type gate struct {
	open    chan struct{}
	deliver bool
}

func startProxy(t *testing.T) *proxy {
	config, _, err := env.Cluster.Login(localcluster.Superuser(testenv.ControllerUser))
	must.Succeed(t, err)
	p := &proxy{kubeconfig: filepath.Join(t.TempDir(), "kubeconfig"), server: config.Host}
	p.transport, err = rest.TransportFor(rest.AnonymousClientConfig(config))
	must.Succeed(t, err)
	p.gate.Store(&gate{open: make(chan struct{})})

	server := httptest.NewUnstartedServer(p)
	server.EnableHTTP2, server.Config.ErrorLog = true, log.New(io.Discard, "", 0)
	server.StartTLS()
	t.Cleanup(func() {
		p.release(false)
		server.CloseClientConnections()
		server.Close()
	})
	config.Host, config.CAData = server.URL, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	must.Succeed(t, localcluster.WriteKubeconfig(p.kubeconfig, config))
	return p
}

// release lets the held requests go on, or else cuts them off.
func (p *proxy) release(deliver bool) {
	held := p.gate.Swap(&gate{open: make(chan struct{})})
	held.deliver = deliver
	close(held.open)
}

func (p *proxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	serve := p.serve
	if r.URL.Query().Get("watch") == "true" {
		serve = p.serveWatch
	}
	if serve(w, r) != nil {
		// The controller sees a broken connection, as it would without a proxy.
		panic(http.ErrAbortHandler)
	}
}

var errCutOff = errors.New("cut off")

func (p *proxy) serve(w http.ResponseWriter, r *http.Request) error {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return err
	}
	q := parseRequest(r, body)
	// Who is no subject has no faults.
	s := &subject{}
	if found, ok := p.subjects.Load(q.namespace); ok && q.resource != "events" {
		s = found.(*subject)
		p.underWay.Add(1)
		defer p.underWay.Add(-1)
	}
	f := s.faultFor(q)
	if refusal := f.refusal(q); refusal != nil {
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(int(refusal.Status().Code))
		return json.NewEncoder(w).Encode(statusOf(refusal))
	}
	if f == holdBefore && !p.hold(s) {
		return errCutOff
	}
	// A write that has left the controller does not die with it.
	response, err := p.forward(context.WithoutCancel(r.Context()), r, body)
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()
	if body, err = io.ReadAll(response.Body); err != nil {
		return err
	}
	s.note(q, response.StatusCode, body)
	if f == lostResponse || f == holdAfter && !p.hold(s) {
		return errCutOff
	}
	copyHead(w, response)
	_, err = w.Write(body)
	return err
}

func (p *proxy) hold(s *subject) (deliver bool) {
	held := p.gate.Load()
	p.underWay.Add(-1)
	s.held.Store(true)
	<-held.open
	p.underWay.Add(1)
	s.held.Store(false)
	return held.deliver
}

func (p *proxy) forward(ctx context.Context, r *http.Request, body []byte) (*http.Response, error) {
	out, err := http.NewRequestWithContext(ctx, r.Method, p.server+r.URL.RequestURI(), bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	out.Header = r.Header.Clone()
	return p.transport.RoundTrip(out)
}

func copyHead(w http.ResponseWriter, response *http.Response) {
	maps.Copy(w.Header(), response.Header)
	w.WriteHeader(response.StatusCode)
}

// refusal is the answer that takes the API server's place, if any. None has a Retry-After
// header, with which client-go would retry before the controller learns of it.
func (f fault) refusal(q request) *apierrors.StatusError {
	switch f {
	case conflict:
		return apierrors.NewConflict(schema.GroupResource{Resource: q.resource}, q.name,
			errors.New("the object has been modified; please apply your changes to the latest version and try again"))
	case throttle:
		return apierrors.NewTooManyRequests("too many requests, please try again later", 0)
	case serverError:
		return apierrors.NewInternalError(errors.New("etcdserver: leader changed"))
	default:
		return nil
	}
}

func statusOf(err *apierrors.StatusError) metav1.Status {
	status := err.Status()
	status.APIVersion, status.Kind = "v1", "Status"
	return status
}
