package postgres

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/base/usage"
	"github.com/sluice/sluice/internal/store"
)

// A newCharge is a sluice_new_charge.
type newCharge struct {
	Key, Tenant, UserKey               string
	UserName                           []byte
	TaskKey                            string
	Model                              []byte
	At, Began                          time.Time
	Input, Output, Estimated, Unpriced int64
	Cost                               float64
	Day                                time.Time
	Payers                             []string
}

// payers returns the keys of a user's sum and of their tenant's, on the day of a moment.
func (s *Store) payers(tenant, user string, at time.Time) []string {
	day := "." + usage.Day(at).Format(time.DateOnly)
	return []string{s.textKey(tenant, user) + day, s.idKey(tenant) + day}
}

func (s *Store) newCharges(charges []*meshv1.Charge) []newCharge {
	rows := make([]newCharge, len(charges))
	for i, c := range charges {
		tenant, at := c.GetTenant(), c.GetTime().AsTime()
		rows[i] = newCharge{
			Key: s.idKey(tenant, c.GetId()), Tenant: tenant, UserKey: s.textKey(tenant, c.GetUser()),
			UserName: []byte(c.GetUser()), TaskKey: s.idKey(c.GetTaskId()), Model: []byte(c.GetModel()),
			At: at, Began: c.GetBegan().AsTime(), Input: c.GetInputTokens(), Output: c.GetOutputTokens(),
			Estimated: c.GetEstimatedTokens(), Unpriced: c.GetUnpricedTokens(), Cost: c.GetCost(),
			Day: usage.Day(at), Payers: s.payers(tenant, c.GetUser(), at),
		}
	}
	return rows
}

// distinct keeps the first charge with each key, as sluice_charge needs.
func distinct(rows []newCharge) []newCharge {
	slices.SortStableFunc(rows, func(a, b newCharge) int { return strings.Compare(a.Key, b.Key) })
	return slices.CompactFunc(rows, func(a, b newCharge) bool { return a.Key == b.Key })
}

// Charge implements store.Charges.
func (s *Store) Charge(ctx context.Context, charges ...*meshv1.Charge) error {
	_, err := s.pool.Exec(ctx, `SELECT sluice_charge($1, $2)`, s.orch, distinct(s.newCharges(charges)))
	return err
}

// Usage implements store.Charges.
func (s *Store) Usage(ctx context.Context, q store.UsageQuery) ([]store.UsageRow, error) {
	f := filter{args: []any{q.ByTenant, q.ByUser, q.ByModel}}
	f.add(true, "orchestrator =", s.orch)
	f.add(q.Tenant != "", "tenant =", q.Tenant)
	f.add(q.User != "", "user_name =", []byte(q.User))
	f.add(q.User != "" && q.Tenant != "", "user_key =", s.textKey(q.Tenant, q.User))
	f.add(q.TaskID != "", "task_key =", s.idKey(q.TaskID))
	f.add(!q.Since.IsZero(), "at >=", q.Since)
	f.add(!q.Until.IsZero(), "at <", q.Until)
	rows, _ := s.pool.Query(ctx, `SELECT CASE WHEN $1 THEN tenant ELSE '' END,
			CASE WHEN $2 THEN coalesce(user_name, '') END, CASE WHEN $3 THEN model END,
			sum(input)::bigint, sum(output)::bigint, sum(estimated)::bigint, sum(unpriced)::bigint, sum(cost)
		FROM sluice_charges WHERE `+strings.Join(f.terms, " AND ")+` GROUP BY 1, 2, 3`, f.args...)
	sums, err := pgx.CollectRows(rows, func(row pgx.CollectableRow) (r store.UsageRow, err error) {
		var user, model []byte
		err = row.Scan(&r.Tenant, &user, &model, &r.Input, &r.Output, &r.Estimated, &r.Unpriced, &r.Cost)
		r.User, r.Model = string(user), string(model)
		return r, err
	})
	store.SortUsage(sums)
	return sums, err
}

// EraseCharges implements store.Charges.
func (s *Store) EraseCharges(ctx context.Context, tenant, user string, through time.Time) error {
	_, err := s.pool.Exec(ctx, `UPDATE sluice_charges SET user_key = NULL, user_name = NULL, task_key = NULL
		WHERE user_key = $1 AND began <= $2`, s.textKey(tenant, user), through)
	return err
}
