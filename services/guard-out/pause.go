package guardout

import (
	"context"
	"errors"
	"slices"

	"github.com/sluice/sluice/internal/base/fault"
	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/turn/pause"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

// notify tells the user what the task waits for. The inputs that are up for approval are
// content and are checked; the ids and words around them are Sluice's own.
func (r *release) notify(ctx context.Context) error {
	r.maskPartly()
	verified := map[string]*sluicev1.Message{}
	for _, p := range r.Env.GetPauses() {
		if p.GetKind() != meshv1.Pause_KIND_APPROVAL {
			continue
		}
		call := pause.CallOf(p, r.Env.GetCalls())
		if !call.GetApproval().GetReviewed() && r.Project.ReviewOfInputs(r.Env) != nil {
			continue // It is for staff to approve, so the user can do without the input.
		}
		input, err := r.verify(ctx, call.GetInput())
		if err != nil || r.ended() {
			return err
		}
		verified[p.GetId()] = input
	}
	return r.tell(ctx, sluicev1.State_STATE_INPUT_REQUIRED, pause.Notice(r.Env, r.Project, verified))
}

// relay tells the user of a child's approval. All that the child wrote is checked.
func (r *release) relay(ctx context.Context, p *meshv1.Pause) error {
	r.maskPartly()
	verified, err := r.verifyParts(ctx, r.Env.GetOutcome().GetParts())
	if err != nil || r.ended() {
		return err
	}
	notice := pause.RelayedNotice(p, r.Project.Language(r.Env), verified.GetParts())
	return r.tell(ctx, sluicev1.State_STATE_INPUT_REQUIRED, notice)
}

// maskPartly lets an approver tell one account or address from another.
func (r *release) maskPartly() {
	if r.guard != nil {
		partial := *r.guard
		partial.Guard = r.guard.Partial()
		r.guard = &partial
	}
}

var errReserved = fault.New(sluicev1.CodeContractViolation, errors.New("a data part has one of Sluice's own schemas"))

// load returns the parts of an answer, a question or an emission with their text and data
// inline. It refuses one that a client would show as a notice from Sluice.
func (r *release) load(ctx context.Context, parts []*sluicev1.Part) ([]*sluicev1.Part, error) {
	parts, err := r.bus.Blobs.Load(ctx, r.Env.GetTenant(), parts, false)
	if slices.ContainsFunc(parts, pause.Reserved) {
		return nil, errReserved
	}
	return parts, err
}

// unreviewed reports whether staff should have seen the outcome and have not. No stage
// lets that happen; this is the last place where a bug in one can be stopped.
func (r *release) unreviewed(question bool) bool {
	return r.Env.GetOutcome().GetReview() == nil && r.Project.ReviewOf(r.Env, question) != nil
}

// withReview adds to a verified answer the part that says it was reviewed.
func (r *release) withReview(parts []*sluicev1.Part) []*sluicev1.Part {
	if review := r.Env.GetOutcome().GetReview(); review != nil {
		return append(slices.Clip(parts), review)
	}
	return parts
}
