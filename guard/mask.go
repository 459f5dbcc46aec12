package guard

import (
	"cmp"
	"fmt"
	"slices"
	"sort"
	"strings"

	"github.com/sluice/sluice/internal/base/plainjson"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

// A mask replaces text[start:end].
type mask struct {
	start, end int
	with       string
	// width is that of the value whose replacement it has, which merging leaves as it is.
	width int
	// before and after are what a partial mask keeps around the replacement.
	before, after string
	// escaped and quoted are as for a hit.
	escaped, quoted bool
}

func (m mask) text() string {
	text := m.before + m.with + m.after
	if m.escaped {
		text = escapeJSON(text)
	}
	if m.quoted {
		return `"` + text + `"`
	}
	return text
}

// masks returns the masks of the hits in order. Those that overlap are merged, and take
// the replacement of the one that starts first.
func (g *Guard) masks(hits []hit) []mask {
	masks := make([]mask, 0, len(hits))
	for _, h := range hits {
		if h.Action != Mask {
			continue
		}
		with := strings.ReplaceAll(g.options.MaskReplacement, "{type}", h.Type)
		if h.rewrite != nil {
			with = *h.rewrite
		}
		if h.member > 1 && !g.options.replaces {
			// A parser would keep only one of two keys that masking made equal.
			with = fmt.Sprintf("%s#%d", with, h.member)
		}
		masks = append(masks, mask{h.Start, h.End, with, h.End - h.Start, h.before, h.after, h.escaped, h.quoted})
	}
	return merge(masks)
}

// merge sorts and merges masks in place. The result does not depend on their order.
func merge(masks []mask) []mask {
	slices.SortFunc(masks, func(a, b mask) int {
		return cmp.Or(a.start-b.start, b.width-a.width, strings.Compare(a.with, b.with))
	})
	merged := masks[:0]
	for _, m := range slices.Compact(masks) {
		if last := len(merged) - 1; last >= 0 && m.start < merged[last].end {
			merged[last].end = max(merged[last].end, m.end)
			merged[last].before, merged[last].after = "", ""
		} else {
			merged = append(merged, m)
		}
	}
	return merged
}

// masked returns text[from:to] with the masks applied. A replacement stands where its
// mask starts, so the pieces of a text add up to the whole.
func masked(text string, from, to int, masks []mask) string {
	var b strings.Builder
	for _, m := range masks {
		if m.start >= to {
			break
		}
		if m.start >= from {
			b.WriteString(text[from:m.start])
			b.WriteString(m.text())
		}
		from = min(to, max(from, m.end))
	}
	return b.String() + text[from:to]
}

// apply returns the message's parts and metadata with the projection's masks applied.
// Parts without a mask are shared.
func (g *Guard) apply(m *sluicev1.Message, p *projection) (parts []*sluicev1.Part, metadata []byte) {
	parts, metadata = slices.Clone(m.GetParts()), m.GetMetadata()
	edit := func(i int) *sluicev1.Part {
		parts[i] = parts[i].WithJoins(parts[i].GetJoins()) // a copy
		return parts[i]
	}
	for units := p.units; len(units) > 0; {
		u, n := units[0], 1
		for n < len(units) && units[n].part == u.part && units[n].field == u.field {
			n++
		}
		field := units[:n]
		units = units[n:]
		if !slices.ContainsFunc(field, func(u *unit) bool { return len(u.hits) > 0 }) {
			continue
		}
		switch u.field {
		case FieldText:
			start, masks := 0, g.masks(u.hits)
			for i, end := range u.ends {
				parts[u.part+i] = maskedPart(parts[u.part+i], u.Text, start, masks)
				start = end
			}
		case FieldData:
			edit(u.part).Content = &sluicev1.Part_Data{Data: g.maskJSON(parts[u.part].GetData(), field)}
		case FieldURL:
			url := parts[u.part].GetUrl()
			edit(u.part).Content = &sluicev1.Part_Url{Url: g.maskSource(url, u, func(s string) string { return s })}
		case FieldFilename:
			edit(u.part).Filename = masked(u.Text, 0, len(u.Text), g.masks(u.hits))
		case FieldMediaType:
			edit(u.part).MediaType = masked(u.Text, 0, len(u.Text), g.masks(u.hits))
		case FieldMetadata:
			if u.part < 0 {
				metadata = g.maskJSON(metadata, field)
			} else {
				edit(u.part).Metadata = g.maskJSON(parts[u.part].GetMetadata(), field)
			}
		}
	}
	return parts, metadata
}

// maskedPart masks a text part that stands at start in text. It keeps the part's joins, for
// the next guard.
func maskedPart(part *sluicev1.Part, text string, start int, masks []mask) *sluicev1.Part {
	var b strings.Builder
	var joins []uint32
	write := func(from, to int) {
		first := sort.Search(len(masks), func(i int) bool { return masks[i].end > from })
		b.WriteString(masked(text, from, to, masks[first:]))
	}
	from := start
	for _, at := range joinsOf(part, start) {
		if at > from {
			write(from, at)
			joins, from = append(joins, uint32(b.Len())), at
		}
	}
	write(from, start+len(part.GetText()))
	return withAttributes(sluicev1.TextPart(b.String()), part).WithJoins(joins)
}

func withAttributes(part, of *sluicev1.Part) *sluicev1.Part {
	part.MediaType, part.Filename, part.Metadata = of.GetMediaType(), of.GetFilename(), of.GetMetadata()
	return part
}

// maskSource masks the escaped source of a unit, and leaves its other escapes as they are.
func (g *Guard) maskSource(source string, u *unit, escape func(string) string) string {
	masks := g.masks(u.hits)
	for i, m := range masks {
		masks[i] = mask{start: u.Start(m.start), end: u.End(m.end), with: escape(m.text())}
	}
	return masked(source, 0, len(source), masks)
}

// maskJSON masks the units of some JSON in place. A masked number becomes a string. Keys
// that masking would make equal are numbered, so that no member is lost to a parser.
func (g *Guard) maskJSON(data []byte, units []*unit) []byte {
	var edits []mask
	source, keys, uses := string(data), map[string]string{}, map[string]int{}
	for _, u := range units {
		if len(u.hits) == 0 {
			continue
		}
		with := g.maskSource(source[u.start:u.end], u, escapeJSON)
		switch {
		case u.number:
			u.start, u.end = u.start-1, u.end+1
		case !u.quoted:
			with = `"` + with + `"`
		case u.isKey && keys[u.Text] != "":
			with = keys[u.Text]
		case u.isKey:
			uses[with]++
			if uses[with] > 1 {
				with = fmt.Sprintf("%s#%d", with, uses[with])
			}
			keys[u.Text] = with
		}
		edits = append(edits, mask{start: u.start, end: u.end, with: with})
	}
	return []byte(masked(source, 0, len(source), edits))
}

// escapeJSON returns what stands between the quotes of a JSON string.
func escapeJSON(s string) string {
	quoted := plainjson.Of(s)
	return string(quoted[1 : len(quoted)-1])
}
