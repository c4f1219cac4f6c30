package replication

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	kubefake "k8s.io/client-go/kubernetes/fake"
	clienttesting "k8s.io/client-go/testing"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/record"
	testingclock "k8s.io/utils/clock/testing"

	kudo "planwright.dev/planwright/pkg/apis/kudo/v1beta1"
	planwright "planwright.dev/planwright/pkg/apis/planwright/v1alpha1"
	"planwright.dev/planwright/pkg/catalog"
	"planwright.dev/planwright/pkg/generated/clientset/versioned/fake"
	"planwright.dev/planwright/pkg/generated/informers/externalversions"
	"planwright.dev/planwright/pkg/plan"
	"planwright.dev/planwright/pkg/workqueue"
)

var dbName = cache.NewObjectName("shop", "db")

// fixture is a connected subscription named hub, on fakes. Its informers never run: tests fill their stores.
type fixture struct {
	*session
	here, there         *fake.Clientset
	kubeHere, kubeThere *kubefake.Clientset
	clock               *testingclock.FakeClock
	events              *record.FakeRecorder
}

func newFixture(t *testing.T, edit func(*planwright.ReplicationSourceSpec)) *fixture {
	f := &fixture{
		here: fake.NewSimpleClientset(newVersion("db")), there: fake.NewSimpleClientset(),
		kubeHere: kubefake.NewSimpleClientset(), kubeThere: kubefake.NewSimpleClientset(),
		clock: testingclock.NewFakeClock(epoch.Add(time.Minute)), events: record.NewFakeRecorder(10),
	}
	f.serveInstances("create")
	c := must(New(Config{
		Kube: f.kubeHere, Kudo: f.here, Replicator: f.here, Informers: externalversions.NewSharedInformerFactory(f.here, 0),
		Catalog: catalog.Live(f.here), Recorder: f.events, Clock: f.clock,
	}))
	source := &planwright.ReplicationSource{ObjectMeta: metav1.ObjectMeta{Name: "hub", Generation: 1}, Spec: planwright.ReplicationSourceSpec{ServiceAccountName: "runner"}}
	if edit != nil {
		edit(&source.Spec)
	}
	check(errors.Join(c.sources.Add(source), f.here.Tracker().Add(source)))
	s := &subscription{Controller: c, terms: must(termsOf(source)), source: source}
	f.session = newSession(s, remote{kube: f.kubeThere, kudo: f.there})
	f.queue = workqueue.New("test", f.sync)
	s.state.Store(&state{session: f.session})
	c.subscriptions[source.Name] = s
	t.Cleanup(func() {
		for _, queue := range []*workqueue.Queue{f.queue, c.queue, c.ledger.queue} {
			queue.Run(t.Context(), 0) // The context has ended, so this shuts it down.
		}
	})
	return f
}

func (f *fixture) serveInstances(verbs ...string) {
	f.kubeThere.Resources = []*metav1.APIResourceList{{GroupVersion: kudo.SchemeGroupVersion.String(), APIResources: []metav1.APIResource{{Name: "instances", Verbs: verbs}}}}
}

// copyOf returns what a subscription makes of an Instance.
func copyOf(source *kudo.Instance, via string, changes ...change) *kudo.Instance {
	w := &world{terms: &terms{name: via, ReplicationSourceSpec: planwright.ReplicationSourceSpec{ServiceAccountName: "runner"}}, source: source}
	copied := w.arrive().instance
	w.withContent(copied, &newVersion("db").Spec)
	copied.UID = "copy"
	annotated(kudo.MutationHashAnnotation, plan.MutationHash(copied))(copied)
	return edited(copied, changes...)
}

func (f *fixture) seed(source, local *kudo.Instance) {
	if source != nil {
		f.view.putInstance(watch.Added, source.DeepCopy(), epoch)
	}
	if local != nil {
		check(errors.Join(f.instances.Add(local), f.here.Tracker().Add(local)))
		f.ledger.observe(nil, local)
	}
}

