package instance

import (
	"errors"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"

	kudo "planwright.dev/planwright/pkg/apis/kudo/v1beta1"
	planwright "planwright.dev/planwright/pkg/apis/planwright/v1alpha1"
	kudoinformers "planwright.dev/planwright/pkg/generated/informers/externalversions/kudo/v1beta1"
	planwrightinformers "planwright.dev/planwright/pkg/generated/informers/externalversions/planwright/v1alpha1"
)

// The indexes by which a change elsewhere finds its Instances.
const (
	byVersion     = "instance-controller/version"
	byProfile     = "instance-controller/profile"
	byCustomGroup = "instance-controller/group"
)

var indexers = kudoinformers.InstanceIndexers{
	byVersion: func(i *kudo.Instance) ([]string, error) { return []string{i.VersionRef().String()}, nil },
	byProfile: func(i *kudo.Instance) (names []string, _ error) {
		for _, use := range i.Status.Profiles {
			names = append(names, use.Name)
		}
		return names, nil
	},
	byCustomGroup: func(i *kudo.Instance) (groups []string, _ error) {
		for _, entry := range i.Status.Inventory {
			if key := keyOf(entry); key.isCustom() {
				groups = append(groups, key.Group)
			}
		}
		return groups, nil
	},
}

func (c *Controller) addHandlers() error {
	versions := c.Informers.Kudo().V1beta1().OperatorVersions().TypedInformer()
	profiles := c.Informers.Planwright().V1alpha1().OperatingSystemProfiles().TypedInformer()
	c.synced = []cache.DoneChecker{c.informer.HasSyncedChecker(), versions.HasSyncedChecker(), profiles.HasSyncedChecker()}

	indexErr := c.informer.AddTypedIndexers(indexers)
	_, instanceErr := c.informer.AddTypedEventHandler(kudoinformers.InstanceDetailedHandlerFuncs{
		AddFunc:    c.instanceAdded,
		UpdateFunc: c.instanceUpdated,
		DeleteFunc: func(deleted kudoinformers.DeletedInstance) { c.queue.Add(deleted.GetObjectName()) },
	})
	_, versionErr := versions.AddTypedEventHandler(kudoinformers.OperatorVersionHandlerFuncs{
		AddFunc: func(version *kudo.OperatorVersion) { c.wake(byVersion, cache.MetaObjectToName(version).String()) },
		DeleteFunc: func(deleted kudoinformers.DeletedOperatorVersion) {
			c.wake(byVersion, deleted.GetObjectName().String())
		},
	})
	_, profileErr := profiles.AddTypedEventHandler(planwrightinformers.OperatingSystemProfileHandlerFuncs{
		AddFunc:    func(profile *planwright.OperatingSystemProfile) { c.wake(byProfile, profile.Name) },
		UpdateFunc: func(_, profile *planwright.OperatingSystemProfile) { c.wake(byProfile, profile.Name) },
		DeleteFunc: func(deleted planwrightinformers.DeletedOperatingSystemProfile) {
			c.wake(byProfile, deleted.GetObjectName().Name)
		},
	})
	return errors.Join(indexErr, instanceErr, versionErr, profileErr)
}

func (c *Controller) instanceAdded(instance *kudo.Instance, inFirstList bool) {
	settled := instance.Status.ObservedGeneration == instance.Generation &&
		instance.Spec.PlanExecution.PlanName == "" && instance.DeletionTimestamp == nil
	if key := cache.MetaObjectToName(instance); inFirstList && settled {
		c.queue.AddBacklog(key)
	} else {
		c.queue.Add(key)
	}
}

func (c *Controller) instanceUpdated(old, updated *kudo.Instance) {
	// The pass that ends a run goes on to maintain the Instance.
	ended := c.memories.observe(updated)
	// Only the controller writes status, so a change to nothing else is the echo of a pass.
	if old.Generation != updated.Generation && !ended || old.UID != updated.UID || !old.DeletionTimestamp.Equal(updated.DeletionTimestamp) ||
		!slices.Equal(old.Finalizers, updated.Finalizers) || !maps.Equal(old.Annotations, updated.Annotations) {
		c.queue.Add(cache.MetaObjectToName(updated))
	} else if !slices.Equal(old.Status.Profiles, updated.Status.Profiles) {
		// A profile that changed just now could not yet find the Instance by the index.
		c.queue.AddBacklog(cache.MetaObjectToName(updated))
	}
}

func (c *Controller) kindChanged(group string) {
	c.Discovery.Forget(group)
	c.wake(byCustomGroup, group)
}

func (c *Controller) wake(index, value string) {
	// The only error is an unknown index.
	instances, _ := c.informer.GetTypedIndexer().ByTypedIndex(index, value)
	for _, instance := range instances {
		c.queue.AddBacklog(cache.MetaObjectToName(instance))
	}
}

func hasFinalizer(obj metav1.Object, finalizer string) bool {
	return slices.Contains(obj.GetFinalizers(), finalizer)
}
