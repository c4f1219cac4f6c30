package resource_test

import (
	"encoding/json"
	"errors"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"

	"planwright.dev/planwright/pkg/resource"
	"planwright.dev/planwright/pkg/resource/resourcetest"
)

func TestDiscovery(t *testing.T) {
	var installed atomic.Bool
	var requests atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		switch {
		case r.URL.Path == "/apis/broken.example.com/v1":
			http.Error(w, "the aggregated server is down", http.StatusServiceUnavailable)
		case r.URL.Path == "/apis/example.com/v1" && installed.Load():
			w.Header().Set("Content-Type", "application/json")
			_ = json.NewEncoder(w).Encode(metav1.APIResourceList{APIResources: []metav1.APIResource{
				{Name: "widgets", Kind: "Widget", Namespaced: true}, {Name: "widgets/status", Kind: "Widget"},
			}})
		default:
			http.NotFound(w, r)
		}
	}))
	defer server.Close()
	kinds := resource.NewDiscovery(ok(discovery.NewDiscoveryClientForConfig(&rest.Config{Host: server.URL}))(t))
	widget := resourcetest.Kind("example.com/v1", "Widget")
	notServed := func(when string) {
		t.Helper()
		if _, err := kinds.Kind(t.Context(), widget.GroupVersionKind); !errors.Is(err, resource.ErrNotServed) {
			t.Errorf("%s: %v", when, err)
		}
	}

	notServed("before it is installed")
	installed.Store(true)
	// An outage must not read as "not served", which fails a plan and ends a teardown.
	if _, err := kinds.Kind(t.Context(), resourcetest.Kind("broken.example.com/v1", "Metric").GroupVersionKind); err == nil || errors.Is(err, resource.ErrNotServed) {
		t.Errorf("a broken API: %v", err)
	}
	requests.Store(0)
	for range 3 {
		equal(t, "kind", ok(kinds.Kind(t.Context(), widget.GroupVersionKind))(t), widget)
	}
	equal(t, "requests", requests.Load(), 1)

	installed.Store(false)
	kinds.Forget("example.com")
	notServed("after it is removed")
}
