package owner

import (
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/client-go/tools/cache"

	"planwright.dev/planwright/internal/wire"
)

// entry is one version of an object, and never changes. It is kept encoded: as nested
// maps it would take several times the memory, and the collector would have to walk it.
type entry struct {
	key     cache.ObjectName
	version string
	owner   cache.ObjectName // by its marks; zero if it has none
	label   string           // the value of the owner label
	encoded []byte
}

func newEntry(obj *unstructured.Unstructured, config *WatchConfig) (*entry, error) {
	key := cache.MetaObjectToName(obj)
	encoded, err := wire.Marshal(obj.Object)
	if err != nil {
		return nil, fmt.Errorf("encoding %s: %w", key, err)
	}
	return &entry{
		key:     key,
		version: obj.GetResourceVersion(),
		owner:   keyOf(obj, config.OwnerType),
		label:   obj.GetLabels()[config.OwnerLabel],
		encoded: encoded,
	}, nil
}

func (e *entry) decode() (*unstructured.Unstructured, error) {
	content, err := wire.Unmarshal(e.encoded)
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
