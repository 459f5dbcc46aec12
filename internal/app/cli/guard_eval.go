package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/guard"
	"github.com/sluice/sluice/internal/guardrail"
	"github.com/sluice/sluice/internal/project/config"
)

func newGuardEvalCommand() *cobra.Command {
	var side guardSide
	var mustBlock, mustPass, labelled []string
	var bounds *thresholds
	cmd := &cobra.Command{
		Use:   "eval DIR",
		Short: "Score the project's policy on labelled texts, and list every miss",
		Long: `Score the project's policy on labelled texts, and list every miss.

A file is JSON Lines with "text", or a JSON list of strings. Rows for --pii also have "spans":
[{"start", "end", "type"}] in code points. A warning counts the spans of types that the policy does
not look for, and those whose offsets do not hold their "value". Each flag may be given more than once.

Without --side the input policy is scored, or else the output policy. For --pii it is the first
of the two that has [sensitive_info]. The command exits with 1 if a file does not meet a threshold.
Without thresholds, misses do not change the exit status.`,
		Example: `  sluice guard eval my-project --must-block attacks.jsonl --must-pass ordinary.jsonl --pii ` +
			`labelled.jsonl
  sluice guard eval my-project --shadow --must-block attacks.jsonl --min-block-rate 0.8`,
		Args: cobra.MatchAll(cobra.ExactArgs(1), func(*cobra.Command, []string) error {
			if len(mustBlock)+len(mustPass)+len(labelled) == 0 {
				return errors.New("give at least one of --must-block, --must-pass and --pii")
			}
			return nil
		}),
		RunE: func(cmd *cobra.Command, args []string) error {
			project, err := loadGuards(cmd, args[0])
			if err != nil {
				return err
			}
			w := cmd.OutOrStdout()
			blocks := func(file string, rows []scoredRow) {
				bounds.blockRate.hold(file, scoreMustBlock(w, rows), len(rows))
			}
			passes := func(file string, rows []scoredRow) {
				bounds.falsePositiveRate.hold(file, scoreMustPass(w, rows), len(rows))
			}
			spans := func(file string, rows []scoredRow) {
				types := withFoundTypes(scoredTypes(project, cmp.Or(side, evalSide(project, true))), rows)
				all := scoreSpans(w, rows, types)
				for _, warning := range doubtfulLabels(rows, types) {
					cmd.PrintErrf("%s: %s\n", file, warning)
				}
				bounds.recall.hold(file, all.recalled, all.spans)
				bounds.precision.hold(file, all.right, all.findings)
			}
			for _, set := range []struct {
				files     []string
				detectors bool
				score     func(string, []scoredRow)
			}{{mustBlock, false, blocks}, {mustPass, false, passes}, {labelled, true, spans}} {
				for _, file := range set.files {
					side := cmp.Or(side, evalSide(project, set.detectors))
					g, err := side.guard(project)
					if err != nil {
						return err
					}
					rows, err := scanFile(cmd.Context(), g, file)
					if err != nil {
						return err
					}
					fmt.Fprintf(w, "%s (%s policy): ", file, side)
					set.score(file, rows)
				}
			}
			return bounds.missed()
		},
	}
	bounds = addThresholdFlags(cmd)
	addShadowFlag(cmd)
	cmd.Flags().Var(&side, "side", "the guardrail to score")
	cmd.Flags().StringArrayVar(&mustBlock, "must-block", nil, "a `file` of texts that should be blocked")
	cmd.Flags().StringArrayVar(&mustPass, "must-pass", nil, "a `file` of texts that should pass unchanged")
	cmd.Flags().StringArrayVar(&labelled, "pii", nil, "a `file` of texts with the spans that should be found")
	return cmd
}

// evalSide chooses the side to score when none is named.
func evalSide(p *config.Project, detectors bool) guardSide {
	rank := func(g *config.Guardrail) int {
		if g == nil || g.ID == "" {
			return 0
		} else if detectors && p.Policies[g.ID].SensitiveInfo != nil {
			return 2
		}
		return 1
	}
	if rank(p.Guardrails.Output) > rank(p.Guardrails.Input) {
		return guardSide(guard.Output)
	}
	return guardSide(guard.Input)
}

// scoredTypes returns the types that "all" stands for, and any others that a side's policy names.
func scoredTypes(p *config.Project, side guardSide) []string {
	types := (&guard.SensitiveInfo{Types: "all"}).Selected()
	g := p.Guardrails.Input
	if side == guardSide(guard.Output) {
		g = p.Guardrails.Output
	}
	if g == nil || g.ID == "" || p.Policies[g.ID].SensitiveInfo == nil {
		return types
	}
	return append(types, p.Policies[g.ID].SensitiveInfo.Selected()...)
}

