package rules

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/sluice/sluice/internal/project/document"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

// What a gate can do with a result.
const (
	Complete = "complete"
	Compose  = "compose"
	Retry    = "retry"
	Respond  = "respond"
)

// Action is what a gate decided.
type Action struct {
	Kind string
	// Text is the answer of Respond.
	Text string
}

// Gate decides, without a model, what becomes of a fixed call's result.
type Gate struct {
	cases     []gateCase
	exhausted Action
}

type gateCase struct {
	when       Condition
	action     Action
	maxRetries int
}

func parseGate(gate, exhausted *document.Node, agent Agent) *Gate {
	g := new(Gate)
	for _, n := range nonEmpty(gate) {
		c := gateCase{
			when:   ParseCondition(n.Get("when").Required(), n.Get("when_mode")),
			action: parseAction(n, Complete, Compose, Retry, Respond),
		}
		retry := n.Get("retry")
		c.maxRetries = retry.Get("max").Int(1, 1, 3)
		switch {
		case c.action.Kind != Retry && retry.Exists():
			retry.Errorf("retry is for action: retry only")
		case c.action.Kind == Retry && agent.SideEffecting:
			n.Get("action").Errorf("a call with a side effect is never retried")
		case c.action.Kind == Retry && !agent.ReadOnly:
			// A retry has a new message id, so even an idempotent agent could not tell it from a new call.
			n.Get("action").Warnf(`the call is not retried until its agent states safety = "read_only"`)
			c.maxRetries = 0
		}
		g.cases = append(g.cases, c)
	}
	if exhausted.IsString() {
		g.exhausted.Kind = exhausted.OneOf(Complete, Compose)
	} else if exhausted.Exists() {
		g.exhausted = parseAction(exhausted, Complete, Compose, Respond)
	}
	if !gate.Exists() {
		return nil
	}
	return g
}

func parseAction(n *document.Node, kinds ...string) Action {
	action, text := n.Get("action").Required(), n.Get("text")
	a := Action{Kind: action.OneOf(kinds...), Text: text.Text("")}
	if a.Kind == Respond {
		text.Required()
	} else if text.Exists() && action.Value() == a.Kind {
		text.Errorf("text is for action: respond only")
	}
	return a
}

// Decide returns the action for a result that has been retried so many times. It reads
// the raw data of the parts that have the schema or none.
func (g *Gate) Decide(result []*sluicev1.Part, schema string, retries int) Action {
	for _, c := range g.cases {
		for _, part := range result {
			if !part.IsData() || cmp.Or(part.Schema(), schema) != schema || !c.when.Holds(part.GetData()) {
				continue
			}
			if c.action.Kind == Retry && retries >= c.maxRetries {
				return g.exhausted
			}
			return c.action
		}
	}
	return g.exhausted
}

// Responds reports whether a text is one of the gate's fixed answers.
func (g *Gate) Responds(text string) bool {
	if g == nil {
		return false
	}
	fixed := Action{Kind: Respond, Text: text}
	return g.exhausted == fixed || slices.ContainsFunc(g.cases, func(c gateCase) bool { return c.action == fixed })
}

// String describes the gate in full: two that differ in effect differ here.
func (g *Gate) String() string {
	if g == nil {
		return ""
	}
	var text []byte
	for _, c := range g.cases {
		text = fmt.Appendln(text, c.when, c.action, c.maxRetries)
	}
	return string(fmt.Append(text, g.exhausted))
}
