package dialog

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/sluice/sluice/client"
	"github.com/sluice/sluice/internal/base/subjects"
	"github.com/sluice/sluice/internal/turn/pause"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
	"github.com/sluice/sluice/services/gateway/internal/core"
)

// A search finds the task for one chat.
type search struct {
	Chat
	call    *core.Call
	digests []string
	// typed names the user's own words in it.
	typed string
}

// digest names the whole history.
func (s *search) digest() string { return s.digests[len(s.digests)-1] }

// A messageID tells from a task's snapshot which history began its last turn. A request's id is its name.
type messageID struct {
	digest, typed string
	// answers is the kind of pause that a reply was to.
	answers Kind
}

// name is the same for each repeat of the chat's last message.
func (s *search) name() string { return s.digest() + "." + s.typed }

// started reports whether this history began a task, and the task has had no other turn.
func (s *search) started(task *sluicev1.Task) bool {
	id := parseMessageID(task.GetMessageId())
	return id.digest == s.digest() && id.answers == ""
}

// replyID has the task's sequence, so that a reply which was refused can be sent again.
func replyID(name string, task *sluicev1.Task) string {
	return fmt.Sprintf("%s-%s-%d", name, MarkOf(task).Kind, task.GetSequence())
}

func parseMessageID(id string) messageID {
	name, rest, _ := strings.Cut(id, "-")
	digest, typed, _ := strings.Cut(name, ".")
	kind, _, _ := strings.Cut(rest, "-")
	return messageID{digest, typed, Kind(kind)}
}

// Send has a chat's last message start a task or answer a pause, unless it has done so before.
func Send(ctx context.Context, call *core.Call, chat Chat) (_ *Turn, err error) {
	call.HeedLanguage(chat.Metadata)
	if chat.salt, err = call.Salt(ctx); err != nil {
		return nil, err
	}
	s := &search{Chat: chat, call: call, digests: chat.digests(), typed: chat.typedDigest()}
	own, err := s.attempts(ctx, s.digest())
	if err != nil {
		return nil, err
	}
	if task := own.newest; task != nil {
		if stands, err := s.stands(ctx, task); err != nil {
			return nil, err
		} else if stands {
			return s.repeat(task), nil
		}
	}
	p, err := s.previous(ctx)
	if err != nil {
		return nil, err
	}
	if task, err := s.answered(ctx, p); err != nil {
		return nil, err
	} else if task != nil {
		return s.repeat(task), nil
	}
	last := chat.Messages[len(chat.Messages)-1]
	status := p.task.GetStatus()
	switch {
	case p.mark.Kind == "", status.GetState() == sluicev1.State_STATE_CANCELED:
	case p.mark.Kind == ForStaff:
		return attach(call, p.task, noteNews), nil
	case p.mark.Kind == Question && s.answersAnew(p):
		// A reply makes no sense to the rules without its request.
		if p.request >= 0 {
			request := chat.Messages[p.request]
			last.Text, last.Files = request.Text+"\n"+last.Text, slices.Concat(request.Files, last.Files)
		}
	default:
		return s.reply(ctx, p, last)
	}
	return s.start(ctx, own, p, last)
}

func (s *search) reply(ctx context.Context, p previous, last Message) (_ *Turn, err error) {
	m := core.Message{Message: &sluicev1.Message{Parts: s.withDecision(last, p.task), Metadata: s.Metadata}}
	if p.mark.Kind == Question {
		if m.MayRepeat, err = s.replays(ctx); err != nil {
			return nil, err
		}
	}
	return reply(ctx, s.call, p.task, p.mark, s.name(), m)
}

// repeat answers a history with the task that it has had before.
func (s *search) repeat(task *sluicev1.Task) *Turn {
	if task.GetStatus().GetHadSideEffect() && !s.retried(task) {
		return attach(s.call, task, noteRepeated)
	}
	return attach(s.call, task, noNote)
}

// answersAnew reports whether a reply to a question that is closed gets a task of its own. It does unless
// the task has had a side effect or is at work, or has stopped for a person after this very reply.
func (s *search) answersAnew(p previous) bool {
	status := p.task.GetStatus()
	same := parseMessageID(p.task.GetMessageId()).digest == s.digest()
	switch {
	case p.mark.Open(p.task), status.GetHadSideEffect(), !status.GetState().EndsTurn():
		return false
	case same && s.retried(p.task):
		return status.GetFailure() != nil
	}
	return !same || !paused(p.task) || MarkOf(p.task).Kind == Question
}

