package router

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/sluice/sluice/internal/project/config"
	"github.com/sluice/sluice/internal/project/contracts"
)

const (
	actionCall   = "call"
	actionFinal  = "final"
	actionAsk    = "ask"
	actionReview = "request_review"
)

// An offer is what the controller may do in one step. The model is shown it, and its
// answer is held to it.
type offer struct {
	actions []string
	// tools is empty, and room 0, if no call is offered.
	tools []offeredTool
	room  int
	// down names the tools that cannot be offered because their server did not answer.
	down      []string
	emissions bool
}

type offeredTool struct {
	*config.Tool
	description string
	// arguments is set for a tool that takes them.
	arguments *contracts.Schema
}

func (t *turnState) offer(tools []offeredTool, down []string) offer {
	o := offer{actions: []string{actionFinal}, down: down, emissions: t.program().PublicEmissions}
	if !t.progress.GetController().GetCompose() {
		o.actions = append(o.actions, actionAsk)
	}
	if t.program().Review.Mode != config.ReviewDisabled {
		o.actions = append(o.actions, actionReview)
	}
	if room := t.room(); room > 0 && len(tools) > 0 {
		o.actions, o.tools, o.room = append([]string{actionCall}, o.actions...), tools, room
	}
	return o
}

// schema returns the JSON Schema of an answer. It is flat, because some servers refuse a
// choice at the top, and written by hand, because a server that enforces it has the model
// write the keys in this order.
func (o offer) schema() json.RawMessage {
	properties := []property{{"action", fmt.Sprintf(`{"type":"string","enum":%s}`, marshal(o.actions))}}
	if o.room > 0 {
		var calls []string
		for _, tool := range o.tools {
			calls = append(calls, tool.callSchema())
		}
		properties = append(properties, property{
			"calls",
			fmt.Sprintf(`{"type":"array","maxItems":%d,"items":{"anyOf":[%s]}}`, callsPerStep(o.room),
				strings.Join(calls, ",")),
		})
	}
	properties = append(properties, property{"text", stringSchema})
	if o.emissions {
		properties = append(properties, property{"emission", stringSchema})
	}
	return json.RawMessage(objectSchema(properties))
}

func (tool offeredTool) callSchema() string {
	properties := []property{{"tool", fmt.Sprintf(`{"type":"string","enum":[%s]}`, marshal(tool.Agent.Alias))}}
	switch tool.Input {
	case config.InputConversation:
		properties = append(properties, property{"text", stringSchema})
	case config.InputArguments:
		arguments := tool.OpenSchema(tool.arguments.JSON)
		if strings.Contains(arguments, `"$ref"`) {
			// Its references would point into our schema. The prompt still shows all of it.
			arguments = `{"type":"object"}`
		}
		properties = append(properties, property{"arguments", arguments})
	}
	return objectSchema(properties)
}

const stringSchema = `{"type":"string"}`

type property struct{ name, schema string }

func objectSchema(properties []property) string {
	var names, schemas []string
	for _, p := range properties {
		names, schemas = append(names, p.name), append(schemas, fmt.Sprintf("%q:%s", p.name, p.schema))
	}
	return fmt.Sprintf(`{"type":"object","properties":{%s},"required":%s,"additionalProperties":false}`,
		strings.Join(schemas, ","), marshal(names))
}

// marshal is for strings and for JSON that has been parsed before, which cannot fail.
func marshal(v any) json.RawMessage {
	data, _ := json.Marshal(v)
	return data
}
