package guard

import (
	"context"
	"errors"
	"slices"

	"github.com/sluice/sluice/internal/base/fault"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

// Segment is a verified piece of a draft. Join segments with [sluicev1.AppendParts].
type Segment struct {
	Parts []*sluicev1.Part
	// Reach is how far into the draft the segments up to this one reach: a byte of text
	// counts one, and so do any other part and the notices at the end. It grows with each
	// segment, and means the same place however the draft was cut into chunks.
	Reach int
}

// Stream checks a draft as it is written. It is not safe for concurrent use.
type Stream struct {
	guard    *Guard
	evidence []*sluicev1.Part
	released int // by an earlier stream

	size     projection // counts the whole draft against the limit
	run      *run       // the text since the last other part, or nil
	base     int        // the reach of all that precedes run
	parts    int        // before run, counting a run as one
	hits     []hit      // but for those of run
	segments []Segment  // not yet returned
	blocked  bool
	err      error
}

// Stream starts to check a draft. The guard's options must have Stream set.
//
// To take over from a stream that was lost, pass the Reach of its last segment as released,
// and write the draft again from its start. The segments then go on from there with no gap
// and no repeat. Otherwise released is 0. The evidence is as for [Guard.Check].
func (g *Guard) Stream(released int, evidence ...*sluicev1.Part) *Stream {
	s := &Stream{guard: g, evidence: evidence, released: released, size: projection{side: Output}}
	s.size.unlimited = g.options.replaces
	if !g.options.Stream {
		s.err = fault.New(sluicev1.CodeInternalError, errors.New("the guard was not made with Options.Stream"))
	}
	return s
}

// Write adds parts to the draft and returns the segments that are now verified. Consecutive
// text parts are chunks of one text, and may split a UTF-8 sequence between them. A part that
// starts a separate text says so with a join at 0; see [sluicev1.Separate]. Any other part
// is checked and released whole.
//
// The segments are good even if there is an error or the stream is now [Stream.Blocked].
// After either, no more come.
func (s *Stream) Write(ctx context.Context, parts ...*sluicev1.Part) ([]Segment, error) {
	for _, part := range parts {
		if !s.going() {
			break
		}
		if part.IsText() {
			s.err = s.writeText(ctx, part)
			continue
		}
		s.endRun(ctx)
		if s.going() {
			s.err = s.writeWhole(ctx, part)
		}
	}
	if s.going() && s.run != nil {
		s.err = s.run.advance(ctx, false)
	}
	return s.take()
}

// Close ends the draft and returns its remaining segments, as Write does. A draft that
// broke off must not be closed, since its tail may be half of a value.
func (s *Stream) Close(ctx context.Context) ([]Segment, error) {
	s.endRun(ctx)
	if s.going() && notices(s.hits) != nil {
		s.emit(s.base+1, notices(s.hits)...)
	}
	segments, err := s.take()
	if s.going() {
		s.err = fault.New(sluicev1.CodeInternalError, errors.New("the stream is closed"))
	}
	return segments, err
}

// Blocked reports whether a rule has blocked the rest of the draft.
func (s *Stream) Blocked() bool { return s.blocked }

// Verdict returns the verdict on the draft so far, without parts.
func (s *Stream) Verdict() Verdict {
	hits := slices.Clip(s.hits)
	if s.run != nil {
		hits = append(hits, ordered(slices.Clone(s.run.hits), s.parts, FieldText)...)
	}
	return s.guard.verdict(hits)
}

func (s *Stream) going() bool { return s.err == nil && !s.blocked }

func (s *Stream) take() (segments []Segment, err error) {
	segments, s.segments = s.segments, nil
	return segments, s.err
}

func (s *Stream) emit(reach int, parts ...*sluicev1.Part) {
	if reach > s.released {
		s.segments = append(s.segments, Segment{parts, reach})
	}
}

// record keeps hits that are not in a run. A rule's word on the whole is kept once.
func (s *Stream) record(hits []hit) {
	for _, h := range hits {
		if h.Field != "" {
			h.Part = s.parts
		} else if slices.ContainsFunc(s.hits, func(old hit) bool {
			return old.Rule == h.Rule && old.Action == h.Action
		}) {
			continue
		}
		s.hits, s.blocked = append(s.hits, h), s.blocked || blocks(h)
	}
}

// guardAt returns the guard for content at a reach. What has been released is not judged
// again, except for the notices that it may have earned.
func (s *Stream) guardAt(reach int) *Guard {
	if reach >= s.released {
		return s.guard
	}
	replay := s.guard.Local()
	for _, track := range s.guard.remote {
		track = slices.DeleteFunc(slices.Clone(track), func(r remoteRule) bool { return !r.annotates })
		if len(track) > 0 {
			replay.remote = append(replay.remote, track)
		}
	}
	return replay
}

// checkWhole returns a part as it may leave, or nil after a block or an error.
func (s *Stream) checkWhole(ctx context.Context, part *sluicev1.Part, reach int) (*sluicev1.Part, error) {
	m := &sluicev1.Message{Parts: []*sluicev1.Part{part}}
	p := project(m, &s.guard.options)
	s.size.grow(p.characters)
	if s.size.err != nil {
		return nil, s.size.err
	}
	hits, err := s.guardAt(reach).inspect(ctx, p, s.evidence)
	s.record(hits)
	if err != nil || s.blocked {
		return nil, err
	}
	parts, _ := s.guard.apply(m, p)
	return parts[0], nil
}

func (s *Stream) writeWhole(ctx context.Context, part *sluicev1.Part) error {
	checked, err := s.checkWhole(ctx, part, s.base)
	if checked != nil {
		s.base, s.parts = s.base+1, s.parts+1
		s.emit(s.base, checked)
	}
	return err
}

func (s *Stream) writeText(ctx context.Context, part *sluicev1.Part) error {
	if s.run == nil {
		s.run = newRun(s)
	}
	r := s.run
	// A chunk with new attributes starts a new part, by the rule that joins segments.
	if len(r.openings) == 0 || part.GetMediaType() != "" || part.GetFilename() != "" || len(part.GetMetadata()) > 0 {
		opening := withAttributes(sluicev1.TextPart(""), part)
		if len(r.openings) == 0 || len(sluicev1.AppendParts([]*sluicev1.Part{r.lastOpening}, opening)) > 1 {
			checked, err := s.checkWhole(ctx, opening, s.base+len(r.text))
			if checked == nil {
				return err
			}
			r.openings, r.lastOpening = append(r.openings, partStart{len(r.text), checked}), opening
			r.scanner.join(r.buffer.Len())
		}
	}
	for _, at := range joinsOf(part, r.buffer.Len()) {
		r.join(at)
	}
	r.add(part.GetText())
	return s.size.err
}

func (s *Stream) endRun(ctx context.Context) {
	if !s.going() || s.run == nil {
		return
	}
	s.err = s.run.advance(ctx, true)
	if s.going() {
		s.record(ordered(s.run.hits, s.parts, FieldText))
		s.base, s.parts, s.run = s.base+len(s.run.text), s.parts+1, nil
	}
}
