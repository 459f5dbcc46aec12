package config

import (
	"errors"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/sluice/sluice/internal/project/document"
)

// Agent is one entry of [agents]: an A2A child, an MCP tool, an HTTP service or a model.
type Agent struct {
	Alias string
	// Target is as written. Resolve gives its meaning.
	Target   string
	Protocol Protocol
	// MCPServer and MCPTool are set for a target mcp:<server>/<tool>.
	MCPServer *MCPServer
	MCPTool   string
	// Endpoint is set for protocol = "http".
	Endpoint *Endpoint
	// Model is set for a target model:<id>, and Prompt may then have its instructions.
	Model  *Model
	Prompt string
	// SideEffecting is true if the alias is declared so anywhere.
	SideEffecting bool
	// ReadOnly is true if the alias is declared so, and nowhere side-effecting. An agent that
	// is neither needs no approval, but may act.
	ReadOnly   bool
	Idempotent bool
	Timeout    time.Duration
	// MaxConcurrency is 0 if it is not set.
	MaxConcurrency int
	TokenEnv       string
	// InputGuardrail and OutputGuardrail check each call's arguments and result, if not nil.
	InputGuardrail, OutputGuardrail *Guardrail
	Evaluators                      []*Evaluator
	// Reveal lists the types of tokenized value that it is given, in order.
	Reveal []string
	// Approval has its defaults for any agent.
	Approval Approval
	// Review is set if staff review whatever draws on this agent.
	Review *HumanReview
	// Offer is the agent as a tool for MCP clients. It is nil unless the gateway or an agent lists it.
	Offer *Tool
	// Tools are what the agent may call while it works on a task.
	Tools Tools
}

// Target is where an A2A child is. One of its fields is set.
type Target struct {
	URL        string
	RegistryID string
}

var (
	// Its length is checked apart: a counted repeat of all letters takes megabytes.
	identifier = regexp.MustCompile(`^[\pL_][\pL\pN_-]*$`)
	registryID = regexp.MustCompile(`^[A-Za-z0-9_-]+(\.[A-Za-z0-9_-]+)*$`)
)

// Resendable reports whether a call may be sent again when it may have arrived already.
func (a *Agent) Resendable() bool { return a.ReadOnly || a.Idempotent }

// Resolve expands the target of an A2A child from the environment.
func (a *Agent) Resolve() (Target, error) {
	text, err := Expand(a.Target)
	if err != nil {
		return Target{}, err
	}
	return ParseTarget(text)
}

// ParseTarget reads an http(s) URL, a local port, registry:<id> or a bare registry id.
func ParseTarget(text string) (Target, error) {
	if strings.Contains(text, "://") {
		return Target{URL: text}, checkURL(text)
	}
	// A larger number can only be an id.
	if port, err := strconv.Atoi(text); err == nil && port <= math.MaxUint16 {
		if port < 1 {
			return Target{}, errors.New("a port must be from 1 to 65535")
		}
		return Target{URL: "http://127.0.0.1:" + strconv.Itoa(port)}, nil
	}
	if id := strings.TrimPrefix(text, "registry:"); registryID.MatchString(id) {
		return Target{RegistryID: id}, nil
	}
	return Target{}, errors.New("not an http(s):// URL, a port, registry:<id>, model:<id> or mcp:<server>/<tool>")
}

// name returns a key that the author chose, which must be an identifier.
func name(n *document.Node) string {
	if !identifier.MatchString(n.Key()) || utf8.RuneCountInString(n.Key()) > 64 {
		n.Errorf("%q must be an identifier: a letter or _, then letters, digits, _ and -, 64 in all at most", n.Key())
	}
	return n.Key()
}

func (l *loader) agents() {
	l.Agents, l.helpers = map[string]*Agent{}, map[string]bool{}
	for _, n := range l.root.Get("agents").Fields() {
		a := &Agent{Alias: name(n), Protocol: ProtocolA2A, Timeout: time.Minute}
		l.Agents[a.Alias] = a
		target := n
		if n.IsTable() {
			target = n.Get("target").Required()
			a.declare(n.Get("safety"))
			a.Idempotent = n.Get("idempotent").Bool(false)
			a.Timeout = n.Get("timeout").Duration(a.Timeout, time.Millisecond)
			a.MaxConcurrency = n.Get("max_concurrency").Int(0, 1, math.MaxInt32)
			a.TokenEnv = envName(n.Get("token_env"))
		}
		if n.IsTable() && n.Get("protocol").OneOf("a2a", "http") == "http" {
			a.endpoint(n)
			continue
		}
		l.target(a, n, target)
		a.refuseEndpointKeys(n, target)
		if a.MCPTool != "" && !n.Peek("safety").Exists() {
			n.Errorf(`the MCP tool %q must state its safety: { target = %q, safety = "read_only" }`, a.Alias, a.Target)
		}
		if a.MCPTool != "" && a.TokenEnv != "" {
			n.Get("token_env").Errorf("the token_env of an MCP tool belongs to its [mcp.<server>]")
		}
	}
}

// declare takes one statement of the agent's safety, if the key is set. Of several, a side effect wins.
func (a *Agent) declare(safety *document.Node) {
	if sideEffecting(safety) {
		a.SideEffecting = true
	}
	a.ReadOnly = (a.ReadOnly || safety.Exists()) && !a.SideEffecting
}

// unstatedSafety warns of each agent whose safety is stated nowhere. One that only guards,
// writes, reviews or scores is read-only in that work.
func (l *loader) unstatedSafety() {
	for _, n := range l.root.Get("agents").Fields() {
		a := l.Agents[n.Key()]
		if !a.Resendable() && !a.SideEffecting && !l.helpers[a.Alias] {
			n.Warnf(`agent %q states no safety, so a call that may have reached it is never sent again; `+
				`add safety = "read_only" or "side_effecting"`, a.Alias)
		}
	}
}

func (l *loader) target(a *Agent, entry, n *document.Node) {
	a.Target = n.Text("")
	if id, isModel := strings.CutPrefix(a.Target, modelPrefix); isModel {
		l.modelAgent(a, entry, n, id)
		return
	}
	rest, isMCP := strings.CutPrefix(a.Target, "mcp:")
	if !isMCP {
		expandable(n, func(text string) error {
			_, err := ParseTarget(text)
			return err
		})
		return
	}
	server, tool, _ := strings.Cut(rest, "/")
	if server == "" || tool == "" || strings.Contains(rest, "${") {
		n.Errorf("an MCP target is mcp:<server>/<tool>, with no variable, not %q", a.Target)
		return
	}
	a.Protocol = ProtocolMCP
	a.MCPServer, a.MCPTool = document.RefAt(n, server, l.MCP, "server %q in [mcp]"), tool
}

// agentTables calls read for each agent that is written as a table. It serves the keys
// that refer to sections which in turn refer to agents.
func (l *loader) agentTables(read func(*Agent, *document.Node)) {
	for _, n := range l.root.Get("agents").Fields() {
		if n.IsTable() {
			read(l.Agents[n.Key()], n)
		}
	}
}

// helper checks an alias that judges or writes answers, which is sent free text and is
// called without approval.
func (l *loader) helper(n *document.Node, alias string) string {
	if a := document.RefAt(n, alias, l.Agents, anAgent); a != nil && (a.Protocol.TakesArguments || a.SideEffecting) {
		n.Errorf("%s needs a model or a read-only A2A agent, which %q is not", n.Key(), alias)
	}
	l.helpers[alias] = true
	return alias
}
