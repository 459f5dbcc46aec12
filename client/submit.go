package client

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"google.golang.org/protobuf/proto"

	"github.com/sluice/sluice/internal/base/subjects"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

const (
	publishTries   = 3
	publishTimeout = 5 * time.Second
	// repeatLook is how soon the client asks after a message that may be a repeat, which brings no live event.
	repeatLook = 250 * time.Millisecond
	// codeStoreFailed is JetStream's error for a stream at its limit, among other things.
	codeStoreFailed jetstream.ErrorCode = 10077
)

// Send submits a message and waits for its turn to end. See [Client.Submit] and [Turn.Wait].
func (c *Client) Send(ctx context.Context, submit *sluicev1.Submit) (*sluicev1.Task, error) {
	turn, err := c.Submit(ctx, submit)
	if err != nil {
		return nil, err
	}
	defer turn.Close()
	return turn.Wait(ctx)
}

// Submit starts a task, and returns once JetStream has stored the message: from then on
// the task runs whether or not anybody follows it. Large parts are uploaded first.
//
// An empty task id or message id is generated. To make a submit safe to repeat, choose
// both: a repeat yields the first one's result. The argument is not changed.
//
// A yes or no word with a context id and no task id answers that conversation's one open
// pause instead; see [Client.Addressee].
func (c *Client) Submit(ctx context.Context, submit *sluicev1.Submit) (*Turn, error) {
	if paused := c.addresseeIfKnown(ctx, submit); paused != "" {
		reply := proto.CloneOf(submit)
		reply.TaskId = paused
		return c.Reply(ctx, reply)
	}
	return c.start(ctx, submit, nil)
}

// Reply answers a paused task. It looks the task up first, and sends nothing if the error
// is [ErrNotFound], [ErrRunning] or [ErrFinished]. A repeat yields the first one's result.
func (c *Client) Reply(ctx context.Context, submit *sluicev1.Submit) (*Turn, error) {
	if err := checkID("task id", submit.GetTaskId()); err != nil {
		return nil, err
	}
	return c.start(ctx, submit, func(t *Turn) (send bool, err error) {
		if err := t.f.catchUp(ctx); err != nil {
			return false, err
		}
		t.owned, t.base = true, new(t.f.task.GetSequence())
		if slices.ContainsFunc(t.f.ready, t.isOurs) {
			return false, nil
		}
		if t.f.task.GetSequence() == 0 {
			return false, ErrRunning
		}
		return true, t.passedOver()
	})
}

// start subscribes and then publishes, unless check, which runs in between, says not to.
func (c *Client) start(
	ctx context.Context, given *sluicev1.Submit, check func(*Turn) (send bool, err error),
) (*Turn, error) {
	switch {
	case !subjects.ValidName(given.GetUser()):
		return nil, invalid("The user must be 1 to %d characters.", subjects.MaxNameLength)
	case given.GetContextId() != "" && !subjects.ValidName(given.GetContextId()):
		return nil, unfit("request.context_id", "limit", subjects.MaxNameLength)
	case len(given.GetMessage().GetParts()) == 0:
		return nil, unfit("request.empty")
	}
	submit := proto.CloneOf(given)
	submit.TaskId = cmp.Or(submit.GetTaskId(), newID())
	submit.Message.MessageId = cmp.Or(submit.GetMessage().GetMessageId(), newID())
	f, err := c.subscribe(submit.GetUser(), &sluicev1.Task{TaskId: submit.GetTaskId(), User: submit.GetUser()})
	if err != nil {
		return nil, err
	}
	f.messageID, f.contextID = submit.GetMessage().GetMessageId(), submit.GetContextId()
	t := &Turn{
		f: f, taskID: submit.GetTaskId(), id: subjects.Turn(submit.GetUser(), f.messageID),
		owned: given.GetTaskId() == "",
	}
	if !t.owned {
		f.quiet = min(f.quiet, repeatLook)
	}
	send := true
	if check != nil {
		send, err = check(t)
	}
	if send && err == nil {
		f.inboxSequence, err = c.publish(ctx, submit)
	}
	if err != nil {
		t.Close()
		return nil, err
	}
	return t, nil
}

func newID() string { return strings.ToLower(rand.Text()) }

// publish returns the submit's sequence in the inbox.
func (c *Client) publish(ctx context.Context, submit *sluicev1.Submit) (uint64, error) {
	if err := c.upload(ctx, submit); err != nil {
		return 0, err
	}
	data, err := proto.Marshal(submit)
	if err != nil {
		return 0, invalid("The message cannot be encoded: %v.", err)
	}
	// The same message twice is one message, so a lost acknowledgement is safe to retry.
	for try := range publishTries {
		bounded, cancel := context.WithTimeout(ctx, publishTimeout)
		ack, err := c.js.PublishMsg(bounded, &nats.Msg{
			Subject: subjects.Submit(c.orch, c.tenant), Header: traceHeader(ctx), Data: data,
		})
		cancel()
		api, _ := errors.AsType[*jetstream.APIError](err)
		switch {
		case err == nil:
			return ack.Sequence, nil
		case ctx.Err() != nil:
			return 0, ctx.Err()
		case errors.Is(err, nats.ErrMaxPayload):
			return 0, unfit("request.large_frame")
		case errors.Is(err, context.DeadlineExceeded), try > 0:
			// After one try without an answer, no refusal proves that nothing was stored.
		case errors.Is(err, jetstream.ErrNoStreamResponse):
			return 0, fmt.Errorf("%w: is %q the id in an applied project's orchestrator.toml?", ErrNoMesh, c.orch)
		case api != nil && api.ErrorCode == codeStoreFailed && strings.Contains(api.Description, "maximum"):
			return 0, ErrInboxFull
		default:
			return 0, fmt.Errorf("submit: %w", err)
		}
	}
	return 0, fmt.Errorf("%w: task %s was not acknowledged, and may or may not run", ErrUnavailable, submit.GetTaskId())
}
