package replay

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"

	"github.com/tidwall/sjson"
	"google.golang.org/protobuf/proto"

	"github.com/sluice/sluice/internal/base/fault"
	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/base/say"
	"github.com/sluice/sluice/internal/project/contracts"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

// MaskedArgument is the reason for rejecting a side effect that would be sent a mask.
const MaskedArgument = "It needs a value that a content policy has masked, and a mask is never sent in a value's place."

// NotApproved is the answer of a task that ends with a call which was rejected.
func NotApproved(call *meshv1.Call, language *say.Language) *sluicev1.Part {
	if call.GetApproval() == nil && sluicev1.Text(call.GetResult().GetParts()) == MaskedArgument {
		return sluicev1.TextPart(language.Say("approval.masked"))
	}
	return sluicev1.TextPart(cmp.Or(call.GetApproval().GetRejection(), language.Say("approval.rejected")))
}

// Call is a call that a function wants made.
type Call struct {
	Key, Alias string
	Input      *sluicev1.Message
}

// Result is what came of a Call.
type Result struct {
	// Call is the function's own copy, with the first input that was sent.
	Call *meshv1.Call
	// Findings is a JSON list of contracts.Finding.
	Findings []byte
	Asked    bool
	Err      error
}

// Calls returns the results of calls that are made side by side.
func (s *Session) Calls(calls []Call) (results []Result) {
	s.do(func() {
		if len(calls) > meshv1.MaxCalls {
			s.misuse("gathers more than 16 calls", "Split them over several Gathers")
			return
		}
		var planned []*meshv1.Call
		for _, call := range calls {
			switch op, plan := s.call(call, len(planned), len(calls) > 1); {
			case op == nil:
				return
			case plan != nil:
				planned = append(planned, plan)
			default:
				results = append(results, s.result(op))
			}
		}
		if planned != nil {
			s.stop = &Stop{Calls: planned}
		}
	})
	return results
}

// Last has a call's result be the answer, once the function has returned.
func (s *Session) Last(call Call) {
	s.do(func() {
		if op, plan := s.call(call, 0, false); plan != nil {
			s.last = &Stop{Calls: []*meshv1.Call{plan}, Last: true}
		} else if op != nil {
			s.last = &Stop{Call: finished(s.Env, op.GetCallId())}
		}
	})
}

// call returns a call's record, and its plan if it is yet to be made. Without a record,
// the run has failed.
func (s *Session) call(call Call, planned int, gathered bool) (*meshv1.Operation, *meshv1.Call) {
	if !s.useKey(call.Key) {
		return nil, nil
	}
	sum := digest(call.Input, call.Key, call.Alias)
	if op, ok := s.begin(meshv1.Operation_KIND_CALL, sum); op != nil || !ok {
		return op, nil
	}
	if !s.HasAgent(call.Alias) {
		s.misuse("calls an agent that is not configured", "Add its alias to [agents]")
		return nil, nil
	}
	if s.feedback != "" && !gathered {
		revision := map[string]any{"number": s.Env.GetProgress().GetRevisions(), "feedback": s.feedback}
		// Only a bad path fails.
		call.Input.Metadata, _ = sjson.SetBytes(call.Input.GetMetadata(), "revision", revision)
	}
	plan := &meshv1.Call{Id: s.Env.GetProgress().CallID(planned), Alias: call.Alias, Input: call.Input}
	op := &meshv1.Operation{Kind: meshv1.Operation_KIND_CALL, Digest: sum, CallId: plan.GetId(), Gathered: gathered}
	if !s.add(op) {
		return nil, nil
	}
	return op, plan
}

func (s *Session) result(op *meshv1.Operation) Result {
	call, done := finished(s.Env, op.GetCallId()), s.Env.GetProgress().GetDone()
	if call == nil {
		s.err = errors.New("a recorded call has no result")
		return Result{}
	}
	if op.GetValue() == nil {
		// The contracts may change before the next run.
		// Facts are valid JSON.
		op.Value, _ = json.Marshal(append([]contracts.Finding{},
			s.Contracts.Findings(call.GetResult().GetParts(), "")...))
	}
	first := done[slices.IndexFunc(done, func(c *meshv1.Call) bool { return c.GetId() == call.GetId() })]
	r := Result{Call: proto.CloneOf(call), Findings: op.GetValue(), Asked: first != call}
	r.Call.Input = proto.CloneOf(first.GetInput())
	r.Call.Result.Parts = s.partsAsRead(r.Call.GetResult().GetParts())
	switch call.GetResult().GetKind() {
	case meshv1.Result_KIND_COMPLETED:
	case meshv1.Result_KIND_REJECTED:
		r.Err = s.give(&sluicev1.Failure{ErrorCode: "REJECTED", Message: "The call was not approved."}, call)
	default:
		r.Err = s.give(cmp.Or(call.GetResult().GetFailure(), fault.New(sluicev1.CodeChildFailed, nil).Failure()), call)
	}
	return r
}

