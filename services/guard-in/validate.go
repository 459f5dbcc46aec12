package guardin

import (
	"bytes"
	"context"
	"encoding/json"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/sluice/sluice/internal/base/subjects"
	"github.com/sluice/sluice/internal/bus"
	"github.com/sluice/sluice/internal/runner"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

const (
	maxDepth  = 64
	maxChunks = 1024
)

var errTooDeep = invalid("request.too_deep", "limit", maxDepth)

// validate returns the submit's message with its uploaded text and data read back.
func (s *Service) validate(ctx context.Context, w runner.Intake, submit *sluicev1.Submit) (*sluicev1.Message, error) {
	if err := checkShape(submit, len(w.Submit.Data), w.Project.Limits.MaxRequestBytes); err != nil {
		return nil, err
	}
	if tool := submit.GetTool(); tool != "" && w.Project.Gateway.MCP.Tools.Get(tool) == nil {
		return nil, invalid("tool.unknown")
	}
	message := submit.GetMessage()
	// Files are read too, only to learn now that they are all there.
	parts, err := s.bus.Blobs.Load(ctx, w.Env.GetTenant(), message.GetParts(), true)
	if err != nil {
		return nil, err
	}
	for i, p := range message.GetParts() {
		if p.IsFile() {
			parts[i] = p
		}
		parts[i].Sealed = nil // Only guard-out names sealed values.
	}
	loaded := &sluicev1.Message{MessageId: message.GetMessageId(), Parts: parts, Metadata: message.GetMetadata()}
	return loaded, checkContent(loaded)
}

// checkShape checks all that can be told without reading a blob.
func checkShape(submit *sluicev1.Submit, size, limit int) error {
	message := submit.GetMessage()
	switch {
	case !subjects.ValidName(submit.GetUser()):
		return invalid("request.user", "limit", subjects.MaxNameLength)
	case submit.GetContextId() != "" && !subjects.ValidName(submit.GetContextId()):
		return invalid("request.context_id", "limit", subjects.MaxNameLength)
	case len(submit.GetRoles()) > subjects.MaxRoles ||
		slices.ContainsFunc(submit.GetRoles(), func(r string) bool { return !subjects.ValidName(r) }):
		return invalid("request.roles", "count", subjects.MaxRoles, "limit", subjects.MaxNameLength)
	case message == nil:
		return invalid("request.no_message")
	case !subjects.ValidName(message.GetMessageId()):
		return invalid("request.message_id", "limit", subjects.MaxNameLength)
	case len(message.GetParts()) > subjects.MaxParts:
		return invalid("request.too_many_parts", "limit", subjects.MaxParts)
	}
	chunks := 0
	for _, blob := range uploads(message) {
		if blob.GetTaskId() == "" {
			blob.TaskId = submit.GetTaskId()
		}
		if blob.GetTaskId() != submit.GetTaskId() ||
			slices.ContainsFunc(blob.GetChunks(), func(c string) bool { return !bus.IsUpload(c) }) {
			return invalid("request.foreign_blob")
		}
		size, chunks = size+int(blob.GetSize()), chunks+len(blob.GetChunks())
	}
	if size > limit {
		return invalid("request.too_large", "limit", limit)
	}
	if chunks > maxChunks {
		return invalid("request.too_many_chunks", "limit", maxChunks)
	}
	return nil
}

func uploads(message *sluicev1.Message) []*sluicev1.Blob {
	var blobs []*sluicev1.Blob
	for _, p := range message.GetParts() {
		if p.GetBlob() != nil {
			blobs = append(blobs, p.GetBlob())
		}
	}
	return blobs
}

func checkContent(message *sluicev1.Message) error {
	empty := true
	for i, p := range message.GetParts() {
		var err error
		switch {
		case p.GetContent() == nil:
			err = invalid("request.part_empty", "number", i+1)
		case !utf8.ValidString(p.GetText()):
			err = invalid("request.part_not_utf8", "number", i+1)
		case p.IsData() && string(bytes.TrimSpace(p.GetData())) == "null":
			err = invalid("request.part_null", "number", i+1)
		case p.IsData():
			err = checkJSON(p.GetData())
		}
		if err == nil {
			err = checkMetadata(p.GetMetadata())
		}
		if err != nil {
			return err
		}
		empty = empty && p.IsText() && strings.TrimSpace(p.GetText()) == ""
	}
	if empty {
		return invalid("request.empty")
	}
	return checkMetadata(message.GetMetadata())
}

func checkMetadata(metadata []byte) error {
	if len(metadata) == 0 {
		return nil
	}
	if !bytes.HasPrefix(bytes.TrimSpace(metadata), []byte("{")) {
		return invalid("request.metadata")
	}
	return checkJSON(metadata)
}

func checkJSON(data []byte) error {
	if depth(data) > maxDepth {
		return errTooDeep
	}
	if !utf8.Valid(data) || !json.Valid(data) {
		return invalid("request.data")
	}
	return nil
}
