package wire

import (
	"fmt"
	"math/rand"
	"net/http"
	"net/http/httptest"
	"reflect"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/api/apitesting/fuzzer"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metafuzzer "k8s.io/apimachinery/pkg/apis/meta/fuzzer"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	"planwright.dev/planwright/internal/must"
	kudo "planwright.dev/planwright/pkg/apis/kudo/v1beta1"
	"planwright.dev/planwright/pkg/generated/clientset/versioned"
	"planwright.dev/planwright/pkg/generated/clientset/versioned/scheme"
)

func FuzzUnmarshalAgreesWithKubernetes(f *testing.F) {
	for _, seed := range []string{`{}`, `{"a": [1, -0, 1.0, 1e3, 9223372036854775808, null, true, {}, []], "a\u00e9": "\ud83d\ude00<"}`, `[1]`, `{"a":`, `{"a": 1e999}`} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		var want map[string]any
		wantErr := json.Unmarshal(data, &want)
		got, err := Unmarshal(data)
		if (err != nil) != (wantErr != nil || want == nil) || err == nil && !reflect.DeepEqual(got, want) {
			t.Fatalf("got %#v and %v, want %#v and %v", got, err, want, wantErr)
		}
		if err == nil {
			encoded, err := Marshal(got)
			must.Succeed(t, err)
			_, err = Unmarshal(encoded)
			must.Succeed(t, err)
		}
	})
}

// serve answers a get with the object, and a watch with it and then with an error.
func serve(t *testing.T, object []byte) *rest.Config {
	const status = `{"kind": "Status", "apiVersion": "v1", "status": "Failure", "reason": "Expired", "code": 410}`
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		switch {
		case r.URL.Query().Has("watch"):
			fmt.Fprintf(w, `{"type": "ADDED", "object": %s}`+"\n"+`{"type": "ERROR", "object": %s} {"type": "ADD`, object, status)
		case strings.HasSuffix(r.URL.Path, "/gone"):
			w.WriteHeader(http.StatusGone)
			fmt.Fprint(w, status)
		case strings.HasSuffix(r.URL.Path, "/instances"):
			fmt.Fprintf(w, `{"apiVersion": "kudo.dev/v1beta1", "items": [%s], "kind": "InstanceList"}`, object)
		default:
			_, _ = w.Write(object)
		}
	}))
	t.Cleanup(server.Close)
	return &rest.Config{Host: server.URL, QPS: -1}
}

// answers returns all that a pair of clients makes of a server's answers.
func answers(t *testing.T, typed versioned.Interface, anyKind dynamic.Interface) (all []any) {
	ctx, instances := t.Context(), typed.KudoV1beta1().Instances("shop")
	objects := anyKind.Resource(kudo.SchemeGroupVersion.WithResource("instances")).Namespace("shop")
	keep := func(value any, err error) {
		if err != nil {
			value = apierrors.ReasonForError(err)
		}
		all = append(all, value)
	}
	drain := func(events watch.Interface, err error) {
		must.Succeed(t, err)
		for event := range events.ResultChan() {
			all = append(all, event)
		}
	}
	for _, name := range []string{"db", "gone"} {
		keep(instances.Get(ctx, name, metav1.GetOptions{}))
		keep(objects.Get(ctx, name, metav1.GetOptions{}))
	}
	keep(instances.List(ctx, metav1.ListOptions{}))
	keep(objects.List(ctx, metav1.ListOptions{}))
	drain(instances.Watch(ctx, metav1.ListOptions{}))
	drain(objects.Watch(ctx, metav1.ListOptions{}))
	return all
}

func TestClientsAgreeWithTheStandardOnes(t *testing.T) {
	filler := fuzzer.FuzzerFor(metafuzzer.Funcs, rand.NewSource(1), scheme.Codecs)
	for range 50 {
		var instance kudo.Instance
		filler.Fill(&instance)
		instance.SetGroupVersionKind(kudo.InstanceKind)
		encoded, err := json.Marshal(&instance)
		must.Succeed(t, err)
		config := serve(t, encoded)
		typed, err := NewClientset(config, http.DefaultClient)
		must.Succeed(t, err)
		anyKind, err := NewDynamic(config, http.DefaultClient)
		must.Succeed(t, err)
		want := answers(t, versioned.NewForConfigOrDie(config), dynamic.NewForConfigOrDie(config))
		if diff := cmp.Diff(want, answers(t, typed, anyKind)); diff != "" || len(want) != 10 {
			t.Fatalf("of %d answers (-standard +ours):\n%s", len(want), diff)
		}
	}
}
