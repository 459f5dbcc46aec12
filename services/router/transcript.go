package router

import (
	"cmp"
	"strings"

	"github.com/sluice/sluice/internal/base/fence"
	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/model"
	"github.com/sluice/sluice/internal/model/provider"
)

// transcript returns the request of the tools style: the conversation and the task so far, as messages.
// Its beginning stays the same from step to step, so that a server can use its cache.
func (t *turnState) transcript(box toolbox, v view) model.Request {
	req := model.Request{System: t.program().Prompt + "\n\n" + t.standingRules(), Tools: box.definitions()}
	if box.room == 0 && len(t.program().Tools) > 0 {
		req.System += "\nYou have no tool calls left. Answer from what you have, and say so if it is not enough."
	}
	req.NoCalls = box.room == 0 && !box.review && len(req.Tools) > 0
	req.Say(provider.User, t.recalled())
	for _, e := range v.turns {
		req.SayTurn(e, t.program().SeesAnswers)
	}
	done, shown := t.progress.GetDone(), 0
	// A call that no step asked for, such as a rule's, has no tool call to answer.
	asked := map[string]bool{}
	others := func(until int) {
		p := prompt{view: v}
		for ; shown < until; shown++ {
			if !asked[done[shown].GetId()] {
				p.call(done[shown], t.program())
			}
		}
		req.Say(provider.User, p.String())
	}
	for _, remark := range t.progress.GetRemarks() {
		others(int(remark.GetAfterCalls()))
		switch remark.GetKind() {
		case meshv1.Remark_KIND_USER:
			req.Say(provider.User, model.Parts(remark.GetParts()))
		case meshv1.Remark_KIND_STEP:
			req.Messages = append(req.Messages, stepMessages(remark.GetStep(), done[shown:], v)...)
			for _, call := range remark.GetStep().GetCalls() {
				asked[call.GetCallId()] = true
			}
		default:
			req.Say(provider.Assistant, model.Parts(remark.GetParts()))
		}
	}
	others(len(done))
	if revision := t.progress.GetRevision(); revision != nil {
		req.Say(provider.Assistant, model.Parts(revision.GetDraft()))
		req.Say(provider.User, "That answer did not pass a check. Write a better one.\n"+
			fence.Data("what was wrong", revision.GetFeedback()))
	}
	return req
}

// stepMessages returns the model's message and one result for each of its calls. later has the calls
// that finished after the step.
func stepMessages(step *meshv1.Step, later []*meshv1.Call, v view) []provider.Message {
	messages := []provider.Message{{Role: provider.Assistant, Text: step.GetText(), Opaque: step.GetOpaque()}}
	for _, asked := range step.GetCalls() {
		messages[0].ToolCalls = append(messages[0].ToolCalls, provider.ToolCall{
			ID: asked.GetId(), Name: asked.GetName(), Arguments: asked.GetArguments(),
		})
		result := provider.Message{Role: provider.ToolResult, ToolCallID: asked.GetId(), Failed: asked.GetRefused()}
		p := prompt{view: v}
		// A call whose child asked a question is there once more for each reply.
		for _, call := range later {
			if call.GetId() == asked.GetCallId() {
				p.outcome(call)
				result.Failed = !completed(call)
			}
		}
		result.Text = cmp.Or(strings.TrimSpace(p.String()), asked.GetReply(), "It ran, and returned nothing.")
		messages = append(messages, result)
	}
	return messages
}
