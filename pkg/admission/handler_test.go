package admission

import (
	"bytes"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	admissionv1 "k8s.io/api/admission/v1"
	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	kubefake "k8s.io/client-go/kubernetes/fake"
	clienttesting "k8s.io/client-go/testing"
	"k8s.io/client-go/tools/cache"
	testingclock "k8s.io/utils/clock/testing"

	kudo "planwright.dev/planwright/pkg/apis/kudo/v1beta1"
	planwright "planwright.dev/planwright/pkg/apis/planwright/v1alpha1"
	"planwright.dev/planwright/pkg/catalog"
	"planwright.dev/planwright/pkg/generated/clientset/versioned/fake"
	listers "planwright.dev/planwright/pkg/generated/listers/kudo/v1beta1"
	"planwright.dev/planwright/pkg/identity"
)

var testKey = identity.Key("a key for tests")

// webhook is the handler on fakes. admin may do anything, and any other user what rights lists.
type webhook struct {
	http.Handler
	t      testing.TB
	cached cache.Indexer
	kudo   *fake.Clientset
	kube   *kubefake.Clientset
	clock  *testingclock.FakePassiveClock
}

func newWebhook(t testing.TB, rights ...string) *webhook {
	w := &webhook{
		t: t, cached: cache.NewIndexer(cache.MetaNamespaceKeyFunc, nil), kudo: fake.NewSimpleClientset(), kube: kubefake.NewClientset(),
		clock: testingclock.NewFakePassiveClock(time.Date(2027, 1, 4, 12, 0, 0, 0, time.UTC)),
	}
	w.kube.PrependReactor("create", "subjectaccessreviews", func(action clienttesting.Action) (bool, runtime.Object, error) {
		review := action.(clienttesting.CreateAction).GetObject().(*authorizationv1.SubjectAccessReview)
		about := review.Spec.ResourceAttributes
		review.Status.Allowed = review.Spec.User == "admin" || slices.Contains(rights, about.Verb+" "+about.Namespace+"/"+about.Name)
		return true, review, nil
	})
	versions := catalog.New(listers.NewOperatorVersionLister(w.cached), w.kudo)
	w.Handler = NewHandler(Config{Catalog: versions, Key: testKey, Reviewer: identity.NewReviewer(w.kube), Clock: w.clock})
	return w
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func encodeReview(user string, old, submitted any) []byte {
	return must(json.Marshal(&admissionv1.AdmissionReview{Request: &admissionv1.AdmissionRequest{
		UID: "review", Namespace: "shop", UserInfo: authenticationv1.UserInfo{Username: user},
		Object:    runtime.RawExtension{Raw: must(json.Marshal(submitted))},
		OldObject: runtime.RawExtension{Raw: must(json.Marshal(old))},
	}}))
}

func (w *webhook) post(resource string, body []byte) *httptest.ResponseRecorder {
	recorder := httptest.NewRecorder()
	w.ServeHTTP(recorder, httptest.NewRequestWithContext(w.t.Context(), http.MethodPost, "/"+resource, bytes.NewReader(body)))
	return recorder
}

// review returns the object as the API server would store it, or nil if it is refused.
func review[T any](w *webhook, resource, user string, old, submitted *T) (*T, *admissionv1.AdmissionResponse) {
	w.t.Helper()
	var answer admissionv1.AdmissionReview
	body := w.post(resource, encodeReview(user, old, submitted)).Body.Bytes()
	if err := json.Unmarshal(body, &answer); err != nil || answer.Response.UID != "review" {
		w.t.Fatalf("the answer is %s", body)
	}
	if !answer.Response.Allowed {
		return nil, answer.Response
	}
	stored := must(json.Marshal(submitted))
	if answer.Response.Patch != nil {
		stored = must(must(jsonpatch.DecodePatch(answer.Response.Patch)).Apply(stored))
	}
	result := new(T)
	if err := json.Unmarshal(stored, result); err != nil {
		w.t.Fatal(err)
	}
	return result, answer.Response
}

// expectAnswer checks for a refusal with the code and the text, or with no code, for acceptance.
func expectAnswer(t *testing.T, response *admissionv1.AdmissionResponse, code int32, text string) {
	t.Helper()
	if got := response.Result; response.Allowed != (code == 0) || code != 0 && (got.Code != code || !strings.Contains(got.Message, text)) {
		t.Fatalf("got %+v, want code %d with %q", got, code, text)
	}
}

func TestHandlerRefusesWhatIsNoReview(t *testing.T) {
	for _, body := range []string{"", "{", "{}", `{"request": {"uid": "1"}}`, strings.Repeat(" ", maxReviewBytes+1)} {
		if got := newWebhook(t).post(instances, []byte(body)).Code; got != http.StatusBadRequest {
			t.Errorf("%.20q: got %d", body, got)
		}
	}
}

func TestHandlerExplainsAnUnquotedValue(t *testing.T) {
	submitted := json.RawMessage(`{"metadata": {"name": "db"}, "spec": {"parameters": {"PIN": 987654}}}`)
	_, response := review(newWebhook(t), instances, "alice", nil, &submitted)
	expectAnswer(t, response, http.StatusUnprocessableEntity, "spec.parameters takes only strings")
	if strings.Contains(response.Result.Message, "987654") {
		t.Errorf("the value is quoted: %s", response.Result.Message)
	}
}

func TestAdmitVersion(t *testing.T) {
	broken := func(v *kudo.OperatorVersion) { v.Spec.Templates["t.yaml"] = "a\n{{ if }}" }
	for _, c := range []struct {
		name         string
		stored, edit func(*kudo.OperatorVersion)
		refusal      string
	}{
		{name: "sound", edit: func(*kudo.OperatorVersion) {}},
		{name: "a template does not parse", edit: broken, refusal: "t.yaml"},
		{name: "an unknown kind", edit: func(v *kudo.OperatorVersion) { v.Spec.Tasks[0].Kind = "Shell" }, refusal: "Shell"},
		{name: "a dangling task", edit: func(v *kudo.OperatorVersion) { v.Spec.Tasks = nil }, refusal: "package verify"},
		{name: "another spec", stored: func(*kudo.OperatorVersion) {}, edit: func(v *kudo.OperatorVersion) { v.Spec.Templates["t.yaml"] = "b" }, refusal: "immutable"},
		{name: "a label on a broken one", stored: broken, edit: func(v *kudo.OperatorVersion) { broken(v); v.Labels = map[string]string{"a": "b"} }},
	} {
		t.Run(c.name, func(t *testing.T) {
			var old *kudo.OperatorVersion
			if c.stored != nil {
				old = newVersion("shop", "db-1", "a")
				c.stored(old)
			}
			submitted := newVersion("shop", "db-1", "a")
			c.edit(submitted)
			_, response := review(newWebhook(t), operatorVersions, "alice", old, submitted)
			expectAnswer(t, response, invalidIf(c.refusal), c.refusal)
		})
	}
}

func invalidIf(refusal string) int32 {
	if refusal == "" {
		return 0
	}
	return http.StatusUnprocessableEntity
}

func TestAdmitProfile(t *testing.T) {
	profile := func(version, osVersion string) *planwright.OperatingSystemProfile {
		return &planwright.OperatingSystemProfile{Spec: planwright.OperatingSystemProfileSpec{Version: version, OSName: "ubuntu", OSVersion: osVersion}}
	}
	for name, c := range map[string]struct {
		old, submitted *planwright.OperatingSystemProfile
		refusal        string
	}{
		"create":           {nil, profile("v1.0.0", "24"), ""},
		"no semver":        {nil, profile("1", "24"), "semantic version"},
		"a higher version": {profile("v1.0.0", "24"), profile("v1.0.1", "26"), ""},
		"the same version": {profile("v1.0.0", "24"), profile("v1.0.0", "26"), "higher than v1.0.0"},
		"a lower version":  {profile("v1.0.0", "24"), profile("v0.9.0", "24"), "higher than v1.0.0"},
	} {
		t.Run(name, func(t *testing.T) {
			_, response := review(newWebhook(t), profiles, "admin", c.old, c.submitted)
			expectAnswer(t, response, invalidIf(c.refusal), c.refusal)
		})
	}
}

func TestAdmitSource(t *testing.T) {
	type spec = planwright.ReplicationSourceSpec
	for name, c := range map[string]struct {
		edit    func(*spec)
		code    int32
		refusal string
	}{
		"within the author's rights": {func(*spec) {}, 0, ""},
		"another Secret":             {func(s *spec) { s.KubeconfigSecretRef.Name = "other" }, http.StatusForbidden, "get secrets"},
		"another namespace":          {func(s *spec) { s.Namespaces = []string{"shop", "bank"} }, http.StatusForbidden, `namespace "bank"`},
		"all namespaces":             {func(s *spec) { s.Namespaces = nil }, http.StatusForbidden, "every namespace"},
		"a pattern":                  {func(s *spec) { s.Namespaces = []string{"*"} }, http.StatusUnprocessableEntity, "exact names"},
		"no Secret":                  {func(s *spec) { s.KubeconfigSecretRef.Name = "" }, http.StatusUnprocessableEntity, "does not name a Secret"},
		"a bad selector": {func(s *spec) { s.Selector = &metav1.LabelSelector{MatchLabels: map[string]string{"a b": ""}} },
			http.StatusUnprocessableEntity, "spec.selector"},
	} {
		t.Run(name, func(t *testing.T) {
			source := &planwright.ReplicationSource{Spec: spec{
				KubeconfigSecretRef: planwright.SecretKeyReference{Namespace: "shop", Name: "hub"}, Namespaces: []string{"shop"}, ServiceAccountName: "runner",
			}}
			c.edit(&source.Spec)
			_, response := review(newWebhook(t, "get shop/hub", "impersonate shop/runner"), replicationSources, "alice", nil, source)
			expectAnswer(t, response, c.code, c.refusal)
		})
	}
}
