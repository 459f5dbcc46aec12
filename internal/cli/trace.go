package cli

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/internal/bus"
	"github.com/sluice/sluice/internal/subjects"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

// A traceStep is one stage's part in a turn. The journal holds unverified content, so a
// step has only names that the project or Sluice chose.
type traceStep struct {
	Turn    int       `json:"turn"`
	Stage   bus.Stage `json:"stage"`
	Service string    `json:"service"`
	// Start is when the stage was handed the turn, and Seconds how long until it handed on.
	// The journal has neither for the inbox, and no end for a turn's last stage.
	Start   time.Time `json:"start,omitzero"`
	Seconds float64   `json:"seconds,omitempty"`
	Facts   []string  `json:"facts,omitempty"`
}

func newTaskTraceCommand(c *clientFlags) *cobra.Command {
	return &cobra.Command{
		Use:   "trace TASK",
		Short: "Show a task's way through the stages, without its content",
		Args:  cobra.ExactArgs(1),
		RunE: c.withBus(func(cmd *cobra.Command, args []string, b *bus.Bus) error {
			if !subjects.ValidID(c.tenant) || !subjects.ValidID(args[0]) {
				return errors.New("a tenant and a task id are 1 to 64 letters, digits, _ or -")
			}
			entries, err := b.Journal.Trace(cmd.Context(), c.tenant, args[0])
			if err != nil {
				return err
			}
			steps := traceSteps(slices.DeleteFunc(entries, func(e bus.Entry) bool {
				return e.Envelope == nil || c.user != "" && e.Envelope.GetUser() != c.user
			}))
			if len(steps) == 0 {
				return fmt.Errorf("the journal has nothing of task %s: it is unknown, still in the inbox, or older than retention.journal_keep", args[0])
			}
			if c.json {
				return printJSONLine(cmd.OutOrStdout(), map[string]any{"taskId": args[0], "steps": steps})
			}
			rows := [][]string{{"TURN", "STAGE", "SERVICE", "TOOK", "WHAT"}}
			for _, s := range steps {
				took := "-"
				if s.Seconds > 0 {
					took = fmt.Sprintf("%.1f ms", s.Seconds*1000)
				}
				rows = append(rows, []string{fmt.Sprint(s.Turn), string(s.Stage), s.Service, took, strings.Join(s.Facts, "; ")})
			}
			return printTable(cmd.OutOrStdout(), rows)
		}),
	}
}

// traceSteps turns hand-overs into steps, turn by turn. What is new in an entry is the
// work of the stage before it.
func traceSteps(entries []bus.Entry) []traceStep {
	var turns []string
	for _, e := range entries {
		if turn := e.Envelope.GetTurn(); !slices.Contains(turns, turn) {
			turns = append(turns, turn)
		}
	}
	var steps []traceStep
	for i, turn := range turns {
		step, known := traceStep{Turn: i + 1, Stage: bus.Inbox, Service: bus.Inbox.Service()}, []string(nil)
		for _, e := range entries {
			if e.Envelope.GetTurn() != turn {
				continue
			}
			facts := factsOf(e.Envelope)
			for _, fact := range facts {
				if !slices.Contains(known, fact) && !slices.Contains(step.Facts, fact) {
					step.Facts = append(step.Facts, fact)
				}
			}
			if known = facts; e.Stage.Service() == "" {
				continue // A note, within the stage.
			}
			if !step.Start.IsZero() {
				step.Seconds = e.Time.Sub(step.Start).Seconds()
			}
			if step.Stage != bus.Inbox || e.Stage == bus.Open && e.Envelope.GetCause() == sluicev1.Envelope_CAUSE_MESSAGE {
				steps = append(steps, step)
			}
			step = traceStep{Turn: i + 1, Stage: e.Stage, Service: e.Stage.Service(), Start: e.Time}
		}
		steps = append(steps, step)
	}
	return steps
}

func factsOf(env *sluicev1.Envelope) (facts []string) {
	add := func(set bool, words ...string) {
		if set {
			facts = append(facts, strings.Join(strings.Fields(strings.Join(words, " ")), " "))
		}
	}
	progress, outcome := env.GetProgress(), env.GetOutcome()
	add(progress.GetRule() != "", "rule", progress.GetRule())
	add(progress.GetResultRule() != "", "rule", progress.GetResultRule())
	add(progress.GetProgram() != "", "program", progress.GetProgram())
	for _, call := range env.GetCalls() {
		result := call.GetResult()
		add(result == nil, "call", call.GetAlias())
		add(result != nil, call.GetAlias()+":", strings.ToLower(strings.TrimPrefix(result.GetKind().String(), "KIND_")), result.GetFailure().GetErrorCode())
	}
	add(env.GetStreaming(), "streaming")
	for _, r := range env.GetAudit() {
		add(true, r.GetPlace(), r.GetKind()+":", cmp.Or(r.GetRule(), r.GetReason()))
	}
	for _, s := range env.GetScores() {
		add(true, "score", s.GetEvaluator(), s.GetAlias(), cmp.Or(s.GetErrorCode(), fmt.Sprint(s.GetValue())))
	}
	add(outcome != nil, "task", stateWord(outcome.GetState()))
	add(outcome.GetFailure() != nil, outcome.GetFailure().GetErrorCode())
	return facts
}
