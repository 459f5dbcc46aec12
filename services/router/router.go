// Package router is the service that decides a turn's next step: by the rules first, and
// then by the bounded controller or a Go workflow.
// All that it knows of a task is in the envelope, and
// each decision is recorded by the hand-over that carries it out.
//
// This file, consult.go, converse.go, tool.go and workflow.go do the I/O. The rest only reads and changes the envelope.
package router

import (
	"context"
	"errors"
	"log/slog"

	"github.com/sluice/sluice/internal/base/fault"
	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/bus"
	"github.com/sluice/sluice/internal/child"
	"github.com/sluice/sluice/internal/child/protocols"
	"github.com/sluice/sluice/internal/model/provider"
	"github.com/sluice/sluice/internal/project/contracts"
	"github.com/sluice/sluice/internal/runner"
	"github.com/sluice/sluice/internal/turn"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

// Service runs the route stage.
type Service struct {
	blobs     *bus.Blobs
	children  *child.Pool
	contracts *contracts.Source
}

// New returns the service, which must be closed.
func New(b *bus.Bus) *Service {
	return &Service{
		blobs: b.Blobs, children: protocols.NewPool(b.Registry), contracts: contracts.NewSource(slog.Default()),
	}
}

// Handlers returns the service's stages.
func (s *Service) Handlers() map[turn.Stage]runner.Handler {
	return map[turn.Stage]runner.Handler{turn.Route: s.route}
}

// Close ends the MCP sessions that tools were listed on. Call it once the runner has stopped.
func (s *Service) Close() { s.children.Close() }

func (s *Service) route(ctx context.Context, w *runner.Work) (turn.Stage, error) {
	t := newTurnState(w.Env, w.Project, s.contracts.Over(ctx, w.Project.Contracts))
	why := turn.WhyAtRoute(w.Env)
	if why == turn.CallsDecided {
		return turn.PassDecided(w.Env), t.afterDecision()
	}
	if err := s.inline(ctx, t); err != nil {
		return turn.Done, err
	}
	if why == turn.NewRequest && w.Env.GetTool() != "" {
		if err := w.NeedEntry(); err != nil {
			return turn.Done, err
		}
		return s.callTool(ctx, t, w)
	}
	m, err := t.advance(why)
	if err == nil && (m.replay || m.consult) {
		// Only rules decide quickly, and the same way each time.
		err = w.NeedEntry()
	}
	if err == nil && m.replay {
		m, err = s.replay(ctx, t, w)
	}
	// Once the user is being told something, the next step has to come by way of guard-out.
	goesOn := func() bool { return m.consult && len(w.Env.GetEmission()) == 0 && !w.Env.GetStreaming() }
	for err == nil && goesOn() {
		t.useFoldedRequest()
		m, err = s.consult(ctx, t, w)
		if goesOn() {
			t.unread = 0
			err = w.Note(ctx)
		}
	}
	switch {
	case errors.Is(err, provider.ErrFiltered) && t.onlyAsked() && !w.Env.GetStreaming():
		// If the conversation kept this request, the filter would stop its later prompts too.
		w.Audit(&meshv1.AuditRecord{
			Kind: meshv1.AuditBlock, Place: meshv1.PlaceInput, Rule: "model:" + t.program().Model.ID,
		})
		return w.Conclude(turn.Refused(fault.Of(err).Failure())), nil
	case err != nil:
		return turn.Done, err
	case len(w.Env.GetEmission()) > 0:
		return turn.Release, nil
	case m.outcome != nil:
		return w.Conclude(m.outcome), nil
	}
	return turn.Call, nil
}

// onlyAsked reports whether nothing has happened in the task but that its controller was asked.
func (t *turnState) onlyAsked() bool {
	controller := t.progress.GetController()
	return controller != nil && controller.GetSteps() == 0 && len(t.env.TaskCalls()) == 0 &&
		t.env.GetTask().GetStatus().GetState() != sluicev1.State_STATE_INPUT_REQUIRED
}

// inline reads back the text and data that were too large to travel in the envelope.
func (s *Service) inline(ctx context.Context, t *turnState) (err error) {
	if t.request.Parts, err = s.blobs.Load(ctx, t.env.GetTenant(), t.request.GetParts(), false); err != nil {
		return err
	}
	t.history, err = s.blobs.History(ctx, t.env, t.project.Retention.Tasks)
	return err
}
