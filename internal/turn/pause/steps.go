package pause

import (
	"fmt"
	"slices"
	"strings"

	"golang.org/x/text/unicode/norm"

	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/project/config"
)

// Step returns which of a tier's steps a pause is, from 1, and how many there are. Both are 0 under a
// policy without tiers.
func Step(p *meshv1.Pause) (step, steps int) {
	steps = len(p.GetApprovers())
	return min(len(p.GetAgreed())+1, steps), steps
}

// HasAgreed reports whether a person has taken an earlier step of a pause's tier, or owns its task. Names
// that differ only in letter case or composition are taken for one person.
func HasAgreed(p *meshv1.Pause, owner, person string) bool {
	same := func(name string) bool { return strings.EqualFold(norm.NFC.String(name), norm.NFC.String(person)) }
	return len(p.GetApprovers()) > 0 && same(owner) || slices.ContainsFunc(p.GetAgreed(), same)
}

// staffFollow reports whether staff have a later step.
func staffFollow(p *meshv1.Pause) bool {
	step, _ := Step(p)
	return slices.ContainsFunc(p.GetApprovers()[step:], func(approver string) bool { return approver != config.User })
}

// standing words a pause's place in its policy for the audit log.
func standing(p *meshv1.Pause) string {
	if p.GetRelay() != nil {
		return "relayed"
	}
	step, steps := Step(p)
	if steps == 0 {
		return ""
	}
	return fmt.Sprintf("%s, step %d of %d (%s)", p.GetTier(), step, steps, p.GetApprovers()[step-1])
}
