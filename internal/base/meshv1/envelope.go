package meshv1

import (
	"slices"
	"strconv"

	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

// TaskCalls returns all of the task's calls, oldest first: the finished steps' and the current one's.
// Those that an agent has made stand before the call to that agent.
func (e *Envelope) TaskCalls() (all []*Call) {
	for _, calls := range [][]*Call{e.GetProgress().GetDone(), e.GetCalls()} {
		for _, call := range calls {
			all = append(all, call.GetMade()...)
			all = append(all, call)
		}
	}
	return all
}

// Suspends reports whether the step has a call that the agent of this one has asked for, and waits on.
func (e *Envelope) Suspends(call *Call) bool {
	return slices.ContainsFunc(e.GetCalls(), func(c *Call) bool {
		return c.GetParent() != "" && c.GetParent() == call.GetId()
	})
}

// ParentOf returns the step's call whose agent has asked for this one, or nil.
func (e *Envelope) ParentOf(call *Call) *Call {
	for _, c := range e.GetCalls() {
		if call.GetParent() != "" && c.GetId() == call.GetParent() {
			return c
		}
	}
	return nil
}

// Identity returns what a project reads as identity.user, identity.tenant and identity.roles.
func (e *Envelope) Identity() map[string]any {
	return map[string]any{"user": e.GetUser(), "tenant": e.GetTenant(), "roles": append([]string{}, e.GetRoles()...)}
}

// CallID returns the id of the next step's call with this index.
func (p *Progress) CallID(index int) string { return "call-" + strconv.Itoa(len(p.GetDone())+index+1) }

// Evidence returns the children's results, for judge rules that compare an answer with them.
func (e *Envelope) Evidence() (parts []*sluicev1.Part) {
	for _, call := range e.TaskCalls() {
		if !call.Declined() {
			parts = append(parts, call.GetResult().GetParts()...)
		}
	}
	return parts
}
