package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/internal/api/staffapi"
	"github.com/sluice/sluice/internal/app"
	"github.com/sluice/sluice/internal/base/subjects"
	"github.com/sluice/sluice/internal/bus"
	"github.com/sluice/sluice/internal/project/config"
	"github.com/sluice/sluice/internal/store"
)

var usageGroups = []string{"tenant", "user", "model"}

func newUsageCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "usage",
		Short: "Print the tokens that models have used, and their cost",
		Example: "  sluice usage --by tenant,user,model --since 24h\n" +
			"  sluice usage --task TASK --by model\n" +
			"  sluice usage --by tenant --since 2030-01-01 --until 2030-02-01 --output csv > january.csv",
	}
	m, flags := addMeshFlags(cmd), cmd.Flags()
	var q store.UsageQuery
	by := flags.StringSlice("by", usageGroups, "print a row for each of these `GROUPS`")
	flags.StringVar(&q.Tenant, "tenant", "", "only the tenant with this `ID`")
	flags.StringVar(&q.User, "user", "", "only this `USER`")
	flags.StringVar(&q.TaskID, "task", "", "only the task with this `ID`")
	since := flags.String("since", "", "from this `TIME` on: a date in UTC, a time in RFC 3339, or an age such as 24h")
	until := flags.String("until", "", "before this `TIME`")
	output := flags.String("output", "table", "the `FORMAT`: table, json or csv")
	asJSON := flags.Bool("json", false, "the same as --output json")
	cmd.MarkFlagsMutuallyExclusive("json", "output")
	cmd.Args = cobra.MatchAll(cobra.NoArgs, func(*cobra.Command, []string) (err error) {
		if !slices.Contains([]string{"table", "json", "csv"}, *output) {
			return errors.New("--output must be one of table, json, csv")
		}
		if q.Tenant != "" && !subjects.ValidID(q.Tenant) {
			return errors.New("a tenant is 1 to 64 letters, digits, _ or -")
		}
		if q.Since, err = readMoment("--since", *since); err != nil {
			return err
		}
		if q.Until, err = readMoment("--until", *until); err != nil {
			return err
		}
		if *by, err = readGroups(*by); err != nil {
			return err
		}
		q.ByTenant = slices.Contains(*by, "tenant")
		q.ByUser = slices.Contains(*by, "user")
		q.ByModel = slices.Contains(*by, "model")
		return nil
	})
	cmd.RunE = m.withBus(func(cmd *cobra.Command, _ []string, b *bus.Bus) error {
		project, err := config.NewProjects(b.Bundles, nil).Current(cmd.Context())
		if err != nil {
			return err
		}
		st, err := app.OpenStore(cmd.Context(), b, project, "")
		if err != nil {
			return err
		}
		defer st.Close()
		rows, err := st.Usage(cmd.Context(), q)
		if err != nil {
			return err
		}
		report := usageReport{*by, rows}
		switch {
		case *asJSON, *output == "json":
			return report.printJSON(cmd.OutOrStdout())
		case *output == "csv":
			return report.printCSV(cmd.OutOrStdout())
		}
		return report.printTable(cmd)
	})
	return cmd
}

// readMoment returns the zero time for a flag that was not given.
func readMoment(flag, given string) (time.Time, error) {
	if days, ok := strings.CutSuffix(given, "d"); ok {
		if n, err := strconv.ParseUint(days, 10, 16); err == nil {
			return time.Now().Add(-time.Duration(n) * 24 * time.Hour), nil
		}
	}
	for _, layout := range []string{time.RFC3339, time.DateOnly} {
		if t, err := time.Parse(layout, moment(given)); err == nil || given == "" {
			return t, nil
		}
	}
	return time.Time{}, fmt.Errorf("%s takes a date, a time such as 2030-01-31T09:00:00Z, or an age such as 24h or 7d",
		flag)
}

// readGroups returns the groups that were named, in the order that rows are sorted by.
func readGroups(named []string) ([]string, error) {
	for i, name := range named {
		named[i] = strings.TrimSpace(name)
		if !slices.Contains(usageGroups, named[i]) {
			return nil, fmt.Errorf("--by takes %s, not %q", strings.Join(usageGroups, ", "), name)
		}
	}
	return slices.DeleteFunc(slices.Clone(usageGroups), func(g string) bool { return !slices.Contains(named, g) }), nil
}

type usageReport struct {
	by   []string
	rows []store.UsageRow
}

// names returns what a row has for each group.
func (r usageReport) names(row store.UsageRow) (names []string) {
	all := map[string]string{"tenant": row.Tenant, "user": row.User, "model": row.Model}
	for _, group := range r.by {
		names = append(names, all[group])
	}
	return names
}

// costOf returns a row's cost without the noise of adding up, or nil if none of its tokens had a price.
func costOf(row store.UsageRow) *float64 {
	if row.Unpriced == row.Input+row.Output {
		return nil
	}
	cost, _ := strconv.ParseFloat(strconv.FormatFloat(row.Cost, 'g', 12, 64), 64) // It is a number.
	return &cost
}

func (r usageReport) printJSON(w io.Writer) error {
	list := []map[string]any{}
	for _, row := range r.rows {
		object := map[string]any{
			"inputTokens": row.Input, "outputTokens": row.Output, "cost": costOf(row),
			"estimatedTokens": row.Estimated, "unpricedTokens": row.Unpriced,
		}
		for i, name := range r.names(row) {
			object[r.by[i]] = name
		}
		list = append(list, object)
	}
	return printJSONLine(w, list)
}

func (r usageReport) printCSV(w io.Writer) error {
	lines := [][]string{
		slices.Concat(r.by, []string{"inputTokens", "outputTokens", "cost", "estimatedTokens", "unpricedTokens"}),
	}
	for _, row := range r.rows {
		lines = append(lines, append(r.names(row), fmt.Sprint(row.Input), fmt.Sprint(row.Output), costText(row, -1),
			fmt.Sprint(row.Estimated), fmt.Sprint(row.Unpriced)))
	}
	return staffapi.WriteRows(w, lines)
}

func costText(row store.UsageRow, decimals int) string {
	cost := costOf(row)
	if cost == nil {
		return ""
	}
	return strconv.FormatFloat(*cost, 'f', decimals, 64)
}

func (r usageReport) printTable(cmd *cobra.Command) error {
	lines := [][]string{strings.Fields(strings.ToUpper(strings.Join(r.by, " ")) + " INPUT OUTPUT COST")}
	add := func(names []string, row store.UsageRow) {
		lines = append(lines,
			append(names, fmt.Sprint(row.Input), fmt.Sprint(row.Output), cmp.Or(costText(row, 6), "-")))
	}
	var total store.UsageRow
	for _, row := range r.rows {
		names := r.names(row)
		for i := range names {
			names[i] = cmp.Or(names[i], "-")
		}
		add(names, row)
		total.Input += row.Input
		total.Output += row.Output
		total.Estimated += row.Estimated
		total.Unpriced += row.Unpriced
		total.Cost += row.Cost
	}
	if len(r.rows) > 1 {
		add(append([]string{"(total)"}, make([]string, len(r.by)-1)...), total)
	}
	if err := printTable(cmd.OutOrStdout(), lines); err != nil {
		return err
	}
	if total.Estimated > 0 {
		cmd.PrintErrf("(%d tokens are an estimate: their server reported no count)\n", total.Estimated)
	}
	if total.Unpriced > 0 {
		cmd.PrintErrf("(%d tokens are not in the cost: their model had no price)\n", total.Unpriced)
	}
	return nil
}
