package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/guard"
	"github.com/sluice/sluice/internal/guardrail"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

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
