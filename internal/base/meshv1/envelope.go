package meshv1

import (
	"slices"
	"strconv"

	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

// TaskCalls returns all of the task's calls, oldest first: the finished steps' and the current one's.
func (e *Envelope) TaskCalls() []*Call { return slices.Concat(e.GetProgress().GetDone(), e.GetCalls()) }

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
