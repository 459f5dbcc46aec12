package cases

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/project/config"
	"github.com/sluice/sluice/internal/project/document"
	"github.com/sluice/sluice/internal/turn/approval"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

// decisions are the words for what a policy makes of a call.
var decisions = []string{
	approval.Ask: "ask", approval.Review: "reviewer", approval.Approve: "approve", approval.Reject: "reject",
}

func (l loader) approval(n *document.Node) func(context.Context) (string, error) {
	agent := cmp.Or(l.agent(n.Get("agent").Required()), &config.Agent{SideEffecting: true})
	if !agent.SideEffecting {
		n.Get("agent").Errorf("%q is not side_effecting, so no call to it needs approval", agent.Alias)
	}
	facts := approval.Facts{Input: l.message(n), Identity: sender(n.Get("identity")).Identity()}
	if agent.Protocol.TakesArguments {
		facts.Input = approval.OnlyArguments(agent, facts.Input)
	}
	facts.Total = totalWith(n.Get("earlier_total"), agent, facts.Input)
	decision, approvers := n.Get("decision"), n.Get("approvers")
	want, wantAsked := decision.OneOf(decisions...), agent.Approval.Approvers(approvers)
	switch {
	case !decision.Exists() && !approvers.Exists():
		n.Errorf("approval needs approvers or a decision")
	case approvers.Exists() && (want == "approve" || want == "reject"):
		approvers.Errorf("nobody is asked if the decision is %s", want)
	}
	return func(context.Context) (string, error) {
		ruling := approval.Decide(agent.Approval, facts)
		got := decisions[ruling.Decision]
		if got == want && (wantAsked == nil || slices.Equal(ruling.Approvers, wantAsked)) {
			return "", nil
		}
		mismatch := fmt.Sprintf("the policy would %s, not %s", course(got, ruling.Approvers), course(want, wantAsked))
		if ruling.Tier != "" && ruling.Decision != approval.Approve && ruling.Decision != approval.Reject {
			mismatch += "; " + ruling.Tier
		}
		if facts.Total != "" {
			mismatch += "; the total is " + facts.Total
		}
		return mismatch, nil
	}
}

// totalWith returns the total with a call, or "" if the agent's policy keeps none.
func totalWith(earlier *document.Node, agent *config.Agent, input *sluicev1.Message) string {
	if agent.Approval.Total == nil {
		if earlier.Exists() && agent.Alias != "" {
			earlier.Errorf("the approval of %q has no total", agent.Alias)
		}
		return ""
	}
	amount, _ := approval.Amount(agent.Approval.Total, input)
	total, ok := approval.Add(cmp.Or(string(earlier.JSON()), "0"), amount)
	if !ok {
		earlier.Errorf("earlier_total must be a number that is not negative")
	}
	return total
}

// course words a decision.
func course(decision string, approvers []string) string {
	people := cmp.Or(strings.Join(approvers, ", then "), "a person")
	switch decision {
	case "ask":
		return "ask " + people
	case "reviewer":
		return "ask the reviewer before " + people
	}
	return decision
}

// review checks who reviews an answer that draws on some agents.
func (l loader) review(n *document.Node) func(context.Context) (string, error) {
	progress := &meshv1.Progress{Program: n.Get("program").Text("")}
	document.Ref(n.Get("program"), l.project.Programs, "program %q in [agentic]")
	for _, item := range n.Get("agents").Items() {
		if agent := l.agent(item); agent != nil {
			progress.Done = append(progress.Done, &meshv1.Call{Alias: agent.Alias})
		}
	}
	var want string
	if role := n.Get("role").Required(); role.Value() != false {
		want = role.Text("")
	}
	return func(context.Context) (string, error) {
		var got string
		if review := l.project.ReviewOf(&meshv1.Envelope{Progress: progress}, false); review != nil {
			got = review.Role
		}
		if got == want {
			return "", nil
		}
		return fmt.Sprintf("the answer is reviewed by %s, not %s", cmp.Or(got, "nobody"), cmp.Or(want, "nobody")), nil
	}
}
