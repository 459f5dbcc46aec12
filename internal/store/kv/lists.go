package kv

import (
	"context"
	"fmt"
	"strings"

	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/store"
)

// indexes serve the lists whose filter or order is not in the keys.
type indexes struct {
	made   index[madeTask]
	tasks  index[taskFacts]
	pauses index[pauseFacts]
	audit  index[[]auditFacts]

	verdicts index[[]*meshv1.AuditRecord]
	charges  index[*meshv1.Charge]
}

// A madeTask is a "made" key, taken apart.
type madeTask struct {
	tenant, user, context string
	taskKey               string
	revision              uint64
}

func describeMade(e entry) (madeTask, error) {
	tokens := strings.Split(e.key, ".")
	if len(tokens) != 5 {
		return madeTask{}, fmt.Errorf("%s is not the key of a task", e.key)
	}
	return madeTask{tokens[1], tokens[2], tokens[3], join("task", tokens[1], tokens[4]), e.revision}, nil
}

func (s *Store) listByState(ctx context.Context, q store.ListQuery) ([]*meshv1.TaskRecord, string, error) {
	after, err := store.Place(q.PageToken)
	if err != nil {
		return nil, "", err
	}
	made, states := &s.indexes.made, &s.indexes.tasks
	tenant, user, conversation := store.Token(q.Tenant), store.Hash(q.User), contextToken(q.ContextID)
	l := listing[meshv1.TaskRecord]{newestFirst: true, limit: q.Limit, after: store.AuditPlace{Place: after}}
	l.offer = func(afresh bool, add func(ranked)) error {
		made.mu.Lock()
		defer made.mu.Unlock()
		states.mu.Lock()
		defer states.mu.Unlock()
		if err := made.catchUp(ctx, s, "made", afresh, describeMade); err != nil {
			return err
		}
		if err := states.catchUp(ctx, s, "task", afresh, describeTask); err != nil {
			return err
		}
		for key, m := range made.byKey {
			owned := m.tenant == tenant && (q.User == "" || m.user == user)
			if owned && (q.ContextID == "" || m.context == conversation) && states.byKey[m.taskKey].state == q.State {
				add(ranked{key, store.AuditPlace{Place: int64(m.revision)}})
			}
		}
		return nil
	}
	l.read = func(r ranked) (*meshv1.TaskRecord, error) {
		record, err := s.madeTask(ctx, q.Tenant, r.key)
		if err == nil && (record == nil || stateOf(record) != q.State) {
			return nil, nil
		}
		return record, err
	}
	page, last, err := l.page()
	return page, placeToken(last), err
}

// pauseFacts are what a list asks of a pause.
type pauseFacts struct {
	tenant, role, words string
	staff               bool
	state               meshv1.PauseRecord_State
	kind                meshv1.Pause_Kind
	place               uint64
}

func (p *pause) facts() pauseFacts {
	r, asked := p.record, p.record.GetPause()
	return pauseFacts{
		r.GetTenant(), asked.GetRole(), store.PauseWords(r), asked.GetStaff(), r.GetState(), asked.GetKind(), p.place,
	}
}

func describePause(e entry) (pauseFacts, error) {
	p, err := decodePause(e)
	if err != nil {
		return pauseFacts{}, err
	}
	return p.facts(), nil
}

// listPastPauses answers every query but the queue's.
func (s *Store) listPastPauses(ctx context.Context, q store.PauseQuery) ([]*meshv1.PauseRecord, string, error) {
	after, err := store.Place(q.PageToken)
	if err != nil {
		return nil, "", err
	}
	x, wanted := &s.indexes.pauses, matcher(q)
	l := listing[meshv1.PauseRecord]{newestFirst: true, limit: q.Limit, after: store.AuditPlace{Place: after}}
	l.offer = func(afresh bool, add func(ranked)) error {
		x.mu.Lock()
		defer x.mu.Unlock()
		if err := x.catchUp(ctx, s, "pause", afresh, describePause); err != nil {
			return err
		}
		for key, facts := range x.byKey {
			if wanted(facts) {
				add(ranked{key, store.AuditPlace{Place: int64(facts.place)}})
			}
		}
		return nil
	}
	l.read = func(r ranked) (*meshv1.PauseRecord, error) {
		p, err := s.pause(ctx, r.key)
		if err != nil {
			return nil, err
		}
		if !wanted(p.facts()) {
			return nil, nil
		}
		return p.record, nil
	}
	page, last, err := l.page()
	return page, placeToken(last), err
}

// auditFacts are what a query asks of an audit record.
type auditFacts struct {
	tenant, kind, actor string
	place               store.AuditPlace
}

func factsOf(r *meshv1.AuditRecord, place int64) auditFacts {
	at := store.AuditPlace{At: r.GetTime().AsTime(), Place: place}
	return auditFacts{r.GetTenant(), r.GetKind(), r.GetActor(), at}
}

func describeAudit(e entry) ([]auditFacts, error) {
	group, err := decodeAudit(e)
	facts := make([]auditFacts, len(group))
	for n, r := range group {
		facts[n] = factsOf(r, auditPlace(e, n))
	}
	return facts, err
}

// auditPage answers a query that has a limit and names no task.
func (s *Store) auditPage(
	ctx context.Context, q store.AuditQuery, after store.AuditPlace,
) ([]*meshv1.AuditRecord, string, error) {
	x := &s.indexes.audit
	l := listing[meshv1.AuditRecord]{newestFirst: q.NewestFirst, limit: q.Limit, after: after}
	l.offer = func(afresh bool, add func(ranked)) error {
		x.mu.Lock()
		defer x.mu.Unlock()
		if err := x.catchUp(ctx, s, "audit", afresh, describeAudit); err != nil {
			return err
		}
		for key, group := range x.byKey {
			for _, facts := range group {
				if facts.match(q) {
					add(ranked{key, facts.place})
				}
			}
		}
		return nil
	}
	l.read = func(r ranked) (*meshv1.AuditRecord, error) {
		e, err := s.get(ctx, r.key)
		if err != nil {
			return nil, err
		}
		n := r.place.Place % groupRecords
		if !e.stored || auditPlace(e, int(n)) != r.place.Place {
			return nil, nil
		}
		group, err := decodeAudit(e)
		if n >= int64(len(group)) {
			return nil, err
		}
		return group[n], nil
	}
	page, last, err := l.page()
	if last == nil {
		return page, "", err
	}
	return page, last.Token(), nil
}
