// Package caller is the service that calls children. It runs the calls that the router
// has planned, side by side, and notes each as it finishes so that none is made twice.
package caller

import (
	"context"
	"errors"
	"slices"

	"github.com/sluice/sluice/internal/base/fault"
	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/bus"
	"github.com/sluice/sluice/internal/project/config"
	"github.com/sluice/sluice/internal/project/contracts"
	"github.com/sluice/sluice/internal/runner"
	"github.com/sluice/sluice/internal/runner/fair"
	"github.com/sluice/sluice/internal/runner/invoke"
	"github.com/sluice/sluice/internal/turn"
	"github.com/sluice/sluice/internal/turn/pause"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

// Service runs the call and dismiss stages.
type Service struct {
	bus     *bus.Bus
	invoker *invoke.Invoker
	claims  claimTimer
	tokens  *tokens
}

// New returns the service, which must be closed.
func New(b *bus.Bus) *Service { return &Service{bus: b, invoker: invoke.New(b), tokens: newTokens(b)} }

// Handlers returns the service's stages.
func (s *Service) Handlers() map[turn.Stage]runner.Handler {
	return map[turn.Stage]runner.Handler{turn.Call: s.call, turn.Dismiss: s.dismiss}
}

// Close ends the MCP sessions. Call it once the runner has stopped.
func (s *Service) Close() {
	s.tokens.close()
	s.invoker.Close()
}

func (s *Service) call(ctx context.Context, w *runner.Work) (turn.Stage, error) {
	planned := slices.DeleteFunc(slices.Clone(w.Env.GetCalls()), func(c *meshv1.Call) bool {
		return c.GetParent() != ""
	})
	if len(planned) == 0 || len(planned) > meshv1.MaxCalls || w.Env.GetLastCall() && len(planned) > 1 {
		return turn.Done, fault.New(sluicev1.CodeInternalError,
			errors.New("a step needs 1 to 16 calls, and a last call must be alone"))
	}
	if wait := s.claims.left(w); wait > 0 {
		return turn.Done, runner.Wait(min(wait, claimMargin/4))
	}
	if err := s.bind(ctx, w); err != nil {
		return turn.Done, err
	}
	if err := s.review(ctx, w); err != nil {
		return turn.Done, err
	}
	turn.CollectToolCalls(w.Env)
	pending := ready(w.Env)
	toolsURL, err := s.tokens.url(ctx, w.Project, pending)
	if err != nil {
		return turn.Done, err
	}
	grant, err := w.Share(usesOf(w.Project, pending), len(w.Project.Agents) > 1)
	if err != nil {
		return turn.Done, err
	}
	defer grant.Release()
	step := &step{bus: s.bus, invoker: s.invoker, tokens: s.tokens, toolsURL: toolsURL, w: w, pending: len(pending)}
	if err := step.run(ctx, pending, grant); err != nil {
		return turn.Done, err
	}
	if err := s.markRelays(ctx, w); err != nil {
		return turn.Done, err
	}
	turn.CollectToolCalls(w.Env)
	if repeatable(w) {
		w.AllowDirect()
	}
	return conclude(w, step.streamed), nil
}

// repeatable reports whether the step could be made again after the user has its answer. The call has to be
// harmless and the turn's last. Nothing may read its result but the output policy, and the step must have no
// charges or findings, which a second one would not bring back.
func repeatable(w *runner.Work) bool {
	if !turn.OnlyEnds(w.Env) || w.Project.Evaluates() || w.Project.Remembers() || w.Project.Tokenizes() {
		return false
	}
	agent := w.Project.Agents[w.Env.GetCalls()[0].GetAlias()]
	return agent != nil && agent.ReadOnly && len(agent.Tools) == 0 && agent.OutputGuardrail == nil && !w.HasCharges()
}

// ready returns the calls that wait for nothing but to be made.
func ready(env *meshv1.Envelope) []*meshv1.Call {
	return slices.DeleteFunc(slices.Clone(env.GetCalls()), func(c *meshv1.Call) bool {
		return c.GetResult() != nil || pause.Waits(c) || env.Suspends(c)
	})
}

// usesOf counts the calls by alias.
func usesOf(project *config.Project, calls []*meshv1.Call) map[string]fair.Use {
	uses := map[string]fair.Use{}
	for _, call := range calls {
		use := uses[call.GetAlias()]
		use.Calls++
		if agent := project.Agents[call.GetAlias()]; agent != nil {
			use.Limit = agent.MaxConcurrency
		}
		uses[call.GetAlias()] = use
	}
	return uses
}

// conclude decides where a step goes once each of its calls has a result or waits for a person.
func conclude(w *runner.Work, streamed bool) turn.Stage {
	for _, call := range w.Env.GetCalls() {
		// No route may go on to try again what may have been done.
		if call.GetApproval() == nil && call.GetClaim().GetOutcome() == meshv1.Claim_OUTCOME_UNKNOWN {
			return w.Conclude(turn.Failed(call.GetResult().GetFailure()))
		}
	}
	if first := w.Env.TaskCalls(); len(first) == 1 && first[0].GetResult().GetChildState() == filtered &&
		w.Env.GetEventCursor() == 0 && !streamed {
		// If the conversation kept this request, the filter would stop its later prompts too.
		return w.Conclude(turn.Refused(first[0].GetResult().GetFailure()))
	}
	if len(ready(w.Env)) > 0 {
		// An agent has asked for side effects, or those that it waited on are over.
		return turn.Call
	}
	if slices.ContainsFunc(w.Env.GetCalls(), pause.Waits) {
		return turn.Pause
	}
	turn.LeavePauses(w.Env)
	for _, call := range w.Env.GetCalls() {
		if result := call.GetResult(); result.GetKind() == meshv1.Result_KIND_INPUT_REQUIRED {
			question := result.GetParts()
			if len(question) == 0 {
				question = []*sluicev1.Part{sluicev1.TextPart(w.Project.Language(w.Env).Say("task.question"))}
			}
			return w.Conclude(&meshv1.Outcome{State: sluicev1.State_STATE_INPUT_REQUIRED, Parts: question})
		}
	}
	// What a rejection means for the task is the router's to say.
	if !w.Env.GetLastCall() || w.Env.GetCalls()[0].GetResult().GetKind() == meshv1.Result_KIND_REJECTED {
		return turn.Route
	}
	call := w.Env.GetCalls()[0]
	if call.GetMayRouteOn() && slices.ContainsFunc(call.GetResult().GetParts(), w.Project.Rules.ReadsPart) {
		return turn.Route
	}
	if call.GetResult().GetKind() != meshv1.Result_KIND_COMPLETED {
		if w.Env.GetProgress().GetController() != nil && !streamed {
			// The controller hears of it, and may find another way.
			return turn.Route
		}
		return w.Conclude(turn.Failed(call.GetResult().GetFailure()))
	}
	outcome := &meshv1.Outcome{State: sluicev1.State_STATE_COMPLETED}
	if !streamed {
		outcome.Parts = contracts.Label(call.GetResult().GetParts(), call.GetResponseDataSchema())
	}
	return w.Conclude(outcome)
}
