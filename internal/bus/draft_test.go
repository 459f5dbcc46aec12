package bus

import (
	"slices"
	"strings"
	"testing"
	"time"

	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

func TestADraftGathersPiecesAndKeepsTheirOrder(t *testing.T) {
	t.Parallel()
	r := newRig(t, 1)
	env := r.envelope("task")
	draft := r.Drafts.Open(t.Context(), env, Pace{Beat: time.Hour, Gather: time.Hour}, func() {})
	// After a write, the next frame is not due while the test runs.
	write := func(texts ...string) {
		for _, text := range texts {
			r.must(draft.Write(t.Context(), sluicev1.TextPart(text)))
			draft.mu.Lock()
			draft.due = time.Now().Add(time.Hour)
			draft.mu.Unlock()
		}
	}
	large := strings.Repeat("x", gatherBytes)
	write("first ", "taken ", "back ")
	r.must(draft.Restart(t.Context()))
	write("again ", "small ", large, "last ", "words")
	if err := draft.Write(t.Context(), sluicev1.TextPart("\xff")); err == nil {
		t.Error("a piece that cannot be encoded was taken")
	}
	r.must(draft.End(t.Context(), env))

	var got []string
	for frame, err := range r.Drafts.Read(t.Context(), env, time.Second) {
		r.must(err)
		switch {
		case frame.GetRestart():
			got = append(got, "RESTART")
		case frame.GetEnd() != nil:
			got = append(got, "END")
		default:
			got = append(got, strings.Replace(sluicev1.Text(frame.GetParts()), large, "LARGE", 1))
		}
	}
	want := []string{"first ", "RESTART", "again ", "small LARGE", "last words", "END"}
	if !slices.Equal(got, want) {
		t.Errorf("the frames are %q, want %q", got, want)
	}
}
