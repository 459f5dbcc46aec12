package cases

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/sluice/sluice/guard"
	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/base/subjects"
	"github.com/sluice/sluice/internal/guardrail"
	"github.com/sluice/sluice/internal/project/config"
	"github.com/sluice/sluice/internal/project/document"
	"github.com/sluice/sluice/internal/project/jsonpath"
	"github.com/sluice/sluice/internal/project/rules"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

func (l loader) route(n *document.Node) func(context.Context) (string, error) {
	in := rules.Input{
		Request: l.message(n), Contracts: l.project.Contracts, Identity: rules.IdentityOf(sender(n.Get("identity"))),
	}
	if result := n.Get("result"); result.Exists() {
		in.Prev = &meshv1.Result{Parts: l.message(result).GetParts()}
	}
	known := map[string]string{}
	for _, rule := range l.project.Rules.All() {
		known[rule.ID] = rule.ID
	}
	var want string
	if rule := n.Get("rule").Required(); rule.Value() != false {
		want = document.Ref(rule, known, "rule %q in okf/")
	}
	content := expectContent(n)
	return func(context.Context) (string, error) {
		match, losses := l.project.Rules.Explain(in)
		if match == nil {
			match = &rules.Match{Rule: new(rules.Rule)}
		}
		if match.Rule.ID == want {
			return content(match.Input.GetParts()), nil
		}
		mismatch := fmt.Sprintf("it takes %s, not %s", cmp.Or(match.Rule.ID, "no rule"), cmp.Or(want, "no rule"))
		if i := slices.IndexFunc(losses, func(l rules.Loss) bool { return l.Rule == want }); i >= 0 {
			mismatch += ": " + losses[i].Reason
		}
		return mismatch, nil
	}
}

// sender returns an envelope with nothing but an identity.
func sender(n *document.Node) *meshv1.Envelope {
	env := &meshv1.Envelope{User: n.Get("user").Text(""), Tenant: n.Get("tenant").Text(subjects.DefaultTenant)}
	for _, role := range n.Get("roles").Items() {
		env.Roles = append(env.Roles, role.Text(""))
	}
	return env
}

func (l loader) guard(n *document.Node) func(context.Context) (string, error) {
	message, content := l.message(n), expectContent(n)
	want := guard.Action(n.Get("verdict").Required().OneOf("allow", "mask", "block"))
	build := l.attached(n)
	return func(ctx context.Context) (string, error) {
		g, err := build(l.project)
		if err != nil {
			return "", err
		}
		verdict, err := g.Check(ctx, message)
		switch {
		case err != nil:
			return "", err
		case verdict.Action == want:
			return content(verdict.Parts), nil
		}
		mismatch := []string{fmt.Sprintf("the verdict is %s, not %s", verdict.Action, want)}
		for _, record := range g.Audit(verdict) {
			mismatch = append(mismatch, record.GetRule())
		}
		return strings.Join(mismatch, "; found "), nil
	}
}

// attached returns how to build the guard that a case names: that of an end of the turn, or of an agent.
func (l loader) attached(n *document.Node) func(*config.Project) (*guardrail.Guard, error) {
	side := n.Get("side").OneOf("input", "output")
	if !n.Get("agent").Exists() {
		attached, build := l.project.Guardrails.Input, guardrail.Input
		if side == "output" {
			attached, build = l.project.Guardrails.Output, guardrail.Output
		}
		if attached == nil || attached.ID == "" {
			n.Get("side").Errorf("no policy is attached in [guardrails.%s]", side)
		}
		return build
	}
	agent := l.agent(n.Get("agent"))
	if agent == nil {
		return nil
	}
	attached, build := agent.InputGuardrail, guardrail.ToolInput
	if side == "output" {
		attached, build = agent.OutputGuardrail, guardrail.ToolOutput
	}
	if attached == nil {
		n.Get("agent").Errorf("the agent %q has no %s_guardrail", agent.Alias, side)
	}
	return func(p *config.Project) (*guardrail.Guard, error) { return build(p, agent.Alias) }
}

func (l loader) agent(n *document.Node) *config.Agent {
	return document.Ref(n, l.project.Agents, "agent %q in [agents]")
}

// expectContent reads expect_text and expect_data, and returns a check of the parts that
// go on: to the first child, or past the guard.
func expectContent(n *document.Node) func([]*sluicev1.Part) string {
	text, data := n.Get("expect_text").Text(""), jsonpath.Of(n.Get("expect_data").JSON())
	if data != nil && !data.IsList() {
		data = jsonpath.List(data)
	}
	return func(parts []*sluicev1.Part) string {
		if got := sluicev1.Text(parts); text != "" && got != text {
			return fmt.Sprintf("the text is %q, not %q", got, text)
		}
		var got []*jsonpath.Value
		for _, part := range parts {
			if part.IsData() {
				got = append(got, jsonpath.Of(part.GetData()))
			}
		}
		if data != nil && !data.Equal(jsonpath.List(got...)) {
			return fmt.Sprintf("the data is %s, not %s", jsonpath.List(got...).JSON(), data.JSON())
		}
		return ""
	}
}
