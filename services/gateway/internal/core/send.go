package core

import (
	"cmp"
	"context"
	"errors"

	"google.golang.org/protobuf/proto"

	"github.com/sluice/sluice/client"
	"github.com/sluice/sluice/internal/base/subjects"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

// A Message is what a user says. Sending it again under the same id changes nothing.
type Message struct {
	*sluicev1.Message
	// ContextID may be empty.
	ContextID string
	// History is the conversation so far, from a client that keeps it.
	History []*sluicev1.EarlierMessage
	// MayRepeat keeps the message's side effects from being approved automatically.
	MayRepeat bool
	// SharedUser says that the caller's user stands for several people.
	SharedUser bool
	// Tool, if set, makes the task one call of that tool.
	Tool string
	// MayAnswer has a yes or no word answer the conversation's one open pause instead of starting a task.
	MayAnswer bool
	// Echo asks for the message on the event that completes its task. See [Sent.OnlyExchange].
	Echo bool
	// BeforeSend, if set, is called with the task as the message finds it. Its error keeps the message back.
	BeforeSend func(context.Context, *sluicev1.Task) error
}

// Sent is a message that the mesh has, now or from an earlier request. It must be closed.
type Sent struct {
	call *Call
	// before is the task as the message found it. A new one has only its ids.
	before *sluicev1.Task
	// turn is nil if the look-up showed the message to be a repeat.
	turn *client.Turn
	// leave ends the count of the turn among the user's open tasks.
	leave func()
	// only is the task's whole history, if its last event has told that.
	only *sluicev1.Exchange
}

// Send starts a task. Its id derives from the door's name, the user and the message's id, so that
// every replica sends a repeat to the same task.
func (c *Call) Send(ctx context.Context, door string, m Message) (*Sent, error) {
	return c.Start(ctx, subjects.ID(door, c.Tenant, c.User, m.GetMessageId()), m)
}

// Start is Send for a door that derives the task's id itself. If the task exists, the message is a repeat.
func (c *Call) Start(ctx context.Context, id string, m Message) (*Sent, error) {
	before, err := c.LookUp(ctx, id)
	if errors.Is(err, client.ErrNotFound) {
		paused, err := c.addressee(ctx, m)
		if err != nil {
			return nil, err
		}
		if paused != "" {
			return c.Resume(ctx, paused, m)
		}
		return c.StartNew(ctx, id, m)
	}
	if err != nil {
		return nil, err
	}
	return c.submit(ctx, m, before, nil)
}

// StartNew is Start for a door that has just found the id to be free. The message answers no pause.
func (c *Call) StartNew(ctx context.Context, id string, m Message) (*Sent, error) {
	if err := c.name(id); err != nil {
		return nil, err
	}
	return c.submit(ctx, m, &sluicev1.Task{TaskId: id, ContextId: cmp.Or(m.ContextID, id)}, c.mesh.Submit)
}

// Attach follows a task that has been looked up, as a repeat of its message would.
func (c *Call) Attach(task *sluicev1.Task) *Sent {
	c.TaskID = task.GetTaskId()
	c.body.shrink(c.bodyBytes)
	return &Sent{call: c, before: task}
}

func (c *Call) addressee(ctx context.Context, m Message) (string, error) {
	if !m.MayAnswer {
		return "", nil
	}
	return c.mesh.Addressee(ctx, &sluicev1.Submit{User: c.User, ContextId: m.ContextID, Message: m.Message})
}

// Resume answers a task that is paused.
func (c *Call) Resume(ctx context.Context, id string, m Message) (*Sent, error) {
	before, err := c.LookUp(ctx, id)
	if err != nil {
		return nil, err
	}
	if before.GetMessageId() == m.GetMessageId() {
		return c.submit(ctx, m, before, nil)
	}
	return c.submit(ctx, m, before, c.mesh.Reply)
}

// A publisher is a method of the client that starts a turn.
type publisher func(context.Context, *sluicev1.Submit) (*client.Turn, error)

// submit has publish send the message. It is nil for a repeat.
func (c *Call) submit(ctx context.Context, m Message, before *sluicev1.Task, publish publisher) (_ *Sent, err error) {
	if m.ContextID != "" && m.ContextID != before.GetContextId() {
		return nil, ErrOtherConversation
	}
	s := &Sent{call: c, before: before}
	if publish != nil {
		s.leave, err = c.openTask()
	}
	if err == nil && m.BeforeSend != nil {
		err = m.BeforeSend(ctx, before)
	}
	if err == nil && publish != nil {
		s.turn, err = publish(ctx, &sluicev1.Submit{
			TaskId: c.TaskID, User: c.User, Roles: c.Roles, ContextId: m.ContextID, Message: m.Message,
			AcceptLanguage: c.Language.Tag, History: m.History, MayRepeat: m.MayRepeat, Tool: m.Tool,
			SharedUser: m.SharedUser, EchoRequest: m.Echo,
		})
	}
	if err != nil {
		s.Close()
		return nil, err
	}
	// The request may wait for minutes, with only its door's copy of the text.
	c.body.shrink(c.bodyBytes)
	return s, nil
}

// Close ends the following. The task goes on.
func (s *Sent) Close() {
	if s.turn != nil {
		s.call.closeTask(s.turn, s.leave)
	} else if s.leave != nil {
		s.leave()
	}
}

// Before returns the task as the message found it.
func (s *Sent) Before() *sluicev1.Task { return s.before }

// Accepted returns the task as soon as it is known to have the message.
func (s *Sent) Accepted(ctx context.Context) (*sluicev1.Task, error) {
	if s.turn == nil {
		return s.before, nil
	}
	if s.before.GetStatus().GetState() != sluicev1.State_STATE_WORKING {
		return s.turn.Opened(ctx)
	}
	// Only an update can tell whether a task that was at work already has this message.
	return s.last(ctx, true)
}

// Wait returns the task once it has ended or paused.
func (s *Sent) Wait(ctx context.Context) (*sluicev1.Task, error) { return s.last(ctx, false) }

// last returns the task as of the turn's last update, or of its first.
func (s *Sent) last(ctx context.Context, onlyFirst bool) (*sluicev1.Task, error) {
	task := s.before
	for update, err := range s.updates(ctx) {
		if err != nil {
			return nil, err
		}
		task = update.Task
		s.only = onlyExchange(update)
		if onlyFirst {
			break
		}
	}
	if task.GetStatus().GetState().EndsTurn() {
		return task, nil
	}
	// A feed's update lacks the answer so far.
	return s.call.LookUp(ctx, s.call.TaskID)
}

// OnlyExchange returns the history of a task that Wait has seen completed in one turn, or nil if that
// has to be looked up.
func (s *Sent) OnlyExchange() *sluicev1.Exchange { return s.only }

func onlyExchange(u client.Update) *sluicev1.Exchange {
	// Of a large answer the client has fetched pieces that a history would link to.
	if len(u.Event.GetRequest()) == 0 || proto.Size(u.Task.GetArtifact()) >= smallBytes {
		return nil
	}
	return &sluicev1.Exchange{
		TaskId: u.Task.GetTaskId(), MessageId: u.Task.GetMessageId(), Time: u.Task.GetUpdatedAt(),
		Request: u.Event.GetRequest(), Answer: u.Task.GetArtifact().GetParts(), State: u.Task.GetStatus().GetState(),
	}
}

// Opened returns once the task's id finds it on any replica.
func (s *Sent) Opened(ctx context.Context) (err error) {
	if s.turn != nil {
		_, err = s.turn.Opened(ctx)
	}
	return err
}

// Stream returns a first snapshot, and the updates from there to the task's end or its next pause.
func (s *Sent) Stream(ctx context.Context) (*sluicev1.Task, Updates) {
	if s.turn == nil && s.before.GetStatus().GetState().EndsTurn() {
		return s.before, func(func(client.Update, error) bool) {}
	}
	if s.turn == nil {
		return s.before, s.updates(ctx)
	}
	first := proto.CloneOf(s.before)
	first.Status = &sluicev1.Status{State: sluicev1.State_STATE_WORKING}
	return first, s.updates(ctx)
}

// updates yields what follows before, up to the task's end or its next pause. For a
// repeat that is the turn which is running now, or else the task as it stands.
func (s *Sent) updates(ctx context.Context) Updates {
	return func(yield func(client.Update, error) bool) {
		if s.turn != nil {
			repeat := false
			for update, err := range s.turn.Updates(ctx) {
				repeat = err == nil && update.Task.GetSequence() <= s.before.GetSequence()
				if repeat || !yield(update, err) {
					break
				}
			}
			if !repeat {
				return
			}
		}
		if !s.before.GetStatus().GetState().EndsTurn() {
			OneTurn(s.call.updatesAfter(ctx, s.before))(yield)
			return
		}
		standing := &sluicev1.Event{Status: s.before.GetStatus()}
		yield(client.Update{Event: standing, Task: s.before}, nil)
	}
}
