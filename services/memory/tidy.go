package memory

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"github.com/sluice/sluice/internal/base/usage"
	"github.com/sluice/sluice/internal/project/config"
	"github.com/sluice/sluice/internal/store"
	"github.com/sluice/sluice/internal/turn"
)

const (
	choreTimeout = time.Minute
	// uploadLife is how long an upload may wait for its submit.
	uploadLife = 24 * time.Hour
)

// A chore is safe to run on every replica at once.
type chore struct {
	name string
	// period returns the time until the next run.
	period func(*config.Project) time.Duration
	do     func(context.Context, *config.Project) error
}

// Tidy enforces retention, fails stranded turns, finishes erasures and notices restores, until the context ends.
func (s *Service) Tidy(ctx context.Context) {
	var chores sync.WaitGroup
	for _, c := range []chore{
		{
			"trim", func(p *config.Project) time.Duration { return quarter(2*time.Second, p.Retention.JournalKeep) },
			s.trim,
		},
		{
			"sweep", func(p *config.Project) time.Duration {
				return quarter(30*time.Second, p.Orchestrator.TurnTimeout)
			}, s.sweep,
		},
		{
			"erase", func(p *config.Project) time.Duration {
				return quarter(10*time.Second,
					p.Orchestrator.TurnTimeout)
			}, s.resumeErasures,
		},
		{"expire", func(p *config.Project) time.Duration {
			keep := p.Retention
			return quarter(time.Minute, keep.Tasks, keep.Conversations, keep.Audit, keep.Usage)
		}, s.expire},
		{"collect", func(p *config.Project) time.Duration { return quarter(time.Hour, p.Retention.Tasks) }, s.collect},
		{
			"unreleased blobs", func(p *config.Project) time.Duration {
				return quarter(time.Hour, p.Retention.JournalKeep)
			}, s.sweepBlobs,
		},
		{
			"values", func(p *config.Project) time.Duration { return quarter(time.Hour, p.Retention.Conversations) },
			s.collectValues,
		},
		{"mark", everySecond, s.keepMark},
		{"restore", everySecond, s.followRestore},
	} {
		chores.Go(func() { s.repeat(ctx, c) })
	}
	chores.Wait()
	// The last second's work has to show in the mark too.
	last, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
	defer cancel()
	_ = s.keepMark(last, nil)
}

func everySecond(*config.Project) time.Duration { return time.Second }

// quarter returns a quarter of the shortest lifetime, and at most limit. Zero is for ever.
func quarter(limit time.Duration, lifetimes ...time.Duration) time.Duration {
	for _, l := range lifetimes {
		if l > 0 {
			limit = min(limit, l/4)
		}
	}
	return max(limit, 50*time.Millisecond)
}

func (s *Service) repeat(ctx context.Context, c chore) {
	// Waking at least once a second picks up a shorter period from a new configuration.
	for ran, wait := time.Now(), time.Duration(0); ; {
		select {
		case <-ctx.Done():
			return
		case <-time.After(wait):
		}
		wait = time.Second
		project, err := s.projects.Current(ctx)
		if err == nil {
			wait = min(wait, c.period(project))
			if time.Since(ran) >= c.period(project) {
				bounded, cancel := context.WithTimeout(ctx, choreTimeout)
				err, ran = c.do(bounded, project), time.Now()
				cancel()
			}
		}
		if err != nil && ctx.Err() == nil {
			s.bus.Log.Warn("tidying failed", "chore", c.name, "error", err)
		}
	}
}

func (s *Service) trim(ctx context.Context, p *config.Project) error {
	return s.bus.Journal.Trim(ctx, p.Retention.JournalKeep)
}

func (s *Service) expire(ctx context.Context, p *config.Project) error {
	st, err := s.store(ctx)
	if err != nil {
		return err
	}
	cutoff := func(keep time.Duration) time.Time {
		if keep == 0 {
			return time.Time{}
		}
		return time.Now().Add(-keep)
	}
	keep := p.Retention
	charges := cutoff(keep.Usage)
	if today := usage.Day(time.Now()); p.Budgets.Any() && charges.After(today) {
		charges = today
	}
	return st.Expire(ctx, store.Cutoffs{
		Tasks: cutoff(keep.Tasks), Conversations: cutoff(keep.Conversations), Audit: cutoff(keep.Audit),
		Charges: charges, Ledgers: time.Now(),
	})
}

// collect deletes the blobs of tasks that have expired or were never submitted.
func (s *Service) collect(ctx context.Context, p *config.Project) error {
	st, err := s.store(ctx)
	if err != nil {
		return err
	}
	// A task has blobs before it has a record, for as long as it waits to be opened.
	before, err := s.openedBefore(ctx, min(uploadLife, cmp.Or(p.Retention.Tasks, uploadLife)))
	if err != nil {
		return err
	}
	return s.bus.Blobs.Collect(ctx, before, func(tenant, task string) (bool, error) {
		_, err := st.Task(ctx, tenant, task)
		if errors.Is(err, store.ErrNoTask) {
			return false, nil
		}
		return true, err
	})
}

// openedBefore returns a time, at least age ago, before which no message is still on its way to open.
func (s *Service) openedBefore(ctx context.Context, age time.Duration) (time.Time, error) {
	before := time.Now().Add(-age)
	backlogs, err := s.bus.Backlogs(ctx)
	if err != nil {
		return before, err
	}
	for _, b := range backlogs {
		if (b.Stage == turn.Inbox || b.Stage == turn.Open) && !b.Oldest.IsZero() &&
			b.Oldest.Add(-time.Hour).Before(before) {
			before = b.Oldest.Add(-time.Hour)
		}
	}
	return before, nil
}
