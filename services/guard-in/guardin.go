// Package guardin is the service that validates a submit and applies the input policy.
// It is the only one that sees a refused request: what it hands on has no content.
package guardin

import (
	"context"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/sluice/sluice/guard"
	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/base/metrics"
	"github.com/sluice/sluice/internal/base/subjects"
	"github.com/sluice/sluice/internal/bus"
	"github.com/sluice/sluice/internal/runner"
	"github.com/sluice/sluice/internal/runner/invoke"
	"github.com/sluice/sluice/internal/runner/shadow"
	"github.com/sluice/sluice/internal/turn"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

// Service is guard-in.
type Service struct {
	bus       *bus.Bus
	invoker   *invoke.Invoker
	admission admission
	verdicts  verdicts
	shadows   *shadow.Pool
}

// New returns the service, which must be closed.
func New(b *bus.Bus) *Service {
	return &Service{
		bus: b, invoker: invoke.New(b), admission: admission{journal: b.Journal}, verdicts: verdicts{bus: b},
		shadows: shadow.New(b, guard.Input),
	}
}

// Handlers returns the service's stages.
func (s *Service) Handlers() map[turn.Stage]runner.Handler {
	return map[turn.Stage]runner.Handler{turn.Inbox: runner.OfSubmits(s.inbox)}
}

// Close ends the shadow's checks and the connections to guard agents. Call it once the runner has stopped.
func (s *Service) Close() {
	s.shadows.Close()
	s.invoker.Close()
}

// inbox refuses by returning an error: the runner then drops the message's content.
func (s *Service) inbox(ctx context.Context, w runner.Intake) (turn.Stage, error) {
	crowded, err := s.admission.crowded(ctx)
	if err != nil {
		return turn.Done, err
	}
	submit, malformed := decode(w.Submit.Data, w.Submit.JSON)
	if w.Submit.Tenant == "" || !subjects.ValidID(submit.GetTaskId()) {
		metrics.Ignored.WithLabelValues("no_task").Inc()
		const reason = "the tenant and the taskId must each be 1 to 64 letters, digits, _ or -"
		w.Log.Warn("a submit names no task: " + reason)
		w.Erase()
		w.Env = turn.OfRecord(&meshv1.AuditRecord{
			Id: w.Submit.ID, Tenant: w.Submit.Tenant, Time: timestamppb.Now(),
			Kind: meshv1.AuditRefusal, Place: string(turn.Inbox), Reason: reason,
		})
		return turn.Open, nil
	}
	address(w, submit)
	ctx = w.Trace(ctx)
	switch {
	case malformed != nil:
		return turn.Done, malformed
	case crowded:
		return turn.Done, s.shed(w)
	}
	message, err := s.validate(ctx, w, submit)
	if err != nil {
		return turn.Done, err
	}
	w.Env.Roles = submit.GetRoles()
	turn.TakeCautions(w.Env, submit)
	w.Env.EchoRequest = submit.GetEchoRequest()
	if w.Unsealed, err = s.unseal(ctx, w, submit); err != nil {
		return turn.Done, err
	}
	tokenized, screened, err := s.screenRequest(ctx, w, message, uploads(submit.GetMessage()))
	s.checked(w, message, screened, err)
	if len(submit.GetHistory()) > 0 {
		s.keepVerdict(ctx, w, tokenized, screened, err)
	}
	if err == nil {
		err = s.screenHistory(ctx, w, submit.GetHistory())
	}
	if err != nil {
		return turn.Done, err
	}
	if message, err = seal(ctx, w, screened); err != nil {
		return turn.Done, err
	}
	// Every file becomes a reference, which is what a conversation can keep.
	message.Parts, err = s.requestBlobs(w).Offload(ctx, w.Env.GetTenant(), w.Env.GetTaskId(), message.GetParts(), 0)
	turn.TakeRequest(w.Env, message)
	w.Env.Tool = submit.GetTool()
	if parts := message.GetParts(); submit.GetTool() != "" && len(parts) == 1 {
		parts[0].Filename = submit.GetTool() // A transcript and its title show it.
	}
	return turn.Open, err
}

// address names the turn, with those of the submit's ids that are valid, so that even a
// refusal reaches its task.
func address(w runner.Intake, submit *sluicev1.Submit) {
	valid := func(id string) string {
		if subjects.ValidName(id) {
			return id
		}
		return ""
	}
	user, messageID := valid(submit.GetUser()), valid(submit.GetMessage().GetMessageId())
	id := turn.IDOf(user, messageID)
	if messageID == "" {
		id = w.Submit.ID
	}
	w.Env = &meshv1.Envelope{
		Tenant: w.Submit.Tenant, TaskId: submit.GetTaskId(), Turn: id, Cause: meshv1.Envelope_CAUSE_MESSAGE,
		User: user, ContextId: valid(submit.GetContextId()), ConfigDigest: w.Project.Digest,
		SubmittedAt: timestamppb.New(w.Submit.Time), InboxSequence: w.Submit.Sequence,
	}
	turn.ChooseLanguage(w.Env, w.Project.Languages, submit)
	turn.TakeRequest(w.Env, &sluicev1.Message{MessageId: messageID})
	w.Log = w.Log.With("task", submit.GetTaskId())
}
