// Package guardout is the service that applies the output policy. It is the only
// publisher of events.
package guardout

import (
	"cmp"
	"context"
	"errors"

	"github.com/sluice/sluice/guard"
	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/bus"
	"github.com/sluice/sluice/internal/guardrail"
	"github.com/sluice/sluice/internal/runner"
	"github.com/sluice/sluice/internal/runner/shadow"
	"github.com/sluice/sluice/internal/turn"
	"github.com/sluice/sluice/internal/turn/pause"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

// partsBudget bounds the inline parts of an artifact, and those of a status, so that an
// event and a task's record each fit in one message.
const partsBudget = 256 << 10

// Service is guard-out.
type Service struct {
	bus     *bus.Bus
	shadows *shadow.Pool
}

// New returns the service, which must be closed.
func New(b *bus.Bus) *Service { return &Service{bus: b, shadows: shadow.New(b, guard.Output)} }

// Close ends the shadow's checks. Call it once the runner has stopped.
func (s *Service) Close() { s.shadows.Close() }

// Handlers returns the service's stages.
func (s *Service) Handlers() map[turn.Stage]runner.Handler {
	return map[turn.Stage]runner.Handler{turn.Release: s.release}
}

// release is one attempt at releasing one envelope.
type release struct {
	*runner.Work
	bus *bus.Bus
	// guard is nil if no policy is attached, or the outcome has no content.
	guard *guardrail.Guard
	// last is the task's last event, if this attempt has published or adopted any.
	last *sluicev1.Event
	// resumed means that the task had events when the envelope was handed over.
	resumed bool
	// findings is what the guard found, for the audit log.
	findings []*meshv1.AuditRecord
	// adopted came with another attempt's events, and stamped went with this one's.
	adopted *bus.Findings
	stamped []*meshv1.AuditRecord
	// takenBack is how far into the draft its producer last began again. Events count from the
	// draft's start, so that a successor can tell which version they are of.
	takenBack int
	// samples is how many this attempt has given to shadows.
	samples int
	shadows *shadow.Pool
	// unsealed is nil unless the project tokenizes. revealed has the placeholders whose values the user is to see.
	unsealed *bus.Unsealed
	revealed []string
}

// release always verifies and tries to publish. If another attempt was first, the publish
// loses and the stored events decide.
func (s *Service) release(ctx context.Context, w *runner.Work) (turn.Stage, error) {
	r := &release{Work: w, bus: s.bus, shadows: s.shadows, resumed: w.Env.GetEventCursor() > 0}
	defer r.audit()
	if err := r.run(ctx); err != nil {
		return turn.Done, err
	}
	if !r.ended() {
		return turn.AfterRelease(w.Env, r.emitted()), nil
	}
	r.auditCancel()
	return turn.PrepareClose(w.Env, w.Project != nil && (w.Project.Evaluates() || w.Project.Remembers())), nil
}

func (r *release) run(ctx context.Context) (err error) {
	env, state := r.Env, r.Env.GetOutcome().GetState()
	if state == sluicev1.State_STATE_FAILED || state == sluicev1.State_STATE_CANCELED {
		return r.stop(ctx, env.GetOutcome())
	}
	if r.guard, err = guardrail.Output(r.Project); err != nil {
		return err
	}
	if err := r.beforeDirectCheck(); err != nil {
		return err
	}
	if r.unsealed, err = r.Unseal(ctx); err != nil {
		return err
	}
	r.guard = r.guard.Revealing(r.unsealed.Values())
	switch {
	case len(env.GetEmission()) > 0 && env.GetTentative():
		return r.sayIfAllowed(ctx, env.GetEmission())
	case len(env.GetEmission()) > 0:
		return r.say(ctx, sluicev1.State_STATE_WORKING, env.GetEmission())
	case state == sluicev1.State_STATE_INPUT_REQUIRED && len(env.GetPauses()) > 0 &&
		env.GetPauses()[0].GetKind() != meshv1.Pause_KIND_QUESTION:
		return r.notify(ctx)
	case r.unreviewed(state == sluicev1.State_STATE_INPUT_REQUIRED):
		return errors.New("the outcome has not been reviewed")
	case env.GetStreaming():
		return r.watchedStream(ctx, r.draft)
	case state == sluicev1.State_STATE_INPUT_REQUIRED && len(env.GetPauses()) > 0 &&
		env.GetPauses()[0].GetRelay().GetApprovalId() != "":
		return r.relay(ctx, env.GetPauses()[0])
	case state == sluicev1.State_STATE_INPUT_REQUIRED:
		return r.say(ctx, state, env.GetOutcome().GetParts())
	case state != sluicev1.State_STATE_COMPLETED:
		return errors.New("the envelope has nothing to release")
	case r.guard != nil && r.Project.Guardrails.Output.Stream && env.GetOutcome().GetReview() == nil:
		// What staff have decided on goes out whole or not at all.
		return r.watchedStream(ctx, r.finished)
	}
	return r.answer(ctx)
}

// ended reports whether the event that ends this turn has been stored.
func (r *release) ended() bool {
	state, rescued := r.last.GetStatus().GetState(), r.Env.GetEntry() == 0
	switch {
	case state.Terminal() && (r.resumed || rescued):
		// A restored store may not know that the task has ended. Nothing follows its end.
		return true
	case rescued && len(r.Env.GetPauses()) == 0:
		// Its checkpoint is lost, so a stored pause could never be resumed. That does not count as the turn's end.
		return false
	}
	return r.last.GetOrigin().GetTurn() == r.Env.GetTurn() && state.EndsTurn()
}

// begun reports whether the last event came from this envelope.
func (r *release) begun() bool {
	origin := r.last.GetOrigin()
	return origin.GetTurn() == r.Env.GetTurn() && origin.GetEntry() >= r.Env.GetEntry()
}

// emitted reports whether this envelope's emission is out, or the turn has got further. If
// so, later stages may be running calls, and this attempt must not end the turn.
// A rescued envelope has no entry number, and nothing else runs its turn.
func (r *release) emitted() bool {
	return r.begun() && r.Env.GetEntry() > 0 &&
		(r.last.GetArtifact() == nil || r.last.GetOrigin().GetEntry() > r.Env.GetEntry())
}

// publish stores an event. It reports false if it adopted another attempt's events instead.
func (r *release) publish(ctx context.Context, event *sluicev1.Event) (bool, error) {
	if event.GetStatus().GetState().EndsTurn() {
		event.Status.HadSideEffect = len(sideEffects(r.Env)) > 0
		event.Usage = r.Usage()
	}
	if event.GetStatus().GetState() == sluicev1.State_STATE_COMPLETED {
		event.Status.ToolOutcome = toolOutcome(r.Env)
		event.Request = turn.Echo(r.Env)
	}
	if err := r.beforeDirectEvent(event); err != nil {
		return false, err
	}
	stamp := r.stamp()
	err := r.bus.Events.Publish(ctx, r.Env, event, stamp)
	if err == nil {
		r.last = event
		if stamp != nil {
			r.stamped = stamp.Records
		}
	}
	if !errors.Is(err, bus.ErrBehind) {
		return err == nil, err
	}
	// Only the journal can tell whose result counts.
	if err := r.NeedEntry(); err != nil {
		return false, err
	}
	// Adopting must not be cut short by a cancel: the turn may have ended already.
	adopted, findings, err := r.bus.Events.Adopt(context.WithoutCancel(ctx), r.Env)
	if adopted != nil {
		r.last, r.adopted = adopted, cmp.Or(findings, r.adopted)
	} else if err == nil {
		err = context.Cause(ctx) // Whoever tries again must not do so for ever.
	}
	return false, err
}

// end publishes the event that ends the turn, unless the turn turns out to have ended or gone on.
func (r *release) end(ctx context.Context, build func() *sluicev1.Event) error {
	for !r.ended() && !r.emitted() {
		if _, err := r.publish(ctx, build()); err != nil {
			return err
		}
	}
	return nil
}

// auditCancel records the end of each pause that a canceled task was waiting in.
func (r *release) auditCancel() {
	if r.Env.GetTask().GetStatus().GetState() != sluicev1.State_STATE_CANCELED {
		return
	}
	for _, p := range r.Env.GetPauses() {
		if p.GetId() != "" {
			r.Audit(pause.Audit(meshv1.AuditCancel, p, ""))
		}
	}
}
