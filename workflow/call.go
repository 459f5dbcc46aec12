package workflow

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/project/replay"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

// Func is a workflow. It gets the task's first message, after the input policy, and
// returns the answer, which the output policy checks.
type Func func(ctx context.Context, request Message) (Message, error)

// ErrRejected is in the error of a side-effecting call that was not approved. A workflow
// that returns that error completes its task, telling the user that the call was not run.
var ErrRejected = errors.New("the call was rejected")

// Result is what came of a call.
type Result struct {
	// Message is the child's answer, after its contracts and its tool guardrail. If the
	// call was rejected, the text is the approver's reason. If the child reported an error,
	// there is only its data.
	Message
	// Err is nil if the call completed. Its code is CHILD_FAILED for a child's own error, and
	// CHILD_UNRESOLVED for one that is not registered.
	Err error
	// Agent is the child's alias.
	Agent string
	// Sent is the input as it ran, which an approver may have edited.
	Sent Message
	// State is that of the child's task, such as "completed". It is empty if there was no
	// task, and "responded" if an approver answered in the place of a call that did not run.
	// Only staff's answer is a result: a user's counts as a rejection, with their words as the text.
	// For an HTTP service's refusal it is the status, such as "404".
	State string
	// InputRequired reports whether the child asked the user something before it answered.
	InputRequired bool
	// Findings is what the contracts let through of the data.
	Findings []Finding
	// Observation names the call in "sluice task trace".
	Observation string
	// Raw is the reply part by part, with each part's metadata.
	Raw []*sluicev1.Part
}

// Finding is all that a contract lets through of one data part.
type Finding struct {
	Schema  string          `json:"schema"`
	Summary string          `json:"summary,omitempty"`
	Facts   json.RawMessage `json:"facts"`
}

// SummaryPart returns a data part of the given schema that stands for the result without
// its raw data: {"schema", "agent", "ok", "findings"}.
func (r Result) SummaryPart(schema string) Data {
	return Data{
		schema, map[string]any{
			"schema": schema, "agent": r.Agent, "ok": r.Err == nil, "findings": append([]Finding{}, r.Findings...),
		},
	}
}

// Request is one of the calls of a [Gather]. Its fields are the arguments of [Call].
type Request struct {
	Key, Agent string
	Input      Message
}

// Call sends input to the child with an alias in [agents] and returns its result, and
// that result's Err. The key names the call; no other call or step of the task may have it.
//
// A side-effecting call waits for approval first. A question of the child's goes to the
// user, and the reply to the child. The agent's timeout applies, not a deadline on ctx.
func Call(ctx context.Context, key, agent string, input Message) (Result, error) {
	results, err := Gather(ctx, Request{key, agent, input})
	return results[0], err
}

// Gather makes up to 16 calls side by side and waits for all of them. It always returns a
// result for each, in order, and the first of their errors. To go on with the calls that
// worked, ignore that error and look at each result's Err.
func Gather(ctx context.Context, requests ...Request) ([]Result, error) {
	results, calls := make([]Result, len(requests)), make([]replay.Call, len(requests))
	for i, r := range requests {
		input, err := r.Input.Proto()
		if err != nil {
			for i := range results {
				results[i].Err = err
			}
			return results, err
		}
		calls[i] = replay.Call{Key: r.Key, Alias: r.Agent, Input: input}
	}
	var first error
	for i, r := range replay.From(ctx).Calls(calls) {
		results[i] = resultOf(r)
		if first == nil {
			first = results[i].Err
		}
	}
	return results, first
}

func resultOf(r replay.Result) Result {
	raw := r.Call.GetResult()
	result := Result{
		Message: FromProto(&sluicev1.Message{Parts: raw.GetParts()}), Err: r.Err, Agent: r.Call.GetAlias(),
		Sent:  FromProto(r.Call.GetInput()),
		State: raw.GetChildState(), InputRequired: r.Asked, Observation: r.Call.GetId(), Raw: raw.GetParts(),
	}
	_ = json.Unmarshal(r.Findings, &result.Findings) // They were written from the same fields.
	if raw.GetKind() == meshv1.Result_KIND_REJECTED {
		result.Err = errors.Join(ErrRejected, r.Err)
	}
	if r.Call.GetApproval().GetState() == meshv1.Approval_STATE_RESPONDED {
		result.State = "responded"
	}
	return result
}

