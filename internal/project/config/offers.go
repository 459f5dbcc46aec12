package config

import (
	"bytes"
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/project/document"
)

// Tools are those that an MCP client may call: at the gateway's door, or as an agent within a task.
type Tools []*Tool

// Get returns the tool with an alias, or nil.
func (ts Tools) Get(alias string) *Tool {
	if i := slices.IndexFunc(ts, func(t *Tool) bool { return t.Agent.Alias == alias }); i >= 0 {
		return ts[i]
	}
	return nil
}

// offers reads who is offered which tools. It follows the programs, which may state a tool's safety and
// pin its arguments, and comes before the rules, which ask whether an agent is read-only.
func (l *loader) offers() {
	l.agentTables(func(a *Agent, n *document.Node) {
		for _, item := range n.Get("tools").Items() {
			a.Tools = l.addOffer(a.Tools, item)
		}
		if len(a.Tools) == 0 {
			return
		}
		if a.Protocol != ProtocolA2A {
			n.Get("tools").Errorf("only an A2A agent can be given tools")
		}
		if a.SideEffecting {
			n.Get("tools").Errorf("an agent with tools is called again after each approval, so it cannot be " +
				"side_effecting itself; declare that of its tools")
		}
		a.Idempotent = true
		a.ReadOnly = a.ReadOnly && !slices.ContainsFunc(a.Tools, func(t *Tool) bool { return !t.Agent.ReadOnly })
	})
	for _, item := range l.root.Get("gateway").Get("mcp").Get("tools").Items() {
		l.mcpTools = l.addOffer(l.mcpTools, item)
	}
	l.agentTables(func(a *Agent, n *document.Node) {
		if slices.ContainsFunc(a.Tools, func(t *Tool) bool { return len(t.Agent.Tools) > 0 }) {
			n.Get("tools").Errorf("an agent's tool cannot have tools of its own")
		}
		if a.Offer == nil && n.Get("offer").Exists() {
			l.offer(a, n.Get("offer"))
			n.Get("offer").Warnf("nothing lists %q under tools, so its offer has no effect", a.Alias)
		}
	})
}

func (l *loader) addOffer(tools Tools, item *document.Node) Tools {
	a := document.Ref(item, l.Agents, anAgent)
	if a == nil || tools.Get(a.Alias) != nil {
		return tools
	}
	entry := l.root.Get("agents").Get(a.Alias)
	if !a.ReadOnly && !a.SideEffecting && !entry.Peek("tools").Exists() {
		item.Errorf(`%q must state its safety to be a tool: add safety = "read_only" or "side_effecting"`, a.Alias)
	}
	if a.Offer == nil {
		a.Offer = l.offer(a, entry.Peek("offer"))
	}
	return append(tools, a.Offer)
}

// offer reads an agent's offer table. What that leaves out is taken from the programs that have the same
// tool, so that a client cannot set an argument which is pinned for a controller.
func (l *loader) offer(a *Agent, n *document.Node) *Tool {
	schema := n.Get("request_data_schema")
	t := &Tool{Agent: a, Description: n.Get("description").Text(""), RequestSchema: schema.Text("")}
	for _, field := range n.Get("pinned").Fields() {
		t.Pinned = append(t.Pinned, pin(field))
	}
	own := len(t.Pinned)
	for _, name := range slices.Sorted(maps.Keys(l.Programs)) {
		other := l.Programs[name].Tool(a.Alias)
		if other == nil {
			continue
		}
		t.Description = cmp.Or(t.Description, other.Description)
		t.RequestSchema = cmp.Or(t.RequestSchema, other.RequestSchema)
		t.ResponseSchema = cmp.Or(t.ResponseSchema, other.ResponseSchema)
		for _, p := range other.Pinned {
			i := slices.IndexFunc(t.Pinned, func(q Pin) bool { return strings.EqualFold(p.Name, q.Name) })
			if i < 0 {
				t.Pinned = append(t.Pinned, p)
			} else if i >= own && (p.Identity != t.Pinned[i].Identity || !bytes.Equal(p.Value, t.Pinned[i].Value)) {
				n.Errorf("programs pin %q of %q to different values; pin it in [agents.%s.offer] too", p.Name,
					a.Alias, a.Alias)
			}
		}
	}
	t.Input = InputArguments
	switch contract := l.Contracts.Get(t.RequestSchema); {
	case contract != nil && contract.Schema != nil:
		t.checkContract(schema, contract.Schema)
	case schema.Exists():
		schema.Errorf("no contract %q with a json_schema in contracts/", t.RequestSchema)
	case !a.Protocol.TakesArguments:
		t.Input = InputConversation
	}
	return t
}
