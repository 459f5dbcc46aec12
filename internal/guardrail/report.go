package guardrail

import (
	"cmp"
	"maps"
	"slices"

	"github.com/sluice/sluice/internal/base/meshv1"
)

// A Report adds up what policies have checked and done. Its zero value is ready.
type Report struct {
	policies map[policyKey]*PolicyReport
}

type policyKey struct {
	place, policy string
	shadow        bool
}

// PolicyReport counts one policy's checks at one place. Those of a shadow are what it would have done.
type PolicyReport struct {
	Place string `json:"place"`
	// Policy is empty for a guard agent and for a model's own filter, whose checks are not counted.
	Policy  string `json:"policy"`
	Shadow  bool   `json:"shadow"`
	Checked int64  `json:"checked"`
	Verdicts
	Undecided int64        `json:"undecided"`
	Skipped   int64        `json:"skipped"`
	Rules     []RuleReport `json:"rules"`
}

// RuleReport counts the checks in which a rule had a part. One check may count for several rules.
type RuleReport struct {
	Rule    string `json:"rule"`
	SubRule string `json:"subRule,omitempty"`
	Verdicts
}

// Verdicts counts checks by how they ended.
type Verdicts struct {
	Masked  int64 `json:"masked"`
	Blocked int64 `json:"blocked"`
}

func (v *Verdicts) add(action string) {
	if action == meshv1.AuditBlock {
		v.Blocked++
	} else {
		v.Masked++
	}
}

func (r *Report) of(key policyKey) *PolicyReport {
	if r.policies == nil {
		r.policies = map[policyKey]*PolicyReport{}
	}
	if r.policies[key] == nil {
		r.policies[key] = &PolicyReport{Place: key.place, Policy: key.policy, Shadow: key.shadow, Rules: []RuleReport{}}
	}
	return r.policies[key]
}

// AddChecks counts what policies were given.
func (r *Report) AddChecks(checks ...*meshv1.Checks) {
	for _, c := range checks {
		p := r.of(policyKey{c.GetPlace(), c.GetPolicy(), c.GetShadow()})
		p.Checked += c.GetMade()
		p.Skipped += c.GetSkipped()
	}
}

// AddRecord counts an audit record, if it is a guardrail's or a shadow's.
func (r *Report) AddRecord(record *meshv1.AuditRecord) {
	action := record.Action()
	if action == "" {
		return
	}
	key := policyKey{record.GetPlace(), record.GetPolicy(), record.GetKind() == meshv1.AuditShadow}
	if record.GetReason() == meshv1.PlaceHistory {
		key.place = meshv1.PlaceHistory
	}
	p := r.of(key)
	if action == meshv1.Undecided {
		p.Undecided++
		return
	}
	if !record.GetFollows() {
		p.add(action)
	}
	i := slices.IndexFunc(p.Rules, func(rule RuleReport) bool {
		return rule.Rule == record.GetRule() && rule.SubRule == record.GetSubRule()
	})
	if i < 0 {
		i = len(p.Rules)
		p.Rules = append(p.Rules, RuleReport{Rule: record.GetRule(), SubRule: record.GetSubRule()})
	}
	p.Rules[i].add(action)
}

// Policies returns the sums by place, with a place's shadows last, and their rules by name.
func (r *Report) Policies() []*PolicyReport {
	all := slices.AppendSeq([]*PolicyReport{}, maps.Values(r.policies))
	for _, p := range all {
		slices.SortFunc(p.Rules, func(a, b RuleReport) int {
			return cmp.Or(cmp.Compare(a.Rule, b.Rule), cmp.Compare(a.SubRule, b.SubRule))
		})
	}
	slices.SortFunc(all, func(a, b *PolicyReport) int {
		return cmp.Or(cmp.Compare(a.Place, b.Place), cmp.Compare(a.Mode(), b.Mode()), cmp.Compare(a.Policy, b.Policy))
	})
	return all
}

// Mode returns "acting" or "shadow".
func (p *PolicyReport) Mode() string {
	if p.Shadow {
		return "shadow"
	}
	return "acting"
}
