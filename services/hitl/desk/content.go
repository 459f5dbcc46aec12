package desk

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/tidwall/gjson"

	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/base/plainjson"
	"github.com/sluice/sluice/internal/base/subjects"
	"github.com/sluice/sluice/internal/store"
	"github.com/sluice/sluice/internal/turn/pause"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

// mostKept is the size of the largest call that is kept with a decision.
const mostKept = 64 << 10

// shown returns what a decision's record keeps of its call, since the checkpoint goes when the task goes on.
func (c pending) shown() []byte {
	call := pause.CallOf(c.record.GetPause(), c.checkpoint.GetCalls())
	if call == nil {
		return nil
	}
	if shown := plainjson.Of(pause.Show(call.GetInput())); len(shown) <= mostKept {
		return shown
	}
	return nil
}

// Substance returns what a list can say of a pause: its call, or else the user's message while a draft waits,
// and the answer once it is decided.
func (d *Desk) Substance(ctx context.Context, record *meshv1.PauseRecord) (pause.Shown, error) {
	decided := record.GetState() == meshv1.PauseRecord_STATE_DECIDED
	if decided && record.GetPause().GetCallId() == "" {
		released, err := d.Released(ctx, record)
		return pause.Shown{Text: cmp.Or(meshv1.Lines(released), record.GetDecision().GetText())}, err
	}
	if record.GetState() != meshv1.PauseRecord_STATE_PENDING {
		return pause.Amended(record), nil
	}
	st, err := d.store(ctx)
	if err != nil {
		return pause.Shown{}, err
	}
	checkpoint, err := d.checkpoint(ctx, st, record)
	if call := pause.CallOf(record.GetPause(), checkpoint.GetCalls()); call != nil {
		return pause.Show(call.GetInput()), nil
	}
	return pause.Shown{Text: meshv1.Lines(checkpoint.GetRequest().GetParts())}, err
}

// Consulted returns the aliases that a pause's task has called, which outlast a draft that was never sent.
func (d *Desk) Consulted(ctx context.Context, record *meshv1.PauseRecord) (aliases []string, err error) {
	st, err := d.store(ctx)
	if err != nil {
		return nil, err
	}
	task, err := st.Task(ctx, record.GetTenant(), record.GetTaskId())
	for _, call := range task.GetHistory().GetExplanation().GetCalls() {
		if !slices.Contains(aliases, call.GetAlias()) {
			aliases = append(aliases, call.GetAlias())
		}
	}
	return aliases, err
}

// Released returns what the user was sent after a review, as the output policy left it, or nil.
func (d *Desk) Released(ctx context.Context, record *meshv1.PauseRecord) ([]*sluicev1.Part, error) {
	st, err := d.store(ctx)
	if err != nil {
		return nil, err
	}
	task, err := st.Task(ctx, record.GetTenant(), record.GetTaskId())
	if err != nil && !errors.Is(err, store.ErrNoTask) {
		return nil, err
	}
	answers := [][]*sluicev1.Part{task.GetTask().GetArtifact().GetParts(), task.GetTask().GetStatus().GetParts()}
	for _, exchange := range task.GetHistory().GetExchanges() {
		answers = append(answers, exchange.GetAnswer())
	}
	names := func(part *sluicev1.Part) bool {
		return part.Schema() == subjects.ReviewDecision &&
			gjson.GetBytes(part.GetData(), "reviewId").Str == record.GetPause().GetId()
	}
	for _, answer := range answers {
		if slices.ContainsFunc(answer, names) {
			return d.bus.Blobs.Load(ctx, record.GetTenant(), slices.DeleteFunc(slices.Clone(answer), names), false)
		}
	}
	return nil, nil
}
