package invoke

import (
	"context"
	"fmt"
	"slices"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/sluice/sluice/guard"
	"github.com/sluice/sluice/internal/base/fault"
	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/base/subjects"
	"github.com/sluice/sluice/internal/child"
	"github.com/sluice/sluice/internal/guardrail"
	"github.com/sluice/sluice/internal/project/config"
	"github.com/sluice/sluice/internal/project/contracts"
	"github.com/sluice/sluice/internal/runner"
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
	given := slices.DeleteFunc(guard.Placeholders(req.Message.GetParts()...), func(placeholder string) bool {
		_, known := i.revealed.Get(placeholder)
		return !known
	})
	message, err := i.Reveal(ctx, i.w, i.w.Project.Agents[req.Alias], i.revealed, req.Message)
	if err != nil {
		return err
	}
	for _, record := range guardrail.Reveals(meshv1.PlaceTool+req.Alias, given) {
		record.Id, record.Time = subjects.ID(req.MessageID, record.GetReason()), timestamppb.Now()
		record.Tenant, record.TaskId, record.Actor = req.Tenant, i.w.Env.GetTaskId(), req.User
		if err := i.journal.Record(ctx, record); err != nil {
			return err
		}
	}
	req.Message, i.given = message, append(i.given, given...)
	if req.Reply {
		// The child may repeat what it was given before its question.
		for _, v := range i.revealed.All() {
			i.given = append(i.given, v.Placeholder)
		}
	}
	return nil
}

// Reveal returns a call's input with the values in it. Until here nobody could hold them to the agent's schema.
// That also decides whether digits go as a string or as a number.
func (v *Invoker) Reveal(
	ctx context.Context, w *runner.Work, agent *config.Agent, values *guard.Values, m *sluicev1.Message,
) (*sluicev1.Message, error) {
	revealed := values.Reveal(m)
	at := slices.IndexFunc(m.GetParts(), (*sluicev1.Part).IsData)
	if at < 0 || revealed.GetParts()[at] == m.GetParts()[at] {
		return revealed, nil
	}
	schema, err := v.inputSchema(ctx, w, agent, m.GetParts()[at])
	if schema == nil || schema.ValidateSealed(m.GetParts()[at].GetData(), agent.Reveal) != nil {
		return revealed, err // Any other fault is the child's to find, as without values.
	}
	for _, form := range []*guard.Values{values, asNumbers(values, false), asNumbers(values, true)} {
		revealed = form.Reveal(m)
		if err = schema.Validate(revealed.GetParts()[at].GetData()); err == nil {
			return revealed, nil
		}
	}
	return nil, fault.Detailed(sluicev1.CodeContractViolation, "With the values revealed to %q, %v.", agent.Alias, err)
}

// inputSchema returns the schema of a call's arguments, or nil.
func (v *Invoker) inputSchema(
	ctx context.Context, w *runner.Work, agent *config.Agent, arguments *sluicev1.Part,
) (*contracts.Schema, error) {
	if contract := v.Contracts(ctx, w).Get(arguments.Schema()); contract != nil && contract.Schema != nil {
		return contract.Schema, nil
	}
	if !agent.Protocol.TakesArguments {
		return nil, nil
	}
	description, err := v.Describe(ctx, w.Project, agent.Alias)
	if err != nil || len(description.InputSchema) == 0 {
		return nil, err
	}
	return contracts.CompileForeign(description.InputSchema)
}

func asNumbers(values *guard.Values, number bool) *guard.Values {
	all := values.All()
	for i := range all {
		all[i].Number = number
	}
	return guard.NewValues(all...)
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
