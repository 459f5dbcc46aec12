package turn

import (
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/sluice/sluice/internal/base/meshv1"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

// OnlyEnds reports whether the step's call has completed, and the turn would have ended whatever its result was.
func OnlyEnds(env *meshv1.Envelope) bool {
	if !env.GetLastCall() || len(env.GetCalls()) != 1 || len(env.GetPauses()) > 0 {
		return false
	}
	call, progress := env.GetCalls()[0], env.GetProgress()
	return call.GetResult().GetKind() == meshv1.Result_KIND_COMPLETED && call.GetApproval() == nil &&
		call.GetClaim() == nil && !call.GetMayRouteOn() && progress.GetController() == nil &&
		progress.GetWorkflow() == nil
}

// HandedDirectly returns the envelope that a stage was given by a direct hand-over, as far as the entries
// before and after it tell. It is for showing a turn's way, and never for running it.
func HandedDirectly(stage Stage, before, after *meshv1.Envelope) *meshv1.Envelope {
	if before == nil {
		return nil
	}
	env := proto.CloneOf(before)
	env.Entry++
	if stage != Release {
		return env
	}
	for _, call := range env.GetCalls() {
		call.Result = &meshv1.Result{Kind: meshv1.Result_KIND_COMPLETED}
	}
	env.Outcome = &meshv1.Outcome{State: sluicev1.State_STATE_COMPLETED}
	env.Audit = slices.DeleteFunc(slices.Clone(after.GetAudit()), func(r *meshv1.AuditRecord) bool {
		return r.GetPlace() == meshv1.PlaceOutput
	})
	return env
}
