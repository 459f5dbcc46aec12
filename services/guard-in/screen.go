package guardin

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/sluice/sluice/guard"
	"github.com/sluice/sluice/internal/base/fault"
	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/base/usage"
	"github.com/sluice/sluice/internal/bus"
	"github.com/sluice/sluice/internal/child"
	"github.com/sluice/sluice/internal/guardrail"
	"github.com/sluice/sluice/internal/runner"
	"github.com/sluice/sluice/internal/runner/invoke"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

// A check returns the message as it may go on and what to audit, or the reason why it may not.
type check func(context.Context, *sluicev1.Message) (*sluicev1.Message, []*meshv1.AuditRecord, error)

// screen applies the input guardrail. With run = "parallel", its slow part is left to
// finish after the hand-over; the submit is acknowledged only once that verdict is stored.
func (s *Service) screen(
	ctx context.Context, w runner.Intake, message *sluicev1.Message, uploaded []*sluicev1.Blob,
) (*sluicev1.Message, error) {
	first, later, err := s.checks(w, w.Submit.ID)
	if err != nil {
		return nil, err
	}
	run := func(ctx context.Context, c check) (*sluicev1.Message, []*meshv1.AuditRecord, error) {
		ctx, cancel := context.WithTimeout(ctx, w.Project.Orchestrator.TurnTimeout)
		defer cancel()
		return c(ctx, message)
	}
	if later != nil {
		w.Env.AwaitedVerdict = w.Submit.ID
		w.BeforeAck(func(ctx context.Context) error {
			if w.Env.GetAwaitedVerdict() == "" {
				return nil // The first part refused it.
			}
			var meter usage.Meter
			_, audit, err := run(meter.In(ctx), later)
			verdict := &meshv1.Verdict{Audit: audit, Charges: meter.Take()}
			if err := s.decide(ctx, w, verdict, err); err != nil || !w.Erases() {
				return err
			}
			return s.eraseLate(ctx, w, uploaded)
		})
	}
	if first == nil {
		return message, nil
	}
	checked, audit, err := run(ctx, first)
	w.Audit(audit...)
	_, refused := errors.AsType[*fault.Error](err)
	if refused || checked != message && len(audit) > 0 {
		w.BeforeAck(func(ctx context.Context) error { return s.erase(ctx, w, uploaded, refused) })
	}
	return checked, err
}

// checks returns the input guardrail in its two parts, either of which may be nil. The id names a call to an agent.
func (s *Service) checks(w runner.Intake, id string) (first, later check, err error) {
	rail := w.Project.Guardrails.Input
	switch {
	case rail == nil:
		return nil, nil, nil
	case rail.Agent != "" && rail.Parallel:
		return nil, s.agentCheck(w, rail.Agent, id), nil
	case rail.Agent != "":
		return s.agentCheck(w, rail.Agent, id), nil, nil
	}
	g, err := guardrail.Input(w.Project)
	if err != nil {
		return nil, nil, err
	}
	if w.Unsealed != nil {
		first, later = remoteChecks(w, g)
		return first, later, nil
	}
	if remote := g.Remote(); rail.Parallel && remote != nil {
		return policyCheck(g, g.Local()), policyCheck(g, remote), nil
	}
	return policyCheck(g, g.Guard), nil, nil
}

func (s *Service) decide(ctx context.Context, w runner.Intake, verdict *meshv1.Verdict, refusal error) error {
	if ctx.Err() != nil || fault.IsOutage(refusal) {
		return errors.Join(refusal, ctx.Err())
	}
	// The verdict takes the charges to the task's totals, but nothing reads it if open ignores the message.
	if err := w.SendCharges("verdict", verdict.GetCharges()); err != nil {
		return err
	}
	if refusal != nil {
		f := fault.Of(refusal)
		w.Log.Info("the parallel guard refuses", "code", f.Code, "cause", f.Why())
		verdict.Failure = f.Failure()
		w.Erase()
	}
	return s.bus.Flags.Decide(ctx, w.Env, verdict)
}

// requestBlobs stores a request's files. Those that a parallel guard may yet have erased share no
// chunk with another message of the task.
func (s *Service) requestBlobs(w runner.Intake) *bus.Blobs {
	if w.Env.GetAwaitedVerdict() != "" {
		return s.bus.Blobs.ForRequest(w.Env.GetTurn())
	}
	return s.bus.Blobs.ForRequest("")
}

// eraseLate removes the uploads and the files of a request that was refused after its hand-over,
// unless an earlier delivery's verdict has allowed it.
func (s *Service) eraseLate(ctx context.Context, w runner.Intake, uploaded []*sluicev1.Blob) error {
	refused, err := s.bus.Flags.Refused(ctx, w.Env)
	if !refused {
		return err
	}
	return s.erase(ctx, w, slices.Concat(uploaded, uploads(w.Env.GetRequest())), true)
}

// erase removes the uploads of a refused request, or the unmasked text and data of a masked one.
func (s *Service) erase(ctx context.Context, w runner.Intake, uploaded []*sluicev1.Blob, files bool) error {
	for _, blob := range uploaded {
		if files || blob.GetKind() == sluicev1.Blob_KIND_TEXT || blob.GetKind() == sluicev1.Blob_KIND_DATA {
			if err := s.bus.Blobs.Erase(ctx, w.Env.GetTenant(), blob); err != nil {
				return err
			}
		}
	}
	return nil
}

func policyCheck(policy *guardrail.Guard, tracks *guard.Guard) check {
	return func(ctx context.Context, message *sluicev1.Message) (*sluicev1.Message, []*meshv1.AuditRecord, error) {
		verdict, err := tracks.Check(ctx, message)
		if err != nil {
			return nil, nil, err
		}
		checked := &sluicev1.Message{
			MessageId: message.GetMessageId(), Parts: verdict.Parts, Metadata: verdict.Metadata,
		}
		return checked, policy.Audit(verdict), verdict.Err()
	}
}

// agentCheck shows an agent the whole message. Only its verdict is taken from the answer.
func (s *Service) agentCheck(w runner.Intake, alias, id string) check {
	return func(ctx context.Context, message *sluicev1.Message) (*sluicev1.Message, []*meshv1.AuditRecord, error) {
		reply, err := s.invoker.Call(ctx, w.Work, invoke.Call{
			Request: child.RequestFor(w.Env, "guard-"+id, alias, message),
		})
		if err != nil {
			return nil, reply.Audit, err
		}
		result := reply.Result
		switch child.Verdict(result) {
		case child.Allow:
			return message, reply.Audit, nil
		case child.Block:
			record := &meshv1.AuditRecord{Kind: meshv1.AuditBlock, Place: meshv1.PlaceInput, Rule: "agent:" + alias}
			return nil, []*meshv1.AuditRecord{record}, fault.New(sluicev1.CodeGuardrailBlocked, nil)
		}
		code := cmp.Or(result.GetFailure().GetErrorCode(), sluicev1.CodeInternalError)
		return nil, nil, fault.New(code, errors.New("the guard agent answered neither allow nor block"))
	}
}
