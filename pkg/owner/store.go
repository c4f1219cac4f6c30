package owner

import (
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/klauspost/compress/s2"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/tools/cache"
)

// store holds the objects of one kind: what the watch has delivered, overlaid with our
// own writes until the watch catches up with them. One lock covers both and the watch's
// position, so a write is always known to be either ahead of the watch or behind it.
type store struct {
	config *WatchConfig
	// changed is told the versions, before and after, of objects that others changed.
	changed func(entries []*entry)
	// listed is told the same after each list.
	listed func(entries []*entry)

	// dictionary is the first object seen. Those of one kind share most of their text.
	dictionary atomic.Pointer[s2.Dict]

	mu       sync.RWMutex
	position string // the resourceVersion that the watch has reached
	watched  map[cache.ObjectName]*entry
	written  map[cache.ObjectName]*entry
	byLabel  map[cache.ObjectName][]string // sorted names of watched objects
	// writing has a key for each write of ours that awaits its response. The value is the
	// change that the first event since then has made, which may turn out to be its echo.
	writing map[cache.ObjectName][]*entry
}

func newStore(config *WatchConfig, changed, listed func([]*entry)) *store {
	return &store{
		config: config, changed: changed, listed: listed,
		watched: map[cache.ObjectName]*entry{},
		written: map[cache.ObjectName]*entry{},
		byLabel: map[cache.ObjectName][]string{},
		writing: map[cache.ObjectName][]*entry{},
	}
}

func (s *store) get(key cache.ObjectName) *entry {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.newest(key)
}

func (s *store) newest(key cache.ObjectName) *entry {
	if e, ok := s.written[key]; ok {
		return e
	}
	return s.watched[key]
}

// labelled returns the objects in a namespace whose owner label has a value, by name.
func (s *store) labelled(label cache.ObjectName) []*entry {
	s.mu.RLock()
	defer s.mu.RUnlock()
	var found []*entry
	for _, name := range s.byLabel[label] {
		if key := cache.NewObjectName(label.Namespace, name); s.written[key] == nil {
			found = append(found, s.watched[key])
		}
	}
	for _, e := range s.written {
		if e.labelKey() == label {
			found = append(found, e)
		}
	}
	slices.SortFunc(found, func(a, b *entry) int { return strings.Compare(a.key.Name, b.key.Name) })
	return found
}

func (s *store) beginWrite(key cache.ObjectName) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if _, begun := s.writing[key]; !begun {
		s.writing[key] = nil
	}
}

// endWrite takes the response to our own write, or nil if there is none.
func (s *store) endWrite(key cache.ObjectName, response *entry) {
	s.mu.Lock()
	held := s.writing[key]
	delete(s.writing, key)
	if response != nil {
		s.overlay(response)
	}
	s.mu.Unlock()
	if len(held) > 0 && sameVersion(held[len(held)-1], response) {
		held = slices.DeleteFunc(held, func(e *entry) bool { return e.owner == response.owner })
	}
	s.changed(held)
}

// overlay records our own write, unless the watch is past it already: then the object
// may since have been deleted, and no later event would take it out again.
func (s *store) overlay(e *entry) {
	if s.position != "" && !older(s.position, e.version) {
		return
	}
	if previous, ok := s.written[e.key]; !ok || !older(e.version, previous.version) {
		s.written[e.key] = e
	}
}

// compact is idempotent, as a reflector's transform has to be.
func (s *store) compact(obj any) (*entry, error) {
	if e, ok := obj.(*entry); ok {
		return e, nil
	}
	object := obj.(*unstructured.Unstructured)
	version := object.GetResourceVersion()
	if known := s.get(cache.MetaObjectToName(object)); known != nil && version != "" && known.version == version {
		return known, nil
	}
	return s.newEntry(object)
}

// Transformer compacts each object of a streamed list as it arrives.
func (s *store) Transformer() cache.TransformFunc {
	return func(obj any) (any, error) { return s.compact(obj) }
}

func (s *store) Add(obj any) error    { return s.event(obj, true) }
func (s *store) Update(obj any) error { return s.event(obj, true) }
func (s *store) Delete(obj any) error { return s.event(obj, false) }
func (s *store) Resync() error        { return nil }

func (s *store) event(obj any, exists bool) error {
	e, err := s.compact(obj)
	if err != nil {
		return err
	}
	var changes []*entry
	s.mu.Lock()
	s.position = e.version
	if exists {
		changes = s.settle(e.key, e)
		if held, writing := s.writing[e.key]; writing && len(held) == 0 {
			s.writing[e.key], changes = changes, nil
		}
	} else {
		changes = append(s.settle(e.key, nil), e)
	}
	s.mu.Unlock()
	s.changed(changes)
	return nil
}

func (s *store) Replace(objects []any, version string) error {
	listed := make(map[cache.ObjectName]*entry, len(objects))
	for _, obj := range objects {
		e, err := s.compact(obj)
		if err != nil {
			return err
		}
		listed[e.key] = e
	}
	var changes []*entry
	s.mu.Lock()
	s.position = version
	for key := range sets.KeySet(listed).Insert(slices.Collect(maps.Keys(s.watched))...).Insert(slices.Collect(maps.Keys(s.written))...) {
		changes = append(changes, s.settle(key, listed[key])...)
	}
	s.mu.Unlock()
	s.listed(changes)
	return nil
}

// settle records the state of an object at the watch's position; nil means absent. It
// returns the versions whose owners have yet to hear of that state.
func (s *store) settle(key cache.ObjectName, after *entry) []*entry {
	before, written := s.watched[key], s.written[key]
	s.unindex(before)
	s.index(key, after)
	if written != nil && older(s.position, written.version) {
		written = nil
	} else {
		delete(s.written, key)
	}
	switch {
	case written == nil && sameVersion(before, after):
		return nil
	case !sameVersion(written, after):
		return slices.DeleteFunc([]*entry{before, written, after}, func(e *entry) bool { return e == nil })
	case before != nil && before.owner != after.owner:
		// The echo of our write is news only to an owner that lost the object by it.
		return []*entry{before}
	default:
		return nil
	}
}

func sameVersion(a, b *entry) bool {
	return a != nil && b != nil && a.version != "" && a.version == b.version
}

func (s *store) index(key cache.ObjectName, e *entry) {
	if e == nil {
		delete(s.watched, key)
		return
	}
	s.watched[key] = e
	names := s.byLabel[e.labelKey()]
	if i, found := slices.BinarySearch(names, key.Name); !found {
		s.byLabel[e.labelKey()] = slices.Insert(names, i, key.Name)
	}
}

func (s *store) unindex(e *entry) {
	if e == nil {
		return
	}
	names := s.byLabel[e.labelKey()]
	switch i, found := slices.BinarySearch(names, e.key.Name); {
	case found && len(names) == 1:
		delete(s.byLabel, e.labelKey())
	case found:
		s.byLabel[e.labelKey()] = slices.Delete(names, i, i+1)
	}
}
