package record

import (
	"crypto/rand"
	"errors"
	"maps"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/fake"
	clienttesting "k8s.io/client-go/testing"
	"k8s.io/client-go/tools/cache"

	"planwright.dev/planwright/internal/must"
	kudo "planwright.dev/planwright/pkg/apis/kudo/v1beta1"
	"planwright.dev/planwright/pkg/identity"
	"planwright.dev/planwright/pkg/render"
)

var db = &kudo.Instance{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "db", UID: "db-uid"}}

func newClient() *fake.Clientset {
	// The fake numbers its lists as if its first write had version 2.
	client, revision := fake.NewSimpleClientset(), 1
	client.PrependReactor("*", "secrets", func(action clienttesting.Action) (bool, runtime.Object, error) {
		if write, ok := action.(clienttesting.CreateAction); ok {
			revision++
			write.GetObject().(*corev1.Secret).ResourceVersion = strconv.Itoa(revision)
		}
		return false, nil, nil
	})
	return client
}

// startStore returns a Store that has read what the client holds now.
func startStore(t *testing.T, client *fake.Clientset) *Store {
	store, err := NewStore(client, "", identity.Key("key"), func(cache.ObjectName) {})
	must.Succeed(t, err)
	go store.Run(t.Context())
	cache.WaitFor(t.Context(), "", store.HasSyncedChecker())
	return store
}

func sample(value string) *Record {
	manifest := map[string]any{"kind": "ConfigMap", "count": int64(1) << 60, "data": map[string]any{"value": value}}
	return &Record{Run: &Run{Entry: kudo.Run{UID: "run"}, Plan: &render.Plan{Timeout: time.Minute, Phases: []render.Phase{{
		Steps: []render.Step{{}, {Tasks: []render.Task{{Objects: []render.Object{{Manifest: manifest}}}}}},
	}}}}}
}

func secretCount(t *testing.T, client *fake.Clientset) int {
	secrets, err := client.CoreV1().Secrets("").List(t.Context(), metav1.ListOptions{})
	must.Succeed(t, err)
	return len(secrets.Items)
}

func TestRecordsOfAnySizeComeBackWhole(t *testing.T) {
	var random strings.Builder
	for random.Len() < 3<<20 {
		random.WriteString(rand.Text())
	}
	client := newClient()
	for _, step := range []struct {
		value   string
		secrets int
	}{{"small", 1}, {random.String(), 3}, {"small again", 1}} {
		writer := startStore(t, client)
		must.Succeed(t, writer.Put(t.Context(), db, sample(step.value)))
		for _, reader := range []*Store{writer, startStore(t, client)} {
			got, err := reader.Get(db)
			must.Succeed(t, err)
			if !cmp.Equal(got, sample(step.value)) {
				t.Errorf("a record with %d bytes of content came back changed", len(step.value))
			}
		}
		if got := secretCount(t, client); got != step.secrets {
			t.Errorf("%d bytes of content are in %d Secrets, want %d", len(step.value), got, step.secrets)
		}
	}
}

func TestAnAlteredRecordIsLostAndCanBeWrittenAgain(t *testing.T) {
	forged, err := encode(sample("forged"))
	must.Succeed(t, err)
	for name, alter := range map[string]func(*corev1.Secret){
		"other content":         func(s *corev1.Secret) { s.Data[contentKey] = forged },
		"no signature":          func(s *corev1.Secret) { delete(s.Data, signatureKey) },
		"a foreign part":        func(s *corev1.Secret) { s.Data[partsKey] = []byte("password") },
		"hidden from the cache": func(s *corev1.Secret) { s.Labels = nil },
	} {
		t.Run(name, func(t *testing.T) {
			client := newClient()
			must.Succeed(t, startStore(t, client).Put(t.Context(), db, sample("true")))
			secrets := client.CoreV1().Secrets(db.Namespace)
			head, err := secrets.Get(t.Context(), SecretName(db), metav1.GetOptions{})
			must.Succeed(t, err)
			alter(head)
			_, err = secrets.Update(t.Context(), head, metav1.UpdateOptions{})
			must.Succeed(t, err)

			store := startStore(t, client)
			if _, err := store.Get(db); !errors.Is(err, ErrLost) {
				t.Fatalf("Get returned %v, want ErrLost", err)
			}
			must.Succeed(t, store.Put(t.Context(), db, sample("new")))
			_, err = store.Read(t.Context(), db)
			must.Succeed(t, err)
		})
	}
}

func TestARecordHoldsOnlyForItsInstance(t *testing.T) {
	key, other := identity.Key("key"), db.DeepCopy()
	other.UID = "another"
	content, err := encode(sample("x"))
	must.Succeed(t, err)
	s := sealed{format: format, content: content}
	s.signature = s.sum(key, db)
	if _, err := s.open(key, other); !errors.Is(err, ErrLost) {
		t.Errorf("opening it for another Instance returned %v", err)
	}
	s.format = "2"
	s.signature = s.sum(key, db)
	if _, err := s.open(key, db); err == nil || errors.Is(err, ErrLost) {
		t.Errorf("a newer format must be neither read nor overwritten, but gave %v", err)
	}
}

func TestObjectsAreFoundByID(t *testing.T) {
	r := sample("x")
	for id, want := range map[string]bool{
		TaskID{Run: "run", Step: 1}.Object(0):   true,
		TaskID{Run: "run", Step: 1}.Object(1):   false,
		TaskID{Run: "run", Step: -1}.Object(0):  false,
		TaskID{Run: "other", Step: 1}.Object(0): false,
		"":                                      false,
	} {
		if _, got := r.Object(id); got != want {
			t.Errorf("Object(%q) found %t, want %t", id, got, want)
		}
	}
}

func TestAStoredOnceValueIsNeverReplaced(t *testing.T) {
	secrets, name := newClient().CoreV1().Secrets("shop"), strings.Repeat("n", 253)
	_, err := StoreOnce(t.Context(), secrets, name, map[string]string{"a": "first"})
	must.Succeed(t, err)
	got, err := StoreOnce(t.Context(), secrets, name, map[string]string{"a": "second", "b": "new"})
	must.Succeed(t, err)
	stored, err := FetchOnce(t.Context(), secrets, name)
	must.Succeed(t, err)
	if want := map[string]string{"a": "first", "b": "new"}; !maps.Equal(got, want) || !maps.Equal(stored, want) {
		t.Errorf("got %v and stored %v, want %v", got, stored, want)
	}
	if length := len(OnceSecretName(name)); length > 253 {
		t.Errorf("the Secret's name has %d characters", length)
	}
}
