// Package turn is a turn's state machine: the table of its stages, and the transitions between them.
// The transitions are the only code that writes an envelope's outcome, pauses and request.
//
// It belongs to layer 2, and does no I/O. Its folders hold the other decisions that need no broker:
// what a pause allows, and what is remembered.
package turn

import (
	"slices"
	"time"

	"github.com/sluice/sluice/internal/base/meshv1"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

// Stage names a step of a turn, and the consumer that feeds it.
type Stage string

// The stages, in the order of a turn.
const (
	Inbox    Stage = "inbox"
	Open     Stage = "open"
	Resume   Stage = "resume"
	Route    Stage = "route"
	Call     Stage = "call"
	Pause    Stage = "pause"
	Finalize Stage = "finalize"
	Release  Stage = "release"
	Close    Stage = "close"
	Reflect  Stage = "reflect"
	Evaluate Stage = "evaluate"
	Dismiss  Stage = "dismiss"
)

// Done is what a handler returns when no stage follows.
const Done Stage = ""

// ReleaseGrace is the least time that release gets. An answer that was ready in time is still
// delivered after an outage of guard-out.
const ReleaseGrace = time.Minute

// A Row says all that the runner knows of a stage.
type Row struct {
	Stage Stage
	// Service runs the stage.
	Service string
	// Next lists where it may hand on to.
	Next []Stage
	// DirectFrom is the stage that may hand on to it without a write, if one process runs both and that
	// stage's handler allows it.
	DirectFrom Stage
	Phase      Phase
	// ReadsInbox says that it is given submits, and not envelopes.
	ReadsInbox bool
	// RunsWithoutProject says that it also runs for a turn whose configuration cannot be read,
	// so that the user is told of the failure.
	RunsWithoutProject bool
	// SharesSlots has the runner share the slots among users, because the work may wait for a model or
	// an agent. The call stage shares its own, by child as well.
	SharesSlots bool
	// LeastTime is how long it may work even after the turn's deadline.
	LeastTime time.Duration
	Interrupt Interrupt
	Verdict   Verdict
	OnFailure OnFailure
}

// Phase is how far a turn has come.
type Phase int

// The phases.
const (
	// Running is from the turn's opening until its last event.
	Running Phase = iota
	// Admitting comes before that. Messages keep their conversation's order, and do not know their task's trace.
	Admitting
	// Closing stores the turn's end.
	Closing
	// Closed is for work that follows a turn.
	Closed
)

// Interrupt says when a cancel, the deadline or a late refusal ends a stage's work.
type Interrupt int

// The values of Interrupt.
const (
	NeverInterrupted Interrupt = iota
	AlwaysInterrupted
	// UnlessApprovedCallRuns sees an approved side effect that may be under way to its end first.
	UnlessApprovedCallRuns
	// UnlessFailed lets a failure through as it is, whatever else has happened since.
	UnlessFailed
)

// Verdict says whether a stage waits for a parallel input guard.
type Verdict int

// The values of Verdict.
const (
	NoVerdict Verdict = iota
	// VerdictFirst is for the ways to an event, to a pause and to the use of one.
	VerdictFirst
	// VerdictBeforeActing lets only calls that cannot act go ahead of the verdict.
	VerdictBeforeActing
)

// OnFailure says what becomes of a turn when a stage's handler has failed for good.
type OnFailure int

// The values of OnFailure.
const (
	// FailTurn hands the failure to release.
	FailTurn OnFailure = iota
	// RefuseMessage hands on a turn that has only the failure, and nothing of its message.
	RefuseMessage
	// FailHere runs the stage once more, with the failure as the turn's outcome.
	FailHere
	// DropEntry audits the entry and gives it up. The turn is not open, so the user cannot be told.
	DropEntry
	// TryForEver has the entry delivered again.
	TryForEver
	// GiveUp acknowledges the entry. The turn is over, so nothing can fail it.
	GiveUp
)

// table has a row for each stage. To add a stage, add its row, name it in the Next of the stages
// that lead to it, and give its service a handler.
var table = []Row{
	{
		Stage: Inbox, Service: "guard-in", Next: []Stage{Open},
		Phase: Admitting, ReadsInbox: true, OnFailure: RefuseMessage,
	},
	{
		Stage: Open, Service: "memory", Next: []Stage{Route, Resume, Release, Done},
		Phase: Admitting, RunsWithoutProject: true, OnFailure: DropEntry,
	},
	{
		Stage: Resume, Service: "hitl", Next: []Stage{Route, Finalize, Release},
		Interrupt: AlwaysInterrupted, Verdict: VerdictFirst,
	},
	{
		Stage: Route, Service: "router", Next: []Stage{Call, Pause, Finalize, Release}, DirectFrom: Open,
		Interrupt: AlwaysInterrupted, SharesSlots: true,
	},
	{
		// It leads to itself because an agent's call and the side effects that it asks for take turns.
		Stage: Call, Service: "caller", Next: []Stage{Route, Call, Pause, Finalize, Release},
		Interrupt: UnlessApprovedCallRuns, Verdict: VerdictBeforeActing,
	},
	{
		Stage: Pause, Service: "hitl", Next: []Stage{Route, Call, Finalize, Release},
		Interrupt: AlwaysInterrupted, Verdict: VerdictFirst,
	},
	{
		Stage: Finalize, Service: "finalizer", Next: []Stage{Route, Pause, Release},
		Interrupt: AlwaysInterrupted, SharesSlots: true,
	},
	{
		// It leads to Pause because a child may stream part of an answer, and then ask a question.
		Stage: Release, Service: "guard-out", Next: []Stage{Close, Route, Pause}, DirectFrom: Call,
		Interrupt: UnlessFailed, Verdict: VerdictFirst, OnFailure: FailHere,
		RunsWithoutProject: true, SharesSlots: true, LeastTime: ReleaseGrace,
	},
	{
		Stage: Close, Service: "memory", Next: []Stage{Reflect, Evaluate, Dismiss, Done},
		Phase: Closing, RunsWithoutProject: true, OnFailure: TryForEver,
	},
	{
		Stage: Reflect, Service: "memory", Next: []Stage{Evaluate, Dismiss, Done},
		Phase: Closed, SharesSlots: true, OnFailure: GiveUp,
	},
	{
		// It leads back to Reflect, which stores the scores with the task.
		Stage: Evaluate, Service: "finalizer", Next: []Stage{Reflect, Done},
		Phase: Closed, SharesSlots: true, OnFailure: GiveUp,
	},
	{
		Stage: Dismiss, Service: "caller", Next: []Stage{Done},
		Phase: Closed, SharesSlots: true, OnFailure: GiveUp,
	},
}

// Stages lists every stage, in the order of a turn.
var Stages = func() (stages []Stage) {
	for _, row := range table {
		stages = append(stages, row.Stage)
	}
	return stages
}()

// Row returns the stage's row, or an empty one for a name that is no stage.
func (s Stage) Row() Row {
	i := slices.Index(Stages, s)
	if i < 0 {
		return Row{}
	}
	return table[i]
}

// Service returns the name of the service that runs the stage.
func (s Stage) Service() string { return s.Row().Service }

// LeadsTo reports whether the stage may hand on to next.
func (r Row) LeadsTo(next Stage) bool { return slices.Contains(r.Next, next) }

// Interruptible reports whether a cancel, the deadline or a late refusal ends the work on an envelope.
func (r Row) Interruptible(env *meshv1.Envelope) bool {
	switch r.Interrupt {
	case UnlessApprovedCallRuns:
		return !slices.ContainsFunc(env.GetCalls(), (*meshv1.Call).ApprovedUnderWay)
	case UnlessFailed:
		return env.GetOutcome().GetState() != sluicev1.State_STATE_FAILED || len(env.GetPauses()) > 0
	}
	return r.Interrupt == AlwaysInterrupted
}

// NeedsVerdict reports whether the work on an envelope has to wait for a parallel input guard.
// mayAct says whether a call could change anything without passing a pause first.
func (r Row) NeedsVerdict(env *meshv1.Envelope, mayAct func(*meshv1.Call) bool) bool {
	if env.GetAwaitedVerdict() == "" {
		return false
	}
	return r.Verdict == VerdictFirst || r.Verdict == VerdictBeforeActing && slices.ContainsFunc(env.GetCalls(), mayAct)
}
