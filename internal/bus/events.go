package bus

import (
	"context"
	"errors"
	"iter"

	"github.com/nats-io/nats.go"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/sluice/sluice/internal/base/fault"
	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/base/subjects"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

// ErrBehind means that the task has events which the envelope has not folded in.
var ErrBehind = errors.New("the task has newer events")

// Events holds what each task's user has been told. A task's subject is the arbiter of
// that: whoever loses a publish adopts what is stored.
type Events struct {
	log   casLog
	names Names
}

// Publish completes event as the next one of the envelope's task, stores it, and folds it
// into the envelope. After ErrBehind, call Adopt and decide again. The findings may be nil.
func (e *Events) Publish(ctx context.Context, env *meshv1.Envelope, event *sluicev1.Event, findings *Findings) error {
	event.TaskId = env.GetTaskId()
	event.ContextId = env.GetContextId()
	event.MessageId = env.GetRequest().GetMessageId()
	event.Sequence, event.Time = env.GetTask().GetSequence()+1, timestamppb.Now()
	event.Origin = &sluicev1.Origin{
		Turn: env.GetTurn(), Entry: env.GetEntry(), DraftOffset: event.GetOrigin().GetDraftOffset(),
	}
	data, err := proto.Marshal(event)
	if err != nil {
		return fault.New(sluicev1.CodeInternalError, err)
	}
	subject := subjects.Event(string(e.names), env.GetTenant(), env.GetTaskId())
	msg := &nats.Msg{Subject: subject, Data: data}
	if event.GetStatus().GetState() == sluicev1.State_STATE_INPUT_REQUIRED {
		if err := e.stampQuestion(ctx, msg); err != nil {
			return err
		}
	}
	if findings != nil {
		if err := findings.stamp(msg); err != nil {
			return fault.New(sluicev1.CodeInternalError, err)
		}
	}
	seq, err := e.log.append(ctx, msg, subject, env.GetEventCursor())
	if errors.Is(err, errConflict) {
		return ErrBehind
	}
	if err != nil {
		return err
	}
	env.EventCursor = seq
	env.GetTask().Apply(event)
	return nil
}

// Adopt folds the events that the envelope lacks into it, up to the end of its turn, and
// returns the last of them or nil, and the last findings that this turn's have come with or nil.
func (e *Events) Adopt(ctx context.Context, env *meshv1.Envelope) (last *sluicev1.Event, found *Findings, _ error) {
	for stored, err := range e.After(ctx, env.GetTenant(), env.GetTaskId(), env.GetEventCursor()) {
		if err != nil {
			return nil, nil, err
		}
		env.EventCursor = stored.Cursor
		if stored.GetSequence() <= env.GetTask().GetSequence() {
			continue // A former leader's answer has moved the cursor back.
		}
		// Numbering goes on from what is stored, even if some of it has expired.
		env.Task.Sequence = stored.GetSequence() - 1
		env.GetTask().Apply(stored.Event)
		last = stored.Event
		if last.GetOrigin().GetTurn() != env.GetTurn() {
			continue
		}
		if stored.stamp != "" {
			if found, err = stored.findings(); err != nil {
				return nil, nil, err
			}
		}
		if last.GetStatus().GetState().EndsTurn() {
			break
		}
	}
	if last != nil || env.GetEventCursor() == 0 {
		return last, found, nil
	}
	// The event at the cursor may have expired, or have been lost in a restore.
	head, err := e.log.last(ctx, subjects.Event(string(e.names), env.GetTenant(), env.GetTaskId()))
	if err != nil {
		return nil, nil, err
	}
	if head == nil {
		env.EventCursor = 0
	} else {
		env.EventCursor = min(env.GetEventCursor(), head.Sequence)
	}
	return nil, nil, nil
}

// Stored is an event with its place in the stream.
type Stored struct {
	*sluicev1.Event
	Cursor uint64
	stamp  string
}

// After yields a task's events beyond a cursor, from the leader.
func (e *Events) After(ctx context.Context, tenant, task string, cursor uint64) iter.Seq2[Stored, error] {
	return func(yield func(Stored, error) bool) {
		for {
			msg, err := e.log.next(ctx, subjects.Event(string(e.names), tenant, task), cursor)
			if err != nil {
				yield(Stored{}, err)
			}
			if msg == nil {
				return
			}
			stored := Stored{Event: &sluicev1.Event{}, Cursor: msg.Sequence, stamp: msg.Header.Get(findingsHeader)}
			if err := proto.Unmarshal(msg.Data, stored.Event); err != nil {
				yield(Stored{}, err)
				return
			}
			cursor = msg.Sequence
			if !yield(stored, nil) {
				return
			}
		}
	}
}

// Last returns a task's last event, or nil.
func (e *Events) Last(ctx context.Context, tenant, task string) (*sluicev1.Event, error) {
	msg, err := e.log.last(ctx, subjects.Event(string(e.names), tenant, task))
	if msg == nil {
		return nil, err
	}
	event := &sluicev1.Event{}
	return event, proto.Unmarshal(msg.Data, event)
}
