package router

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"

	"github.com/tidwall/gjson"
	"github.com/tidwall/sjson"

	"github.com/sluice/sluice/internal/base/fence"
	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/model"
	"github.com/sluice/sluice/internal/model/provider"
	"github.com/sluice/sluice/internal/project/config"
)

// A toolbox is what the tools style offers in one step. The model is shown it, and its calls are held to it.
type toolbox struct {
	tools []offeredTool
	// down names the tools whose server did not answer.
	down []string
	// room is how many calls are left.
	room int
	// review offers the tool that sends the answer to staff.
	review bool
}

func (t *turnState) toolbox(tools []offeredTool, down []string) toolbox {
	box := toolbox{room: t.room(), review: t.program().Review.Mode == config.ReviewController}
	// With no room the tools only explain earlier calls, and a server cannot forbid just some of them.
	if box.room > 0 || t.hasSteps() && !box.review {
		box.tools, box.down = tools, down
	}
	return box
}

func (t *turnState) hasSteps() bool {
	return t.program().Style == config.StyleTools &&
		slices.ContainsFunc(t.progress.GetRemarks(), func(r *meshv1.Remark) bool { return r.GetStep() != nil })
}

var plainName = regexp.MustCompile(`^[A-Za-z0-9_-]{1,64}$`)

// toolName returns the name under which a tool is offered. No provider takes a Korean one.
func toolName(alias string) string {
	if plainName.MatchString(alias) {
		return alias
	}
	return fmt.Sprintf("tool_%.4x", sha256.Sum256([]byte(alias)))
}

const noParameters = `{"type":"object","properties":{}}`

func textParameter(description string) json.RawMessage {
	text := fmt.Sprintf(`{"type":"string","description":%s}`, marshal(description))
	return json.RawMessage(objectSchema([]property{{"text", text}}))
}

// definitions returns the tools as a provider takes them.
func (box toolbox) definitions() (list []provider.Tool) {
	for _, tool := range box.tools {
		list = append(list, tool.definition())
	}
	for _, alias := range box.down {
		list = append(list, provider.Tool{
			Name: toolName(alias), Description: alias + " is unavailable at the moment.",
			Parameters: json.RawMessage(noParameters),
		})
	}
	if box.review {
		list = append(list, provider.Tool{
			Name: config.ReviewTool, Description: "Has a member of staff check your answer before the user gets it.",
			Parameters: textParameter("Your whole answer to the user."),
		})
	}
	return list
}

func (tool offeredTool) definition() provider.Tool {
	alias := tool.Agent.Alias
	d := provider.Tool{Name: toolName(alias), Description: tool.Description}
	if d.Description == "" && tool.description != "" {
		d.Description = fence.Data("description", model.Cut(tool.description, model.MaxShownBytes))
	}
	if d.Name != alias || d.Description == "" {
		d.Description = alias + ". " + d.Description
	}
	switch tool.Input {
	case config.InputConversation:
		d.Parameters = textParameter("A request that can be understood without this conversation.")
	case config.InputArguments:
		// Providers insist on these two keywords.
		schema, _ := sjson.Set(tool.openArguments(), "type", "object")
		if !gjson.Get(schema, "properties").Exists() {
			schema, _ = sjson.SetRaw(schema, "properties", "{}")
		}
		d.Parameters = json.RawMessage(schema)
	default:
		d.Description += "\nIt is sent the user's message, so it takes no arguments."
		d.Parameters = json.RawMessage(noParameters)
	}
	return d
}
