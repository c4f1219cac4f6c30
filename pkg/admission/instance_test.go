package admission

import (
	"errors"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	clienttesting "k8s.io/client-go/testing"

	kudo "planwright.dev/planwright/pkg/apis/kudo/v1beta1"
	"planwright.dev/planwright/pkg/catalog"
	"planwright.dev/planwright/pkg/identity"
	"planwright.dev/planwright/pkg/plan"
)

const (
	installedAt = "2027-01-04T12:00:00.000000000Z"
	editedAt    = "2027-01-04T12:01:00.000000000Z"
	runner      = "system:serviceaccount:shop:runner"
)

func newVersion(namespace, name, content string, dependencies ...string) *kudo.OperatorVersion {
	steps := kudo.Plan{Phases: []kudo.Phase{{Name: "main", Steps: []kudo.Step{{Name: "apply", Tasks: []string{"apply"}}}}}}
	v := &kudo.OperatorVersion{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name, UID: types.UID(name + content)},
		Spec: kudo.OperatorVersionSpec{
			Templates:  map[string]string{"t.yaml": content},
			Tasks:      []kudo.Task{{Name: "apply", Kind: kudo.ApplyTask}},
			Parameters: []kudo.Parameter{{Name: "SIZE"}, {Name: "FORMAT", Immutable: new(true), Default: new("2")}},
			Plans:      map[string]kudo.Plan{"deploy": steps, "backup": steps, "cleanup": steps},
		},
	}
	v.Spec.Tasks[0].Spec.Resources = []string{"t.yaml"}
	for _, dependency := range dependencies {
		task := kudo.Task{Name: dependency, Kind: kudo.KudoOperatorTask}
		task.Spec.Package, task.Spec.OperatorVersion = dependency, "1"
		v.Spec.Tasks = append(v.Spec.Tasks, task)
	}
	return v
}

func digestOf(content string) string { return catalog.ContentDigest(&newVersion("", "", content).Spec) }

// store puts versions into the cluster and into the cache, in place of those of the same names.
func (w *webhook) store(versions ...*kudo.OperatorVersion) *webhook {
	for _, v := range versions {
		if err := w.cached.Add(v); err != nil {
			w.t.Fatal(err)
		}
		w.storeUnseen(v)
	}
	return w
}

func (w *webhook) storeUnseen(v *kudo.OperatorVersion) {
	client := w.kudo.KudoV1beta1().OperatorVersions(v.Namespace)
	_ = client.Delete(w.t.Context(), v.Name, metav1.DeleteOptions{}) // it may not exist
	must(client.Create(w.t.Context(), v, metav1.CreateOptions{}))
	w.kudo.ClearActions()
}

func stocked(t testing.TB, rights ...string) *webhook {
	return newWebhook(t, rights...).store(newVersion("shop", "db-1", "one"), newVersion("shop", "db-2", "two"), newVersion("shop", "gap-1", "", "missing"),
		newVersion("library", "db-1", "shared"), newVersion("library", "parent-1", "", "db"))
}

type change = func(*kudo.Instance)

func edited(instance *kudo.Instance, changes ...change) *kudo.Instance {
	instance = instance.DeepCopy()
	for _, c := range changes {
		if c != nil {
			c(instance)
		}
	}
	return instance
}

func manifest(changes ...change) *kudo.Instance {
	return edited(&kudo.Instance{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "db"}}, append([]change{using("", "db-1")}, changes...)...)
}

// installed returns an Instance that admin made a minute ago, and whose first run has ended.
func (w *webhook) installed(changes ...change) *kudo.Instance {
	w.t.Helper()
	instance, response := review(w, instances, "admin", nil, manifest(changes...))
	if !response.Allowed {
		w.t.Fatal(response.Result.Message)
	}
	instance.UID, instance.Generation, instance.Spec.PlanExecution = "uid", 2, kudo.PlanExecution{}
	instance.Status.History = []kudo.Run{{Plan: "deploy", OperatorVersion: instance.Spec.OperatorVersion.Name}}
	testKey.Sign(instance)
	w.clock.SetTime(w.clock.Now().Add(time.Minute))
	return instance
}

func using(namespace, name string) change {
	return func(i *kudo.Instance) {
		i.Spec.OperatorVersion = corev1.ObjectReference{Namespace: namespace, Name: name}
	}
}

func runningAs(account string) change {
	return func(i *kudo.Instance) { i.Spec.ServiceAccountName = account }
}

