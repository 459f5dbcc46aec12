package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/spf13/cobra"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/sluice/sluice/internal/api/staffapi"
	"github.com/sluice/sluice/internal/base/subjects"
	"github.com/sluice/sluice/internal/bus"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

const explainTimeout = 15 * time.Second

func newTaskExplainCommand(c *clientFlags) *cobra.Command {
	return &cobra.Command{
		Use:   "explain TASK",
		Short: "Say how a task was handled and why it failed, without its content",
		Args:  cobra.ExactArgs(1),
		RunE: c.withMesh(func(cmd *cobra.Command, args []string, nc *nats.Conn, orch string) error {
			if !subjects.ValidID(c.tenant) {
				return errors.New("a tenant is 1 to 64 letters, digits, _ or -")
			}
			ctx, cancel := context.WithTimeout(cmd.Context(), explainTimeout)
			defer cancel()
			var reply wrapperspb.BytesValue
			request := &sluicev1.GetRequest{TaskId: strings.TrimSpace(args[0]), User: c.user}
			err := bus.Ask(ctx, nc, subjects.Export(orch, c.tenant, "explain"), request, &reply)
			if _, refused := errors.AsType[*sluicev1.Failure](err); refused {
				return err
			}
			if err != nil {
				return fmt.Errorf("the memory service has to be running, and the NATS user an operator's: %w", err)
			}
			var e staffapi.Explanation
			if err := json.Unmarshal(reply.GetValue(), &e); err != nil {
				return err
			}
			if c.json {
				return printJSONLine(cmd.OutOrStdout(), e)
			}
			return printExplanation(cmd.OutOrStdout(), e)
		}),
	}
}

func printExplanation(w io.Writer, e staffapi.Explanation) error {
	if err := printTable(w, summaryRows(e)); err != nil {
		return err
	}
	for _, rows := range [][][]string{
		turnRows(e.Turns), callRows(e.Calls), pauseRows(e.Pauses), guardTable(e.Guardrails), scoreRows(e.Scores),
		modelRows(e.Usage.Models), recordRows(e.Audit),
	} {
		if len(rows) <= 1 {
			continue
		}
		fmt.Fprintln(w)
		if err := printTable(w, rows); err != nil {
			return err
		}
	}
	return nil
}

func summaryRows(e staffapi.Explanation) [][]string {
	rows := [][]string{
		{"Task", e.TaskID}, {"User", e.User}, {"Created", localTime(e.CreatedAt)}, {"State", e.State},
	}
	if f := e.Failure; f != nil {
		rows = append(rows, []string{"Failure", f.ErrorCode + ": " + f.Message}, []string{"Detail", f.Detail},
			[]string{"Failed call", phrase(" ", f.CallID, f.Tool)}, []string{"Blocked by", phrase("; ", f.Rules...)})
	}
	r, omitted := e.Route, e.Omitted
	rows = append(rows,
		[]string{"Configuration", e.ConfigDigest},
		[]string{"Route", phrase(", ", labeled("rule", r.Rule), labeled("then rule", r.ResultRule),
			labeled("program", r.Program), labeled("workflow", r.Workflow), labeled("direct call of", r.Tool),
			labeled("revisions:", r.Revisions), labeled("tool calls that were not valid:", r.RefusedCalls))},
		[]string{"Tokens", fmt.Sprintf("%d in, %d out", e.Usage.InputTokens, e.Usage.OutputTokens)},
		[]string{"Left out", phrase(", ", labeled("turns of an earlier release:", omitted.EarlierTurns),
			labeled("turns:", omitted.Turns), labeled("calls:", omitted.Calls), labeled("records:", omitted.Records),
			labeled("scores:", omitted.Scores))},
	)
	return slices.DeleteFunc(rows, func(row []string) bool { return row[1] == "" })
}

func turnRows(turns []staffapi.Turn) [][]string {
	rows := [][]string{{"TURN", "CAUSE", "STATE", "TOOK", "CONFIGURATION", "ERROR"}}
	for _, t := range turns {
		rows = append(rows, []string{
			fmt.Sprint(t.Number), t.Cause, t.State, staffapi.Took(t.Seconds), fmt.Sprintf("%.12s", t.ConfigDigest),
			phrase(": ", t.ErrorCode, t.Detail),
		})
	}
	return rows
}

func callRows(calls []staffapi.Call) [][]string {
	rows := [][]string{{"CALL", "TOOL", "OUTCOME", "TOOK", "DETAIL"}}
	for _, c := range calls {
		approval := c.Approval
		if c.Edited {
			approval += " with an edit"
		}
		rows = append(rows, []string{
			c.ID, c.Tool, c.Outcome, staffapi.Took(c.Seconds),
			phrase("; ", labeled("asked for by", c.Parent), labeled("approval", approval), c.Tier,
				labeled("approvers", strings.Join(c.Approvers, ", ")), labeled("reviewer:", c.Advice),
				labeled("effect:", c.Effect), labeled("retries:", c.Retries), c.ErrorCode, c.Detail),
		})
	}
	return rows
}

func pauseRows(pauses []staffapi.TaskPause) [][]string {
	rows := [][]string{{"PAUSE", "KIND", "TOOL", "STATE", "DECISION"}}
	for _, p := range pauses {
		rows = append(rows, []string{p.ID, p.Kind, cmp.Or(p.Tool, "-"), p.State, phrase(" by ", p.Action, p.Actor)})
	}
	return rows
}

func scoreRows(scores []staffapi.Score) [][]string {
	rows := [][]string{{"EVALUATOR", "OF", "SCORE"}}
	for _, s := range scores {
		of, value := cmp.Or(phrase(" ", s.CallID, s.Tool), "answer"), s.ErrorCode
		if s.Verification {
			of = "draft"
		}
		if s.Value != nil {
			value = fmt.Sprint(*s.Value)
		}
		rows = append(rows, []string{s.Evaluator, of, value})
	}
	return rows
}

func modelRows(models []staffapi.ModelUsage) [][]string {
	rows := [][]string{{"MODEL", "INPUT", "OUTPUT", "COST"}}
	for _, m := range models {
		rows = append(rows, []string{m.Model, fmt.Sprint(m.InputTokens), fmt.Sprint(m.OutputTokens), m.Price()})
	}
	return rows
}

func recordRows(records []staffapi.Record) [][]string {
	rows := [][]string{{"TIME", "KIND", "ACTOR", "DETAIL"}}
	for _, r := range records {
		rows = append(rows, []string{localTime(r.Time), r.Kind, cmp.Or(r.Actor, "-"), detail(r)})
	}
	return rows
}

// labeled returns "" for a zero value.
func labeled[T comparable](label string, value T) string {
	var zero T
	if value == zero {
		return ""
	}
	return fmt.Sprint(label, " ", value)
}

// phrase joins the pieces that are not empty.
func phrase(separator string, pieces ...string) string {
	return strings.Join(slices.DeleteFunc(slices.Clone(pieces), func(p string) bool { return p == "" }), separator)
}
