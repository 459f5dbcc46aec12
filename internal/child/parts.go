package child

import (
	"bytes"
	"maps"
	"strings"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"google.golang.org/protobuf/proto"

	"github.com/sluice/sluice/internal/a2apart"
	"github.com/sluice/sluice/internal/fault"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

// message returns the call's message in the SDK's form.
func (c *call) message(legacy bool) (*a2a.Message, error) {
	metadata, err := a2apart.Object(c.Message.GetMetadata())
	if err != nil {
		return nil, fault.New(sluicev1.CodeInternalError, err)
	}
	// Laid over the message's own, so that no user can pose as another.
	maps.Copy(metadata, c.identity())
	message := &a2a.Message{ID: c.MessageID, Role: a2a.MessageRoleUser, ContextID: c.ContextID, Metadata: metadata}
	for _, part := range c.Message.GetParts() {
		converted, err := a2apart.To(part, legacy)
		if err != nil {
			return nil, fault.New(sluicev1.CodeInternalError, err)
		}
		message.Parts = append(message.Parts, converted)
	}
	if len(message.Parts) == 0 {
		// A2A has no message without parts.
		message.Parts = a2a.ContentParts{a2a.NewTextPart("")}
	}
	return message, nil
}

// joinChunks joins each run of text parts that differ in nothing but their text.
func joinChunks(parts []*sluicev1.Part) []*sluicev1.Part {
	alike := func(a, b *sluicev1.Part) bool {
		return a.IsText() && b.IsText() && a.MediaType == b.MediaType && a.Filename == b.Filename && bytes.Equal(a.Metadata, b.Metadata)
	}
	var out []*sluicev1.Part
	for len(parts) > 0 {
		first, n := parts[0], 1
		for n < len(parts) && alike(first, parts[n]) {
			n++
		}
		if n > 1 {
			first = withText(first, sluicev1.Text(parts[:n]))
		}
		out, parts = append(out, first), parts[n:]
	}
	return out
}

func withText(part *sluicev1.Part, text string) *sluicev1.Part {
	out := sluicev1.TextPart(text)
	out.MediaType, out.Filename, out.Metadata = part.MediaType, part.Filename, part.Metadata
	return out
}

// remainder returns what all adds to start, wherever either cuts its text into parts. It
// reports false if all does not begin with start. Neither holds an empty text part.
func remainder(start, all []*sluicev1.Part) ([]*sluicev1.Part, bool) {
	used := 0 // bytes of all[0]'s text
	for _, part := range start {
		if !part.IsText() {
			if len(all) == 0 || !proto.Equal(part, all[0]) {
				return nil, false
			}
			all = all[1:]
		}
		for text := part.GetText(); text != ""; {
			if len(all) == 0 || !all[0].IsText() {
				return nil, false
			}
			next := all[0].GetText()[used:]
			n := min(len(text), len(next))
			if !strings.HasPrefix(text, next[:n]) {
				return nil, false
			}
			if text, used = text[n:], used+n; n == len(next) {
				all, used = all[1:], 0
			}
		}
	}
	if used > 0 {
		all = append([]*sluicev1.Part{withText(all[0], all[0].GetText()[used:])}, all[1:]...)
	}
	return all, true
}
