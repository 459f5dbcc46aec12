package guardout

import (
	"context"
	"errors"
	"iter"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/sluice/sluice/guard"
	"github.com/sluice/sluice/internal/base/fault"
	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/bus"
	"github.com/sluice/sluice/internal/turn"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

// A source yields an answer's frames from its start, each time it is called, and an empty one when it is woken.
type source func(_ context.Context, wake <-chan time.Time) iter.Seq2[*meshv1.Frame, error]

// errOvertaken means that another attempt has released segments that this one had not.
var errOvertaken = errors.New("overtaken by another attempt")

var errTakenBack = fault.Detailed(sluicev1.CodeChildFailed,
	"The child took back part of an answer that the user had been sent.")

// draft reads an answer as its producer writes it, without one of guard-out's slots.
func (r *release) draft(ctx context.Context, wake <-chan time.Time) iter.Seq2[*meshv1.Frame, error] {
	r.LeaveSlot()
	return r.bus.Drafts.Read(ctx, r.Env, r.Silence(), wake)
}

// finished presents an answer that is already whole as a draft of one frame.
func (r *release) finished(context.Context, <-chan time.Time) iter.Seq2[*meshv1.Frame, error] {
	return func(yield func(*meshv1.Frame, error) bool) { yield(&meshv1.Frame{End: r.Env}, nil) }
}

// stream releases an answer in segments. Whenever it is overtaken it reads the answer
// again, and goes on from where the stored events reach.
func (r *release) stream(ctx context.Context, frames source) error {
	for {
		released := 0
		// After the turn's end nothing is published, and the pass is only for its findings.
		if r.begun() && !r.ended() {
			released = int(r.last.GetOrigin().GetDraftOffset())
		}
		err := r.pass(ctx, frames, released)
		if !errors.Is(err, errOvertaken) {
			if r.ended() {
				return nil
			}
			return err
		}
	}
}

func (r *release) pass(ctx context.Context, frames source, released int) error {
	verifier := r.guard.Stream(released, r.Env.Evidence()...)
	tentative := r.Env.GetTentative()
	noteFindings := func() {
		// A draft that was withdrawn has blocked nothing.
		if !tentative || !verifier.Blocked() || r.ended() {
			r.findings = r.guard.Audit(verifier.Verdict())
		}
	}
	defer noteFindings()
	r.takenBack = 0
	written := 0
	pace := newPacer(r.Project.Guardrails.Output.Eager)
	for frame, err := range frames(ctx, pace.wake.C) {
		if errors.Is(err, bus.ErrSilent) && tentative {
			// The event is published even if no segment was, so that no slower attempt can release the draft.
			return r.withdraw(ctx)
		}
		if err != nil {
			return err
		}
		if frame.GetRestart() {
			if reach := int(r.last.GetOrigin().GetDraftOffset()); r.begun() && reach <= written {
				return errTakenBack
			}
			r.takenBack = written
			pace.restart()
			verifier = r.guard.Stream(max(0, released-written), r.Env.Evidence()...)
			continue
		}
		parts, err := r.load(ctx, frame.GetParts())
		if err != nil {
			return err
		}
		written += reachOf(parts)
		parts = pace.add(parts, written, time.Now())
		if frame.GetEnd() != nil {
			parts = append(parts, pace.rest()...)
		}
		if len(parts) > 0 {
			segments, err := verifier.Write(ctx, parts...)
			if len(segments) > 0 {
				noteFindings()
				pace.reached(r.takenBack + segments[len(segments)-1].Reach)
			}
			if !tentative && (err != nil || verifier.Blocked()) {
				return r.send(ctx, segments, verifier, err)
			}
			// What stops the verifier of a tentative draft fails the task only once that has proved to be the answer.
			if err := r.segments(ctx, segments); err != nil {
				return err
			}
		}
		if frame.GetEnd() != nil {
			return r.finish(ctx, frame.GetEnd(), verifier)
		}
	}
	return nil
}

// withdraw ends a tentative draft that is not the answer, and empties the artifact.
func (r *release) withdraw(ctx context.Context) error {
	update := &sluicev1.ArtifactUpdate{StreamId: r.streamID(), SegmentId: 1, LastChunk: true}
	if a := r.Env.GetTask().GetArtifact(); a.GetStreamId() == update.GetStreamId() {
		if a.GetComplete() {
			return nil
		}
		update.SegmentId = a.GetSegmentId() + 1
	}
	if r.ended() || r.emitted() {
		return nil
	}
	won, err := r.publish(ctx, &sluicev1.Event{
		Artifact: update, Status: &sluicev1.Status{State: sluicev1.State_STATE_WORKING},
	})
	if err == nil && !won {
		return errOvertaken
	}
	return err
}

// reachOf counts parts as a segment's Reach does.
func reachOf(parts []*sluicev1.Part) (reach int) {
	for _, part := range parts {
		reach += len(part.GetText())
		if !part.IsText() {
			reach++
		}
	}
	return reach
}

// send publishes the segments that were verified, and then deals with what stopped the rest.
func (r *release) send(ctx context.Context, segments []guard.Segment, verifier *guard.Stream, stopped error) error {
	if err := r.segments(ctx, segments); err != nil {
		return err
	}
	if stopped == nil && verifier.Blocked() {
		return r.block(ctx, verifier.Verdict().Err())
	}
	return stopped
}

func (r *release) segments(ctx context.Context, segments []guard.Segment) error {
	for _, segment := range segments {
		if err := r.segment(ctx, segment, nil); err != nil {
			return err
		}
	}
	return nil
}

// finish releases the rest of the answer. What is held back when a producer fails stays
// back, since it was never verified with what would have followed.
func (r *release) finish(ctx context.Context, end *meshv1.Envelope, verifier *guard.Stream) error {
	r.takeOver(end)
	outcome := end.GetOutcome()
	var rest []*sluicev1.Part
	status := &sluicev1.Status{State: outcome.GetState()}
	switch outcome.GetState() {
	case sluicev1.State_STATE_COMPLETED:
		var err error
		if rest, err = r.load(ctx, outcome.GetParts()); err != nil {
			return err
		}
	case sluicev1.State_STATE_INPUT_REQUIRED:
		status.State = sluicev1.State_STATE_WORKING // The question follows by way of hitl.
	case sluicev1.State_STATE_FAILED, sluicev1.State_STATE_CANCELED:
		return r.stop(ctx, outcome)
	default:
		// A result rule is to read the result, or the controller has called a tool. What was held back is not
		// released, and the next answer replaces the rest.
		if !r.begun() {
			return nil
		}
		if r.Env.GetTentative() {
			return r.withdraw(ctx)
		}
		return r.segment(ctx, guard.Segment{}, &sluicev1.Status{State: sluicev1.State_STATE_WORKING})
	}
	segments, err := verifier.Write(ctx, sluicev1.Separate(rest...)...)
	if err == nil && !verifier.Blocked() {
		var more []guard.Segment
		more, err = verifier.Close(ctx)
		segments = append(segments, more...)
	}
	if err != nil || verifier.Blocked() {
		return r.send(ctx, segments, verifier, err)
	}
	var final guard.Segment
	if n := len(segments); n > 0 {
		segments, final = segments[:n-1], segments[n-1]
	}
	if err := r.send(ctx, segments, verifier, nil); err != nil {
		return err
	}
	final.Parts = r.withReview(final.Parts)
	r.findings = r.guard.Audit(verifier.Verdict())
	return r.segment(ctx, final, status)
}

// takeOver adopts what the producer did after it had handed the turn on.
func (r *release) takeOver(end *meshv1.Envelope) {
	env := r.Env
	turn.MergeDraftEnd(env, end)
	for _, record := range end.GetAudit() {
		if !slices.ContainsFunc(env.GetAudit(), func(a *meshv1.AuditRecord) bool { return sameFinding(a, record) }) {
			r.Audit(record)
		}
	}
}

// segment publishes one segment. With a status it is the stream's last, and may be empty.
func (r *release) segment(ctx context.Context, segment guard.Segment, status *sluicev1.Status) error {
	update := &sluicev1.ArtifactUpdate{
		StreamId: r.streamID(), SegmentId: 1, LastChunk: status != nil,
		Tentative: r.Env.GetTentative() && status == nil,
	}
	budget := partsBudget
	if a := r.Env.GetTask().GetArtifact(); a.GetStreamId() == update.GetStreamId() {
		if a.GetComplete() {
			return nil
		}
		update.SegmentId, update.Append, budget = a.GetSegmentId()+1, true, budget-proto.Size(a)
	}
	if r.ended() || r.emitted() {
		return nil
	}
	parts, err := r.bus.Blobs.Offload(ctx, r.Env.GetTenant(), r.Env.GetTaskId(), segment.Parts, bus.InlineFileBytes)
	if err == nil {
		update.Parts, err = r.fit(ctx, parts, budget)
	}
	if err != nil {
		return err
	}
	reach := uint32(r.takenBack + segment.Reach)
	if r.begun() {
		reach = max(reach, r.last.GetOrigin().GetDraftOffset())
	}
	won, err := r.publish(ctx, &sluicev1.Event{
		Artifact: update, Status: status, Origin: &sluicev1.Origin{DraftOffset: reach},
	})
	if err == nil && !won {
		return errOvertaken
	}
	return err
}
