package guard

import (
	"context"
	"math"
	"slices"
	"sort"
	"strings"
	"unicode/utf8"

	"github.com/sluice/sluice/guard/internal/scan"
	"github.com/sluice/sluice/guard/internal/view"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

// A run cuts the consecutive text of a stream into segments.
type run struct {
	stream    *Stream
	inspected bool

	buffer      strings.Builder
	text        string // the whole characters of buffer
	tokens      tokens
	openings    []partStart
	lastOpening *sluicev1.Part // before masking
	joins       []int          // kept only for a stream that another guard will read

	scanner *textScanner
	scanned int // how long the text was at the last scan
	decided int // no local hit that is still unknown starts before this
	blockAt int // where the first blocking hit starts
	hits    []hit
	masks   []mask // in order and merged

	resumed int // an earlier stream has released text[:resumed]
	sent    int
	judged  int // the cut of the last window that the remote tracks have passed
}

// A partStart holds the checked attributes of the part that begins at a position.
type partStart struct {
	at         int
	attributes *sluicev1.Part
}

func newRun(s *Stream) *run {
	r := &run{
		stream: s, inspected: s.guard.options.inspects("text"), blockAt: math.MaxInt,
		resumed: max(0, s.released-s.base),
	}
	rules := s.guard
	if !r.inspected {
		rules = &Guard{revealed: s.guard.revealed}
	}
	r.scanner = rules.newTextScanner(scan.Field{})
	return r
}

func (r *run) add(chunk string) {
	r.buffer.WriteString(chunk)
	all := r.buffer.String()
	end := len(all)
	for i := end - 1; i >= max(len(r.text), end-utf8.UTFMax); i-- {
		if utf8.RuneStart(all[i]) {
			if !utf8.FullRuneInString(all[i:]) {
				end = i
			}
			break
		}
	}
	more := all[len(r.text):end]
	if r.inspected || !utf8.ValidString(more) {
		r.stream.size.count(more)
	}
	r.tokens.add(len(r.text), more)
	r.text = all[:end]
}

// advance releases all that can be released.
func (r *run) advance(ctx context.Context, final bool) error {
	if final && r.buffer.Len() > len(r.text) {
		size := &r.stream.size
		size.count(r.buffer.String()[len(r.text):]) // half a character
		return size.err
	}
	r.scan(final)
	if r.sent < r.resumed && (final || len(r.text) >= r.resumed) {
		r.sent = min(r.resumed, len(r.text))
		if err := r.judge(ctx, r.stream.guardAt(r.stream.base), 0, r.sent); err != nil {
			return err
		}
	}
	for r.resumed <= r.sent && r.sent < len(r.text) {
		cut, err := r.nextCut(ctx, final)
		if err != nil {
			return err
		} else if cut <= r.sent {
			break
		}
		r.release(cut)
	}
	r.stream.blocked = r.stream.blocked || r.blockAt != math.MaxInt
	return nil
}

func (r *run) scan(final bool) {
	// Each scan reads the undecided tail again. A long tail has to grow by an eighth
	// first, which keeps the total linear however small the chunks are.
	tail, grown := r.scanned-r.decided, len(r.text)-r.scanned
	if !final && (grown == 0 || tail > 128 && grown < tail/8) {
		return
	}
	var hits []hit
	hits, r.decided = r.scanner.scan(r.text, final)
	r.scanned = len(r.text)
	r.note(hits)
}

func (r *run) note(hits []hit) {
	r.hits = append(r.hits, hits...)
	for _, h := range hits {
		if blocks(h) {
			r.blockAt = min(r.blockAt, h.Start)
		}
	}
	if masks := r.stream.guard.masks(hits); len(masks) > 0 {
		kept := r.maskAfter(masks[0].start)
		r.masks = append(r.masks[:kept], merge(append(masks, r.masks[kept:]...))...)
	}
}

// maskAfter returns the index of the first mask that ends after a position.
func (r *run) maskAfter(position int) int {
	return sort.Search(len(r.masks), func(i int) bool { return r.masks[i].end > position })
}

// crossing returns the mask, or else the placeholder, that a cut would go through.
func (r *run) crossing(cut int) (mask, bool) {
	if i := r.maskAfter(cut); i < len(r.masks) && r.masks[i].start < cut {
		return r.masks[i], true
	}
	placeholder, crosses := r.scanner.placeholderAt(cut)
	return mask{start: placeholder.Start, end: placeholder.End}, crosses
}

// nextCut returns where the next segment ends, or no more than r.sent if none is ready.
func (r *run) nextCut(ctx context.Context, final bool) (int, error) {
	g := r.stream.guard
	if g.options.Eager {
		cut := min(r.decided, r.blockAt)
		if m, ok := r.crossing(cut); ok {
			cut = m.start
		}
		return cut, nil
	}
	size := laterSegments
	if r.stream.base+r.sent == 0 {
		size = firstSegment
	}
	w, ready := r.tokens.window(r.sent, size, len(r.text), final)
	if !ready || w.cut > r.decided || w.lookahead > r.blockAt {
		return 0, nil
	}
	if w.cut > r.judged {
		r.judged = w.cut
		if err := r.judge(ctx, g, w.context, w.lookahead); err != nil || r.stream.blocked || w.lookahead > r.blockAt {
			return 0, err
		}
	}
	m, crosses := r.crossing(w.cut)
	switch {
	case !crosses:
		return w.cut, nil
	case m.start > r.sent:
		return m.start, nil
	case m.end <= min(r.decided, r.blockAt): // one value fills the segment and more
		return m.end, nil
	}
	return 0, nil
}

// judge asks the remote tracks about text[from:to].
func (r *run) judge(ctx context.Context, g *Guard, from, to int) error {
	if !r.inspected || len(g.remote) == 0 {
		return nil
	}
	u := &unit{View: view.View{Text: r.text[from:to]}, field: FieldText}
	general, err := g.askRemote(ctx, &projection{units: []*unit{u}}, r.stream.evidence)
	if err != nil {
		return err
	}
	r.stream.record(general)
	// The windows of a longer text overlap, and their rewrites cannot be put together.
	rewritable := r.sent == 0 && r.judged == len(r.text) && len(r.hits) == 0
	var hits []hit
	for _, h := range u.hits {
		h.Start, h.End = from+h.Start, from+h.End
		if h.rewrite != nil && !rewritable || r.leaked(h) {
			h.Action = Block
		} else {
			h.Start = max(h.Start, r.sent)
			if h.Start >= h.End {
				continue
			}
		}
		hits = append(hits, h)
	}
	r.note(hits)
	return nil
}

// leaked reports whether some of a value has been sent unmasked. What an earlier stream
// did with a value that lies wholly in its segments is not known, and stands.
func (r *run) leaked(h hit) bool {
	if h.Start >= r.sent || h.End <= r.resumed {
		return false
	}
	i := r.maskAfter(h.Start)
	return i == len(r.masks) || r.masks[i].start > h.Start || r.masks[i].end < min(h.End, r.sent)
}

// join notes that a separate text starts at a position.
func (r *run) join(at int) {
	r.scanner.join(at)
	if r.stream.guard.options.replaces {
		r.joins = append(r.joins, at)
	}
}

// withJoins gives the piece that stands for text[from:to] the joins in it.
func (r *run) withJoins(piece *sluicev1.Part, from, to int) *sluicev1.Part {
	offset := 0
	for i := sort.SearchInts(r.joins, from); i < len(r.joins) && r.joins[i] < to; i++ {
		offset += len(masked(r.text, from, r.joins[i], r.masks[r.maskAfter(from):]))
		piece.Joins, from = append(piece.Joins, uint32(offset)), r.joins[i]
	}
	return piece
}

func (r *run) release(cut int) {
	piece := func(from, to int) *sluicev1.Part {
		return r.withJoins(sluicev1.TextPart(masked(r.text, from, to, r.masks[r.maskAfter(from):])), from, to)
	}
	first, _ := slices.BinarySearchFunc(r.openings, r.sent, func(o partStart, at int) int { return o.at - at })
	var parts []*sluicev1.Part
	end := cut
	last := first + sort.Search(len(r.openings)-first, func(i int) bool { return r.openings[first+i].at >= cut })
	for _, o := range slices.Backward(r.openings[first:last]) {
		parts, end = append(parts, withAttributes(piece(o.at, end), o.attributes)), o.at
	}
	if end > r.sent {
		parts = append(parts, piece(r.sent, end))
	}
	slices.Reverse(parts)
	r.sent = cut
	r.stream.emit(r.stream.base+cut, parts...)
}
