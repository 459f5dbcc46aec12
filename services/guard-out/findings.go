package guardout

import (
	"context"

	"github.com/sluice/sluice/internal/bus"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

// After a direct hand-over, the answer is in no entry of the journal, and a crash has the child asked for another.

// maxDirectFindings keeps an event's header small.
const maxDirectFindings = 32

// beforeDirectCheck keeps a judge from being asked twice, as it would be if the attempt were given up later.
func (r *release) beforeDirectCheck() error {
	if r.guard != nil && r.guard.Remote() != nil {
		return r.NeedEntry()
	}
	return nil
}

// directFindings returns what has to be stored with the event. Only an answer that goes out whole may leave
// without an entry: a successor could not go on from a segment of it.
func (r *release) directFindings(event *sluicev1.Event) (*bus.Findings, error) {
	if !r.Direct() {
		return nil, nil
	}
	if event.GetStatus().GetState() != sluicev1.State_STATE_COMPLETED || len(r.findings) > maxDirectFindings {
		return nil, r.NeedEntry()
	}
	return new(bus.Findings(r.findings)), nil
}

// adoptFindings takes over those of an answer that another attempt has released directly.
func (r *release) adoptFindings(ctx context.Context) (err error) {
	if r.last.GetStatus().GetState() == sluicev1.State_STATE_COMPLETED {
		r.adopted, err = r.bus.Events.Findings(ctx, r.Env)
	}
	return err
}
