package cli

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"net/url"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/internal/api/staffapi"
	"github.com/sluice/sluice/internal/base/plainjson"
)

type reviewCommand struct {
	*staffFlags
	json bool
}

func newReviewCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "review", Short: "List, read and decide the pauses that wait for staff"}
	r := &reviewCommand{staffFlags: addStaffFlags(cmd)}
	cmd.PersistentFlags().BoolVar(&r.json, "json", false, "print JSON")
	cmd.AddCommand(r.list(), r.show(), r.decide())
	return cmd
}

func (r *reviewCommand) list() *cobra.Command {
	cmd := &cobra.Command{
		Use: "list", Short: "List pauses; pending ones come oldest first", Args: cobra.NoArgs,
		Example: "  sluice review list --kind approval",
	}
	state := cmd.Flags().String("state", "pending", "only this `STATE`: pending, decided, expired, closed or all")
	kind := cmd.Flags().String("kind", "", "only this `KIND`: approval, review or unknown_outcome")
	limit := cmd.Flags().Uint("limit", 50, "list at most `N` pauses; 0 for all")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		pauses := []staffapi.Pause{}
		err := eachPage(cmd, r.staffFlags, "pauses", url.Values{"state": {*state}, "kind": {*kind}}, *limit,
			func(page staffapi.Pauses) (int, string, error) {
				pauses = append(pauses, page.Pauses...)
				return len(page.Pauses), page.NextPageToken, nil
			})
		if err != nil {
			return err
		}
		if r.json {
			return printJSONLine(cmd.OutOrStdout(), staffapi.Pauses{Pauses: pauses})
		}
		rows := [][]string{{"PAUSE", "KIND", "STATE", "TOOL", "TASK", "USER", "EXPIRES"}}
		for _, p := range pauses {
			rows = append(rows, []string{
				p.ID, p.Kind + stepOf(p), p.State, cmp.Or(p.Tool, "-"), p.TaskID, p.User, localTime(p.ExpiresAt),
			})
		}
		return printTable(cmd.OutOrStdout(), rows)
	}
	return cmd
}

func (r *reviewCommand) show() *cobra.Command {
	return &cobra.Command{
		Use: "show PAUSE", Short: "Print a pause with its conversation, evidence and draft or arguments",
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			var c staffapi.Case
			if err := r.call(cmd.Context(), "pauses/"+url.PathEscape(args[0]), nil, &c); err != nil {
				return err
			}
			if r.json {
				return printJSONLine(cmd.OutOrStdout(), c)
			}
			printCase(cmd.OutOrStdout(), c)
			return nil
		},
	}
}

func printCase(w io.Writer, c staffapi.Case) {
	// Content is indented, so that none of it can pass for a heading.
	section := func(heading string, text []byte) {
		if len(text) > 0 {
			fmt.Fprintf(w, "\n%s\n  %s\n", printableLine(heading),
				strings.ReplaceAll(strings.TrimSuffix(printableText(string(text)), "\n"), "\n", "\n  "))
		}
	}
	fmt.Fprintln(w, pauseStanding(c.Pause))
	fmt.Fprintln(w, printableLine(fmt.Sprintf("task %s of %s", c.TaskID, c.User)))
	if c.Repeat {
		fmt.Fprintln(w, "a repeat of an identical call in this task")
	}
	if c.Step > 0 {
		fmt.Fprintln(w, printableLine(c.Tier+": "+strings.Join(c.Approvers, ", then ")))
	}
	if len(c.Agreed) > 0 {
		fmt.Fprintln(w, printableLine("agreed so far: "+strings.Join(c.Agreed, ", ")))
	}
	if c.Total != "" {
		fmt.Fprintln(w, printableLine("the user's total with this call: "+c.Total))
	}
	for _, e := range c.History {
		section("Earlier request", render(nil, e.Request))
		section("Earlier answer", renderAnswer(nil, e.Answer))
	}
	section("Request", render(nil, c.Request))
	for _, e := range c.Evidence {
		section("Sent to "+e.Tool, render(nil, e.Input))
		section(fmt.Sprintf("Result of %s (%s)", e.Tool, e.Outcome), render(nil, e.Result))
	}
	section("Draft", render(nil, c.Draft))
	section("Input of "+c.Tool, c.Input)
	section("With the text", []byte(c.Text))
	if len(c.Files) > 0 {
		section("With the files", plainjson.Of(c.Files))
	}
	if len(c.Metadata) > 0 {
		section("With the metadata", plainjson.Of(c.Metadata))
	}
	var activity []byte
	for _, record := range c.Audit {
		activity = fmt.Appendln(activity, printableLine(strings.Join(strings.Fields(strings.Join([]string{
			localTime(record.Time), record.Kind, record.Actor, detail(record),
		}, " ")), " ")))
	}
	section("Activity", activity)
	if c.State == "pending" {
		fmt.Fprintf(w, "\nDecide by %s with: sluice review decide %s %s\n", localTime(c.ExpiresAt), shellWord(c.ID),
			printableLine(strings.Join(c.Allowed, "|")))
	}
}