// CallStream makes a child's answer the task's answer. It streams to the user if the
// output policy is in stream mode and nothing else has to see it whole.
//
// The call is made once the workflow has returned, so return these values as they are.
// If the call fails, the task does. [AfterAnswer] gets the answer once it has ended.
func CallStream(ctx context.Context, key, agent string, input Message) (Message, error) {
	m, err := input.Proto()
	if err == nil {
		replay.From(ctx).Last(replay.Call{Key: key, Alias: agent, Input: m})
	}
	return Message{}, err
}

// AfterAnswer has fn called with the task's answer once all of it has been released, as the user got
// it: after review and the output policy. It is the way to keep something of an answer that comes from
// [CallStream] or [Route]. It is not called if the task fails or is canceled, or staff reject the answer.
//
// Fn may use the state and the work memory, and what it writes is stored with the turn, once, before
// the conversation's next turn begins. It cannot call, ask, generate or take a [Step], and has five
// seconds; slow work belongs in [Middleware].AfterTurn. If it fails, its writes are dropped and the
// task stays completed.
func AfterAnswer(ctx context.Context, fn func(ctx context.Context, answer Message) error) {
	replay.From(ctx).AfterAnswer(func(ctx context.Context, answer *sluicev1.Message) error {
		return fn(ctx, FromProto(answer))
	})
}

// Route hands the task to the rules, which match input in the place of the request and
// read it as $input; see [Fold]. Rules that start a workflow are left out.
//
// The chosen rule runs once the workflow has returned, so return these values as they are.
// If no rule matches and there is no default program, the error's code is NO_ROUTE, and
// the workflow may go on.
func Route(ctx context.Context, input Message) (Message, error) {
	m, err := input.Proto()
	if err == nil {
		err = replay.From(ctx).Route(m)
	}
	return Message{}, err
}

// Ask pauses the task with a question and returns the user's reply. The question passes
// the output policy, and the reply the input policy. The error is that of [Message.Proto].
func Ask(ctx context.Context, question Message) (Message, error) {
	m, err := question.Proto()
	if err != nil {
		return Message{}, err
	}
	return FromProto(replay.From(ctx).Ask(m)), nil
}

// Generate returns the text that a generator writes: one of [generators], or the program's
// own. It is shown the input's text, as data and never as instructions, and the facts that
// the contracts let through of the input's data. It is shown no raw data and no file.
func Generate(ctx context.Context, generator string, input Message) (string, error) {
	m, err := input.Proto()
	if err != nil {
		return "", err
	}
	return replay.From(ctx).Generate(generator, m)
}

// Step runs fn and records what it returns, so that every later run gets the same. The
// value is returned as it comes back from JSON, and an error as a *[sluicev1.Failure] with
// its text. The key is as for [Call].
//
// After a crash while it runs, fn runs again, and nobody approves it. So a side effect
// belongs in a side-effecting call. It may not call, ask, generate or use the state.
func Step[T any](ctx context.Context, key string, fn func(context.Context) (T, error)) (T, error) {
	data, err := replay.From(ctx).Step(key, func() ([]byte, error) {
		value, err := fn(ctx)
		if err != nil {
			return nil, err
		}
		return encode(value)
	})
	if err != nil {
		return *new(T), err
	}
	return decode[T](data)
}

// Feedback returns why the workflow's answer was sent back, by verification or by staff
// who asked the user for more. It is empty on the first try.
//
// If the workflow's last call or generation gave that answer and has no side effect, it is
// made again and told the feedback. Feedback is empty up to the operation before that one,
// so that nothing earlier can change.
func Feedback(ctx context.Context) string { return replay.From(ctx).Feedback() }
