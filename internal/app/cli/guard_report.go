package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/internal/app"
	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/base/subjects"
	"github.com/sluice/sluice/internal/bus"
	"github.com/sluice/sluice/internal/guardrail"
	"github.com/sluice/sluice/internal/project/config"
	"github.com/sluice/sluice/internal/store"
)

// auditPage is how many audit records a report holds at a time.
const auditPage = 5000

func newGuardReportCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "report",
		Short: "Print what a mesh's policies have checked, masked and blocked, and what its shadows would have",
		Example: "  sluice guard report --since 24h\n" +
			"  sluice guard report --tenant acme --since 2030-01-01 --until 2030-02-01 --json",
	}
	m, flags := addMeshFlags(cmd), cmd.Flags()
	var q store.ChecksQuery
	flags.StringVar(&q.Tenant, "tenant", "", "only the tenant with this `ID`")
	since := flags.String("since", "24h", "from this `TIME` on: a date in UTC, a time in RFC 3339, or an age")
	until := flags.String("until", "", "before this `TIME`")
	output := flags.String("output", "table", "the `FORMAT`: table or json")
	asJSON := flags.Bool("json", false, "the same as --output json")
	cmd.MarkFlagsMutuallyExclusive("json", "output")
	cmd.Args = cobra.MatchAll(cobra.NoArgs, func(*cobra.Command, []string) (err error) {
		if *output != "table" && *output != "json" {
			return errors.New("--output must be one of table, json")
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
		if !q.Until.IsZero() && !q.Since.Before(q.Until) {
			return fmt.Errorf("--until must be later than --since, which is %s", *since)
		}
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
		policies, err := guardReport(cmd.Context(), st, q)
		if err != nil {
			return err
		}
		if keep := project.Retention.Tasks; keep > 0 && time.Since(q.Since) > keep+time.Minute {
			cmd.PrintErrf("(checks are counted with their tasks, which are kept for %.0f hours)\n", keep.Hours())
		}
		if *asJSON || *output == "json" {
			return printJSONLine(cmd.OutOrStdout(), policies)
		}
		return printTable(cmd.OutOrStdout(), guardTable(policies))
	})
	return cmd
}

func guardReport(ctx context.Context, st store.Store, q store.ChecksQuery) ([]*guardrail.PolicyReport, error) {
	var report guardrail.Report
	query := store.AuditQuery{Tenant: q.Tenant, Since: q.Since, Until: q.Until, Limit: auditPage}
	for {
		records, next, err := st.Audit(ctx, query)
		if err != nil {
			return nil, err
		}
		for _, record := range records {
			report.AddRecord(record)
		}
		if next == "" {
			break
		}
		query.PageToken = next
	}
	// These come last, so that a turn which closes meanwhile has no verdict without its check.
	checks, err := st.Checks(ctx, q)
	report.AddChecks(checks...)
	return report.Policies(), err
}

func guardTable(policies []*guardrail.PolicyReport) [][]string {
	rows := [][]string{strings.Fields("PLACE POLICY MODE RULE CHECKED MASKED BLOCKED UNDECIDED SKIPPED")}
	for _, p := range policies {
		checked := "-"
		if p.Checked+p.Skipped > 0 {
			checked = fmt.Sprint(p.Checked)
		}
		row := func(rule string, v guardrail.Verdicts) []string {
			return []string{
				p.Place, cmp.Or(p.Policy, "-"), p.Mode(), rule, checked, fmt.Sprint(v.Masked), fmt.Sprint(v.Blocked),
			}
		}
		all := row("(all)", p.Verdicts)
		if p.Shadow {
			all = append(all, fmt.Sprint(p.Undecided), fmt.Sprint(p.Skipped))
		} else {
			all = append(all, "-", "-")
		}
		rows = append(rows, all)
		for _, r := range p.Rules {
			rows = append(rows, append(row(cmp.Or(meshv1.FullRule(r.Rule, r.SubRule), "-"), r.Verdicts), "-", "-"))
		}
	}
	return rows
}
