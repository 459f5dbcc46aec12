package postgres

import (
	"context"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"
	"google.golang.org/protobuf/proto"

	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/store"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

// Search implements store.Reports.
func (s *Store) Search(ctx context.Context, q store.SearchQuery) ([]*meshv1.TaskRecord, string, error) {
	last, err := q.After()
	if err != nil {
		return nil, "", err
	}
	var users []string
	for _, user := range q.Users {
		users = append(users, s.textKey(q.Tenant, user))
	}
	var f filter
	f.add(true, "tenant_key =", s.idKey(q.Tenant))
	f.add(len(users) > 0, "user_key = ANY", users)
	f.add(q.State != sluicev1.State_STATE_UNSPECIFIED, "state =", stateName(q.State))
	f.add(q.State == sluicev1.State_STATE_WORKING, "opened_at IS NOT NULL AND orchestrator =", s.orch)
	f.add(q.ErrorCode != "", "state = 'FAILED' AND error_code =", []byte(q.ErrorCode))
	f.add(!q.Since.IsZero(), "created_at >=", q.Since)
	f.add(!q.Until.IsZero(), "created_at <", q.Until)
	f.add(q.PageToken != "", "(created_at, place) <", last.At, last.Place)
	rows, err := s.where(ctx, `SELECT `+taskColumns+`, created_at, place FROM sluice_tasks t`, f,
		fmt.Sprint("created_at DESC, place DESC LIMIT ", q.Limit+1))
	if err != nil {
		return nil, "", err
	}
	var places []store.AuditPlace
	page, err := pgx.CollectRows(rows, func(row pgx.CollectableRow) (*meshv1.TaskRecord, error) {
		var at store.AuditPlace
		record, err := scanTask(row, &at.At, &at.Place)
		places = append(places, at)
		return record, err
	})
	if err != nil || len(page) <= q.Limit {
		return page, "", err
	}
	return page[:q.Limit], places[q.Limit-1].Token(), nil
}

// CountTasks implements store.Reports.
func (s *Store) CountTasks(
	ctx context.Context, tenant string, periods store.Periods,
) (map[store.TaskGroup]int64, error) {
	rows, _ := s.pool.Query(ctx, `SELECT width_bucket(created_at, $2::timestamptz[]) - 1, state, error_code, count(*)
		FROM sluice_tasks WHERE tenant_key = $1 AND created_at >= $3 AND created_at < $4 GROUP BY 1, 2, 3`,
		s.idKey(tenant), []time.Time(periods), periods.Since(), periods.Until())
	counts := map[store.TaskGroup]int64{}
	var period int
	var state string
	var errorCode []byte
	var count int64
	_, err := pgx.ForEachRow(rows, []any{&period, &state, &errorCode, &count}, func() error {
		standing := sluicev1.State(sluicev1.State_value["STATE_"+state])
		counts[store.TaskGroup{Period: period, State: standing, ErrorCode: string(errorCode)}] += count
		return nil
	})
	return counts, err
}

// SumCharges implements store.Reports.
func (s *Store) SumCharges(
	ctx context.Context, tenant string, periods store.Periods,
) (map[store.ChargeGroup]store.UsageRow, error) {
	rows, _ := s.pool.Query(ctx, `SELECT width_bucket(at, $3::timestamptz[]) - 1, model,
			sum(input)::bigint, sum(output)::bigint, sum(estimated)::bigint, sum(unpriced)::bigint, sum(cost)
		FROM sluice_charges WHERE orchestrator = $1 AND tenant = $2 AND at >= $4 AND at < $5 GROUP BY 1, 2`,
		s.orch, tenant, []time.Time(periods), periods.Since(), periods.Until())
	sums := map[store.ChargeGroup]store.UsageRow{}
	var period int
	var model []byte
	var sum store.UsageRow
	columns := []any{&period, &model, &sum.Input, &sum.Output, &sum.Estimated, &sum.Unpriced, &sum.Cost}
	_, err := pgx.ForEachRow(rows, columns, func() error {
		sums[store.ChargeGroup{Period: period, Model: string(model)}] = sum
		return nil
	})
	return sums, err
}

// Verdicts implements store.Reports.
func (s *Store) Verdicts(
	ctx context.Context, tenant string, periods store.Periods, visit func(*meshv1.AuditRecord),
) error {
	rows, _ := s.pool.Query(ctx, `SELECT body FROM sluice_audit
		WHERE tenant_key = $1 AND at >= $2 AND at < $3 AND kind = ANY ($4)`,
		s.idKey(tenant), periods.Since(), periods.Until(), store.VerdictKinds)
	var body []byte
	_, err := pgx.ForEachRow(rows, []any{&body}, func() error {
		r := new(meshv1.AuditRecord)
		if err := proto.Unmarshal(body, r); err != nil {
			return err
		}
		visit(r)
		return nil
	})
	return err
}

// AddScores implements store.Reports. Encodings that follow each other decode as one merged message.
func (s *Store) AddScores(ctx context.Context, tenant string, task *sluicev1.Task, scores []*meshv1.Score) error {
	more, err := proto.Marshal(store.Scored(scores))
	if err != nil {
		return err
	}
	_, err = s.pool.Exec(ctx, `UPDATE sluice_tasks SET snapshot = snapshot || $3::bytea
		WHERE key = $1 AND created_at = $2 AND ended_at IS NOT NULL
		AND substring(snapshot FROM octet_length(snapshot) - octet_length($3::bytea) + 1) <> $3::bytea`,
		s.idKey(tenant, task.GetTaskId()), task.GetCreatedAt().AsTime(), more)
	return err
}
