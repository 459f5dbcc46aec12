package cli

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"github.com/spf13/cobra"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/sluice/sluice/guard"
	"github.com/sluice/sluice/internal/guardrail"
	"github.com/sluice/sluice/internal/project/config"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

func newGuardCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "guard", Short: "Try a project's guardrails, and report on those of a mesh"}
	cmd.AddCommand(newGuardScanCommand(), newGuardEvalCommand(), newGuardReportCommand())
	return cmd
}

func newGuardScanCommand() *cobra.Command {
	var side guardSide
	var jsonl bool
	cmd := &cobra.Command{
		Use:   "scan DIR",
		Short: "Check standard input against the project's input or output policy",
		Long: `Check standard input against the project's input or output policy.

The text is printed as it may pass, and the findings go to standard error. A block exits with 1.
With --jsonl each row's "text" is checked and one verdict is printed for each row, with offsets
in code points. A row that cannot be read or checked gets the verdict "error", with its number
and the reason. The other rows are still checked, and the command then exits with 1.`,
		Example: `  echo 'Write to kim@example.com' | sluice guard scan my-project --side output
  sluice guard scan my-project --side input --jsonl < rows.jsonl`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			project, err := loadGuards(cmd, args[0])
			if err != nil {
				return err
			}
			g, err := side.guard(project)
			if err != nil {
				return err
			}
			input, err := readGuardInput(cmd.InOrStdin())
			if err != nil {
				return fmt.Errorf("standard input: %w", err)
			}
			if jsonl {
				return scanRows(cmd, g, input)
			}
			if !utf8.Valid(input) {
				return errors.New("standard input: the text is not UTF-8")
			}
			return scanPlain(cmd, g, string(input))
		},
	}
	side = guardSide(guard.Input)
	cmd.Flags().Var(&side, "side", "the guardrail to apply")
	addShadowFlag(cmd)
	cmd.Flags().BoolVar(&jsonl, "jsonl", false, `read JSON Lines with "text", and print JSON Lines`)
	return cmd
}

func addShadowFlag(cmd *cobra.Command) {
	cmd.Flags().Bool("shadow", false, "apply the side's shadow policy, and not the one that acts")
}

// loadGuards loads a project. With --shadow, its shadows take the place of the policies that act.
func loadGuards(cmd *cobra.Command, dir string) (*config.Project, error) {
	project, err := loadProject(cmd, dir)
	if shadow, _ := cmd.Flags().GetBool("shadow"); err != nil || !shadow {
		return project, err
	}
	rails := &project.Guardrails
	rails.Input, rails.Output = rails.InputShadow, rails.OutputShadow
	if rails.Input == nil && rails.Output == nil {
		return nil, errors.New("orchestrator.toml has no shadow in [guardrails.input] or [guardrails.output]")
	}
	return project, nil
}

// guardSide is the value of --side.
type guardSide guard.Side

func (s *guardSide) String() string { return string(*s) }
func (s *guardSide) Type() string   { return "input|output" }

func (s *guardSide) Set(value string) error {
	if value != string(guard.Input) && value != string(guard.Output) {
		return errors.New("must be input or output")
	}
	*s = guardSide(value)
	return nil
}

func (s *guardSide) guard(project *config.Project) (*guardrail.Guard, error) {
	build := guardrail.Input
	if guard.Side(*s) == guard.Output {
		build = guardrail.Output
	}
	g, err := build(project)
	if g == nil && err == nil {
		err = fmt.Errorf("orchestrator.toml has no [guardrails.%s] with the id of a policy", *s)
	}
	return g, err
}

// readGuardInput drops a byte-order mark and changes nothing else, since offsets count.
func readGuardInput(r io.Reader) ([]byte, error) {
	raw, err := io.ReadAll(r)
	if err != nil {
		return nil, err
	}
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), raw)
	return text, err
}

// A textSpan is a stretch of a text in code points.
type textSpan struct {
	Start int    `json:"start"`
	End   int    `json:"end"`
	Type  string `json:"type"`
	// value is what a label says that it holds, if it does.
	value string
}

// UnmarshalJSON takes no missing offset for 0, which would score the wrong text.
func (s *textSpan) UnmarshalJSON(data []byte) error {
	var given struct {
		Start, End *int
		Type       string
		Value      any
	}
	if json.Unmarshal(data, &given) != nil || given.Start == nil || given.End == nil || given.Type == "" {
		return fmt.Errorf(`a span needs whole numbers in "start" and "end", and a "type", unlike %s`, data)
	}
	value, _ := given.Value.(string)
	*s = textSpan{*given.Start, *given.End, given.Type, value}
	return nil
}

