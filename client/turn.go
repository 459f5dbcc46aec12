package client

import (
	"context"
	"errors"
	"iter"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/sluice/sluice/internal/base/backoff"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

// firstLook is about how long an idle mesh takes to open a turn.
const firstLook = 4 * time.Millisecond

var errClosed = errors.New("the turn was closed before it ended")

// Turn follows what one message brings about, up to the task's end or its next pause.
// One goroutine at a time may use it, except for TaskID and Cancel.
type Turn struct {
	f      *follower
	taskID string
	// A live event does not name its user. It is believed if the task is known to be the
	// user's (owned), or if it has this turn's id, which derives from the user and the message.
	id    string
	owned bool
	// base is where the task stood when it was first looked at, and overtaken says that
	// another message's event has come live since this one was sent.
	base      *uint32
	overtaken bool
	// last is the snapshot at the turn's latest update.
	last   *sluicev1.Task
	ended  bool
	closed bool
}

// TaskID returns the task's id, which Submit may have generated.
func (t *Turn) TaskID() string { return t.taskID }

// Updates yields the turn's updates as they come. Outages of the mesh are waited out, so
// give the context a deadline if you have one. After a break or the context's end,
// another call goes on from where this one stopped.
//
// The mesh ignores a message for a task that cannot take it. The sequence then ends with
// [ErrRunning], [ErrFinished] or [ErrTaskIDTaken].
func (t *Turn) Updates(ctx context.Context) iter.Seq2[Update, error] {
	return func(yield func(Update, error) bool) {
		for !t.ended {
			if u, err := t.next(ctx); !yield(u, err) || err != nil {
				return
			}
		}
	}
}

// Wait reads the remaining updates and returns the task as the turn left it: in a
// terminal state or paused.
func (t *Turn) Wait(ctx context.Context) (*sluicev1.Task, error) {
	for _, err := range t.Updates(ctx) {
		if err != nil {
			return nil, err
		}
	}
	return t.last, nil
}

// Opened waits until the message has left the inbox, from when every look-up shows the
// task at work or further on, and returns that snapshot. It consumes no update.
func (t *Turn) Opened(ctx context.Context) (*sluicev1.Task, error) {
	for wait := backoff.New(firstLook, t.f.poll); ; {
		select {
		case <-t.f.live: // It is fetched again below, once the task is known to be the user's.
		case <-time.After(wait.Next()):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
		task, err := t.f.Get(ctx, t.f.user, t.taskID)
		if task.GetSequence() > t.f.task.GetSequence() {
			err = t.f.catchUp(ctx)
		}
		if errors.Is(err, ErrNotFound) {
			// Of a message that was erased, only the events verb can tell.
			if t.f.catchUp(ctx) == nil && t.f.repeatAt > 0 {
				return proto.CloneOf(t.f.task), nil
			}
			if err = t.taken(ctx); err == nil {
				continue
			}
		}
		if errors.Is(err, ErrUnavailable) {
			continue
		}
		if err != nil {
			return nil, err
		}
		t.owned = true
		if t.base == nil {
			t.base = new(t.f.task.GetSequence())
		}
		// A snapshot that the events have just overtaken is taken again.
		paused := task.GetStatus().GetState() == sluicev1.State_STATE_INPUT_REQUIRED
		if paused && task.GetSequence() < t.f.task.GetSequence() {
			continue
		}
		if t.last != nil || slices.ContainsFunc(t.f.ready, t.isOurs) {
			return task, nil
		}
		if err := t.passedOver(); err != nil {
			return nil, err
		}
		if !paused {
			return task, nil
		}
	}
}

// Cancel is [Client.Cancel] for this turn's task, even if it is still in the inbox.
func (t *Turn) Cancel(ctx context.Context) (*sluicev1.Task, error) {
	return t.f.snapshot(ctx, "cancel", t.f.user, &sluicev1.CancelRequest{
		TaskId: t.taskID, User: t.f.user, Submitted: true,
	})
}

// Close stops following; the task goes on. A turn that is read to its end closes itself.
func (t *Turn) Close() {
	t.closed = true
	t.f.close()
}

func (t *Turn) isOurs(u Update) bool {
	return u.Task.GetMessageId() == t.f.messageID || u.Task.GetSequence() == t.f.repeatAt
}

func (t *Turn) next(ctx context.Context) (Update, error) {
	for !t.closed {
		for u, ok := t.f.pop(); ok; u, ok = t.f.pop() {
			if t.last == nil && !t.isOurs(u) {
				continue
			}
			// Only a snapshot can jump past the turn's last event.
			t.last = u.Task
			if !t.isOurs(u) || u.Task.GetStatus().GetState().EndsTurn() {
				t.ended = true
				t.Close()
			}
			return u, nil
		}
		if t.last == nil {
			if err := t.passedOver(); err != nil {
				return Update{}, err
			}
		}
		if err := ignoreUnavailable(t.await(ctx)); err != nil {
			return Update{}, err
		}
	}
	return Update{}, errClosed
}

func (t *Turn) await(ctx context.Context) error {
	err := t.f.await(ctx, func(e *sluicev1.Event) bool {
		ours := e.GetMessageId() == t.f.messageID
		t.overtaken = t.overtaken || !ours && t.base == nil
		return ours && (t.owned || e.GetOrigin().GetTurn() == t.id)
	})
	if err == nil && t.f.task.GetSequence() > 0 {
		t.owned = true
	}
	if err == nil && t.base == nil {
		t.base = new(t.f.task.GetSequence())
	}
	if !errors.Is(err, ErrNotFound) || t.f.task.GetSequence() > 0 {
		return err
	}
	return t.taken(ctx)
}

// taken tells a task that is another user's from one whose message is still in the inbox.
func (t *Turn) taken(ctx context.Context) error {
	var task sluicev1.Task
	switch err := t.f.request(ctx, "get", &sluicev1.GetRequest{TaskId: t.taskID}, &task); {
	case errors.Is(err, ErrNotFound):
		return nil
	case err == nil && task.GetUser() != t.f.user:
		return ErrTaskIDTaken
	default:
		return err
	}
}

// passedOver says why the mesh ignores the message, given a task that has no event of it
// yet. It is nil while the message can still start a turn.
func (t *Turn) passedOver() error {
	task := t.f.task
	switch state := task.GetStatus().GetState(); {
	case task.GetSequence() == 0:
		return nil
	case t.f.contextID != "" && t.f.contextID != task.GetContextId():
		return ErrTaskIDTaken
	case state.Terminal():
		return ErrFinished
	case !state.EndsTurn(), t.overtaken, t.base != nil && task.GetSequence() > *t.base:
		return ErrRunning
	}
	return nil
}
