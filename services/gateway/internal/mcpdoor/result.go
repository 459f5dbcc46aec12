package mcpdoor

import (
	"cmp"
	"encoding/json"
	"net/url"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tidwall/gjson"

	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/turn/pause"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
	"github.com/sluice/sluice/services/gateway/internal/core"
)

// statuses has the word by which a program tells the outcomes apart.
var statuses = map[sluicev1.ToolOutcome]string{
	sluicev1.ToolOutcome_TOOL_OUTCOME_UNSPECIFIED: "pending",
	sluicev1.ToolOutcome_TOOL_OUTCOME_RESULT:      "done",
	sluicev1.ToolOutcome_TOOL_OUTCOME_EDITED:      "done",
	sluicev1.ToolOutcome_TOOL_OUTCOME_ERROR:       "error",
	sluicev1.ToolOutcome_TOOL_OUTCOME_REJECTED:    "rejected",
}

func meta(call *core.Call, status string) mcp.Meta {
	fields := mcp.Meta{"sluice/status": status}
	if call.TaskID != "" {
		fields["sluice/taskId"] = call.TaskID
	}
	return fields
}

// resultOf puts an answer in MCP's form. A pending one is no error, which some frameworks would raise
// instead of showing it to their model.
func resultOf(call *core.Call, answer *meshv1.ToolAnswer) *mcp.CallToolResult {
	status := statuses[answer.GetOutcome()]
	result := &mcp.CallToolResult{Meta: meta(call, status), IsError: status == "error" || status == "rejected"}
	var objects []json.RawMessage
	for _, part := range answer.GetParts() {
		if pause.Reserved(part) {
			continue
		}
		result.Content = append(result.Content, contentOf(part))
		if gjson.ParseBytes(part.GetData()).IsObject() {
			objects = append(objects, part.GetData())
		}
	}
	if len(objects) == 1 && status == "done" {
		result.StructuredContent = objects[0]
	}
	addText(result, answer.GetNotes()...)
	return result
}

func addText(result *mcp.CallToolResult, texts ...string) {
	for _, text := range texts {
		if text != "" {
			result.Content = append(result.Content, &mcp.TextContent{Text: text})
		}
	}
}

func contentOf(part *sluicev1.Part) mcp.Content {
	media, name := part.GetMediaType(), cmp.Or(part.GetFilename(), "file")
	switch {
	case part.IsText():
		return &mcp.TextContent{Text: meshv1.Lines([]*sluicev1.Part{part})}
	case part.IsData():
		return &mcp.TextContent{Text: string(part.GetData())}
	case part.GetUrl() != "":
		return &mcp.ResourceLink{URI: part.GetUrl(), Name: name, MIMEType: media}
	case strings.HasPrefix(media, "image/"):
		return &mcp.ImageContent{Data: part.GetRaw(), MIMEType: media}
	case strings.HasPrefix(media, "audio/"):
		return &mcp.AudioContent{Data: part.GetRaw(), MIMEType: media}
	}
	return &mcp.EmbeddedResource{Resource: &mcp.ResourceContents{
		URI: "sluice:///" + url.PathEscape(name), MIMEType: media, Blob: part.GetRaw(),
	}}
}
