package replication

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	kudo "planwright.dev/planwright/pkg/apis/kudo/v1beta1"
	planwright "planwright.dev/planwright/pkg/apis/planwright/v1alpha1"
	"planwright.dev/planwright/pkg/owner"
)

// terms are one generation of a ReplicationSource's spec.
type terms struct {
	planwright.ReplicationSourceSpec
	name     string
	selector labels.Selector
}

func termsOf(source *planwright.ReplicationSource) (terms, error) {
	t := terms{ReplicationSourceSpec: source.Spec, name: source.Name, selector: labels.Everything()}
	var err error
	if t.Selector != nil {
		t.selector, err = metav1.LabelSelectorAsSelector(t.Selector)
	}
	return t, err
}

func (t *terms) reaches(namespace string) bool {
	return len(t.Namespaces) == 0 || slices.Contains(t.Namespaces, namespace)
}

// covers reports whether the Instance, here or at the source, is this subscription's business.
func (t *terms) covers(instance *kudo.Instance) bool {
	return isLive(instance) && t.reaches(instance.Namespace) && t.selector.Matches(labels.Set(instance.Labels)) && !isChild(instance)
}

func isLive(instance *kudo.Instance) bool {
	return instance != nil && instance.DeletionTimestamp == nil
}

// isChild reports whether another Instance's plan made this one. The parent's copy makes its own.
func isChild(instance *kudo.Instance) bool {
	_, marked := instance.Annotations[owner.UIDAnnotation]
	return marked || slices.ContainsFunc(instance.OwnerReferences, kudo.IsInstanceReference)
}