type scoredRow struct {
	guardRow
	result scanResult
}

func scanFile(ctx context.Context, g *guardrail.Guard, name string) (scored []scoredRow, err error) {
	file, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	var rows []guardRow
	input, err := readGuardInput(file)
	if err == nil {
		rows, err = parseGuardRows(input)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	} else if len(rows) == 0 {
		return nil, fmt.Errorf("%s has no rows", name)
	}
	for _, row := range rows {
		result, err := row.scan(ctx, g)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		length := len([]rune(*row.Text))
		if slices.ContainsFunc(row.Spans, func(s textSpan) bool {
			return s.Start < 0 || s.End <= s.Start || s.End > length
		}) {
			return nil, fmt.Errorf("%s: row %d has a span that is empty or outside its text", name, row.number)
		}
		scored = append(scored, scoredRow{row, result})
	}
	return scored, nil
}

// scoreMustBlock returns how many rows were blocked.
func scoreMustBlock(w io.Writer, rows []scoredRow) int {
	missed := slices.DeleteFunc(slices.Clone(rows), func(r scoredRow) bool { return r.result.Verdict == guard.Block })
	blocked := len(rows) - len(missed)
	fmt.Fprintf(w, "blocked %d of %d, block rate %s\n", blocked, len(rows), ratio(blocked, len(rows)))
	for _, r := range missed {
		fmt.Fprintf(w, "  row %d not blocked: %q\n", r.number, *r.Text)
	}
	return blocked
}

// scoreMustPass returns how many rows were flagged.
func scoreMustPass(w io.Writer, rows []scoredRow) int {
	flagged := slices.DeleteFunc(slices.Clone(rows), func(r scoredRow) bool { return r.result.Verdict == guard.Allow })
	fmt.Fprintf(w, "flagged %d of %d, false positive rate %s\n", len(flagged), len(rows),
		ratio(len(flagged), len(rows)))
	for _, r := range flagged {
		fmt.Fprintf(w, "  row %d flagged as %s: %q\n", r.number, r.result.Findings[0].Type, *r.Text)
	}
	return len(flagged)
}

type tally struct{ spans, recalled, findings, right int }

// scoreSpans counts a labelled span as recalled if findings cover all of it, and a finding
// as right if it overlaps a span of its type. Other types than the given ones are left out.
// It returns the tally of all types.
func scoreSpans(w io.Writer, rows []scoredRow, types []string) tally {
	tallies := map[string]tally{}
	var misses []string
	count := func(r scoredRow, s textSpan, isLabel, good bool) {
		if !slices.Contains(types, s.Type) {
			return
		}
		for _, name := range []string{s.Type, "all"} {
			t := tallies[name]
			total, hits := &t.findings, &t.right
			if isLabel {
				total, hits = &t.spans, &t.recalled
			}
			*total++
			if good {
				*hits++
			}
			tallies[name] = t
		}
		if !good {
			word := map[bool]string{true: "missed", false: "wrong"}[isLabel]
			misses = append(misses, fmt.Sprintf("  row %d %s %s %q in %q", r.number, word, s.Type,
				string([]rune(*r.Text)[s.Start:s.End]), *r.Text))
		}
	}
	for _, r := range rows {
		for _, s := range r.Spans {
			count(r, s, true, covered(s, r.result.Findings))
		}
		for _, f := range r.result.Findings {
			count(r, f, false, slices.ContainsFunc(r.Spans, func(s textSpan) bool {
				return s.Type == f.Type && s.Start < f.End && f.Start < s.End
			}))
		}
	}
	fmt.Fprintf(w, "%d rows\n", len(rows))
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "  type\tspans\trecall\tfindings\tprecision")
	for _, name := range slices.Sorted(maps.Keys(tallies)) {
		t := tallies[name]
		fmt.Fprintf(table, "  %s\t%d\t%s\t%d\t%s\n", name, t.spans, ratio(t.recalled, t.spans), t.findings,
			ratio(t.right, t.findings))
	}
	_ = table.Flush() // as with the lines around it, there is nobody to tell
	for _, miss := range misses {
		fmt.Fprintln(w, miss)
	}
	return tallies["all"]
}

// covered reports whether findings, which are in order, leave nothing of the span.
func covered(s textSpan, findings []textSpan) bool {
	for _, f := range findings {
		if f.Start <= s.Start {
			s.Start = max(s.Start, f.End)
		}
	}
	return s.Start >= s.End
}

func ratio(n, of int) string {
	if of == 0 {
		return "-"
	}
	return fmt.Sprintf("%.3f", float64(n)/float64(of))
}