// writes describes each write, an Instance by all that replication has a say in.
func (f *fixture) writes() []string {
	var writes []string
	for _, action := range f.here.Actions() {
		switch action := action.(type) {
		case clienttesting.DeleteActionImpl:
			writes = append(writes, "delete "+string(*action.DeleteOptions.Preconditions.UID))
		case clienttesting.CreateAction: // or an update
			what := action.GetResource().Resource + "/" + action.GetObject().(metav1.Object).GetName()
			if instance, ok := action.GetObject().(*kudo.Instance); ok {
				what = describe(instance)
			}
			writes = append(writes, action.GetVerb()+" "+what)
		}
	}
	return writes
}

func describe(instance *kudo.Instance) string {
	words := []string{"at=" + timeOf(instance).Sub(epoch).String(), "origin=" + plan.MarksOf(instance).Origin, "as=" + instance.Spec.ServiceAccountName}
	for _, entries := range []map[string]string{instance.Spec.Parameters, instance.Labels, instance.Annotations} {
		for _, key := range slices.Sorted(maps.Keys(entries)) {
			if !slices.Contains(localAnnotations[:4], key) {
				words = append(words, key+"="+entries[key])
			}
		}
	}
	if spec := instance.Spec; len(instance.Finalizers)+len(instance.OwnerReferences)+len(instance.Status.History) > 0 || spec.PlanExecution.PlanName != "" || spec.Suspend || spec.Adopt || spec.OperatorVersion.Kind != "" {
		words = append(words, "with-local-state")
	}
	return strings.Join(words, " ")
}

func deleting(spec *planwright.ReplicationSourceSpec) { spec.OnSourceDelete = planwright.DeleteCopy }

func selecting(spec *planwright.ReplicationSourceSpec) {
	spec.Selector = &metav1.LabelSelector{MatchLabels: map[string]string{"tier": "db"}}
}

// listedThere puts an entry into the source's ledger.
func listedThere(key, entry string) func(*fixture) {
	return func(f *fixture) {
		f.view.putShard(watch.Added, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: shardOf(key)}, Data: map[string]string{key: entry}})
	}
}

func witnessed(ago time.Duration) func(*fixture) {
	return func(f *fixture) { f.view.putInstance(watch.Deleted, original("one"), f.clock.Now().Add(-ago)) }
}

func deletedHere(f *fixture) { f.ledger.observe(original("one"), nil) }

func failing(err error) func(*fixture) {
	return func(f *fixture) {
		f.here.PrependReactor("*", "instances", func(clienttesting.Action) (bool, runtime.Object, error) { return true, nil, err })
	}
}

func refusing(code int32) func(*fixture) {
	return failing(&apierrors.StatusError{ErrStatus: metav1.Status{Code: code, Message: `admission webhook "w" denied the request: no`}})
}

func stockedThere(objects ...runtime.Object) func(*fixture) {
	return func(f *fixture) {
		for _, obj := range objects {
			check(f.there.Tracker().Add(obj))
		}
	}
}

type syncCase struct {
	name          string
	spec          func(*planwright.ReplicationSourceSpec)
	source, local *kudo.Instance
	given         []func(*fixture)

	writes      []string
	held, event string
	// retried is true if the sync must fail, so that it is tried again without an event.
	retried bool
}

func given(steps ...func(*fixture)) []func(*fixture) { return steps }

func checkSyncs(t *testing.T, cases []syncCase) {
	t.Helper()
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			f, cached := newFixture(t, c.spec), c.local.DeepCopy()
			f.seed(c.source, cached)
			for _, step := range c.given {
				step(f)
			}
			if err := f.sync(t.Context(), dbName); (err != nil) != c.retried {
				t.Errorf("sync returned %v", err)
			}
			if diff := cmp.Diff(c.writes, f.writes()); diff != "" {
				t.Errorf("writes (-want +got):\n%s", diff)
			}
			if diff := cmp.Diff(c.local, cached); diff != "" {
				t.Errorf("the cache was modified:\n%s", diff)
			}
			var held, event string
			for _, instance := range f.report().held {
				held = instance.Reason
			}
			if len(f.events.Events) > 0 {
				event = strings.Fields(<-f.events.Events)[1]
			}
			if held != c.held || event != c.event {
				t.Errorf("held back for %q with Event %q, want %q and %q", held, event, c.held, c.event)
			}
			for _, action := range append(f.there.Actions(), f.kubeThere.Actions()...) {
				if action.GetVerb() != "get" {
					t.Errorf("the source got %v", action)
				}
			}
		})
	}
}

