package router

import (
	"encoding/json"
	"fmt"
	"slices"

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
			Name: config.ToolName(alias), Description: alias + " is unavailable at the moment.",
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
	d := provider.Tool{Name: config.ToolName(alias), Description: tool.Description}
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
		d.Parameters = tool.Parameters(tool.arguments.JSON)
	default:
		d.Description += "\nIt is sent the user's message, so it takes no arguments."
		d.Parameters = json.RawMessage(noParameters)
	}
	return d
}
