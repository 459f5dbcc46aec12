package memory

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"strconv"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/sluice/sluice/internal/base/fault"
	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/base/subjects"
	"github.com/sluice/sluice/internal/bus"
	"github.com/sluice/sluice/internal/project/config"
	"github.com/sluice/sluice/internal/store"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

// inFlightWait is how long an erasure waits for a message that guard-in or open is
// working on. If one turns up later still, open discards it.
const inFlightWait = 30 * time.Second

// unnamedActor is who the audit log names for an erasure whose request names nobody.
const unnamedActor = "application"

// markErased begins an erasure. From this write on, open admits no message of the user's
// and nothing adds to their memories.
func (s *Service) markErased(ctx context.Context, st store.Store, tenant, user, actor string) error {
	return changeUser(ctx, st, tenant, user, func(r *meshv1.UserRecord) (bool, error) {
		now, err := s.bus.BeginErasure(ctx, tenant, user)
		r.Memories, r.Erasing, r.ForgottenAt = nil, true, timestamppb.New(now)
		r.ErasedBy = actor
		return err == nil, err
	})
}

// resumeErasures takes on the erasures that their API request did not finish.
func (s *Service) resumeErasures(ctx context.Context, _ *config.Project) error {
	st, err := s.store(ctx)
	if err != nil {
		return err
	}
	records, err := st.Erasures(ctx)
	for _, r := range records {
		_, failed := s.erase(ctx, st, r.GetTenant(), r.GetUser())
		err = errors.Join(err, failed)
	}
	return err
}

// An erasure is one pass over what a marked user has. It keeps nothing between passes, so
// any number of processes may make them, at once or after a crash.
type erasure struct {
	*Service
	store        store.Store
	mark         *meshv1.UserRecord
	tenant, user string
	// waitsForInFlight is whether it still waits for stragglers, and pending whether it waits for anything.
	waitsForInFlight, pending bool
}

var errOvertaken = errors.New("another pass has finished the erasure, or a new one has begun")

// erase makes a pass, and reports whether the user has no unfinished erasure. It goes the
// way that a message does, so that none slips from a later place into an earlier one.
func (s *Service) erase(ctx context.Context, st store.Store, tenant, user string) (done bool, _ error) {
	mark, err := st.User(ctx, tenant, user)
	if err != nil || !mark.GetErasing() {
		return err == nil, err
	}
	e := &erasure{Service: s, store: st, mark: mark, tenant: tenant, user: user}
	e.waitsForInFlight = time.Since(mark.GetForgottenAt().AsTime()) < inFlightWait
	for _, step := range []func(context.Context) error{e.inbox, e.unopened, e.tasks, e.finish} {
		if err := step(ctx); errors.Is(err, errOvertaken) || errors.Is(err, store.ErrChanged) {
			return false, nil
		} else if err != nil {
			return false, err
		}
	}
	return !e.pending, nil
}

func (e *erasure) covers(submitted time.Time) bool {
	return !submitted.After(e.mark.GetForgottenAt().AsTime())
}

func (e *erasure) inbox(ctx context.Context) error {
	for queued, err := range e.bus.Queued(ctx, e.tenant) {
		if err != nil || !e.covers(queued.Time) {
			return err
		}
		submit := readSubmit(queued)
		if submit.GetUser() != e.user {
			continue
		}
		if queued.Delivered && e.waitsForInFlight {
			e.pending = true
			continue
		}
		if err := e.discardBlobs(ctx, e.store, e.tenant, submit.GetTaskId()); err != nil {
			return err
		}
		// This fails if guard-in has just taken it, and the next pass finds it gone.
		if err := e.bus.Withdraw(ctx, queued); err != nil {
			e.bus.Log.Info("a submit was not withdrawn", "tenant", e.tenant, "error", err)
			e.pending = true
		}
	}
	return nil
}

// readSubmit returns nil for a submit that cannot be read, which guard-in refuses and overwrites.
func readSubmit(queued bus.Queued) *sluicev1.Submit {
	submit, unmarshal := new(sluicev1.Submit), proto.Unmarshal
	if queued.JSON {
		unmarshal = sluicev1.UnmarshalJSON
	}
	if unmarshal(bytes.TrimPrefix(queued.Data, []byte("\ufeff")), submit) != nil {
		return nil
	}
	return submit
}

