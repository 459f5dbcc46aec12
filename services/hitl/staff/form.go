package staff

import (
	"cmp"
	"crypto/rand"
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/api/staffapi"
	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/base/subjects"
	"github.com/sluice/sluice/internal/turn/pause"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
	"github.com/sluice/sluice/services/hitl/desk"
	"github.com/sluice/sluice/services/hitl/staff/internal/fields"
)

// A choice is an action other than approving, with fields of its own.
type choice struct {
	Action string
	// HasText and HasData say which fields it has, and Text and Data what they hold.
	HasText, HasData bool
	Text, Data       string
	Chosen           bool
	// Answers says that its text is the answer which the user reads.
	Answers bool
	// Table has the choice's sentences in the console's words.
	Table string
	Told  *told
}

var choices = map[string][]choice{
	"approval": {{Action: pause.Reject, HasText: true}, {Action: pause.Respond, HasText: true}},
	"review":   {{Action: pause.RequestInput, HasText: true}, {Action: pause.Reject, HasText: true}},
	"unknown_outcome": {
		{Action: pause.Done, HasText: true, HasData: true}, {Action: pause.Retry}, {Action: pause.Fail},
	},
}

// A decisionForm is all that can be decided on a pause. It is one form, so a refusal loses nothing of any part.
type decisionForm struct {
	Approvable, OpenNext bool
	// Arguments is nil unless they can be edited.
	Arguments *fields.Field
	Edit      fields.Edit
	// Rewordable says that Draft can be edited. It was Original.
	Rewordable      bool
	Draft, Original string
	// Rest and Files go out with the draft's text.
	Rest, Files staffapi.Parts
	// Changes are shown before they are sent, and Seen names them. It is empty if there are none.
	Changes []change
	Seen    string
	// Confirming says that the visitor has just asked to see them.
	Confirming   bool
	Choices      []choice
	UserLanguage string
}

// asInTextarea returns a text as a browser holds it.
var asInTextarea = strings.NewReplacer("\r\n", "\n", "\r", "\n", "\x00", "\uFFFD").Replace

// typed returns a field without the carriage returns that a browser adds.
func (v *visit) typed(name string) string { return asInTextarea(v.PostFormValue(name)) }

// formOf returns the form of a pause that waits, with all that was posted in it.
func (v *visit) formOf(c *desk.Case) *decisionForm {
	p, chosen := c.Record.GetPause(), v.PostFormValue("action")
	form := &decisionForm{
		Approvable:   c.Editable || slices.Contains(p.GetAllowed(), pause.Approve),
		OpenNext:     chosen == "" || v.PostForm.Has("next"),
		UserLanguage: v.project.LanguageFor(c.Checkpoint.GetLanguage()).Tag,
	}
	switch call := pause.CallOf(p, c.Checkpoint.GetCalls()); {
	case c.Editable && p.GetKind() == meshv1.Pause_KIND_REVIEW:
		v.readDraft(form, c.Draft)
	case c.Editable:
		form.Arguments = fields.New(c.Input, call.GetApproval().GetSchema(), func(name string) bool {
			return pause.Fixed(name, call.GetAlias(), v.project)
		})
		form.Edit = form.Arguments.Read(v.PostForm)
		if form.Edit.Arguments != nil && form.Edit.Wrong == nil {
			form.Changes, form.Seen = each(form.Edit.Changes, changeOf), subjects.ID(string(form.Edit.Arguments))
		}
	}
	form.Confirming = chosen == pause.Approve && form.Seen != "" && form.Seen != v.PostFormValue("seen")
	kind := meshv1.Word(p.GetKind())
	for _, ch := range choices[kind] {
		if !slices.Contains(p.GetAllowed(), ch.Action) {
			continue
		}
		ch.Table, ch.Text, ch.Data = kind+"_"+ch.Action, v.typed(ch.Action+".text"), v.typed(ch.Action+".data")
		ch.Chosen = ch.Action == chosen || ch.Text+ch.Data != ""
		ch.Answers = c.Checkpoint.GetLastCall() && (ch.Action == pause.Respond || ch.Action == pause.Done)
		if ch.Action == pause.Reject {
			ch.Told = v.rejection(c)
		}
		form.Choices = append(form.Choices, ch)
	}
	return form
}

func (v *visit) readDraft(form *decisionForm, draft []*sluicev1.Part) {
	form.Rewordable, form.Original = true, asInTextarea(sluicev1.Text(draft))
	form.Files = filesOf(draft)
	form.Rest = slices.DeleteFunc(slices.Clone(draft), func(p *sluicev1.Part) bool { return p.IsText() || p.IsFile() })
	form.Draft = form.Original
	if v.PostForm.Has("draft") {
		form.Draft = v.typed("draft")
	}
	if form.Draft != form.Original {
		form.Changes = []change{{Path: v.say("pause.draft"), Spans: compare(form.Original, form.Draft)}}
		form.Seen = subjects.ID(form.Draft)
	}
}

// told is what the user will read after a rejection.
type told struct {
	// Plain is for a rejection without a text. Around has what stands around the text wherever it is shown, and
	// is empty if the user never sees it.
	Plain  string
	Around []string
	// Note is the key of a sentence that qualifies these.
	Note string
}

func (v *visit) rejection(c *desk.Case) *told {
	p, language := c.Record.GetPause(), v.project.LanguageFor(c.Checkpoint.GetLanguage())
	if p.GetKind() == meshv1.Pause_KIND_REVIEW {
		return &told{Plain: language.Say("task.answer_rejected"), Around: []string{"", ""}}
	}
	progress := c.Checkpoint.GetProgress()
	if progress.GetController() != nil {
		return &told{Note: "told.controller"}
	}
	t := &told{Plain: language.Say("approval.rejected")}
	if progress.GetWorkflow() != nil {
		t.Note = "told.workflow"
	}
	agent := v.project.Agents[p.GetTool()]
	if agent == nil {
		return t
	}
	rejected, written := agent.Approval.Rejected.In(language)
	if !written {
		return t
	}
	input, mark := pause.CallOf(p, c.Checkpoint.GetCalls()).GetInput(), rand.Text()
	t.Plain = cmp.Or(pause.Rejection(rejected, language, input, ""), t.Plain)
	if around := strings.Split(pause.Rejection(rejected, language, input, mark), mark); len(around) > 1 {
		t.Around = around
	}
	if v.project.Guardrails.Output != nil {
		t.Note = cmp.Or(t.Note, "told.masked")
	}
	return t
}

// A typedText is something that the visitor has written.
type typedText struct{ Label, Text string }

// unsent returns the texts of a form for a settled pause, so that they can be copied. The page's script shows the
// browser's draft in their place, which also names the arguments.
func (v *visit) unsent(c *desk.Case) (all []typedText) {
	if v.PostForm.Has("draft") {
		all = append(all, typedText{v.say("pause.draft"), v.typed("draft")})
	}
	kind := meshv1.Word(c.Record.GetPause().GetKind())
	for _, ch := range choices[kind] {
		for _, field := range []string{"text", "data"} {
			if text := v.typed(ch.Action + "." + field); text != "" {
				all = append(all, typedText{v.say(kind + "_" + ch.Action + "." + field), text})
			}
		}
	}
	return all
}
