package deploy

import (
	"context"
	"fmt"
	"net/url"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"planwright.dev/planwright/pkg/admission"
)

// The names that KUDO's `init` gives to its objects.
const (
	KUDOManager = "kudo-controller-manager"
	KUDOWebhook = "kudo-manager-instance-admission-webhook-config"
)

// KUDO is what a cluster holds of KUDO's controller, which cannot run beside Planwright's.
type KUDO struct {
	Managers []appsv1.StatefulSet
	Webhook  bool
}

// FindKUDO looks for KUDO's manager, in any namespace, and for its webhook configuration.
func FindKUDO(ctx context.Context, client kubernetes.Interface) (KUDO, error) {
	managers, err := client.AppsV1().StatefulSets("").List(ctx, metav1.ListOptions{FieldSelector: "metadata.name=" + KUDOManager})
	if err != nil {
		return KUDO{}, fmt.Errorf("looking for KUDO's manager: %w", err)
	}
	_, err = client.AdmissionregistrationV1().MutatingWebhookConfigurations().Get(ctx, KUDOWebhook, metav1.GetOptions{})
	if err != nil && !apierrors.IsNotFound(err) {
		return KUDO{}, fmt.Errorf("looking for KUDO's webhook: %w", err)
	}
	return KUDO{Managers: managers.Items, Webhook: err == nil}, nil
}

// Present reports whether anything was found.
func (k KUDO) Present() bool { return k.Webhook || len(k.Managers) > 0 }

// String names the main thing that was found.
func (k KUDO) String() string {
	if len(k.Managers) > 0 {
		return "StatefulSet " + k.Managers[0].Namespace + "/" + KUDOManager
	}
	return "MutatingWebhookConfiguration " + KUDOWebhook
}

// FindInstalled returns the settings of the installed controller, or nil if it has no Deployment.
func FindInstalled(ctx context.Context, client kubernetes.Interface) (*Options, error) {
	found, err := client.AppsV1().Deployments(Namespace).Get(ctx, Name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("looking for an installed controller: %w", err)
	}
	pod := found.Spec.Template.Spec
	installed := &Options{ServiceAccount: pod.ServiceAccountName}
	for _, container := range pod.Containers {
		if container.Name == Name {
			installed.Image, installed.PullPolicy = container.Image, container.ImagePullPolicy
		}
	}
	return installed, nil
}

// FindWebhook returns where the registered webhook is, or nil. It has a URL if a local run registered it.
func FindWebhook(ctx context.Context, client kubernetes.Interface) (*admission.Endpoint, error) {
	found, err := client.AdmissionregistrationV1().MutatingWebhookConfigurations().Get(ctx, admission.ConfigurationName, metav1.GetOptions{})
	if apierrors.IsNotFound(err) || err == nil && len(found.Webhooks) == 0 {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("looking for a registered webhook: %w", err)
	}
	webhook, endpoint := found.Webhooks[0], &admission.Endpoint{}
	if selector := webhook.NamespaceSelector; selector != nil {
		endpoint.Namespace = selector.MatchLabels[corev1.LabelMetadataName]
	}
	if webhook.ClientConfig.URL != nil {
		address, err := url.Parse(*webhook.ClientConfig.URL)
		if err != nil {
			return nil, fmt.Errorf("reading the registered webhook: %w", err)
		}
		endpoint.URL = "https://" + address.Host
	}
	return endpoint, nil
}
