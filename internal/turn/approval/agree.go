package approval

import (
	"github.com/sluice/sluice/internal/base/meshv1"
)

// Assign gives an approval its approvers. An edit counts as its maker's agreement if they come first.
// Otherwise they are asked in their turn, like the rest.
func Assign(a *meshv1.Approval, ruling Ruling) {
	a.Tier, a.Approvers, a.Agreed = ruling.Tier, ruling.Approvers, nil
	if a.GetEditedAs() == ruling.Approvers[0] {
		Agree(a, a.GetEditor())
	}
}

// Next returns the approver whose turn it is, or "" if there is none.
func Next(a *meshv1.Approval) string {
	if len(a.GetAgreed()) >= len(a.GetApprovers()) {
		return ""
	}
	return a.GetApprovers()[len(a.GetAgreed())]
}

// Agree takes a person's agreement, which approves the call if it is the last. An approval that an
// earlier release asked for lists no approvers, and needs one.
func Agree(a *meshv1.Approval, person string) {
	a.Agreed = append(a.Agreed, person)
	if Next(a) == "" {
		a.State = meshv1.Approval_STATE_APPROVED
	}
}

// Void has the policy applied afresh, as if nobody had been asked.
func Void(a *meshv1.Approval) {
	a.State, a.Advice = meshv1.Approval_STATE_PENDING, meshv1.Approval_ADVICE_UNSPECIFIED
	a.Approvers, a.Agreed = nil, nil
	a.Tier, a.Total, a.Editor, a.EditedAs = "", "", "", ""
}
