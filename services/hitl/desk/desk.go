// Package desk keeps the stored pauses for staff: it shows them, takes decisions on them
// and expires them. A decision or an expiry is a compare-and-set on the pause's record,
// so exactly one of them wins; the winner's turn is started until the task has gone on.
package desk

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/base/subjects"
	"github.com/sluice/sluice/internal/bus"
	"github.com/sluice/sluice/internal/project/config"
	"github.com/sluice/sluice/internal/store"
	"github.com/sluice/sluice/internal/turn"
	"github.com/sluice/sluice/internal/turn/pause"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

// Why a decision is not taken.
var (
	ErrForbidden = errors.New("this pause needs a role that you lack, or the task is your own")
	ErrAgreed    = errors.New("each step of this approval needs a different person")
	ErrConflict  = errors.New("this pause has already been decided, or its task has gone on")
	ErrExpired   = errors.New("this pause has expired")
)

// Desk is safe for concurrent use, also on several replicas.
type Desk struct {
	bus      *bus.Bus
	projects *config.Projects
	store    func(context.Context) (store.Store, error)
}

// New returns a desk on the store that the current configuration names.
func New(b *bus.Bus, projects *config.Projects, store func(context.Context) (store.Store, error)) *Desk {
	return &Desk{bus: b, projects: projects, store: store}
}

// Case is a pause with what staff need to decide it. Its content has not passed the
// output policy, and is there only while the task waits.
type Case struct {
	Record *meshv1.PauseRecord
	// Request is the user's message that the task is working on.
	Request []*sluicev1.Part
	// Draft is the answer or the question under review.
	Draft []*sluicev1.Part
	// Input is the arguments of the call in question, and Sent all that the call sends.
	Input    json.RawMessage
	Sent     pause.Shown
	Editable bool
	// Total is the user's total with the call, if its policy keeps one.
	Total string
	// Evidence is the task's finished calls.
	Evidence []*meshv1.Call
	History  []*meshv1.Exchange
	// Checkpoint is nil unless the task waits.
	Checkpoint *meshv1.Checkpoint

	// revealed has the placeholders whose values are in Sent.
	revealed []string
}

// Show returns a pause that is for staff, or store.ErrNoPause.
func (d *Desk) Show(ctx context.Context, tenant, id string) (*Case, error) {
	st, record, err := d.record(ctx, tenant, id)
	if err != nil {
		return nil, err
	}
	c := &Case{Record: record}
	checkpoint, err := d.checkpoint(ctx, st, record)
	if checkpoint == nil {
		return c, err
	}
	c.Checkpoint = checkpoint
	c.Request = checkpoint.GetRequest().GetParts()
	if c.Draft, err = d.bus.Blobs.Load(ctx, tenant, checkpoint.GetUnderReview().GetParts(), false); err != nil {
		return nil, err
	}
	if call := pause.CallOf(record.GetPause(), checkpoint.GetCalls()); call != nil {
		if c.Sent, err = d.asSent(ctx, c, call); err != nil {
			return nil, err
		}
		c.Input, c.Total = c.Sent.Input, call.GetApproval().GetTotal()
	}
	c.Editable = slices.Contains(record.GetPause().GetAllowed(), pause.Edit)
	task := &meshv1.Envelope{Progress: checkpoint.GetProgress(), Calls: checkpoint.GetCalls()}
	c.Evidence = slices.DeleteFunc(task.TaskCalls(), func(call *meshv1.Call) bool { return call.GetResult() == nil })
	c.History, err = st.History(ctx, store.Conversation{
		Tenant: tenant, User: record.GetUser(), ContextID: record.GetContextId(),
	})
	return c, err
}

func (d *Desk) record(ctx context.Context, tenant, id string) (store.Store, *meshv1.PauseRecord, error) {
	st, err := d.store(ctx)
	if err != nil {
		return nil, nil, err
	}
	record, err := st.Pause(ctx, tenant, id)
	if err == nil && !record.GetPause().GetStaff() {
		err = store.ErrNoPause
	}
	return st, record, err
}

// checkpoint returns the checkpoint of the task that waits in a pause, or nil if it no longer does.
func (d *Desk) checkpoint(ctx context.Context, st store.Store, record *meshv1.PauseRecord) (*meshv1.Checkpoint, error) {
	task, err := st.Task(ctx, record.GetTenant(), record.GetTaskId())
	if err != nil && !errors.Is(err, store.ErrNoTask) {
		return nil, err
	}
	if pause.Find(task.GetCheckpoint().GetPauses(), record.GetPause().GetId()) == nil {
		return nil, nil
	}
	return d.bus.Blobs.Checkpoint(ctx, task)
}

// Decide takes a decision from an actor with the given roles. The same decision again
// changes nothing and is no error. Besides this package's errors it returns
// store.ErrNoPause, or a *fault.Error that says what is wrong with the decision.
func (d *Desk) Decide(
	ctx context.Context, tenant string, decision *meshv1.Decision, roles []string,
) (*meshv1.PauseRecord, error) {
	return d.decide(ctx, tenant, decision, roles, true)
}