func (s *search) start(ctx context.Context, own attempts, p previous, request Message) (*Turn, error) {
	conversation, err := s.conversation(ctx, p)
	if err != nil {
		return nil, err
	}
	replays, err := s.replays(ctx)
	if err != nil {
		return nil, err
	}
	id := s.attemptID(own.digest, own.next)
	sent, err := s.call.StartNew(ctx, id, core.Message{
		Message:   &sluicev1.Message{MessageId: s.name(), Parts: request.parts(), Metadata: s.Metadata},
		ContextID: conversation, History: s.history(s.call.Project), MayRepeat: replays,
	})
	return follow(ctx, s.call, id, sent, err)
}

// withDecision adds to a yes or a no the decision that names its approval, so that it can decide no other
// however late it comes.
func (s *search) withDecision(m Message, task *sluicev1.Task) []*sluicev1.Part {
	approvals := OwnApprovals(task.GetStatus())
	if len(approvals) == 0 || len(m.Files) > 0 {
		return m.parts()
	}
	action := Action(s.call, approvals[0], m.Text)
	if action == "" {
		return m.parts()
	}
	// It fails only without a decision, or on arguments.
	decision, _ := client.DecisionPart(client.Decision{ApprovalID: approvals[0].ID, Action: action})
	return append(m.parts(), decision)
}

// Action returns what a word decides of an approval, or "" if it is neither a yes nor a no.
func Action(call *core.Call, approval client.Approval, word string) string {
	agent := call.Project.Agents[approval.Tool]
	if agent == nil {
		return ""
	}
	return pause.WordAction(word, agent.Approval)
}

// OwnApprovals returns the approvals that the user may decide.
func OwnApprovals(status *sluicev1.Status) (own []client.Approval) {
	for _, approval := range client.Approvals(status) {
		if len(approval.Allowed) > 0 {
			own = append(own, approval)
		}
	}
	return own
}

// Resume answers the marked pause of a task. The digest is the same for a repeat of the message.
// If the task waits for staff, or no longer in that pause, it is only shown as it stands.
func Resume(
	ctx context.Context, call *core.Call, task *sluicev1.Task, mark Mark, digest string, m *sluicev1.Message,
) (*Turn, error) {
	call.HeedLanguage(m.GetMetadata())
	if mark.Kind == ForStaff {
		return attach(call, task, noNote), nil
	}
	salt, err := call.Salt(ctx)
	if err != nil {
		return nil, err
	}
	return reply(ctx, call, task, mark, subjects.ID(salt, digest), core.Message{Message: m})
}

func reply(
	ctx context.Context, call *core.Call, task *sluicev1.Task, mark Mark, name string, m core.Message,
) (*Turn, error) {
	if !mark.Open(task) {
		same := parseMessageID(task.GetMessageId()).digest == parseMessageID(name).digest
		if task.GetStatus().GetState().EndsTurn() && !same {
			return attach(call, task, noteClosed), nil
		}
		return attach(call, task, noNote), nil
	}
	m.MessageId = replyID(name, task)
	m.BeforeSend = func(_ context.Context, now *sluicev1.Task) error {
		if now.GetSequence() != task.GetSequence() || !paused(now) {
			return client.ErrRunning
		}
		return nil
	}
	sent, err := call.Resume(ctx, task.GetTaskId(), m)
	return follow(ctx, call, task.GetTaskId(), sent, err)
}

// follow returns the turn of a message that was sent, or the task as it stands if another message was first.
func follow(ctx context.Context, call *core.Call, id string, sent *core.Sent, err error) (*Turn, error) {
	if overtaken(err) {
		task, err := call.LookUp(ctx, id)
		if err != nil {
			return nil, err
		}
		return attach(call, task, noNote), nil
	}
	if err != nil {
		return nil, err
	}
	return &Turn{TaskID: id, call: call, sent: sent}, nil
}

func attach(call *core.Call, task *sluicev1.Task, n note) *Turn {
	return &Turn{TaskID: task.GetTaskId(), call: call, sent: call.Attach(task), note: n}
}

func overtaken(err error) bool {
	return errors.Is(err, client.ErrRunning) || errors.Is(err, client.ErrFinished) ||
		errors.Is(err, client.ErrTaskIDTaken) || errors.Is(err, core.ErrOtherConversation)
}
