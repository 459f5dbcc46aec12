package invoke

import (
	"context"
	"fmt"
	"slices"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/sluice/sluice/internal/base/fault"
	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/base/subjects"
	"github.com/sluice/sluice/internal/child"
	"github.com/sluice/sluice/internal/guardrail"
	"github.com/sluice/sluice/internal/project/config"
	"github.com/sluice/sluice/internal/project/contracts"
	"github.com/sluice/sluice/internal/runner"
	"github.com/sluice/sluice/internal/turn/pause"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

func (i *invocation) unseal(ctx context.Context, agent *config.Agent) (err error) {
	i.unsealed, err = i.w.Unseal(ctx)
	i.revealed = i.unsealed.OfTypes(agent.Reveal)
	return err
}

// send is Ask with the values that the agent is to have. Nothing before it, middleware included, sees them.
func (i *invocation) send(ctx context.Context, req child.Request) (*meshv1.Result, error) {
	if err := i.reveal(ctx, &req); err != nil {
		return nil, fmt.Errorf("%w: %w", child.ErrNotSent, err)
	}
	return i.Ask(ctx, i.w.Project, req)
}

// reveal audits before anything is sent, and apart from the turn, whose worker may not live to note the call.
func (i *invocation) reveal(ctx context.Context, req *child.Request) error {
	if i.revealed == nil {
		return nil
	}
	given := i.revealed.In(req.Message.GetParts()...)
	for _, record := range guardrail.Reveals(meshv1.PlaceTool+req.Alias, given) {
		record.Id, record.Time = subjects.ID(req.MessageID, record.GetReason()), timestamppb.Now()
		record.Tenant, record.TaskId, record.Actor = req.Tenant, i.w.Env.GetTaskId(), req.User
		if err := i.journal.Record(ctx, record); err != nil {
			return err
		}
	}
	req.Message, i.given = i.revealed.Reveal(req.Message), append(i.given, given...)
	if req.Reply {
		// The child may repeat what it was given before its question.
		for _, v := range i.revealed.All() {
			i.given = append(i.given, v.Placeholder)
		}
	}
	return nil
}

// unsealFor is unseal with the values written as the agent's schema asks of a call's input, before a guardrail
// reads them. Until here nobody could hold them to that schema.
func (i *invocation) unsealFor(ctx context.Context, agent *config.Agent, m *sluicev1.Message) error {
	if err := i.unseal(ctx, agent); err != nil {
		return err
	}
	at := slices.IndexFunc(m.GetParts(), (*sluicev1.Part).IsData)
	if at < 0 || len(i.revealed.In(m.GetParts()[at])) == 0 {
		return nil
	}
	source, err := i.ArgumentSchema(ctx, i.w, agent, m)
	if err != nil || len(source) == 0 {
		return err
	}
	schema, err := contracts.CompileForeign(source)
	if err != nil {
		return err
	}
	i.revealed = schema.Fit(i.revealed, m)
	schemas, arguments := []*contracts.Schema{schema}, m.GetParts()[at]
	if contract := i.contracts.Get(arguments.Schema()); contract != nil && contract.Schema != nil {
		schemas = append(schemas, contract.Schema)
	}
	revealed := i.revealed.Reveal(m).GetParts()[at]
	for _, schema := range schemas {
		err := schema.Validate(revealed.GetData())
		// Any other fault is the child's to find, as without values.
		if err != nil && schema.ValidateSealed(arguments.GetData(), agent.Reveal) == nil {
			return fault.Detailed(sluicev1.CodeContractViolation,
				"With the values revealed to %q, %v.", agent.Alias, err)
		}
	}
	return nil
}

// ArgumentSchema returns the schema of a call's arguments, or nil.
func (v *Invoker) ArgumentSchema(
	ctx context.Context, w *runner.Work, agent *config.Agent, input *sluicev1.Message,
) ([]byte, error) {
	publishesSchema := agent.Protocol.TakesArguments && !agent.Protocol.GuessesSchema
	if at := pause.Arguments(input); at >= 0 && !publishesSchema {
		contract := v.Contracts(ctx, w).Get(input.GetParts()[at].Schema())
		if contract != nil && contract.Schema != nil {
			return contract.Schema.JSON, nil
		}
	}
	if agent.Protocol.TakesArguments {
		description, err := v.Describe(ctx, w.Project, agent.Alias)
		return description.InputSchema, err
	}
	return nil, nil
}

// checkContracts holds what a child has said to its contracts. It may repeat a placeholder where they ask for a value.
func (i *invocation) checkContracts(parts []*sluicev1.Part) error {
	err := i.contracts.Check(parts, i.call.ResponseSchema)
	if err == nil || i.unsealed == nil {
		return err
	}
	revealed := i.unsealed.Values().Reveal(&sluicev1.Message{Parts: parts})
	return i.contracts.Check(revealed.GetParts(), i.call.ResponseSchema)
}

// checkResult applies the agent's output guardrail, if any, and leaves none of the conversation's values.
func (i *invocation) checkResult(
	ctx context.Context, g *guardrail.Guard, m *sluicev1.Message,
) (*sluicev1.Message, error) {
	if g == nil {
		return i.unsealed.Values().Conceal(m, i.given...)
	}
	return i.check(ctx, g.Tokenizing(i.unsealed.Values(), i.given...), m)
}

// seal stores the values that the output guardrail has found in a result.
func (i *invocation) seal(ctx context.Context, result *meshv1.Result) error {
	if i.unsealed == nil {
		return nil
	}
	if i.call.AtMostOnce {
		ctx = i.w.Uninterrupted()
	}
	// The result cannot always be asked for again, so this waits for the bus to be back.
	return runner.Persist(ctx, func() error {
		kept, err := i.unsealed.Keep(ctx,
			&sluicev1.Message{Parts: result.GetParts()}, &sluicev1.Message{Parts: asText(result.GetErrorText())})
		if err == nil {
			result.Parts, result.ErrorText = kept[0].GetParts(), sluicev1.Text(kept[1].GetParts())
		}
		return err
	})
}
