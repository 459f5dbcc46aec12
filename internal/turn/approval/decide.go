// Package approval applies an agent's approval policy: who is asked about a call, how their agreements add
// up, and what counts towards a user's total. It does no I/O, so hitl and `sluice test` decide alike.
package approval

import (
	"encoding/json"
	"slices"
	"strconv"

	"github.com/sluice/sluice/internal/base/plainjson"
	"github.com/sluice/sluice/internal/project/config"
	"github.com/sluice/sluice/internal/project/rules"
	"github.com/sluice/sluice/internal/turn/pause"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

// Facts are what a policy knows of a call.
type Facts struct {
	// Input has its text and data inline.
	Input    *sluicev1.Message
	Identity map[string]any
	// Total is the user's total with this call, if the policy keeps one.
	Total string
}

// Decision is what a policy makes of a call.
type Decision int

// The decisions.
const (
	// Ask leaves it to the approvers.
	Ask Decision = iota
	// Review leaves it to the reviewer, and to the approvers if that does not decide.
	Review
	Approve
	Reject
)

// A Ruling is a decision, with who is asked if it comes to people.
type Ruling struct {
	Decision  Decision
	Approvers []string
	// Tier says why it is these approvers. It is empty for a policy without tiers.
	Tier string
}

// Decide applies a policy. What it cannot evaluate counts against the call.
func Decide(policy config.Approval, facts Facts) Ruling {
	readable := true
	if policy.Total != nil {
		_, readable = Amount(policy.Total, facts.Input)
	}
	if !readable {
		facts.Total = ""
	}
	data := facts.with(pause.Show(facts.Input).Input)
	choice := chooseTier(policy, data)
	ruling := choice.Ruling
	staff := slices.ContainsFunc(ruling.Approvers, func(a string) bool { return a != config.User })
	mayApprove := !policy.AutoApprove.IsZero() && (!staff || choice.lowest(policy))
	switch {
	case forbids(policy, facts, data):
		ruling.Decision = Reject
	case choice.doubt, !readable:
	case mayApprove && policy.AutoApprove.Weigh(data) == rules.True:
		ruling.Decision = Approve
	case policy.Reviewer != "" && (!staff || choice.tier == nil):
		ruling.Decision = Review
	}
	return ruling
}

// with returns the facts as conditions read them.
func (f Facts) with(input json.RawMessage) []byte {
	fields := map[string]any{"input": input, "identity": f.Identity}
	if f.Total != "" {
		fields["total"] = json.Number(f.Total)
	}
	return plainjson.Of(fields)
}

// forbids tries auto_reject_when on each data part too, since a child may act on any one.
func forbids(policy config.Approval, facts Facts, data []byte) bool {
	when := policy.AutoReject
	if when.IsZero() {
		return false
	}
	return when.Holds(data) || !policy.Plain() && when.Weigh(data) >= rules.Unknown ||
		slices.ContainsFunc(facts.Input.GetParts(), func(p *sluicev1.Part) bool {
			return p.IsData() && when.Holds(facts.with(p.GetData()))
		})
}

// A choice is where a policy's tiers put a call.
type choice struct {
	Ruling
	// tier is the first that holds, or nil.
	tier *config.Tier
	// exceeded says that the call is above the upper limit of a tier that it has passed.
	exceeded bool
	// In doubt, the ruling has the approvers of every tier that may be meant.
	doubt bool
}

// lowest reports whether the call is on the policy's lowest rung, of which auto_approve_when takes a part: it is
// above no limit, and its tier at most gives a limit of its own to what auto_approve_when limits.
func (c choice) lowest(policy config.Approval) bool {
	if c.exceeded || c.tier == nil {
		return !c.exceeded
	}
	automatic, _ := policy.AutoApprove.Caps()
	if policy.Total != nil {
		amounts := []string{"total", "input." + policy.Total.Of.String()}
		if slices.Contains(automatic, amounts[0]) || slices.Contains(automatic, amounts[1]) {
			automatic = append(automatic, amounts...)
		}
	}
	capped, only := c.tier.When.Caps()
	return only && !slices.ContainsFunc(capped, func(path string) bool { return !slices.Contains(automatic, path) })
}

func chooseTier(policy config.Approval, data []byte) choice {
	c := choice{Ruling: Ruling{Approvers: []string{policy.Approver()}}}
	if len(policy.Tiers) > 0 {
		c.Tier = "no tier"
	}
	var possible []config.Tier
	for i, tier := range policy.Tiers {
		truth := tier.When.Weigh(data)
		if truth == rules.True {
			c.tier, c.Ruling = &tier, Ruling{Approvers: tier.Approvers, Tier: "tier " + strconv.Itoa(i+1)}
			break
		}
		if truth == rules.Unknown {
			possible = append(possible, tier)
		}
		c.exceeded = c.exceeded || truth == rules.Exceeded
	}
	// A call that is too large for every tier must not get by with less than a smaller one needs.
	if c.tier == nil && c.exceeded && !policy.ApproverStated {
		possible = policy.Tiers
	}
	if len(possible) == 0 {
		return c
	}
	var all []string
	for _, tier := range possible {
		all = join(all, tier.Approvers)
	}
	c.Ruling, c.doubt = Ruling{Approvers: join(all, c.Approvers), Tier: "tier in doubt"}, true
	return c
}

// join returns the fewest approvers that satisfy both lists: the longer, and what it lacks of the other.
// A user who is added comes first, so that staff are not troubled for nothing.
func join(longer, other []string) []string {
	if len(other) > len(longer) {
		longer, other = other, longer
	}
	all, unused := slices.Clone(longer), slices.Clone(longer)
	for _, approver := range other {
		switch i := slices.Index(unused, approver); {
		case i >= 0:
			unused = slices.Delete(unused, i, i+1)
		case approver == config.User:
			all = slices.Insert(all, 0, approver)
		default:
			all = append(all, approver)
		}
	}
	return all
}
