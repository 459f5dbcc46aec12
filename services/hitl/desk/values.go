package desk

import (
	"context"
	"encoding/json"
	"unicode/utf8"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/sluice/sluice/guard"
	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/base/subjects"
	"github.com/sluice/sluice/internal/bus"
	"github.com/sluice/sluice/internal/guardrail"
	"github.com/sluice/sluice/internal/project/config"
	"github.com/sluice/sluice/internal/turn/pause"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

// unseal returns the values of a pause's conversation, or nil if the project tokenizes nothing.
func (d *Desk) unseal(ctx context.Context, record *meshv1.PauseRecord) (*config.Project, *bus.Unsealed, error) {
	project, err := d.projects.Current(ctx)
	if err != nil || !project.Tokenizes() {
		return project, nil, err
	}
	unsealed, err := d.bus.Vault.Unseal(ctx, bus.Conversation{
		Tenant: record.GetTenant(), User: record.GetUser(), ContextID: record.GetContextId(),
	})
	return project, unsealed, err
}

// givenTo returns the values that a call's agent is given, or nil.
func (d *Desk) givenTo(ctx context.Context, record *meshv1.PauseRecord, call *meshv1.Call) (*guard.Values, error) {
	project, unsealed, err := d.unseal(ctx, record)
	if err != nil || project.Agents[call.GetAlias()] == nil {
		return nil, err
	}
	return pause.AsSent(unsealed.OfTypes(project.Agents[call.GetAlias()].Reveal), call), nil
}

// asSent shows a call's input with the values that it sends, which are what staff approve. They see no others.
func (d *Desk) asSent(ctx context.Context, c *Case, call *meshv1.Call) (pause.Shown, error) {
	values, err := d.givenTo(ctx, c.Record, call)
	c.revealed = values.In(call.GetInput().GetParts()...)
	return pause.Show(values.Reveal(call.GetInput())), err
}

// AuditShown must come before a member of staff is given a case. It records once that they have seen its values.
func (d *Desk) AuditShown(ctx context.Context, c *Case, actor string) error {
	records := guardrail.Reveals(meshv1.PlaceApproval, c.revealed)
	if len(records) == 0 {
		return nil
	}
	for _, r := range records {
		r.Id, r.Time = subjects.ID(c.Record.GetPause().GetId(), actor, r.GetReason()), timestamppb.Now()
		r.Tenant, r.TaskId, r.Actor = c.Record.GetTenant(), c.Record.GetTaskId(), actor
	}
	st, err := d.store(ctx)
	if err != nil {
		return err
	}
	return st.Record(ctx, records...)
}

// tokenize puts placeholders into what staff have written, before it is stored. One that is malformed is left
// for the check that refuses it.
func (d *Desk) tokenize(ctx context.Context, record *meshv1.PauseRecord, decision *meshv1.Decision) error {
	text, arguments := decision.GetText(), decision.GetArguments()
	if record.GetState() == meshv1.PauseRecord_STATE_EXPIRED || text == "" && len(arguments) == 0 ||
		!utf8.ValidString(text) || len(arguments) > 0 && !json.Valid(arguments) {
		return nil
	}
	project, unsealed, err := d.unseal(ctx, record)
	if unsealed == nil {
		return err
	}
	written := &sluicev1.Message{Parts: []*sluicev1.Part{sluicev1.TextPart(text), sluicev1.DataPart(arguments)}}
	// A short value counts where a detector has found it in these very words.
	found := guardrail.Learn(ctx, project, unsealed.Values(), written)
	if written, err = unsealed.Values().Conceal(written, found...); err != nil {
		return err
	}
	kept, err := unsealed.Keep(ctx, written)
	if err == nil {
		decision.Text, decision.Arguments = kept[0].GetParts()[0].GetText(), kept[0].GetParts()[1].GetData()
	}
	return err
}
