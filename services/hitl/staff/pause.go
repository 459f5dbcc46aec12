package staff

import (
	"cmp"
	"errors"
	"maps"
	"mime"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/sluice/sluice/internal/api/staffapi"
	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/base/subjects"
	"github.com/sluice/sluice/internal/turn/pause"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
	"github.com/sluice/sluice/services/hitl/desk"
	"github.com/sluice/sluice/services/hitl/staff/internal/fields"
)

// A pauseView is the page of one pause.
type pauseView struct {
	staffapi.Case
	// Queue, Next, Self and Presence are addresses that keep the visitor's place in the queue.
	Queue, Next, Self, Presence string
	Receipt                     *receipt
	Standing                    standing
	Barred                      string
	// Asked is the start of the user's message, which a phone shows above the decision.
	Asked string
	// Earlier is how much of the History came before the Request.
	Earlier int
	// Tokenized says that the task has placeholders.
	Tokenized bool
	// Form is set while the pause can be decided, and Settled once it is over.
	Form    *decisionForm
	Settled *settled
	// Unsent is what was typed into a form that came too late.
	Unsent []typedText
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

func tokenized(r staffapi.Record) bool {
	return r.Kind == meshv1.AuditReveal || r.Reason == "tokenized"
}

func (s *Server) pausePage(v *visit) error { return s.showPause(v, nil) }

// showPause keeps all that a posted form holds.
func (s *Server) showPause(v *visit, problem *refusalError) error {
	c, err := s.open(v.Request, v.who)
	if err != nil {
		return err
	}
	audit, err := s.auditOfTask(v.Context(), v.who, c.Record.GetTaskId())
	if err != nil {
		return err
	}
	path := pausePath(v.PathValue("id"))
	view := pauseView{
		Case: caseOf(c, audit), Receipt: s.receipt(v),
		Queue: v.inQueue("/"), Next: v.inQueue(path + "/next"), Self: v.inQueue(path),
		Presence: v.inQueue(path + "/presence"),
		Earlier:  beforeRequest(c), Tokenized: slices.ContainsFunc(audit, tokenized),
	}
	if c.Record.GetState() != meshv1.PauseRecord_STATE_PENDING {
		view.Unsent = v.unsent(c)
		view.Settled, err = s.settled(v, c.Record, audit)
	} else if c.Checkpoint != nil {
		var open presences
		open, _, err = s.presences(v.Context(), v.who)
		view.Standing.Colleagues = open.colleagues(view.ID, v.who)
		view.Asked = clip(meshv1.Lines(c.Request), gistLength)
		view.Form, view.Barred = v.formOf(c), v.who.barred(c.Record)
	}
	if err == nil {
		s.render(v, "pause", v.title(view.Pause), view, problem)
	}
	return err
}

// fate says what became of a decision that met a problem, unless the problem does.
func (s speaker) fate(problem *refusalError) string {
	switch problem.key {
	case "refusal.conflict", "refusal.expired", "refusal.form":
		return ""
	case "refusal.outage":
		return s.say("refusal.maybe_applied")
	}
	return s.say("refusal.not_applied")
}

// errUnseen means that an edit has not been shown to its maker yet.
var errUnseen = errors.New("the changes have not been shown")

func (s *Server) submitDecision(v *visit) error {
	c, err := s.open(v.Request, v.who)
	if err == nil && c.Record.GetDecision().GetDecisionId() != v.decisionID() {
		var d staffapi.Decision
		if d, err = v.decision(c); err == nil {
			_, err = s.decide(v.Request, v.who, d)
		}
	}
	switch {
	case errors.Is(err, errUnseen):
		return s.showPause(v, nil)
	case err != nil:
		problem := s.explain(v.Request, v.who, err)
		if s.showPause(v, problem) != nil {
			return problem
		}
		return nil
	}
	id := v.PathValue("id")
	if v.PostForm.Has("next") {
		// The decision stands, even if the queue cannot be read.
		if next, err := s.afterPause(v, c.Record, decidedName, id); err == nil {
			return v.redirect(next)
		}
	}
	return v.redirect(v.inQueue(pausePath(id)))
}

// decision reads the form. Approving and editing share one button, so that nobody can
// change a field and then approve the original by mistake.
func (v *visit) decision(c *desk.Case) (staffapi.Decision, error) {
	action := v.PostFormValue("action")
	d := staffapi.Decision{DecisionID: v.decisionID(), Action: action}
	switch state := c.Record.GetState(); {
	case state == meshv1.PauseRecord_STATE_EXPIRED:
		return d, desk.ErrExpired
	case state != meshv1.PauseRecord_STATE_PENDING, c.Checkpoint == nil:
		return d, desk.ErrConflict
	case action != pause.Approve:
		d.Text, d.Arguments = v.typed(action+".text"), []byte(strings.TrimSpace(v.typed(action+".data")))
		return d, blank(action, d.Text)
	}
	switch form := v.formOf(c); {
	case form.Edit.Wrong != nil:
		key := "refusal.field"
		if form.Edit.Wrong.Kind == fields.Number {
			key = "refusal.number"
		}
		return d, refusal(http.StatusBadRequest, key, "field", form.Edit.Wrong.Path)
	case form.Seen == "":
	case form.Rewordable && blank(pause.Edit, form.Draft) != nil:
		return d, blank(pause.Edit, form.Draft)
	case form.Seen != v.PostFormValue("seen"):
		return d, errUnseen
	case form.Arguments != nil:
		d.Action, d.Arguments = pause.Edit, form.Edit.Arguments
	default:
		d.Action, d.Text = pause.Edit, form.Draft
	}
	return d, nil
}

// blank refuses a missing text in the console's words. The desk's own refusal names the action as the API does.
func blank(action, text string) error {
	if pause.NeedsText(action) && strings.TrimSpace(text) == "" {
		return refusal(http.StatusBadRequest, "refusal.needs_text")
	}
	return nil
}

// decisionID names the form with all that it holds. So one that is sent twice is one decision, even when its
// fields can no longer be read against the call.
func (v *visit) decisionID() string {
	sent := maps.Clone(v.PostForm)
	sent.Del("next")
	return subjects.ID(v.who.User, v.PathValue("id"), sent.Encode())
}

// draftFile sends a file of a draft. It is a download of no type, so that nothing in it runs as the console.
func (s *Server) draftFile(v *visit) error {
	c, err := s.open(v.Request, v.who)
	if err != nil {
		return err
	}
	files := filesOf(c.Draft)
	n, err := strconv.Atoi(v.PathValue("n"))
	if err != nil || n < 0 || n >= len(files) || files[n].GetUrl() != "" {
		return refusal(http.StatusNotFound, "refusal.no_page")
	}
	loaded, err := s.bus.Blobs.Load(v.Context(), v.who.Tenant, files[n:n+1], true)
	if err != nil {
		return err
	}
	v.w.Header().Set("Content-Type", "application/octet-stream")
	v.w.Header().Set("Content-Disposition",
		mime.FormatMediaType("attachment", map[string]string{"filename": cmp.Or(files[n].GetFilename(), "file")}))
	_, _ = v.w.Write(loaded[0].GetRaw())
	return nil
}

func filesOf(parts []*sluicev1.Part) []*sluicev1.Part {
	return slices.DeleteFunc(slices.Clone(parts), func(p *sluicev1.Part) bool { return !p.IsFile() })
}
