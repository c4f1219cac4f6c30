package record

import (
	"cmp"
	"context"
	"crypto/hmac"
	"errors"
	"fmt"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/utils/ptr"

	kudo "planwright.dev/planwright/pkg/apis/kudo/v1beta1"
	"planwright.dev/planwright/pkg/identity"
)

// ErrLost means that the record's Secret is missing, or is not as the controller wrote it.
var ErrLost = errors.New("the record is missing or has been altered")

const (
	// Label is on every Secret of a record, and holds the Instance's UID.
	Label = "planwright.dev/record"

	secretType corev1.SecretType = "planwright.dev/record"

	format = "1"

	formatKey    = "format"
	signatureKey = "signature"
	contentKey   = "record.json.gz"
	partsKey     = "parts"

	// partBytes leaves room under a Secret's limit of 1 MiB.
	partBytes = 900 << 10
)

// SecretName names the head of an Instance's record. It is made from the UID, so that
// an Instance never meets the record of an earlier one with its name.
func SecretName(instance *kudo.Instance) string {
	return "planwright-record-" + string(instance.UID)
}

// sealed is an encoded record.
type sealed struct {
	format             string
	content, signature []byte
}

func (s sealed) sum(key identity.Key, instance *kudo.Instance) []byte {
	return key.Sum("record", []byte(s.format), []byte(instance.UID), s.content)
}

func (s sealed) open(key identity.Key, instance *kudo.Instance) (*Record, error) {
	if !hmac.Equal(s.signature, s.sum(key, instance)) {
		return nil, ErrLost
	}
	return decode(s)
}

// split spreads the record over a head and, if it is large, further parts. These are
// named after the signature, so writing them cannot damage the record they replace.
func (s sealed) split(instance *kudo.Instance) (head *corev1.Secret, parts []*corev1.Secret) {
	for chunk := range slices.Chunk(s.content, partBytes) {
		if head == nil {
			head = newSecret(instance, SecretName(instance), chunk)
			continue
		}
		parts = append(parts, newSecret(instance, s.partName(instance, len(parts)+1), chunk))
	}
	head.Data[formatKey], head.Data[signatureKey] = []byte(s.format), s.signature
	if len(parts) > 0 {
		head.Data[partsKey] = []byte(strconv.Itoa(len(parts)))
	}
	return head, parts
}

func (s sealed) partName(instance *kudo.Instance, n int) string {
	return fmt.Sprintf("%s-%.4x-%d", SecretName(instance), s.signature, n)
}

func newSecret(instance *kudo.Instance, name string, content []byte) *corev1.Secret {
	reference := metav1.NewControllerRef(instance, kudo.InstanceKind)
	reference.BlockOwnerDeletion = ptr.To(false)
	return &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: instance.Namespace, Name: name,
			Labels:          map[string]string{Label: string(instance.UID)},
			OwnerReferences: []metav1.OwnerReference{*reference},
		},
		Type: secretType,
		Data: map[string][]byte{contentKey: content},
	}
}

// getter returns the named Secret of a record, or a NotFound error.
type getter func(name string) (*corev1.Secret, error)

func live(ctx context.Context, secrets corev1client.SecretInterface) getter {
	return func(name string) (*corev1.Secret, error) { return secrets.Get(ctx, name, metav1.GetOptions{}) }
}

// join undoes split.
func join(instance *kudo.Instance, get getter) (sealed, error) {
	head, err := get(SecretName(instance))
	if err != nil {
		return sealed{}, lostIfMissing(err)
	}
	s := sealed{format: string(head.Data[formatKey]), signature: head.Data[signatureKey], content: slices.Clip(head.Data[contentKey])}
	// The signature has not been checked yet. A count, unlike a list, cannot name one part many times.
	count, err := strconv.Atoi(cmp.Or(string(head.Data[partsKey]), "0"))
	if err != nil || count > maxDecodedBytes/partBytes {
		return sealed{}, ErrLost
	}
	for n := range count {
		part, err := get(s.partName(instance, n+1))
		if err != nil {
			return sealed{}, lostIfMissing(err)
		}
		s.content = append(s.content, part.Data[contentKey]...)
	}
	return s, nil
}

func lostIfMissing(err error) error {
	if apierrors.IsNotFound(err) {
		return ErrLost
	}
	return fmt.Errorf("reading the record: %w", err)
}

// Fetch reads an Instance's record without checking its signature, which takes the
// controller's key. It serves the CLI; nothing may be applied on its word alone.
func Fetch(ctx context.Context, secrets corev1client.SecretInterface, instance *kudo.Instance) (*Record, error) {
	s, err := join(instance, live(ctx, secrets))
	if err != nil {
		return nil, err
	}
	return decode(s)
}
