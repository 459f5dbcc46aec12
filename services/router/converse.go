package router

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/model"
	"github.com/sluice/sluice/internal/model/provider"
	"github.com/sluice/sluice/internal/project/config"
	"github.com/sluice/sluice/internal/runner"
	"github.com/sluice/sluice/internal/turn"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

// preambleBytes is more than a model usually writes before it calls a tool. Nothing tells such text from
// an answer until the call comes, so that much is held. Longer text streams, and is withdrawn at a call.
const preambleBytes = 300

// converse takes a step of the tools style.
func (t *turnState) converse(ctx context.Context, w *runner.Work, client *model.Client, box toolbox) (move, error) {
	var nudge string
	request := t.trimmed(func(v view) model.Request {
		req := t.transcript(box, v)
		req.Say(provider.User, nudge)
		return req
	})
	for retries := 0; ; retries++ {
		reply, err := client.Fit(ctx, request, draftOf(ctx, w, box))
		switch {
		case err != nil:
			return move{}, err
		case len(reply.ToolCalls) > 0:
			return t.takeCalls(ctx, box, reply)
		case reply.Streamed:
			t.progress.Controller.Steps++
			return answer(), nil
		case strings.TrimSpace(reply.Text) != "":
			return t.carryOut(&decision{Action: actionFinal, Text: reply.Text}), nil
		case retries == t.program().StructuredOutputRetries:
			return move{}, invalidAnswer(errors.New("it has neither text nor a tool call"))
		}
		nudge = "Your last message was empty. Go on, or answer the user."
	}
}

// draftOf returns where the model's text goes as it is written, or nil if it has to be whole first.
func draftOf(ctx context.Context, w *runner.Work, box toolbox) *model.Output {
	if !w.Streams() || box.review {
		return nil
	}
	hold := w.Hold()
	if len(box.tools)+len(box.down) > 0 {
		hold = max(hold, preambleBytes)
	}
	return &model.Output{Hold: hold, Write: func(text string) error {
		turn.MarkTentative(w.Env)
		draft, err := w.StartDraft()
		if err != nil {
			return err
		}
		return draft.Write(ctx, sluicev1.TextPart(text))
	}}
}

// takeCalls records a step and plans its calls. The model is told of each that is refused, and the others run.
func (t *turnState) takeCalls(ctx context.Context, box toolbox, reply model.Answer) (move, error) {
	if text := box.textForReview(reply); text != "" {
		return t.carryOut(&decision{Action: actionReview, Text: text}), nil
	}
	if box.room == 0 {
		state := t.progress.GetController()
		if int(state.GetOverruns()) >= t.program().StructuredOutputRetries {
			return move{}, invalidAnswer(errors.New("it goes on calling tools when none is left"))
		}
		state.Overruns++
	}
	d := &decision{Action: actionCall}
	step := &meshv1.Step{Text: reply.Text, Opaque: reply.Opaque}
	t.remark(meshv1.Remark_KIND_STEP)
	t.progress.Remarks[len(t.progress.GetRemarks())-1].Step = step
	left := callsPerStep(box.room)
	for _, asked := range reply.ToolCalls {
		kept := t.keep(asked)
		step.Calls = append(step.Calls, kept)
		call, err := t.hold(box, asked, left)
		if err != nil {
			kept.Refused, kept.Reply = true, "It did not run: "+explain(err)
			continue
		}
		left--
		if !t.remembers(call) {
			kept.CallId = t.progress.CallID(len(d.calls))
			d.calls = append(d.calls, call)
			continue
		}
		admitted, err := t.remember(ctx, call)
		if err != nil {
			return move{}, err
		}
		kept.Refused, kept.Reply = !admitted, rememberReplies[admitted]
	}
	// The model may have written its whole answer before a call, so that text must not get round a review.
	if !reply.Streamed && t.project.ReviewOf(t.env, false) == nil {
		d.Emission = reply.Text
	}
	revision := t.progress.GetRevision()
	m := t.carryOut(d)
	if t.env.GetEmission() != nil {
		turn.MarkTentative(t.env)
	}
	// No better answer has been written yet.
	t.progress.Revision = revision
	return m, nil
}

var rememberReplies = map[bool]string{
	true:  "It will be kept.",
	false: "It was turned down as too long, an identifier or an instruction. Tell the user that it is not kept.",
}

// textForReview returns the answer that the model wants staff to see, if that is all it asks for.
func (box toolbox) textForReview(reply model.Answer) string {
	if call := reply.ToolCalls[0]; box.review && len(reply.ToolCalls) == 1 && call.Name == config.ReviewTool {
		return strings.ToValidUTF8(strings.TrimSpace(gjson.Get(call.Arguments, "text").Str), "\uFFFD")
	}
	return ""
}

// keep returns a call as it goes back to the model. Servers refuse a history in which an id is missing
// or repeated, or in which arguments are no object.
func (t *turnState) keep(asked provider.ToolCall) *meshv1.ToolCall {
	var ids []string
	for _, remark := range t.progress.GetRemarks() {
		for _, earlier := range remark.GetStep().GetCalls() {
			ids = append(ids, earlier.GetId())
		}
	}
	valid := func(text string) string { return strings.ToValidUTF8(text, "\uFFFD") }
	kept := &meshv1.ToolCall{Id: valid(asked.ID), Name: config.ToolName(asked.Name), Arguments: valid(asked.Arguments)}
	for n := len(ids) + 1; kept.GetId() == "" || slices.Contains(ids, kept.GetId()); n++ {
		kept.Id = fmt.Sprintf("call%05d", n)
	}
	if !gjson.Valid(asked.Arguments) || !gjson.Parse(asked.Arguments).IsObject() {
		kept.Arguments = "{}"
	}
	return kept
}

// hold holds a model's call to the toolbox. An error tells the model what to mend.
func (t *turnState) hold(box toolbox, asked provider.ToolCall, left int) (*meshv1.Call, error) {
	named := func(alias string) bool { return config.ToolName(alias) == config.ToolName(asked.Name) }
	at := slices.IndexFunc(box.tools, func(tool offeredTool) bool { return named(tool.Agent.Alias) })
	var proposed proposedCall
	arguments := strings.TrimSpace(asked.Arguments)
	switch {
	case box.review && asked.Name == config.ReviewTool:
		// Whatever the model answers next, it has said that staff should see it.
		t.progress.ReviewAnswer = true
		return nil, errors.New("call it alone, with your whole answer as its text")
	case box.room == 0:
		return nil, errors.New("you have no tool calls left, so answer the user now")
	case slices.ContainsFunc(box.down, named):
		return nil, errors.New("the tool is unavailable at the moment")
	case at < 0:
		return nil, errors.New("there is no tool of that name")
	case left == 0:
		return nil, fmt.Errorf("this step may make only %d call(s)", callsPerStep(box.room))
	case arguments != "" && json.Unmarshal([]byte(arguments), &proposed.Arguments) != nil:
		return nil, errors.New("its arguments are not one JSON object")
	}
	proposed.Text = strings.ToValidUTF8(gjson.Get(asked.Arguments, "text").Str, "\uFFFD")
	return t.callOf(box.tools[at], proposed)
}
