package caller

import (
	"context"
	"slices"

	"github.com/sluice/sluice/guard"
	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/base/subjects"
	"github.com/sluice/sluice/internal/bus"
	"github.com/sluice/sluice/internal/project/config"
	"github.com/sluice/sluice/internal/runner"
	"github.com/sluice/sluice/internal/turn/approval"
	"github.com/sluice/sluice/internal/turn/recall"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

// refusePlaceholders rejects a side effect that would be sent a placeholder in a value's place, and reports
// whether it did. In data that is any which the agent is not given. Text is the user's own message, where a
// value may have nothing to do with the call, so there it is only one that stands for nothing or is garbled.
func (s *Service) refusePlaceholders(
	ctx context.Context, w *runner.Work, call *meshv1.Call, agent *config.Agent, unsealed *bus.Unsealed,
) (bool, error) {
	if unsealed == nil && call.GetApproval().GetRevealed() == "" {
		return false, nil
	}
	parts, err := s.bus.Blobs.Load(ctx, w.Env.GetTenant(), call.GetInput().GetParts(), false)
	if err != nil {
		return false, err
	}
	if agent.Protocol.TakesArguments {
		parts = approval.OnlyArguments(agent, &sluicev1.Message{Parts: parts}).GetParts()
	}
	text, data := new(sluicev1.Message), new(sluicev1.Message)
	for _, part := range parts {
		if part.IsText() {
			text.Parts = append(text.Parts, sluicev1.TextPart(part.GetText()))
		} else if part.IsData() && part.Schema() != recall.WorkSchema {
			data.Parts = append(data.Parts, sluicev1.DataPart(part.GetData()))
		}
	}
	garbled := unsealed.Values().Garbled(slices.Concat(text.GetParts(), data.GetParts())...)
	text, data = unsealed.Values().Reveal(text), unsealed.OfTypes(agent.Reveal).Reveal(data)
	for _, left := range []*sluicev1.Message{text, data} {
		disarmed, err := guard.Disarm(left)
		if err != nil {
			return false, err
		}
		if garbled || disarmed != left {
			refuse(w, call, "placeholder without a value")
			return true, nil
		}
	}
	return false, nil
}

// salted returns the key of a request as it may be stored: one from which no value can be guessed.
func (r *run) salted(key string) (string, error) {
	if !r.step.w.Project.Tokenizes() {
		return key, nil
	}
	salt, err := r.step.bus.Vault.Salt(r.ctx, r.opens.GetTenant(), r.opens.GetUser())
	return subjects.ID(salt, key), err
}

// conceal puts the placeholders back into the arguments that an agent has written for one of its tools, since
// they are stored.
func (r *run) conceal(arguments []byte) ([]byte, error) {
	unsealed, err := r.step.w.Unseal(r.ctx)
	if unsealed == nil {
		return arguments, err
	}
	var given []string
	for _, v := range unsealed.OfTypes(r.agent.Reveal).All() {
		given = append(given, v.Placeholder)
	}
	written := &sluicev1.Message{Parts: []*sluicev1.Part{sluicev1.DataPart(arguments)}}
	if written, err = unsealed.Values().Conceal(written, given...); err != nil {
		return nil, err
	}
	return written.GetParts()[0].GetData(), nil
}
