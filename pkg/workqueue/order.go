package workqueue

import (
	"container/list"
	"sync"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/tools/cache"
)

// backlogShare gives the backlog one turn in so many, so that a steady stream of
// changes cannot starve it.
const backlogShare = 16

// order decides which waiting key is next. client-go's queue calls it under its own
// lock and does the deduplication; the mutex is for markUrgent, which comes from outside.
type order struct {
	mu              sync.Mutex
	marked          sets.Set[cache.ObjectName]
	urgent, backlog lane
	passedOver      int
}

func newOrder() *order {
	return &order{marked: sets.New[cache.ObjectName](), urgent: newLane(), backlog: newLane()}
}

// markUrgent applies to the key's next turn. The mark has to be kept apart from the
// lanes, because a key that is being synced is pushed only once that sync is done.
func (o *order) markUrgent(key cache.ObjectName) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.marked.Insert(key)
}

func (o *order) Push(key cache.ObjectName) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.marked.Has(key) {
		o.urgent.push(key)
	} else {
		o.backlog.push(key)
	}
}

// Touch is called when a key that already waits is added again.
func (o *order) Touch(key cache.ObjectName) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.marked.Has(key) && o.backlog.remove(key) {
		o.urgent.push(key)
	}
}

func (o *order) Len() int {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.urgent.len() + o.backlog.len()
}

func (o *order) Pop() cache.ObjectName {
	o.mu.Lock()
	defer o.mu.Unlock()
	from := &o.urgent
	if o.backlog.len() > 0 {
		o.passedOver++
		if o.urgent.len() == 0 || o.passedOver == backlogShare {
			from, o.passedOver = &o.backlog, 0
		}
	}
	key := from.pop()
	o.marked.Delete(key)
	return key
}

// lane is first in, first out within a namespace, and round robin between namespaces.
type lane struct {
	turns      *list.List               // of *list.List, the keys of one namespace
	namespaces map[string]*list.Element // into turns
	keys       map[cache.ObjectName]*list.Element
}

func newLane() lane {
	return lane{turns: list.New(), namespaces: map[string]*list.Element{}, keys: map[cache.ObjectName]*list.Element{}}
}

func (l *lane) len() int { return len(l.keys) }

func (l *lane) push(key cache.ObjectName) {
	turn, ok := l.namespaces[key.Namespace]
	if !ok {
		turn = l.turns.PushBack(list.New())
		l.namespaces[key.Namespace] = turn
	}
	l.keys[key] = turn.Value.(*list.List).PushBack(key)
}

func (l *lane) pop() cache.ObjectName {
	turn := l.turns.Front()
	l.turns.MoveToBack(turn)
	key := turn.Value.(*list.List).Front().Value.(cache.ObjectName)
	l.remove(key)
	return key
}

func (l *lane) remove(key cache.ObjectName) bool {
	element, ok := l.keys[key]
	if !ok {
		return false
	}
	delete(l.keys, key)
	turn := l.namespaces[key.Namespace]
	waiting := turn.Value.(*list.List)
	waiting.Remove(element)
	if waiting.Len() == 0 {
		l.turns.Remove(turn)
		delete(l.namespaces, key.Namespace)
	}
	return true
}
