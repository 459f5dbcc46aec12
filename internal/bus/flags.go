package bus

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"google.golang.org/protobuf/proto"

	"github.com/sluice/sluice/internal/base/fault"
	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/base/subjects"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

// Flags are durable signals to whichever stage owns a turn: a cancel, or the verdict of
// a parallel input guard. The stage appends the outcome itself, so a log has one writer.
type Flags struct {
	js jetstream.JetStream
	kv jetstream.KeyValue

	mu        sync.Mutex
	copy      flagCopy
	listeners map[string][]*func([]byte)
}

func newFlags(js jetstream.JetStream, kv jetstream.KeyValue) *Flags {
	return &Flags{js: js, kv: kv, listeners: map[string][]*func([]byte){}}
}

// The user is part of the key, so a flag raised before the task is stored, when its
// owner cannot be checked, reaches no one else's task.
func cancelKey(tenant, task, user string) string {
	return "cancel." + tenant + "." + task + "." + subjects.ID(user)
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

// Refused asks the leader whether the verdict that the envelope awaits is a refusal.
func (f *Flags) Refused(ctx context.Context, env *meshv1.Envelope) (bool, error) {
	value, raised, err := f.read(ctx, verdictKey(env))
	return raised && decodeVerdict(value).GetFailure() != nil, err
}

// Allowed reports whether the envelope awaits no verdict, or the leader has one that allows it.
func (f *Flags) Allowed(ctx context.Context, env *meshv1.Envelope) (bool, error) {
	if env.GetAwaitedVerdict() == "" {
		return true, nil
	}
	value, raised, err := f.read(ctx, verdictKey(env))
	return raised && decodeVerdict(value).GetFailure() == nil, err
}

// OnCancel calls fn once when the envelope's task is canceled. fn must not block. A cancel that came
// earlier may show only after CatchUp.
func (f *Flags) OnCancel(env *meshv1.Envelope, fn func()) (stop func()) {
	return f.listen(cancelKey(env.GetTenant(), env.GetTaskId(), env.GetUser()), func([]byte) { fn() })
}

// OnRefusal is OnCancel for a refusal by the verdict that the envelope awaits.
func (f *Flags) OnRefusal(env *meshv1.Envelope, fn func(*sluicev1.Failure)) (stop func()) {
	return f.listen(verdictKey(env), func(value []byte) {
		if failure := decodeVerdict(value).GetFailure(); failure != nil {
			fn(failure)
		}
	})
}

// Verdict waits for the verdict that the envelope awaits.
func (f *Flags) Verdict(ctx context.Context, env *meshv1.Envelope) (*meshv1.Verdict, error) {
	arrived := make(chan []byte, 1)
	defer f.listen(verdictKey(env), func(value []byte) { arrived <- value })()
	for ask := !f.Copied(env); ; ask = true {
		// The copy forgets a verdict after a while.
		if ask {
			_ = f.refresh(ctx, verdictKey(env)) // It is asked for again in a second.
		}
		select {
		case value := <-arrived:
			return decodeVerdict(value), nil
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		case <-time.After(time.Second):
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
	return fault.Outage(err)
}

func (f *Flags) read(ctx context.Context, key string) (value []byte, raised bool, err error) {
	ctx, cancel := bounded(ctx)
	defer cancel()
	entry, err := f.kv.Get(ctx, key)
	if errors.Is(err, jetstream.ErrKeyNotFound) {
		return nil, false, nil
	}
	if err != nil {
		return nil, false, fault.Outage(err)
	}
	return entry.Value(), true, nil
}

// listen calls fn once when the flag is raised, at once if the copy has it. fn must not block.
// A flag that was raised earlier is in the copy only if Copied says so, or else after a refresh.
func (f *Flags) listen(key string, fn func(value []byte)) (stop func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if flag, ok := f.copy.raised[key]; ok {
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

// refresh asks the leader for a flag, and tells its listeners if it is raised.
func (f *Flags) refresh(ctx context.Context, key string) error {
	value, raised, err := f.read(ctx, key)
	if raised {
		f.mu.Lock()
		defer f.mu.Unlock()
		f.notify(key, value)
	}
	return err
}

// notify needs the lock.
func (f *Flags) notify(key string, value []byte) {
	for _, fn := range f.listeners[key] {
		(*fn)(value)
	}
	delete(f.listeners, key)
}
