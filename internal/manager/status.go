package manager

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/pprof"
	"sync/atomic"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/klog/v2"

	"planwright.dev/planwright/pkg/admission"
	"planwright.dev/planwright/pkg/metrics"
)

// readiness holds why the controller is not ready, or "" when it is.
type readiness struct {
	reason   atomic.Pointer[string]
	stopping atomic.Bool
}

func (r *readiness) waitingFor(reason string) { r.reason.Store(&reason) }

func (r *readiness) ServeHTTP(w http.ResponseWriter, _ *http.Request) {
	reason := *r.reason.Load()
	if r.stopping.Load() {
		reason = "stopping"
	}
	if reason != "" {
		http.Error(w, "not ready: "+reason, http.StatusServiceUnavailable)
		return
	}
	_, _ = fmt.Fprintln(w, "ok")
}

// becomeReady turns /readyz to 200. A local run waits until the API server gets through to
// the webhook. A pod cannot: its Service routes to it only once it is ready. For a pod it
// is enough that it serves, and that the API server has been told to trust it.
func (m *manager) becomeReady(ctx context.Context) {
	check := map[mode]func(context.Context) error{
		inCluster: m.checkTrusted,
		localWebhook: func(ctx context.Context) error {
			return admission.Probe(ctx, m.self.Kudo, cmp.Or(m.Namespace, m.home()))
		},
		localNoWebhook: m.checkWithoutWebhook,
	}[m.mode]
	m.readiness.waitingFor("checking that Instances can be served")
	complainAt := time.Now().Add(10 * time.Second)
	backoff := wait.Backoff{Duration: 10 * time.Millisecond, Factor: 1.5, Steps: 20, Cap: 500 * time.Millisecond}
	err := backoff.DelayFunc().Until(ctx, true, true, func(ctx context.Context) (bool, error) {
		err := check(ctx)
		if err != nil {
			m.readiness.waitingFor(err.Error())
			if time.Now().After(complainAt) {
				klog.FromContext(ctx).Error(err, "Not ready yet")
				complainAt = time.Now().Add(time.Minute)
			}
		}
		return err == nil, nil
	})
	if err == nil {
		m.readiness.waitingFor("")
		klog.FromContext(ctx).Info("Ready")
	}
}

func (m *manager) checkTrusted(ctx context.Context) error {
	configuration, err := m.self.Kube.AdmissionregistrationV1().MutatingWebhookConfigurations().Get(ctx, admission.ConfigurationName, metav1.GetOptions{})
	if err != nil {
		return err
	}
	for _, webhook := range configuration.Webhooks {
		if !bytes.Equal(webhook.ClientConfig.CABundle, m.certificate.Bundle()) {
			return fmt.Errorf("webhook %s does not have our CA bundle yet", webhook.Name)
		}
	}
	return nil
}

// checkWithoutWebhook also waits for the API server to forget a webhook that was just removed.
func (m *manager) checkWithoutWebhook(ctx context.Context) error {
	if _, err := m.self.Kudo.KudoV1beta1().Instances(m.Namespace).List(ctx, metav1.ListOptions{Limit: 1}); err != nil {
		return err
	}
	if err := admission.Probe(ctx, m.self.Kudo, m.Namespace); errors.Is(err, admission.ErrUnreachable) {
		return err
	}
	return nil
}

// statusHandler serves --http-addr. /healthz asks nothing of the API server, since a
// restart would not cure an outage there.
func statusHandler(ready *readiness, profiling bool) http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { _, _ = fmt.Fprintln(w, "ok") })
	mux.Handle("GET /readyz", ready)
	mux.Handle("GET /metrics", metrics.Handler())
	if profiling {
		mux.HandleFunc("GET /debug/pprof/", pprof.Index)
		mux.HandleFunc("GET /debug/pprof/profile", pprof.Profile)
		mux.HandleFunc("GET /debug/pprof/trace", pprof.Trace)
	}
	return mux
}
