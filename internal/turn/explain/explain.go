// Package explain takes from an envelope what its task keeps of how it was handled. It copies only times,
// counts, and names that the project or Sluice chose, so an explanation holds no content.
package explain

import (
	"cmp"
	"fmt"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/sluice/sluice/internal/base/meshv1"
)

const (
	// MaxBytes bounds an explanation as a close stores it. The task's record has to fit in one message.
	MaxBytes = 64 << 10
	// detailFormat bounds a detail.
	detailFormat = "%.400s"
)

// Turn returns what an envelope says of its turn so far. Once the envelope has dropped its progress, the route
// and the calls are those that it took before.
func Turn(env *meshv1.Envelope) *meshv1.Explanation {
	taken := env.GetExplanation()
	e := &meshv1.Explanation{
		Turns: taken.GetTurns(), Route: taken.GetRoute(), Calls: taken.GetCalls(),
		OmittedCalls: taken.GetOmittedCalls(),
	}
	if len(e.GetTurns()) == 0 {
		e.Turns = []*meshv1.ExplainedTurn{{
			Id: env.GetTurn(), Cause: meshv1.Word(env.GetCause()), ConfigDigest: env.GetConfigDigest(),
			Began: cmp.Or(env.GetSubmittedAt(), env.GetDecision().GetTime()),
		}}
	}
	if env.GetProgress() != nil {
		e.Route = routeOf(env.GetProgress())
		e.Calls = callsOf(slices.Concat(env.GetProgress().GetDone(), env.GetCalls()))
		e.OmittedCalls = 0
	}
	return bounded(e)
}

// Add returns a task's explanation with a turn whose last event is out. It changes neither argument.
func Add(before *meshv1.Explanation, env *meshv1.Envelope) *meshv1.Explanation {
	return add(before, env, withEnd(Turn(env).GetTurns()[0], env))
}

// AddRunning is Add for a turn that has not ended.
func AddRunning(before *meshv1.Explanation, env *meshv1.Envelope) *meshv1.Explanation {
	return add(before, env, Turn(env).GetTurns()[0])
}

func add(before *meshv1.Explanation, env *meshv1.Envelope, turn *meshv1.ExplainedTurn) *meshv1.Explanation {
	e := proto.CloneOf(cmp.Or(before, new(meshv1.Explanation)))
	now := Turn(env)
	e.Turns = append(e.Turns, turn)
	if now.GetRoute() != nil {
		e.Route = now.GetRoute()
		e.Calls = now.GetCalls()
		e.OmittedCalls = now.GetOmittedCalls()
	}
	for _, r := range slices.Concat(decisionOf(env), env.GetAudit()) {
		r = proto.CloneOf(r)
		r.Tenant = ""
		r.TaskId = ""
		e.Audit = append(e.Audit, r)
	}
	e.Scores = append(e.Scores, env.GetScores()...)
	return bounded(e)
}

// Paused returns the route and the calls of a paused task that has no explanation.
func Paused(checkpoint *meshv1.Checkpoint) *meshv1.Explanation {
	e := Turn(&meshv1.Envelope{Progress: checkpoint.GetProgress(), Calls: checkpoint.GetCalls()})
	e.Turns = nil
	return e
}

// Evaluations returns the scores that were taken after the turn's close.
func Evaluations(env *meshv1.Envelope) []*meshv1.Score {
	e := &meshv1.Explanation{Scores: slices.DeleteFunc(slices.Clone(env.GetScores()), (*meshv1.Score).GetVerification)}
	return bounded(e).GetScores()
}

// withEnd adds how the turn has ended, by the event that the user was sent.
func withEnd(t *meshv1.ExplainedTurn, env *meshv1.Envelope) *meshv1.ExplainedTurn {
	t = proto.CloneOf(t)
	task := env.GetTask()
	t.Ended = task.GetUpdatedAt()
	t.State = task.GetStatus().GetState()
	t.ErrorCode = task.GetStatus().GetFailure().GetErrorCode()
	if t.GetErrorCode() != "" {
		t.Detail = fmt.Sprintf(detailFormat, env.GetOutcome().GetDetail())
	}
	return t
}

// decisionOf repeats the record of the decision or the expiry that started a turn, which the desk has made
// apart from it. The desk's has the same id.
func decisionOf(env *meshv1.Envelope) []*meshv1.AuditRecord {
	d := env.GetDecision()
	if env.GetCause() != meshv1.Envelope_CAUSE_DECISION {
		return nil
	}
	return []*meshv1.AuditRecord{{
		Id: env.GetTurn(), Time: d.GetTime(), Kind: meshv1.AuditDecision, Actor: d.GetActor(),
		PauseId: d.GetPauseId(), Reason: d.GetAction(),
	}}
}

func routeOf(p *meshv1.Progress) *meshv1.Route {
	route := &meshv1.Route{
		Rule: p.GetRule(), ResultRule: p.GetResultRule(), Workflow: p.GetWorkflow().GetName(),
		Tool: p.GetTool(), Revisions: p.GetRevisions(),
	}
	if p.GetController() != nil {
		route.Program = p.GetProgram()
	}
	for _, remark := range p.GetRemarks() {
		for _, asked := range remark.GetStep().GetCalls() {
			if asked.GetRefused() {
				route.RefusedCalls++
			}
		}
	}
	return route
}

// callsOf puts after each call those that its agent has asked for.
func callsOf(calls []*meshv1.Call) (all []*meshv1.ExplainedCall) {
	for _, call := range calls {
		result, approval := call.GetResult(), call.GetApproval()
		all = append(all, &meshv1.ExplainedCall{
			Id: call.GetId(), Alias: call.GetAlias(), Parent: call.GetParent(), Timing: call.GetTiming(),
			Result: result.GetKind(), ErrorCode: result.GetFailure().GetErrorCode(),
			Detail:   fmt.Sprintf(detailFormat, result.GetDetail()),
			Approval: approval.GetState(), Edited: approval.GetProposed() != "",
			Effect: call.GetClaim().GetOutcome(), Retries: call.GetRetries(),
			Tier: approval.GetTier(), Approvers: approval.GetApprovers(), Advice: approval.GetAdvice(),
		})
		all = append(all, callsOf(call.GetMade())...)
	}
	return all
}

// bounded leaves things out until an explanation is within MaxBytes: first the records, which the audit log
// has too, and then from whichever list is longest. Each loses its middle, and keeps how the task began and ended.
func bounded(e *meshv1.Explanation) *meshv1.Explanation {
	for proto.Size(e) > MaxBytes {
		switch longest := max(len(e.GetTurns()), len(e.GetCalls()), len(e.GetScores())); {
		case len(e.GetAudit()) > 2:
			e.Audit = thinned(e.GetAudit(), &e.OmittedRecords)
		case longest <= 2:
			return e
		case len(e.GetScores()) == longest:
			e.Scores = thinned(e.GetScores(), &e.OmittedScores)
		case len(e.GetTurns()) == longest:
			e.Turns = thinned(e.GetTurns(), &e.OmittedTurns)
		default:
			e.Calls = thinned(e.GetCalls(), &e.OmittedCalls)
		}
	}
	return e
}

// thinned returns a list without the tenth in its middle, and counts that.
func thinned[T any](items []T, omitted *uint32) []T {
	n := max(1, len(items)/10)
	from := (len(items) - n) / 2
	*omitted += uint32(n)
	return slices.Concat(items[:from], items[from+n:])
}
