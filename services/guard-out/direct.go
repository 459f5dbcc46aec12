package guardout

import sluicev1 "github.com/sluice/sluice/proto/sluice/v1"

// After a direct hand-over, the answer is in no entry of the journal, and a crash has the child asked for another.

// beforeDirectCheck keeps a judge from being asked twice, as it would be if the attempt were given up later.
func (r *release) beforeDirectCheck() error {
	if r.guard != nil && r.guard.Remote() != nil {
		return r.NeedEntry()
	}
	return nil
}

// beforeDirectEvent lets only an answer that goes out whole leave without an entry: a successor could not
// go on from a segment of it.
func (r *release) beforeDirectEvent(event *sluicev1.Event) error {
	if r.Direct() && (event.GetStatus().GetState() != sluicev1.State_STATE_COMPLETED || len(r.found()) > maxFindings) {
		return r.NeedEntry()
	}
	return nil
}
