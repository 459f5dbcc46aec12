package guard_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"

	"github.com/sluice/sluice/guard"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

// fataler is a test, a benchmark or a property.
type fataler interface {
	Helper()
	Fatalf(format string, args ...any)
	Context() context.Context
}

var (
	text = sluicev1.TextPart

	detectors  = &guard.SensitiveInfo{Types: "all"}
	everything = &guard.Policy{SensitiveInfo: detectors, Packs: []string{"injection"}}
	withNames  = &guard.SensitiveInfo{Types: []string{"all", "PERSON", "STREET_ADDRESS"}}
	onlyNames  = &guard.Policy{SensitiveInfo: &guard.SensitiveInfo{Types: []string{"PERSON", "STREET_ADDRESS"}}}
	masking    = guard.Options{
		Side: guard.Output, Stream: true, PIIAction: guard.Mask, RegexAction: guard.Mask, MaskReplacement: "<{type}>",
	}
)

func data(json string) *sluicev1.Part { return sluicev1.DataPart([]byte(json)) }

func newGuard(t fataler, policy *guard.Policy, options guard.Options) *guard.Guard {
	t.Helper()
	g, err := guard.New(policy, options)
	if err != nil {
		t.Fatalf("New: %v", err)
	}
	return g
}

func check(t fataler, g *guard.Guard, parts ...*sluicev1.Part) guard.Verdict {
	t.Helper()
	v, err := g.Check(t.Context(), &sluicev1.Message{Parts: parts})
	if err != nil {
		t.Fatalf("Check: %v", err)
	}
	return v
}

func codeOf(err error) string {
	if e, ok := errors.AsType[*guard.Error](err); ok {
		return e.Code
	}
	return fmt.Sprint(err)
}

// stream writes the parts one at a time and closes the draft.
func stream(t fataler, s *guard.Stream, parts []*sluicev1.Part) (segments []guard.Segment) {
	t.Helper()
	for _, part := range parts {
		more, err := s.Write(t.Context(), part)
		if err != nil {
			t.Fatalf("Write: %v", err)
		}
		segments = append(segments, more...)
	}
	more, err := s.Close(t.Context())
	if err != nil {
		t.Fatalf("Close: %v", err)
	}
	return append(segments, more...)
}

// chunked cuts text into parts of the given sizes in bytes, over and over.
func chunked(s string, sizes ...int) (parts []*sluicev1.Part) {
	for i := 0; s != ""; i++ {
		n := min(len(s), sizes[i%len(sizes)])
		parts, s = append(parts, text(s[:n])), s[n:]
	}
	return parts
}

func textParts(texts []string) (parts []*sluicev1.Part) {
	for _, s := range texts {
		parts = append(parts, text(s))
	}
	return parts
}

// chunkedApart cuts separate texts into the chunks of one stream.
func chunkedApart(texts []string, size int) (parts []*sluicev1.Part) {
	for _, s := range texts {
		if chunks := chunked(s, size); len(chunks) > 0 {
			parts = append(append(parts, sluicev1.Separate(chunks[0])...), chunks[1:]...)
		}
	}
	return parts
}

func joined(segments []guard.Segment) (parts []*sluicev1.Part) {
	for _, s := range segments {
		parts = sluicev1.AppendParts(parts, s.Parts...)
	}
	return parts
}

// words returns the tokens "w<from> " to "w<to-1> ".
func words(from, to int) string {
	var b strings.Builder
	for i := from; i < to; i++ {
		fmt.Fprintf(&b, "w%d ", i)
	}
	return b.String()
}

// scriptedJudge answers with a function of what it is asked, and counts its calls.
type scriptedJudge struct {
	answer func(ctx context.Context, system, user string) (string, error)
	calls  atomic.Int32
}

func (j *scriptedJudge) Complete(ctx context.Context, system, user string, _ json.RawMessage) (string, error) {
	j.calls.Add(1)
	return j.answer(ctx, system, user)
}

func judgement(violation bool, confidence float64, values ...string) string {
	answer, _ := json.Marshal(map[string]any{
		"violation": violation, "confidence": confidence, "reason": "because", "values": values,
	})
	return string(answer)
}

// saying gives the answers in order, and the last one again.
func saying(answers ...string) *scriptedJudge {
	j := new(scriptedJudge)
	j.answer = func(context.Context, string, string) (string, error) {
		return answers[min(int(j.calls.Load()), len(answers))-1], nil
	}
	return j
}

// objectingTo finds a violation in any text that holds the value.
func objectingTo(value string) *scriptedJudge {
	return &scriptedJudge{answer: func(_ context.Context, _, user string) (string, error) {
		return judgement(strings.Contains(user, value), 0.9, value), nil
	}}
}

func judged(t fataler, judge guard.Judge, rule guard.PromptRule) *guard.Guard {
	t.Helper()
	options := masking
	options.Judge = judge
	rule.ID, rule.Instruction, rule.SegmentSafe = "rule", "Flag names.", true
	return newGuard(t, &guard.Policy{SensitiveInfo: detectors, Prompt: []guard.PromptRule{rule}}, options)
}