const created = "create at=0s origin=hub/one as=runner"

func TestSyncCreates(t *testing.T) {
	one := original("one")
	parent, leaf := newVersion("app", "cache"), newVersion("cache")
	app := original("one", using(parent), at(0), func(i *kudo.Instance) {
		i.Spec.OperatorVersionDigest = must(catalog.Live(fake.NewSimpleClientset(parent, leaf)).Resolve(t.Context(), i.VersionRef(), "")).Digest
	})
	checkSyncs(t, []syncCase{
		{name: "nothing anywhere"},
		{name: "only what was declared", writes: []string{created + " X=1 tier=db team=a"},
			source: original("one", set("X", "1"), at(0), labelled("tier", "db"), annotated("team", "a"), annotated(corev1.LastAppliedConfigAnnotation, "{}"), func(i *kudo.Instance) {
				i.Finalizers, i.OwnerReferences, i.Status.History = []string{"f"}, []metav1.OwnerReference{{Kind: "App"}}, []kudo.Run{{}}
				i.Spec.PlanExecution.PlanName, i.Spec.ServiceAccountName, i.Spec.Suspend, i.Spec.Adopt = "restore", "root", true, true
			})},
		{name: "a copy of a copy", source: copyOf(one, "far"), writes: []string{created}},
		{name: "with its versions, leaves first", source: app,
			given:  given(stockedThere(parent, leaf, &kudo.Operator{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "app"}})),
			writes: []string{"create operatorversions/cache-1", "create operators/app", "create operatorversions/app-1", created}},
		{name: "a dependency is gone from the source", source: app, given: given(stockedThere(parent)), held: reasonVersionMissing, retried: true},
		{name: "a dependency was swapped there", source: app, given: given(stockedThere(parent, newVersion("cache", "db"), newVersion("db"))), held: reasonVersionMissing, retried: true},
		{name: "a version outside the namespaces", spec: func(s *planwright.ReplicationSourceSpec) { s.Namespaces = []string{"shop"} }, held: reasonVersionMissing, retried: true,
			source: original("one", func(i *kudo.Instance) { i.Spec.OperatorVersion.Namespace = "bank" }, at(0)),
			given:  given(stockedThere(&kudo.OperatorVersion{ObjectMeta: metav1.ObjectMeta{Namespace: "bank", Name: "db-1"}, Spec: newVersion("db").Spec}))},
		{name: "other content here", source: original("one", using(newVersion("db", "cache"))), held: reasonVersionConflict, retried: true},
		{name: "not selected", spec: selecting, source: one},
		{name: "another namespace", spec: func(s *planwright.ReplicationSourceSpec) { s.Namespaces = []string{"bank"} }, source: one},
		{name: "a child", source: original("one", func(i *kudo.Instance) {
			i.OwnerReferences = []metav1.OwnerReference{{APIVersion: "kudo.dev/v1beta1", Kind: "Instance"}}
		})},
		{name: "terminating", source: original("one", terminating)},
		{name: "not admitted", source: original("one", set("X", "unstamped")), held: reasonNotAdmitted},
		{name: "no namespace", source: one, given: given(failing(apierrors.NewNotFound(corev1.Resource("namespaces"), "shop"))), writes: []string{created}, held: reasonNamespaceMissing, retried: true},
		{name: "refused", source: one, given: given(refusing(422)), writes: []string{created}, held: reasonRefused, retried: true},
		{name: "an outage", source: one, given: given(failing(errors.New("outage"))), writes: []string{created}, held: reasonError, retried: true},
		{name: "another source was quicker", source: one, given: given(failing(apierrors.NewAlreadyExists(kudo.Resource("instances"), "db"))), writes: []string{created}},
		{name: "the cache lags our write", source: one, given: given(func(f *fixture) { f.instances.Bookmark("9"); f.written[dbName] = "10" })},
		{name: "a local namesake", source: original("one", at(9)), local: original("local"), held: reasonConflict},
		{name: "another source's namesake", source: one, local: copyOf(original("two"), "other"), held: reasonConflict},
		{name: "a namesake on its way out", source: one, local: original("local", terminating), held: reasonDeleting},
	})
}

