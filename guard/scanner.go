package guard

import (
	"cmp"
	"slices"
	"strings"

	"github.com/sluice/sluice/guard/internal/pii"
	"github.com/sluice/sluice/guard/internal/scan"
	"github.com/sluice/sluice/guard/internal/view"
)

// A scanner applies the deterministic tracks to one text, at once or as it grows. It reads
// the text in three ways, and a hit in any of them counts:
//
//	raw      as it came; for regex rules only
//	plain    JSON strings unescaped, terminal codes as spaces, folded
//	decoded  JSON strings unescaped, two layers of other escapes and markup undone, folded
type scanner struct {
	guard *Guard
	// outside describes the text as a whole.
	outside scan.Field

	json                   view.JSONReader
	uncolored              view.Rewriter
	decoders               [2]view.Rewriter
	plainFold, decodedFold view.Folder

	raw, plain, decoded reading
	source              string
}

// A reading is one way of reading a scanner's text.
type reading struct {
	scanner *scanner
	views   view.Chain
	next    []int // by rule
	// The detectors of numbers and of names each know their own tables.
	numbers, names layout
}

// A layout knows the fields of a reading.
type layout struct {
	*reading
	tables pii.Tables
}

func (g *Guard) newScanner(outside scan.Field) *scanner {
	s := &scanner{guard: g, outside: outside, uncolored: view.Uncolored()}
	s.decoders = [2]view.Rewriter{view.Decoder(), view.Decoder()}
	n := len(g.local)
	next := make([]int, 3*n)
	s.raw = reading{scanner: s, next: next[:n]}
	s.plain = reading{
		scanner: s, next: next[n : 2*n], views: view.Chain{&s.json.View, &s.uncolored.View, &s.plainFold.View},
	}
	s.decoded = reading{
		scanner: s, next: next[2*n:],
		views: view.Chain{&s.json.View, &s.decoders[0].View, &s.decoders[1].View, &s.decodedFold.View},
	}
	for _, r := range []*reading{&s.raw, &s.plain, &s.decoded} {
		r.numbers, r.names = layout{reading: r}, layout{r, pii.Tables{OfNames: true}}
	}
	return s
}

// scan appends the hits that text has made certain since the last call. It also returns the
// position before which no other hit can start.
func (s *scanner) scan(hits []hit, text string, final bool) (_ []hit, decided int) {
	s.source = text
	s.json.Extend(text, final)
	s.uncolored.Extend(s.json.Text, final)
	s.plainFold.Extend(s.uncolored.Text, final)
	plain := s.plainFold.Text
	hits, decided = s.plain.scan(hits, plain, final, false)

	// A reading that is the same as the plain one so far would only find the same.
	var until int
	if s.json.Same() && s.uncolored.Same() && s.plainFold.Same() {
		copy(s.raw.next, s.plain.next)
	} else {
		hits, until = s.raw.scan(hits, text, final, true)
		decided = min(decided, until)
	}
	if s.decode(final) {
		hits, until = s.decoded.scan(hits, s.decodedFold.Text, final, false)
		decided = min(decided, until)
	} else {
		copy(s.decoded.next, s.plain.next)
	}
	return hits, decided
}

// decode extends the decoded reading, and reports whether it differs from the plain one.
func (s *scanner) decode(final bool) bool {
	first, second := &s.decoders[0], &s.decoders[1]
	first.Extend(s.json.Text, final)
	unchanged := first.Same() && s.uncolored.Same()
	if unchanged && final {
		// The plain reading has already found all that this one had left open.
		return false
	}
	second.Extend(first.Text, final)
	s.decodedFold.Extend(second.Text, final)
	return !unchanged || len(s.decodedFold.Text) != len(s.plainFold.Text)
}

func (r *reading) scan(hits []hit, text string, final, onlyRegex bool) (_ []hit, decided int) {
	g := r.scanner.guard
	decided = len(text)
	var matches []scan.Match
	for i, rule := range g.local {
		if onlyRegex && !rule.regex {
			continue
		}
		t := scan.Text{S: text, Final: final, Layout: &r.numbers}
		if rule.names {
			t.Layout = &r.names
		}
		matches, r.next[i] = rule.find(t, r.next[i], matches[:0])
		decided = min(decided, r.next[i])
		hits = slices.Grow(hits, len(matches))
		for _, m := range matches {
			h := hit{refusal: rule.refusal, Finding: Finding{
				Rule: cmp.Or(rule.id, m.Type), Type: m.Type, Action: rule.action,
				Start: r.views.Start(m.Start), End: r.views.End(m.End),
			}}
			if g.options.tokenizes && rule.id == "" {
				h.Tokenized, h.value = true, text[m.Start:m.End]
			}
			if g.partial && rule.id == "" {
				h.before, h.after = pii.Partial(m.Type, text[m.Start:m.End])
			}
			hits = append(hits, h)
		}
	}
	return hits, r.views.Start(decided)
}

// Field implements scan.Layout, with a table's cell or else a JSON value.
func (l *layout) Field(t scan.Text, i int) (scan.Field, bool) {
	cell, ok, open := l.tables.Cell(t, i)
	if ok || open {
		return cell, open
	}
	s := l.scanner
	token, previous, ok := s.json.TokenAt(l.views.Start(i))
	if !ok || token.Key == "" {
		return s.outside, false
	}
	field := scan.Field{
		Label: token.Key, Outer: cmp.Or(token.Parent, s.outside.Label), Start: min(i, l.views.Position(token.Start)),
		Stops: `"`,
	}
	// The member before is about itself if it has a number. If not it may be "bank": "KB".
	if value := s.source[previous.Start:previous.End]; len(value) < 32 && strings.ContainsAny(value, "0123456789") &&
		!strings.Contains(value, `\u`) {
		field.From = min(field.Start, l.views.Position(previous.Start))
	}
	return field, false
}
