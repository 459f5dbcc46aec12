package child

import (
	"bytes"
	"encoding/json"
	"errors"
	"maps"
	"strings"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"google.golang.org/protobuf/proto"

	"github.com/sluice/sluice/internal/fault"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

// message returns the call's message in the SDK's form.
func (c *call) message(legacy bool) (*a2a.Message, error) {
	metadata, err := object(c.Message.GetMetadata())
	if err != nil {
		return nil, fault.New(sluicev1.CodeInternalError, err)
	}
	// Laid over the message's own, so that no user can pose as another.
	maps.Copy(metadata, c.identity())
	message := &a2a.Message{ID: c.MessageID, Role: a2a.MessageRoleUser, ContextID: c.ContextID, Metadata: metadata}
	for _, part := range c.Message.GetParts() {
		converted, err := toA2A(part, legacy)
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

func object(text []byte) (map[string]any, error) {
	if len(text) == 0 || string(text) == "null" {
		return map[string]any{}, nil
	}
	return decode[map[string]any](text)
}

func toA2A(part *sluicev1.Part, legacy bool) (*a2a.Part, error) {
	metadata, err := object(part.GetMetadata())
	if err != nil {
		return nil, err
	}
	out := &a2a.Part{Filename: part.GetFilename(), MediaType: part.GetMediaType(), Metadata: metadata}
	switch content := part.GetContent().(type) {
	case *sluicev1.Part_Text:
		out.Content = a2a.Text(content.Text)
	case *sluicev1.Part_Raw:
		// The SDK would write an empty file's nil bytes as null.
		out.Content = a2a.Raw(append([]byte{}, content.Raw...))
	case *sluicev1.Part_Url:
		out.Content = a2a.URL(content.Url)
	case *sluicev1.Part_Data:
		var value any = json.RawMessage(content.Data)
		if legacy {
			// For 0.3 the SDK wraps whatever is not a Go map.
			value, err = decode[any](content.Data)
		}
		out.Content = a2a.Data{Value: value}
	default:
		err = errors.New("a part for a child has no inline content")
	}
	return out, err
}

// fromA2A converts parts and leaves out those that hold nothing.
func fromA2A(parts a2a.ContentParts) []*sluicev1.Part {
	out := make([]*sluicev1.Part, 0, len(parts))
	for _, part := range parts {
		if part == nil {
			continue
		}
		p := &sluicev1.Part{Filename: part.Filename, MediaType: part.MediaType}
		switch {
		case part.Text() != "":
			p.Content = &sluicev1.Part_Text{Text: part.Text()}
		case part.Raw() != nil:
			p.Content = &sluicev1.Part_Raw{Raw: part.Raw()}
		case part.URL() != "":
			p.Content = &sluicev1.Part_Url{Url: string(part.URL())}
		case part.Data() != nil:
			data := encode(part.Data())
			if string(data) == "null" {
				continue
			}
			p.Content = &sluicev1.Part_Data{Data: data}
		default:
			continue
		}
		if len(part.Metadata) > 0 {
			p.Metadata = encode(part.Metadata)
		}
		out = append(out, p)
	}
	return out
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
