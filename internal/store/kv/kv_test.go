package kv_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/store"
	"github.com/sluice/sluice/internal/store/kv"
	"github.com/sluice/sluice/internal/store/storetest"
	"github.com/sluice/sluice/internal/testkit/natstest"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

const completed = sluicev1.State_STATE_COMPLETED

var orchestrators atomic.Int32

// setup makes a new bucket and returns its orchestrator.
func setup(t testing.TB, js jetstream.JetStream, replicas int, storage jetstream.StorageType) string {
	t.Helper()
	orch := fmt.Sprint("o", orchestrators.Add(1))
	if err := kv.Setup(t.Context(), js, orch, replicas, storage); err != nil {
		t.Fatal(err)
	}
	return orch
}

func open(t testing.TB, js jetstream.JetStream, orch string) *kv.Store {
	t.Helper()
	s, err := kv.Open(t.Context(), js, orch)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func TestContract(t *testing.T) {
	for name, c := range map[string]struct {
		servers int
		storage jetstream.StorageType
	}{
		"File": {1, jetstream.FileStorage}, "Memory": {1, jetstream.MemoryStorage},
		"Cluster": {3, jetstream.FileStorage},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			js := natstest.Start(t, c.servers).JetStream(t)
			storetest.Run(t, func(t *testing.T) store.Store { return open(t, js, setup(t, js, c.servers, c.storage)) })
		})
	}
}

// intercepted lets a test stand between a store and its writes.
type intercepted struct {
	jetstream.JetStream
	around func(subject string, write func() error) error
}

func (i *intercepted) PublishMsg(
	ctx context.Context, msg *nats.Msg, opts ...jetstream.PublishOpt,
) (ack *jetstream.PubAck, err error) {
	err = i.around(msg.Subject, func() error {
		ack, err = i.JetStream.PublishMsg(ctx, msg, opts...)
		return err
	})
	return ack, err
}

var errCrash = errors.New("crash")

// redelivered repeats a call that crashed, as the bus does.
type redelivered struct{ store.Store }

func (r redelivered) OpenTurn(ctx context.Context, o store.Open) (store.Opened, error) {
	if opened, err := r.Store.OpenTurn(ctx, o); !errors.Is(err, errCrash) {
		return opened, err
	}
	return r.Store.OpenTurn(ctx, o)
}

func (r redelivered) CloseTurn(ctx context.Context, c store.Close) (*meshv1.Envelope, error) {
	if wake, err := r.Store.CloseTurn(ctx, c); !errors.Is(err, errCrash) {
		return wake, err
	}
	return r.Store.CloseTurn(ctx, c)
}

func (r redelivered) Expire(ctx context.Context, before store.Cutoffs) error {
	if err := r.Store.Expire(ctx, before); !errors.Is(err, errCrash) {
		return err
	}
	return r.Store.Expire(ctx, before)
}

func TestARepeatRepairsACrashAtAnyWrite(t *testing.T) {
	js := natstest.Single(t).JetStream(t)
	story := func(t *testing.T, crashAt int, stored bool) (writes int) {
		crashing := &intercepted{js, func(_ string, write func() error) error {
			writes++
			if writes != crashAt {
				return write()
			}
			if stored {
				_ = write() // The worker dies without hearing how it went.
			}
			return errCrash
		}}
		d := storetest.NewDriver(t, redelivered{open(t, crashing, setup(t, js, 1, jetstream.MemoryStorage))})
		a, b, reply := d.Turn("a", "1", "c"), d.Turn("b", "1", "c"), d.Turn("a", "2", "c")
		d.Open(a, store.Run)
		d.Open(b, store.Parked)
		d.Close(d.Pausing(a, d.Approval("p", "lead"), d.Approval("q", "lead")), b.Envelope)
		d.Pauses(store.PauseQuery{Limit: 5, State: meshv1.PauseRecord_STATE_PENDING}, "p", "q")
		d.Open(reply, store.Parked)
		d.Open(b, store.Run)
		d.Close(d.Ending(b, completed), reply.Envelope)
		d.Equal("tool calls", d.Open(reply, store.Run).ToolCalls, 2)
		d.Close(d.Ending(reply, completed), nil)

		all := store.ListQuery{Tenant: storetest.Tenant, Limit: 5}
		d.History("c", "a", "b", "a")
		d.List(all, "b", "a")
		d.Audit(store.AuditQuery{}, "a/1", "b/1", "a/2")
		d.Usage(store.UsageQuery{}, "// 27+3 0.75")
		d.Overdue(d.Now(), 5)
		d.Pauses(store.PauseQuery{Limit: 5, State: meshv1.PauseRecord_STATE_CLOSED}, "q", "p")
		d.OK(d.Store.Expire(t.Context(), store.Cutoffs{Tasks: d.Now()}))
		d.List(all)
		d.Pauses(store.PauseQuery{Limit: 5})
		return writes
	}
	for i := range story(t, 0, false) {
		t.Run(fmt.Sprint("Before", i+1), func(t *testing.T) { story(t, i+1, false) })
		t.Run(fmt.Sprint("After", i+1), func(t *testing.T) { story(t, i+1, true) })
	}
}

