package config

import (
	"slices"
	"strconv"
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
	// A plain policy is spared, since a stored bundle with one has to open as it did.
	if a.Staff && !allTaken && !a.Plain() {
		l.checkStaffing(n.Get("approver"), []string{a.Role})
	} else if (a.Staff || len(a.Tiers) > 0) && l.Auth.lacks(a.Role) {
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

// checkStaffing reports a tier that nobody could ever pass. Who has which role at an issuer cannot be known.
func (l *loader) checkStaffing(n *document.Node, roles []string) {
	switch {
	case len(roles) == 0:
	case l.Auth == nil && len(roles) > 1:
		n.Errorf("this tier needs %d members of staff, and without [auth] there is only one", len(roles))
	case l.Auth == nil, l.Auth.OIDC != nil:
	default:
		for _, role := range roles {
			if l.Auth.lacks(role) {
				n.Errorf("nobody has the role %q: no token in [auth] lists it, and there is no [auth.oidc]", role)
				return
			}
		}
		if !slices.ContainsFunc(l.Auth.Tokens, func(t *Token) bool { return l.Auth.canStaff(t.Tenant, roles) }) {
			n.Errorf("no tenant's tokens give a different user for each of the roles %s", strings.Join(roles, ", "))
		}
	}
}

// lacks reports whether it is known that nobody has a role.
func (a *Auth) lacks(role string) bool {
	return a != nil && a.OIDC == nil &&
		!slices.ContainsFunc(a.Tokens, func(t *Token) bool { return slices.Contains(t.Roles, role) })
}

// canStaff reports whether a tenant's tokens have a person of their own for each role. It is a bipartite
// matching: a person who has a step gives it up if someone else can take that.
func (a *Auth) canStaff(tenant string, roles []string) bool {
	stepOf := map[string]int{}
	var fill func(step int, tried map[string]bool) bool
	fill = func(step int, tried map[string]bool) bool {
		for _, t := range a.Tokens {
			person := "user " + strings.ToLower(t.User)
			if t.ActAsUser {
				person = "anyone " + strconv.Itoa(step)
			}
			if t.Tenant != tenant || !slices.Contains(t.Roles, roles[step]) || tried[person] {
				continue
			}
			tried[person] = true
			if other, busy := stepOf[person]; !busy || fill(other, tried) {
				stepOf[person] = step
				return true
			}
		}
		return false
	}
	for step := range roles {
		if !fill(step, map[string]bool{}) {
			return false
		}
	}
	return true
}
