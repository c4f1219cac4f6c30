package owner

import (
	"context"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/tools/cache"
)

// linger keeps an unused watch for a while, since the next user is often moments away.
const linger = 10 * time.Second

type runner interface{ run(ctx context.Context) }

// pool runs one watch for each key that has users.
type pool[K comparable, W runner] struct {
	open func(K) W

	mu      sync.RWMutex
	ctx     context.Context // nil until run
	running sync.WaitGroup
	members map[K]*member[W]
	uses    map[cache.ObjectName][]K
}

type member[W runner] struct {
	watch     W
	users     sets.Set[cache.ObjectName]
	stop      context.CancelFunc
	idleSince time.Time
}

func newPool[K comparable, W runner](open func(K) W) *pool[K, W] {
	return &pool[K, W]{open: open, members: map[K]*member[W]{}, uses: map[cache.ObjectName][]K{}}
}

// run starts the watches that have users already, and joins all of them when ctx is done.
func (p *pool[K, W]) run(ctx context.Context) {
	p.mu.Lock()
	p.ctx = ctx
	for _, m := range p.members {
		p.start(m)
	}
	p.mu.Unlock()

	<-ctx.Done()
	p.mu.Lock()
	p.ctx = nil
	p.mu.Unlock()
	p.running.Wait()
}

func (p *pool[K, W]) start(m *member[W]) {
	if p.ctx == nil {
		return
	}
	ctx, stop := context.WithCancel(p.ctx)
	m.stop = stop
	p.running.Go(func() { m.watch.run(ctx) })
}

// use replaces the set of keys that a user needs.
func (p *pool[K, W]) use(user cache.ObjectName, keys []K) {
	p.mu.Lock()
	defer p.mu.Unlock()
	before := p.uses[user]
	if slices.Equal(before, keys) {
		return
	}
	for _, key := range keys {
		m, ok := p.members[key]
		if !ok {
			m = &member[W]{watch: p.open(key), users: sets.New[cache.ObjectName](), stop: func() {}}
			p.members[key] = m
			p.start(m)
		}
		m.users.Insert(user)
	}
	for _, key := range before {
		if !slices.Contains(keys, key) {
			p.release(user, key)
		}
	}
	if len(keys) == 0 {
		delete(p.uses, user)
	} else {
		p.uses[user] = slices.Clone(keys)
	}
}

func (p *pool[K, W]) release(user cache.ObjectName, key K) {
	m := p.members[key]
	if m.users.Delete(user).Len() > 0 {
		return
	}
	m.idleSince = time.Now()
	time.AfterFunc(linger, func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		if p.members[key] == m && m.users.Len() == 0 && time.Since(m.idleSince) >= linger {
			m.stop()
			delete(p.members, key)
		}
	})
}

func (p *pool[K, W]) get(key K) (watch W, ok bool) {
	p.mu.RLock()
	defer p.mu.RUnlock()
	m, ok := p.members[key]
	if !ok {
		return watch, false
	}
	return m.watch, true
}

// keys returns the keys that are being watched.
func (p *pool[K, W]) keys() []K {
	p.mu.RLock()
	defer p.mu.RUnlock()
	return sets.KeySet(p.members).UnsortedList()
}

func (p *pool[K, W]) users(key K) []cache.ObjectName {
	p.mu.RLock()
	defer p.mu.RUnlock()
	if m, ok := p.members[key]; ok {
		return m.users.UnsortedList()
	}
	return nil
}

func (p *pool[K, W]) usedBy(key K, user cache.ObjectName) bool {
	p.mu.RLock()
	defer p.mu.RUnlock()
	return slices.Contains(p.uses[user], key)
}
