package config

import (
	"math"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/sluice/sluice/internal/base/subjects"
	"github.com/sluice/sluice/internal/project/document"
	"github.com/sluice/sluice/internal/project/jsonpath"
	"github.com/sluice/sluice/internal/project/rules"
)

// User is the approver who owns the task. Any other is staffPrefix and a role.
const User = "user"

const (
	staffPrefix  = "staff:"
	maxApprovers = 8
	maxWindow    = 5 * 366 * 24 * time.Hour
)

// approvalFacts are what the conditions of an approval table can read.
var approvalFacts = []string{"input", "identity", "total"}

// Tier is one [[agents.<alias>.approval.tiers]] table.
type Tier struct {
	// When is zero for a tier that takes every call.
	When      rules.Condition
	Approvers []string
}

// Total is an [agents.<alias>.approval.total] table.
type Total struct {
	// Of starts from the call's input.
	Of     jsonpath.Path
	Window time.Duration
}

// StaffWith returns the approver who is any member of staff with a role.
func StaffWith(role string) string { return staffPrefix + role }

// RoleOf returns the role of an approver who is staff.
func RoleOf(approver string) (role string, staff bool) {
	return strings.CutPrefix(approver, staffPrefix)
}

func rolesOf(approvers []string) (roles []string) {
	for _, approver := range approvers {
		if role, staff := RoleOf(approver); staff {
			roles = append(roles, role)
		}
	}
	return roles
}

// Approver returns who is asked where no tier applies.
func (a Approval) Approver() string {
	if a.Staff {
		return StaffWith(a.Role)
	}
	return User
}

// Plain reports whether the policy has no tier, no total and no reviewer.
func (a Approval) Plain() bool { return len(a.Tiers) == 0 && a.Total == nil && a.Reviewer == "" }

// limitsOfApproval reads the total, the tiers and the reviewer of an approval table.
func (l *loader) limitsOfApproval(a *Approval, n *document.Node) {
	a.ApproverStated = n.Get("approver").Exists()
	a.Total = total(n.Get("total"))
	a.Reviewer = l.approvalReviewer(n.Get("reviewer"))
	totalIsRead := a.Reviewer != ""
	checkTotal := func(when rules.Condition, at *document.Node) {
		totalIsRead = totalIsRead || when.Reads("total")
		if when.Reads("total") && a.Total == nil {
			at.Errorf("%s reads total, so the approval needs a total table with of and window", at.Key())
		}
	}
	checkTotal(a.AutoApprove, n.Get("auto_approve_when"))
	checkTotal(a.AutoReject, n.Get("auto_reject_when"))
	allTaken := false
	for _, item := range n.Get("tiers").Items() {
		if allTaken {
			item.Errorf("this tier is never reached: one before it has no when, and so takes every call")
		}
		when, approvers := item.Get("when"), item.Get("approvers").Required()
		tier := Tier{When: rules.ParseFacts(when, approvalFacts...), Approvers: a.Approvers(approvers)}
		checkTotal(tier.When, when)
		l.checkStaffing(approvers, rolesOf(tier.Approvers))
		a.Tiers = append(a.Tiers, tier)
		allTaken = allTaken || !when.Exists()
	}
	if (a.Staff || len(a.Tiers) > 0) && l.Auth != nil && l.Auth.peopleWith(a.Role) == 0 {
		n.Warnf("nobody has the role %q, so a pause that needs it, such as an unknown outcome, can only expire", a.Role)
	}
	if a.Total != nil && !totalIsRead {
		n.Get("total").Warnf("no condition reads total, so it limits nothing")
	}
}

func total(n *document.Node) *Total {
	if !n.Exists() {
		return nil
	}
	of, window := n.Get("of").Required(), n.Get("window").Required()
	t := &Total{Window: window.Duration(time.Hour, time.Second)}
	if t.Window > maxWindow {
		window.Errorf("window must be at most five years")
	}
	text := of.Text("")
	path, err := jsonpath.Parse(text)
	root, rest := path.Cut()
	if text != "" && (err != nil || root != "input" || rest.IsZero()) {
		of.Errorf(`of must be a path into the input, such as "input.amount", not %q`, text)
	}
	t.Of = rest
	return t
}

func (l *loader) approvalReviewer(n *document.Node) string {
	agent := document.Ref(n, l.Agents, anAgent)
	if agent == nil {
		return ""
	}
	if agent.SideEffecting || agent.Protocol.TakesArguments && !agent.ReadOnly {
		n.Errorf("reviewer needs a model or a read-only agent, which %q is not", agent.Alias)
	}
	l.helpers[agent.Alias] = true
	return agent.Alias
}

// Approvers reads a list of approvers. A bare "staff" has the policy's role.
func (a Approval) Approvers(n *document.Node) (approvers []string) {
	for _, item := range n.Items() {
		approver := item.Text(User)
		if approver == "staff" {
			approver = StaffWith(a.Role)
		}
		role, staff := RoleOf(approver)
		validRole := role != "" && role == strings.TrimSpace(role) &&
			utf8.RuneCountInString(role) <= subjects.MaxNameLength
		switch {
		case approver == User && slices.Contains(approvers, User):
			item.Errorf(`each approver is a different person, so "user" can stand only once`)
		case approver == User, staff && validRole:
			approvers = append(approvers, approver)
		default:
			item.Errorf(`an approver is "user", "staff" or "staff:<role>", not %q`, approver)
		}
	}
	if n.IsList() && (len(n.Items()) == 0 || len(n.Items()) > maxApprovers) {
		n.Errorf("%s needs 1 to %d entries; to ask nobody, use auto_approve_when", n.Key(), maxApprovers)
	}
	return approvers
}

// checkStaffing warns of steps for which there are too few people. That is no error, since taking a token out
// has to be possible at any time, and the approval can then only expire.
func (l *loader) checkStaffing(n *document.Node, roles []string) {
	if l.Auth == nil {
		if len(roles) > 1 {
			n.Warnf("this tier needs %d members of staff, and without [auth] there is only one", len(roles))
		}
		return
	}
	for _, role := range roles {
		if l.Auth.peopleWith(role) == 0 {
			n.Warnf("nobody has the role %q, so a pause that needs it can only expire", role)
			return
		}
	}
	if people := l.Auth.peopleWith(roles...); people < len(roles) {
		n.Warnf("this tier needs %d members of staff, and the tokens give its roles to %d", len(roles), people)
	}
}

// peopleWith returns how many people may have one of the roles. An issuer's, or a backend's, have no bound.
func (a *Auth) peopleWith(roles ...string) int {
	if a.OIDC != nil {
		return math.MaxInt
	}
	people := map[string]bool{}
	for _, t := range a.Tokens {
		if !slices.ContainsFunc(t.Roles, func(role string) bool { return slices.Contains(roles, role) }) {
			continue
		}
		if t.ActAsUser {
			return math.MaxInt
		}
		people[strings.ToLower(t.User)] = true
	}
	return len(people)
}
