// Package metrics holds every Prometheus series that the controller exports.
//
// No label takes its values from an Instance, a namespace or a package, so the
// number of series does not grow with the cluster. The one open-ended label is
// a ReplicationSource's name, which only an administrator can add to.
package metrics

import (
	"net/http"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	kudo "planwright.dev/planwright/pkg/apis/kudo/v1beta1"
)

const otherPlan = "other"

var (
	plans = []string{kudo.DeployPlan, kudo.UpdatePlan, kudo.UpgradePlan, kudo.CleanupPlan, otherPlan}

	registry = newRegistry()
	factory  = promauto.With(registry)

	// shortBuckets span 1 ms to 16 s, and longBuckets 50 ms to 3.6 hours.
	shortBuckets = prometheus.ExponentialBuckets(0.001, 2, 15)
	longBuckets  = prometheus.ExponentialBuckets(0.05, 4, 10)

	runs = factory.NewCounterVec(prometheus.CounterOpts{
		Name: "planwright_runs_total",
		Help: "Plan runs that ended, by plan and outcome.",
	}, []string{"plan", "outcome"})
	runDuration = factory.NewHistogramVec(prometheus.HistogramOpts{
		Name:    "planwright_run_duration_seconds",
		Help:    "Time from the start of a plan run to its end.",
		Buckets: longBuckets,
	}, []string{"plan", "outcome"})
	drift = factory.NewCounterVec(prometheus.CounterOpts{
		Name: "planwright_drift_total",
		Help: "Objects found to differ from what was applied, by the action taken.",
	}, []string{"action"})
	admissionDuration = factory.NewHistogramVec(prometheus.HistogramOpts{
		Name:    "planwright_admission_duration_seconds",
		Help:    "Time taken to answer an admission request, by resource and outcome.",
		Buckets: shortBuckets,
	}, []string{"resource", "outcome"})
	replicationLag = factory.NewGaugeVec(prometheus.GaugeOpts{
		Name: "planwright_replication_lag_seconds",
		Help: "How far this cluster is behind a ReplicationSource.",
	}, []string{"source"})
	instances = factory.NewGaugeVec(prometheus.GaugeOpts{
		Name: "planwright_instances",
		Help: "Instances, by the status of their Ready condition. Only the leader reports them.",
	}, []string{"ready"})
	leader = factory.NewGauge(prometheus.GaugeOpts{
		Name: "planwright_leader",
		Help: "1 on the replica that runs the controllers, 0 on the others.",
	})
)

// The counters that alerts watch start at zero, or increase() would miss their first step.
func init() {
	for _, plan := range plans {
		runs.WithLabelValues(plan, "failed")
		runs.WithLabelValues(plan, "timed_out")
	}
	drift.WithLabelValues("contested")
	drift.WithLabelValues("failed")
}

func newRegistry() *prometheus.Registry {
	r := prometheus.NewRegistry()
	r.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return r
}

// Handler serves the metrics in Prometheus' formats.
func Handler() http.Handler {
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{})
}

// RunFinished counts a run that ended. Plans that a package names itself are counted as "other".
func RunFinished(plan, outcome string, d time.Duration) {
	if !slices.Contains(plans, plan) {
		plan = otherPlan
	}
	runs.WithLabelValues(plan, outcome).Inc()
	runDuration.WithLabelValues(plan, outcome).Observe(d.Seconds())
}

// Drift counts a drifted object and what was done about it.
func Drift(action string) {
	drift.WithLabelValues(action).Inc()
}

// Admission records one answer of the webhook.
func Admission(resource, outcome string, d time.Duration) {
	admissionDuration.WithLabelValues(resource, outcome).Observe(d.Seconds())
}

// ReplicationLag records how far this cluster is behind a source.
func ReplicationLag(source string, d time.Duration) {
	replicationLag.WithLabelValues(source).Set(d.Seconds())
}

// ForgetSource drops the series of a ReplicationSource that was deleted.
func ForgetSource(source string) {
	replicationLag.DeleteLabelValues(source)
}

// Leading records whether this replica runs the controllers.
func Leading(leading bool) {
	if leading {
		leader.Set(1)
	} else {
		leader.Set(0)
	}
}

// Instances changes the count of Instances whose Ready condition has a status.
func Instances(ready metav1.ConditionStatus, change int) {
	instances.WithLabelValues(string(ready)).Add(float64(change))
}
