package caller

import (
	"slices"
	"strconv"

	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/base/say"
	"github.com/sluice/sluice/internal/child/offered"
	"github.com/sluice/sluice/internal/project/config"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

// A recap tells an agent that begins again what has come of the calls that it made before.
//
// Up to its last side effect the agent also reads what it read then, so that it comes to the same calls:
// an order that is already refunded would lead it elsewhere.
type recap struct {
	project *config.Project
	// effects are the side effects that any agent has asked for in the task.
	effects []*meshv1.Call
	// earlier has this agent's calls, up to its last side effect. Those that it has asked for again are in given.
	earlier []*meshv1.Call
	given   map[*meshv1.Call]bool
	// passed is the place in earlier of the latest side effect that was given. Reads before it are out of date.
	passed int
	// changed is closed and replaced when a side effect is given.
	changed chan struct{}
	// reminded has the keys of the requests that were answered with a reminder.
	reminded map[string]bool
	// calls counts the agent's calls.
	calls int
}

// newRecap takes all of the task's calls, and those that this agent has made.
func newRecap(project *config.Project, task, made []*meshv1.Call) *recap {
	p := &recap{
		given: map[*meshv1.Call]bool{}, reminded: map[string]bool{}, changed: make(chan struct{}), calls: len(made),
		project: project,
	}
	for _, call := range task {
		agent := project.Agents[call.GetAlias()]
		acts := call.GetApproval() != nil || agent == nil || !agent.ReadOnly
		if acts && call.GetParent() != "" && call.GetResult() != nil {
			p.effects = append(p.effects, call)
		}
	}
	for i, call := range made {
		if slices.Contains(p.effects, call) {
			p.earlier = made[:i+1]
		}
	}
	return p
}

// recall returns what has come of an equal call, if that still holds. Otherwise, if the agent has yet to ask for
// an earlier result of the same tool, it returns a channel that is closed when that may have changed.
func (p *recap) recall(tool *config.Tool, key string, language *say.Language) (*meshv1.ToolAnswer, <-chan struct{}) {
	for i, call := range p.earlier {
		acts := slices.Contains(p.effects, call)
		if call.GetRequestKey() != key || p.given[call] || !acts && i < p.passed {
			continue
		}
		p.given[call] = true
		if acts {
			p.passed = max(p.passed, i)
			close(p.changed)
			p.changed = make(chan struct{})
		}
		return told(p.project, call, language), nil
	}
	for _, call := range slices.Backward(p.effects) {
		if call.GetRequestKey() == key && stands(call) {
			answer := told(p.project, call, language)
			answer.Notes = append(answer.Notes, language.Say("tool.same", "argument", offered.RepeatArgument))
			return answer, nil
		}
	}
	if len(p.unclaimed(tool)) > 0 && !p.reminded[key] {
		return nil, p.changed
	}
	return nil, nil
}

// unclaimed returns a tool's side effects whose results the agent has not asked for in this run.
func (p *recap) unclaimed(tool *config.Tool) []*meshv1.Call {
	return slices.DeleteFunc(slices.Clone(p.earlier), func(call *meshv1.Call) bool {
		return call.GetAlias() != tool.Agent.Alias || p.given[call] || !stands(call) ||
			!slices.Contains(p.effects, call)
	})
}

// owes reports whether the agent has not asked for the result of its last side effect.
func (p *recap) owes() bool { return len(p.earlier) > 0 && !p.given[p.earlier[len(p.earlier)-1]] }

// remind answers a request that may be an earlier one in other words, since a model seldom writes the same twice.
func (p *recap) remind(tool *config.Tool, key string, language *say.Language) *meshv1.ToolAnswer {
	p.reminded[key] = true
	answer := &meshv1.ToolAnswer{
		Outcome: sluicev1.ToolOutcome_TOOL_OUTCOME_ERROR,
		Parts:   []*sluicev1.Part{sluicev1.TextPart(language.Say("tool.differs"))},
	}
	for _, call := range p.unclaimed(tool) {
		answer.Parts = append(answer.Parts, sluicev1.TextPart(offered.Arguments(p.project, call, language)))
		answer.Parts = append(answer.Parts, told(p.project, call, language).GetParts()...)
	}
	return answer
}

// mayRepeat reports whether a new call of the tool could be one that was sent, in other words.
func (p *recap) mayRepeat(tool *config.Tool) bool {
	return slices.ContainsFunc(p.unclaimed(tool), wasSent)
}

// nextID returns the id of a new side effect, when so many others wait for the run's end. It is the same if the
// task is run again after a restore, and with it the message id by which a tool can tell a repeat.
func (p *recap) nextID(parent *meshv1.Call, waiting int) string {
	for _, call := range p.effects {
		if call.GetParent() == parent.GetId() {
			waiting++
		}
	}
	return parent.GetId() + "." + strconv.Itoa(waiting+1)
}

// stands reports whether an equal request gets this call's result. One that failed unsent may be tried again.
func stands(call *meshv1.Call) bool {
	return wasSent(call) || call.Declined() || call.GetResult().GetKind() == meshv1.Result_KIND_COMPLETED
}

func wasSent(call *meshv1.Call) bool {
	return call.GetRetries() > 0 ||
		call.GetClaim() != nil && call.GetClaim().GetOutcome() != meshv1.Claim_OUTCOME_NOT_RUN
}
