// Package finalizer is the service that makes the final response: a producer writes it,
// a reviewer rewords it, verification may send it back, and evaluators score it once it
// has been delivered.
package finalizer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/sluice/sluice/internal/base/fault"
	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/bus"
	"github.com/sluice/sluice/internal/child"
	"github.com/sluice/sluice/internal/project/contracts"
	"github.com/sluice/sluice/internal/runner"
	"github.com/sluice/sluice/internal/runner/invoke"
	"github.com/sluice/sluice/internal/turn"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

// Service runs the finalize and evaluate stages.
type Service struct {
	invoker *invoke.Invoker
	blobs   *bus.Blobs
}

// New returns the service, which must be closed.
func New(b *bus.Bus) *Service { return &Service{invoker: invoke.New(b), blobs: b.Blobs} }

// Handlers returns the service's stages.
func (s *Service) Handlers() map[turn.Stage]runner.Handler {
	return map[turn.Stage]runner.Handler{
		turn.Finalize: func(ctx context.Context, w *runner.Work) (turn.Stage, error) {
			return turnWork{s, w}.finalize(ctx)
		},
		turn.Evaluate: func(ctx context.Context, w *runner.Work) (turn.Stage, error) {
			if err := (turnWork{s, w}).evaluate(ctx); err != nil {
				return turn.Done, err
			}
			return turn.AfterEvaluate(w.Env), nil
		},
	}
}

// Close releases the connections to children. Call it once the runners have stopped.
func (s *Service) Close() { s.invoker.Close() }

// turnWork is the service at work on one envelope.
type turnWork struct {
	*Service
	*runner.Work
}

func (t turnWork) finalize(ctx context.Context) (turn.Stage, error) {
	state := t.Env.GetOutcome().GetState()
	if state != sluicev1.State_STATE_COMPLETED && state != sluicev1.State_STATE_INPUT_REQUIRED {
		return turn.Release, nil
	}
	answer, err := t.inline(ctx, t.Env.GetOutcome().GetParts())
	// Whoever has called a tool is owed its own result.
	if err == nil && state == sluicev1.State_STATE_COMPLETED && t.Env.GetProgress().GetTool() == "" {
		answer, err = t.produce(ctx, answer)
	}
	if err == nil && t.Project.FinalResponse.Reviewer != "" {
		answer, err = t.review(ctx, answer, state)
	}
	if err != nil {
		return turn.Done, err
	}
	if v := t.Project.VerificationOf(t.Env.GetProgress()); v != nil && state == sluicev1.State_STATE_COMPLETED {
		return t.verify(ctx, v, answer)
	}
	if t.Env.GetOutcome() == nil {
		// The draft has taken the outcome's place.
		return t.complete(answer), nil
	}
	turn.Reword(t.Env, answer)
	return t.Conclude(t.Env.GetOutcome()), nil
}

func (t turnWork) complete(answer []*sluicev1.Part) turn.Stage {
	return t.Conclude(&meshv1.Outcome{State: sluicev1.State_STATE_COMPLETED, Parts: answer})
}

// request returns what the answer is to. For a workflow that is the task's first message,
// whatever the user has been asked since.
func (t turnWork) request() []*sluicev1.Part {
	return cmp.Or(t.Env.GetProgress().GetWorkflow().GetRequest(), t.Env.GetRequest()).GetParts()
}

// inline reads back the text and data that are in blobs.
func (t turnWork) inline(ctx context.Context, parts []*sluicev1.Part) ([]*sluicev1.Part, error) {
	return t.blobs.Load(ctx, t.Env.GetTenant(), parts, false)
}

// ask calls a writer, a reviewer or an evaluator. Its message id changes with each revision.
func (t turnWork) ask(
	ctx context.Context, role, alias string, message *sluicev1.Message, stream bool,
) (invoke.Reply, error) {
	id := fmt.Sprintf("%s/%d", role, t.Env.GetProgress().GetRevisions())
	reply, err := t.invoker.Call(ctx, t.Work, invoke.Call{
		Request: child.RequestFor(t.Env, id, alias, message), Stream: stream,
	})
	t.Audit(reply.Audit...)
	return reply, err
}

// incomplete returns an error for a result that is not a completed answer.
func incomplete(result *meshv1.Result) error {
	switch result.GetKind() {
	case meshv1.Result_KIND_COMPLETED:
		return nil
	case meshv1.Result_KIND_INPUT_REQUIRED:
		return fault.New(sluicev1.CodeChildFailed,
			errors.New("the agent asked a question, which nobody can answer at this stage"))
	}
	return fault.New(result.GetFailure().GetErrorCode(), nil)
}

// results returns the task's completed calls, oldest first. Of a call that a gate or a
// revision had repeated, only the latest counts.
func (t turnWork) results() []*meshv1.Call {
	var kept []*meshv1.Call
	for _, call := range t.Env.TaskCalls() {
		kept = slices.DeleteFunc(kept, func(earlier *meshv1.Call) bool {
			return earlier.GetAlias() == call.GetAlias() &&
				slices.EqualFunc(earlier.GetInput().GetParts(), call.GetInput().GetParts(),
					func(a, b *sluicev1.Part) bool { return proto.Equal(a, b) })
		})
		if call.GetResult().GetKind() == meshv1.Result_KIND_COMPLETED {
			kept = append(kept, call)
		}
	}
	return kept
}

// findings returns all that the contracts let through of the task's results.
func (t turnWork) findings(ctx context.Context) []contracts.Finding {
	findings, set := []contracts.Finding{}, t.invoker.Contracts(ctx, t.Work)
	for _, call := range t.results() {
		findings = append(findings, set.Findings(call.GetResult().GetParts(), call.GetResponseDataSchema())...)
	}
	return findings
}
