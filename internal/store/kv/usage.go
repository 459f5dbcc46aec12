package kv

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/base/usage"
	"github.com/sluice/sluice/internal/store"
)

// mostDays is the longest time that a query reads day by day. For a longer one it reads every charge.
const mostDays = 400

func dayToken(t time.Time) string { return usage.Day(t).Format(time.DateOnly) }

func decodeCharge(e entry) (*meshv1.Charge, error) {
	c := new(meshv1.Charge)
	if err := proto.Unmarshal(e.value, c); err != nil {
		return nil, fmt.Errorf("decode %s: %w", e.key, err)
	}
	return c, nil
}

// Charge implements store.Charges.
func (s *Store) Charge(ctx context.Context, charges ...*meshv1.Charge) error {
	for _, c := range charges {
		value, err := proto.Marshal(c)
		if err != nil {
			return err
		}
		// The day is in the key for the server to filter by. Another delivery may have another.
		at := c.GetTime().AsTime()
		name := join(store.Token(c.GetTenant()), store.Hash(c.GetUser()), store.Token(c.GetId()))
		_, err = s.create(ctx, join("charge", dayToken(at), name), join("charge", "*", name), value, at)
		if err != nil {
			return err
		}
	}
	return nil
}

// Usage implements store.Charges. It reads each charge of the tenant, the user and the days in question.
func (s *Store) Usage(ctx context.Context, q store.UsageQuery) ([]store.UsageRow, error) {
	owner := join(anyIfEmpty(q.Tenant, store.Token(q.Tenant)), anyIfEmpty(q.User, store.Hash(q.User)))
	sums := map[store.UsageGroup]store.UsageRow{}
	for _, day := range daysOf(q) {
		// A charge comes again if its user is erased meanwhile.
		seen := map[string]bool{}
		for e, err := range s.scan(ctx, join("charge", day, owner, "*"), 0) {
			if err != nil {
				return nil, err
			}
			c, err := decodeCharge(e)
			if err != nil {
				return nil, err
			}
			if !seen[e.key] && matches(c, q) {
				seen[e.key] = true
				group := groupOf(c, q)
				sums[group] = plus(sums[group], c)
			}
		}
	}
	var rows []store.UsageRow
	for group, row := range sums {
		row.UsageGroup = group
		rows = append(rows, row)
	}
	store.SortUsage(rows)
	return rows, nil
}

// daysOf returns the tokens of the days that a query reaches.
func daysOf(q store.UsageQuery) (days []string) {
	last := q.Until
	if last.IsZero() {
		last = time.Now().Add(time.Hour) // Another machine's clock may be ahead.
	}
	if last.After(q.Since.AddDate(0, 0, mostDays)) {
		return []string{"*"}
	}
	for day := usage.Day(q.Since); !day.After(last); day = day.AddDate(0, 0, 1) {
		days = append(days, dayToken(day))
	}
	return days
}

func matches(c *meshv1.Charge, q store.UsageQuery) bool {
	at := c.GetTime().AsTime()
	return (q.User == "" || q.User == c.GetUser()) && (q.TaskID == "" || q.TaskID == c.GetTaskId()) &&
		!at.Before(q.Since) && (q.Until.IsZero() || at.Before(q.Until))
}

func groupOf(c *meshv1.Charge, q store.UsageQuery) (group store.UsageGroup) {
	if q.ByTenant {
		group.Tenant = c.GetTenant()
	}
	if q.ByUser {
		group.User = c.GetUser()
	}
	if q.ByModel {
		group.Model = c.GetModel()
	}
	return group
}

func plus(row store.UsageRow, c *meshv1.Charge) store.UsageRow {
	row.Input += c.GetInputTokens()
	row.Output += c.GetOutputTokens()
	row.Estimated += c.GetEstimatedTokens()
	row.Unpriced += c.GetUnpricedTokens()
	row.Cost += c.GetCost()
	return row
}

// EraseCharges implements store.Charges.
func (s *Store) EraseCharges(ctx context.Context, tenant, user string, through time.Time) error {
	for found, err := range s.scan(ctx, join("charge", "*", store.Token(tenant), store.Hash(user), "*"), 0) {
		if err != nil {
			return err
		}
		if err := retry(ctx, func() error { return s.eraseCharge(ctx, found.key, through) }); err != nil {
			return err
		}
	}
	return nil
}

func (s *Store) eraseCharge(ctx context.Context, key string, through time.Time) error {
	e, err := s.get(ctx, key)
	if err != nil {
		return err
	}
	c, err := decodeCharge(e)
	if err != nil || c.GetTaskId() == "" || c.GetBegan().AsTime().After(through) {
		return err
	}
	c.User, c.TaskId = "", ""
	value, err := proto.Marshal(c)
	if err != nil {
		return err
	}
	return s.put(ctx, &e, value, e.written)
}

// spending is one day's sums, which a process keeps up by reading each charge once. A stored sum could
// not be written in one step with its charge, so a crash would count that twice or not at all.
type spending struct {
	sync.Mutex
	day  string
	next uint64
	// seen has the keys that were read, since an erasure writes them again.
	seen map[string]bool
	// tokens is keyed by a tenant's token, and by that joined with a user's.
	tokens map[string]int64
}

// spent returns the sums of a day. A call that is cut short leaves the rest of its reading to the next.
func (s *Store) spent(ctx context.Context, tenant, user string, now time.Time) (store.Spent, error) {
	x := &s.spending
	x.Lock()
	defer x.Unlock()
	info, err := s.stream.Info(ctx)
	if err != nil {
		return store.Spent{}, err
	}
	end := info.State.LastSeq + 1
	if day := dayToken(now); day != x.day || x.next > end {
		x.day, x.next = day, 0
		x.seen, x.tokens = map[string]bool{}, map[string]int64{}
	}
	for e, err := range s.scan(ctx, join("charge", x.day, ">"), x.next) {
		if err == nil {
			err = x.add(e)
		}
		if err != nil {
			return store.Spent{}, err
		}
	}
	x.next = max(x.next, end)
	tenant = store.Token(tenant)
	return store.Spent{User: x.tokens[join(tenant, store.Hash(user))], Tenant: x.tokens[tenant]}, nil
}

func (x *spending) add(e entry) error {
	c, err := decodeCharge(e)
	if err != nil {
		return err
	}
	if owner := strings.Split(e.key, ".")[2:]; !x.seen[e.key] && len(owner) == 3 {
		x.seen[e.key] = true
		x.tokens[owner[0]] += c.GetInputTokens() + c.GetOutputTokens()
		x.tokens[join(owner[:2]...)] += c.GetInputTokens() + c.GetOutputTokens()
	}
	x.next = e.revision + 1
	return nil
}
