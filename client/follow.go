package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"math/rand/v2"
	"time"

	"github.com/nats-io/nats.go"
	"google.golang.org/protobuf/proto"

	"github.com/sluice/sluice/internal/base/subjects"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

// liveBuffer is how many events wait for a slow reader. Those beyond it are a gap like any other.
const liveBuffer = 256

// Update is one step of a task. Updates come in order, with no gap and no repeat.
type Update struct {
	// Event is what happened. It is nil if events have expired and Task replaces all that
	// the reader has.
	Event *sluicev1.Event
	// Task is the snapshot after this step.
	Task *sluicev1.Task
}

// Follow yields a task's updates after the snapshot from, through any pauses, until the
// task ends. To start from the beginning, give a snapshot that has only the task id.
// Outages of the mesh are waited out once it has answered; an error ends the sequence.
func (c *Client) Follow(ctx context.Context, user string, from *sluicev1.Task) iter.Seq2[Update, error] {
	return func(yield func(Update, error) bool) {
		f, err := c.subscribe(user, proto.CloneOf(from))
		if err != nil {
			yield(Update{}, err)
			return
		}
		defer f.close()
		// Until the mesh has said that the task is this user's, no live event is believed.
		for err = f.catchUp(ctx); err == nil; err = ignoreUnavailable(f.await(ctx,
			func(*sluicev1.Event) bool { return true })) {
			for u, ok := f.pop(); ok; u, ok = f.pop() {
				if !yield(u, nil) {
					return
				}
			}
			if f.task.GetStatus().GetState().Terminal() {
				return
			}
		}
		yield(Update{}, err)
	}
}

// ignoreUnavailable drops ErrUnavailable, since the mesh may be back at the next poll.
func ignoreUnavailable(err error) error {
	if errors.Is(err, ErrUnavailable) {
		return nil
	}
	return err
}

// A follower folds one task's events, from the live subject and from the events verb.
type follower struct {
	*Client
	user  string
	sub   *nats.Subscription
	live  chan *nats.Msg
	task  *sluicev1.Task
	ready []Update
	quiet time.Duration
	// messageID is the message that a Turn waits for. If that is a repeat whose events have
	// expired, repeatAt is the sequence of the snapshot that stands for them.
	messageID string
	repeatAt  uint32
	// contextID is the conversation that the message named, and inboxSequence its place in the inbox.
	contextID     string
	inboxSequence uint64
}

func (c *Client) subscribe(user string, task *sluicev1.Task) (*follower, error) {
	if err := checkID("task id", task.GetTaskId()); err != nil {
		return nil, err
	}
	f := &follower{Client: c, user: user, task: task, live: make(chan *nats.Msg, liveBuffer), quiet: c.poll}
	var err error
	if f.sub, err = c.nc.ChanSubscribe(subjects.Live(c.orch, c.tenant, task.GetTaskId()), f.live); err != nil {
		return nil, fmt.Errorf("subscribe: %w", err)
	}
	return f, nil
}

// close fails only if the subscription is gone already.
func (f *follower) close() { _ = f.sub.Unsubscribe() }

func (f *follower) pop() (u Update, ok bool) {
	if len(f.ready) == 0 {
		return u, false
	}
	u, f.ready = f.ready[0], f.ready[1:]
	return u, true
}

// await waits for one live event or one poll. It folds the event if it is the next and
// is believed, and otherwise asks the mesh. A lost last event leaves no gap, hence the poll.
func (f *follower) await(ctx context.Context, believe func(*sluicev1.Event) bool) error {
	select {
	case msg := <-f.live:
		f.quiet = f.poll
		event := new(sluicev1.Event)
		if proto.Unmarshal(msg.Data, event) != nil {
			break
		}
		believed := believe(event)
		if event.GetSequence() <= f.task.GetSequence() {
			return nil
		}
		// Only the mesh can put sealed values into an event.
		if believed && event.GetSequence() == f.task.GetSequence()+1 && !event.IsSealed() {
			return f.fold(ctx, event)
		}
	case <-time.After(f.quiet - rand.N(f.quiet/4+1)): // Followers that began together drift apart.
		f.quiet = min(max(2*f.quiet, f.poll), 8*f.poll)
	case <-ctx.Done():
		return ctx.Err()
	}
	return f.catchUp(ctx)
}

// catchUp folds all that the mesh has stored beyond the snapshot.
func (f *follower) catchUp(ctx context.Context) error {
	for {
		var reply sluicev1.EventsResponse
		id, after := f.task.GetTaskId(), f.task.GetSequence()
		request := &sluicev1.EventsRequest{
			TaskId: id, User: f.user, After: after, MessageId: f.messageID, InboxSequence: f.inboxSequence,
		}
		if err := f.request(ctx, "events", request, &reply); err != nil {
			return err
		}
		if s := reply.GetSnapshot(); s.GetSequence() > after {
			// The mesh no longer knows the conversation of an erased message.
			s.ContextId = cmp.Or(s.GetContextId(), f.contextID, id)
			if err := f.inline(ctx, f.user, id, s.GetArtifact().GetParts(), s.GetStatus().GetParts()); err != nil {
				return err
			}
			f.task, f.ready = proto.CloneOf(s), append(f.ready, Update{Task: s})
			if reply.GetRepeat() && s.GetStatus().GetState().EndsTurn() {
				f.repeatAt = s.GetSequence()
			}
		}
		for _, event := range reply.GetEvents() {
			if err := f.fold(ctx, event); err != nil {
				return err
			}
		}
		if !reply.GetMore() || f.task.GetSequence() == after {
			return nil
		}
	}
}

func (f *follower) fold(ctx context.Context, event *sluicev1.Event) error {
	err := f.inline(ctx, f.user, f.task.GetTaskId(), event.GetArtifact().GetParts(), event.GetStatus().GetParts())
	if err != nil {
		return err
	}
	// The reader owns what it is given, so the fold keeps copies.
	if f.task.Apply(proto.CloneOf(event)) {
		f.ready = append(f.ready, Update{Event: event, Task: proto.CloneOf(f.task)})
	}
	return nil
}