// unopened waits for the opens that may have read the user's record before it was marked.
func (e *erasure) unopened(ctx context.Context) error {
	for env, err := range e.bus.Journal.Unopened(ctx, e.tenant) {
		if err != nil {
			return err
		}
		if env.GetUser() != e.user || env.GetCause() != meshv1.Envelope_CAUSE_MESSAGE ||
			!e.covers(env.GetSubmittedAt().AsTime()) {
			continue
		}
		record, err := e.store.Task(ctx, e.tenant, env.GetTaskId())
		switch {
		case err != nil && !errors.Is(err, store.ErrNoTask):
		case record.GetTask().GetUser() == e.user:
			// Its open may not have got as far as listing it.
			err = e.settle(ctx, record)
		case e.waitsForInFlight:
			e.pending, err = true, nil
		default:
			err = e.discard(ctx, e.store, env)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (e *erasure) tasks(ctx context.Context) error {
	for query := (store.ListQuery{Tenant: e.tenant, User: e.user, Limit: defaultPage}); ; {
		records, next, err := e.store.List(ctx, query)
		if err != nil {
			return err
		}
		for _, record := range records {
			if err := e.settle(ctx, record); err != nil {
				return err
			}
		}
		query.PageToken = next
		if next == "" {
			return nil
		}
	}
}

// settle erases a task, or notes that it has yet to stop.
func (e *erasure) settle(ctx context.Context, record *meshv1.TaskRecord) error {
	// If the mark still stands, the record was read before the user could start afresh.
	if now, err := e.store.User(ctx, e.tenant, e.user); err != nil {
		return err
	} else if now.GetRevision() != e.mark.GetRevision() {
		return errOvertaken
	}
	gone, err := e.eraseTask(ctx, e.store, record)
	e.pending = e.pending || !gone
	return err
}

// eraseTask deletes a task that has closed for good, and cancels any other. The record goes
// last, because it leads to all the rest.
func (s *Service) eraseTask(ctx context.Context, st store.Store, record *meshv1.TaskRecord) (gone bool, _ error) {
	tenant, task, user := record.GetTenant(), record.GetTask().GetTaskId(), record.GetTask().GetUser()
	if record.GetTurn() != "" || !record.GetTask().GetStatus().GetState().Terminal() {
		return false, s.cancel(ctx, st, tenant, task, user)
	}
	if err := s.bus.EraseTask(ctx, tenant, task, user); err != nil {
		return false, err
	}
	return true, st.EraseTask(ctx, tenant, task)
}

func (e *erasure) finish(ctx context.Context) error {
	if e.pending {
		return nil
	}
	if err := e.bus.EraseVerdicts(ctx, e.tenant, e.user); err != nil {
		return err
	}
	if err := e.bus.Vault.EraseUser(ctx, e.tenant, e.user); err != nil {
		return err
	}
	if err := e.store.EraseConversations(ctx, e.mark); err != nil {
		return err
	}
	began := e.mark.GetForgottenAt()
	if err := e.store.EraseCharges(ctx, e.tenant, e.user, began.AsTime()); err != nil {
		return err
	}
	if err := e.store.Record(ctx, &meshv1.AuditRecord{
		Id: subjects.ID("forget", e.user, strconv.FormatInt(began.AsTime().UnixNano(), 10)), Time: timestamppb.Now(),
		Tenant: e.tenant, Actor: cmp.Or(e.mark.GetErasedBy(), unnamedActor), Kind: meshv1.AuditForget,
		Digest: fmt.Sprintf("%x", sha256.Sum256([]byte(e.user))),
	}); err != nil {
		return err
	}
	e.mark.Erasing, e.mark.ErasedBy = false, ""
	return e.store.UpdateUser(ctx, e.mark)
}

// discard deletes a message that is not to become a turn.
func (s *Service) discard(ctx context.Context, st store.Store, env *meshv1.Envelope) error {
	if err := s.discardBlobs(ctx, st, env.GetTenant(), env.GetTaskId()); err != nil {
		return err
	}
	return s.bus.Journal.Discard(ctx, env)
}

// discardBlobs deletes the blobs of a task that was never opened.
func (s *Service) discardBlobs(ctx context.Context, st store.Store, tenant, task string) error {
	// The id may be a sender's own, and is about to stand in a filter.
	if !subjects.ValidID(task) {
		return nil
	}
	if _, err := st.Task(ctx, tenant, task); !errors.Is(err, store.ErrNoTask) {
		return fault.Outage(err)
	}
	return s.bus.Blobs.Purge(ctx, tenant, task)
}
