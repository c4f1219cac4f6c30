package owner

import (
	"bytes"
	"fmt"

	"github.com/klauspost/compress/s2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/client-go/tools/cache"

	"planwright.dev/planwright/internal/wire"
)

// entry is one version of an object, and never changes. It is kept compressed: as nested
// maps it would take many times the memory, and the collector would have to walk it.
type entry struct {
	key        cache.ObjectName
	version    string
	owner      cache.ObjectName // by its marks; zero if it has none
	label      string           // the value of the owner label
	encoded    []byte
	dictionary *s2.Dict
}

func (s *store) newEntry(obj *unstructured.Unstructured) (*entry, error) {
	key := cache.MetaObjectToName(obj)
	encoded, err := wire.Marshal(obj.Object)
	if err != nil {
		return nil, fmt.Errorf("encoding %s: %w", key, err)
	}
	if s.dictionary.Load() == nil {
		// The padding is for an object that is too short for a dictionary.
		s.dictionary.CompareAndSwap(nil, s2.MakeDict(append(make([]byte, s2.MinDictSize), encoded...), nil))
	}
	dictionary := s.dictionary.Load()
	return &entry{
		key:        key,
		version:    obj.GetResourceVersion(),
		owner:      keyOf(obj, s.config.OwnerType),
		label:      obj.GetLabels()[s.config.OwnerLabel],
		encoded:    bytes.Clone(dictionary.Encode(nil, encoded)),
		dictionary: dictionary,
	}, nil
}

func (e *entry) decode() (*unstructured.Unstructured, error) {
	text, err := e.dictionary.Decode(nil, e.encoded)
	if err != nil {
		return nil, fmt.Errorf("decompressing %s: %w", e.key, err)
	}
	content, err := wire.Unmarshal(text)
	if err != nil {
		return nil, fmt.Errorf("decoding %s: %w", e.key, err)
	}
	return &unstructured.Unstructured{Object: content}, nil
}

// labelKey names the owner that the label points to, which is in the object's namespace.
func (e *entry) labelKey() cache.ObjectName {
	return cache.NewObjectName(e.key.Namespace, e.label)
}

// GetObjectMeta lets a reflector hold entries while it streams a list.
func (e *entry) GetObjectMeta() metav1.Object {
	return &metav1.ObjectMeta{Namespace: e.key.Namespace, Name: e.key.Name, ResourceVersion: e.version}
}

// older reports whether resourceVersion a is known to come before b. Those of an
// aggregated API server may have no order.
func older(a, b string) bool {
	order, err := resourceversion.CompareResourceVersion(a, b)
	return err == nil && order < 0
}
