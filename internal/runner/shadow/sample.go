package shadow

import (
	"context"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/sluice/sluice/internal/bus"
	"github.com/sluice/sluice/internal/guardrail"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

// Sample is what a shadow is to check. Its text and data may still be blobs.
type Sample struct {
	guardrail.Sample
	// Streamed says that the parts of Content are the chunks of a draft.
	Streamed bool
}

// kept returns a copy that the turn's further work cannot change, without what the shadow will not read.
func (s Sample) kept(shadow *guardrail.Shadow) Sample {
	s.Content, s.Passed = withoutFiles(s.Content), withoutFiles(s.Passed)
	if !shadow.ReadsEvidence {
		s.Evidence = nil
	}
	s.Evidence = withoutFiles(&sluicev1.Message{Parts: s.Evidence}).GetParts()
	return s
}

// withoutFiles copies a message but for its files' bytes, which no rule sees.
func withoutFiles(m *sluicev1.Message) *sluicev1.Message {
	if m == nil {
		return nil
	}
	copied := &sluicev1.Message{Metadata: m.GetMetadata()}
	for _, p := range m.GetParts() {
		part := attributes(p)
		part.Content, part.Joins = p.GetContent(), p.GetJoins()
		if len(p.GetRaw()) > 0 {
			part.Content = &sluicev1.Part_Raw{}
		}
		copied.Parts = append(copied.Parts, part)
	}
	return copied
}

// attributes returns an empty text with a part's attributes.
func attributes(p *sluicev1.Part) *sluicev1.Part {
	return &sluicev1.Part{
		Content:   &sluicev1.Part_Text{},
		MediaType: p.GetMediaType(), Filename: p.GetFilename(), Metadata: p.GetMetadata(),
	}
}

func (s Sample) size() (bytes int64) {
	for _, m := range []*sluicev1.Message{s.Content, s.Passed, {Parts: s.Evidence}} {
		bytes += Size(m.GetParts()) + int64(len(m.GetMetadata()))
	}
	return bytes
}

// Size returns about how much memory parts take once their text and data are loaded.
func Size(parts []*sluicev1.Part) (bytes int64) {
	const overhead = 200 // A chunk of one character is mostly this.
	for _, p := range parts {
		bytes += overhead + int64(proto.Size(p))
		if !p.IsFile() {
			bytes += int64(p.GetBlob().GetSize())
		}
	}
	return bytes
}

// load makes the sample one that a guard can read whole. It changes the messages that kept has copied.
func (s Sample) load(ctx context.Context, blobs *bus.Blobs, tenant string) (_ guardrail.Sample, err error) {
	for _, m := range []*sluicev1.Message{s.Content, s.Passed} {
		if m == nil {
			continue
		}
		if m.Parts, err = blobs.Load(ctx, tenant, m.GetParts(), false); err != nil {
			return s.Sample, err
		}
	}
	if s.Streamed {
		s.Content.Parts = joined(s.Content.GetParts())
	}
	return s.Sample, nil
}

// joined is sluicev1.AppendParts in linear time, and keeps the places where a separate text starts.
func joined(chunks []*sluicev1.Part) (parts []*sluicev1.Part) {
	for len(chunks) > 0 {
		if !chunks[0].IsText() {
			parts, chunks = append(parts, chunks[0]), chunks[1:]
			continue
		}
		part := attributes(chunks[0])
		n := slices.IndexFunc(chunks, func(c *sluicev1.Part) bool {
			return !c.IsText() || len(sluicev1.AppendParts([]*sluicev1.Part{part}, attributes(c))) > 1
		})
		if n < 0 {
			n = len(chunks)
		}
		var text strings.Builder
		for _, chunk := range chunks[:n] {
			for _, at := range chunk.GetJoins() {
				part.Joins = append(part.Joins, uint32(text.Len())+at)
			}
			text.WriteString(chunk.GetText())
		}
		part.Content = &sluicev1.Part_Text{Text: text.String()}
		parts, chunks = append(parts, part), chunks[n:]
	}
	return parts
}