// Ask returns the user's reply to a question.
func (s *Session) Ask(question *sluicev1.Message) (reply *sluicev1.Message) {
	sum := digest(question)
	s.do(func() {
		if op, ok := s.begin(meshv1.Operation_KIND_ASK, sum); op != nil {
			reply = s.asRead(op.GetReply())
		} else if ok && len(question.GetParts()) == 0 {
			s.misuse("asks an empty question", "Give it a text")
		} else if ok && s.add(&meshv1.Operation{Kind: meshv1.Operation_KIND_ASK, Digest: sum}) {
			s.stop = &Stop{Question: question}
		}
	})
	return reply
}

// Step returns what fn gave the first time. Its error comes back in the same form then as later.
func (s *Session) Step(key string, fn func() ([]byte, error)) (value []byte, err error) {
	sum := digest(nil, key)
	var op *meshv1.Operation
	s.do(func() {
		if ok := s.useKey(key); ok {
			op, ok = s.begin(meshv1.Operation_KIND_STEP, sum)
			s.inStep = ok && op == nil
		}
	})
	if op == nil {
		op = &meshv1.Operation{Kind: meshv1.Operation_KIND_STEP, Digest: sum}
		if op.Value, err = fn(); err != nil {
			op.Value, op.Failure = []byte(err.Error()), fault.Of(Sealed(err)).Failure()
		}
		s.do(func() {
			s.inStep = false
			s.keep(op)
		})
	}
	if f := op.GetFailure(); f != nil {
		return nil, &sluicev1.Failure{
			ErrorCode: f.GetErrorCode(), Retryable: f.GetRetryable(), Message: string(op.GetValue()),
		}
	}
	return op.GetValue(), nil
}

// keep records an operation that has been carried out here, and makes that durable.
func (s *Session) keep(op *meshv1.Operation) {
	// What ended because the worker is stopping is no result.
	s.err = context.Cause(s.ctx)
	if s.err == nil && s.add(op) {
		s.err = s.Note(s.ctx)
	}
}

// Generate returns a generator's text. Of the input's data it is shown only the facts.
func (s *Session) Generate(generator string, input *sluicev1.Message) (text string, err error) {
	sum := digest(input, generator)
	s.do(func() {
		op, ok := s.begin(meshv1.Operation_KIND_GENERATE, sum)
		if ok && op == nil {
			op = s.generate(generator, input, sum)
		}
		text = string(op.GetValue())
		if op.GetFailure() != nil {
			err = s.give(op.GetFailure(), nil)
		}
	})
	return text, err
}

func (s *Session) generate(generator string, input *sluicev1.Message, sum []byte) *meshv1.Operation {
	if !s.HasGenerator(generator) {
		s.misuse("uses a generator that is not configured", "Add it to [generators], or with sluice.Generator")
		return nil
	}
	text, err := s.Host.Generate(s.ctx, generator, Prompt{
		Text: meshv1.Lines(input.GetParts()), Feedback: s.feedback,
		Findings: s.Contracts.Findings(input.GetParts(), ""),
	})
	op := &meshv1.Operation{Kind: meshv1.Operation_KIND_GENERATE, Digest: sum, Value: []byte(text)}
	if f, ok := errors.AsType[*fault.Error](err); ok {
		op.Value, op.Failure = nil, f.Failure()
	} else if err != nil {
		s.err = err
		return nil
	}
	s.keep(op)
	return op
}

// Route has the rules take the task over with a folded input, once the function has returned.
func (s *Session) Route(input *sluicev1.Message) (err error) {
	sum := digest(input)
	s.do(func() {
		op, ok := s.begin(meshv1.Operation_KIND_ROUTE, sum)
		if ok && op == nil {
			op = (&meshv1.Operation{Kind: meshv1.Operation_KIND_ROUTE, Digest: sum})
			if !s.Routes(input) {
				op.Failure = fault.New(sluicev1.CodeNoRoute, nil).Failure()
			}
			ok = s.add(op)
		}
		if op.GetFailure() != nil {
			err = s.give(op.GetFailure(), nil)
		} else if ok {
			s.last = &Stop{Input: input}
		}
	})
	return err
}

// File returns the bytes of a stored file. They never change, so they are not recorded.
func (s *Session) File(blob *sluicev1.Blob) (content []byte, err error) {
	s.do(func() {
		content, s.err = s.ReadFile(s.ctx, blob)
		if f, gone := errors.AsType[*fault.Error](s.err); gone {
			s.err, err = nil, s.give(f.Failure(), nil)
		}
	})
	return content, err
}
