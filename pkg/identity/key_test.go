package identity

import (
	"bytes"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/fake"
	clienttesting "k8s.io/client-go/testing"

	kudo "planwright.dev/planwright/pkg/apis/kudo/v1beta1"
)

var testKey = Key(strings.Repeat("k", keyBytes))

func keySecret(key []byte) *corev1.Secret {
	return &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: "home", Name: KeySecret}, Data: map[string][]byte{keyEntry: key}}
}

func TestLoadKeyMakesOneKey(t *testing.T) {
	client := fake.NewClientset()
	first, firstErr := LoadKey(t.Context(), client, "home")
	second, secondErr := LoadKey(t.Context(), client, "home")
	other, otherErr := LoadKey(t.Context(), client, "elsewhere")
	if firstErr != nil || secondErr != nil || otherErr != nil {
		t.Fatal(firstErr, secondErr, otherErr)
	}
	if len(first) != keyBytes || !bytes.Equal(first, second) || bytes.Equal(first, other) {
		t.Errorf("got keys %x, %x and, elsewhere, %x", first, second, other)
	}
}

func TestLoadKeyLosesARace(t *testing.T) {
	client, missed := fake.NewClientset(keySecret(testKey)), false
	client.PrependReactor("get", "secrets", func(clienttesting.Action) (bool, runtime.Object, error) {
		first := !missed
		missed = true
		return first, nil, apierrors.NewNotFound(corev1.Resource("secrets"), KeySecret)
	})
	if key, err := LoadKey(t.Context(), client, "home"); err != nil || !bytes.Equal(key, testKey) {
		t.Errorf("got %q, %v; want the winner's key", key, err)
	}
}

func TestLoadKeyRefusesAShortKey(t *testing.T) {
	if _, err := LoadKey(t.Context(), fake.NewClientset(keySecret([]byte("short"))), "home"); err == nil || !strings.Contains(err.Error(), "fewer than") {
		t.Errorf("got %v", err)
	}
}

func TestSumKeepsItsPartsApart(t *testing.T) {
	seen := map[string]bool{}
	for _, sum := range [][]byte{
		testKey.Sum("a", []byte("bc")), testKey.Sum("ab", []byte("c")), testKey.Sum("a", []byte("b"), []byte("c")),
		testKey.Sum("a", []byte("bc"), nil), Key("other").Sum("a", []byte("bc")),
	} {
		if seen[string(sum)] {
			t.Errorf("sum %x comes twice", sum)
		}
		seen[string(sum)] = true
	}
}

func TestSignature(t *testing.T) {
	cached := &kudo.Instance{
		ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "db"},
		Spec:       kudo.InstanceSpec{RequestedBy: &kudo.Requester{Name: "alice", Groups: []string{"dev"}}},
	}
	signed := *cached
	testKey.Sign(&signed)
	if cached.Spec.RequestedBy.Signature != "" {
		t.Error("signing a shallow copy changed the original")
	}
	if Key("other").Verify(&signed) {
		t.Error("another key accepts the signature")
	}
	for name, c := range map[string]struct {
		edit  func(*kudo.Instance)
		valid bool
	}{
		"labels and status": {func(i *kudo.Instance) { i.Labels, i.Status.ObservedGeneration = map[string]string{"a": "b"}, 2 }, true},
		"an empty map":      {func(i *kudo.Instance) { i.Spec.Parameters = map[string]string{} }, true},
		"name":              {func(i *kudo.Instance) { i.Name = "other" }, false},
		"namespace":         {func(i *kudo.Instance) { i.Namespace = "other" }, false},
		"user":              {func(i *kudo.Instance) { i.Spec.RequestedBy.Name = "admin" }, false},
		"groups":            {func(i *kudo.Instance) { i.Spec.RequestedBy.Groups = []string{"system:masters"} }, false},
		"no requester":      {func(i *kudo.Instance) { i.Spec.RequestedBy = nil }, false},
		"account":           {func(i *kudo.Instance) { i.Spec.ServiceAccountName = "root" }, false},
		"parameter":         {func(i *kudo.Instance) { i.Spec.Parameters = map[string]string{"A": ""} }, false},
		"digest":            {func(i *kudo.Instance) { i.Spec.OperatorVersionDigest = "x" }, false},
		"approval":          {func(i *kudo.Instance) { i.Spec.PlanExecution.Approvals = []kudo.Approval{{Step: "a/b"}} }, false},
	} {
		edited := signed.DeepCopy()
		if c.edit(edited); testKey.Verify(edited) != c.valid {
			t.Errorf("%s: want valid to be %t", name, c.valid)
		}
	}
}
