package explain_test

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"
	"pgregory.net/rapid"

	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/base/subjects"
	"github.com/sluice/sluice/internal/turn"
	"github.com/sluice/sluice/internal/turn/explain"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

const content = "주전자"

// loop returns a controller's turn in which each call has content, and a mask of its own.
func loop(calls int, detail string) *meshv1.Envelope {
	parts := []*sluicev1.Part{sluicev1.TextPart(content)}
	env := &meshv1.Envelope{
		Turn: subjects.ID("turn"), Cause: meshv1.Envelope_CAUSE_MESSAGE, ConfigDigest: strings.Repeat("d", 64),
		Request: &sluicev1.Message{Parts: parts}, Outcome: &meshv1.Outcome{Parts: parts},
		Progress: &meshv1.Progress{Program: "desk", Controller: new(meshv1.Controller)},
		Task: &sluicev1.Task{UpdatedAt: timestamppb.Now(), Status: &sluicev1.Status{
			State: sluicev1.State_STATE_FAILED, Failure: &sluicev1.Failure{ErrorCode: "CHILD_FAILED", Message: content},
		}},
	}
	for range calls {
		call := &meshv1.Call{
			Id: env.GetProgress().CallID(0), Alias: "find_order", Input: &sluicev1.Message{Parts: parts},
			Result: &meshv1.Result{
				Kind: meshv1.Result_KIND_APPLICATION_ERROR, Parts: parts, ErrorText: content, Detail: detail,
				Failure: &sluicev1.Failure{Message: content},
			},
			Approval: &meshv1.Approval{Rejection: content},
		}
		call.Start()
		call.End()
		env.Progress.Done = append(env.Progress.Done, call)
		env.Audit = append(env.Audit, &meshv1.AuditRecord{
			Id: subjects.ID(call.GetId()), Time: timestamppb.Now(), Kind: meshv1.AuditMask, Actor: "kim",
			Place: "tool:find_order", Policy: "pii", Rule: "PHONE_NUMBER",
		})
	}
	return env
}

func TestAHundredCallsAreKeptWholeAndWithoutContent(t *testing.T) {
	env := loop(100, "")
	turn.PrepareClose(env, false)
	e := explain.Add(nil, env)
	stored, err := proto.Marshal(e)
	if err != nil || len(e.GetCalls()) != 100 || len(e.GetAudit()) != 100 || len(stored) > explain.MaxBytes/3 {
		t.Errorf("%d calls and %d records take %d bytes: %v", len(e.GetCalls()), len(e.GetAudit()), len(stored), err)
	}
	if bytes.Contains(stored, []byte(content)) {
		t.Error("the explanation holds content")
	}
}

func TestARefusalKeepsTheCallsThatWentAheadOfIt(t *testing.T) {
	env := loop(2, "")
	turn.End(env, turn.Refused(nil))
	turn.PrepareClose(env, false)
	if e := explain.Add(nil, env); len(e.GetCalls()) != 2 || e.GetRoute().GetProgram() != "desk" {
		t.Errorf("got %v", e)
	}
}

func TestAnyTaskStaysWithinTheBoundAndCountsWhatIsLeftOut(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		calls := rapid.IntRange(1, 400).Draw(t, "calls")
		detail := strings.Repeat("가", rapid.IntRange(0, 900).Draw(t, "detail"))
		e := new(meshv1.Explanation)
		earlier := rapid.IntRange(0, 1500).Draw(t, "turns")
		for i := range earlier {
			e.Turns = append(e.Turns, &meshv1.ExplainedTurn{Id: fmt.Sprint(i), ConfigDigest: strings.Repeat("d", 64)})
		}
		env := loop(calls, detail)
		turn.PrepareClose(env, false)
		e = explain.Add(e, env)
		kept := e.GetCalls()
		got := fmt.Sprint(len(kept)+int(e.GetOmittedCalls()), len(e.GetAudit())+int(e.GetOmittedRecords()),
			len(e.GetTurns())+int(e.GetOmittedTurns()), kept[0].GetId(), kept[len(kept)-1].GetId(),
			e.GetTurns()[len(e.GetTurns())-1].GetErrorCode())
		want := fmt.Sprint(calls, calls, earlier+1, "call-1", fmt.Sprint("call-", calls), "CHILD_FAILED")
		if size := proto.Size(e); size > explain.MaxBytes || got != want {
			t.Fatalf("%d bytes have %s, want %s", size, got, want)
		}
	})
}