type scanResult struct {
	Verdict guard.Action `json:"verdict"`
	// Text is the refusal after a block.
	Text     string     `json:"text"`
	Findings []textSpan `json:"findings"`
}

func scanText(ctx context.Context, g *guardrail.Guard, text string) (scanResult, error) {
	v, err := g.Check(ctx, &sluicev1.Message{Parts: []*sluicev1.Part{sluicev1.TextPart(text)}})
	result := scanResult{Verdict: v.Action, Text: sluicev1.Text(v.Parts) + v.Refusal, Findings: []textSpan{}}
	for _, f := range v.Findings {
		if f.Field == "" {
			f.End = len(text)
		}
		result.Findings = append(result.Findings, textSpan{
			Start: utf8.RuneCountInString(text[:f.Start]), End: utf8.RuneCountInString(text[:f.End]), Type: f.Type,
		})
	}
	return result, err
}

func scanPlain(cmd *cobra.Command, g *guardrail.Guard, text string) error {
	result, err := scanText(cmd.Context(), g, text)
	if err != nil {
		return err
	}
	for _, f := range result.Findings {
		cmd.PrintErrf("%s at %d-%d\n", f.Type, f.Start, f.End)
	}
	if result.Verdict == guard.Block {
		cmd.PrintErrln("block:", result.Text)
		return errReported
	}
	cmd.PrintErrln(result.Verdict)
	_, err = fmt.Fprintln(cmd.OutOrStdout(), strings.TrimSuffix(result.Text, "\n"))
	return err
}

func scanRows(cmd *cobra.Command, g *guardrail.Guard, input []byte) error {
	rows, err := parseGuardRows(input)
	if err != nil {
		return fmt.Errorf("standard input: %w", err)
	}
	out := json.NewEncoder(cmd.OutOrStdout())
	out.SetEscapeHTML(false)
	var failed error
	for _, row := range rows {
		result, err := row.scan(cmd.Context(), g)
		if cmd.Context().Err() != nil {
			return cmd.Context().Err()
		}
		var line any = result
		if err != nil {
			cmd.PrintErrln(err)
			line, failed = rowFailure{"error", row.number, err.Error()}, errReported
		}
		if err := out.Encode(line); err != nil {
			return err
		}
	}
	return failed
}

// A rowFailure stands in the place of a row's result, so that results and rows stay in step.
type rowFailure struct {
	Verdict string `json:"verdict"`
	Row     int    `json:"row"`
	Error   string `json:"error"`
}

type guardRow struct {
	Text   *string    `json:"text"`
	Spans  []textSpan `json:"spans"`
	number int        // of its line, or of its place in a list
	err    error      // why it cannot be read
}

func (row guardRow) scan(ctx context.Context, g *guardrail.Guard) (scanResult, error) {
	if row.err != nil {
		return scanResult{}, row.err
	}
	result, err := scanText(ctx, g, *row.Text)
	if err != nil {
		return scanResult{}, fmt.Errorf("row %d: %w", row.number, err)
	}
	return result, nil
}

// parseGuardRows reads JSON Lines or a JSON list. A row is a string, or an object with "text".
func parseGuardRows(input []byte) (rows []guardRow, err error) {
	var items []json.RawMessage
	for line := range bytes.Lines(input) {
		items = append(items, bytes.TrimSpace(line))
	}
	whole := bytes.TrimSpace(input)
	first, rest, _ := bytes.Cut(whole, []byte("\n"))
	// A list that is only the first of several lines is a bad row.
	if bytes.HasPrefix(whole, []byte("[")) && (len(rest) == 0 || !json.Valid(first)) {
		items = nil // Unmarshal would write over the lines, which are the input
		if err := json.Unmarshal(whole, &items); err != nil {
			return nil, fmt.Errorf("not a JSON list: %w", err)
		}
	}
	for i, item := range items {
		if len(item) > 0 {
			rows = append(rows, parseGuardRow(item, i+1))
		}
	}
	return rows, nil
}

func parseGuardRow(item []byte, number int) guardRow {
	row := guardRow{number: number}
	var into any = &row
	if item[0] == '"' {
		into = &row.Text
	}
	err := json.Unmarshal(item, into)
	_, wrongType := errors.AsType[*json.UnmarshalTypeError](err)
	switch {
	case !utf8.Valid(item):
		row.err = fmt.Errorf("row %d is not UTF-8", number)
	case wrongType:
		row.err = fmt.Errorf(`row %d needs a string in "text", and a list in "spans" if it has any`, number)
	case err != nil:
		row.err = fmt.Errorf("row %d: %w", number, err)
	case row.Text == nil:
		row.err = fmt.Errorf(`row %d has no "text"`, number)
	}
	return row
}
