package meshtest

import (
	"cmp"
	"crypto/rand"
	"slices"
	"sync/atomic"

	"github.com/nats-io/nats.go/micro"
	"github.com/tidwall/gjson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/base/subjects"
	"github.com/sluice/sluice/internal/bus"
	"github.com/sluice/sluice/internal/runner"
	"github.com/sluice/sluice/internal/store"
	"github.com/sluice/sluice/internal/testkit/natstest"
	"github.com/sluice/sluice/internal/turn"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

// Message returns a submit that starts a task of User's in a conversation of its own.
func Message(parts ...*sluicev1.Part) *sluicev1.Submit {
	return &sluicev1.Submit{
		TaskId: rand.Text(), User: User, Message: &sluicev1.Message{MessageId: rand.Text(), Parts: parts},
	}
}

// Text is Message for one text part.
func Text(text string) *sluicev1.Submit { return Message(sluicev1.TextPart(text)) }

// ReplyTo returns a submit that answers a paused task.
func ReplyTo(task *sluicev1.Task, text string) *sluicev1.Submit {
	submit := Text(text)
	submit.TaskId, submit.User = task.GetTaskId(), task.GetUser()
	return submit
}

// Publish returns once the inbox has the submit.
func (m *Mesh) Publish(submit *sluicev1.Submit) {
	m.T.Helper()
	data, err := proto.Marshal(submit)
	m.must(err)
	_, err = m.Bus.JS.Publish(m.Context(), subjects.Submit(m.ID, Tenant), data)
	m.must(err)
}

// Send publishes a submit and returns the task once that turn has closed.
func (m *Mesh) Send(submit *sluicev1.Submit) *sluicev1.Task {
	m.T.Helper()
	m.Publish(submit)
	return m.Await(submit)
}

// Ask is Send for a new task with one text part.
func (m *Mesh) Ask(text string) *sluicev1.Task {
	m.T.Helper()
	return m.Send(Text(text))
}

// Await returns the stored task once the submit's turn has closed, or the task has ended.
// It also holds the task to the promise that what is stored is the fold of its events.
func (m *Mesh) Await(submit *sluicev1.Submit) *sluicev1.Task {
	m.T.Helper()
	var task *sluicev1.Task
	ctx := m.Context()
	natstest.Eventually(m.T, "the turn to close", func() bool {
		record, err := m.Store().Task(ctx, Tenant, submit.GetTaskId())
		task = record.GetTask()
		return err == nil && record.GetTurn() == "" &&
			(task.GetMessageId() == submit.GetMessage().GetMessageId() || task.GetStatus().GetState().Terminal())
	})
	// Nothing can be said of a task whose first events have expired.
	if events := m.Events(task.GetTaskId()); len(events) > 0 && events[0].GetSequence() == 1 {
		fold := &sluicev1.Task{User: task.GetUser(), CreatedAt: task.GetCreatedAt()}
		for _, e := range events {
			if e.GetSequence() <= task.GetSequence() && !fold.Apply(e) {
				m.T.Fatalf("event %d follows event %d", e.GetSequence(), fold.GetSequence())
			}
		}
		if !proto.Equal(fold, task) ||
			task.GetStatus().GetState().Terminal() && len(events) != int(task.GetSequence()) {
			m.T.Fatalf("the snapshot is\n%v\nbut its %d events fold to\n%v", task, len(events), fold)
		}
	}
	return task
}

// Events returns a task's stored events.
func (m *Mesh) Events(task string) []*sluicev1.Event {
	m.T.Helper()
	var events []*sluicev1.Event
	for stored, err := range m.Bus.Events.After(m.Context(), Tenant, task, 0) {
		m.must(err)
		events = append(events, stored.Event)
	}
	return events
}

// AwaitEvents returns a task's events once there are at least n.
func (m *Mesh) AwaitEvents(task string, n int) (events []*sluicev1.Event) {
	m.T.Helper()
	natstest.Eventually(m.T, "the task's events", func() bool {
		events = m.Events(task)
		return len(events) >= n
	})
	return events
}

// Trace returns a task's journal entries.
func (m *Mesh) Trace(task string) []bus.Entry {
	m.T.Helper()
	entries, err := m.Bus.Journal.Trace(m.Context(), Tenant, task)
	m.must(err)
	return entries
}

// Detail returns what a task's trace says of why it failed, which its user is not told.
func (m *Mesh) Detail(task string) (detail string) {
	m.T.Helper()
	for _, e := range m.Trace(task) {
		for _, call := range e.Envelope.GetCalls() {
			detail = cmp.Or(call.GetResult().GetDetail(), detail)
		}
		detail = cmp.Or(e.Envelope.GetOutcome().GetDetail(), detail)
	}
	return detail
}

// Explain returns a task's explanation, as the staff API has it.
func (m *Mesh) Explain(task string) gjson.Result {
	m.T.Helper()
	var reply wrapperspb.BytesValue
	m.must(bus.Ask(m.Context(), m.Conn, subjects.Export(m.ID, Tenant, "explain"), &sluicev1.GetRequest{TaskId: task},
		&reply))
	return gjson.ParseBytes(reply.GetValue())
}

// Stages returns the stages that a task has been handed to, with "note" for a note.
func (m *Mesh) Stages(task string) []turn.Stage {
	m.T.Helper()
	var stages []turn.Stage
	for _, e := range m.Trace(task) {
		stages = append(stages, e.Stage)
	}
	return stages
}

// Audit returns the audit records of a task, or all for an empty id.
func (m *Mesh) Audit(task string) []*meshv1.AuditRecord {
	m.T.Helper()
	records, _, err := m.Store().Audit(m.Context(), store.AuditQuery{TaskID: task})
	m.must(err)
	return records
}

// History returns one of User's conversations.
func (m *Mesh) History(contextID string) []*meshv1.Exchange {
	m.T.Helper()
	history, err := m.Store().History(m.Context(), store.Conversation{Tenant: Tenant, User: User, ContextID: contextID})
	m.must(err)
	return history
}

// API makes a request. A refusal is returned, and any other error fails the test.
func (m *Mesh) API(verb string, req, res proto.Message) *sluicev1.Failure {
	m.T.Helper()
	data, err := proto.Marshal(req)
	m.must(err)
	reply, err := m.Conn.RequestWithContext(m.Context(), subjects.API(m.ID, Tenant, verb), data)
	m.must(err)
	if code := reply.Header.Get(micro.ErrorCodeHeader); code != "" {
		return &sluicev1.Failure{ErrorCode: code, Message: reply.Header.Get(micro.ErrorHeader)}
	}
	m.must(proto.Unmarshal(reply.Data, res))
	return nil
}

// Request is API for a request that must succeed.
func (m *Mesh) Request(verb string, req, res proto.Message) {
	m.T.Helper()
	if f := m.API(verb, req, res); f != nil {
		m.T.Fatalf("%s: %v", verb, f)
	}
}

// Cancel cancels the task of a submit that has been published.
func (m *Mesh) Cancel(submit *sluicev1.Submit) {
	m.T.Helper()
	m.Request("cancel", &sluicev1.CancelRequest{TaskId: submit.GetTaskId(), User: submit.GetUser(), Submitted: true},
		&sluicev1.Task{})
}

// Drain waits until every stage has acknowledged everything.
func (m *Mesh) Drain() {
	m.T.Helper()
	// An entry can move to an earlier stage between two looks, so it takes two quiet rounds.
	quiet, ctx := 0, m.Context()
	natstest.Eventually(m.T, "the stages to run dry", func() bool {
		backlogs, err := m.Bus.Backlogs(ctx)
		quiet++
		if err != nil || slices.ContainsFunc(backlogs, func(b bus.Backlog) bool { return !b.Oldest.IsZero() }) {
			quiet = 0
		}
		return quiet == 2
	})
}

// CrashOnce returns a hook that crashes the first worker to reach the point in the stage
// with an envelope that when accepts; nil accepts any. Use it with a short AckWait.
func CrashOnce(
	stage turn.Stage, at runner.Point, when func(*meshv1.Envelope) bool,
) (hook runner.Hook, crashed *atomic.Bool) {
	crashed = new(atomic.Bool)
	return func(s turn.Stage, p runner.Point, env *meshv1.Envelope) bool {
		return s != stage || p != at || when != nil && !when(env) || crashed.Swap(true)
	}, crashed
}
