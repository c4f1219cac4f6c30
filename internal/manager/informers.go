package manager

import (
	"context"
	"time"

	authorizationv1 "k8s.io/api/authorization/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"

	kudo "planwright.dev/planwright/pkg/apis/kudo/v1beta1"
	planwright "planwright.dev/planwright/pkg/apis/planwright/v1alpha1"
	"planwright.dev/planwright/pkg/generated/clientset/versioned"
	"planwright.dev/planwright/pkg/metrics"
	"planwright.dev/planwright/pkg/userdata"
)

// countInstances keeps the metric of Instances by readiness up to date.
func countInstances(informer cache.SharedIndexInformer) error {
	count := func(obj any, change int) {
		if tombstone, ok := obj.(cache.DeletedFinalStateUnknown); ok {
			obj = tombstone.Obj
		}
		if instance, ok := obj.(*kudo.Instance); ok {
			status := metav1.ConditionUnknown
			if ready := meta.FindStatusCondition(instance.Status.Conditions, kudo.ConditionReady); ready != nil {
				status = ready.Status
			}
			metrics.Instances(status, change)
		}
	}
	_, err := informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc:    func(obj any) { count(obj, 1) },
		DeleteFunc: func(obj any) { count(obj, -1) },
		UpdateFunc: func(before, after any) {
			count(before, -1)
			count(after, 1)
		},
	})
	return err
}

// chooseProfiles reports whether to look after the default profiles. Profiles are cluster-scoped,
// so a user with rights in one namespace cannot even list them: they get the embedded ones.
func (m *manager) chooseProfiles(ctx context.Context) (manage bool, err error) {
	if m.mode != localNoWebhook {
		return m.DefaultProfiles, nil
	}
	right := authorizationv1.ResourceAttributes{Verb: "watch", Group: planwright.SchemeGroupVersion.Group, Resource: "operatingsystemprofiles"}
	readable, err := m.self.may(ctx, right)
	if err != nil {
		return false, err
	}
	if !readable {
		klog.FromContext(ctx).Info("Using only the embedded OperatingSystemProfiles, since the cluster's are forbidden")
		m.informers.InformerFor(&planwright.OperatingSystemProfile{}, func(versioned.Interface, time.Duration) cache.SharedIndexInformer {
			return cache.NewSharedIndexInformer(embeddedProfiles{}, &planwright.OperatingSystemProfile{}, 0, cache.Indexers{})
		})
	}
	if !readable || !m.DefaultProfiles {
		return false, nil
	}
	right.Verb = "create"
	return m.self.may(ctx, right)
}

// embeddedProfiles is a source for an informer that lists the default profiles, and never changes.
type embeddedProfiles struct{}

func (embeddedProfiles) List(metav1.ListOptions) (runtime.Object, error) {
	list := &planwright.OperatingSystemProfileList{}
	for _, profile := range userdata.Defaults() {
		list.Items = append(list.Items, *profile)
	}
	return list, nil
}

func (embeddedProfiles) Watch(metav1.ListOptions) (watch.Interface, error) {
	return watch.NewProxyWatcher(make(chan watch.Event)), nil
}

func (embeddedProfiles) IsWatchListSemanticsUnSupported() bool { return true }
