package replication

import (
	"context"
	"fmt"
	"maps"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	coreinformers "k8s.io/client-go/informers/core/v1"
	"k8s.io/client-go/tools/cache"

	kudo "planwright.dev/planwright/pkg/apis/kudo/v1beta1"
	"planwright.dev/planwright/pkg/identity"
	"planwright.dev/planwright/pkg/workqueue"
)

const (
	// crdAnnotation holds the UID of the CRD whose Instances a shard lists.
	crdAnnotation = "planwright.dev/crd-uid"
	instanceCRD   = "instances.kudo.dev"

	// ledgerPause spaces the ledger's writes, so that in a burst each covers many Instances.
	ledgerPause         = 50 * time.Millisecond
	expiryCheckInterval = 24 * time.Hour
)

var crds = schema.GroupVersionResource{Group: "apiextensions.k8s.io", Version: "v1", Resource: "customresourcedefinitions"}

// ledger keeps this cluster's ledger.
type ledger struct {
	*Controller
	shards cache.SharedIndexInformer
	queue  *workqueue.Queue

	mu sync.Mutex
	// alive and deleted hold lines by shard and key.
	alive, deleted map[string]map[string]member
}

// member is a line's Instance in this cluster.
type member struct {
	name    cache.ObjectName
	created time.Time
}

func memberOf(instance *kudo.Instance) member {
	return member{cache.MetaObjectToName(instance), instance.CreationTimestamp.Time}
}

func newLedger(c *Controller) *ledger {
	l := &ledger{
		Controller: c,
		shards:     coreinformers.NewFilteredConfigMapInformer(c.Kube, identity.SystemNamespace, 0, nil, onlyLedger),
		alive:      map[string]map[string]member{},
		deleted:    map[string]map[string]member{},
	}
	for digit := range 16 {
		shard := shardOf(fmt.Sprintf("%x", digit))
		l.alive[shard], l.deleted[shard] = map[string]member{}, map[string]member{}
	}
	l.queue = workqueue.New("ledger", l.sync)
	return l
}

func onlyLedger(options *metav1.ListOptions) { options.LabelSelector = ledgerLabel }

// observe notes a change of a local Instance. Either side may be nil.
func (l *ledger) observe(before, after *kudo.Instance) {
	var left, came string
	if before != nil && !isChild(before) {
		left = ledgerKey(before)
	}
	if isLive(after) && !isChild(after) {
		came = ledgerKey(after)
	}
	if left == came {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if left != "" {
		delete(l.alive[shardOf(left)], left)
		l.deleted[shardOf(left)][left] = memberOf(before)
		l.wake(shardOf(left))
	}
	if came != "" {
		l.alive[shardOf(came)][came] = memberOf(after)
		delete(l.deleted[shardOf(came)], came)
		l.wake(shardOf(came))
	}
}

func shardKey(shard string) cache.ObjectName {
	return cache.NewObjectName(identity.SystemNamespace, shard)
}

// wake needs no lock, since the set of shards never changes.
func (l *ledger) wake(shard string) {
	if l.alive[shard] != nil {
		l.queue.Add(shardKey(shard))
	}
}

func (l *ledger) wakeAll() {
	for shard := range l.alive {
		l.wake(shard)
	}
}

// nameOf finds the local Instance of a line. The key may be any text.
func (l *ledger) nameOf(key string) (cache.ObjectName, bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	m, ok := l.alive[shardOf(key)][key]
	return m.name, ok
}

// knows reports whether the line lives here, or has.
func (l *ledger) knows(key string) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	shard := shardOf(key)
	_, alive := l.alive[shard][key]
	_, deleted := l.deleted[shard][key]
	return alive || deleted || l.stored(shard).Data[key] != ""
}

// stored returns a shard from the cache, or one that is ready to be created.
func (l *ledger) stored(shard string) *corev1.ConfigMap {
	if cached, ok, _ := l.shards.GetStore().GetByKey(shardKey(shard).String()); ok {
		return cached.(*corev1.ConfigMap)
	}
	return &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: shard, Labels: map[string]string{ledgerLabel: "true"}}}
}

func (l *ledger) sync(ctx context.Context, key cache.ObjectName) error {
	l.queue.AddAfter(key, expiryCheckInterval)
	shard := l.stored(key.Name)
	census := l.census(shard)
	if maps.Equal(census.settle(shard.Data), shard.Data) {
		return nil
	}
	crd, err := l.Metadata.Resource(crds).Get(ctx, instanceCRD, metav1.GetOptions{})
	if err != nil && !apierrors.IsNotFound(err) {
		return err
	}
	shard = shard.DeepCopy()
	going := err != nil || crd.DeletionTimestamp != nil
	l.forget(key.Name, census.deleted, func(m member) bool { return going || m.created.Before(crd.CreationTimestamp.Time) })
	census.wiped = going || shard.Annotations[crdAnnotation] != string(crd.UID)
	if !going {
		metav1.SetMetaDataAnnotation(&shard.ObjectMeta, crdAnnotation, string(crd.UID))
	}
	shard.Data = census.settle(shard.Data)
	return l.write(ctx, shard)
}

func (l *ledger) census(shard *corev1.ConfigMap) *census {
	c := &census{subscribed: len(l.sources.ListKeys()) > 0, now: l.Clock.Now(), mayReturn: l.mayReturn()}
	l.mu.Lock()
	defer l.mu.Unlock()
	// A deletion is remembered until the cache shows its tombstone, so that knows never has a gap.
	maps.DeleteFunc(l.deleted[shard.Name], func(key string, _ member) bool { return isTombstone(shard.Data[key]) })
	c.alive, c.deleted = sets.KeySet(l.alive[shard.Name]), sets.KeySet(l.deleted[shard.Name])
	if c.subscribed && shard.Name == shardOf(subscriberKey) {
		c.alive.Insert(subscriberKey)
	}
	return c
}

// forget drops the deletions that a CRD's deletion caused, from keys too.
func (l *ledger) forget(shard string, keys sets.Set[string], wentWithCRD func(member) bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for key := range keys {
		if wentWithCRD(l.deleted[shard][key]) {
			delete(l.deleted[shard], key)
			keys.Delete(key)
		}
	}
}

func (l *ledger) write(ctx context.Context, shard *corev1.ConfigMap) (err error) {
	configMaps := l.Kube.CoreV1().ConfigMaps(identity.SystemNamespace)
	if shard.UID == "" {
		_, err = configMaps.Create(ctx, shard, metav1.CreateOptions{})
	} else {
		_, err = configMaps.Update(ctx, shard, metav1.UpdateOptions{})
	}
	if err != nil {
		return fmt.Errorf("writing the replication ledger: %w", err)
	}
	l.Clock.Sleep(ledgerPause)
	return nil
}
