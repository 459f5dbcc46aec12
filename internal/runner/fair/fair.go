// Package fair shares a stage's slots, so that no child, tenant or user holds up the others.
//
// A running entry cannot be stopped to make room, so some slots are kept free for whoever holds
// less. An entry that is refused gives its slot back, and is told when to come again.
package fair

import (
	"maps"
	"sync"
	"time"
)

// Owner is whose entry it is.
type Owner struct{ Tenant, User string }

// Request asks for one slot.
type Request struct {
	Owner Owner
	// Sequence is higher for a newer entry, and Again says that this one has waited before.
	Sequence uint64
	Again    bool
	// Uses names the resources, such as children, that the entry will keep busy.
	Uses map[string]Use
	// Rivals says that there are other resources, for which more slots are kept free.
	Rivals bool
}

// Use is how many calls an entry wants of a resource, and the most that it takes at once, or 0.
type Use struct{ Calls, Limit int }

// Grant is a slot that is held until Release.
type Grant struct {
	// Calls is how many calls may run at once, by resource.
	Calls   map[string]int
	Release func()
	// Spare gives one of a resource's calls back early. Any goroutine may call it, before Release.
	Spare func(name string)
}

// Slots are those of one stage in one process.
type Slots struct {
	mu        sync.Mutex
	free      int
	resources map[string]*resource
}

// New returns n free slots.
func New(n int) *Slots { return &Slots{free: n, resources: map[string]*resource{}} }

// Acquire grants a slot, or returns how long the entry has to stay away.
func (s *Slots) Acquire(r Request) (grant Grant, wait time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	began := time.Now()
	grant.Calls = make(map[string]int, len(r.Uses))
	for name, use := range r.Uses {
		res := s.resource(name)
		calls := res.callsFor(r, use, began)
		if calls <= 0 || !res.hasSlotFor(r, s.free-1) {
			return Grant{}, res.queue.add(r, res.interval(began), began)
		}
		grant.Calls[name] = calls
	}
	s.free--
	for name, calls := range grant.Calls {
		s.resources[name].take(r.Owner, calls, began)
	}
	held := maps.Clone(grant.Calls)
	grant.Release = sync.OnceFunc(func() { s.release(r.Owner, held, began) })
	grant.Spare = func(name string) {
		s.mu.Lock()
		defer s.mu.Unlock()
		held[name]--
		s.resources[name].calls--
	}
	return grant, 0
}

// Borrow counts one more call to a resource, for an entry that has its slot already. It returns nil
// if that would pass the limit.
func (s *Slots) Borrow(name string, limit int) (release func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	res := s.resource(name)
	if limit > 0 && res.calls >= limit {
		return nil
	}
	res.calls++
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		res.calls--
	}
}

func (s *Slots) release(owner Owner, granted map[string]int, began time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.free++
	for name, calls := range granted {
		s.resources[name].giveBack(owner, calls, began)
	}
}

func (s *Slots) resource(name string) *resource {
	if s.resources[name] == nil {
		s.resources[name] = &resource{held: map[string]map[string]int{}, queue: queue{owners: map[Owner]waiting{}}}
	}
	return s.resources[name]
}
