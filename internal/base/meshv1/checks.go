package meshv1

import (
	"slices"
	"strings"
)

// The reason of an AuditShadow record is Would and an action, or Undecided, a colon and why.
const (
	Would     = "would "
	Undecided = "undecided"
)

// PlaceHistory is the reason of a verdict on the history that a request brings, and the place of its checks.
const PlaceHistory = "history"

// Action returns AuditBlock, AuditMask or Undecided for the record of a guardrail or a shadow, and otherwise "".
func (r *AuditRecord) Action() string {
	switch r.GetKind() {
	case AuditBlock, AuditMask:
		return r.GetKind()
	case AuditShadow:
		action, _, _ := strings.Cut(strings.TrimPrefix(r.GetReason(), Would), ":")
		return action
	}
	return ""
}

// FullRule joins a rule and its sub-rule, if it has one.
func FullRule(rule, subRule string) string {
	if subRule == "" {
		return rule
	}
	return rule + ":" + subRule
}

// AddChecks adds more to a list, which takes them over. A policy's checks at one place keep the time of the first.
func AddChecks(list []*Checks, more ...*Checks) []*Checks {
	for _, c := range more {
		i := slices.IndexFunc(list, func(known *Checks) bool {
			return known.GetPlace() == c.GetPlace() && known.GetPolicy() == c.GetPolicy() &&
				known.GetShadow() == c.GetShadow()
		})
		if i < 0 {
			list = append(list, c)
			continue
		}
		list[i].Made += c.GetMade()
		list[i].Skipped += c.GetSkipped()
	}
	return list
}
