package guard

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/sluice/sluice/guard/internal/pii"
	"github.com/sluice/sluice/guard/internal/view"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

// Tokenizing returns a guard that adds the values which it tokenizes to a conversation's. Whatever its
// PIIAction, it also conceals those that are there, and gives the short ones to [Values.Conceal].
//
// Its judges and endpoints read what the first two tracks have left, so that no value reaches a model. The
// offsets of their findings are into that text.
func (g *Guard) Tokenizing(values *Values, given ...string) *Guard {
	tokenizing := *g
	tokenizing.values, tokenizing.given = values, given
	return &tokenizing
}

// checkTokenizing is Check for a guard that has values.
func (g *Guard) checkTokenizing(ctx context.Context, m *sluicev1.Message, evidence []*sluicev1.Part) (Verdict, error) {
	p := project(m, &g.options)
	hits, err := g.Local().inspect(ctx, p, nil)
	if err != nil || slices.ContainsFunc(hits, blocks) {
		return g.verdictUnless(err, hits)
	}
	checked, err := g.tokenize(m, p)
	if err != nil {
		return Verdict{}, err
	}
	if len(g.remote) > 0 {
		p = project(checked, &Options{Side: g.options.Side, InspectParts: g.options.InspectParts, replaces: true})
		general, err := g.askRemote(ctx, p, evidence)
		hits = slices.Concat(hits, p.hits(), general)
		if err != nil || slices.ContainsFunc(hits, blocks) {
			return g.verdictUnless(err, hits)
		}
		if checked, err = g.tokenize(checked, p); err != nil {
			return Verdict{}, err
		}
	}
	v := g.verdict(hits)
	if checked != m {
		v.Action = Mask
	}
	v.Parts, v.Metadata = append(slices.Clip(checked.GetParts()), notices(hits)...), checked.GetMetadata()
	return v, nil
}

func (g *Guard) verdictUnless(err error, hits []hit) (Verdict, error) {
	if err != nil {
		return Verdict{}, err
	}
	return g.verdict(hits), nil
}

// tokenize applies a projection's hits, which are in order, and then conceals the values that no rule has found.
func (g *Guard) tokenize(m *sluicev1.Message, p *projection) (*sluicev1.Message, error) {
	for _, u := range p.units {
		var hits []hit
		for rest := u.hits; len(rest) > 0; {
			n, end := 1, rest[0].End
			for ; n < len(rest) && rest[n].Start < end; n++ {
				end = max(end, rest[n].End)
			}
			hits, rest = append(hits, g.placeholderFor(u, rest[:n], end)...), rest[n:]
		}
		u.hits = hits
	}
	return g.values.Conceal(g.applied(m, p), g.given...)
}

// placeholderFor returns one hit for some that overlap. If any of them masks for good, they stay as they are.
func (g *Guard) placeholderFor(u *unit, overlapping []hit, end int) []hit {
	h := overlapping[0]
	source := u.Text[h.Start:end]
	if slices.ContainsFunc(overlapping, func(h hit) bool { return !h.Tokenized }) {
		return overlapping
	}
	if within := placeholdersNear(u.Text, h.Start, end); len(within) > 0 {
		// A detector or a judge has taken a placeholder for a value. What lies beside it must not pass.
		return besidePlaceholders(u.Text, h, end, within)
	}
	text := ""
	for _, other := range overlapping {
		// Of two readings, the shorter has undone more escapes.
		whole := other.Start == h.Start && other.End == end && other.value != ""
		if whole && (text == "" || len(other.value) < len(text)) {
			text = other.value
		}
	}
	if h.escaped {
		source = view.JSON(source).Text
	}
	v := Value{Type: OtherType, Number: h.quoted || u.field != FieldText && u.end > u.start && !u.quoted}
	if slices.Contains(Types(), h.Type) {
		v.Type = h.Type
	}
	v.Text = pii.OneLine(v.Type, cmp.Or(text, view.Fold(source)))
	if v.Text == "" || len(v.Text) > MaxValueBytes {
		return overlapping
	}
	v.Identity = pii.Identity(v.Type, v.Text, g.sensitive.regions)
	h.End, h.rewrite, h.member = end, new(g.values.Add(v)), 0
	return []hit{h}
}

// placeholdersNear returns the places of the placeholders that overlap text[start:end].
func placeholdersNear(text string, start, end int) (spans []view.Span) {
	const longest = 64
	from := max(0, start-longest)
	for !utf8.RuneStart(text[from]) {
		from--
	}
	filled := blank.Filler(func(written string) string { return written })
	filled.Extend(strings.ToValidUTF8(text[from:min(len(text), end+longest)], ""), true)
	for i := range filled.Edits() {
		if s, _ := filled.Edit(i); from+s.Start < end && from+s.End > start {
			spans = append(spans, view.Span{Start: from + s.Start, End: from + s.End})
		}
	}
	return spans
}

// besidePlaceholders masks what a hit covers besides placeholders.
func besidePlaceholders(text string, h hit, end int, placeholders []view.Span) (hits []hit) {
	for _, s := range append(placeholders, view.Span{Start: end}) {
		h.End = s.Start
		if h.Start < h.End && pii.OneLine("", text[h.Start:h.End]) != "" {
			hits = append(hits, h)
		}
		h.Start = s.End
	}
	return hits
}
