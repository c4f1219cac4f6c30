package metrics_test

import (
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"regexp"
	"runtime"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clientmetrics "k8s.io/client-go/tools/metrics"

	"planwright.dev/planwright/pkg/metrics"
)

func scrape() string {
	response := httptest.NewRecorder()
	metrics.Handler().ServeHTTP(response, httptest.NewRequest(http.MethodGet, "/metrics", nil))
	return response.Body.String()
}

func TestEverySeriesInTheAlertsDashboardAndManualExists(t *testing.T) {
	metrics.RunFinished("deploy", "complete", time.Second)
	metrics.Admission("instances", "allowed", time.Second)
	metrics.ReplicationLag("east", time.Second)
	metrics.Instances(metav1.ConditionTrue, 1)
	metrics.Syncs("test", "success")
	queues := metrics.Queues()
	queues.NewDepthMetric("test")
	queues.NewLatencyMetric("test")
	queues.NewLongestRunningProcessorSecondsMetric("test")
	clientmetrics.RequestResult.Increment(t.Context(), "200", "GET", "host")
	clientmetrics.RequestLatency.Observe(t.Context(), "GET", url.URL{}, time.Second)
	exposed := scrape()

	series := regexp.MustCompile(`\b(planwright|workqueue|rest_client|process)_\w+`)
	for _, file := range []string{"deploy/monitoring/alerts.yaml", "deploy/monitoring/dashboard.json", "docs/operations.md"} {
		text, err := os.ReadFile("../../" + file)
		if err != nil {
			t.Fatal(err)
		}
		names := series.FindAllString(string(text), -1)
		if len(names) == 0 {
			t.Errorf("%s names no series", file)
		}
		for _, name := range names {
			if strings.HasPrefix(name, "process_") && runtime.GOOS != "linux" {
				continue
			}
			if !regexp.MustCompile(`(?m)^(# TYPE )?` + name + `[{ ]`).MatchString(exposed) {
				t.Errorf("%s names %s, which is not exported", file, name)
			}
		}
	}
}

func TestSeriesStayBounded(t *testing.T) {
	metrics.RunFinished("nightly-backup", "complete", time.Second)
	metrics.ReplicationLag("retired", time.Second)
	metrics.ForgetSource("retired")
	exposed := scrape()
	if !strings.Contains(exposed, `planwright_runs_total{outcome="complete",plan="other"}`) {
		t.Error("a package's own plan is not counted as other")
	}
	for _, label := range []string{"nightly-backup", "retired"} {
		if strings.Contains(exposed, label) {
			t.Errorf("%q is a label's value", label)
		}
	}
}
