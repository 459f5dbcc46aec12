package guardout

import (
	"context"
	"fmt"
	"iter"
	"time"

	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/guardrail"
	"github.com/sluice/sluice/internal/runner/shadow"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

// maxDraftCopy is more than a draft within a guard's limit takes, even if it comes a character at a time.
const maxDraftCopy = 16 << 20

// checked counts a check, and gives the content to the shadow. passed is nil if it may not leave.
func (r *release) checked(content, passed *sluicev1.Message) {
	r.watch(shadow.Sample{Sample: guardrail.Sample{Content: content, Passed: passed}})
}

func (r *release) watch(sample shadow.Sample) {
	if r.guard != nil {
		r.Count(r.guard.Checks())
	}
	if r.Project.Guardrails.OutputShadow != nil {
		r.samples++
		sample.Evidence, sample.Values = r.Env.Evidence(), r.unsealed.Values()
		r.shadows.Watch(r.Work, fmt.Sprint(r.Env.GetEntry(), " ", r.samples), sample)
	}
}

// A draftCopy is what guard-out has read of a draft, for the shadow to check whole once the stream is over.
type draftCopy struct {
	chunks []*sluicev1.Part
	bytes  int64
	// whole means that the producer has finished its answer.
	whole bool
}

// from returns the same frames, and copies them as they are read.
func (d *draftCopy) from(frames source) source {
	return func(ctx context.Context, wake <-chan time.Time) iter.Seq2[*meshv1.Frame, error] {
		return func(yield func(*meshv1.Frame, error) bool) {
			*d = draftCopy{}
			for frame, err := range frames(ctx, wake) {
				d.add(frame)
				if !yield(frame, err) {
					return
				}
			}
		}
	}
}

func (d *draftCopy) add(frame *meshv1.Frame) {
	parts, outcome := frame.GetParts(), frame.GetEnd().GetOutcome()
	if frame.GetRestart() {
		*d = draftCopy{}
	}
	if outcome.GetState() == sluicev1.State_STATE_COMPLETED {
		parts, d.whole = sluicev1.Separate(outcome.GetParts()...), true
	}
	if d.bytes < maxDraftCopy {
		d.chunks, d.bytes = append(d.chunks, parts...), d.bytes+shadow.Size(parts)
	}
}

// watchedStream is stream, after which the draft counts as one check.
func (r *release) watchedStream(ctx context.Context, frames source) error {
	var draft draftCopy
	if r.Project.Guardrails.OutputShadow != nil {
		frames = draft.from(frames)
	}
	tentative := r.Env.GetTentative()
	err := r.stream(ctx, frames)
	if tentative && err == nil && !r.ended() {
		r.Count(r.guard.Checks())
		return nil // It was withdrawn, so a shadow would have blocked nothing.
	}
	sample := shadow.Sample{Streamed: true}
	sample.Content = &sluicev1.Message{Parts: draft.chunks}
	// A draft that breaks off may end in half of a value, so only its segments are fit for a judge.
	if !draft.whole || r.last.GetStatus().GetState() == sluicev1.State_STATE_COMPLETED {
		sample.Passed = new(sluicev1.Message)
		if a := r.Env.GetTask().GetArtifact(); a.GetStreamId() == r.streamID() {
			sample.Passed.Parts = a.GetParts()
		}
	}
	r.watch(sample)
	return err
}
