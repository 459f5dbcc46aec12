package replay

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/sluice/sluice/internal/base/meshv1"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

// The record is written to the journal whole at every hand-over, so it is bounded.
const (
	maxOperations  = 500
	maxRecordBytes = 4 << 20
)

const mend = "Put what can differ between runs (time, chance, map order, I/O) in a Step, and give changed code a new " +
	"name while tasks wait"

// digest is the same in every release, which a message's wire form need not be.
func digest(m *sluicev1.Message, words ...string) []byte {
	h := sha256.New()
	fmt.Fprintf(h, "%q%q", words, m.GetMetadata())
	for _, p := range m.GetParts() {
		fmt.Fprintf(h, "%q%q%q%q%q%q%q%q", p.GetText(), p.GetData(), p.GetRaw(), p.GetUrl(), p.GetBlob().GetChunks(),
			p.GetFilename(), p.GetMediaType(), p.GetMetadata())
	}
	return h.Sum(nil)[:16]
}

// begin returns the record of the next operation, or nil if that is new. If ok is false,
// the run has failed.
func (s *Session) begin(kind meshv1.Operation_Kind, digest []byte) (op *meshv1.Operation, ok bool) {
	operations := s.record.GetOperations()
	switch {
	case s.inStep:
		s.misuse("starts an operation while a Step is running",
			"Move it out of the Step, and use Gather in place of goroutines")
	case s.last != nil && kind != meshv1.Operation_KIND_STATE:
		s.misuse("goes on after CallStream or Route", "Return their values as they are")
	case s.next == len(operations) && s.answered && kind != meshv1.Operation_KIND_STATE:
		s.misuse("starts an operation after its answer",
			"Use only the state and the work memory in AfterAnswer, and do the rest in an AfterTurn hook")
	case s.next == len(operations):
		return nil, true
	case operations[s.next].GetKind() != kind || !bytes.Equal(operations[s.next].GetDigest(), digest):
		s.misuse("diverged from its earlier run", mend)
	default:
		op = operations[s.next]
		s.next++
		s.skipFeedback()
		return op, true
	}
	return nil, false
}

// add records a new operation, or fails the run.
func (s *Session) add(op *meshv1.Operation) bool {
	size := len(op.GetValue())
	for _, earlier := range s.record.GetOperations() {
		size += len(earlier.GetValue())
	}
	if s.next >= maxOperations || size > maxRecordBytes {
		s.fail(sluicev1.CodeContractViolation,
			"records more than %d operations or %d MiB%s. End its loop, or keep large values in a child",
			maxOperations, maxRecordBytes>>20, where(" at", s.at))
		return false
	}
	s.record.Operations = append(s.record.Operations, op)
	s.next++
	return true
}

// useKey reports whether a key is free, and fails the run if it is not.
func (s *Session) useKey(key string) bool {
	if key == "" {
		s.misuse("uses an empty key", "Give each call and step a key of its own")
	} else if s.keys[key] {
		s.misuse("uses a call key twice", "Give each call and step a key of its own, in a loop too")
	}
	s.keys[key] = true
	return s.err == nil
}

func (s *Session) skipFeedback() {
	for operations := s.record.GetOperations(); s.next < len(operations) &&
		operations[s.next].GetKind() == meshv1.Operation_KIND_FEEDBACK; s.next++ {
		s.feedback = string(operations[s.next].GetValue())
	}
}

// Feedback returns why the answer was sent back, once the run has got to where it changes.
func (s *Session) Feedback() (feedback string) {
	s.do(func() { feedback = s.feedback })
	return feedback
}

// Answered gives the user's reply to the question that a workflow waits on, and reports
// whether it does wait on one.
func Answered(record *meshv1.Workflow, reply *sluicev1.Message) bool {
	for _, op := range record.GetOperations() {
		if op.GetKind() == meshv1.Operation_KIND_ASK && op.GetReply() == nil {
			op.Reply = proto.CloneOf(reply)
			return true
		}
	}
	return false
}

// Revise prepares a run that gives a better answer. If the function ended with a
// generation, or with a call that repeatable accepts, that is forgotten and so done again,
// and the state that was written after it is taken back.
func Revise(env *meshv1.Envelope, feedback string, repeatable func(*meshv1.Call) bool) {
	record := env.GetProgress().GetWorkflow()
	operations := record.GetOperations()
	end := len(operations)
	for end > 0 && operations[end-1].GetKind() == meshv1.Operation_KIND_STATE {
		end--
	}
	if end > 0 {
		last := operations[end-1]

		alone := last.GetKind() == meshv1.Operation_KIND_CALL && !last.GetGathered()
		if last.GetKind() == meshv1.Operation_KIND_GENERATE || alone && repeatable(finished(env, last.GetCallId())) {
			for _, op := range slices.Backward(operations[end:]) {
				undo(env, op)
			}
			record.Operations = operations[:end-1]
		}
	}
	record.Operations = append(record.Operations, &meshv1.Operation{
		Kind: meshv1.Operation_KIND_FEEDBACK, Value: []byte(feedback),
	})
}

// finished returns a call as it ended. One whose child asked a question is there more than once.
func finished(env *meshv1.Envelope, id string) *meshv1.Call {
	for _, call := range slices.Backward(env.GetProgress().GetDone()) {
		if call.GetId() == id {
			return call
		}
	}
	return nil
}

// partsAsRead returns parts with the text that the function read in its earlier runs. Any
// other text would change the digests of what it makes of them.
func (s *Session) partsAsRead(parts []*sluicev1.Part) []*sluicev1.Part {
	if s.record.GetLines() {
		return parts
	}
	return meshv1.WithText(parts, sluicev1.Text(parts))
}

func (s *Session) asRead(m *sluicev1.Message) *sluicev1.Message {
	return &sluicev1.Message{Parts: s.partsAsRead(m.GetParts()), Metadata: m.GetMetadata()}
}