func annotated(key, value string) change {
	return func(i *kudo.Instance) { metav1.SetMetaDataAnnotation(&i.ObjectMeta, key, value) }
}

func resized(i *kudo.Instance)   { i.Spec.Parameters["SIZE"] = "3" }
func suspended(i *kudo.Instance) { i.Spec.Suspend = true }
func backedUp(i *kudo.Instance)  { i.Spec.PlanExecution.PlanName = "backup" }

func forged(i *kudo.Instance) {
	i.Spec.RequestedBy, i.Spec.OperatorVersionDigest = &kudo.Requester{Name: "root", Groups: []string{"system:masters"}}, "forged"
	i.Annotations = plan.Marks{Timestamp: "2099-01-01T00:00:00Z", Hash: "forged", Origin: "forged/line"}.Annotations()
}

// outcome is what admission owns in a stored Instance.
type outcome struct{ Plan, Requester, Digest, Timestamp, Origin string }

func expectStored(t *testing.T, stored *kudo.Instance, want outcome) {
	t.Helper()
	marks := plan.MarksOf(stored)
	got := outcome{stored.Spec.PlanExecution.PlanName, stored.Spec.RequestedBy.Name, stored.Spec.OperatorVersionDigest, marks.Timestamp, marks.Origin}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
	if !testKey.Verify(stored) || marks.Hash != plan.MutationHash(stored) {
		t.Errorf("the signature or the hash does not fit %+v", stored)
	}
}

func TestAdmitCreate(t *testing.T) {
	byAlice := outcome{"deploy", "alice", digestOf("one"), installedAt, ""}
	copied := func(i *kudo.Instance) {
		i.Spec.ServiceAccountName, i.Annotations = "runner", plan.Marks{Timestamp: "2020-01-01T00:00:00Z", Origin: "hub/line"}.Annotations()
	}
	for _, c := range []struct {
		name, user string
		edit       change
		rights     []string
		want       outcome
		code       int32
		refusal    string
	}{
		{name: "plain", user: "alice", want: byAlice},
		{name: "forged", user: "alice", edit: forged, want: byAlice},
		{name: "a generated name", user: "alice", edit: func(i *kudo.Instance) { i.Name, i.GenerateName = "", strings.Repeat("a", 80) }, want: byAlice},
		{name: "an account", user: "alice", edit: runningAs("runner"), rights: []string{"impersonate shop/runner"}, want: byAlice},
		{name: "an account without the right", user: "alice", edit: runningAs("runner"), code: http.StatusForbidden, refusal: "impersonate"},
		{name: "an account that names itself", user: runner, edit: runningAs("runner"), want: outcome{"deploy", runner, digestOf("one"), installedAt, ""}},
		{name: "an account with a namespace", user: "admin", edit: runningAs("kube-system:default"), code: http.StatusUnprocessableEntity, refusal: "name alone"},
		{name: "another namespace", user: "alice", edit: using("library", "db-1"), rights: []string{"get library/db-1"}, want: outcome{"deploy", "alice", digestOf("shared"), installedAt, ""}},
		{name: "another namespace without the right", user: "alice", edit: using("library", "db-1"), code: http.StatusForbidden, refusal: "get operatorversions"},
		{name: "absence there is not revealed", user: "alice", edit: using("library", "none"), code: http.StatusForbidden, refusal: "get operatorversions"},
		{name: "a dependency there needs the right too", user: "alice", edit: using("library", "parent-1"), rights: []string{"get library/parent-1"}, code: http.StatusForbidden, refusal: `"db-1"`},
		{name: "a missing version", user: "alice", edit: using("", "none"), code: http.StatusUnprocessableEntity, refusal: "does not exist"},
		{name: "a missing dependency", user: "alice", edit: using("", "gap-1"), code: http.StatusUnprocessableEntity, refusal: "missing-1"},
		{name: "the expected digest", user: "alice", edit: annotated(kudo.ExpectedDigestAnnotation, digestOf("one")), want: byAlice},
		{name: "another digest is expected", user: "alice", edit: annotated(kudo.ExpectedDigestAnnotation, digestOf("two")), code: http.StatusUnprocessableEntity, refusal: "does not have the content"},
		{name: "by the bookkeeper", user: identity.Bookkeeper, code: http.StatusForbidden, refusal: "own rights"},
		{name: "a copy", user: identity.Replicator, edit: copied, want: outcome{"deploy", runner, digestOf("one"), "2020-01-01T00:00:00Z", "hub/line"}},
		{name: "a copy by anybody else", user: "admin", edit: copied, want: outcome{"deploy", "admin", digestOf("one"), installedAt, ""}},
		{name: "a copy without a timestamp", user: identity.Replicator, edit: runningAs("runner"), code: http.StatusUnprocessableEntity, refusal: "mutation-timestamp"},
		{name: "a copy without an account", user: identity.Replicator, code: http.StatusUnprocessableEntity, refusal: "need an identity"},
	} {
		t.Run(c.name, func(t *testing.T) {
			stored, response := review(stocked(t, c.rights...), instances, c.user, nil, manifest(c.edit))
			if expectAnswer(t, response, c.code, c.refusal); stored == nil {
				return
			}
			expectStored(t, stored, c.want)
			if !slices.Equal(stored.Finalizers, []string{kudo.CleanupFinalizer}) || stored.Spec.Parameters["FORMAT"] != "2" || stored.Name == "" || len(stored.Name) > 63 {
				t.Errorf("got %+v, want a name, the cleanup finalizer and the immutable default", stored)
			}
		})
	}
}

