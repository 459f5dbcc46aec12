package config

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/project/contracts"
	"github.com/sluice/sluice/internal/project/document"
	"github.com/sluice/sluice/internal/project/rules"
)

// DefaultContextTurns is how many earlier turns are read where nothing says otherwise.
const DefaultContextTurns = 10

// The values of Program.Style.
const (
	StyleJSON  = "json"
	StyleTools = "tools"
)

// ReviewTool is the name under which the tools style is offered staff review.
const ReviewTool = "request_review"

// Program is one [agentic.<name>] table: a bounded controller.
type Program struct {
	Name  string
	Model *Model
	// Prompt is the prompt's text.
	Prompt                  string
	Style                   string
	MaxSteps, MaxToolCalls  int
	StructuredOutputRetries int
	PublicEmissions         bool
	ContextTurns            int
	// SeesAnswers is true if context_roles has "assistant".
	SeesAnswers bool
	WorkContext WorkContext
	// Tools are in file order.
	Tools  []*Tool
	Review HumanReview
}

// The values of Tool.Input.
const (
	InputContext      = "context"
	InputRequest      = "request"
	InputConversation = "conversation"
	InputArguments    = "arguments"
)

// Tool is an agent that a program may call.
type Tool struct {
	Agent *Agent
	// Description is empty to take the agent's own.
	Description string
	// Input is always InputArguments for an agent whose protocol takes arguments.
	Input                         string
	RequestSchema, ResponseSchema string
	Pinned                        []Pin
	// Passthrough makes any completed result the answer. With a completion_when it is
	// false, and that condition is the one transition.
	Passthrough bool
	Transitions []Transition
}

// Pin is an argument that the model cannot set.
type Pin struct {
	Name string
	// Identity is "user", "tenant" or "roles". If it is empty, Value is the argument.
	Identity string
	Value    json.RawMessage
}

// Transition decides on a result without a model.
type Transition struct {
	ID   string
	When rules.Condition
	// Complete is false for action = "continue".
	Complete bool
}

// Tool returns the tool with an alias, or nil. A nil program has none.
func (p *Program) Tool(alias string) *Tool {
	if p != nil {
		for _, t := range p.Tools {
			if t.Agent.Alias == alias {
				return t
			}
		}
	}
	return nil
}

func (l *loader) programs() {
	l.Programs = map[string]*Program{}
	all := l.root.Get("agentic").Fields()
	// One program's word that an alias has a side effect holds for all the others.
	for _, n := range all {
		for _, tool := range n.Get("tools").Fields() {
			agent := cmp.Or(l.Agents[tool.Key()], new(Agent))
			agent.declare(tool.Get("safety"))
			agent.refuseModelEffects(tool.Get("safety"))
		}
	}
	for _, n := range all {
		roles := someOf(n.Get("context_roles"), []string{"user", "assistant"})
		if len(roles) > 0 && !slices.Contains(roles, "user") {
			n.Get("context_roles").Errorf(`context_roles must include "user"`)
		}
		style, steps, calls := n.Get("style").OneOf(StyleJSON, StyleTools), 4, 3
		if style == StyleTools {
			steps, calls = 20, 40
		}
		p := &Program{
			Style:                   style,
			Name:                    name(n),
			Model:                   document.Ref(n.Get("model").Required(), l.Models, aModel),
			Prompt:                  document.Ref(n.Get("prompt").Required(), l.Prompts, aPrompt),
			MaxSteps:                n.Get("max_controller_steps").Int(steps, 1, 50),
			MaxToolCalls:            n.Get("max_tool_calls").Int(calls, 1, 100),
			StructuredOutputRetries: n.Get("structured_output_retries").Int(1, 0, 1),
			PublicEmissions:         n.Get("public_emissions").Bool(false),
			ContextTurns:            n.Get("context_turns").Int(DefaultContextTurns, 0, 50),
			SeesAnswers:             slices.Contains(roles, "assistant"),
			WorkContext:             l.workContext(n),
		}
		for _, tool := range n.Get("tools").Fields() {
			p.Tools = append(p.Tools, l.tool(tool))
			if style == StyleTools && tool.Key() == ReviewTool {
				tool.Errorf("the tools style keeps the name %q for staff review", ReviewTool)
			}
		}
		l.Programs[p.Name] = p
		l.readsHistory = l.readsHistory || p.ContextTurns > 0
	}
}

func (l *loader) defaultProgram(n *document.Node) string {
	if p := document.Ref(n, l.Programs, aProgram); p != nil {
		return p.Name
	}
	if len(l.Programs) == 1 {
		for only := range l.Programs {
			return only
		}
	}
	return ""
}

