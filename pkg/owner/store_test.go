package owner

import (
	"slices"
	"strconv"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/tools/cache"
)

// child is a ConfigMap in namespace shop. With a blank owner it has no marks.
func child(name, version, owner string) *unstructured.Unstructured {
	obj := &unstructured.Unstructured{Object: map[string]any{"apiVersion": "v1", "kind": "ConfigMap"}}
	obj.SetNamespace("shop")
	obj.SetName(name)
	obj.SetResourceVersion(version)
	obj.SetLabels(map[string]string{"heritage": "kudo"})
	if owner != "" {
		obj.SetAnnotations(marked(instanceType, "shop/"+owner).Annotations)
	}
	return obj
}

// TestStore plays histories of one object, owned by db. A step is "write VERSION" (the response
// to our own), "send" (its request), "fail" (no response), "event VERSION", "delete VERSION" or
// "list POSITION [VERSION]", and may end in ":OWNER".
func TestStore(t *testing.T) {
	tests := []struct {
		name, history string
		wantVersion   string // "" if absent
		wantWoken     string // by the last step
	}{
		{"somebody's change", "list 1 1, event 2", "2", "db"},
		{"somebody's delete", "list 1 1, delete 2", "", "db"},
		{"the marks move", "list 1 1, event 2:web", "2", "db web"},
		{"our write is read before its echo", "list 1 1, write 3", "3", ""},
		{"the echo is quiet", "list 1 1, write 3, event 3", "3", ""},
		{"the echo tells the owner that we took the object from", "list 1 1:web, write 3, event 3", "3", "web"},
		{"an older event does not undo our write", "list 1 1, write 3, event 2", "3", "db"},
		{"an older delete does not undo our create", "list 1 1, write 3, delete 2", "3", "db"},
		{"a newer event replaces our write", "list 1, write 3, event 3, event 4", "4", "db"},
		{"deleted right after our write", "list 1, write 3, event 3, delete 4", "", "db"},
		{"deleted before our response came", "list 1, event 3, delete 4, write 3", "", ""},
		{"changed before our response came", "list 1, event 3, event 4, write 3", "4", ""},
		{"an echo ahead of the response waits", "list 1 1, send, event 3", "3", ""},
		{"and is then quiet", "list 1 1, send, event 3, write 3", "3", ""},
		{"but for the owner that we took the object from", "list 1 1:web, send, event 3, write 3", "3", "web"},
		{"somebody's change during our write is told after it", "list 1 1, send, event 2, write 3", "3", "db"},
		{"also if our write fails", "list 1 1, send, event 2, fail", "2", "db"},
		{"also if two writes overlap", "list 1 1, send, event 2, send, fail", "2", "db"},
		{"a change after an early echo is told at once", "list 1 1, send, event 3, event 4", "4", "db"},
		{"a delete during our write is told at once", "list 1 1, send, delete 2", "", "db"},
		{"nothing waits after a failed write", "list 1 1, send, fail, event 2", "2", "db"},
		{"responses out of order", "list 1, write 5, write 3", "5", ""},
		{"the first list has our write", "write 3, list 4 3", "3", ""},
		{"the first list is older than our write", "write 3, list 2", "3", ""},
		{"the first list lacks what we wrote", "write 3, list 5", "", "db"},
		{"a relist finds nothing new", "list 1 1, list 9 1", "1", ""},
		{"a relist finds a change", "list 1 1, list 9 7", "7", "db"},
		{"a relist finds a delete", "list 1 1, list 9", "", "db"},
		{"a relist finds our create deleted", "list 1, write 3, list 9", "", "db"},
		{"versions without an order follow the watch", "list a a, event b, delete c, write b", "", ""},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			woken := sets.New[string]()
			wake := func(entries []*entry) {
				for _, e := range entries {
					woken.Insert(e.owner.Name)
				}
			}
			s := newStore(&WatchConfig{OwnerType: instances}, wake, wake)
			for step := range strings.SplitSeq(test.history, ", ") {
				woken.Clear()
				if err := play(s, step); err != nil {
					t.Fatal(err)
				}
			}
			var version string
			if e := s.get(cache.NewObjectName("shop", "config")); e != nil {
				version = e.version
			}
			if got := sets.List(woken); version != test.wantVersion || !slices.Equal(got, strings.Fields(test.wantWoken)) {
				t.Errorf("has version %q and woke %v, want %q and [%s]", version, got, test.wantVersion, test.wantWoken)
			}
		})
	}
}

func play(s *store, step string) error {
	step, owner, found := strings.Cut(step, ":")
	if !found {
		owner = "db"
	}
	words := strings.Fields(step)
	obj := child("config", words[len(words)-1], owner)
	switch key := cache.MetaObjectToName(obj); {
	case words[0] == "send":
		s.beginWrite(key)
		return nil
	case words[0] == "fail":
		s.endWrite(key, nil)
		return nil
	case words[0] == "write":
		e, err := s.compact(obj)
		s.endWrite(key, e)
		return err
	case words[0] == "event":
		return s.Update(obj)
	case words[0] == "delete":
		return s.Delete(obj)
	case len(words) == 2:
		return s.Replace(nil, words[1])
	default:
		return s.Replace([]any{obj}, words[1])
	}
}

func TestStoreKeepsNothingOfADeletedObject(t *testing.T) {
	s := newStore(&WatchConfig{OwnerLabel: "heritage"}, func([]*entry) {}, func([]*entry) {})
	for _, step := range []string{"list 1 1", "send", "event 2", "write 2", "send", "write 3", "delete 4"} {
		if err := play(s, step); err != nil {
			t.Fatal(err)
		}
	}
	if len(s.watched)+len(s.written)+len(s.byLabel)+len(s.writing) > 0 {
		t.Errorf("left %v, %v, %v and %v", s.watched, s.written, s.byLabel, s.writing)
	}
}

func BenchmarkEventAndRead(b *testing.B) {
	s := newStore(&WatchConfig{OwnerType: instances}, func([]*entry) {}, nil)
	obj := child("config", "", "db")
	obj.Object["data"] = map[string]any{"file": strings.Repeat("line\n", 400)}
	for version := 1; b.Loop(); version++ {
		obj.SetResourceVersion(strconv.Itoa(version))
		if err := s.Update(obj); err != nil {
			b.Fatal(err)
		}
		if _, err := s.get(cache.MetaObjectToName(obj)).decode(); err != nil {
			b.Fatal(err)
		}
	}
}
