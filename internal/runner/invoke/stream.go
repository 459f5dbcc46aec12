package invoke

import (
	"context"
	"slices"

	"github.com/sluice/sluice/guard"
	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/project/contracts"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

// write passes on the next pieces of the answer. A data part that names a schema of its
// own meets its contract here, since the check of the whole result comes too late for it.
func (i *invocation) write(ctx context.Context, parts []*sluicev1.Part) error {
	i.held = i.held || i.call.Routes != nil && slices.ContainsFunc(parts, i.call.Routes)
	if i.held {
		return nil
	}
	if err := i.checkContracts(parts); err != nil {
		return err
	}
	parts, err := i.conceal(ctx, parts)
	if err != nil {
		return err
	}
	return i.draft(ctx, parts)
}

// draft writes to the turn's draft, which it starts if need be.
func (i *invocation) draft(ctx context.Context, parts []*sluicev1.Part) error {
	parts, err := i.offload(ctx, contracts.Label(parts, i.call.ResponseSchema))
	if err != nil {
		return err
	}
	if i.call.Lock != nil {
		i.call.Lock.Lock()
		defer i.call.Lock.Unlock()
	}
	draft, err := i.w.StartDraft()
	if err != nil {
		return err
	}
	i.reply.Streamed = true
	return draft.Write(ctx, parts...)
}

func (i *invocation) restart(ctx context.Context) error {
	i.held, i.concealer = false, nil
	if !i.reply.Streamed {
		return nil
	}
	draft, err := i.w.StartDraft()
	if err != nil {
		return err
	}
	return draft.Restart(ctx)
}

// conceal returns what may be written to the draft of an answer's next pieces. It holds back what may be the
// start of a value.
func (i *invocation) conceal(ctx context.Context, parts []*sluicev1.Part) ([]*sluicev1.Part, error) {
	if i.concealer == nil && len(i.unsealed.Values().All()) == 0 {
		return parts, nil
	}
	if i.concealer == nil {
		i.concealer = i.unsealed.Values().Concealer(i.given...)
	}
	return partsOf(i.concealer.Write(ctx, parts...))
}

// flush writes what conceal has held back, unless the answer broke off: its tail may be half of a value.
func (i *invocation) flush(ctx context.Context, result *meshv1.Result) error {
	if i.concealer == nil || result.GetFailure() != nil {
		return nil
	}
	parts, err := partsOf(i.concealer.Close(ctx))
	if err != nil || len(parts) == 0 {
		return err
	}
	return i.draft(ctx, parts)
}

func partsOf(segments []guard.Segment, err error) (parts []*sluicev1.Part, _ error) {
	for _, segment := range segments {
		parts = append(parts, segment.Parts...)
	}
	return parts, err
}
