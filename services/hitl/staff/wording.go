package staff

import (
	"regexp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/sluice/sluice/internal/api/staffapi"
	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/base/subjects"
	"github.com/sluice/sluice/internal/project/config"
	"github.com/sluice/sluice/internal/turn/pause"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

// befall has the kinds of audit record that Sluice makes in a task, and whose actor is only that task's user.
var befall = []string{
	meshv1.AuditBlock, meshv1.AuditMask, meshv1.AuditPause, meshv1.AuditSideEffect, meshv1.AuditDropped,
	meshv1.AuditExpiry, meshv1.AuditShadow, meshv1.AuditReveal,
}

// actor says what part a record's actor had in it.
func (s speaker) actor(r staffapi.Record) string {
	switch {
	case r.Actor == "":
		return ""
	case r.Actor == meshv1.ActorPolicy:
		return s.say("actor.policy")
	case slices.Contains(befall, r.Kind):
		return s.say("actor.user", "name", r.Actor)
	case r.Kind == meshv1.AuditRefusal:
		return s.say("actor.sender", "name", r.Actor)
	}
	return s.say("actor.person", "name", r.Actor)
}

// place words where an audit record arose.
func (s speaker) place(stored string) string {
	if alias, ofTool := strings.CutPrefix(stored, meshv1.PlaceTool); ofTool {
		return s.say("place.tool", "tool", alias)
	}
	return s.word("place", stored)
}

// reason words an audit record's, which may be an error code or have a second part.
func (s speaker) reason(stored string) string {
	switch first, second, _ := strings.Cut(stored, ": "); {
	case first == "late result":
		outcome, _, _ := strings.Cut(second, ",")
		return s.say("reason.late_result") + ": " + s.reason(outcome)
	case first == meshv1.Undecided:
		return s.say("reason.undecided") + ": " + s.reason(second)
	case stored == strings.ToUpper(stored):
		return s.word("code", stored)
	}
	return s.word("reason", stored)
}

// approver words one of a tier's.
func (s speaker) approver(approver string) string {
	if role, staff := config.RoleOf(approver); staff {
		return s.say("tier.staff", "role", role)
	}
	return s.word("tier", approver)
}

var standingInTier = regexp.MustCompile(`^(.+), step (\d+) of (\d+) \((.+)\)$`)

// tierStanding rewords a tier, or a pause's place in one, as it is stored. Any other text stays.
func (s speaker) tierStanding(stored string) string {
	if found := standingInTier.FindStringSubmatch(stored); found != nil {
		return s.tierStanding(found[1]) + ", " + s.say("tier.step", "step", found[2], "steps", found[3]) +
			" (" + s.approver(found[4]) + ")"
	}
	if n, numbered := strings.CutPrefix(stored, "tier "); numbered && strings.Trim(n, "0123456789") == "" {
		return s.say("tier.numbered", "n", n)
	}
	return s.word("tier", stored)
}

// chosen words a message that is only a user's decisions, as a button sends them. For any other it is empty.
func (s speaker) chosen(message []*sluicev1.Part) string {
	if len(message) != 1 || message[0].Schema() != subjects.ApprovalDecision {
		return ""
	}
	var actions []string
	for _, action := range gjson.GetBytes(message[0].GetData(), "decisions.#.action").Array() {
		if !slices.Contains([]string{pause.Approve, pause.Edit, pause.Reject, pause.Respond}, action.Str) {
			return ""
		}
		actions = append(actions, s.word("decided", action.Str))
	}
	return strings.Join(actions, ", ")
}

// texts returns the separate messages that have been joined into a part.
func texts(part *sluicev1.Part) (all []string) {
	text, from := part.GetText(), 0
	for _, join := range part.GetJoins() {
		if at := int(join); from < at && at < len(text) {
			all, from = append(all, text[from:at]), at
		}
	}
	return append(all, text[from:])
}
