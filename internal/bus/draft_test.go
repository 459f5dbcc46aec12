package bus

import (
	"iter"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/base/meshv1"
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
			draft.gathered.due = time.Now().Add(time.Hour)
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
	for frame, err := range r.Drafts.Read(t.Context(), env, time.Second, nil) {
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

func TestEachReaderGetsEachPieceOnceThoughFewAreStoredYet(t *testing.T) {
	t.Parallel()
	r := newRig(t, 1)
	env := r.envelope("task")
	draft := r.Drafts.Open(t.Context(), env, Pace{Beat: time.Hour, Store: 4 * time.Hour}, func() {})
	var written string
	write := func(text string) {
		written += text
		r.must(draft.Write(t.Context(), sluicev1.TextPart(text)))
	}
	type reader struct {
		next func() (*meshv1.Frame, error, bool)
		text string
	}
	catchUp := func(to string, readers ...*reader) {
		for _, one := range readers {
			for len(one.text) < len(to) {
				frame, err, _ := one.next()
				r.must(err)
				one.text += sluicev1.Text(frame.GetParts())
			}
			if one.text != to {
				t.Fatalf("a reader has %.80q, want %.80q", one.text, to)
			}
		}
	}
	join := func() *reader {
		next, stop := iter.Pull2(r.Drafts.Read(t.Context(), env, time.Minute, nil))
		t.Cleanup(stop)
		one := &reader{next: next}
		catchUp("stored ", one)
		return one
	}

	write("stored ")
	early := join()
	write("sent ")
	catchUp(written, early)
	late := join()
	write("repeated ")
	catchUp(written, early, late)
	write(strings.Repeat("x", repeatBytes))
	latest := join()
	write(" too much to repeat")
	catchUp(written, early, late)
	stream, err := r.Drafts.log.stream.Info(t.Context())
	r.must(err)
	if stream.State.Msgs != 1 {
		t.Errorf("the draft took %d writes", stream.State.Msgs)
	}

	r.must(draft.End(t.Context(), env))
	for _, one := range []*reader{early, late, latest, join()} {
		catchUp(written, one)
		if frame, err, _ := one.next(); frame.GetEnd() == nil {
			t.Errorf("the text is followed by %v, %v", frame, err)
		}
	}
}
