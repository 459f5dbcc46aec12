// Package explanation puts together what is known of how a task was handled: what its closes have stored, its
// running turn, its audit records and its charges. The console, the staff API and the command show the same.
package explanation

import (
	"cmp"
	"context"
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/sluice/sluice/internal/api/staffapi"
	"github.com/sluice/sluice/internal/base/fault"
	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/bus"
	"github.com/sluice/sluice/internal/guardrail"
	"github.com/sluice/sluice/internal/store"
	"github.com/sluice/sluice/internal/turn/explain"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

const (
	// mostRecords bounds what is read of the audit log, so that an explanation fits in one reply.
	mostRecords = 1000
	// admission is how long before its creation a task is taken to have been sent, if that is not known.
	admission = 10 * time.Minute
	// afterwards is how long after a task's end an evaluator may still be charged to it.
	afterwards = 24 * time.Hour
)

// Of explains a stored task.
func Of(ctx context.Context, b *bus.Bus, st store.Store, record *meshv1.TaskRecord) (staffapi.Explanation, error) {
	e, err := withOpenTurn(ctx, b, record)
	if err != nil {
		return staffapi.Explanation{}, err
	}
	out := staffapi.Explanation{Task: TaskOf(record), Omitted: omittedOf(e, record)}
	out.Route = routeOf(e.GetRoute())
	out.Turns = turnsOf(e, record.GetTurns())
	// What is older is of an earlier task with the same id.
	since := out.CreatedAt.Add(-admission)
	for _, t := range out.Turns {
		out.ConfigDigest = t.ConfigDigest
		if t.Number == 1 {
			since = cmp.Or(t.Began, since)
		}
	}
	records, err := recordsOf(ctx, st, record, e.GetAudit(), since)
	if err != nil {
		return staffapi.Explanation{}, err
	}
	out.Omitted.Records = max(0, len(e.GetAudit())+int(e.GetOmittedRecords())-len(records))
	var report guardrail.Report
	report.AddChecks(record.GetHistory().GetChecks()...)
	out.Audit = []staffapi.Record{}
	for _, r := range records {
		report.AddRecord(r)
		out.Audit = append(out.Audit, staffapi.RecordOf(r))
	}
	out.Guardrails = report.Policies()
	out.Calls = callsOf(e, record)
	out.Pauses = pausesOf(out.Audit, record)
	out.Scores = scoresOf(e.GetScores())
	out.Failure = failureOf(out)
	out.Usage, err = usageOf(ctx, st, record, since)
	return out, err
}

// TaskOf returns a task as a list shows it.
func TaskOf(record *meshv1.TaskRecord) staffapi.Task {
	task := record.GetTask()
	state, errorCode := store.Standing(record)
	return staffapi.Task{
		TaskID: task.GetTaskId(), User: task.GetUser(), ContextID: task.GetContextId(),
		State: meshv1.Word(state), ErrorCode: errorCode,
		CreatedAt: timeOf(task.GetCreatedAt()), UpdatedAt: timeOf(task.GetUpdatedAt()),
		Route:   routeOf(record.GetHistory().GetExplanation().GetRoute()),
		GivenUp: errorCode == sluicev1.CodeChildFailed && endsGivenUp(record),
	}
}

// withOpenTurn returns the stored explanation with what no close has put into it: the turn that is running, or
// the calls of a task that an earlier release has paused.
func withOpenTurn(ctx context.Context, b *bus.Bus, record *meshv1.TaskRecord) (*meshv1.Explanation, error) {
	e := record.GetHistory().GetExplanation()
	if e == nil && record.GetCheckpoint() != nil {
		checkpoint, err := b.Blobs.Checkpoint(ctx, record)
		if fault.IsOutage(err) {
			return nil, err
		}
		e = explain.Paused(checkpoint)
	}
	if record.GetTurn() == "" {
		return e, nil
	}
	env, err := b.Journal.Latest(ctx, record.GetTenant(), record.GetTask().GetTaskId(), record.GetTurn())
	env = cmp.Or(env, record.GetParked())
	if err != nil || env == nil {
		return e, err
	}
	return explain.AddRunning(e, env), nil
}

func omittedOf(e *meshv1.Explanation, record *meshv1.TaskRecord) staffapi.Omitted {
	omitted := staffapi.Omitted{
		Turns: int(e.GetOmittedTurns()), Calls: int(e.GetOmittedCalls()), Scores: int(e.GetOmittedScores()),
	}
	stored := record.GetHistory().GetExplanation()
	omitted.EarlierTurns = len(record.GetTurns()) - len(stored.GetTurns()) - int(stored.GetOmittedTurns())
	if record.GetTurn() != "" {
		omitted.EarlierTurns--
	}
	return omitted
}

// recordsOf joins the task's own records with the log's, which also has those that were made outside its turns.
func recordsOf(
	ctx context.Context, st store.Store, record *meshv1.TaskRecord, own []*meshv1.AuditRecord, since time.Time,
) ([]*meshv1.AuditRecord, error) {
	records, _, err := st.Audit(ctx, store.AuditQuery{
		Tenant: record.GetTenant(), TaskID: record.GetTask().GetTaskId(), Since: since, Limit: mostRecords,
	})
	logged := map[string]bool{}
	for _, r := range records {
		logged[r.GetId()] = true
	}
	for _, r := range own {
		if !logged[r.GetId()] {
			records = append(records, r)
		}
	}
	slices.SortStableFunc(records, func(a, b *meshv1.AuditRecord) int {
		return a.GetTime().AsTime().Compare(b.GetTime().AsTime())
	})
	return records, err
}

func usageOf(ctx context.Context, st store.Store, record *meshv1.TaskRecord, since time.Time) (staffapi.Usage, error) {
	task := record.GetTask()
	rows, err := st.Usage(ctx, store.UsageQuery{
		Tenant: record.GetTenant(), User: task.GetUser(), TaskID: task.GetTaskId(), ByModel: true,
		Since: since, Until: task.GetUpdatedAt().AsTime().Add(afterwards),
	})
	usage := staffapi.Usage{Models: []staffapi.ModelUsage{}}
	for _, row := range rows {
		usage.Add(TokensOf(row))
		usage.Models = append(usage.Models, staffapi.ModelUsage{Model: row.Model, Tokens: TokensOf(row)})
	}
	// The snapshot's totals outlast the charges, and have no price.
	input := max(0, task.GetUsage().GetInputTokens()-usage.InputTokens)
	output := max(0, task.GetUsage().GetOutputTokens()-usage.OutputTokens)
	usage.Add(staffapi.Tokens{InputTokens: input, OutputTokens: output, UnpricedTokens: input + output})
	return usage, err
}

// TokensOf returns a sum of charges as the API has it.
func TokensOf(row store.UsageRow) staffapi.Tokens {
	return staffapi.Tokens{
		InputTokens: row.Input, OutputTokens: row.Output, EstimatedTokens: row.Estimated,
		UnpricedTokens: row.Unpriced, Cost: row.Cost,
	}
}

func turnsOf(e *meshv1.Explanation, ids []string) []staffapi.Turn {
	turns := []staffapi.Turn{}
	for _, t := range e.GetTurns() {
		turns = append(turns, staffapi.Turn{
			Number: slices.Index(ids, t.GetId()) + 1, Cause: t.GetCause(), ConfigDigest: t.GetConfigDigest(),
			Began: timeOf(t.GetBegan()), Ended: timeOf(t.GetEnded()), Seconds: secondsOf(t.GetBegan(), t.GetEnded()),
			State:     meshv1.Word(cmp.Or(t.GetState(), sluicev1.State_STATE_WORKING)),
			ErrorCode: t.GetErrorCode(), Detail: t.GetDetail(),
		})
	}
	return turns
}

func routeOf(r *meshv1.Route) staffapi.Route {
	return staffapi.Route{
		Rule: r.GetRule(), ResultRule: r.GetResultRule(), Program: r.GetProgram(), Workflow: r.GetWorkflow(),
		Tool: r.GetTool(), Revisions: r.GetRevisions(), RefusedCalls: r.GetRefusedCalls(),
	}
}

func scoresOf(scores []*meshv1.Score) []staffapi.Score {
	all := []staffapi.Score{}
	for _, s := range scores {
		score := staffapi.Score{
			Evaluator: s.GetEvaluator(), ErrorCode: s.GetErrorCode(), Verification: s.GetVerification(),
			CallID: s.GetCallId(), Tool: s.GetAlias(),
		}
		if score.ErrorCode == "" {
			score.Value = new(s.GetValue())
		}
		all = append(all, score)
	}
	return all
}

// timeOf returns the zero time for nil.
func timeOf(t *timestamppb.Timestamp) time.Time {
	if t == nil {
		return time.Time{}
	}
	return t.AsTime()
}

// secondsOf returns 0 unless both times are known.
func secondsOf(from, to *timestamppb.Timestamp) float64 {
	if from == nil || to == nil {
		return 0
	}
	return max(0, to.AsTime().Sub(from.AsTime()).Seconds())
}
