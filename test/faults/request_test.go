package faults

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes/scheme"

	kudo "planwright.dev/planwright/pkg/apis/kudo/v1beta1"
	"planwright.dev/planwright/pkg/plan"
	"planwright.dev/planwright/pkg/record"
)

// request is what the proxy knows about one of the controller's requests.
type request struct {
	method, resource, name string
	// namespace is whose request it is. A story names cluster-scoped objects NAMESPACE.NAME.
	namespace string
	// label is the same for the same write of any Instance. It is blank for all but writes.
	label string
}

func parseRequest(r *http.Request, body []byte) request {
	path := strings.Split(strings.Trim(r.URL.Path, "/"), "/")
	prefix := len([]string{"api", "v1"})
	if path[0] == "apis" {
		prefix++
	}
	path = append(path[min(prefix, len(path)):], "", "", "", "")

	q := request{method: r.Method}
	if path[0] == "namespaces" && path[2] != "" {
		q.namespace, q.name, path = path[1], path[3], path[2:]
	} else {
		q.namespace, q.name, _ = strings.Cut(path[1], ".")
	}
	q.resource = strings.TrimSuffix(path[0]+"/"+path[2], "/")
	// Events are sent on the side, and no pass waits for them.
	if q.method != http.MethodGet && !isDryRun(r, body) && q.resource != "events" {
		q.label = q.method + " " + q.resource + " " + q.detail(body)
	}
	return q
}

func isDryRun(r *http.Request, body []byte) bool {
	return r.URL.Query().Has("dryRun") || r.Method == http.MethodDelete && bytes.Contains(body, []byte(`"dryRun"`))
}

// detail tells a write from the others of its resource.
func (q request) detail(body []byte) string {
	var instance kudo.Instance
	switch {
	case q.isOfInstance() && json.Unmarshal(body, &instance) != nil:
		return "unreadable"
	case q.resource == "instances":
		return fmt.Sprintf("plan=%q finalizers=%d", instance.Spec.PlanExecution.PlanName, len(instance.Finalizers))
	case q.resource == "instances/status":
		return progress(&instance.Status)
	case q.resource == "secrets" && (q.method == http.MethodPost || q.method == http.MethodPut):
		// Only the controller's books are written so. The record's name differs from Instance to Instance.
		var secret corev1.Secret
		if _, _, err := scheme.Codecs.UniversalDeserializer().Decode(body, nil, &secret); err == nil && secret.Labels[record.Label] != "" {
			return "record"
		}
		return secret.Name
	}
	return q.name
}

func (q request) isOfInstance() bool { return strings.HasPrefix(q.resource, "instances") }

// progress sums up how far a status has got. It leaves out messages, which depend on timing.
func progress(status *kudo.InstanceStatus) string {
	if len(status.History) == 0 {
		return "no run"
	}
	latest, steps, created := status.History[0], 0, 0
	if latest.FinishedAt != nil {
		return latest.Plan + " ended"
	}
	for _, step := range plan.Steps(new(status.PlanStatus[latest.Plan])) {
		if step.Status == kudo.ExecutionComplete {
			steps++
		}
	}
	for _, entry := range status.Inventory {
		if entry.UID != "" && record.FromRun(entry.Revision, latest.UID) {
			created++
		}
	}
	return fmt.Sprintf("%s steps=%d tasks=%d applied=%d of %d", latest.Plan, steps, finishedTasks(status.PlanStatus[latest.Plan]), created, len(status.Inventory))
}

// finishedTasks counts those of the steps that are under way.
func finishedTasks(run kudo.PlanStatus) (count int) {
	for _, step := range plan.Steps(&run) {
		count += len(step.CompletedTasks)
	}
	return count
}
