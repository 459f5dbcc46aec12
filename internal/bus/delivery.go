package bus

import (
	"context"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/base/subjects"
	"github.com/sluice/sluice/internal/turn"
)

// A Delivery is a submit or an entry of the journal, in one worker's hands.
//
// The worker reads it, appends its successor, and only then calls Ack. If an answer to the server is
// lost, the ack wait brings the message back, and it is found to have a successor.
type Delivery struct {
	queue *Queue
	msg   jetstream.Msg
	meta  *jetstream.MsgMetadata
	// pulled is when the worker asked for messages, so the server sent this one no earlier.
	pulled time.Time
	// place is nil unless the message has to keep its order in a conversation.
	place *place
}

// Count returns how often the message has been delivered, this time included.
func (d *Delivery) Count() uint64 { return d.meta.NumDelivered }

// Fresh reports whether the message's first ack wait is surely far from over, whatever became of the heartbeats.
func (d *Delivery) Fresh() bool { return time.Since(d.pulled) < d.queue.AckWait()*3/4 }

// ID names the message. The time tells it from one of a stream that was made again.
func (d *Delivery) ID() string {
	sequence := strconv.FormatUint(d.meta.Sequence.Stream, 10)
	return subjects.ID(d.meta.Stream, sequence, strconv.FormatInt(d.meta.Timestamp.UnixNano(), 10))
}

// Owner reads the tenant and the task from the subject. One that is not an id is empty.
func (d *Delivery) Owner() (tenant, task string) {
	i := 0
	for token := range strings.SplitSeq(d.msg.Subject(), ".") {
		if i == 3 && subjects.ValidID(token) {
			tenant = token
		} else if i == 4 && subjects.ValidID(token) {
			task = token
		}
		i++
	}
	return tenant, task
}

// Submit returns a message of the inbox.
func (d *Delivery) Submit() Submit {
	tenant, _ := d.Owner()
	return Submit{
		Tenant: tenant, Data: d.msg.Data(), JSON: subjects.IsJSON(d.msg.Headers(), d.msg.Data()),
		ID: d.ID(), Time: d.meta.Timestamp, Sequence: d.meta.Sequence.Stream,
	}
}

// Trace returns the trace context that a submit was published with, or nil. NATS keeps the case of a
// header's name, and OpenTelemetry's libraries differ in it.
func (d *Delivery) Trace() *meshv1.TraceContext {
	var parent, state string
	for name, values := range d.msg.Headers() {
		switch strings.ToLower(name) {
		case subjects.Traceparent:
			parent = strings.Join(values, ",")
		case subjects.Tracestate:
			state = strings.Join(values, ",")
		}
	}
	if parent == "" {
		return nil
	}
	return &meshv1.TraceContext{Parent: parent, State: state}
}

// Read returns the envelope to work on, and the cursor that appends its successor. For a submit the
// envelope is empty. With again, another attempt may have come first, so Read looks at the log's head:
// it goes on from the entry's latest note, or returns ErrSuperseded.
func (d *Delivery) Read(ctx context.Context, again bool) (*meshv1.Envelope, *Cursor, error) {
	journal, stage := d.queue.bus.Journal, d.queue.stage
	if stage == turn.Inbox {
		return &meshv1.Envelope{}, &Cursor{journal: journal, conversation: d.place.conversation}, nil
	}
	cursor := journal.At(d.meta.Sequence.Stream)
	subject, data := d.msg.Subject(), d.msg.Data()
	if again {
		head, err := journal.log.last(ctx, strings.TrimSuffix(subject, string(stage))+"*")
		switch {
		case err != nil:
			return nil, nil, err
		case isNoteOn(head, cursor.Entry):
			cursor.Head, subject, data = head.Sequence, head.Subject, head.Data
		case head == nil || head.Sequence < cursor.Entry:
			return nil, nil, ErrEntryMissing
		case head.Sequence > cursor.Entry:
			return nil, nil, ErrSuperseded
		}
	}
	env, stored, err := journal.decodeWithChunks(ctx, subject, data)
	cursor.stored = stored
	return env, cursor, err
}

// AwaitStart returns once the conversation's earlier messages allow work on this one. Before it
// waits for one it calls idle, since that one may need the worker's slot. Call Leave afterwards.
func (d *Delivery) AwaitStart(ctx context.Context, idle func()) error {
	if d.queue.stage == turn.Inbox {
		return d.queue.order.await(ctx, d.place, screenedAhead, idle)
	}
	return d.queue.order.await(ctx, d.place, 0, idle)
}

// AwaitHandOver is AwaitStart for the append. A submit is screened beside earlier ones, and has to
// wait for them here.
func (d *Delivery) AwaitHandOver(ctx context.Context, idle func()) error {
	if d.queue.stage != turn.Inbox {
		return nil
	}
	return d.queue.order.await(ctx, d.place, 0, idle)
}

// Leave lets the conversation's later messages go on if this one is finished. If not, it keeps its place.
func (d *Delivery) Leave(finished bool) { d.queue.order.leave(d.place, finished) }

// InProgress starts the ack wait again. If that is lost, the message is delivered twice, which is safe.
func (d *Delivery) InProgress() { _ = d.msg.InProgress() }

// Ack says that the message needs no more work.
func (d *Delivery) Ack() { d.queue.bus.acks.add(d.msg) }

// GiveBack has the message delivered again after a delay.
func (d *Delivery) GiveBack(delay time.Duration) { _ = d.msg.NakWithDelay(delay) }

// Recall returns a function that ends the delay of GiveBack. The server takes a second request for a
// message in place of the first. The function does not keep the message in memory.
func (d *Delivery) Recall() func() {
	conn, reply := d.queue.bus.JS.Conn(), d.msg.Reply()
	return func() { _ = conn.Publish(reply, []byte("-NAK")) }
}

// Erase overwrites a submit on the disk.
func (d *Delivery) Erase(ctx context.Context) error {
	return d.queue.bus.inbox.SecureDeleteMsg(ctx, d.meta.Sequence.Stream)
}
