package meshv1

import (
	"slices"

	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

// WithText returns parts with text in the place of their own text parts. An empty text
// only removes them.
func WithText(parts []*sluicev1.Part, text string) []*sluicev1.Part {
	isText := func(p *sluicev1.Part) bool { return p.IsText() || p.GetBlob().GetKind() == sluicev1.Blob_KIND_TEXT }
	at := max(0, slices.IndexFunc(parts, isText))
	rest := slices.DeleteFunc(slices.Clone(parts), isText)
	if text == "" {
		return rest
	}
	return slices.Insert(rest, at, sluicev1.TextPart(text))
}
