package pause

import (
	"cmp"
	"encoding/json"
	"slices"
	"time"

	"github.com/tidwall/gjson"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/base/plainjson"
	"github.com/sluice/sluice/internal/base/say"
	"github.com/sluice/sluice/internal/base/subjects"
	"github.com/sluice/sluice/internal/project/config"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

// relayed is what a notice says of a child's own approval.
type relayed struct {
	// Tool is the child's name for what it wants to call.
	Tool string `json:"tool"`
}

// relayedCall is the content of a child's approval, on its way through the output policy.
type relayedCall struct {
	Tool string `json:"tool"`
	Shown
	Repeat bool `json:"repeat,omitempty"`
}

// Relayed reads the question of a child that is itself a Sluice. It returns the child's pause, and what to
// put to the user in its place, in none of Sluice's own schemas. Of several approvals it takes the first
// that is the user's, since the child asks again about the rest. The relay is nil for any other question.
func Relayed(question []*sluicev1.Part, language *say.Language) (*meshv1.Relay, []*sluicev1.Part) {
	forStaff := false
	for _, part := range question {
		schema := part.Schema()
		forStaff = forStaff || schema == subjects.ReviewRequest || schema == subjects.UnknownOutcome
		if schema != subjects.ApprovalRequest {
			continue
		}
		approvals := gjson.GetBytes(part.GetData(), "approvals").Array()
		for _, a := range approvals {
			forStaff = forStaff || a.Get("approver").Str == "staff"
			relay := relayOf(a)
			var call relayedCall
			if relay == nil || json.Unmarshal([]byte(a.Raw), &call) != nil {
				continue
			}
			text := a.Get("question").Str
			if len(approvals) == 1 {
				// This has the reason too, if the child has refused an earlier decision.
				text = cmp.Or(meshv1.Lines(question), text)
			}
			text = cmp.Or(text, language.Say("approval.ask"))
			return relay, []*sluicev1.Part{sluicev1.TextPart(text), sluicev1.DataPart(plainjson.Of(call))}
		}
	}
	if !forStaff {
		return nil, nil
	}
	return new(meshv1.Relay), []*sluicev1.Part{sluicev1.TextPart(language.Say("approval.relayed_staff"))}
}

// relayOf returns nil for an approval that the user cannot decide.
func relayOf(approval gjson.Result) *meshv1.Relay {
	relay := &meshv1.Relay{ApprovalId: approval.Get("approvalId").Str}
	for _, action := range []string{Approve, Edit, Reject, Respond} {
		if slices.ContainsFunc(approval.Get("allowed").Array(), func(a gjson.Result) bool { return a.Str == action }) {
			relay.Allowed = append(relay.Allowed, action)
		}
	}
	if expires, err := time.Parse(time.RFC3339, approval.Get("expiresAt").Str); err == nil {
		relay.ExpiresAt = timestamppb.New(expires)
	}
	if !subjects.ValidName(relay.GetApprovalId()) || len(relay.GetAllowed()) == 0 {
		return nil
	}
	return relay
}

// Asking returns the call whose child's question the task puts to the user, or nil.
func Asking(calls []*meshv1.Call) *meshv1.Call {
	for _, call := range calls {
		if call.GetResult().GetKind() == meshv1.Result_KIND_INPUT_REQUIRED {
			return call
		}
	}
	return nil
}

// RelayedNotice returns what the user is told of a child's approval. verified is what the output policy
// has left of the parts from Relayed. The id, the actions and the deadline are those of our own pause.
func RelayedNotice(p *meshv1.Pause, language *say.Language, verified []*sluicev1.Part) []*sluicev1.Part {
	var call relayedCall
	if i := slices.IndexFunc(verified, (*sluicev1.Part).IsData); i >= 0 {
		// A mask may have changed a field's type. The others are read all the same.
		_ = json.Unmarshal(verified[i].GetData(), &call)
	}
	if !gjson.ParseBytes(call.Input).IsObject() {
		call.Input = json.RawMessage("{}")
	}
	a := approval{
		ApprovalID: p.GetId(), Tool: p.GetTool(), Relayed: &relayed{call.Tool}, Shown: call.Shown, Repeat: call.Repeat,
		Question: language.Say("approval.relayed") + "\n" + meshv1.Lines(verified),
		Approver: config.User, Allowed: p.GetAllowed(), ExpiresAt: p.GetExpiresAt().AsTime(),
	}
	return []*sluicev1.Part{sluicev1.TextPart(a.Question), dataPart(map[string]any{
		"schema": subjects.ApprovalRequest, "approvals": []approval{a}, "expiresAt": a.ExpiresAt,
	})}
}

// RelayedDecision returns the message that gives a child the user's decision. It names the child's
// approval, so it can decide no other. Whether an edit fits the call is for the child to say.
func RelayedDecision(d *meshv1.Decision, p *meshv1.Pause, project *config.Project) (*sluicev1.Message, error) {
	decision := map[string]any{"approvalId": p.GetRelay().GetApprovalId(), "action": d.GetAction()}
	if d.GetText() != "" {
		decision["text"] = d.GetText()
	}
	if len(d.GetArguments()) > 0 {
		decision["arguments"] = json.RawMessage(d.GetArguments())
	}
	if holdsMask(gjson.ParseBytes(d.GetArguments()), masks(project, p.GetTool())) {
		return nil, Invalid("edit.mask")
	}
	return &sluicev1.Message{Parts: []*sluicev1.Part{dataPart(map[string]any{
		"schema": subjects.ApprovalDecision, "decisions": []any{decision},
	})}}, nil
}