func TestAdmitUpdate(t *testing.T) {
	one := digestOf("one")
	unchanged := outcome{"", "admin", one, installedAt, ""}
	swap := func(w *webhook) { w.store(newVersion("shop", "db-1", "swapped")) }
	for _, c := range []struct {
		name string
		// created goes through admission, and unseen is written behind its back.
		created, unseen, edit change
		meanwhile             func(*webhook)
		rights                []string
		want                  outcome
		code                  int32
		refusal, warning      string
	}{
		{name: "a value", edit: resized, want: outcome{"deploy", "alice", one, editedAt, ""}},
		{name: "a trigger", edit: backedUp, want: outcome{"backup", "alice", one, installedAt, ""}},
		{name: "an upgrade", edit: using("", "db-2"), want: outcome{"deploy", "alice", digestOf("two"), editedAt, ""}},
		{name: "suspending keeps the requester", edit: suspended, want: unchanged},
		{name: "adopting does not", edit: func(i *kudo.Instance) { i.Spec.Adopt = true }, want: outcome{"", "alice", one, installedAt, ""}},
		{name: "nor does dropping the account", created: runningAs("runner"), edit: runningAs(""), want: outcome{"", "alice", one, installedAt, ""}},
		{name: "forged fields", edit: forged, want: unchanged},
		{name: "forged marks alone", edit: annotated(kudo.OriginAnnotation, "forged/line"), want: unchanged},
		{name: "a replace that omits admission's fields", created: runningAs("runner"), want: unchanged,
			edit: func(i *kudo.Instance) { i.Spec, i.Annotations = manifest(runningAs("runner")).Spec, nil }},
		{name: "any edit needs the right to the account", created: runningAs("runner"), edit: suspended, code: http.StatusForbidden, refusal: "impersonate"},
		{name: "a run needs the right to the version", created: using("library", "db-1"), edit: backedUp, code: http.StatusForbidden, refusal: "get operatorversions"},
		{name: "a run is in the way", unseen: func(i *kudo.Instance) {
			i.Spec.PlanExecution = kudo.PlanExecution{PlanName: "backup", UID: "run"}
			testKey.Sign(i)
		},
			edit: resized, code: http.StatusConflict, refusal: "plan cancel"},
		{name: "a swapped version keeps its pin", meanwhile: swap, edit: backedUp, want: outcome{"backup", "alice", one, installedAt, ""}, warning: "has changed since"},
		{name: "a value that a swapped version lets in without a run", edit: resized, want: outcome{"", "alice", one, editedAt, ""}, meanwhile: func(w *webhook) {
			v := newVersion("shop", "db-1", "swapped")
			v.Spec.Parameters[0] = kudo.Parameter{Name: "SIZE", Immutable: new(true), Default: new("3")}
			w.store(v)
		}},
		{name: "the pin cannot be moved to it", meanwhile: swap, edit: func(i *kudo.Instance) { i.Spec.OperatorVersionDigest = digestOf("swapped") }, want: unchanged},
		{name: "an upgrade overtakes the cache", meanwhile: func(w *webhook) { w.storeUnseen(newVersion("shop", "db-3", "three")) },
			edit: using("", "db-3"), want: outcome{"deploy", "alice", digestOf("three"), editedAt, ""}},
		{name: "a digest overtakes the cache", meanwhile: func(w *webhook) { w.storeUnseen(newVersion("shop", "db-2", "new")) },
			edit: func(i *kudo.Instance) { using("", "db-2")(i); i.Spec.OperatorVersionDigest = digestOf("new") }, want: outcome{"deploy", "alice", digestOf("new"), editedAt, ""}},
		{name: "an unsigned requester is not kept", unseen: func(i *kudo.Instance) { i.Spec.RequestedBy.Name = "root" }, edit: suspended, want: outcome{"", "alice", one, installedAt, ""}},
		{name: "an unsigned value runs as the editor", unseen: resized, edit: suspended, want: outcome{"deploy", "alice", one, editedAt, ""}, warning: "no webhook"},
		{name: "an unsigned account is checked", unseen: runningAs("root"), edit: suspended, code: http.StatusForbidden, refusal: "impersonate"},
		{name: "an unsigned digest is pinned anew", unseen: func(i *kudo.Instance) { i.Spec.OperatorVersionDigest = "forged" }, edit: suspended, want: outcome{"", "alice", one, installedAt, ""}},
		{name: "the API server fails", edit: using("", "db-3"), code: http.StatusInternalServerError, refusal: "try again", meanwhile: func(w *webhook) {
			w.kudo.PrependReactor("get", "*", func(clienttesting.Action) (bool, runtime.Object, error) { return true, nil, errors.New("outage") })
		}},
	} {
		t.Run(c.name, func(t *testing.T) {
			w := stocked(t, c.rights...)
			old := edited(w.installed(c.created), c.unseen)
			if c.meanwhile != nil {
				c.meanwhile(w)
			}
			stored, response := review(w, instances, "alice", old, edited(old, c.edit))
			if expectAnswer(t, response, c.code, c.refusal); stored == nil {
				return
			}
			expectStored(t, stored, c.want)
			if warnings := strings.Join(response.Warnings, "\n"); !strings.Contains(warnings, c.warning) || c.warning == "" && warnings != "" {
				t.Errorf("warnings are %q, want %q", warnings, c.warning)
			}
			again, _ := review(w, instances, "alice", old, stored)
			if diff := cmp.Diff(stored, again); diff != "" {
				t.Errorf("called again on its own answer (-first +second):\n%s", diff)
			}
		})
	}
}

