package bus

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"google.golang.org/protobuf/proto"

	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/meshv1"
)

// Flags are durable signals to whichever stage owns a turn: a cancel, or the verdict of
// a parallel input guard. The stage appends the outcome itself, so a log has one writer.
type Flags struct {
	kv jetstream.KeyValue

	mu        sync.Mutex
	raised    map[string]flag
	listeners map[string][]*func([]byte)
	pruneAt   int
}

type flag struct {
	value []byte
	time  time.Time
}

// remembered is how long a process keeps its copy of a flag, at least.
const remembered = 24 * time.Hour

func newFlags(kv jetstream.KeyValue) *Flags {
	return &Flags{kv: kv, raised: map[string]flag{}, listeners: map[string][]*func([]byte){}}
}

// The user is part of the key, so a flag raised before the task is stored, when its
// owner cannot be checked, reaches no one else's task.
func cancelKey(tenant, task, user string) string {
	return "cancel." + tenant + "." + task + "." + ID(user)
}

func verdictKey(env *meshv1.Envelope) string {
	return "verdict." + env.GetTenant() + "." + env.GetTaskId() + "." + env.GetAwaitedVerdict()
}

// Cancel raises a task's cancel flag.
func (f *Flags) Cancel(ctx context.Context, tenant, task, user string) error {
	return f.raise(ctx, cancelKey(tenant, task, user), nil)
}

// Canceled asks the leader whether the envelope's task has been canceled.
func (f *Flags) Canceled(ctx context.Context, env *meshv1.Envelope) (bool, error) {
	_, raised, err := f.read(ctx, cancelKey(env.GetTenant(), env.GetTaskId(), env.GetUser()))
	return raised, err
}

// Decide stores the verdict that the envelope awaits. The first one stands.
func (f *Flags) Decide(ctx context.Context, env *meshv1.Envelope, verdict *meshv1.Verdict) error {
	value, err := proto.Marshal(verdict)
	if err != nil {
		return err
	}
	return f.raise(ctx, verdictKey(env), value)
}

// verdict waits for the verdict that the envelope awaits.
func (f *Flags) verdict(ctx context.Context, env *meshv1.Envelope) (*meshv1.Verdict, error) {
	arrived := make(chan []byte, 1)
	defer f.listen(verdictKey(env), func(value []byte) { arrived <- value })()
	for {
		select {
		case value := <-arrived:
			return decodeVerdict(value), nil
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		case <-time.After(time.Second):
			// The watcher may be between two consumers.
			if value, raised, _ := f.read(ctx, verdictKey(env)); raised {
				return decodeVerdict(value), nil
			}
		}
	}
}

func decodeVerdict(value []byte) *meshv1.Verdict {
	verdict := &meshv1.Verdict{}
	if err := proto.Unmarshal(value, verdict); err != nil {
		return &meshv1.Verdict{Failure: fault.Of(err).Failure()}
	}
	return verdict
}

func (f *Flags) raise(ctx context.Context, key string, value []byte) error {
	ctx, cancel := bounded(ctx)
	defer cancel()
	_, err := f.kv.Create(ctx, key, value)
	if err != nil {
		// A cluster's conflict code also occurs with no competitor, so look.
		if _, raised, _ := f.read(ctx, key); raised {
			return nil
		}
	}
	return Outage(err)
}

func (f *Flags) read(ctx context.Context, key string) (value []byte, raised bool, err error) {
	ctx, cancel := bounded(ctx)
	defer cancel()
	entry, err := f.kv.Get(ctx, key)
	if errors.Is(err, jetstream.ErrKeyNotFound) {
		return nil, false, nil
	}
	if err != nil {
		return nil, false, Outage(err)
	}
	return entry.Value(), true, nil
}

// listen calls fn once when the flag is raised, at once if it already is. fn must not block.
func (f *Flags) listen(key string, fn func(value []byte)) (stop func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if flag, ok := f.raised[key]; ok {
		fn(flag.value)
		return func() {}
	}
	f.listeners[key] = append(f.listeners[key], &fn)
	return func() {
		f.mu.Lock()
		defer f.mu.Unlock()
		f.listeners[key] = slices.DeleteFunc(f.listeners[key], func(l *func([]byte)) bool { return l == &fn })
		if len(f.listeners[key]) == 0 {
			delete(f.listeners, key)
		}
	}
}

func (f *Flags) update(entry jetstream.KeyValueEntry) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if entry.Operation() != jetstream.KeyValuePut {
		delete(f.raised, entry.Key())
		return
	}
	f.raised[entry.Key()] = flag{entry.Value(), entry.Created()}
	for _, fn := range f.listeners[entry.Key()] {
		(*fn)(entry.Value())
	}
	delete(f.listeners, entry.Key())
	// The bucket expires flags without telling watchers.
	if len(f.raised) > f.pruneAt {
		maps.DeleteFunc(f.raised, func(key string, flag flag) bool {
			// There is a verdict for every turn, and one that is forgotten is read again.
			return time.Since(flag.time) > remembered || key[0] == 'v' && time.Since(flag.time) > time.Minute
		})
		f.pruneAt = 2*len(f.raised) + 1024
	}
}
