package record

import (
	"context"
	"fmt"
	"maps"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"

	kudo "planwright.dev/planwright/pkg/apis/kudo/v1beta1"
)

const (
	// OnceLabel is on the Secret that holds an Instance's `once` values.
	OnceLabel  = "planwright.dev/once"
	oncePrefix = "planwright-once-"
)

// OnceSecretName names the Secret that holds an Instance's `once` values. It is found
// by name and has no owner reference, so it survives a restore of the namespace.
func OnceSecretName(instanceName string) string {
	if len(oncePrefix)+len(instanceName) > validation.DNS1123SubdomainMaxLength {
		return oncePrefix + kudo.LabelValue(instanceName)
	}
	return oncePrefix + instanceName
}

// FetchOnce returns an Instance's stored `once` values.
func FetchOnce(ctx context.Context, secrets corev1client.SecretInterface, instanceName string) (map[string]string, error) {
	secret, err := getOnce(ctx, secrets, instanceName)
	if err != nil {
		return nil, err
	}
	return text(secret.Data), nil
}

// StoreOnce stores the values that are not stored yet, and returns all that are.
// A stored value is never replaced.
func StoreOnce(ctx context.Context, secrets corev1client.SecretInterface, instanceName string, values map[string]string) (map[string]string, error) {
	secret, err := getOnce(ctx, secrets, instanceName)
	if err != nil {
		return nil, err
	}
	data := map[string][]byte{}
	for key, value := range values {
		data[key] = []byte(value)
	}
	maps.Copy(data, secret.Data)
	if len(data) == len(secret.Data) {
		return text(data), nil
	}

	secret.Data = data
	if secret.ResourceVersion == "" {
		_, err = secrets.Create(ctx, secret, metav1.CreateOptions{})
	} else {
		_, err = secrets.Update(ctx, secret, metav1.UpdateOptions{})
	}
	if err != nil {
		return nil, fmt.Errorf("storing once values: %w", err)
	}
	return text(data), nil
}

// getOnce returns the stored Secret, or an empty one to create.
func getOnce(ctx context.Context, secrets corev1client.SecretInterface, instanceName string) (*corev1.Secret, error) {
	secret, err := secrets.Get(ctx, OnceSecretName(instanceName), metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return &corev1.Secret{ObjectMeta: metav1.ObjectMeta{
			Name:   OnceSecretName(instanceName),
			Labels: map[string]string{OnceLabel: kudo.LabelValue(instanceName)},
		}}, nil
	}
	if err != nil {
		return nil, fmt.Errorf("reading once values: %w", err)
	}
	return secret, nil
}

func text(data map[string][]byte) map[string]string {
	values := make(map[string]string, len(data))
	for key, value := range data {
		values[key] = string(value)
	}
	return values
}