func TestMetadataEditSignsNothing(t *testing.T) {
	w := stocked(t)
	old := edited(w.installed(), resized)
	stored, _ := review(w, instances, "admin", old, edited(old, annotated(kudo.MutationHashAnnotation, plan.MutationHash(old))))
	if testKey.Verify(stored) || plan.MarksOf(stored) != plan.MarksOf(old) {
		t.Errorf("a spec that admission never saw was vouched for: %+v", stored)
	}
}

func TestOutdatedUpdateIsLeftToTheServer(t *testing.T) {
	w := stocked(t)
	old := edited(w.installed(), func(i *kudo.Instance) { i.ResourceVersion = "10" })
	// The API server reads all but the first as the current version, or fills that in.
	for version, code := range map[string]int32{"9": 0, "10": http.StatusUnprocessableEntity, "010": http.StatusUnprocessableEntity, "": http.StatusUnprocessableEntity} {
		stored, response := review(w, instances, "alice", old, edited(old, using("", "none"), func(i *kudo.Instance) { i.ResourceVersion = version }))
		if expectAnswer(t, response, code, "does not exist"); stored != nil && testKey.Verify(stored) {
			t.Errorf("an outdated update was signed: %+v", stored)
		}
	}
}

func TestUsualEditsAskNothing(t *testing.T) {
	w := stocked(t)
	old := w.installed()
	for _, c := range []change{resized, backedUp, suspended, using("", "db-2")} {
		_, response := review(w, instances, "alice", old, edited(old, c))
		expectAnswer(t, response, 0, "")
	}
	if requests := append(w.kudo.Actions(), w.kube.Actions()...); len(requests) > 0 {
		t.Errorf("admission asked the API server: %v", requests)
	}
}

func BenchmarkAdmitUpdate(b *testing.B) {
	w := stocked(b)
	old := w.installed()
	body := encodeReview("alice", old, edited(old, resized))
	b.ReportAllocs()
	for b.Loop() {
		if answer := w.post(instances, body).Body.String(); !strings.Contains(answer, `"allowed":true`) {
			b.Fatal(answer)
		}
	}
}
