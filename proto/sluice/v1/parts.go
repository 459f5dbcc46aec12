package sluicev1

import (
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

// TextPart returns a part that holds text.
func TextPart(text string) *Part { return &Part{Content: &Part_Text{Text: text}} }

// DataPart returns a part that holds the given JSON, which it does not copy.
func DataPart(json []byte) *Part { return &Part{Content: &Part_Data{Data: json}} }

// FilePart returns a part that holds a file's bytes, which it does not copy.
func FilePart(filename, mediaType string, raw []byte) *Part {
	return &Part{Content: &Part_Raw{Raw: raw}, Filename: filename, MediaType: mediaType}
}

// IsText reports whether the part holds text inline.
func (p *Part) IsText() bool {
	_, ok := p.GetContent().(*Part_Text)
	return ok
}

// IsData reports whether the part holds JSON inline.
func (p *Part) IsData() bool {
	_, ok := p.GetContent().(*Part_Data)
	return ok
}

// IsFile reports whether the part is a file: bytes, a URL, or a blob of a file.
func (p *Part) IsFile() bool {
	switch c := p.GetContent().(type) {
	case *Part_Raw, *Part_Url:
		return true
	case *Part_Blob:
		return c.Blob.GetKind() != Blob_KIND_TEXT && c.Blob.GetKind() != Blob_KIND_DATA
	}
	return false
}

// Schema returns a data part's schema: its metadata's "schema", else its own top-level
// "schema". It is empty for any other part.
func (p *Part) Schema() string {
	if !p.IsData() {
		return ""
	}
	for _, json := range [][]byte{p.GetMetadata(), p.GetData()} {
		if v := gjson.GetBytes(json, "schema"); v.Type == gjson.String && v.Str != "" {
			return v.Str
		}
	}
	return ""
}

// Separate returns whole parts as the chunks of a stream, in which text would otherwise
// continue the text before it. It changes none of them.
func Separate(parts ...*Part) []*Part {
	chunks := slices.Clone(parts)
	for i, p := range parts {
		if p.IsText() && !slices.Contains(p.GetJoins(), 0) {
			chunks[i] = p.WithJoins(append([]uint32{0}, p.GetJoins()...))
		}
	}
	return chunks
}

// WithJoins returns a part that has other joins and names no sealed value, and shares all else with p.
func (p *Part) WithJoins(joins []uint32) *Part {
	return &Part{
		Content: p.GetContent(), MediaType: p.GetMediaType(), Filename: p.GetFilename(), Metadata: p.GetMetadata(),
		Joins: joins,
	}
}

// Text returns the text parts joined with nothing between them.
func Text(parts []*Part) string {
	if len(parts) == 1 {
		return parts[0].GetText()
	}
	var b strings.Builder
	for _, p := range parts {
		b.WriteString(p.GetText())
	}
	return b.String()
}
