package staff

import (
	"context"
	"net/http"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sluice/sluice/internal/api/staffapi"
	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/guardrail"
	"github.com/sluice/sluice/internal/store"
)

// counts are what the overview reads of one tenant.
type counts struct {
	tasks   map[store.TaskGroup]int64
	charges map[store.ChargeGroup]store.UsageRow
	// verdicts are counted as by sluice guard report.
	verdicts guardrail.Report
	waiting  []*meshv1.Pause
}

type overview struct {
	Calendar calendar
	Outcomes outcomes
	Rules    rules
	Waiting  waiting
	Spending spending
}

func (s *Server) overviewPage(v *visit) error {
	if !v.who.Overseer {
		return refusal(http.StatusForbidden, "overview.no_role", "role", v.project.Staff.Role)
	}
	q, now := queryOf(v.Request), time.Now()
	when := q.calendar(now)
	if err := q.done(); err != nil {
		return err
	}
	c, err := s.readCounts(v.Context(), v.who.Tenant, when.Periods)
	if err != nil {
		return err
	}
	s.render(v, "overview", v.say("overview.title"), overview{
		when, v.outcomes(when, c.tasks), v.rules(c.verdicts.Policies()), v.waiting(now, c.waiting),
		v.spending(when, c.charges),
	}, nil)
	return nil
}

func (s *Server) readCounts(ctx context.Context, tenant string, periods store.Periods) (*counts, error) {
	st, err := s.store(ctx)
	if err != nil {
		return nil, err
	}
	c := new(counts)
	reads, ctx := errgroup.WithContext(ctx)
	reads.Go(func() (err error) {
		c.tasks, err = st.CountTasks(ctx, tenant, periods)
		return err
	})
	reads.Go(func() (err error) {
		c.charges, err = st.SumCharges(ctx, tenant, periods)
		return err
	})
	reads.Go(func() error { return st.Verdicts(ctx, tenant, periods, c.verdicts.AddRecord) })
	reads.Go(func() (err error) {
		c.waiting, err = waitingPauses(ctx, st, tenant)
		return err
	})
	return c, reads.Wait()
}

// waitingPauses returns those that wait for staff of any role.
func waitingPauses(ctx context.Context, st store.Store, tenant string) (pauses []*meshv1.Pause, _ error) {
	q := store.PauseQuery{Tenant: tenant, State: meshv1.PauseRecord_STATE_PENDING, Limit: 10 * staffapi.MaxPageSize}
	for {
		records, next, err := st.ListPauses(ctx, q)
		pauses = append(pauses, each(records, (*meshv1.PauseRecord).GetPause)...)
		if err != nil || next == "" {
			return pauses, err
		}
		q.PageToken = next
	}
}