func (l *loader) tool(n *document.Node) *Tool {
	input, schema, pinned := n.Get("input"), n.Get("request_data_schema"), n.Get("pinned")
	t := &Tool{
		Agent:          document.RefAt(n, n.Key(), l.Agents, anAgent),
		Description:    n.Get("description").Text(""),
		Input:          input.OneOf(InputContext, InputRequest, InputConversation, InputArguments),
		RequestSchema:  schema.Text(""),
		ResponseSchema: n.Get("response_data_schema").Text(""),
	}
	if t.Agent == nil {
		t.Agent = new(Agent)
	}
	switch contract := l.Contracts.Get(t.RequestSchema); {
	case t.Agent.Protocol.TakesArguments:
		if input.Exists() && t.Input != InputArguments {
			input.Errorf("%q takes arguments, so input cannot be %q", t.Agent.Alias, t.Input)
		}
		t.Input = InputArguments
	case t.Input == InputConversation && t.Agent.SideEffecting:
		input.Errorf(`input "conversation" is for read-only tools only`)
	case t.Input == InputArguments && (contract == nil || contract.Schema == nil):
		input.Errorf(`input "arguments" needs a request_data_schema whose contract has a json_schema`)
	}
	if pinned.Exists() && t.Input != InputArguments {
		pinned.Errorf(`pinned needs an MCP tool, an HTTP service or input = "arguments"`)
	}
	for _, field := range pinned.Fields() {
		t.Pinned = append(t.Pinned, pin(field))
	}
	if contract := l.Contracts.Get(t.RequestSchema); contract != nil && contract.Schema != nil {
		t.checkContract(schema, contract.Schema)
	}
	t.resultPolicy(n)
	return t
}

// checkContract reports an argument that every call has and that the contract rules out. Only the model
// would be told of it, and could not mend it.
func (t *Tool) checkContract(n *document.Node, schema *contracts.Schema) {
	var needed []string
	report := n.Warnf
	if endpoint := t.Agent.Endpoint; endpoint != nil {
		needed, report = slices.Clone(endpoint.Arguments), n.Errorf
	}
	for _, pin := range t.Pinned {
		needed = append(needed, pin.Name)
	}
	if i := slices.IndexFunc(needed, schema.Forbids); i >= 0 {
		report("every call of %q has the argument %q, so add it to the properties of the contract %q",
			t.Agent.Alias, needed[i], t.RequestSchema)
	}
}

func pin(n *document.Node) Pin {
	text, _ := n.Value().(string)
	switch {
	case strings.HasPrefix(text, "$$"):
		value, _ := json.Marshal(text[1:]) // A string always marshals.
		return Pin{Name: n.Key(), Value: value}
	case strings.HasPrefix(text, "$"):
		return Pin{
			Name: n.Key(), Identity: strings.TrimPrefix(n.OneOf("$identity.user", "$identity.tenant",
				"$identity.roles"), "$identity."),
		}
	}
	return Pin{Name: n.Key(), Value: n.JSON()}
}

func (t *Tool) resultPolicy(n *document.Node) {
	completion, when, transitions := n.Get("completion"), n.Get("completion_when"), n.Get("result_transitions")
	mode, schema := n.Get("completion_when_mode"), n.Get("response_data_schema")
	t.Passthrough = completion.OneOf("controller", "passthrough") == "passthrough"
	if when.Exists() && !t.Passthrough {
		when.Errorf(`completion_when needs completion = "passthrough"`)
	}
	if t.Passthrough {
		completion.Excludes(transitions)
	}
	mode.Needs(when)
	when.Needs(schema)
	transitions.Needs(schema)
	if condition := rules.ParseCondition(when, mode); !condition.IsZero() {
		t.Passthrough, t.Transitions = false, []Transition{{ID: "completion_when", When: condition, Complete: true}}
	}
	if transitions.Exists() && t.Agent.SideEffecting {
		transitions.Errorf("result_transitions cannot be used on a side-effecting tool")
	}
	for _, item := range transitions.Items() {
		id := item.Get("id").Required().Text("")
		if id != "" && slices.ContainsFunc(t.Transitions, func(other Transition) bool { return other.ID == id }) {
			item.Get("id").Errorf("two transitions have the id %q", id)
		}
		t.Transitions = append(t.Transitions, Transition{
			ID:       id,
			When:     rules.ParseCondition(item.Get("when").Required(), item.Get("when_mode")),
			Complete: item.Get("action").Required().OneOf("continue", "complete") == "complete",
		})
	}
}
