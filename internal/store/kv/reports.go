package kv

import (
	"cmp"
	"context"
	"hash/fnv"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/store"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

// taskFacts are what a list or a count asks of a task.
type taskFacts struct {
	tenant, user, errorCode string
	state                   sluicev1.State
	created                 time.Time
}

func (t *task) facts() taskFacts {
	state, errorCode := store.Standing(t.record)
	stored := t.record.GetTask()
	return taskFacts{t.record.GetTenant(), stored.GetUser(), errorCode, state, stored.GetCreatedAt().AsTime()}
}

func describeTask(e entry) (taskFacts, error) {
	t, err := decodeTask(e)
	if err != nil {
		return taskFacts{}, err
	}
	return t.facts(), nil
}

func (f taskFacts) match(q store.SearchQuery) bool {
	return f.tenant == q.Tenant && (len(q.Users) == 0 || slices.Contains(q.Users, f.user)) &&
		cmp.Or(q.State, f.state) == f.state && cmp.Or(q.ErrorCode, f.errorCode) == f.errorCode &&
		!f.created.Before(q.Since) && (q.Until.IsZero() || f.created.Before(q.Until))
}

// place orders tasks of one moment by their keys, since a revision changes with every write.
func (f taskFacts) place(key string) store.AuditPlace {
	hash := fnv.New64a()
	_, _ = hash.Write([]byte(key))
	return store.AuditPlace{At: f.created, Place: int64(hash.Sum64()>>1 | 1)}
}

// Search implements store.Reports.
func (s *Store) Search(ctx context.Context, q store.SearchQuery) ([]*meshv1.TaskRecord, string, error) {
	after, err := q.After()
	if err != nil {
		return nil, "", err
	}
	x := &s.indexes.tasks
	l := listing[meshv1.TaskRecord]{newestFirst: true, limit: q.Limit, after: after}
	l.offer = func(afresh bool, add func(ranked)) error {
		x.mu.Lock()
		defer x.mu.Unlock()
		if err := x.catchUp(ctx, s, "task", afresh, describeTask); err != nil {
			return err
		}
		for key, facts := range x.byKey {
			if facts.match(q) {
				add(ranked{key, facts.place(key)})
			}
		}
		return nil
	}
	l.read = func(r ranked) (*meshv1.TaskRecord, error) {
		t, err := s.task(ctx, r.key)
		if err != nil || t.record == nil || !t.facts().match(q) {
			return nil, err
		}
		return t.record, nil
	}
	page, last, err := l.page()
	if last == nil {
		return page, "", err
	}
	return page, last.Token(), nil
}

// CountTasks implements store.Reports.
func (s *Store) CountTasks(
	ctx context.Context, tenant string, periods store.Periods,
) (map[store.TaskGroup]int64, error) {
	counts := map[store.TaskGroup]int64{}
	err := s.indexes.tasks.each(ctx, s, join("task", store.Token(tenant), "*"), describeTask, func(f taskFacts) {
		if period, within := periods.Of(f.created); within {
			counts[store.TaskGroup{Period: period, State: f.state, ErrorCode: f.errorCode}]++
		}
	})
	return counts, err
}

// describeCharge leaves out whose a charge is, which an erasure could not reach in memory.
func describeCharge(e entry) (*meshv1.Charge, error) {
	c, err := decodeCharge(e)
	return &meshv1.Charge{
		Model: c.GetModel(), Time: c.GetTime(), InputTokens: c.GetInputTokens(), OutputTokens: c.GetOutputTokens(),
		EstimatedTokens: c.GetEstimatedTokens(), UnpricedTokens: c.GetUnpricedTokens(), Cost: c.GetCost(),
	}, err
}

// SumCharges implements store.Reports.
func (s *Store) SumCharges(
	ctx context.Context, tenant string, periods store.Periods,
) (map[store.ChargeGroup]store.UsageRow, error) {
	sums := map[store.ChargeGroup]store.UsageRow{}
	filter := join("charge", "*", store.Token(tenant), ">")
	err := s.indexes.charges.each(ctx, s, filter, describeCharge, func(c *meshv1.Charge) {
		if period, within := periods.Of(c.GetTime().AsTime()); within {
			group := store.ChargeGroup{Period: period, Model: c.GetModel()}
			sums[group] = plus(sums[group], c)
		}
	})
	return sums, err
}

// describeVerdicts leaves out the records of other kinds.
func describeVerdicts(e entry) (verdicts []*meshv1.AuditRecord, _ error) {
	group, err := decodeAudit(e)
	for _, r := range group {
		if slices.Contains(store.VerdictKinds, r.GetKind()) {
			r.Id, r.TaskId, r.Actor = "", "", ""
			verdicts = append(verdicts, r)
		}
	}
	return verdicts, err
}

// Verdicts implements store.Reports.
func (s *Store) Verdicts(
	ctx context.Context, tenant string, periods store.Periods, visit func(*meshv1.AuditRecord),
) error {
	filter := join("audit", store.Token(tenant), ">")
	return s.indexes.verdicts.each(ctx, s, filter, describeVerdicts, func(verdicts []*meshv1.AuditRecord) {
		for _, r := range verdicts {
			if _, within := periods.Of(r.GetTime().AsTime()); within {
				visit(r)
			}
		}
	})
}

// AddScores implements store.Reports.
func (s *Store) AddScores(ctx context.Context, tenant string, ended *sluicev1.Task, scores []*meshv1.Score) error {
	return retry(ctx, func() error {
		t, err := s.task(ctx, taskKey(tenant, ended.GetTaskId()))
		if err != nil || !t.ended() || !proto.Equal(t.record.GetTask().GetCreatedAt(), ended.GetCreatedAt()) {
			return err
		}
		stored := t.record.GetHistory().GetExplanation().GetScores()
		last := stored[max(0, len(stored)-len(scores)):]
		if slices.EqualFunc(last, scores, func(a, b *meshv1.Score) bool { return proto.Equal(a, b) }) {
			return nil
		}
		proto.Merge(t.record, store.Scored(scores))
		return s.putTask(ctx, t, t.written)
	})
}