func TestSyncUpdates(t *testing.T) {
	one := original("one")
	copied, newer := copyOf(one, "hub"), original("one", set("X", "1"), at(5))
	const updated = "update at=5s origin=hub/one as=runner X=1"
	winner, loser := original("one", set("X", "a"), at(5)), original("one", set("X", "b"), at(5))
	if plan.MutationHash(winner) < plan.MutationHash(loser) {
		winner, loser = loser, winner
	}
	three := original("one", set("PLAIN", "1"), set("X", "1"), set("Y", "1"), at(5))
	two := original("one", set("PLAIN", "1"), set("X", "1"), at(5))
	checkSyncs(t, []syncCase{
		{name: "in step", source: one, local: copied},
		{name: "a triggered plan stays there", source: original("one", func(i *kudo.Instance) { i.Spec.PlanExecution.PlanName = "x" }), local: copied},
		{name: "newer there", source: newer, local: copied, writes: []string{updated}},
		{name: "newer here", source: newer, local: copyOf(one, "hub", set("X", "2"), at(6))},
		{name: "a local edit loses", source: newer, local: copyOf(one, "hub", set("X", "2"), at(4)), writes: []string{updated}, event: eventEditOverwritten},
		{name: "an original follows its copy", source: copyOf(one, "peer", set("X", "1"), at(5)), writes: []string{"update at=5s origin= as=runner X=1"},
			local: original("one", func(i *kudo.Instance) { i.Spec.ServiceAccountName = "root" })},
		{name: "a tie is lost", source: winner, local: loser, writes: []string{"update at=5s origin= as=runner X=" + winner.Spec.Parameters["X"]}, event: eventEditOverwritten},
		{name: "a tie is won", source: loser, local: winner},
		{name: "admission changed what was copied", source: winner, local: copyOf(winner, "hub", set("X", loser.Spec.Parameters["X"]), at(5))},
		{name: "a plan is running", source: newer, local: copied, given: given(refusing(409)), writes: []string{updated}, held: reasonPlanRunning},
		{name: "a lost race", source: newer, local: copied, given: given(failing(apierrors.NewConflict(kudo.Resource("instances"), "db", errors.New("modified")))), writes: []string{updated}, retried: true},
		{name: "missed edits, the first", source: three, local: copied, writes: []string{"update at=5s origin=hub/one as=runner PLAIN=1"}},
		{name: "missed edits, the second", source: three, local: copyOf(original("one", set("PLAIN", "1"), at(1)), "hub"), writes: []string{"update at=5s origin=hub/one as=runner PLAIN=1 X=1"}},
		{name: "one edit stays one", source: one, local: copied, given: given(func(f *fixture) { f.seed(two, nil) }), writes: []string{"update at=5s origin=hub/one as=runner PLAIN=1 X=1"}},
		{name: "only the timestamp is newer", source: copyOf(one, "peer", at(5)), writes: []string{"update at=5s origin= as= with-local-state"},
			local: original("one", func(i *kudo.Instance) { i.Spec.OperatorVersion.Kind = "OperatorVersion" })},
		{name: "the copy is pinned to other content", source: newer, local: edited(copied, pinnedElsewhere), held: reasonVersionConflict, retried: true},
	})
}

func pinnedElsewhere(i *kudo.Instance) { i.Spec.OperatorVersionDigest = "other" }

func TestSyncLendsTheAccountOnlyToTheSourcesContent(t *testing.T) {
	one := original("one")
	copied := copyOf(one, "hub")
	renamed := func(s *planwright.ReplicationSourceSpec) { s.ServiceAccountName = "new" }
	scheduled := func(trigger kudo.Trigger) change {
		return func(i *kudo.Instance) { i.Spec.PlanExecution = kudo.PlanExecution{PlanName: "x", Trigger: trigger} }
	}
	checkSyncs(t, []syncCase{
		{name: "another account", spec: renamed, source: one, local: copied, writes: []string{"update at=0s origin=hub/one as=new"}},
		{name: "with an edit", spec: renamed, source: original("one", set("X", "1"), at(5)), local: copied, writes: []string{"update at=5s origin=hub/one as=new X=1"}},
		{name: "during the source's run", spec: renamed, source: one, local: edited(copied, scheduled(kudo.TriggerParameters)), writes: []string{"update at=0s origin=hub/one as=new with-local-state"}},
		{name: "during a local run", spec: renamed, source: one, local: edited(copied, scheduled(kudo.TriggerManual))},
		{name: "pinned to other content", spec: renamed, source: one, local: edited(copied, pinnedElsewhere)},
		{name: "a tenant's edit, and no note", source: one, writes: []string{"update at=5s origin=hub/one as= X=mine"},
			local: edited(copied, set("X", "mine"), at(5), annotated(noteAnnotation, ""), func(i *kudo.Instance) { i.Spec.ServiceAccountName = "" })},
	})
}

