package kv

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/store"
)

const pending = meshv1.PauseRecord_STATE_PENDING

// A pause is a key with its record, which is nil if none is stored. Its place is the
// revision of its "asked" key, and is stored in the record's field for the revision.
type pause struct {
	entry
	record *meshv1.PauseRecord
	place  uint64
}

func pauseKey(tenant, id string) string { return join("pause", store.Token(tenant), store.Token(id)) }

func askedKey(r *meshv1.PauseRecord) string {
	who := "user"
	if r.GetPause().GetStaff() {
		who = "staff"
	}
	return join("asked", store.Token(r.GetTenant()), store.Token(r.GetTaskId()), who, store.Token(r.GetPause().GetId()))
}

func decodePause(e entry) (*pause, error) {
	p := &pause{entry: e}
	if !e.stored {
		return p, nil
	}
	p.record = new(meshv1.PauseRecord)
	if err := proto.Unmarshal(e.value, p.record); err != nil {
		return nil, fmt.Errorf("decode %s: %w", e.key, err)
	}
	p.place, p.record.Revision = p.record.GetRevision(), e.revision
	return p, readable(e.key, int(p.record.GetVersion()))
}

func (s *Store) pause(ctx context.Context, key string) (*pause, error) {
	e, err := s.get(ctx, key)
	if err != nil {
		return nil, err
	}
	return decodePause(e)
}

func (s *Store) putPause(ctx context.Context, p *pause, r *meshv1.PauseRecord) error {
	r = proto.CloneOf(r)
	r.Version, r.Revision = store.Version, p.place
	value, err := proto.Marshal(r)
	if err != nil {
		return err
	}
	return s.put(ctx, &p.entry, value, time.Now())
}

// closePauses brings the records in step with a close, given the checkpoint before it.
func (s *Store) closePauses(ctx context.Context, before *meshv1.Checkpoint, end store.Close) error {
	for _, r := range end.NewPauses() {
		if err := s.addPause(ctx, r, end.Now); err != nil {
			return err
		}
	}
	for _, old := range before.GetPauses() {
		if old.GetId() == "" || slices.ContainsFunc(end.Checkpoint.GetPauses(), func(p *meshv1.Pause) bool {
			return p.GetId() == old.GetId()
		}) {
			continue
		}
		p, err := s.pause(ctx, pauseKey(end.Tenant, old.GetId()))
		if err != nil {
			return err
		}
		if !live(p.record) {
			continue
		}
		p.record.DueAt = nil
		if p.record.GetState() == pending {
			p.record.State = meshv1.PauseRecord_STATE_CLOSED
		}
		if err := s.putPause(ctx, p, p.record); err != nil {
			return err
		}
	}
	return nil
}

func (s *Store) addPause(ctx context.Context, r *meshv1.PauseRecord, now time.Time) error {
	p, err := s.pause(ctx, pauseKey(r.GetTenant(), r.GetPause().GetId()))
	if err != nil || p.stored {
		return err
	}
	asked, err := s.get(ctx, askedKey(r))
	if err == nil && !asked.stored {
		err = s.put(ctx, &asked, nil, now)
	}
	if err != nil {
		return err
	}
	p.place = asked.revision
	return s.putPause(ctx, p, r)
}

// removePauses deletes the records of a task that has ended and is about to go.
func (s *Store) removePauses(ctx context.Context, t *task) error {
	if len(t.record.GetTurns()) == 1 {
		return nil
	}
	tenant := store.Token(t.record.GetTenant())
	for asked, err := range s.scan(ctx, join("asked", tenant, lastToken(t.key), ">"), 0) {
		if err != nil || asked.revision > t.revision {
			return err
		}
		for {
			e, err := s.get(ctx, join("pause", tenant, lastToken(asked.key)))
			if err == nil && e.stored {
				err = s.remove(ctx, e)
			}
			if err != nil {
				return err
			}
			if !e.stored {
				break
			}
		}
		if err := s.remove(ctx, asked); err != nil {
			return err
		}
	}
	return nil
}

// Pause implements store.Pauses.
func (s *Store) Pause(ctx context.Context, tenant, id string) (*meshv1.PauseRecord, error) {
	p, err := s.pause(ctx, pauseKey(tenant, id))
	if err != nil {
		return nil, err
	}
	if !p.stored {
		return nil, store.ErrNoPause
	}
	return p.record, nil
}

