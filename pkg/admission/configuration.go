package admission

import (
	"context"
	"fmt"
	"net/url"
	"strings"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilerrors "k8s.io/apimachinery/pkg/util/errors"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/util/retry"

	kudo "planwright.dev/planwright/pkg/apis/kudo/v1beta1"
	planwright "planwright.dev/planwright/pkg/apis/planwright/v1alpha1"
	"planwright.dev/planwright/pkg/identity"
)

// The names of the webhook's objects in a cluster.
const (
	ConfigurationName = "planwright"
	ServiceName       = "planwright"
	ServicePort       = 443
	CertificateSecret = "planwright-webhook-tls"
)

const (
	webhookSuffix  = ".planwright.dev"
	timeoutSeconds = 10
)

// Endpoint says where the API server finds the webhook, and for which objects.
type Endpoint struct {
	// URL is https://HOST:PORT. If it is blank, the webhook is behind its Service.
	URL string
	// Namespace, if set, is the only one whose objects are admitted.
	Namespace string
}

// host is the name that the API server expects in the certificate.
func (e Endpoint) host() (string, error) {
	if e.URL == "" {
		return ServiceName + "." + identity.SystemNamespace + ".svc", nil
	}
	u, err := url.Parse(e.URL)
	if err != nil || u.Scheme != "https" || u.Hostname() == "" || strings.Trim(u.Path, "/") != "" {
		return "", fmt.Errorf("webhook URL %q is not of the form https://HOST:PORT", e.URL)
	}
	return u.Hostname(), nil
}

// Configuration returns the webhook configuration. With no caBundle, the running controller fills it in.
func Configuration(e Endpoint, caBundle []byte) *registrationv1.MutatingWebhookConfiguration {
	const specChanged = "request.operation != 'UPDATE' || object.?spec != oldObject.?spec"
	marksChanged := fmt.Sprintf("['%s', '%s', '%s'].exists(mark, object.metadata.?annotations[?mark] != oldObject.metadata.?annotations[?mark])",
		kudo.MutationTimestampAnnotation, kudo.MutationHashAnnotation, kudo.OriginAnnotation)
	notBookkeeper := fmt.Sprintf("request.userInfo.username != '%s'", identity.Bookkeeper)
	changed := registrationv1.MatchCondition{Name: "spec-changed", Expression: specChanged}

	return &registrationv1.MutatingWebhookConfiguration{
		TypeMeta:   metav1.TypeMeta{APIVersion: registrationv1.SchemeGroupVersion.String(), Kind: "MutatingWebhookConfiguration"},
		ObjectMeta: metav1.ObjectMeta{Name: ConfigurationName},
		Webhooks: []registrationv1.MutatingWebhook{
			// The bookkeeper's only create is the probe, which has to arrive.
			e.webhook(kudo.SchemeGroupVersion.WithResource(instances), caBundle, registrationv1.MatchCondition{
				Name:       "spec-or-marks-changed",
				Expression: fmt.Sprintf("request.operation != 'UPDATE' || (%s && (object.?spec != oldObject.?spec || %s))", notBookkeeper, marksChanged),
			}),
			e.webhook(kudo.SchemeGroupVersion.WithResource(operatorVersions), caBundle, changed),
			e.webhook(planwright.SchemeGroupVersion.WithResource(profiles), caBundle, changed,
				registrationv1.MatchCondition{Name: "not-the-controller", Expression: notBookkeeper}),
			e.webhook(planwright.SchemeGroupVersion.WithResource(replicationSources), caBundle, changed),
		},
	}
}

func (e Endpoint) webhook(resource schema.GroupVersionResource, caBundle []byte, conditions ...registrationv1.MatchCondition) registrationv1.MutatingWebhook {
	path := "/" + resource.Resource
	webhook := registrationv1.MutatingWebhook{
		Name:         resource.Resource + webhookSuffix,
		ClientConfig: registrationv1.WebhookClientConfig{CABundle: caBundle},
		Rules: []registrationv1.RuleWithOperations{{
			Operations: []registrationv1.OperationType{registrationv1.Create, registrationv1.Update},
			Rule:       registrationv1.Rule{APIGroups: []string{resource.Group}, APIVersions: []string{resource.Version}, Resources: []string{resource.Resource}},
		}},
		MatchConditions: conditions,
		FailurePolicy:   new(registrationv1.Fail),
		// Another webhook's later edit of a spec has to be scheduled and signed too.
		ReinvocationPolicy:      new(registrationv1.IfNeededReinvocationPolicy),
		SideEffects:             new(registrationv1.SideEffectClassNone),
		TimeoutSeconds:          new(int32(timeoutSeconds)),
		AdmissionReviewVersions: []string{"v1"},
	}
	if e.URL != "" {
		webhook.ClientConfig.URL = new(strings.TrimRight(e.URL, "/") + path)
	} else {
		webhook.ClientConfig.Service = &registrationv1.ServiceReference{
			Namespace: identity.SystemNamespace, Name: ServiceName, Port: new(int32(ServicePort)), Path: &path,
		}
	}
	if e.Namespace != "" {
		webhook.NamespaceSelector = &metav1.LabelSelector{MatchLabels: map[string]string{corev1.LabelMetadataName: e.Namespace}}
	}
	return webhook
}

// Register creates the webhook configuration, or replaces the webhooks of the one there is.
func Register(ctx context.Context, client kubernetes.Interface, e Endpoint, caBundle []byte) error {
	configurations := client.AdmissionregistrationV1().MutatingWebhookConfigurations()
	desired := Configuration(e, caBundle)
	err := retry.OnError(retry.DefaultRetry, lostRace, func() error {
		live, err := configurations.Get(ctx, ConfigurationName, metav1.GetOptions{})
		if apierrors.IsNotFound(err) {
			_, err = configurations.Create(ctx, desired, metav1.CreateOptions{})
		} else if err == nil {
			live.Webhooks = desired.Webhooks
			_, err = configurations.Update(ctx, live, metav1.UpdateOptions{})
		}
		return err
	})
	if err != nil {
		return fmt.Errorf("registering the webhook: %w", err)
	}
	return nil
}

// Unregister removes the webhook configuration, if there is one.
func Unregister(ctx context.Context, client kubernetes.Interface) error {
	err := client.AdmissionregistrationV1().MutatingWebhookConfigurations().Delete(ctx, ConfigurationName, metav1.DeleteOptions{})
	if utilerrors.FilterOut(err, apierrors.IsNotFound) != nil {
		return fmt.Errorf("removing the webhook: %w", err)
	}
	return nil
}

func lostRace(err error) bool { return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) }
