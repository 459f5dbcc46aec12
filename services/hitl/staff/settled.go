package staff

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/sluice/sluice/internal/api/staffapi"
	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/turn/pause"
	"github.com/sluice/sluice/services/hitl/staff/internal/fields"
)

// settled is how a pause ended, and what came of that.
type settled struct {
	Sentence string
	Time     time.Time
	// Mine says that the viewer decided, and Running that the task has not gone on yet.
	Mine, Running bool
	// Text and Data are what the decision said.
	Text string
	Data json.RawMessage
	// Call has the arguments as the decision left them, and Sent says that it went out so.
	Call    pause.Shown
	Sent    bool
	Changes []change
	// Outcome is a key of the table of that name, and Troubled says that it calls for attention.
	Outcome  string
	Troubled bool
	// Sequel is the id of the pause in which the call went on.
	Sequel   string
	Released staffapi.Parts
}

// settlement says how a pause ended, or is "" if it has not.
func (v *visit) settlement(record *meshv1.PauseRecord) string {
	switch d := record.GetDecision(); record.GetState() {
	case meshv1.PauseRecord_STATE_PENDING:
		return ""
	case meshv1.PauseRecord_STATE_DECIDED:
		return v.say("settled.decided", "action", v.word("decided", d.GetAction()), "actor", d.GetActor())
	case meshv1.PauseRecord_STATE_EXPIRED:
		return v.say("settled.expired")
	}
	return v.say("settled.closed")
}

func (s *Server) settled(v *visit, record *meshv1.PauseRecord, audit []staffapi.Record) (_ *settled, err error) {
	p, d := record.GetPause(), record.GetDecision()
	out := &settled{Sentence: v.settlement(record)}
	if record.GetState() == meshv1.PauseRecord_STATE_EXPIRED {
		out.Time = p.GetExpiresAt().AsTime()
	}
	if record.GetState() != meshv1.PauseRecord_STATE_DECIDED {
		return out, nil
	}
	out.Time, out.Mine, out.Running = d.GetTime().AsTime(), d.GetActor() == v.who.User, record.GetDueAt() != nil
	out.Text, out.Call = d.GetText(), pause.Amended(record)
	if d.GetAction() == pause.Edit && len(d.GetArguments()) > 0 {
		out.Changes = differences("", gjson.ParseBytes(pause.Kept(record).Input), gjson.ParseBytes(d.GetArguments()))
	} else {
		out.Data = d.GetArguments()
	}
	if p.GetKind() == meshv1.Pause_KIND_REVIEW {
		out.Released, err = s.desk.Released(v.Context(), record)
	} else {
		out.follow(p, d.GetAction(), audit)
	}
	if out.Sequel != "" {
		if _, err := s.record(v, out.Sequel); err != nil {
			out.Sequel = "" // It is the user's, or another role's.
		}
	}
	return out, err
}

// differences returns the values of an edit that are not as they were. It goes into an object, and into a list
// that has kept its length.
func differences(path string, before, after gjson.Result) (all []change) {
	switch {
	case after.IsObject() && (path == "" || before.IsObject() && len(before.Map()) <= len(after.Map())):
		had := before.Map()
		for key, value := range after.ForEach {
			all = append(all, differences(strings.TrimPrefix(path+" › "+key.Str, " › "), had[key.Str], value)...)
		}
	case before.IsArray() && after.IsArray() && len(before.Array()) == len(after.Array()):
		had := before.Array()
		for at, value := range after.Array() {
			all = append(all, differences(fmt.Sprint(path, " › ", at+1), had[at], value)...)
		}
	case before.Raw != after.Raw:
		all = append(all, changeOf(fields.Change{Path: path, Before: before.Raw, After: after.Raw}))
	}
	return all
}

// follow reads from the task's audit records what became of the call.
func (s *settled) follow(p *meshv1.Pause, action string, audit []staffapi.Record) {
	sends := action == pause.Approve || action == pause.Edit || action == pause.Retry
	// The call of an unknown outcome was sent before its pause.
	s.Sent = p.GetKind() == meshv1.Pause_KIND_UNKNOWN_OUTCOME
	for _, r := range audit {
		switch own := r.PauseID == p.GetId(); {
		case own && r.Kind == meshv1.AuditRefusal:
			s.Outcome = "not_applied"
		case own && r.Kind == meshv1.AuditSideEffect:
			reason, _, _ := strings.Cut(strings.TrimPrefix(r.Reason, "late result: "), ",")
			s.Outcome = strings.ReplaceAll(reason, " ", "_")
			s.Sent = s.Outcome != "not_run"
		case !own && r.Kind == meshv1.AuditPause && r.Rule == p.GetTool() && r.Time.After(s.Time) && s.Sequel == "":
			s.Sequel = r.PauseID
		}
	}
	if !sends || s.Outcome == "ran" || s.Outcome == "refused" {
		s.Sequel = ""
	}
	switch {
	case s.Outcome != "":
	case !sends && s.Sent:
		s.Outcome = action
	case !sends:
		s.Outcome = "withheld"
	case s.Running:
		s.Outcome = "claimed"
	case s.Sequel != "":
		s.Outcome = "asked_again"
	default:
		s.Outcome = "unrecorded"
	}
	s.Troubled = slices.Contains([]string{"refused", "not_run", "unknown", "not_applied", "unrecorded"}, s.Outcome)
}
