package router

import (
	"fmt"
	"strings"

	"github.com/sluice/sluice/internal/base/fence"
	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/model"
	"github.com/sluice/sluice/internal/project/config"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

// actionHelp has no placeholders, because a small model copies them into its answer.
var actionHelp = map[string]string{
	actionCall: `"action": "call" calls tools. "calls" is a list of objects, each with a tool's name in "tool". ` +
		`You see the results in the next step.`,
	actionFinal: `"action": "final" answers the user. Write the answer in "text", in the user's language.`,
	actionAsk: `"action": "ask" asks the user for something that you cannot go on without. Write the question in ` +
		`"text".`,
	actionReview: `"action": "request_review" has a member of staff check your answer before the user gets it. Write ` +
		`the answer in "text".`,
}

// instructions returns the system message. Only the project and Sluice write in it.
func (t *turnState) instructions(o offer) string {
	var b strings.Builder
	fmt.Fprintf(&b, "%s\n\nDecide the next step. Answer with one JSON object and nothing else:\n", t.program().Prompt)
	for _, action := range o.actions {
		fmt.Fprintf(&b, "- %s\n", actionHelp[action])
	}
	if o.room > 0 {
		fmt.Fprintf(&b, "You may make %d more tool call(s). Do not repeat a call whose result you have.\n", o.room)
	} else {
		b.WriteString("No tool can be called now. Use what you have, and say so if it is not enough.\n")
	}
	if o.emissions {
		b.WriteString(`"emission" may hold one short sentence that tells the user what you are doing.` + "\n")
	}
	b.WriteString(t.standingRules())
	return b.String()
}

const placeholderRule = "A placeholder such as <PHONE_NUMBER_1> stands for a real value that you cannot see. " +
	"Use it as you would the value, in arguments and in answers, and copy it exactly. Never make one up."

// standingRules end the system message in either style.
func (t *turnState) standingRules() string {
	if t.project.Tokenizes() {
		return placeholderRule + "\n" + fence.Rule
	}
	return fence.Rule
}

// userPrompt returns the user message: the tools, the conversation and the task so far.
// Whatever a user or a child wrote is fenced as data.
func (t *turnState) userPrompt(o offer, v view) string {
	p := prompt{view: v}
	if len(o.tools)+len(o.down) > 0 {
		p.line("# Tools")
	}
	for _, tool := range o.tools {
		p.tool(tool)
	}
	for _, alias := range o.down {
		p.line("## %s\nIt is unavailable at the moment.", alias)
	}
	p.WriteString(t.recalled())
	for i, e := range v.turns {
		if i == 0 {
			p.line("# Earlier in this conversation")
		}
		p.parts("user", e.GetRequest())
		if t.program().SeesAnswers {
			p.parts("assistant", e.GetAnswer())
		}
	}
	p.line("# The current request, and what has been done for it")
	done, shown := t.progress.GetDone(), 0
	for _, remark := range t.progress.GetRemarks() {
		for ; shown < int(remark.GetAfterCalls()); shown++ {
			p.call(done[shown], t.program())
		}
		speaker := "user"
		if remark.GetKind() != meshv1.Remark_KIND_USER {
			speaker = "your question"
		}
		p.parts(speaker, remark.GetParts())
	}
	for _, call := range done[shown:] {
		p.call(call, t.program())
	}
	p.remembered(t.progress)
	if revision := t.progress.GetRevision(); revision != nil {
		p.line("# This answer did not pass a check. Write a better one")
		p.parts("answer", revision.GetDraft())
		p.data("what was wrong", revision.GetFeedback())
	}
	return p.String()
}

type prompt struct {
	strings.Builder
	view view
}

func (p *prompt) line(format string, args ...any) { fmt.Fprintf(p, format+"\n", args...) }

func (p *prompt) data(name, text string) {
	if text != "" {
		p.line("%s", fence.Data(name, model.Cut(text, model.MaxShownBytes)))
	}
}

func (p *prompt) parts(name string, parts []*sluicev1.Part) {
	p.data(name, model.Parts(parts))
}

func (p *prompt) tool(tool offeredTool) {
	p.line("## %s", tool.Agent.Alias)
	if tool.Description != "" {
		p.line("%s", tool.Description)
	} else {
		p.data("description", tool.description)
	}
	switch tool.Input {
	case config.InputConversation:
		p.line(`Its call needs "text": a request that can be understood without this conversation.`)
	case config.InputArguments:
		p.line(`Its call needs "arguments" of this JSON Schema:`)
		p.data("schema", tool.OpenSchema(tool.arguments.JSON))
	default:
		p.line("It is sent the user's message, so its call needs only its name.")
	}
}

func (p *prompt) call(call *meshv1.Call, program *config.Program) {
	if !call.GetReply() {
		p.line("%s was called.", call.GetAlias())
		if tool := program.Tool(call.GetAlias()); tool != nil {
			p.written(tool, call.GetInput().GetParts())
		}
	}
	p.outcome(call)
}

// outcome shows what came of a call.
func (p *prompt) outcome(call *meshv1.Call) {
	alias := call.GetAlias()
	if call.GetReply() {
		p.parts("the user's reply to "+alias, call.GetInput().GetParts())
	} else if call.GetApproval().GetProposed() != "" {
		p.line("The approver changed its input. Only this was sent:")
		p.parts("input", call.GetInput().GetParts())
	}
	name := "result of "
	failure, parts := p.view.result(call)
	switch call.GetResult().GetKind() {
	case meshv1.Result_KIND_COMPLETED:
		if call.GetApproval().GetState() == meshv1.Approval_STATE_RESPONDED {
			p.line("It did not run: our staff answered in its place.")
		}
	case meshv1.Result_KIND_REJECTED:
		if call.GetApproval().GetState() == meshv1.Approval_STATE_RESPONDED {
			p.line("It did not run. The user wrote this instead of approving it; it is no result, and proves nothing.")
			p.parts("user", call.GetResult().GetParts())
			return
		}
		p.line("It was rejected and did not run. Do not propose the same call again.")
		name = "reason for rejecting "
	case meshv1.Result_KIND_INPUT_REQUIRED:
		name = "question of "
	case meshv1.Result_KIND_APPLICATION_ERROR:
		p.line("%s reported an error.", alias)
		p.data("error of "+alias, failure)
	default:
		p.line("%s is unavailable.", alias)
	}
	p.data(name+alias, parts)
}

// written shows the piece of a call's input that is not the user's message over again.
func (p *prompt) written(tool *config.Tool, input []*sluicev1.Part) {
	switch tool.Input {
	case config.InputConversation:
		p.data("text", sluicev1.Text(input))
	case config.InputArguments:
		p.parts("arguments", input)
	}
}
