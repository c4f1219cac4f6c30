package metrics

import (
	"context"
	"net/url"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	clientmetrics "k8s.io/client-go/tools/metrics"
)

var (
	requests = factory.NewCounterVec(prometheus.CounterOpts{
		Name: "rest_client_requests_total",
		Help: "Requests to the API server, by status code and method.",
	}, []string{"code", "method"})
	requestDuration = factory.NewHistogramVec(prometheus.HistogramOpts{
		Name:    "rest_client_request_duration_seconds",
		Help:    "Time that the API server took to answer a request.",
		Buckets: shortBuckets,
	}, []string{"verb"})
)

// client-go has one global hook for these, which must be set before the first request.
func init() {
	clientmetrics.Register(clientmetrics.RegisterOpts{RequestResult: clientHook{}, RequestLatency: clientHook{}})
}

type clientHook struct{}

func (clientHook) Increment(_ context.Context, code, method, _ string) {
	requests.WithLabelValues(code, method).Inc()
}

func (clientHook) Observe(_ context.Context, verb string, _ url.URL, latency time.Duration) {
	requestDuration.WithLabelValues(verb).Observe(latency.Seconds())
}
