package config

import (
	"math"
	"regexp"
	"time"

	"github.com/sluice/sluice/internal/project/document"
)

// The values of Orchestrator.StateBackend.
const (
	BackendJetStream = "jetstream"
	BackendPostgres  = "postgres"
	BackendInMemory  = "in_memory"
)

// The values of Orchestrator.OnBusy.
const (
	OnBusyEnqueue   = "enqueue"
	OnBusyReject    = "reject"
	OnBusyInterrupt = "interrupt"
)

// Orchestrator is the [orchestrator] table.
type Orchestrator struct {
	ID           string
	StateBackend string
	Name         string
	Description  string
	// DefaultProgram runs when no rule matches: the one named, else the only one, else none.
	DefaultProgram string
	OnBusy         string
	TurnTimeout    time.Duration
}

// Limits is the [limits] table.
type Limits struct {
	MaxStateBytes   int
	MaxMessages     int
	MaxRequestBytes int
	// MaxToolCallsPerConversation is 0 for no limit.
	MaxToolCallsPerConversation int
	// WorkflowTimeout bounds a workflow between two operations, a step, and a generator in Go.
	WorkflowTimeout time.Duration
	// QuestionTimeout is how long a question waits for the user.
	QuestionTimeout time.Duration
}

// Retention is the [retention] table. Zero keeps for ever.
type Retention struct {
	JournalKeep, Events, Tasks, Conversations, Audit, Usage time.Duration
}

// The id is a token of every subject and a piece of every stream's name.
var orchestratorID = regexp.MustCompile(`^[A-Za-z0-9_-]{1,64}$`)

func (l *loader) orchestrator() {
	n := l.root.Get("orchestrator")
	id := n.Get("id").Required().Text("")
	if id != "" && !orchestratorID.MatchString(id) {
		n.Get("id").Errorf("id must be 1 to 64 of A-Z, a-z, 0-9, _ and -, not %q", id)
	}
	l.Orchestrator = Orchestrator{
		ID:             id,
		StateBackend:   n.Get("state_backend").OneOf(BackendJetStream, BackendPostgres, BackendInMemory),
		Name:           n.Get("name").Text(id),
		Description:    n.Get("description").Text(""),
		DefaultProgram: l.defaultProgram(n.Get("default_program")),
		OnBusy:         n.Get("on_busy").OneOf(OnBusyEnqueue, OnBusyReject, OnBusyInterrupt),
		TurnTimeout:    n.Get("turn_timeout").Duration(10*time.Minute, time.Millisecond),
	}
}

func (l *loader) limits() { l.Limits = ReadLimits(l.root.Get("limits")) }

// ReadLimits reads a [limits] table.
func ReadLimits(n *document.Node) Limits {
	return Limits{
		MaxStateBytes:               n.Get("max_state_bytes").Int(512<<10, 1, math.MaxInt32),
		MaxMessages:                 n.Get("max_messages").Int(50, 1, math.MaxInt32),
		MaxRequestBytes:             n.Get("max_request_bytes").Int(16<<20, 1, math.MaxInt32),
		MaxToolCallsPerConversation: n.Get("max_tool_calls_per_conversation").Int(0, 1, math.MaxInt32),
		WorkflowTimeout:             n.Get("workflow_timeout").Duration(30*time.Second, time.Millisecond),
		QuestionTimeout:             n.Get("question_timeout").Duration(720*time.Hour, time.Millisecond),
	}
}

func (l *loader) retention() {
	n := l.root.Get("retention")
	r := Retention{
		JournalKeep:   n.Get("journal_keep").Duration(time.Hour, 0),
		Events:        n.Get("events").Duration(24*time.Hour, 0),
		Tasks:         n.Get("tasks").Duration(720*time.Hour, 0),
		Conversations: n.Get("conversations").Duration(2160*time.Hour, 0),
		Audit:         n.Get("audit").Duration(8760*time.Hour, 0),
		Usage:         n.Get("usage").Duration(8760*time.Hour, 0),
	}
	// A task id that is used again must find no events and no journal of its namesake.
	for key, keep := range map[string]time.Duration{"events": r.Events, "journal_keep": r.JournalKeep} {
		if r.Tasks == 0 || keep != 0 && keep <= r.Tasks {
			continue
		}
		at, shown := n.Get("tasks"), keep.String()
		if !at.Exists() {
			at = n.Get(key)
		}
		if keep == 0 {
			shown = "for ever"
		}
		at.Errorf("tasks (%v) must be kept at least as long as %s (%s)", r.Tasks, key, shown)
	}
	l.Retention = r
}
