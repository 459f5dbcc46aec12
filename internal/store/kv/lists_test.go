package kv_test

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/store"
	"github.com/sluice/sluice/internal/store/storetest"
	"github.com/sluice/sluice/internal/testkit/natstest"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

const (
	failed  = sluicev1.State_STATE_FAILED
	decided = meshv1.PauseRecord_STATE_DECIDED
)

var (
	failedTasks   = store.ListQuery{Tenant: storetest.Tenant, State: failed, Limit: 50}
	decidedPauses = store.PauseQuery{State: decided, Limit: 50}
)

// fill stores a failed task, a decided pause, and then many tasks that wait for staff.
func fill(d *storetest.Driver, tasks int) {
	d.Finish(d.Turn("failed", "1", ""), failed)
	for i := range tasks {
		d.Pause(d.Turn(fmt.Sprint("t", i), "1", ""), d.Approval(fmt.Sprint("p", i), "lead"))
	}
	decide(d, "p0")
}

func decide(d *storetest.Driver, id string) {
	r, err := d.Store.Pause(d.Context(), storetest.Tenant, id)
	d.OK(err)
	r.State = decided
	d.OK(d.Store.UpdatePause(d.Context(), r))
}

func latestAudit(d *storetest.Driver) string {
	page, _, err := d.Store.Audit(d.Context(), store.AuditQuery{Tenant: storetest.Tenant, NewestFirst: true, Limit: 3})
	d.OK(err)
	return page[0].GetId()
}

func TestFilteredListsDoNotAskForEveryRecord(t *testing.T) {
	js := natstest.Single(t).JetStream(t)
	orch := setup(t, js, 1, jetstream.MemoryStorage)
	writer := storetest.NewDriver(t, open(t, js, orch))
	const tasks = 400
	fill(writer, tasks)
	d := storetest.NewDriver(t, open(t, js, orch))

	lists := func() uint64 {
		sent := js.Conn().Stats().OutMsgs
		d.List(failedTasks, "failed")
		d.Pauses(decidedPauses, "p0")
		d.Equal("the latest record", latestAudit(d), fmt.Sprint("t", tasks-1, "/1"))
		return js.Conn().Stats().OutMsgs - sent
	}
	lists()
	if requests := lists(); requests > tasks/10 {
		t.Errorf("listing again took %d requests among %d tasks", requests, tasks)
	}

	// What another process writes or deletes shows at once.
	writer.OK(writer.Store.Expire(t.Context(), store.Cutoffs{Tasks: writer.Now(), Audit: writer.Now()}))
	writer.Finish(writer.Turn("later", "1", ""), failed)
	decide(writer, "p7")
	d.List(failedTasks, "later")
	d.Pauses(decidedPauses, "p7", "p0")
	d.Audit(store.AuditQuery{Limit: 2}, "later/1")
}

func TestAListThatIsCutShortIsWholeInTheEnd(t *testing.T) {
	js := natstest.Single(t).JetStream(t)
	orch := setup(t, js, 1, jetstream.MemoryStorage)
	const tasks = 400
	fill(storetest.NewDriver(t, open(t, js, orch)), tasks)
	d := storetest.NewDriver(t, open(t, js, orch))
	waiting := store.ListQuery{Tenant: storetest.Tenant, State: sluicev1.State_STATE_INPUT_REQUIRED, Limit: 90}
	for patience := 100 * time.Microsecond; ; patience += patience / 2 {
		ctx, cancel := context.WithTimeout(t.Context(), patience)
		_, _, err := d.Store.List(ctx, waiting)
		cancel()
		if !errors.Is(err, context.DeadlineExceeded) {
			d.OK(err)
			break
		}
	}
	left := tasks
	for more := true; more; more = waiting.PageToken != "" {
		page, next, err := d.Store.List(t.Context(), waiting)
		d.OK(err)
		for _, record := range page {
			left--
			d.Equal("the next task", record.GetTask().GetTaskId(), fmt.Sprint("t", left))
		}
		waiting.PageToken = next
	}
	d.Equal("tasks that were not listed", left, 0)
}

// BenchmarkLists reports what each list takes among 50,000 tasks: the first time in a
// process, and from then on.
func BenchmarkLists(b *testing.B) {
	js := natstest.Single(b).JetStream(b)
	orch := setup(b, js, 1, jetstream.FileStorage)
	fill(storetest.NewDriver(b, open(b, js, orch)), 50_000)
	for name, list := range map[string]func(*storetest.Driver){
		"TasksByState":  func(d *storetest.Driver) { d.List(failedTasks, "failed") },
		"DecidedPauses": func(d *storetest.Driver) { d.Pauses(decidedPauses, "p0") },
		"Audit":         func(d *storetest.Driver) { latestAudit(d) },
	} {
		b.Run(name, func(b *testing.B) {
			d := storetest.NewDriver(b, open(b, js, orch))
			start := time.Now()
			list(d)
			first := time.Since(start)
			for b.Loop() {
				list(d)
			}
			b.ReportMetric(float64(first.Milliseconds()), "ms/first")
		})
	}
}

// afterInfo has a store call then, each time that it has asked where its stream ends.
type afterInfo struct {
	jetstream.JetStream
	then func()
}

func (a afterInfo) Stream(ctx context.Context, name string) (jetstream.Stream, error) {
	stream, err := a.JetStream.Stream(ctx, name)
	return streamAfterInfo{stream, a.then}, err
}

type streamAfterInfo struct {
	jetstream.Stream
	then func()
}

func (s streamAfterInfo) Info(ctx context.Context, opts ...jetstream.StreamInfoOpt) (*jetstream.StreamInfo, error) {
	defer s.then()
	return s.Stream.Info(ctx, opts...)
}

func TestAConversationIsListedThoughItsTurnClosesMeanwhile(t *testing.T) {
	js := natstest.Single(t).JetStream(t)
	orch := setup(t, js, 1, jetstream.MemoryStorage)
	d := storetest.NewDriver(t, open(t, js, orch))
	d.Finish(d.Turn("first", "1", "chat"), completed)
	running := d.Turn("second", "1", "chat")
	d.Open(running, store.Run)

	lister := open(t, afterInfo{js, sync.OnceFunc(func() { d.Close(d.Ending(running, completed), nil) })}, orch)
	page, _, err := lister.ListConversations(t.Context(),
		store.ConversationQuery{Tenant: storetest.Tenant, User: "kim", Limit: 10})
	d.OK(err)
	d.Equal("conversations", len(page), 1)
}
