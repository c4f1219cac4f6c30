//go:build e2e

package e2e

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"planwright.dev/planwright/deploy"
	"planwright.dev/planwright/internal/must"
	"planwright.dev/planwright/internal/testenv"
)

// This test runs alone: admission can fail for the moment that a killed replica stays in its Service.
func TestPlanSurvivesItsLeader(t *testing.T) {
	var (
		mu    sync.Mutex
		calls []string
	)
	called := func(want ...string) error {
		mu.Lock()
		defer mu.Unlock()
		if !slices.Equal(calls, want) {
			return fmt.Errorf("the Jobs that ran are %q, want %q", calls, want)
		}
		return nil
	}
	leaderKilled := make(chan struct{})
	url := serve(t, "0", func(_ http.ResponseWriter, r *http.Request) {
		mu.Lock()
		calls = append(calls, r.URL.Path)
		mu.Unlock()
		if r.URL.Path == "/during" {
			select {
			case <-leaderKilled:
			case <-t.Context().Done():
			}
		}
	})
	version := testenv.Version("steps", "1.0.0").Plan("deploy", "before", "during", "after")
	for _, step := range []string{"before", "during", "after"} {
		version.Apply(step, strings.Replace(testenv.Job(step), `["true"]`, fmt.Sprintf("[wget, -O, /dev/null, %q]", url+"/"+step), 1))
	}
	admin := env.Namespace(t)
	ns := admin.Tenant("alice")
	instance := ns.CreateInstance("steps", ns.CreateVersion(version))
	testenv.Eventually(t, func() error { return called("/before", "/during") })

	killed := killLeader(t)
	close(leaderKilled)

	ns.WaitComplete(instance)
	must.Succeed(t, called("/before", "/during", "/after"))
	if leader(t) == killed {
		t.Errorf("the lease is still held by %s", killed)
	}
	admin.Kubectl("--namespace", deploy.Namespace, "rollout", "status", "deployment/"+deploy.Name)
}

// leader returns the lease's holder, which starts with the name of its pod.
func leader(t *testing.T) string {
	lease, err := env.Kube.CoordinationV1().Leases(deploy.Namespace).Get(t.Context(), deploy.Name, metav1.GetOptions{})
	must.Succeed(t, err)
	return ptr.Deref(lease.Spec.HolderIdentity, "")
}

func killLeader(t *testing.T) (holder string) {
	holder = leader(t)
	pods, err := env.Kube.CoreV1().Pods(deploy.Namespace).List(t.Context(), metav1.ListOptions{})
	must.Succeed(t, err)
	for _, pod := range pods.Items {
		if strings.HasPrefix(holder, pod.Name) {
			must.Succeed(t, machine.KillContainer(t.Context(), pod.Status.ContainerStatuses[0]))
			// Left alone, the pod would restart and take its own lease back.
			must.Succeed(t, env.Kube.CoreV1().Pods(pod.Namespace).Delete(t.Context(), pod.Name, metav1.DeleteOptions{}))
			return holder
		}
	}
	t.Fatalf("no pod is the leader %q", holder)
	return ""
}
