package owner

import (
	"errors"
	"maps"
	"slices"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/tools/cache"
)

var instances = schema.GroupKind{Group: "kudo.dev", Kind: "Instance"}

const instanceType = "Instance.kudo.dev"

func marked(ownerType, name string) *metav1.ObjectMeta {
	return &metav1.ObjectMeta{Annotations: map[string]string{TypeAnnotation: ownerType, NameAnnotation: name}}
}

func TestSet(t *testing.T) {
	db := Owner{Type: instances, Namespace: "shop", Name: "db", UID: "new"}
	ours := map[string]string{TypeAnnotation: instanceType, NameAnnotation: "shop/db", UIDAnnotation: "new"}
	earlier := marked(instanceType, "shop/db")
	earlier.Annotations[UIDAnnotation] = "old"
	tests := []struct {
		name  string
		obj   *metav1.ObjectMeta
		owner Owner
		want  map[string]string // nil if refused
	}{
		{"unowned", &metav1.ObjectMeta{}, db, ours},
		{"an earlier owner of the same name", earlier, db, ours},
		{"malformed marks", marked(instanceType, "shop/"), db, ours},
		{"another name", marked(instanceType, "shop/cache"), db, nil},
		{"another namespace", marked(instanceType, "blog/db"), db, nil},
		{"another type", marked("Instance.example.com", "shop/db"), db, nil},
		{
			"a cluster-scoped core owner, beside other annotations",
			&metav1.ObjectMeta{Annotations: map[string]string{"note": "kept", UIDAnnotation: "stale"}},
			Owner{Type: schema.GroupKind{Kind: "Node"}, Name: "n1"},
			map[string]string{"note": "kept", TypeAnnotation: "Node", NameAnnotation: "/n1"},
		},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			shared, before := test.obj.Annotations, maps.Clone(test.obj.Annotations)
			err := Set(test.obj, test.owner)
			if !maps.Equal(shared, before) {
				t.Errorf("Set changed a map that a cache may share: %v", shared)
			}
			if test.want == nil {
				if !errors.Is(err, ErrOwned) || !maps.Equal(test.obj.Annotations, before) {
					t.Errorf("got %v and %v, want ErrOwned and no change", err, test.obj.Annotations)
				}
				return
			}
			if got, _ := Of(test.obj); err != nil || got != test.owner || !maps.Equal(test.obj.Annotations, test.want) {
				t.Errorf("got %v, %v, read back as %v; want %v", err, test.obj.Annotations, got, test.want)
			}
		})
	}
}

func TestSetNeedsANameAndAKind(t *testing.T) {
	for _, incomplete := range []Owner{{Type: instances}, {Name: "db"}} {
		if Set(&metav1.ObjectMeta{}, incomplete) == nil {
			t.Errorf("Set accepted %#v", incomplete)
		}
	}
}

func TestHandler(t *testing.T) {
	type event func(cache.ResourceEventHandler)
	add := func(obj any) event { return func(h cache.ResourceEventHandler) { h.OnAdd(obj, false) } }
	update := func(before, after any) event { return func(h cache.ResourceEventHandler) { h.OnUpdate(before, after) } }
	remove := func(obj any) event { return func(h cache.ResourceEventHandler) { h.OnDelete(obj) } }
	db, web, unmarked := marked(instanceType, "shop/db"), marked(instanceType, "blog/web"), &metav1.ObjectMeta{}
	tests := []struct {
		name  string
		event event
		want  []string
	}{
		{"add", add(db), []string{"shop/db"}},
		{"update", update(db, db), []string{"shop/db"}},
		{"owner changed", update(db, web), []string{"shop/db", "blog/web"}},
		{"marks removed", update(db, unmarked), []string{"shop/db"}},
		{"marks added", update(unmarked, db), []string{"shop/db"}},
		{"delete", remove(db), []string{"shop/db"}},
		{"tombstone", remove(cache.DeletedFinalStateUnknown{Obj: db}), []string{"shop/db"}},
		{"empty tombstone", remove(cache.DeletedFinalStateUnknown{Key: "shop/x"}), nil},
		{"cluster-scoped owner", add(marked(instanceType, "/db")), []string{"db"}},
		{"cluster-scoped owner without a slash", add(marked(instanceType, "db")), []string{"db"}},
		{"unmarked", add(unmarked), nil},
		{"another type", add(marked("Instance.example.com", "shop/db")), nil},
		{"no type", add(marked("", "shop/db")), nil},
		{"no name", add(marked(instanceType, "shop/")), nil},
		{"blank", add(marked(instanceType, " ")), nil},
		{"too many slashes", add(marked(instanceType, "a/b/c")), nil},
	}
	for _, test := range tests {
		var got []string
		test.event(Handler(instances, func(key cache.ObjectName) { got = append(got, key.String()) }))
		if !slices.Equal(got, test.want) {
			t.Errorf("%s: woke %v, want %v", test.name, got, test.want)
		}
	}
}

func FuzzMarksSurviveARewrite(f *testing.F) {
	for _, name := range []string{"shop/db", "/db", "db", "a/b/c", ""} {
		f.Add(instanceType, name)
	}
	f.Fuzz(func(t *testing.T, ownerType, name string) {
		read, ok := Of(marked(ownerType, name))
		if !ok {
			return
		}
		rewritten := &metav1.ObjectMeta{}
		err := Set(rewritten, read)
		if again, _ := Of(rewritten); err != nil || again != read {
			t.Errorf("%#v came back as %#v, %v", read, again, err)
		}
	})
}