func TestSyncMetadata(t *testing.T) {
	one := original("one", labelled("tier", "db"), annotated("team", "a"))
	copied := copyOf(one, "hub")
	const update = "update at=0s origin=hub/one as=runner "
	checkSyncs(t, []syncCase{
		{name: "added and changed", source: edited(one, labelled("new", ""), annotated("team", "b")), local: copied, writes: []string{update + "new= tier=db team=b"}},
		{name: "removed", source: original("one"), local: edited(copied, labelled("mine", "1")), writes: []string{update + "mine=1"}},
		{name: "local changes stay", source: one, local: edited(copied, labelled("tier", "web"), annotated("mine", "1"))},
		{name: "the note was damaged", source: one, local: edited(copied, annotated(noteAnnotation, "{")), writes: []string{update + "tier=db team=a"}},
		{name: "deselected", spec: selecting, source: edited(one, withoutTier, set("X", "1"), at(5)), local: copied, writes: []string{update + "team=a"}},
		{name: "and then left alone", spec: selecting, source: original("one", labelled("a", "b")), local: edited(copied, withoutTier)},
		{name: "only one source is followed", source: original("one"), local: copyOf(one, "other"),
			given: given(func(f *fixture) {
				check(f.sources.Add(&planwright.ReplicationSource{ObjectMeta: metav1.ObjectMeta{Name: "other"}}))
			})},
		{name: "a renamed source takes over", source: one, local: copyOf(one, "gone"), writes: []string{update + "tier=db team=a"}},
		{name: "one as far from the original does not", source: copyOf(one, "far"), local: copyOf(one, "gone")},
		{name: "the original accepts a copy's change", source: copyOf(copied, "peer", labelled("tier", "web")), local: one, writes: []string{"update at=0s origin= as= tier=web team=a"}},
		{name: "but not over its own", source: edited(copied, labelled("tier", "web")), local: edited(one, withoutTier)},
		{name: "nor a second time", source: edited(copied, labelled("tier", "web")), local: edited(one, annotated(noteAnnotation, `{"accepted": {"label:tier": 1}}`))},
		{name: "and takes no echo for one", source: copied, local: original("one")},
	})
}

