package router

import (
	"cmp"
	"slices"

	"github.com/sluice/sluice/internal/base/fault"
	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/project/config"
	"github.com/sluice/sluice/internal/project/contracts"
	"github.com/sluice/sluice/internal/project/replay"
	"github.com/sluice/sluice/internal/project/rules"
	"github.com/sluice/sluice/internal/turn"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

// A turnState is an envelope at the route stage, with what is needed to decide on it.
type turnState struct {
	env       *meshv1.Envelope
	progress  *meshv1.Progress
	project   *config.Project
	contracts contracts.Set
	// request and history are the envelope's, with text and data inline.
	request *sluicev1.Message
	history []*meshv1.Exchange
	// unread counts the last finished calls, whose results the model has not seen yet.
	unread int
}

// A move is what happens next. The zero move makes the envelope's calls.
type move struct {
	// consult asks the controller's model.
	consult bool
	// replay runs the workflow.
	replay  bool
	outcome *meshv1.Outcome
}

func newTurnState(env *meshv1.Envelope, project *config.Project, known contracts.Set) *turnState {
	if env.GetProgress() == nil {
		env.Progress = new(meshv1.Progress)
	}
	request := &sluicev1.Message{Parts: env.GetRequest().GetParts(), Metadata: env.GetRequest().GetMetadata()}
	return &turnState{env: env, progress: env.GetProgress(), project: project, contracts: known, request: request}
}

// advance takes the turn as far as it goes without I/O.
func (t *turnState) advance(why turn.Reason) (move, error) {
	t.env.Emission = nil
	if t.inWorkflow() {
		return t.advanceWorkflow(why)
	}
	switch why {
	case turn.NewRequest:
		return t.start()
	case turn.QuestionAnswered:
		return t.resume()
	case turn.AnswerSentBack:
		return t.revise()
	case turn.AnswerHeld:
		return t.deliver(), nil
	case turn.CallsHeld:
		return move{}, nil
	case turn.BuiltInFinished:
		return move{consult: true}, nil
	}
	calls := t.env.GetCalls()
	turn.FinishCalls(t.env)
	t.unread = len(calls)
	if t.progress.GetTool() != "" {
		return t.endWithTool(calls[0]), nil
	}
	if t.progress.GetController() != nil {
		return t.afterTools(calls)
	}
	return t.afterFixedCall(calls[0])
}

func (t *turnState) start() (move, error) {
	match := t.project.Rules.Route(t.input(nil))
	// A controller begins with what a workflow has folded, and a rule has its input by now.
	t.request = cmp.Or(t.folded(), t.request)
	if match == nil {
		t.progress.Program = t.project.Orchestrator.DefaultProgram
		if t.program() == nil {
			return move{}, fault.New(sluicev1.CodeNoRoute, nil)
		}
		t.keepUserMessage()
		return t.takeOver(false), nil
	}
	t.progress.Rule, t.progress.Facts = match.Rule.ID, match.Facts
	if match.Rule.Workflow != "" {
		return t.startWorkflow(match.Rule), nil
	}
	if match.Rule.Program != "" || t.project.Rules.ReadsResults() && len(t.project.Programs) > 0 {
		t.keepUserMessage()
	}
	return t.follow(match), nil
}

// rule returns the rule that the task is following now, if any.
func (t *turnState) rule() *rules.Rule {
	return t.project.Rules.Get(cmp.Or(t.progress.GetResultRule(), t.progress.GetRule()))
}

func (t *turnState) program() *config.Program { return t.project.Programs[t.progress.GetProgram()] }

// input returns what rules and selectors read, after a call if there was one.
func (t *turnState) input(after *meshv1.Call) rules.Input {
	in := rules.Input{Request: t.request, Folded: t.folded(), Contracts: t.contracts, Earlier: t.earlier}
	in.Identity = rules.IdentityOf(t.env)
	if after != nil {
		in.Prev = &meshv1.Result{Parts: labelled(after)}
	}
	return in
}

// earlier returns the user's messages that a rule's $context reaches back to.
func (t *turnState) earlier(rule *rules.Rule) [][]*sluicev1.Part {
	turns := config.DefaultContextTurns
	if p := t.project.Programs[cmp.Or(rule.Program, t.project.Orchestrator.DefaultProgram)]; p != nil {
		turns = p.ContextTurns
	}
	var messages [][]*sluicev1.Part
	for _, e := range last(t.history, turns) {
		messages = append(messages, sendable(e.GetRequest()))
	}
	return messages
}

// plan makes calls the current step. If final, the result of the one call is the answer.
func (t *turnState) plan(final bool, calls ...*meshv1.Call) move {
	for i, call := range calls {
		call.Id = t.progress.CallID(i)
	}
	t.env.Calls, t.env.LastCall = calls, final
	t.progress.ResultPolicy, t.progress.PolicyChanged = t.resultPolicy(), false
	return move{}
}

// again returns a call like the one with an id, as it was before any reply to a question.
func (t *turnState) again(id string) *meshv1.Call {
	done := t.progress.GetDone()
	first := done[slices.IndexFunc(done, func(c *meshv1.Call) bool { return c.GetId() == id })]
	return &meshv1.Call{
		Alias: first.GetAlias(), Input: first.GetInput(), ResponseDataSchema: first.GetResponseDataSchema(),
	}
}

func labelled(call *meshv1.Call) []*sluicev1.Part {
	return contracts.Label(call.GetResult().GetParts(), call.GetResponseDataSchema())
}

func completed(call *meshv1.Call) bool {
	return call.GetResult().GetKind() == meshv1.Result_KIND_COMPLETED
}

func asking(call *meshv1.Call) bool {
	return call.GetResult().GetKind() == meshv1.Result_KIND_INPUT_REQUIRED
}

func rejected(call *meshv1.Call) bool {
	return call.GetResult().GetKind() == meshv1.Result_KIND_REJECTED
}

// answered reports whether the child gave a result, if only an error of its own.
func answered(call *meshv1.Call) bool {
	return completed(call) || call.GetResult().GetKind() == meshv1.Result_KIND_APPLICATION_ERROR
}

func answer(parts ...*sluicev1.Part) move {
	return move{outcome: &meshv1.Outcome{State: sluicev1.State_STATE_COMPLETED, Parts: parts}}
}

// endWith ends the turn as the call ended.
func (t *turnState) endWith(call *meshv1.Call) move {
	if completed(call) {
		return answer(labelled(call)...)
	}
	if rejected(call) {
		return answer(replay.NotApproved(call, t.project.Language(t.env)))
	}
	failure := cmp.Or(call.GetResult().GetFailure(), fault.New(sluicev1.CodeChildFailed, nil).Failure())
	return move{outcome: &meshv1.Outcome{State: sluicev1.State_STATE_FAILED, Failure: failure}}
}

// sendable leaves out the files of which a conversation has kept only the name.
func sendable(parts []*sluicev1.Part) []*sluicev1.Part {
	return slices.DeleteFunc(slices.Clone(parts), func(p *sluicev1.Part) bool { return p.GetContent() == nil })
}

func last[T any](items []T, n int) []T { return items[max(0, len(items)-n):] }
