package hitl

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/sluice/sluice/guard"
	"github.com/sluice/sluice/internal/base/fault"
	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/project/config"
	"github.com/sluice/sluice/internal/store"
	"github.com/sluice/sluice/internal/turn/approval"
	"github.com/sluice/sluice/internal/turn/pause"
)

const (
	rejectedByPolicy = "The approval policy does not allow this call."
	// ledgerTimeout keeps a connection that hangs from holding the entry until the turn's deadline.
	ledgerTimeout = 30 * time.Second
)

// applyPolicy leaves a waiting call rejected, approved, wanting the reviewer's advice, or with its
// approvers. Once it has approvers, only they can approve it.
func (t turnWork) applyPolicy(
	ctx context.Context, call *meshv1.Call, policy config.Approval, restore *meshv1.Restore,
) error {
	a := call.GetApproval()
	if t.turnedDown(call) {
		return t.rejectAs(ctx, meshv1.ActorPolicy, call, "The same call was already turned down in this task.")
	}
	ruling, err := t.rule(ctx, call, policy)
	switch {
	case err != nil:
		return err
	case ruling.Decision == approval.Reject:
		return t.rejectAs(ctx, meshv1.ActorPolicy, call, rejectedByPolicy)
	case len(a.GetApprovers()) > 0:
		return nil
	}
	automatic := !t.repeats(call) && !restore.Holds() && !restore.Doubts(t.Env.GetFirst(), call)
	// A user must not get round the reviewer by an edit, and the reviewer does not overrule staff.
	_, staffsEdit := config.RoleOf(a.GetEditedAs())
	reviewed := automatic && ruling.Decision == approval.Review && !staffsEdit
	reviewer := meshv1.ActorReviewer + policy.Reviewer
	switch advice := a.GetAdvice(); {
	case automatic && ruling.Decision == approval.Approve:
		a.State = meshv1.Approval_STATE_APPROVED
		t.auditDecision(meshv1.ActorPolicy, call, pause.Approve)
		return nil
	case !reviewed:
	case advice == meshv1.Approval_ADVICE_UNSPECIFIED:
		a.Advice = meshv1.Approval_ADVICE_WANTED
		return nil
	case advice == meshv1.Approval_ADVICE_APPROVE:
		a.State = meshv1.Approval_STATE_APPROVED
		t.auditDecision(reviewer, call, pause.Approve)
		return nil
	case advice == meshv1.Approval_ADVICE_REJECT:
		return t.rejectAs(ctx, reviewer, call, rejectedByPolicy)
	default:
		t.auditDecision(reviewer, call, meshv1.Word(advice))
	}
	approval.Assign(a, ruling)
	return nil
}

func (t turnWork) rejectAs(ctx context.Context, actor string, call *meshv1.Call, reason string) error {
	reject(call, reason)
	t.auditDecision(actor, call, pause.Reject)
	return t.wordRejection(ctx, call, "")
}

func (t turnWork) auditDecision(actor string, call *meshv1.Call, action string) {
	t.Audit(&meshv1.AuditRecord{
		Kind: meshv1.AuditDecision, Actor: actor, Place: meshv1.PlaceApproval, Rule: call.GetAlias(),
		Digest: call.GetApproval().GetDigest(), Reason: action,
	})
}

// turnedDown reports whether the task has had this very call rejected, or edited into another.
func (t turnWork) turnedDown(call *meshv1.Call) bool {
	digest := call.GetApproval().GetDigest()
	return slices.ContainsFunc(t.Env.GetProgress().GetDone(), func(earlier *meshv1.Call) bool {
		a := earlier.GetApproval()
		return a.GetState() == meshv1.Approval_STATE_REJECTED && pause.Identical(earlier, call) ||
			a.GetProposed() == digest
	})
}

// facts has the values that the agent is given, since a policy is about them and not about their placeholders.
func (t turnWork) facts(call *meshv1.Call, values *guard.Values) approval.Facts {
	return approval.Facts{
		Input: values.Reveal(call.GetInput()), Identity: t.Env.Identity(), Total: call.GetApproval().GetTotal(),
	}
}

// rule asks the policy about a call, which it first counts if there is a total. The count and the ruling
// are one change of the ledger, so that no other call's total has in it one that the policy rejects.
func (t turnWork) rule(
	ctx context.Context, call *meshv1.Call, policy config.Approval,
) (ruling approval.Ruling, err error) {
	values, err := t.givenTo(ctx, call)
	if err != nil {
		return ruling, err
	}
	if policy.Total != nil {
		if _, counts := approval.Amount(policy.Total, call.GetInput()); !counts {
			values = nil // The ledger cannot count a sealed amount, so it must not pass for a readable one.
		}
	}
	if policy.Total == nil || call.GetApproval().GetTotal() != "" {
		return approval.Decide(policy, t.facts(call, values)), nil
	}
	if call.GetLedgerId() == "" {
		return ruling, errors.New("the call has no id in the ledger")
	}
	err = t.changeLedger(ctx, func(l *meshv1.Ledger) bool {
		now, due := time.Now(), t.Env.GetDeadline().AsTime()
		approval.Settle(l, t.freed(), now, due)
		total, counted := approval.Count(l, call, policy.Total, now, due)
		call.Approval.Total = total
		ruling = approval.Ruling{Decision: approval.Reject}
		if counted {
			ruling = approval.Decide(policy, t.facts(call, values))
		}
		return ruling.Decision != approval.Reject
	})
	return ruling, err
}

// freed returns the task's calls that will never be sent.
func (t turnWork) freed() []*meshv1.Settlement {
	return slices.DeleteFunc(t.Env.Settle(false), func(s *meshv1.Settlement) bool {
		return s.GetState() != meshv1.Settlement_STATE_FREED
	})
}

// free takes rejected calls out of the total before the user hears of them. Close would do so a moment later.
func (t turnWork) free(ctx context.Context) error {
	freed := t.freed()
	if len(freed) == 0 {
		return nil
	}
	return t.changeLedger(ctx, func(l *meshv1.Ledger) bool {
		return approval.Settle(l, freed, time.Now(), time.Time{})
	})
}

func (t turnWork) changeLedger(ctx context.Context, change func(*meshv1.Ledger) (write bool)) error {
	ctx, cancel := context.WithTimeout(ctx, ledgerTimeout)
	defer cancel()
	st, err := t.store(ctx)
	if err != nil {
		return fault.Outage(err)
	}
	env := t.Env
	err = store.ChangeLedger(ctx, st, env.GetTenant(), env.GetUser(), func(l *meshv1.Ledger) (bool, error) {
		if !change(l) {
			return false, nil
		}
		// A worker that has stalled while its turn went on must not bring back an amount that has been edited
		// or freed since. Nor may it go on with a call that it has not counted.
		task, err := st.Task(ctx, env.GetTenant(), env.GetTaskId())
		if err == nil && task.GetTurn() != env.GetTurn() {
			err = errors.New("the task is no longer in this turn")
		}
		return true, err
	})
	return fault.Outage(err)
}
