package staff

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/store"
)

const (
	// presenceLife is how long a page counts as open after it last said so. A browser wakes one in the
	// background once a minute.
	presenceLife = 90 * time.Second
	// presenceRenewal is how often that is written down.
	presenceRenewal = 20 * time.Second
	presenceTries   = 5
)

// A presence says that a member has a pause open. A tenant's are all under one key, so a list reads them at once.
type presence struct {
	Pause, User string
	Seen        time.Time
}

type presences []presence

func presenceKey(who member) string { return "open." + store.Token(who.Tenant) }

func (s *Server) presences(ctx context.Context, who member) (all presences, revision uint64, err error) {
	revision, err = s.shared(ctx, presenceKey(who), &all)
	return slices.DeleteFunc(all, func(p presence) bool { return time.Since(p.Seen) > presenceLife }), revision, err
}

// colleagues returns the others who have a pause open.
func (all presences) colleagues(pause string, who member) (users []string) {
	for _, p := range all {
		if p.Pause == pause && p.User != who.User {
			users = append(users, p.User)
		}
	}
	slices.Sort(users)
	return users
}

// notePresence says that a member has a pause open, or no longer. One that loses every race is made up for by the
// page's next.
func (s *Server) notePresence(ctx context.Context, who member, pause string, open bool) (all presences, err error) {
	for range presenceTries {
		var revision uint64
		if all, revision, err = s.presences(ctx, who); err != nil {
			return nil, err
		}
		own := func(p presence) bool { return p.Pause == pause && p.User == who.User }
		at := slices.IndexFunc(all, own)
		if !open && at < 0 || open && at >= 0 && time.Since(all[at].Seen) < presenceRenewal {
			return all, nil
		}
		all = slices.DeleteFunc(all, own)
		if open {
			all = append(all, presence{pause, who.User, time.Now()})
		}
		if err = s.share(ctx, presenceKey(who), all, revision); !errors.Is(err, jetstream.ErrKeyRevisionMismatch) {
			return all, err
		}
	}
	return all, nil
}

// A standing is what may change while a pause's page is open.
type standing struct {
	Colleagues []string
	// Settled says how the pause ended, if it has.
	Settled string
	Address string
}

// attend is asked by a pause's page for as long as that is open, and once more as it is left.
func (s *Server) attend(v *visit) error {
	record, err := s.record(v, v.PathValue("id"))
	if err != nil {
		return err
	}
	pending := record.GetState() == meshv1.PauseRecord_STATE_PENDING
	all, err := s.notePresence(v.Context(), v.who, v.PathValue("id"), pending && !v.Form.Has("leave"))
	if err != nil {
		return err
	}
	if v.Form.Has("leave") {
		v.w.WriteHeader(http.StatusNoContent)
		return nil
	}
	s.render(v, "standing", "", standing{
		Colleagues: all.colleagues(v.PathValue("id"), v.who), Settled: v.settlement(record),
		Address: v.inQueue(pausePath(v.PathValue("id"))),
	}, nil)
	return nil
}