func stepOf(p staffapi.Pause) string {
	if p.Step == 0 {
		return ""
	}
	return fmt.Sprintf(" (step %d of %d)", p.Step, len(p.Approvers))
}

func pauseStanding(p staffapi.Pause) string {
	line := fmt.Sprintf("%s %s%s: %s", p.Kind, p.ID, stepOf(p), p.State)
	if p.Decided != nil {
		line += ": " + p.Decided.Action
	}
	return printableLine(line)
}

func (r *reviewCommand) decide() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "decide PAUSE ACTION",
		Short: "Decide a pause",
		Long: "Decide a pause. An approval takes approve, edit, reject or respond; a review takes approve, edit,\n" +
			"reject or request_input; an unknown outcome takes done, retry or fail.",
		Example: "  sluice review decide PAUSE approve\n" +
			`  sluice review decide PAUSE edit --arguments '{"amount": 40}'` + "\n" +
			"  sluice review decide PAUSE edit --text - < answer.txt",
		Args: cobra.ExactArgs(2),
	}
	text := cmd.Flags().String("text", "", "the answer, question, result or reason: `TEXT`, or - for standard input")
	arguments := cmd.Flags().String("arguments", "", "the arguments that change, or a result's data: `JSON`, or @FILE")
	id := cmd.Flags().String("decision-id", "", "the decision's `ID`, which makes a repeat harmless")
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		d := staffapi.Decision{DecisionID: cmp.Or(*id, rand.Text()), Action: args[1], Text: *text}
		if d.Text == "-" {
			if d.Text, err = savedText(io.ReadAll(cmd.InOrStdin())); err != nil {
				return fmt.Errorf("standard input: %w", err)
			}
		}
		if cmd.Flags().Changed("arguments") {
			if d.Arguments, err = jsonFlag("--arguments", *arguments); err != nil {
				return err
			}
		}
		var decided staffapi.Pause
		if err := r.call(cmd.Context(), "pauses/"+url.PathEscape(args[0])+"/decision", &d, &decided); err != nil {
			return err
		}
		if r.json {
			return printJSONLine(cmd.OutOrStdout(), decided)
		}
		_, err = fmt.Fprintln(cmd.OutOrStdout(), pauseStanding(decided))
		return err
	}
	return cmd
}

// jsonFlag reads the value of a flag that takes JSON, or @FILE.
func jsonFlag(flag, given string) (value json.RawMessage, err error) {
	if name, ok := strings.CutPrefix(given, "@"); ok {
		flag += " " + given
		if given, err = savedText(os.ReadFile(name)); err != nil {
			return nil, fmt.Errorf("%s: %w", flag, err)
		}
	}
	if err := json.Unmarshal([]byte(given), &value); err != nil {
		return nil, fmt.Errorf("%s is not JSON: %w", flag, err)
	}
	return value, nil
}
