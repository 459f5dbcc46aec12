package memory

import (
	"context"
	"slices"

	"github.com/sluice/sluice/internal/base/fault"
	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/base/usage"
	"github.com/sluice/sluice/internal/project/config"
	"github.com/sluice/sluice/internal/runner"
	"github.com/sluice/sluice/internal/store"
	"github.com/sluice/sluice/internal/turn"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

// sealed returns a turn's charges as close stores them.
func sealed(env *meshv1.Envelope) []*meshv1.Charge {
	return usage.Seal(env, string(turn.Close), env.GetCharges())
}

// openWithin opens a turn, and refuses it if a budget has been used up.
func (s *Service) openWithin(
	ctx context.Context, w *runner.Work, st store.Store, ask store.Open,
) (store.Opened, error) {
	if !ask.Take || w.Env.GetCause() != meshv1.Envelope_CAUSE_MESSAGE || !w.Project.Budgets.Any() {
		opened, err := st.OpenTurn(ctx, ask)
		return opened, fault.Outage(err)
	}
	opened, err := s.openAndCount(ctx, w, st, ask)
	if err != nil || opened.Admission != store.Run || awaitsDecision(opened.Record) {
		return opened, err
	}
	if refusal := exceeded(w.Project.Budgets, opened.Spent); refusal != nil {
		outcome := turn.Refused(refusal.Failure())
		outcome.Detail = refusal.Detail
		turn.End(w.Env, outcome)
		return store.Opened{Admission: store.Run, Record: opened.Record}, nil
	}
	return opened, nil
}

// openAndCount opens a turn and asks what has been spent. A user has their answer before its close,
// so the next message may overtake that. If it could matter, such a turn's charges are stored from here.
func (s *Service) openAndCount(
	ctx context.Context, w *runner.Work, st store.Store, ask store.Open,
) (store.Opened, error) {
	closing, err := s.bus.Journal.Closing(ctx, w.Env.GetTenant())
	if err != nil {
		return store.Opened{}, err
	}
	ask.Spent = true
	opened, err := st.OpenTurn(ctx, ask)
	if err != nil || opened.Admission != store.Run || exceeded(w.Project.Budgets, opened.Spent) != nil {
		return opened, fault.Outage(err)
	}
	most := opened.Spent
	var charges []*meshv1.Charge
	for _, env := range closing {
		total := usage.Total(nil, env.GetCharges())
		most.Tenant += total.GetInputTokens() + total.GetOutputTokens()
		if env.GetUser() == w.Env.GetUser() {
			most.User += total.GetInputTokens() + total.GetOutputTokens()
		}
		charges = append(charges, sealed(env)...)
	}
	if exceeded(w.Project.Budgets, most) == nil {
		return opened, nil
	}
	if err := st.Charge(ctx, charges...); err != nil {
		return opened, fault.Outage(err)
	}
	opened, err = st.OpenTurn(ctx, ask)
	return opened, fault.Outage(err)
}

// awaitsDecision reports whether a task is paused for anything but an answer to a question. No budget
// stands in the way of a decision, or of telling the user what has come of it.
func awaitsDecision(record *meshv1.TaskRecord) bool {
	return slices.ContainsFunc(record.GetCheckpoint().GetPauses(), func(p *meshv1.Pause) bool {
		return p.GetKind() != meshv1.Pause_KIND_QUESTION
	})
}

// exceeded returns the refusal for a budget that has been used up, or nil.
func exceeded(budgets config.Budgets, spent store.Spent) *fault.Error {
	const detail = "%d tokens have been used today, and tokens_per_%s_per_day is %d."
	switch {
	case budgets.User > 0 && spent.User >= budgets.User:
		return fault.Detailed(sluicev1.CodeBudgetExceeded, detail, spent.User, "user", budgets.User)
	case budgets.Tenant > 0 && spent.Tenant >= budgets.Tenant:
		return fault.Detailed(sluicev1.CodeBudgetExceeded, detail, spent.Tenant, "tenant", budgets.Tenant)
	}
	return nil
}

// charge stores charges of one user that no close takes along. The user may have been erased since they
// were made. An erasure marks the user and then goes through the charges; this writes and then looks
// at the mark, so one of the two sees the other.
func charge(ctx context.Context, st store.Store, charges []*meshv1.Charge) error {
	if len(charges) == 0 {
		return nil
	}
	if err := st.Charge(ctx, charges...); err != nil {
		return fault.Outage(err)
	}
	first := charges[0]
	user, err := st.User(ctx, first.GetTenant(), first.GetUser())
	if at := user.GetForgottenAt(); at != nil && !first.GetBegan().AsTime().After(at.AsTime()) {
		err = st.EraseCharges(ctx, first.GetTenant(), first.GetUser(), at.AsTime())
	}
	return fault.Outage(err)
}
