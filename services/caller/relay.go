package caller

import (
	"context"

	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/runner"
	"github.com/sluice/sluice/internal/turn/pause"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

// markRelays turns the pause of a child that is itself a Sluice into a question of this task's.
func (s *Service) markRelays(ctx context.Context, w *runner.Work) error {
	for _, call := range w.Env.GetCalls() {
		result := call.GetResult()
		if result.GetKind() != meshv1.Result_KIND_INPUT_REQUIRED || result.GetRelay() != nil {
			continue
		}
		var parts []*sluicev1.Part
		// The result may be of a call that cannot be made again, so it must outlast an outage.
		err := runner.Persist(ctx, func() (err error) {
			parts, err = s.bus.Blobs.Load(ctx, w.Env.GetTenant(), result.GetParts(), false)
			return err
		})
		if err != nil {
			return err
		}
		if relay, question := pause.Relayed(parts, w.Project.Language(w.Env)); relay != nil {
			result.Relay, result.Parts = relay, question
		}
	}
	return nil
}
