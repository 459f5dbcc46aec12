package staff

import (
	"encoding/json"
	"slices"

	"github.com/sluice/sluice/internal/api/staffapi"
	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/turn/pause"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
	"github.com/sluice/sluice/services/hitl/desk"
)

func pauseOf(r *meshv1.PauseRecord) staffapi.Pause {
	p := r.GetPause()
	out := staffapi.Pause{
		ID: p.GetId(), Kind: meshv1.Word(p.GetKind()), State: meshv1.Word(r.GetState()),
		TaskID: r.GetTaskId(), ContextID: r.GetContextId(), User: r.GetUser(),
		Tool: p.GetTool(), Role: p.GetRole(), Allowed: p.GetAllowed(), Digest: p.GetDigest(),
		CreatedAt: p.GetCreatedAt().AsTime(),
		Repeat:    p.GetRepeat(), Tier: p.GetTier(), Approvers: p.GetApprovers(), Agreed: p.GetAgreed(),
	}
	out.Step, _ = pause.Step(p)
	if p.GetExpiresAt() != nil {
		out.ExpiresAt = p.GetExpiresAt().AsTime()
	}
	if r.GetState() == meshv1.PauseRecord_STATE_DECIDED {
		d := r.GetDecision()
		out.Decided = &staffapi.Decided{
			DecisionID: d.GetDecisionId(), Action: d.GetAction(), Time: d.GetTime().AsTime(),
		}
	}
	return out
}

func caseOf(c *desk.Case, audit []staffapi.Record) staffapi.Case {
	return staffapi.Case{
		Pause: pauseOf(c.Record), Request: c.Request, Draft: c.Draft, Input: c.Input, Editable: c.Editable,
		Audit: audit, Total: c.Total,
		Text: c.Sent.Text, Files: c.Sent.Files, Metadata: append(c.Sent.Metadata, metadataOf(c.Draft)...),
		History: historyOf(c),
		Evidence: each(c.Evidence, func(call *meshv1.Call) staffapi.Evidence {
			return staffapi.Evidence{
				Tool: call.GetAlias(), Input: call.GetInput().GetParts(),
				Outcome: meshv1.Word(call.GetResult().GetKind()), Result: call.GetResult().GetParts(),
			}
		}),
	}
}

func metadataOf(parts []*sluicev1.Part) (all []json.RawMessage) {
	for _, part := range parts {
		if len(part.GetMetadata()) > 0 {
			all = append(all, part.GetMetadata())
		}
	}
	return all
}

// historyOf leaves out the data parts of pauses, and the exchange that only repeats the
// request with the news that it waits.
func historyOf(c *desk.Case) (history []staffapi.Exchange) {
	for _, e := range c.History {
		if !repeatsRequest(c, e) {
			answer := slices.DeleteFunc(slices.Clone(e.GetAnswer()), pause.Reserved)
			history = append(history, staffapi.Exchange{Request: e.GetRequest(), Answer: answer})
		}
	}
	return history
}

func repeatsRequest(c *desk.Case, e *meshv1.Exchange) bool {
	return e.GetTaskId() == c.Record.GetTaskId() && slices.ContainsFunc(e.GetAnswer(), pause.Reserved) &&
		sluicev1.Text(e.GetRequest()) == sluicev1.Text(c.Request)
}

// beforeRequest returns how many exchanges of historyOf came before the request. The others are of later steps.
func beforeRequest(c *desk.Case) int {
	for at, e := range c.History {
		if repeatsRequest(c, e) {
			return at
		}
	}
	return len(c.History)
}

// each never returns nil, which JSON would write as null.
func each[From, To any](items []From, convert func(From) To) []To {
	converted := make([]To, len(items))
	for i, item := range items {
		converted[i] = convert(item)
	}
	return converted
}
