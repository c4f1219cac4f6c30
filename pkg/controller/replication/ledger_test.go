package replication

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	metadatafake "k8s.io/client-go/metadata/fake"
	clienttesting "k8s.io/client-go/testing"

	"planwright.dev/planwright/pkg/identity"
	"planwright.dev/planwright/pkg/owner"
)

func TestLedger(t *testing.T) {
	one := original("one")
	one.CreationTimestamp.Time = epoch
	key := ledgerKey(one)
	const (
		unwritten = "no write"
		fresh     = "deleted 2027-01-04T12:01:00Z"
		recent    = "deleted 2026-12-06T12:00:00Z"
		old       = "deleted 2026-12-04T12:00:00Z"
	)
	alive := func(f *fixture) { f.ledger.observe(nil, one) }
	gone := func(f *fixture) { f.ledger.observe(one, nil) }
	hub := func(f *fixture) { check(f.sources.Delete(f.source)); clear(f.subscriptions) }
	for _, c := range []struct {
		name, stored string
		given        []func(*fixture)
		crd          func(*metav1.ObjectMeta)
		want         string
		known        bool
	}{
		{name: "empty", want: unwritten},
		{name: "a new Instance", given: given(alive), want: entryPresent, known: true},
		{name: "settled", stored: entryPresent, given: given(alive), want: unwritten, known: true},
		{name: "a hub lists no living line", given: given(hub, alive), want: unwritten, known: true},
		{name: "but a deleted one", given: given(hub, alive, gone), want: fresh, known: true},
		{name: "a child", given: given(func(f *fixture) { f.ledger.observe(edited(one, annotated(owner.UIDAnnotation, "parent")), nil) }), want: unwritten},
		{name: "terminating", stored: entryPresent, given: given(alive, func(f *fixture) { f.ledger.observe(one, edited(one, terminating)) }), want: fresh, known: true},
		{name: "replaced by another line", stored: entryPresent, given: given(hub, alive, func(f *fixture) { f.ledger.observe(one, original("two")) }), want: fresh, known: true},
		{name: "deleted while the controller was down", stored: entryPresent, want: fresh, known: true},
		{name: "copied again", stored: recent, given: given(alive), want: entryPresent, known: true},
		{name: "a recent tombstone", stored: recent, want: unwritten, known: true},
		{name: "an old one", stored: old, want: ""},
		{name: "an old one that a source offers", stored: old, given: given(func(f *fixture) { f.seed(one, nil) }), want: unwritten, known: true},
		{name: "an old one while a source is cut off", stored: old, given: given(func(f *fixture) { f.state.Store(&state{}) }), want: unwritten, known: true},
		{name: "its CRD is being deleted", stored: entryPresent, given: given(gone), crd: func(m *metav1.ObjectMeta) { m.DeletionTimestamp = &metav1.Time{} }, want: ""},
		{name: "its CRD is gone", stored: entryPresent, given: given(gone), crd: func(m *metav1.ObjectMeta) { m.Name = "other" }, want: ""},
		{name: "its CRD is back", given: given(hub, gone), crd: func(m *metav1.ObjectMeta) { m.CreationTimestamp.Time = epoch.Add(time.Second) }, want: ""},
		{name: "restored into a new cluster", stored: entryPresent, crd: func(m *metav1.ObjectMeta) { m.UID = "new" }, want: ""},
	} {
		t.Run(c.name, func(t *testing.T) {
			f := newFixture(t, nil)
			f.Metadata = metadataWithCRD(c.crd)
			if c.stored != "" {
				shard := &corev1.ConfigMap{
					ObjectMeta: metav1.ObjectMeta{Namespace: identity.SystemNamespace, Name: shardOf(key), UID: "shard", Annotations: map[string]string{crdAnnotation: "crd"}},
					Data:       map[string]string{key: c.stored},
				}
				check(f.ledger.shards.GetStore().Add(shard))
				check(f.kubeHere.Tracker().Add(shard))
			}
			for _, step := range c.given {
				step(f)
			}
			check(f.ledger.sync(t.Context(), shardKey(shardOf(key))))
			got := unwritten
			for _, action := range f.kubeHere.Actions() {
				shard := action.(clienttesting.CreateAction).GetObject().(*corev1.ConfigMap)
				got, shard.Namespace = shard.Data[key], identity.SystemNamespace
				check(f.ledger.shards.GetStore().Update(shard))
			}
			check(f.ledger.sync(t.Context(), shardKey(shardOf(key))))
			if known, writes := f.ledger.knows(key), len(f.kubeHere.Actions()); got != c.want || known != c.known || writes > 1 {
				t.Errorf("got %q in %d writes, known: %t; want %q, known: %t", got, writes, known, c.want, c.known)
			}
		})
	}
}

func metadataWithCRD(edit func(*metav1.ObjectMeta)) *metadatafake.FakeMetadataClient {
	crd := &metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{Name: instanceCRD, UID: "crd"}}
	crd.SetGroupVersionKind(crds.GroupVersion().WithKind("CustomResourceDefinition"))
	if edit != nil {
		edit(&crd.ObjectMeta)
	}
	scheme := runtime.NewScheme()
	check(metav1.AddMetaToScheme(scheme))
	return metadatafake.NewSimpleMetadataClient(scheme, crd)
}
