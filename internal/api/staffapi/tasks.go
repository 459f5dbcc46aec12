package staffapi

import (
	"fmt"
	"time"

	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/guardrail"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

// Task is a task without its content.
type Task struct {
	TaskID    string    `json:"taskId"`
	User      string    `json:"user"`
	ContextID string    `json:"contextId"`
	State     string    `json:"state"`
	ErrorCode string    `json:"errorCode,omitempty"`
	CreatedAt time.Time `json:"createdAt"`
	UpdatedAt time.Time `json:"updatedAt"`
	Route     Route     `json:"route,omitzero"`
	// GivenUp says that the task has failed on a call that was given up, and may have taken effect.
	GivenUp bool `json:"givenUp,omitempty"`
}

// Tasks is a page of tasks.
type Tasks struct {
	Tasks         []Task `json:"tasks"`
	NextPageToken string `json:"nextPageToken,omitempty"`
}

// Route is who chose a task's steps.
type Route struct {
	Rule       string `json:"rule,omitempty"`
	ResultRule string `json:"resultRule,omitempty"`
	Program    string `json:"program,omitempty"`
	Workflow   string `json:"workflow,omitempty"`
	// Tool is set if the task is nothing but a call of it.
	Tool         string `json:"tool,omitempty"`
	Revisions    uint32 `json:"revisions,omitempty"`
	RefusedCalls uint32 `json:"refusedCalls,omitempty"`
}

// Explanation says how a task was handled, without its content.
type Explanation struct {
	Task
	// ConfigDigest is that of the last turn.
	ConfigDigest string      `json:"configDigest,omitempty"`
	Failure      *Failure    `json:"failure,omitempty"`
	Turns        []Turn      `json:"turns"`
	Calls        []Call      `json:"calls"`
	Pauses       []TaskPause `json:"pauses"`
	// Guardrails counts each policy's checks, and Audit has each verdict that did something.
	Guardrails []*guardrail.PolicyReport `json:"guardrails"`
	Scores     []Score                   `json:"scores"`
	Usage      Usage                     `json:"usage"`
	Audit      []Record                  `json:"audit"`
	Omitted    Omitted                   `json:"omitted,omitzero"`
}

// Failure says why a task has failed.
type Failure struct {
	ErrorCode string `json:"errorCode"`
	// Message is what the code means, and Detail what is known beyond that.
	Message string `json:"message"`
	Detail  string `json:"detail,omitempty"`
	// CallID and Tool name the call that failed in the same way, if there is one.
	CallID string `json:"callId,omitempty"`
	Tool   string `json:"tool,omitempty"`
	// Rules are those that blocked the task, each after its policy.
	Rules []string `json:"rules,omitempty"`
}

// Turn is one run of a task.
type Turn struct {
	Number       int       `json:"number"`
	Cause        string    `json:"cause"`
	ConfigDigest string    `json:"configDigest"`
	Began        time.Time `json:"began,omitzero"`
	Ended        time.Time `json:"ended,omitzero"`
	Seconds      float64   `json:"seconds,omitempty"`
	State        string    `json:"state"`
	ErrorCode    string    `json:"errorCode,omitempty"`
	Detail       string    `json:"detail,omitempty"`
}

// Call is one request to a child. One whose child asked a question is listed again for each reply.
type Call struct {
	ID   string `json:"id"`
	Tool string `json:"tool"`
	// Parent is the id of the call to the agent that asked for this one.
	Parent    string    `json:"parent,omitempty"`
	Outcome   string    `json:"outcome"`
	Started   time.Time `json:"started,omitzero"`
	Seconds   float64   `json:"seconds,omitempty"`
	ErrorCode string    `json:"errorCode,omitempty"`
	Detail    string    `json:"detail,omitempty"`
	Approval  string    `json:"approval,omitempty"`
	Edited    bool      `json:"edited,omitempty"`
	Tier      string    `json:"tier,omitempty"`
	Approvers []string  `json:"approvers,omitempty"`
	// Advice is that of the approval policy's reviewer.
	Advice  string `json:"advice,omitempty"`
	Effect  string `json:"effect,omitempty"`
	Retries uint32 `json:"retries,omitempty"`
}

// GivenUp reports whether the call counts as failed although it may have taken effect.
func (c Call) GivenUp() bool {
	return c.ErrorCode == sluicev1.CodeChildFailed && c.Effect == meshv1.Word(meshv1.Claim_OUTCOME_UNKNOWN)
}

// TaskPause is a pause of a task, for staff or for its user, with how it ended.
type TaskPause struct {
	ID        string    `json:"id"`
	Kind      string    `json:"kind"`
	Tool      string    `json:"tool,omitempty"`
	State     string    `json:"state"`
	CreatedAt time.Time `json:"createdAt"`
	SettledAt time.Time `json:"settledAt,omitzero"`
	Action    string    `json:"action,omitempty"`
	Actor     string    `json:"actor,omitempty"`
}

// Score is an evaluator's mark for the answer or, with a CallID, for that call's result.
type Score struct {
	Evaluator    string   `json:"evaluator"`
	Value        *float64 `json:"value,omitempty"`
	ErrorCode    string   `json:"errorCode,omitempty"`
	Verification bool     `json:"verification,omitempty"`
	CallID       string   `json:"callId,omitempty"`
	Tool         string   `json:"tool,omitempty"`
}

// Usage is what models have used for a task. Models and the cost last as long as retention.usage.
type Usage struct {
	Tokens
	Models []ModelUsage `json:"models"`
}

// ModelUsage is one model's part of a Usage.
type ModelUsage struct {
	Model string `json:"model"`
	Tokens
}

// Tokens counts tokens, and says what those with a price have cost.
type Tokens struct {
	InputTokens     int64   `json:"inputTokens"`
	OutputTokens    int64   `json:"outputTokens"`
	EstimatedTokens int64   `json:"estimatedTokens,omitempty"`
	UnpricedTokens  int64   `json:"unpricedTokens,omitempty"`
	Cost            float64 `json:"cost"`
}

// Add adds more to t.
func (t *Tokens) Add(more Tokens) {
	t.InputTokens += more.InputTokens
	t.OutputTokens += more.OutputTokens
	t.EstimatedTokens += more.EstimatedTokens
	t.UnpricedTokens += more.UnpricedTokens
	t.Cost += more.Cost
}

// Price returns the cost with more decimals the smaller it is, or "-" if no token had a price.
func (t Tokens) Price() string {
	switch {
	case t.Cost == 0 && t.UnpricedTokens == t.InputTokens+t.OutputTokens:
		return "-"
	case t.Cost >= 1:
		return fmt.Sprintf("%.2f", t.Cost)
	case t.Cost >= 0.0005, t.Cost == 0:
		return fmt.Sprintf("%.4f", t.Cost)
	}
	return fmt.Sprintf("%.6f", t.Cost)
}

// Took says how long a turn or a call took, or "-".
func Took(seconds float64) string {
	switch {
	case seconds <= 0:
		return "-"
	case seconds < 0.01:
		return fmt.Sprintf("%.1f ms", seconds*1000)
	case seconds < 1:
		return fmt.Sprintf("%.0f ms", seconds*1000)
	}
	return fmt.Sprintf("%.1f s", seconds)
}

// Omitted counts what an explanation lacks.
type Omitted struct {
	// EarlierTurns were closed by a release that kept no explanation.
	EarlierTurns int `json:"earlierTurns,omitempty"`
	// The others are from the middle of a very long task.
	Turns   int `json:"turns,omitempty"`
	Calls   int `json:"calls,omitempty"`
	Records int `json:"records,omitempty"`
	Scores  int `json:"scores,omitempty"`
}

// Conversation is a page of what a user has said and been told.
type Conversation struct {
	User      string `json:"user"`
	ContextID string `json:"contextId"`
	// Exchanges are oldest first, and NextPageToken leads to earlier ones.
	Exchanges     []TaskExchange `json:"exchanges"`
	NextPageToken string         `json:"nextPageToken,omitempty"`
}

// TaskExchange is one turn of a Conversation.
type TaskExchange struct {
	TaskID string    `json:"taskId"`
	Time   time.Time `json:"time,omitzero"`
	Exchange
	State     string `json:"state,omitempty"`
	ErrorCode string `json:"errorCode,omitempty"`
	// Told is the sentence that the user got for a failure.
	Told string `json:"told,omitempty"`
}
