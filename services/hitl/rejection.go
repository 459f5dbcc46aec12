package hitl

import (
	"context"

	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/guardrail"
	"github.com/sluice/sluice/internal/turn/pause"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

// wordRejection gives a rejected call the project's own sentence for that, if there is one. The reason
// is staff's: what a user writes must not become the answer.
func (t turnWork) wordRejection(ctx context.Context, call *meshv1.Call, reason string) error {
	agent, language := t.Project.Agents[call.GetAlias()], t.Project.Language(t.Env)
	if agent == nil || call.GetResult().GetKind() != meshv1.Result_KIND_REJECTED {
		return nil
	}
	rejected, written := agent.Approval.Rejected.In(language)
	if !written {
		return nil
	}
	var input *sluicev1.Message
	if len(pause.ArgumentNames(rejected)) > 0 {
		input = t.showable(ctx, call.GetInput())
	}
	call.Approval.Rejection = pause.Rejection(rejected, language, input, reason)
	return ctx.Err()
}

// showable returns an input as the output policy leaves it, or nil if that blocks it or cannot decide.
// The sentence is checked again on its way out, but by then its values have lost the names by which a
// policy may know them.
func (t turnWork) showable(ctx context.Context, input *sluicev1.Message) *sluicev1.Message {
	output, err := guardrail.Output(t.Project)
	if err != nil {
		return nil
	}
	if output == nil {
		return input
	}
	verdict, err := output.Check(ctx, input, t.Env.Evidence()...)
	if err != nil {
		return nil
	}
	t.Count(output.Checks())
	t.Audit(output.Audit(verdict)...)
	if verdict.Err() != nil {
		return nil
	}
	return &sluicev1.Message{Parts: verdict.Parts}
}
