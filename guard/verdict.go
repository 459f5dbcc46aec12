package guard

import (
	"cmp"
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/base/fault"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

const defaultRefusal = "default"

// Verdict is the result of a check.
type Verdict struct {
	// Action is Allow, Mask or Block. An endpoint's rewrite counts as Mask.
	Action Action
	// Parts and Metadata are what may go on: the message's own if nothing was changed, and
	// nil after a block. A notice is one more text part, also when the Action is Allow.
	Parts    []*sluicev1.Part
	Metadata []byte
	// Findings are in the order of the content. Those about all of it come last.
	Findings []Finding
	// Refusal is the policy's fixed sentence if the Action is Block.
	Refusal string
}

// Err returns a GUARDRAIL_BLOCKED *Error that carries the refusal, or nil if the verdict
// is not a block.
func (v Verdict) Err() error {
	if v.Action != Block {
		return nil
	}
	return &Error{Code: sluicev1.CodeGuardrailBlocked, Public: v.Refusal}
}

// Finding says that a rule matched. It never holds the value, or a judge's words.
type Finding struct {
	// Rule is a rule's id, a pack's name or a detector's type.
	Rule string
	// Type is the kind of value, such as EMAIL_ADDRESS. It is the rule's id if there is no other.
	Type   string
	Action Action
	// Tokenized is set for a Mask that can be undone.
	Tokenized bool
	// Confidence is a judge's or an endpoint's; 0 for other rules.
	Confidence float64
	// Part is the index of the part, or -1 for the message's metadata. Adjacent text parts
	// are one text, under the index of the first.
	Part int
	// Field is empty if the finding is about all of the content.
	Field Field
	// Start and End are byte offsets into the text as it came; for JSON and URLs, into the
	// one unescaped string.
	Start, End int
}

// A hit is a finding with what is needed to act on it.
type hit struct {
	Finding
	refusal string
	notice  string
	value   string  // as it was read, if it is to be tokenized
	rewrite *string // replaces the span in place of the mask
	// before and after are what a partial mask keeps around the replacement.
	before, after string
	// escaped is set inside JSON, and quoted as well for what was not a string there.
	escaped, quoted bool
	// member is the place in its object of a key in JSON text.
	member int
}

func blocks(h hit) bool { return h.Action == Block }

// ordered returns the hits of one text by position and without repeats.
func ordered(hits []hit, part int, field Field) []hit {
	for i := range hits {
		hits[i].Part, hits[i].Field = part, field
	}
	slices.SortFunc(hits, func(a, b hit) int {
		return cmp.Or(a.Start-b.Start, b.End-a.End, strings.Compare(a.Rule, b.Rule), strings.Compare(a.Type, b.Type))
	})
	return slices.CompactFunc(hits, func(a, b hit) bool {
		a.Confidence = b.Confidence
		return a == b
	})
}

// hits returns the hits of all units.
func (p *projection) hits() (hits []hit) {
	for _, u := range p.units {
		u.hits = ordered(u.hits, u.part, u.field)
		hits = append(hits, u.hits...)
	}
	return hits
}

// verdict sums hits up, and leaves the parts to its caller.
func (g *Guard) verdict(hits []hit) Verdict {
	v := Verdict{Action: Allow, Findings: slices.Grow([]Finding(nil), len(hits))}
	for _, h := range hits {
		v.Findings = append(v.Findings, h.Finding)
		if h.Action == Mask {
			v.Action = Mask
		}
	}
	if i := slices.IndexFunc(hits, blocks); i >= 0 {
		v.Action = Block
		v.Refusal = cmp.Or(g.refusals[hits[i].refusal], g.refusals[defaultRefusal],
			fault.New(sluicev1.CodeGuardrailBlocked, nil).Failure().GetMessage())
	}
	return v
}

// notices returns a text part with each notice of the hits once, or nothing.
func notices(hits []hit) []*sluicev1.Part {
	var all []string
	for _, h := range hits {
		if h.notice != "" && !slices.Contains(all, h.notice) {
			all = append(all, h.notice)
		}
	}
	if all == nil {
		return nil
	}
	return []*sluicev1.Part{sluicev1.TextPart("\n\n" + strings.Join(all, "\n\n"))}
}
