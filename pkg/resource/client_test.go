package resource_test

import (
	"context"
	"errors"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"planwright.dev/planwright/pkg/resource"
	"planwright.dev/planwright/pkg/resource/resourcetest"
)

type object = unstructured.Unstructured

func configMap(t testing.TB, data string) *object {
	return resourcetest.Parse(t, "{apiVersion: v1, kind: ConfigMap, metadata: {namespace: ns, name: c}, data: "+data+"}\n")
}

func ok[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

func equal[T any](t testing.TB, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func TestWrites(t *testing.T) {
	const (
		create, apply = "create ConfigMap ns/c", "apply ConfigMap ns/c"
		patch, remove = "patch ConfigMap ns/c", "delete ConfigMap ns/c"
	)
	edit := func(manager, change string) func(*resourcetest.Cluster, *object) *object {
		return func(c *resourcetest.Cluster, _ *object) *object { return c.Edit(manager, "ConfigMap", "ns/c", change) }
	}
	staleEdit := func(c *resourcetest.Cluster, live *object) *object {
		c.Edit("other", "ConfigMap", "ns/c", "data: {c: other}")
		return live
	}
	removed := func(c *resourcetest.Cluster, live *object) *object {
		c.Remove(live)
		return live
	}
	replaced := func(c *resourcetest.Cluster, live *object) *object {
		c.Remove(live)
		c.Put("other", configMap(t, "{a: other}"))
		return live
	}
	is := func(target error) func(error) bool { return func(err error) bool { return errors.Is(err, target) } }

	// Each row starts from our ConfigMap {a: old, b: old}, and desires {a: new}.
	for _, tc := range []struct {
		name, call string
		// before returns the copy of the object that the caller holds.
		before  func(c *resourcetest.Cluster, live *object) *object
		writes  []string
		wantErr func(error) bool
		data    map[string]string
	}{
		{name: "create if absent", call: "Create", before: removed, writes: []string{create}, data: map[string]string{"a": "new"}},
		{name: "create if present", call: "Create", writes: []string{create}, wantErr: is(resource.ErrExists), data: map[string]string{"a": "old", "b": "old"}},
		{name: "update drops a key", call: "Update", writes: []string{apply}, data: map[string]string{"a": "new"}},
		{name: "update needs no fresh copy", call: "Update", before: staleEdit, writes: []string{apply}, data: map[string]string{"a": "new", "c": "other"}},
		{name: "update never creates", call: "Update", before: removed, writes: []string{apply}, wantErr: is(resource.ErrGone)},
		{name: "update spares a successor", call: "Update", before: replaced, writes: []string{apply}, wantErr: is(resource.ErrGone), data: map[string]string{"a": "other"}},
		{name: "update keeps kubectl's key", call: "Update", before: edit("kubectl-edit", "data: {c: x}"), writes: []string{apply}, data: map[string]string{"a": "new", "c": "x"}},
		{name: "repair removes kubectl's key", call: "Repair", before: edit("kubectl-edit", "data: {c: x}"), writes: []string{patch, apply}, data: map[string]string{"a": "new"}},
		{name: "repair keeps a controller's key", call: "Repair", before: edit("injector", "data: {c: x}"), writes: []string{apply}, data: map[string]string{"a": "new", "c": "x"}},
		{name: "repair starts over if stale", call: "Repair", before: staleEdit, writes: []string{apply, apply}, data: map[string]string{"a": "new", "c": "other"}},
		{name: "adopt loses a race", call: "Adopt", before: staleEdit, writes: []string{apply}, wantErr: apierrors.IsConflict, data: map[string]string{"a": "old", "b": "old", "c": "other"}},
		{name: "mark changes no content", call: "Mark", writes: []string{patch}, data: map[string]string{"a": "old", "b": "old"}},
		{name: "mark never creates", call: "Mark", before: removed, writes: []string{patch}, wantErr: is(resource.ErrGone)},
		{name: "dry run", call: "DryRun", data: map[string]string{"a": "old", "b": "old"}},
		{name: "check create", call: "CheckCreate", data: map[string]string{"a": "old", "b": "old"}},
		{name: "delete", call: "Delete", writes: []string{remove}},
		{name: "delete what is gone", call: "Delete", before: removed, writes: []string{remove}},
		{name: "delete spares a successor", call: "Delete", before: replaced, writes: []string{remove}, data: map[string]string{"a": "other"}},
	} {
		t.Run(tc.name, func(t *testing.T) {
			c, ctx, desired := resourcetest.New(t), t.Context(), configMap(t, "{a: new}")
			kind := c.KindOf(desired)
			live := ok(c.Client.Create(ctx, kind, configMap(t, "{a: old, b: old}")))(t).Object
			if tc.before != nil {
				live = tc.before(c, live)
			}
			c.Writes()
			arguments := []*object{desired.DeepCopy(), live.DeepCopy()}

			var err error
			switch tc.call {
			case "Create":
				_, err = c.Client.Create(ctx, kind, desired)
			case "CheckCreate":
				err = c.Client.CheckCreate(ctx, kind, desired)
			case "Delete":
				err = c.Client.Delete(ctx, kind, "ns", "c", live.GetUID(), metav1.DeletePropagationBackground)
			default:
				_, err = map[string]write{
					"Update": c.Client.Update, "Repair": c.Client.Repair, "Adopt": c.Client.Adopt, "Mark": c.Client.Mark, "DryRun": c.Client.DryRun,
				}[tc.call](ctx, kind, desired, live)
			}

			if tc.wantErr == nil && err != nil || tc.wantErr != nil && !tc.wantErr(err) {
				t.Errorf("unexpected result: %v", err)
			}
			equal(t, "writes", c.Writes(), tc.writes)
			equal(t, "arguments", []*object{desired, live}, arguments)
			var data map[string]string
			if stored := c.Get("ConfigMap", "ns/c"); stored != nil {
				data, _, _ = unstructured.NestedStringMap(stored.Object, "data")
			}
			equal(t, "data", data, tc.data)
		})
	}
}

type write = func(ctx context.Context, kind resource.Kind, desired, live *object) (resource.Applied, error)

// A reference that only Mark set must go when a later version says keep, or the object would go with its owner.
func TestWhatMarkSetCanBeDropped(t *testing.T) {
	for _, kindName := range []string{"ConfigMap", "PersistentVolumeClaim"} {
		c, ctx := resourcetest.New(t), t.Context()
		owned := func(owners string) *object {
			return resourcetest.Parse(t, "{apiVersion: v1, kind: "+kindName+", metadata: {namespace: ns, name: c, labels: {heritage: kudo, app: a}, ownerReferences: "+owners+"}}")
		}
		uids := func(obj *object) (uids []string) {
			for _, o := range obj.GetOwnerReferences() {
				uids = append(uids, string(o.UID))
			}
			slices.Sort(uids)
			return uids
		}
		live := owned("[{apiVersion: v1, kind: Instance, name: db, uid: dead}, {apiVersion: v1, kind: Backup, name: db, uid: other}]")
		live.SetLabels(nil)
		live, kind := c.Put("velero", live), c.KindOf(live)

		live = ok(c.Client.Mark(ctx, kind, owned("[{apiVersion: v1, kind: Instance, name: db, uid: new}]"), live))(t).Object
		equal(t, "owners", uids(live), []string{"new", "other"})
		equal(t, "labels", live.GetLabels(), map[string]string{"heritage": "kudo"})

		live = ok(c.Client.Update(ctx, kind, owned("null"), live))(t).Object
		equal(t, "owners", uids(live), []string{"other"})
	}
}
