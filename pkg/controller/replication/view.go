package replication

import (
	"maps"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"

	kudo "planwright.dev/planwright/pkg/apis/kudo/v1beta1"
	"planwright.dev/planwright/pkg/plan"
)

// view is a source as one connection has shown it. It is safe for concurrent use.
type view struct {
	mu     sync.Mutex
	offers map[cache.ObjectName]offer
	// witnessed holds when each line was seen to be deleted, by ledger key.
	witnessed map[string]time.Time
	// ledger holds each shard's entries. It is nil if the source's ledger is forbidden to us.
	ledger map[string]map[string]string
}

type offer struct {
	instance *kudo.Instance
	// previous is the mutation hash before the latest edit.
	previous string
}

func newView() *view {
	return &view{offers: map[cache.ObjectName]offer{}, witnessed: map[string]time.Time{}, ledger: map[string]map[string]string{}}
}

// putInstance takes in a watch event, and reports whether it matters.
func (v *view) putInstance(event watch.EventType, instance *kudo.Instance, now time.Time) bool {
	instance.ManagedFields, instance.Status, instance.Spec.RequestedBy = nil, kudo.InstanceStatus{}, nil
	name := cache.MetaObjectToName(instance)
	v.mu.Lock()
	defer v.mu.Unlock()
	before, key := v.offers[name], ledgerKey(instance)
	switch _, known := v.witnessed[key]; {
	case event != watch.Deleted && isLive(instance):
		delete(v.witnessed, key)
	case !known:
		v.witnessed[key] = now
	}
	if event == watch.Deleted {
		delete(v.offers, name)
		return true
	}
	after := offer{instance: instance, previous: before.previous}
	if hash := plan.MarksOf(before.instance).Hash; hash != plan.MarksOf(instance).Hash {
		after.previous = hash
	}
	v.offers[name] = after
	return matters(before.instance, instance)
}

// matters reports whether more than the status has changed.
func matters(before, after *kudo.Instance) bool {
	return before == nil || after == nil || before.UID != after.UID || before.Generation != after.Generation || isLive(before) != isLive(after) ||
		isChild(before) != isChild(after) || !maps.Equal(before.Labels, after.Labels) || !maps.Equal(before.Annotations, after.Annotations)
}

// putShard takes in a watch event, and returns the keys that have a new tombstone.
func (v *view) putShard(event watch.EventType, shard *corev1.ConfigMap) (buried []string) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if event == watch.Deleted {
		delete(v.ledger, shard.Name)
		return nil
	}
	for key, entry := range shard.Data {
		if isTombstone(entry) && !isTombstone(v.ledger[shard.Name][key]) {
			buried = append(buried, key)
		}
	}
	v.ledger[shard.Name] = shard.Data
	return buried
}

// fill adds what the source has to say about a name to a world that holds the local Instance.
func (v *view) fill(w *world, name cache.ObjectName) {
	v.mu.Lock()
	defer v.mu.Unlock()
	w.source, w.previous = v.offers[name].instance, v.offers[name].previous
	w.fromHub = plan.MarksOf(w.source).Origin == "" && v.ledger != nil && v.ledger[shardOf(subscriberKey)][subscriberKey] == ""
	w.deletedThere = w.local != nil && v.deletedLocked(ledgerKey(w.local))
}

func (v *view) deleted(key string) bool {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.deletedLocked(key)
}

func (v *view) deletedLocked(key string) bool {
	_, witnessed := v.witnessed[key]
	return witnessed || isTombstone(v.ledger[shardOf(key)][key])
}

// unconfirmed returns when the line was seen to be deleted, if the source's ledger does not say so too.
func (v *view) unconfirmed(key string) (time.Time, bool) {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.witnessed[key], !isTombstone(v.ledger[shardOf(key)][key])
}

func (v *view) instances() []*kudo.Instance {
	v.mu.Lock()
	defer v.mu.Unlock()
	instances := make([]*kudo.Instance, 0, len(v.offers))
	for _, o := range v.offers {
		instances = append(instances, o.instance)
	}
	return instances
}