// before runs meanwhile ahead of the first write to a kind of key.
func before(js jetstream.JetStream, kind string, meanwhile func()) jetstream.JetStream {
	done := false
	return &intercepted{js, func(subject string, write func() error) error {
		if !done && strings.Contains(subject, "."+kind+".") {
			done = true
			meanwhile()
		}
		return write()
	}}
}

func TestAStaleOpenDoesNotHoldTheConversation(t *testing.T) {
	js := natstest.Single(t).JetStream(t)
	begin := func(t *testing.T) (*storetest.Driver, store.Open, func(kind string, meanwhile func()) *storetest.Driver) {
		orch := setup(t, js, 1, jetstream.MemoryStorage)
		d := storetest.NewDriver(t, open(t, js, orch))
		return d, d.Turn("t", "1", "c"), func(kind string, meanwhile func()) *storetest.Driver {
			return storetest.NewDriver(t, open(t, before(js, kind, meanwhile), orch))
		}
	}
	t.Run("StalledOverTheClose", func(t *testing.T) {
		d, o, stalled := begin(t)
		stalled("conv", func() { d.Finish(o, completed) }).Open(o, store.Repeat)
		d.Open(d.Turn("next", "1", "c"), store.Run)
	})
	t.Run("WithinTheClose", func(t *testing.T) {
		d, o, stalled := begin(t)
		d.Open(o, store.Run)
		stalled("task", func() { d.Open(o, store.Repeat) }).Close(d.Ending(o, completed), nil)
		d.Open(d.Turn("next", "1", "c"), store.Run)
	})
	t.Run("StalledUntilItHasExpired", func(t *testing.T) {
		d, o, stalled := begin(t)
		stalled("conv", func() {
			d.Finish(o, completed)
			d.OK(d.Store.Expire(t.Context(), store.Cutoffs{Conversations: d.Now()}))
			awaitKeys(t, js, fmt.Sprint("o", orchestrators.Load()), 4)
		}).Open(o, store.Run)
		d.Open(d.Turn("next", "1", "c"), store.Run)
	})
}

func awaitKeys(t *testing.T, js jetstream.JetStream, orch string, want uint64) {
	t.Helper()
	natstest.Eventually(t, fmt.Sprint("the bucket to hold ", want, " keys"), func() bool {
		stream, err := js.Stream(t.Context(), "KV_"+kv.Bucket(orch))
		return err == nil && stream.CachedInfo().State.Msgs == want
	})
}

func TestExpiryLeavesNothingBehind(t *testing.T) {
	js := natstest.Single(t).JetStream(t)
	orch := setup(t, js, 1, jetstream.FileStorage)
	d := storetest.NewDriver(t, open(t, js, orch))
	for i := range 10 {
		d.Finish(d.Turn(fmt.Sprint("t", i), "1", ""), completed)
	}
	awaitKeys(t, js, orch, 50)
	now := d.Now()
	d.OK(d.Store.Expire(t.Context(), store.Cutoffs{Tasks: now, Conversations: now, Audit: now, Charges: now}))
	awaitKeys(t, js, orch, 0)
}

func TestSweepsAndPagesDoNotReadEveryTask(t *testing.T) {
	js := natstest.Single(t).JetStream(t)
	orch := setup(t, js, 1, jetstream.MemoryStorage)
	d := storetest.NewDriver(t, open(t, js, orch))
	rare := d.Turn("rare", "1", "")
	rare.Envelope.User = "lee"
	d.Finish(rare, completed)
	const tasks = 300
	for i := range tasks {
		d.Pause(d.Turn(fmt.Sprint("t", i), "1", ""), d.Approval(fmt.Sprint("p", i), ""))
	}
	d.Open(d.Turn("stuck", "1", ""), store.Run)
	cheap := func(what string, do func()) {
		t.Helper()
		sent := js.Conn().Stats().OutMsgs
		do()
		if requests := js.Conn().Stats().OutMsgs - sent; requests > tasks/10 {
			t.Errorf("%s took %d requests among %d tasks", what, requests, tasks)
		}
	}
	cheap("a page", func() {
		_, _, err := d.Store.List(t.Context(), store.ListQuery{Tenant: storetest.Tenant, Limit: 3})
		d.OK(err)
	})
	cheap("one user's list", func() {
		d.List(store.ListQuery{Tenant: storetest.Tenant, User: "lee", Limit: 50}, "rare")
	})

	overdue := func() { d.Overdue(d.Now(), 5, "stuck") }
	expire := func() { d.OK(d.Store.Expire(t.Context(), store.Cutoffs{Tasks: d.Now()})) }
	overdue()
	expire()
	cheap("a second Overdue", overdue)
	cheap("a second Expire", expire)
	d.Due(d.Now(), 5)
	cheap("a second DuePauses", func() { d.Due(d.Now(), 5) })
	d.Store = open(t, js, orch)
	cheap("a new process's Overdue", overdue)
}
