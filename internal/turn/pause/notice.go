package pause

import (
	"slices"
	"strings"
	"time"

	"github.com/tidwall/gjson"

	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/base/plainjson"
	"github.com/sluice/sluice/internal/base/subjects"
	"github.com/sluice/sluice/internal/project/config"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

// Reserved reports whether a data part names a schema of Sluice's notices, by any reading: a
// client may look at the metadata or the data, and at the first or the last of two keys.
func Reserved(part *sluicev1.Part) bool {
	if !part.IsData() {
		return false
	}
	for _, object := range [][]byte{part.GetMetadata(), part.GetData()} {
		for key, value := range gjson.ParseBytes(object).ForEach {
			if name := value.Str; strings.EqualFold(key.Str, "schema") &&
				(name == subjects.ApprovalRequest || name == subjects.UnknownOutcome ||
					strings.HasPrefix(name, "llamon.human-review.")) {
				return true
			}
		}
	}
	return false
}

type approval struct {
	ApprovalID string `json:"approvalId"`
	Tool       string `json:"tool"`
	// Question is this approval's part of the notice's text.
	Question string `json:"question"`
	Shown
	Repeat   bool   `json:"repeat,omitempty"`
	Approver string `json:"approver"`
	// Allowed is empty if only staff can decide.
	Allowed   []string  `json:"allowed"`
	ExpiresAt time.Time `json:"expiresAt"`
	Step      int       `json:"step,omitempty"`
	Steps     int       `json:"steps,omitempty"`
	// Relayed is set if the approval is a child's, whose alias is Tool.
	Relayed *relayed `json:"relayed,omitempty"`
}

// Notice returns what the user is told of pauses other than a question. Its only content
// is the approvals' inputs, which come from verified, by pause id.
func Notice(env *meshv1.Envelope, project *config.Project, verified map[string]*sluicev1.Message) []*sluicev1.Part {
	language := project.Language(env)
	var sentences []string
	var data []*sluicev1.Part
	var approvals []approval
	var first time.Time
	for _, p := range env.GetPauses() {
		// A wait for staff is told once. A question is put for each call, even in the same words.
		sentence := sentenceOf(p, project, language, verified[p.GetId()])
		if !p.GetStaff() || !slices.Contains(sentences, sentence) {
			sentences = append(sentences, sentence)
		}
		expires := p.GetExpiresAt().AsTime()
		switch p.GetKind() {
		case meshv1.Pause_KIND_REVIEW:
			data = append(data, dataPart(map[string]any{
				"schema": subjects.ReviewRequest, "reviewId": p.GetId(), "expiresAt": expires,
			}))
		case meshv1.Pause_KIND_UNKNOWN_OUTCOME:
			data = append(data, dataPart(map[string]any{
				"schema": subjects.UnknownOutcome, "pauseId": p.GetId(), "tool": p.GetTool(), "expiresAt": expires,
			}))
		case meshv1.Pause_KIND_APPROVAL:
			a := approval{
				ApprovalID: p.GetId(), Tool: p.GetTool(), Shown: Show(verified[p.GetId()]), Approver: "user",
				Allowed: p.GetAllowed(), ExpiresAt: expires, Repeat: p.GetRepeat(),
			}
			if p.GetStaff() {
				a.Approver, a.Allowed = "staff", []string{}
			}
			a.Question = sentence
			a.Step, a.Steps = Step(p)
			approvals = append(approvals, a)
			if first.IsZero() || expires.Before(first) {
				first = expires
			}
		}
	}
	if len(approvals) > 0 {
		data = append(data, dataPart(map[string]any{
			"schema": subjects.ApprovalRequest, "approvals": approvals, "expiresAt": first,
		}))
	}
	return append([]*sluicev1.Part{sluicev1.TextPart(strings.Join(sentences, "\n\n"))}, data...)
}

// Reviewed returns the part that a reviewed answer carries. It is not checked, so a
// decision id is in it only if it is a plain id, and the actor never is.
func Reviewed(d *meshv1.Decision) *sluicev1.Part {
	fields := map[string]any{"schema": subjects.ReviewDecision, "reviewId": d.GetPauseId(), "action": d.GetAction()}
	if subjects.ValidID(d.GetDecisionId()) {
		fields["decisionId"] = d.GetDecisionId()
	}
	return dataPart(fields)
}

func dataPart(fields map[string]any) *sluicev1.Part { return sluicev1.DataPart(plainjson.Of(fields)) }
