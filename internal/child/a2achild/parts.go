package a2achild

import (
	"bytes"
	"maps"
	"strings"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"google.golang.org/protobuf/proto"

	"github.com/sluice/sluice/internal/base/fault"
	"github.com/sluice/sluice/internal/child/a2apart"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

// message returns the call's message in the SDK's form.
func (x *exchange) message(legacy bool) (*a2a.Message, error) {
	metadata, err := a2apart.Object(x.Message.GetMetadata())
	if err != nil {
		return nil, fault.New(sluicev1.CodeInternalError, err)
	}
	// Laid over the message's own, so that no user can pose as another.
	maps.Copy(metadata, x.Identity())
	// A user must not send an agent to tools of their own either.
	delete(metadata, "toolAccess")
	if access := x.ToolAccess; access != nil {
		metadata["toolAccess"] = map[string]any{"url": access.URL, "token": access.Token}
	}
	message := &a2a.Message{ID: x.MessageID, Role: a2a.MessageRoleUser, ContextID: x.ContextID, Metadata: metadata}
	for _, part := range x.Message.GetParts() {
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

// alike reports whether two parts are text and differ in nothing else.
func alike(a, b *sluicev1.Part) bool {
	return a.IsText() && b.IsText() &&
		a.MediaType == b.MediaType && a.Filename == b.Filename && bytes.Equal(a.Metadata, b.Metadata)
}

// joinChunks joins each run of parts that are alike, and notes where separate texts meet in it.
func joinChunks(parts []*sluicev1.Part) []*sluicev1.Part {
	var out []*sluicev1.Part
	for len(parts) > 0 {
		first, n := parts[0], 1
		length := len(first.GetText())
		var joins []uint32
		for ; n < len(parts) && alike(first, parts[n]); n++ {
			if len(parts[n].Joins) > 0 {
				joins = append(joins, uint32(length))
			}
			length += len(parts[n].GetText())
		}
		if first.IsText() {
			first = withText(first, sluicev1.Text(parts[:n]), joins)
		}
		out, parts = append(out, first), parts[n:]
	}
	return out
}

func withText(part *sluicev1.Part, text string, joins []uint32) *sluicev1.Part {
	out := part.WithJoins(joins)
	out.Content = &sluicev1.Part_Text{Text: text}
	return out
}

// textFrom returns a text part without its first bytes.
func textFrom(part *sluicev1.Part, start int) *sluicev1.Part {
	var joins []uint32
	for _, at := range part.Joins {
		if int(at) >= start {
			joins = append(joins, at-uint32(start))
		}
	}
	return withText(part, part.GetText()[start:], joins)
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
			text, used = text[n:], used+n
			if n == len(next) {
				all, used = all[1:], 0
			}
		}
	}
	if used > 0 {
		all = append([]*sluicev1.Part{textFrom(all[0], used)}, all[1:]...)
	}
	return all, true
}