// UpdatePause implements store.Pauses.
func (s *Store) UpdatePause(ctx context.Context, r *meshv1.PauseRecord) error {
	return retry(ctx, func() error {
		p, err := s.pause(ctx, pauseKey(r.GetTenant(), r.GetPause().GetId()))
		if err != nil {
			return err
		}
		if !p.stored || p.revision != r.GetRevision() {
			return store.ErrChanged
		}
		if err = s.putPause(ctx, p, r); err == nil {
			r.Revision = p.revision
		}
		return err
	})
}

func live(r *meshv1.PauseRecord) bool { return r.GetState() == pending || r.GetDueAt() != nil }

// livePauses returns, in order, up to limit of the wanted pauses that are pending or due.
func (s *Store) livePauses(
	ctx context.Context, limit int, wanted func(*pause) bool, order func(a, b *pause) int,
) ([]*pause, error) {
	known, err := s.pauses.catchUp(ctx, s, "pause", func(e entry) (*pause, bool, error) {
		p, err := decodePause(e)
		if err != nil {
			return nil, false, err
		}
		p.value, p.record.Decision, p.record.Shown = nil, nil, nil
		return p, live(p.record), nil
	})
	if err != nil {
		return nil, err
	}
	known = slices.DeleteFunc(known, func(k followed[*pause]) bool { return !wanted(k.value) })
	slices.SortFunc(known, func(a, b followed[*pause]) int { return order(a.value, b.value) })
	var found []*pause
	for i := 0; i < len(known) && len(found) < limit; i++ {
		p, err := s.pause(ctx, known[i].key)
		if err != nil {
			return nil, err
		}
		if p.revision != known[i].revision {
			s.pauses.forget(known[i])
		}
		if p.stored && wanted(p) {
			found = append(found, p)
		}
	}
	return found, nil
}

func records(pauses []*pause) []*meshv1.PauseRecord {
	all := make([]*meshv1.PauseRecord, len(pauses))
	for i, p := range pauses {
		all[i] = p.record
	}
	return all
}

// DuePauses implements store.Pauses.
func (s *Store) DuePauses(ctx context.Context, now time.Time, limit int) ([]*meshv1.PauseRecord, error) {
	due, err := s.livePauses(ctx, limit,
		func(p *pause) bool { return p.record.GetDueAt() != nil && !p.record.GetDueAt().AsTime().After(now) },
		func(a, b *pause) int { return a.record.GetDueAt().AsTime().Compare(b.record.GetDueAt().AsTime()) })
	return records(due), err
}

// ListPauses implements store.Pauses.
func (s *Store) ListPauses(ctx context.Context, q store.PauseQuery) ([]*meshv1.PauseRecord, string, error) {
	if !q.Pending() {
		return s.listPastPauses(ctx, q)
	}
	after, err := store.Place(q.PageToken)
	if err != nil {
		return nil, "", err
	}
	wanted := matcher(q)
	page, err := s.livePauses(ctx, q.Limit+1,
		func(p *pause) bool { return p.place > uint64(after) && wanted(p.facts()) },
		func(a, b *pause) int { return cmp.Compare(a.place, b.place) })
	if len(page) <= q.Limit {
		return records(page), "", err
	}
	return records(page[:q.Limit]), store.PageToken(int64(page[q.Limit-1].place)), nil
}

// CountPauses implements store.Pauses.
func (s *Store) CountPauses(ctx context.Context, q store.PauseQuery) (map[store.PauseGroup]int, error) {
	counts, wanted := map[store.PauseGroup]int{}, matcher(q)
	err := s.indexes.pauses.each(ctx, s, join("pause", store.Token(q.Tenant), "*"), describePause, func(f pauseFacts) {
		if wanted(f) {
			counts[store.PauseGroup{State: f.state, Kind: f.kind}]++
		}
	})
	return counts, err
}

func matcher(q store.PauseQuery) func(pauseFacts) bool {
	terms := q.Terms()
	return func(f pauseFacts) bool {
		return f.staff && f.tenant == q.Tenant &&
			(q.State == meshv1.PauseRecord_STATE_UNSPECIFIED || q.State == f.state) &&
			(q.Kind == meshv1.Pause_KIND_UNSPECIFIED || q.Kind == f.kind) &&
			(len(q.Roles) == 0 || slices.Contains(q.Roles, f.role)) &&
			!slices.ContainsFunc(terms, func(term string) bool { return !strings.Contains(f.words, term) })
	}
}
