package guardout

import (
	"context"
	"strconv"

	"github.com/sluice/sluice/internal/base/fault"
	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/base/subjects"
	"github.com/sluice/sluice/internal/turn"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

// verify returns content, whose text and data must be inline, as it may be published.
// After a block, the turn has ended.
func (r *release) verify(ctx context.Context, content *sluicev1.Message) (passed *sluicev1.Message, _ error) {
	defer func() { r.checked(content, passed) }()
	if r.guard == nil {
		return content, nil
	}
	verdict, err := r.guard.Check(ctx, content, r.Env.Evidence()...)
	if err != nil {
		return nil, err
	}
	r.findings = append(r.findings, r.guard.Audit(verdict)...)
	if err := verdict.Err(); err != nil {
		return nil, r.block(ctx, err)
	}
	return &sluicev1.Message{Parts: verdict.Parts, Metadata: verdict.Metadata}, nil
}

// verifyParts is verify for what a child, a model or staff have written.
func (r *release) verifyParts(ctx context.Context, parts []*sluicev1.Part) (*sluicev1.Message, error) {
	parts, err := r.load(ctx, parts)
	if err != nil {
		return nil, err
	}
	return r.verify(ctx, &sluicev1.Message{Parts: parts})
}

// fit returns verified parts as an event holds them.
func (r *release) fit(ctx context.Context, verified []*sluicev1.Part, budget int) ([]*sluicev1.Part, error) {
	var parts []*sluicev1.Part
	for _, part := range verified {
		parts = append(parts, part.WithJoins(nil))
	}
	return r.bus.Blobs.Fit(ctx, r.Env.GetTenant(), r.Env.GetTaskId(), r.nameValues(parts), budget)
}

// streamID is the same for every attempt at one envelope.
func (r *release) streamID() string {
	return subjects.ID(r.Env.GetTaskId(), r.Env.GetTurn(), strconv.Itoa(int(r.Env.GetEntry())))
}

func (r *release) block(ctx context.Context, refusal error) error {
	return r.stop(ctx, turn.Failed(fault.Of(refusal).Failure()))
}

// answer releases a finished answer whole, in the event that completes the task.
func (r *release) answer(ctx context.Context) error {
	verified, err := r.verifyParts(ctx, r.Env.GetOutcome().GetParts())
	if err != nil {
		return err
	}
	parts, err := r.fit(ctx, r.withReview(verified.GetParts()), partsBudget)
	if err != nil {
		return err
	}
	return r.end(ctx, func() *sluicev1.Event {
		return &sluicev1.Event{
			Artifact: &sluicev1.ArtifactUpdate{StreamId: r.streamID(), SegmentId: 1, LastChunk: true, Parts: parts},
			Status:   &sluicev1.Status{State: sluicev1.State_STATE_COMPLETED},
		}
	})
}

// say releases a question or an emission, as a status.
func (r *release) say(ctx context.Context, state sluicev1.State, parts []*sluicev1.Part) error {
	verified, err := r.verifyParts(ctx, parts)
	if err != nil {
		return err
	}
	return r.tell(ctx, state, verified.GetParts())
}

// sayIfAllowed releases the text that a model wrote before a tool call. That must not fail the task, so
// it is dropped unless the policy lets it pass.
func (r *release) sayIfAllowed(ctx context.Context, parts []*sluicev1.Part) error {
	content := &sluicev1.Message{Parts: parts}
	if r.guard != nil {
		verdict, err := r.guard.Check(ctx, content, r.Env.Evidence()...)
		if err != nil || verdict.Err() != nil {
			return context.Cause(ctx)
		}
		r.findings, parts = r.guard.Audit(verdict), verdict.Parts
	}
	r.checked(content, &sluicev1.Message{Parts: parts})
	return r.tell(ctx, sluicev1.State_STATE_WORKING, parts)
}

// tell publishes a status, once for this envelope.
func (r *release) tell(ctx context.Context, state sluicev1.State, verified []*sluicev1.Part) error {
	parts, err := r.fit(ctx, verified, partsBudget)
	for err == nil && !r.begun() && !r.ended() {
		_, err = r.publish(ctx, &sluicev1.Event{Status: &sluicev1.Status{State: state, Parts: parts}})
	}
	return err
}

// stop releases a failure or a cancel. Neither has content to check.
func (r *release) stop(ctx context.Context, outcome *meshv1.Outcome) error {
	return r.end(ctx, func() *sluicev1.Event {
		task := r.Env.GetTask()
		event := &sluicev1.Event{Status: &sluicev1.Status{State: outcome.GetState(), Failure: outcome.GetFailure()}}
		standing := task.GetStatus()
		if outcome.GetRefused() && standing.GetState() == sluicev1.State_STATE_INPUT_REQUIRED {
			// A refused reply leaves the pause standing, and asks again.
			event.Status.State, event.Status.Parts = standing.GetState(), standing.GetParts()
		} else {
			listSideEffects(event.Status, r.Env)
		}
		event.Status.Failure = r.Project.Language(r.Env).Failure(event.Status.GetFailure())
		if a := task.GetArtifact(); a != nil && !a.GetComplete() {
			// A stream that breaks off is replaced by its approved part, for a client that missed some of it.
			event.Artifact = &sluicev1.ArtifactUpdate{
				StreamId: a.GetStreamId(), SegmentId: a.GetSegmentId() + 1, LastChunk: true, Parts: a.GetParts(),
				Tentative: a.GetTentative(),
			}
		}
		return event
	})
}
