package staff

import (
	"encoding/json"
	"slices"
	"time"

	"github.com/sluice/sluice/internal/meshv1"
	"github.com/sluice/sluice/internal/pause"
	"github.com/sluice/sluice/internal/timeline"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
	"github.com/sluice/sluice/services/hitl/desk"
)

// The types of this file are the API's JSON, which openapi.json describes.

// Pause is a pause without its content.
type Pause struct {
	ID        string    `json:"id"`
	Kind      string    `json:"kind"`
	State     string    `json:"state"`
	TaskID    string    `json:"taskId"`
	ContextID string    `json:"contextId"`
	User      string    `json:"user"`
	Tool      string    `json:"tool,omitempty"`
	Role      string    `json:"role"`
	Allowed   []string  `json:"allowed"`
	Digest    string    `json:"digest,omitempty"`
	CreatedAt time.Time `json:"createdAt"`
	ExpiresAt time.Time `json:"expiresAt,omitzero"`
	Decided   *Decided  `json:"decision,omitempty"`
}

// Decided is the decision that a pause got. Who made it is in the audit log.
type Decided struct {
	DecisionID string    `json:"decisionId"`
	Action     string    `json:"action"`
	Time       time.Time `json:"time"`
}

// Pauses is a page of pauses.
type Pauses struct {
	Pauses        []Pause `json:"pauses"`
	NextPageToken string  `json:"nextPageToken,omitempty"`
}

// Case is a pause with what a person needs to decide it, for as long as it waits.
type Case struct {
	Pause
	History  []Exchange      `json:"history,omitempty"`
	Request  Parts           `json:"request,omitempty"`
	Evidence []Evidence      `json:"evidence,omitempty"`
	Draft    Parts           `json:"draft,omitempty"`
	Input    json.RawMessage `json:"input,omitempty"`
	// Text, Files and Metadata are what a call sends beside its Input.
	Text     string            `json:"text,omitempty"`
	Files    []pause.File      `json:"files,omitempty"`
	Metadata []json.RawMessage `json:"metadata,omitempty"`
	Editable bool              `json:"editable"`
	Audit    []Record          `json:"audit"`
}

// Exchange is an earlier turn of the conversation.
type Exchange struct {
	Request Parts `json:"request,omitempty"`
	Answer  Parts `json:"answer,omitempty"`
}

// Evidence is a call that the task has made.
type Evidence struct {
	Tool    string `json:"tool"`
	Input   Parts  `json:"input,omitempty"`
	Outcome string `json:"outcome"`
	Result  Parts  `json:"result,omitempty"`
}

// Decision is what staff send.
type Decision struct {
	DecisionID string          `json:"decisionId"`
	Action     string          `json:"action"`
	Text       string          `json:"text,omitempty"`
	Arguments  json.RawMessage `json:"arguments,omitempty"`
}

// Timeline is a task's way through the stages, without its content.
type Timeline struct {
	TaskID string          `json:"taskId"`
	User   string          `json:"user"`
	State  string          `json:"state"`
	Steps  []timeline.Step `json:"steps"`
	Audit  []Record        `json:"audit"`
}

// Record is a line of the audit log.
type Record struct {
	ID         string    `json:"id"`
	Time       time.Time `json:"time"`
	Kind       string    `json:"kind"`
	Actor      string    `json:"actor,omitempty"`
	TaskID     string    `json:"taskId,omitempty"`
	PauseID    string    `json:"pauseId,omitempty"`
	Place      string    `json:"place,omitempty"`
	Policy     string    `json:"policy,omitempty"`
	Rule       string    `json:"rule,omitempty"`
	Confidence float64   `json:"confidence,omitempty"`
	Reason     string    `json:"reason,omitempty"`
	Digest     string    `json:"digest,omitempty"`
}

// Records is a page of the audit log.
type Records struct {
	Records       []Record `json:"records"`
	NextPageToken string   `json:"nextPageToken,omitempty"`
}

// Parts are written in the JSON form that they have on NATS.
type Parts []*sluicev1.Part

// MarshalJSON implements json.Marshaler.
func (ps Parts) MarshalJSON() (_ []byte, err error) {
	list := make([]json.RawMessage, len(ps))
	for i, p := range ps {
		if list[i], err = sluicev1.MarshalJSON(p); err != nil {
			return nil, err
		}
	}
	return json.Marshal(list)
}

// UnmarshalJSON implements json.Unmarshaler.
func (ps *Parts) UnmarshalJSON(list []byte) error {
	var m sluicev1.Message
	err := sluicev1.UnmarshalJSON([]byte(`{"parts":`+string(list)+`}`), &m)
	*ps = m.GetParts()
	return err
}

func pauseOf(r *meshv1.PauseRecord) Pause {
	p := r.GetPause()
	out := Pause{
		ID: p.GetId(), Kind: timeline.Word(p.GetKind()), State: timeline.Word(r.GetState()),
		TaskID: r.GetTaskId(), ContextID: r.GetContextId(), User: r.GetUser(),
		Tool: p.GetTool(), Role: p.GetRole(), Allowed: p.GetAllowed(), Digest: p.GetDigest(), CreatedAt: p.GetCreatedAt().AsTime(),
	}
	if p.GetExpiresAt() != nil {
		out.ExpiresAt = p.GetExpiresAt().AsTime()
	}
	if d := r.GetDecision(); r.GetState() == meshv1.PauseRecord_STATE_DECIDED {
		out.Decided = &Decided{DecisionID: d.GetDecisionId(), Action: d.GetAction(), Time: d.GetTime().AsTime()}
	}
	return out
}

func caseOf(c *desk.Case, audit []Record) Case {
	return Case{
		Pause: pauseOf(c.Record), Request: c.Request, Draft: c.Draft, Input: c.Input, Editable: c.Editable, Audit: audit,
		Text: c.Sent.Text, Files: c.Sent.Files, Metadata: c.Sent.Metadata,
		History: historyOf(c),
		Evidence: each(c.Evidence, func(call *meshv1.Call) Evidence {
			return Evidence{call.GetAlias(), call.GetInput().GetParts(), timeline.Word(call.GetResult().GetKind()), call.GetResult().GetParts()}
		}),
	}
}

// historyOf leaves out the data parts of pauses, and the exchange that only repeats the
// request with the news that it waits.
func historyOf(c *desk.Case) (history []Exchange) {
	for _, e := range c.History {
		answer := slices.DeleteFunc(slices.Clone(e.GetAnswer()), pause.Reserved)
		if len(answer) == len(e.GetAnswer()) || e.GetTaskId() != c.Record.GetTaskId() || sluicev1.Text(e.GetRequest()) != sluicev1.Text(c.Request) {
			history = append(history, Exchange{e.GetRequest(), answer})
		}
	}
	return history
}

func recordOf(r *meshv1.AuditRecord) Record {
	return Record{
		ID: r.GetId(), Time: r.GetTime().AsTime(), Kind: r.GetKind(), Actor: r.GetActor(), TaskID: r.GetTaskId(), PauseID: r.GetPauseId(),
		Place: r.GetPlace(), Policy: r.GetPolicy(), Rule: r.GetRule(), Confidence: r.GetConfidence(), Reason: r.GetReason(), Digest: r.GetDigest(),
	}
}

// each never returns nil, which JSON would write as null.
func each[From, To any](items []From, convert func(From) To) []To {
	converted := make([]To, len(items))
	for i, item := range items {
		converted[i] = convert(item)
	}
	return converted
}
