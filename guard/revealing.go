package guard

import (
	"slices"
	"strings"

	"github.com/sluice/sluice/guard/internal/pii"
	"github.com/sluice/sluice/guard/internal/scan"
	"github.com/sluice/sluice/guard/internal/view"
)

// Revealing returns a guard for content whose placeholders will be revealed. Its first two tracks read each
// as its value, and one of a type that the policy detects is found wherever it stands. Judges and endpoints
// read the placeholder. One that is allowed stays as it is, and no segment ends within it.
func (g *Guard) Revealing(values *Values) *Guard {
	revealing := *g
	revealing.revealed = values
	return &revealing
}

// sensitive is what a policy says of the types of value.
type sensitive struct{ types, regions, allow []string }

func sensitiveOf(p *Policy) (s sensitive) {
	if info := p.SensitiveInfo; info != nil {
		s = sensitive{info.Selected(), info.Regions, info.Allow}
	}
	for _, r := range p.Endpoint {
		if r.Format != formatPresidio {
			continue
		}
		for _, entity := range r.entities() {
			if !slices.Contains(Types(), entity) {
				entity = OtherType
			}
			s.types = append(s.types, entity)
		}
	}
	return s
}

// A textScanner is a joinedScanner of a text with the revealed values filled in. Its positions are the text's own.
type textScanner struct {
	joined *joinedScanner
	// filled is nil if nothing is revealed. Of its edits, seen have been looked at.
	filled *view.Rewriter
	seen   int
	joins  []int
}

func (g *Guard) newTextScanner(outside scan.Field) *textScanner {
	s := &textScanner{joined: g.newJoinedScanner(outside)}
	if g.revealed != nil {
		s.filled = blank.Filler(func(written string) string {
			v, _ := g.revealed.Get(unescaper.Replace(written))
			return v.spelledLike(written)
		})
	}
	return s
}

func (s *textScanner) join(at int) {
	if s.filled == nil {
		s.joined.join(at)
	} else {
		s.joins = append(s.joins, at)
	}
}

func (s *textScanner) scan(text string, final bool) (hits []hit, decided int) {
	if s.filled == nil {
		return s.joined.scan(text, final)
	}
	s.filled.Extend(text, final)
	for ; len(s.joins) > 0 && s.joins[0] < s.filled.Done(); s.joins = s.joins[1:] {
		s.joined.join(s.filled.Position(s.joins[0]))
	}
	for ; s.seen < s.filled.Edits(); s.seen++ {
		source, value := s.filled.Edit(s.seen)
		s.joined.waiting = s.joined.guard.appendByType(s.joined.waiting, text[source.Start:source.End], value)
	}
	hits, decided = s.joined.scan(s.filled.Text, final)
	for i := range hits {
		hits[i].Start, hits[i].End = s.filled.Start(hits[i].Start), s.filled.End(hits[i].End)
	}
	return hits, s.filled.Start(decided)
}

// appendByType appends a hit for a revealed value, if the policy is about its type. A detector alone could
// miss it, since the word that gave it away may not be repeated.
func (g *Guard) appendByType(hits []hit, written string, at view.Span) []hit {
	v, _ := g.revealed.Get(unescaper.Replace(written))
	if !slices.Contains(g.sensitive.types, v.Type) || pii.Allowed(g.sensitive.allow, v.Text) {
		return hits
	}
	h := hit{Finding: Finding{Rule: v.Type, Type: v.Type, Action: g.options.PIIAction, Start: at.Start, End: at.End}}
	if g.partial && (v.Type != pii.Email || strings.Contains(v.Text, "@")) {
		h.before, h.after = pii.Partial(v.Type, v.Text)
	}
	return append(hits, h)
}

// placeholderAt returns the revealed placeholder that a cut would go through.
func (s *textScanner) placeholderAt(cut int) (_ view.Span, crosses bool) {
	if s.filled == nil {
		return view.Span{}, false
	}
	return s.filled.Replaced(cut)
}
