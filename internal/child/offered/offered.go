// Package offered holds what the services agree on about a tool that a model is offered: its form, which
// requests for it are equal, and the call that one becomes.
package offered

import (
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"

	"github.com/tidwall/gjson"

	"github.com/sluice/sluice/internal/base/fault"
	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/base/plainjson"
	"github.com/sluice/sluice/internal/base/say"
	"github.com/sluice/sluice/internal/child"
	"github.com/sluice/sluice/internal/project/config"
	"github.com/sluice/sluice/internal/project/contracts"
	"github.com/sluice/sluice/internal/project/replay"
	"github.com/sluice/sluice/internal/turn/pause"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

// A Form is what a tool says of itself, or a contract of it.
type Form struct {
	Description string
	// Arguments is nil for a tool that takes a message.
	Arguments *contracts.Schema
}

type schemaKey string

// Describe finds a tool's form. It asks the tool only for what the project leaves open. With an error, the
// form has what is known without the tool.
func Describe(
	ctx context.Context, pool *child.Pool, project *config.Project, known contracts.Set, tool *config.Tool,
) (form Form, _ error) {
	protocol := tool.Agent.Protocol
	if c := known.Get(tool.RequestSchema); c != nil && (!protocol.TakesArguments || protocol.GuessesSchema) {
		form.Arguments = c.Schema
	}
	hasOwnSchema := protocol.TakesArguments && form.Arguments == nil
	if tool.Description != "" && !hasOwnSchema {
		return form, nil
	}
	own, err := pool.Describe(ctx, project, tool.Agent.Alias)
	form.Description = own.Text
	if err != nil || !hasOwnSchema {
		return form, err
	}
	form.Arguments, err = config.Derive(project, schemaKey(own.InputSchema), func() (*contracts.Schema, error) {
		return contracts.CompileForeign(own.InputSchema)
	})
	return form, err
}

// messageSchema is for an agent that takes a message: "text" is its text, and the rest is its data.
const messageSchema = `{"type":"object","properties":{"text":{"type":"string"}}}`

// Schema returns the schema of the arguments as an MCP client is shown it.
func (f Form) Schema(tool *config.Tool) json.RawMessage {
	if f.Arguments == nil {
		return json.RawMessage(messageSchema)
	}
	return tool.Parameters(f.Arguments.JSON)
}

// Call returns the call that an MCP client asks for. If the arguments do not fit, it has a result that says so.
func (f Form) Call(tool *config.Tool, written []byte, env *meshv1.Envelope, language *say.Language) *meshv1.Call {
	call := &meshv1.Call{Alias: tool.Agent.Alias, ResponseDataSchema: tool.ResponseSchema}
	misfit := func(why string) *meshv1.Call {
		call.Result = &meshv1.Result{
			Kind: meshv1.Result_KIND_APPLICATION_ERROR, ErrorText: why,
			Failure: fault.New(sluicev1.CodeInvalidRequest, nil).Failure(),
		}
		return call
	}
	var arguments map[string]json.RawMessage
	if json.Unmarshal(written, &arguments) != nil {
		return misfit(language.Say("tool.not_object", "limit", maxDepth))
	}
	var parts []*sluicev1.Part
	if text := gjson.ParseBytes(arguments["text"]); f.Arguments == nil && text.Type == gjson.String {
		parts = append(parts, sluicev1.TextPart(text.Str))
		delete(arguments, "text")
	}
	data := tool.Pin(arguments, env.Identity())
	if f.Arguments != nil {
		if err := f.Arguments.ValidateSealed(data, tool.Agent.Reveal); err != nil {
			return misfit(language.Say("tool.misfit", "detail", detail(err)))
		}
	}
	if len(parts) == 0 || string(data) != "{}" {
		parts = append(parts, sluicev1.DataPart(data))
	}
	call.Input = &sluicev1.Message{Parts: contracts.Label(parts, tool.RequestSchema)}
	return call
}

func detail(err error) string {
	if violation, ok := errors.AsType[*contracts.ViolationError](err); ok {
		return violation.Detail
	}
	return err.Error()
}

// Said returns what an MCP client is told of a finished call. Like a controller, it reads the tool's own
// error, so that its model can mend the call.
func Said(project *config.Project, call *meshv1.Call, language *say.Language) []*sluicev1.Part {
	result := call.GetResult()
	switch {
	case call.Declined():
		return []*sluicev1.Part{replay.NotApproved(call, language)}
	case result.GetErrorText() != "":
		return append([]*sluicev1.Part{sluicev1.TextPart(result.GetErrorText())}, result.GetParts()...)
	case result.GetFailure() != nil:
		why := language.Failure(result.GetFailure()).GetMessage()
		return append([]*sluicev1.Part{sluicev1.TextPart(why)}, result.GetParts()...)
	}
	parts := contracts.Label(result.GetParts(), call.GetResponseDataSchema())
	if call.ToolOutcome() == sluicev1.ToolOutcome_TOOL_OUTCOME_EDITED {
		// A result need not say how much was paid, and the client would report what it had asked for.
		edited := language.Say("tool.edited") + " " + Arguments(project, call, language)
		parts = append(slices.Clip(parts), sluicev1.TextPart("\n"+edited))
	}
	return parts
}

// Arguments words those of a call that are not pinned.
func Arguments(project *config.Project, call *meshv1.Call, language *say.Language) string {
	var arguments map[string]json.RawMessage
	_ = json.Unmarshal(pause.Show(call.GetInput()).Input, &arguments) // It is always an object.
	if agent := project.Agents[call.GetAlias()]; agent != nil {
		maps.DeleteFunc(arguments, func(name string, _ json.RawMessage) bool { return agent.Offer.Pins(name) })
	}
	return language.Say("tool.arguments", "arguments", string(plainjson.Of(arguments)))
}
