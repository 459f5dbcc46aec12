package guard

import (
	"slices"
	"unicode/utf8"

	"github.com/sluice/sluice/guard/internal/scan"
	"github.com/sluice/sluice/guard/internal/view"
)

// outerBytes is how much of what precedes a separate text counts as words before it.
const outerBytes = 64

// A joinedScanner scans a text that may have been joined from separate ones. It scans the
// whole, so that a value that was cut is found, and each alone, so that the end of one does
// not hide the start of the next.
type joinedScanner struct {
	guard *Guard
	whole *scanner
	// joins are where the separate texts start that have not been reached.
	joins []int
	// last scans the text that starts at start. It is nil until there is a second one.
	last  *scanner
	start int
	// waiting are hits that reach further than the whole has been read as JSON.
	waiting []hit
}

func (g *Guard) newJoinedScanner(outside scan.Field) *joinedScanner {
	return &joinedScanner{guard: g, whole: g.newScanner(outside)}
}

// join notes that a separate text starts at a position, which no scan has passed.
func (j *joinedScanner) join(at int) { j.joins = append(j.joins, at) }

// scan returns the hits that text has made certain since the last call, and the position
// before which no other hit can start. A hit may come more than once.
func (j *joinedScanner) scan(text string, final bool) (hits []hit, decided int) {
	if len(j.guard.local) == 0 {
		hits, j.waiting = j.waiting, nil
		return hits, len(text)
	}
	j.waiting, decided = j.whole.scan(j.waiting, text, final)
	json := &j.whole.json
	for ; len(j.joins) > 0 && j.joins[0] < json.Done(); j.joins = j.joins[1:] {
		j.separate(text, j.joins[0])
	}
	if j.last != nil {
		decided = min(decided, j.scanLast(text[:json.Done()], final))
	}

	j.waiting = slices.DeleteFunc(j.waiting, func(h hit) bool {
		if h.End > json.Done() {
			decided = min(decided, h.Start)
			return false
		}
		hits = appendFitted(hits, h, json)
		return true
	})
	return hits, json.Floor(decided)
}

// separate ends the last text at a position, and starts the next.
func (j *joinedScanner) separate(text string, at int) {
	// An answer's parts that meet inside JSON are chunks. A request's may be made to look so.
	isChunk := j.guard.options.Side == Output && j.whole.json.Inside(at)
	if at <= j.start || !utf8.RuneStart(text[at]) || isChunk {
		return
	}
	if j.last == nil {
		j.last = j.guard.newScanner(scan.Field{})
	}
	j.scanLast(text[:at], true)
	j.start = at
	j.last = j.guard.newScanner(scan.Field{Outer: text[max(0, at-outerBytes):at]})
}

func (j *joinedScanner) scanLast(text string, final bool) (decided int) {
	old := len(j.waiting)
	j.waiting, decided = j.last.scan(j.waiting, text[j.start:], final)
	for i := old; i < len(j.waiting); i++ {
		j.waiting[i].Start += j.start
		j.waiting[i].End += j.start
	}
	return j.start + decided
}

// appendFitted appends a hit, in such a form that its mask leaves the JSON around it valid.
func appendFitted(hits []hit, h hit, json *view.JSONReader) []hit {
	shares := json.Replaceable(view.Span{Start: h.Start, End: h.End})
	if h.Action != Mask || len(shares) == 0 {
		return append(hits, h)
	}
	for _, share := range shares {
		if share.Start != h.Start || share.End != h.End {
			h.value = ""
		}
		h.Start, h.End, h.member = share.Start, share.End, share.Member
		h.escaped, h.quoted = true, share.Bare
		hits = append(hits, h)
	}
	return hits
}

func (g *Guard) scanLocal(u *unit) {
	s := g.newTextScanner(scan.Field{Label: u.label, Outer: u.parent})
	for _, at := range u.joins {
		s.join(at)
	}
	u.hits, _ = s.scan(u.Text, true)
}
