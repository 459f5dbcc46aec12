package router

import (
	"strings"

	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/model"
)

// leastShownBytes is what is left of a result that has been trimmed as far as it goes.
const leastShownBytes = 200

// A view is how much of the conversation and of the task's results a prompt shows.
type view struct {
	turns []*meshv1.Exchange
	// shown has the size of each result that is trimmed.
	shown map[*meshv1.Call]int
}

// result returns what is shown of a call's error and of its parts. The two share the call's size.
func (v view) result(call *meshv1.Call) (failure, parts string) {
	failure, parts = call.GetResult().GetErrorText(), model.Parts(call.GetResult().GetParts())
	if strings.Contains(failure, parts) {
		parts = "" // An HTTP service's refusal quotes its body.
	}
	switch n, trimmed := v.shown[call]; {
	case !trimmed:
		return failure, parts
	case n <= len(failure):
		return model.Cut(failure, n), ""
	default:
		return failure, model.Cut(parts, n-len(failure))
	}
}

// trimmed returns a request that fits a room. The results that the model has read are trimmed first, oldest
// first. Then the oldest turns go, and last the unread results are trimmed alike.
func (t *turnState) trimmed(write func(view) model.Request) func(room int) model.Request {
	return func(room int) model.Request {
		v := view{turns: t.otherTasks(), shown: map[*meshv1.Call]int{}}
		whole := write(v)
		excess := whole.Size() - room
		if excess <= 0 {
			return whole
		}
		done := t.progress.GetDone()
		read := len(done) - t.unread
		for _, call := range done[:read] {
			excess -= v.trim(call, excess)
		}
		v.turns, excess = model.DropTurns(v.turns, t.program().SeesAnswers, excess)
		total := 0
		for _, call := range done[read:] {
			total += shownBytes(call)
		}
		for _, call := range done[read:] {
			v.trim(call, (excess*shownBytes(call)+total-1)/max(total, 1))
		}
		return write(v)
	}
}

func shownBytes(call *meshv1.Call) int {
	failure, parts := view{}.result(call)
	return len(failure) + min(len(parts), model.MaxShownBytes)
}

// trim saves up to excess bytes of a result, and returns how many.
func (v view) trim(call *meshv1.Call, excess int) int {
	size, note := shownBytes(call), len(model.Cut(".", 0))
	kept := max(leastShownBytes, size-excess-note)
	if excess <= 0 || kept+note >= size {
		return 0
	}
	v.shown[call] = kept
	return size - kept - note
}
