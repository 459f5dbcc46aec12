package staff

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"net/http"
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/api/staffapi"
	"github.com/sluice/sluice/internal/base/plainjson"
	"github.com/sluice/sluice/internal/turn/pause"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

// A choice is an action other than approving, with a form of its own.
type choice struct {
	Action, Label, Effect string
	// TextLabel and DataLabel name the form's fields; an empty one leaves its field out.
	TextLabel, DataLabel string
	Required             bool
	// Chosen, Text and Data bring back a form that was refused.
	Chosen     bool
	Text, Data string
}

var choices = map[string][]choice{
	"approval": {
		{Action: pause.Reject, Label: "Reject", Effect: "Nothing runs.", TextLabel: "Reason (optional)"},
		{
			Action: pause.Respond, Label: "Answer in the tool’s place",
			Effect: "Nothing runs, and your text counts as the tool’s result.", TextLabel: "Result", Required: true,
		},
	},
	"review": {
		{
			Action: pause.RequestInput, Label: "Ask the user", Effect: "The answer that follows is reviewed again.",
			TextLabel: "Question", Required: true,
		},
		{
			Action: pause.Reject, Label: "Reject", Effect: "The draft is dropped, with its data and files.",
			TextLabel: "What the user is told instead",
		},
	},
	"unknown_outcome": {
		{
			Action: pause.Done, Label: "It went through", Effect: "The task goes on with this result.",
			TextLabel: "Result", DataLabel: "Data, as a JSON object (optional)",
		},
		{
			Action: pause.Retry, Label: "Send it again",
			Effect: "Only if you know that it did not go through: otherwise it happens twice.",
		},
		{Action: pause.Fail, Label: "Give up", Effect: "It is not sent again, and counts as failed."},
	},
}

// A caseForm is the page of one pause.
type caseForm struct {
	staffapi.Case
	// DecisionID makes a form that is sent twice one decision.
	DecisionID string
	// Original is the draft's text or the call's arguments, and Edited what the field holds.
	Original, Edited string
	Approvable       bool
	// Rest is what goes out beside the field's content.
	Rest    staffapi.Parts
	Choices []choice
}

// pausePage shows a pause. With a problem, it keeps what was typed.
func (s *Server) pausePage(v *visit, problem *refusalError) error {
	c, err := s.show(v.Request, v.who)
	if err != nil {
		return err
	}
	form := caseForm{
		Case: c, DecisionID: rand.Text(), Original: pretty(c.Input),
		Approvable: c.Editable || slices.Contains(c.Allowed, pause.Approve),
	}
	if c.Kind == "review" && c.Editable {
		form.Original = sluicev1.Text(c.Draft)
		form.Rest = slices.DeleteFunc(slices.Clone(c.Draft), (*sluicev1.Part).IsText)
	}
	form.Edited = form.Original
	if v.PostForm.Has("edited") {
		form.Edited = v.typed("edited")
	}
	for _, ch := range choices[c.Kind] {
		ch.Chosen = ch.Action == v.PostFormValue("action")
		if ch.Chosen {
			ch.Text, ch.Data = v.typed("text"), v.typed("data")
		}
		if slices.Contains(c.Allowed, ch.Action) {
			form.Choices = append(form.Choices, ch)
		}
	}
	s.render(v, "pause", v.title(c.Pause), form, problem)
	return nil
}

func (s speaker) title(p staffapi.Pause) string {
	switch {
	case p.Kind == "review":
		return s.say("title.review")
	case p.Kind == "unknown_outcome":
		return s.say("title.unknown_outcome", "tool", p.Tool)
	case p.Repeat:
		return s.say("title.repeat", "tool", p.Tool)
	}
	return s.say("title.approval", "tool", p.Tool)
}

// typed returns a field without the carriage returns that a browser adds.
func (v *visit) typed(name string) string {
	return strings.ReplaceAll(v.PostFormValue(name), "\r\n", "\n")
}

func (s *Server) submitDecision(v *visit) error {
	d, err := v.decision()
	if err == nil {
		_, err = s.decide(v.Request, v.who, d)
	}
	if err != nil {
		return s.pausePage(v, s.explain(v.Request, err))
	}
	return v.redirect(pausePath(v.PathValue("id")))
}

// decision reads the form. Approving and editing share one button, so that nobody can
// change the field and then approve the original by mistake.
func (v *visit) decision() (d staffapi.Decision, err error) {
	d = staffapi.Decision{
		DecisionID: v.PostFormValue("decisionId"), Action: v.PostFormValue("action"), Text: v.typed("text"),
	}
	if data := strings.TrimSpace(v.typed("data")); data != "" {
		d.Arguments = json.RawMessage(data)
	}
	switch original, edited := v.typed("original"), v.typed("edited"); {
	case original == edited:
	case v.PostFormValue("kind") == "review":
		d.Action, d.Text = pause.Edit, edited
	default:
		d.Arguments, err = changes([]byte(original), []byte(edited))
		if d.Arguments != nil {
			d.Action = pause.Edit
		}
	}
	return d, err
}

// changes returns the arguments that differ, or nil. An edit is merged over the stored
// arguments, so one that was deleted from the field would still be sent.
func changes(original, edited []byte) (json.RawMessage, error) {
	var before, after map[string]json.RawMessage
	if json.Unmarshal(original, &before) != nil || json.Unmarshal(edited, &after) != nil || pause.Ambiguous(edited) {
		return nil, refuse(http.StatusBadRequest, "The arguments must be a JSON object, with no key twice.")
	}
	for name, was := range before {
		now, kept := after[name]
		if !kept {
			return nil, refuse(http.StatusBadRequest,
				"An edit cannot remove the argument %q. Change its value, or reject the call.", name)
		}
		if bytes.Equal(plainjson.Of(was), plainjson.Of(now)) {
			delete(after, name)
		}
	}
	if len(after) == 0 {
		return nil, nil
	}
	return plainjson.Of(after), nil
}
