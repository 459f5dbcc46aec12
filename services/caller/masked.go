package caller

import (
	"context"

	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/project/replay"
	"github.com/sluice/sluice/internal/runner"
	"github.com/sluice/sluice/internal/turn"
	"github.com/sluice/sluice/internal/turn/pause"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

// refuseMasks rejects a side effect that has a mask among its arguments, and reports whether
// it did. An approver could not tell that from a real value that is masked for display.
func (s *Service) refuseMasks(ctx context.Context, w *runner.Work, call *meshv1.Call) (bool, error) {
	parts, err := s.bus.Blobs.Load(ctx, w.Env.GetTenant(), call.GetInput().GetParts(), false)
	if err != nil || !pause.HasMaskedArgument(parts, w.Project, call.GetAlias()) {
		return false, err
	}
	refuse(w, call, "masked argument")
	return true, nil
}

func refuse(w *runner.Work, call *meshv1.Call, reason string) {
	call.Result = &meshv1.Result{
		Kind: meshv1.Result_KIND_REJECTED, Parts: []*sluicev1.Part{sluicev1.TextPart(replay.MaskedArgument)},
	}
	w.Audit(&meshv1.AuditRecord{
		Kind: meshv1.AuditSideEffect, Actor: meshv1.ActorPolicy, Place: string(turn.Call), Rule: call.GetAlias(),
		Reason: reason,
	})
}
