package node

import (
	"context"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admission/v1"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// startShrinking registers a webhook that makes new pods ask for less, so that packages written for
// production run unmodified on one small node.
func (n *Node) startShrinking(ctx context.Context) error {
	server := httptest.NewTLSServer(http.HandlerFunc(shrinkPod))
	_, err := n.client.AdmissionregistrationV1().MutatingWebhookConfigurations().Create(ctx, &registrationv1.MutatingWebhookConfiguration{
		ObjectMeta: metav1.ObjectMeta{Name: "shrink"},
		Webhooks: []registrationv1.MutatingWebhook{{
			Name: "shrink.node.test",
			ClientConfig: registrationv1.WebhookClientConfig{
				URL:      &server.URL,
				CABundle: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}),
			},
			Rules: []registrationv1.RuleWithOperations{{
				Operations: []registrationv1.OperationType{registrationv1.Create},
				Rule:       registrationv1.Rule{APIGroups: []string{""}, APIVersions: []string{"v1"}, Resources: []string{"pods"}},
			}},
			SideEffects:             new(registrationv1.SideEffectClassNone),
			AdmissionReviewVersions: []string{"v1"},
		}},
	}, metav1.CreateOptions{})
	return err
}

func shrinkPod(w http.ResponseWriter, r *http.Request) {
	var review admissionv1.AdmissionReview
	var pod corev1.Pod
	err := json.NewDecoder(r.Body).Decode(&review)
	if err == nil {
		err = json.Unmarshal(review.Request.Object.Raw, &pod)
	}
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	var operations []string
	for field, containers := range map[string][]corev1.Container{"initContainers": pod.Spec.InitContainers, "containers": pod.Spec.Containers} {
		for i, container := range containers {
			operations = append(operations, shrinkContainer(fmt.Sprintf("/spec/%s/%d", field, i), container)...)
		}
	}
	review.Response = &admissionv1.AdmissionResponse{
		UID: review.Request.UID, Allowed: true,
		PatchType: new(admissionv1.PatchTypeJSONPatch), Patch: []byte("[" + strings.Join(operations, ",") + "]"),
	}
	_ = json.NewEncoder(w).Encode(review) // the API server reports a lost answer
}

// shrinkContainer returns JSON patch operations that zero the requests and leave the limits.
// They also drop the capability SYS_RESOURCE, which root lacks on a machine that is itself a sandbox.
func shrinkContainer(path string, container corev1.Container) []string {
	operations := []string{fmt.Sprintf(`{"op": "add", "path": "%s/resources/requests", "value": {"cpu": "0", "memory": "0"}}`, path)}
	if security := container.SecurityContext; security != nil && security.Capabilities != nil {
		if i := slices.Index(security.Capabilities.Add, "SYS_RESOURCE"); i >= 0 {
			operations = append(operations, fmt.Sprintf(`{"op": "remove", "path": "%s/securityContext/capabilities/add/%d"}`, path, i))
		}
	}
	return operations
}