// decide stores a decision. With screen, which is for a sender who can be told to reword it, it first checks
// the decision's content against the guardrails.
func (d *Desk) decide(
	ctx context.Context, tenant string, decision *meshv1.Decision, roles []string, screen bool,
) (*meshv1.PauseRecord, error) {
	for {
		st, record, err := d.record(ctx, tenant, decision.GetPauseId())
		if err != nil {
			return nil, err
		}
		if !slices.Contains(roles, record.GetPause().GetRole()) || decision.GetActor() == record.GetUser() ||
			decision.GetActor() == "" {
			return nil, ErrForbidden
		}
		if pause.HasAgreed(record.GetPause(), record.GetUser(), decision.GetActor()) {
			return nil, ErrAgreed
		}
		if err := d.tokenize(ctx, record, decision); err != nil {
			return nil, err
		}
		if same(record.GetDecision(), decision) {
			return record, nil
		}
		c, err := d.check(ctx, st, record, decision)
		if err == nil && screen {
			err = d.screen(ctx, c, decision)
		}
		if err != nil {
			return nil, err
		}
		now := time.Now()
		if !now.Before(record.GetPause().GetExpiresAt().AsTime()) {
			return nil, ErrExpired
		}
		decision.Time = timestamppb.New(now)
		record.State = meshv1.PauseRecord_STATE_DECIDED
		record.Decision, record.Shown = decision, c.shown()
		record.DueAt = timestamppb.New(now.Add(restartEvery))
		if err := st.UpdatePause(ctx, record); errors.Is(err, store.ErrChanged) {
			continue
		} else if err != nil {
			return nil, err
		}
		if err := d.start(ctx, record); err != nil {
			d.bus.Log.Warn("a decision is stored; the sweep will start its turn", "task", record.GetTaskId(), "error",
				err)
		}
		return record, nil
	}
}

func same(stored, d *meshv1.Decision) bool {
	return stored != nil && stored.GetDecisionId() == d.GetDecisionId() && stored.GetAction() == d.GetAction() &&
		stored.GetText() == d.GetText() && bytes.Equal(compact(stored.GetArguments()), compact(d.GetArguments()))
}

func compact(data []byte) []byte {
	var b bytes.Buffer
	if json.Compact(&b, data) != nil {
		return data
	}
	return b.Bytes()
}

// pending is a pause that waits, with its task's checkpoint and the current project.
type pending struct {
	record     *meshv1.PauseRecord
	checkpoint *meshv1.Checkpoint
	project    *config.Project
}

// envelope returns the task as a policy will see it once the pause is decided.
func (c pending) envelope() *meshv1.Envelope {
	return &meshv1.Envelope{
		Tenant: c.record.GetTenant(), TaskId: c.record.GetTaskId(), ContextId: c.record.GetContextId(),
		User: c.record.GetUser(), Roles: c.checkpoint.GetRoles(),
		Progress: c.checkpoint.GetProgress(), Calls: c.checkpoint.GetCalls(),
	}
}

// check returns why a decision cannot answer a pause, or else the pause as it stands.
func (d *Desk) check(
	ctx context.Context, st store.Store, record *meshv1.PauseRecord, decision *meshv1.Decision,
) (pending, error) {
	switch {
	case !subjects.ValidName(decision.GetDecisionId()):
		return pending{}, invalid("A decision needs a decisionId of 1 to %d characters.", subjects.MaxNameLength)
	case record.GetState() == meshv1.PauseRecord_STATE_EXPIRED:
		return pending{}, ErrExpired
	case record.GetState() != meshv1.PauseRecord_STATE_PENDING:
		return pending{}, ErrConflict
	}
	project, err := d.projects.Current(ctx)
	if err != nil {
		return pending{}, err
	}
	checkpoint, err := d.checkpoint(ctx, st, record)
	if err != nil {
		return pending{}, err
	}
	call := pause.CallOf(record.GetPause(), checkpoint.GetCalls())
	return pending{record, checkpoint, project}, pause.Check(decision, record.GetPause(), call, project)
}

// start audits a decision or an expiry and begins its turn. Both are harmless to repeat.
func (d *Desk) start(ctx context.Context, record *meshv1.PauseRecord) error {
	project, err := d.projects.Current(ctx)
	if err != nil {
		return err
	}
	p, decision := record.GetPause(), record.GetDecision()
	env := turn.OfPause(record, project.Digest)
	audit := pause.Audit(meshv1.AuditDecision, p, decision.GetActor())
	audit.Id, audit.Reason, audit.Time = env.GetTurn(), decision.GetAction(), decision.GetTime()
	if record.GetState() == meshv1.PauseRecord_STATE_EXPIRED {
		audit = pause.Audit(meshv1.AuditExpiry, p, meshv1.ActorPolicy)
		audit.Id, audit.Time = pause.ExpiryID(p), p.GetExpiresAt()
	}
	// It is recorded apart from the turn, which a cancel may yet get ahead of.
	audit.Tenant, audit.TaskId = record.GetTenant(), record.GetTaskId()
	if err := d.bus.Journal.Record(ctx, audit); err != nil {
		return err
	}
	return d.bus.Journal.Start(ctx, env)
}
