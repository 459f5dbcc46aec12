package view

import "sort"

// A Blank is a pattern for the places of a text that can be filled in. It has a greatest width.
type Blank struct{ spellings *spellings }

// NewBlank returns a Blank. The pattern is compiled when it is first used.
func NewBlank(pattern string) Blank { return Blank{newSpellings(spelling{pattern: pattern})} }

// Filler returns a Rewriter that puts what fill returns in the place of each blank, unless that is empty.
func (k Blank) Filler(fill func(blank string) string) *Rewriter {
	read := func(b *builder, source string, start, end int) {
		if text := fill(source[start:end]); text != "" {
			b.replace(source, start, end, text)
		}
	}
	return &Rewriter{spellings: &spellings{[]spelling{{read: read}}, k.spellings.compiled}}
}

// Done is how much of its source the text stands for.
func (r *Rewriter) Done() int { return r.done }

// Edits is how many pieces of the source have been replaced.
func (v *View) Edits() int { return len(v.edits) }

// Edit returns one of those pieces, and what stands for it in the text.
func (v *View) Edit(i int) (source, text Span) {
	e := v.edits[i]
	return Span{Start: e.from, End: e.to}, Span{Start: e.start, End: e.end}
}

// Replaced returns the replaced piece of the source that a cut would go through.
func (v *View) Replaced(cut int) (_ Span, crosses bool) {
	n := sort.Search(len(v.edits), func(k int) bool { return v.edits[k].to > cut })
	if n == len(v.edits) || v.edits[n].from >= cut {
		return Span{}, false
	}
	return Span{Start: v.edits[n].from, End: v.edits[n].to}, true
}
