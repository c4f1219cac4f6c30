package identity

import (
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"encoding/json"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/client-go/kubernetes"

	kudo "planwright.dev/planwright/pkg/apis/kudo/v1beta1"
)

// KeySecret names the Secret that holds the signing key.
const KeySecret = "planwright-key"

const (
	keyEntry = "key"
	keyBytes = 32
)

// Key signs what the controller must be able to trust when it reads it back.
type Key []byte

// LoadKey reads the key, creating it if there is none. Replicas that race all get the winner's.
func LoadKey(ctx context.Context, client kubernetes.Interface, namespace string) (Key, error) {
	secrets := client.CoreV1().Secrets(namespace)
	secret, err := secrets.Get(ctx, KeySecret, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		key := make([]byte, keyBytes)
		_, _ = rand.Read(key) // never fails
		secret, err = secrets.Create(ctx, &corev1.Secret{
			ObjectMeta: metav1.ObjectMeta{Name: KeySecret},
			Immutable:  new(true),
			Data:       map[string][]byte{keyEntry: key},
		}, metav1.CreateOptions{})
	}
	if apierrors.IsAlreadyExists(err) {
		secret, err = secrets.Get(ctx, KeySecret, metav1.GetOptions{})
	}
	if err != nil {
		return nil, fmt.Errorf("loading the signing key from Secret %s/%s: %w", namespace, KeySecret, err)
	}
	if len(secret.Data[keyEntry]) < keyBytes {
		return nil, fmt.Errorf("entry %q of Secret %s/%s holds fewer than %d bytes; restore the Secret from a backup, or delete it to have a new key made",
			keyEntry, namespace, KeySecret, keyBytes)
	}
	return secret.Data[keyEntry], nil
}

// Sum is the HMAC-SHA256 of a purpose and parts. Each is prefixed with its length,
// so no two different lists have the same input.
func (k Key) Sum(purpose string, parts ...[]byte) []byte {
	mac := hmac.New(sha256.New, k)
	var length [8]byte
	write := func(part []byte) {
		binary.BigEndian.PutUint64(length[:], uint64(len(part)))
		mac.Write(length[:])
		mac.Write(part)
	}
	write([]byte(purpose))
	for _, part := range parts {
		write(part)
	}
	return mac.Sum(nil)
}

// Sign vouches for the Instance's spec as it is now. It replaces spec.requestedBy
// rather than editing it, so a shallow copy of a cached Instance is safe to sign.
func (k Key) Sign(instance *kudo.Instance) {
	var user kudo.Requester
	if instance.Spec.RequestedBy != nil {
		user = *instance.Spec.RequestedBy
	}
	user.Signature = k.signature(instance, user)
	instance.Spec.RequestedBy = &user
}

// Verify reports whether the Instance's spec is exactly one that was signed for its namespace and name.
func (k Key) Verify(instance *kudo.Instance) bool {
	user := instance.Spec.RequestedBy
	return user != nil && hmac.Equal([]byte(user.Signature), []byte(k.signature(instance, *user)))
}

func (k Key) signature(instance *kudo.Instance, user kudo.Requester) string {
	user.Signature = ""
	spec := instance.Spec
	spec.RequestedBy = &user
	encoded, err := json.Marshal(&spec)
	utilruntime.Must(err) // a spec is plain data
	return base64.RawURLEncoding.EncodeToString(k.Sum("instance", []byte(instance.Namespace), []byte(instance.Name), encoded))
}
