// Package timeline reads a task's way through the stages from its journal entries.
package timeline

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/bus"
	"github.com/sluice/sluice/internal/turn"
)

// A Step is one stage's part in a turn. The journal holds unverified content, so a
// step has only names that the project or Sluice chose.
type Step struct {
	Turn    int        `json:"turn"`
	Stage   turn.Stage `json:"stage"`
	Service string     `json:"service"`
	// Start is when the stage was handed the turn, and Seconds how long until it handed on.
	// The journal has neither for the inbox, and no end for a turn's last stage.
	Start   time.Time `json:"start,omitzero"`
	Seconds float64   `json:"seconds,omitempty"`
	Facts   []string  `json:"facts,omitempty"`
}

// Took says how long the step took, or "-".
func (s Step) Took() string {
	if s.Seconds <= 0 {
		return "-"
	}
	return fmt.Sprintf("%.1f ms", s.Seconds*1000)
}

// Steps turns hand-overs into steps, turn by turn. What is new in an entry is the
// work of the stage before it.
func Steps(entries []bus.Entry) []Step {
	entries = slices.DeleteFunc(slices.Clone(entries), func(e bus.Entry) bool { return e.Envelope == nil })
	var turns []string
	for _, e := range entries {
		if id := e.Envelope.GetTurn(); !slices.Contains(turns, id) {
			turns = append(turns, id)
		}
	}
	var steps []Step
	for i, id := range turns {
		step, known := Step{Turn: i + 1, Stage: turn.Inbox, Service: turn.Inbox.Service()}, []string(nil)
		for _, e := range entries {
			if e.Envelope.GetTurn() != id {
				continue
			}
			facts := factsOf(e.Envelope)
			for _, fact := range facts {
				if !slices.Contains(known, fact) && !slices.Contains(step.Facts, fact) {
					step.Facts = append(step.Facts, fact)
				}
			}
			known = facts
			if e.Stage.Service() == "" {
				continue // A note, within the stage.
			}
			if !step.Start.IsZero() {
				step.Seconds = e.Time.Sub(step.Start).Seconds()
			}
			if step.Stage != turn.Inbox ||
				e.Stage == turn.Open && e.Envelope.GetCause() == meshv1.Envelope_CAUSE_MESSAGE {
				steps = append(steps, step)
			}
			step = Step{Turn: i + 1, Stage: e.Stage, Service: e.Stage.Service(), Start: e.Time}
		}
		steps = append(steps, step)
	}
	return steps
}

func factsOf(env *meshv1.Envelope) (facts []string) {
	add := func(set bool, words ...string) {
		if set {
			facts = append(facts, strings.Join(strings.Fields(strings.Join(words, " ")), " "))
		}
	}
	progress, outcome := env.GetProgress(), env.GetOutcome()
	add(progress.GetRule() != "", "rule", progress.GetRule())
	add(progress.GetResultRule() != "", "rule", progress.GetResultRule())
	add(progress.GetProgram() != "", "program", progress.GetProgram())
	add(progress.GetWorkflow() != nil, "workflow", progress.GetWorkflow().GetName())
	for _, call := range env.GetCalls() {
		// A workflow's results refer to their calls by id.
		add(progress.GetWorkflow() != nil, call.GetId(), "is", call.GetAlias())
		for _, made := range call.GetMade() {
			add(true, made.GetAlias(), "for", call.GetAlias()+":", meshv1.Word(made.GetResult().GetKind()))
		}
		result := call.GetResult()
		add(result == nil, "call", call.GetAlias())
		add(result != nil, call.GetAlias()+":", meshv1.Word(result.GetKind()), result.GetFailure().GetErrorCode())
		add(result.GetDetail() != "", result.GetDetail())
	}
	add(env.GetStreaming(), "streaming")
	for _, r := range env.GetAudit() {
		add(true, r.GetPlace(), r.GetKind()+":", cmp.Or(meshv1.FullRule(r.GetRule(), r.GetSubRule()), r.GetReason()))
	}
	for _, s := range env.GetScores() {
		add(true, "score", s.GetEvaluator(), s.GetAlias(), cmp.Or(s.GetErrorCode(), fmt.Sprint(s.GetValue())))
	}
	add(outcome != nil, "task", meshv1.Word(outcome.GetState()))
	add(outcome.GetFailure() != nil, outcome.GetFailure().GetErrorCode())
	add(outcome.GetDetail() != "", outcome.GetDetail())
	return facts
}
