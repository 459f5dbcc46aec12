package cli

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/internal/api/staffapi"
	"github.com/sluice/sluice/internal/base/meshv1"
)

func newAuditCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "audit",
		Short: "Print or export the audit log, oldest first",
		Example: "  sluice audit --task TASK\n" +
			"  sluice audit --kind decision --since 24h\n" +
			"  sluice audit --since 2030-01-01 --until 2030-02-01 --output csv > january.csv",
	}
	s := addStaffFlags(cmd)
	task := cmd.Flags().String("task", "", "only the task with this `ID`")
	kind := cmd.Flags().
		String("kind", "", "only this `KIND`, such as block, mask, shadow, pause, decision, side_effect or apply")
	actor := cmd.Flags().String("actor", "", "only what this `USER` did")
	since := cmd.Flags().
		String("since", "", "from this `TIME` on: a date in UTC, a time in RFC 3339, or an age such as 24h")
	until := cmd.Flags().String("until", "", "before this `TIME`")
	limit := cmd.Flags().Uint("limit", 0, "print at most `N` records")
	output := cmd.Flags().String("output", "table", "the `FORMAT`: table, jsonl or csv")
	asJSON := cmd.Flags().Bool("json", false, "the same as --output jsonl")
	cmd.MarkFlagsMutuallyExclusive("json", "output")
	cmd.Args = cobra.MatchAll(cobra.NoArgs, func(*cobra.Command, []string) error {
		if !slices.Contains([]string{"table", "jsonl", "csv"}, *output) {
			return errors.New("--output must be one of table, jsonl, csv")
		}
		return nil
	})
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		query := url.Values{
			"order": {"oldest"}, "taskId": {*task}, "kind": {*kind}, "actor": {*actor}, "since": {moment(*since)},
			"until": {moment(*until)},
		}
		out, rows := cmd.OutOrStdout(), [][]string{{"TIME", "KIND", "ACTOR", "TASK", "DETAIL"}}
		table := *output == "table" && !*asJSON
		err := eachPage(cmd, s, "audit", query, *limit, func(page staffapi.Records) (int, string, error) {
			if *output == "csv" {
				return len(page.Records), page.NextPageToken, staffapi.WriteCSV(out, !query.Has("pageToken"),
					page.Records)
			}
			for _, r := range page.Records {
				if table {
					rows = append(rows, []string{
						localTime(r.Time), r.Kind, cmp.Or(r.Actor, "-"), cmp.Or(r.TaskID, "-"), detail(r),
					})
				} else if err := printJSONLine(out, r); err != nil {
					return 0, "", err
				}
			}
			return len(page.Records), page.NextPageToken, nil
		})
		if err != nil || !table {
			return err
		}
		return printTable(out, rows)
	}
	return cmd
}

// moment turns an age into a time, and leaves anything else for the API to read.
func moment(given string) string {
	if age, err := time.ParseDuration(given); err == nil {
		return time.Now().Add(-age.Abs()).Format(time.RFC3339Nano)
	}
	return given
}

func detail(r staffapi.Record) string {
	words := []string{r.Place, r.Policy, meshv1.FullRule(r.Rule, r.SubRule), r.Reason, fmt.Sprintf("%.12s", r.Digest)}
	if r.Confidence != 0 {
		words = append(words, fmt.Sprint("confidence ", r.Confidence))
	}
	return strings.Join(slices.DeleteFunc(words, func(w string) bool { return w == "" }), " ")
}