func TestSyncDeletions(t *testing.T) {
	one, buried := original("one"), listedThere(ledgerKey(original("one")), tombstonePrefix)
	copied, deleted := copyOf(one, "hub"), []string{"delete copy"}
	again := original("two", set("X", "1"), at(-5))
	replaced := []string{"update at=-5s origin=hub/two as=runner X=1"}
	checkSyncs(t, []syncCase{
		{name: "kept by default", local: copied, given: given(buried)},
		{name: "an empty source", spec: deleting, local: copied},
		{name: "a tombstone", spec: deleting, local: copied, given: given(buried), writes: deleted, event: eventSourceDeleted},
		{name: "still terminating there", spec: deleting, source: original("one", terminating), local: copied, writes: deleted, event: eventSourceDeleted},
		{name: "seen to go", spec: deleting, local: copied, given: given(witnessed(time.Minute)), writes: deleted, event: eventSourceDeleted},
		{name: "seen to go just now", spec: deleting, local: copied, given: given(witnessed(0))},
		{name: "gone with its CRD", spec: deleting, local: copied, given: given(witnessed(time.Minute), func(f *fixture) { f.serveInstances("get") })},
		{name: "the CRD is gone too", spec: deleting, local: copied, given: given(witnessed(time.Minute), func(f *fixture) { f.kubeThere.Resources = nil })},
		{name: "a local namesake", spec: deleting, local: original("local"), given: given(buried)},
		{name: "a deselected copy", spec: func(s *planwright.ReplicationSourceSpec) { deleting(s); selecting(s) }, local: copied, given: given(buried)},

		{name: "a rebuilt source", spec: deleting, source: again, local: copied, writes: replaced},
		{name: "made again, unseen", spec: deleting, source: again, local: copied, given: given(buried), writes: deleted, event: eventSourceDeleted},
		{name: "a source whose own source was rebuilt", spec: deleting, source: copyOf(again, "far"), local: copied, given: given(buried), writes: replaced},
		{name: "made again, through another source", source: again, local: copyOf(one, "other"), given: given(buried), writes: replaced},
		{name: "made again at a copy's cluster", source: again, local: one, given: given(buried), writes: []string{"update at=0s origin=hub/one as="}},
		{name: "the name is reused for another operator", source: original("two", using(newVersion("web")), at(5)), local: copied,
			given: given(func(f *fixture) { check(f.here.Tracker().Add(newVersion("web"))) }), held: reasonConflict, retried: true},

		{name: "an original does not come back", source: copyOf(one, "peer", set("X", "later"), at(99)), given: given(deletedHere), held: reasonDeletedHere},
		{name: "nor over its successor", source: copied, local: again, given: given(deletedHere), held: reasonDeletedHere},
		{name: "nor a copy from a peer", source: one, given: given(deletedHere, listedThere(subscriberKey, entryPresent)), held: reasonDeletedHere},
		{name: "nor from what may be one", source: one, given: given(deletedHere, func(f *fixture) { f.view.ledger = nil }), held: reasonDeletedHere},
		{name: "a copy from a hub does", source: one, given: given(deletedHere), writes: []string{created}},
		{name: "once it is gone", source: one, local: edited(copied, terminating), given: given(deletedHere), held: reasonDeleting},
		{name: "unless it would be deleted again", spec: deleting, source: one, held: reasonDeletedHere,
			given: given(deletedHere, func(f *fixture) { f.view.witnessed[ledgerKey(one)] = epoch })},
	})
}

func TestStatus(t *testing.T) {
	f := newFixture(t, nil)
	expect := func(want string) {
		t.Helper()
		f.here.ClearActions()
		check(f.Controller.sync(t.Context(), cache.ObjectName{Name: "hub"}))
		var got string
		for _, action := range f.here.Actions() {
			source := action.(clienttesting.UpdateAction).GetObject().(*planwright.ReplicationSource)
			check(f.sources.Update(source))
			s := source.Status
			got += fmt.Sprintf("%s %s, %s %s, %d/%d, %d held, lag %s", s.Conditions[0].Status, s.Conditions[0].Reason, s.Conditions[1].Status, s.Conditions[1].Reason,
				s.Synced, s.Selected, len(s.HeldBack), s.Lag)
		}
		if got != want {
			t.Errorf("wrote %q, want %q", got, want)
		}
	}
	f.state.Store(&state{})
	expect("Unknown Connecting, Unknown Connecting, 0/0, 0 held, lag ")
	f.state.Store(&state{session: f.session})
	f.seed(original("one"), nil)
	expect("True Watching, False CatchingUp, 0/1, 0 held, lag ")
	check(f.sync(t.Context(), dbName))
	check(f.instances.Add(copyOf(original("one"), "hub")))
	check(f.sync(t.Context(), dbName))
	expect("True Watching, True Synced, 1/1, 0 held, lag 1m0s")
	expect("")
	f.state.Store(&state{}) // a watch has ended, as each does
	expect("")
	f.state.Store(&state{failure: diagnose(apierrors.NewUnauthorized("expired"))})
	expect("False Unauthorized, False Unauthorized, 1/1, 0 held, lag 1m0s")
	f.state.Store(&state{session: f.session})
	f.view.ledger = nil
	for i := range maxHeldBack + 1 {
		unstamped := original("one", set("X", "1"), func(instance *kudo.Instance) { instance.Name = fmt.Sprint(i) })
		f.seed(unstamped, nil)
		check(f.sync(t.Context(), cache.MetaObjectToName(unstamped)))
	}
	expect("True LedgerForbidden, False HeldBack, 1/1002, 1000 held, lag 1m0s")
}
