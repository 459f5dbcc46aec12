package runner

import (
	"context"
	"fmt"

	"github.com/sluice/sluice/internal/base/fault"
	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/turn"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
	"github.com/sluice/sluice/workflow"
)

// hooksBeginning reports whether a program's BeforeTurn hooks are still to see the turn.
func (w *Work) hooksBeginning() bool {
	return w.Env.GetBeginning() && w.Project != nil && w.Project.Code.HooksBeforeTurn()
}

// begin lets the BeforeTurn hooks stop a turn before any work is done on it. The next append to the
// journal records that they have not.
func (w *Work) begin(ctx context.Context) error {
	env, hooked := w.Env, w.hooksBeginning()
	turn.Begin(env)
	if !hooked {
		return nil
	}
	if err := w.NeedEntry(); err != nil {
		return err
	}
	request, err := w.delivery.bus.Blobs.Load(ctx, env.GetTenant(), env.GetRequest().GetParts(), false)
	if err != nil {
		return err
	}
	err = w.Project.Code.BeforeTurn(ctx, w.Project.Limits.WorkflowTimeout, func() workflow.TurnStart {
		return workflow.TurnStart{
			Request: workflow.FromProto(&sluicev1.Message{Parts: request, Metadata: env.GetRequest().GetMetadata()}),
			Resumed: len(env.GetPauses()) > 0,
		}
	})
	if err == nil || ctx.Err() != nil {
		return err
	}
	stopped := fault.Detailed(fault.Of(err).Code, "A BeforeTurn hook stopped the turn.")
	stopped.Cause = fault.Of(err).Cause
	w.Audit(&meshv1.AuditRecord{
		Kind: meshv1.AuditRefusal, Place: string(w.delivery.row.Stage), Reason: "a BeforeTurn hook stopped the turn",
	})
	if env.GetCause() != meshv1.Envelope_CAUSE_MESSAGE {
		// Staff's decision has used the pause up, so that cannot be left standing.
		return stopped
	}
	return fmt.Errorf("%w: %w", errRefused, stopped)
}
