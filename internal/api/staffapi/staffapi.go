// Package staffapi has the JSON of the staff API, for hitl, which serves it and describes
// it in openapi.json, and for the commands that use it.
package staffapi

import (
	"encoding/json"
	"time"

	"github.com/sluice/sluice/internal/api/timeline"
	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/turn/pause"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

// MaxPageSize is the most that one page holds.
const MaxPageSize = 500

// Refusal is the body of an answer that is not a success.
type Refusal struct {
	Code    string `json:"errorCode"`
	Message string `json:"message"`
}

// Pause is a pause without its content.
type Pause struct {
	ID        string    `json:"id"`
	Kind      string    `json:"kind"`
	State     string    `json:"state"`
	TaskID    string    `json:"taskId"`
	ContextID string    `json:"contextId"`
	User      string    `json:"user"`
	Tool      string    `json:"tool,omitempty"`
	Repeat    bool      `json:"repeat,omitempty"`
	Role      string    `json:"role"`
	Allowed   []string  `json:"allowed"`
	Digest    string    `json:"digest,omitempty"`
	CreatedAt time.Time `json:"createdAt"`
	ExpiresAt time.Time `json:"expiresAt,omitzero"`
	Decided   *Decided  `json:"decision,omitempty"`
	// Under a policy with tiers, Approvers are all who have to agree, Step is this one's place among them
	// from 1, and Agreed are the people who took the steps before it.
	Tier      string   `json:"tier,omitempty"`
	Approvers []string `json:"approvers,omitempty"`
	Step      int      `json:"step,omitempty"`
	Agreed    []string `json:"agreed,omitempty"`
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
	// Text, Files and Metadata are what a call sends beside its Input. For a review, Metadata
	// is that of the draft's parts, which goes out with them.
	Text     string            `json:"text,omitempty"`
	Files    []pause.File      `json:"files,omitempty"`
	Metadata []json.RawMessage `json:"metadata,omitempty"`
	Editable bool              `json:"editable"`
	// Total is the user's total with the call, as a decimal number.
	Total string   `json:"total,omitempty"`
	Audit []Record `json:"audit"`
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
	SubRule    string    `json:"subRule,omitempty"`
	Confidence float64   `json:"confidence,omitempty"`
	Reason     string    `json:"reason,omitempty"`
	Digest     string    `json:"digest,omitempty"`
}

// RecordOf returns a record as the API has it.
func RecordOf(r *meshv1.AuditRecord) Record {
	return Record{
		ID: r.GetId(), Time: r.GetTime().AsTime(), Kind: r.GetKind(), Actor: r.GetActor(), TaskID: r.GetTaskId(),
		PauseID: r.GetPauseId(),
		Place:   r.GetPlace(), Policy: r.GetPolicy(), Rule: r.GetRule(), Confidence: r.GetConfidence(),
		Reason: r.GetReason(), Digest: r.GetDigest(), SubRule: r.GetSubRule(),
	}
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
