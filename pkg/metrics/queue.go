package metrics

import (
	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/client-go/util/workqueue"
)

// The workqueue_ series have the names that Kubernetes' own controllers use, so
// that existing dashboards work.
var (
	byQueue = []string{"name"}

	queueDepth = factory.NewGaugeVec(prometheus.GaugeOpts{
		Name: "workqueue_depth",
		Help: "Keys that wait for a worker.",
	}, byQueue)
	queueAdds = factory.NewCounterVec(prometheus.CounterOpts{
		Name: "workqueue_adds_total",
		Help: "Keys added to the queue.",
	}, byQueue)
	queueRetries = factory.NewCounterVec(prometheus.CounterOpts{
		Name: "workqueue_retries_total",
		Help: "Keys added with a delay.",
	}, byQueue)
	queueWait = factory.NewHistogramVec(prometheus.HistogramOpts{
		Name:    "workqueue_queue_duration_seconds",
		Help:    "Time that a key waited for a worker.",
		Buckets: shortBuckets,
	}, byQueue)
	queueWork = factory.NewHistogramVec(prometheus.HistogramOpts{
		Name:    "workqueue_work_duration_seconds",
		Help:    "Time that one sync took.",
		Buckets: shortBuckets,
	}, byQueue)
	queueUnfinished = factory.NewGaugeVec(prometheus.GaugeOpts{
		Name: "workqueue_unfinished_work_seconds",
		Help: "Time spent so far by all syncs in progress.",
	}, byQueue)
	queueLongest = factory.NewGaugeVec(prometheus.GaugeOpts{
		Name: "workqueue_longest_running_processor_seconds",
		Help: "Age of the oldest sync in progress.",
	}, byQueue)
	syncs = factory.NewCounterVec(prometheus.CounterOpts{
		Name: "planwright_syncs_total",
		Help: "Syncs, by queue and result.",
	}, []string{"name", "result"})
)

// Syncs returns the counter of a queue's syncs that had the given result.
func Syncs(queue, result string) prometheus.Counter {
	return syncs.WithLabelValues(queue, result)
}

// Queues provides the metrics of client-go's work queues.
func Queues() workqueue.MetricsProvider {
	return queueProvider{}
}

type queueProvider struct{}

func (queueProvider) NewDepthMetric(name string) workqueue.GaugeMetric {
	return queueDepth.WithLabelValues(name)
}

func (queueProvider) NewAddsMetric(name string) workqueue.CounterMetric {
	return queueAdds.WithLabelValues(name)
}

func (queueProvider) NewRetriesMetric(name string) workqueue.CounterMetric {
	return queueRetries.WithLabelValues(name)
}

func (queueProvider) NewLatencyMetric(name string) workqueue.HistogramMetric {
	return queueWait.WithLabelValues(name)
}

func (queueProvider) NewWorkDurationMetric(name string) workqueue.HistogramMetric {
	return queueWork.WithLabelValues(name)
}

func (queueProvider) NewUnfinishedWorkSecondsMetric(name string) workqueue.SettableGaugeMetric {
	return queueUnfinished.WithLabelValues(name)
}

func (queueProvider) NewLongestRunningProcessorSecondsMetric(name string) workqueue.SettableGaugeMetric {
	return queueLongest.WithLabelValues(name)
}
