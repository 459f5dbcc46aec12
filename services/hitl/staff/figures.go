package staff

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/sluice/sluice/internal/api/explanation"
	"github.com/sluice/sluice/internal/api/staffapi"
	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/guardrail"
	"github.com/sluice/sluice/internal/store"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

// This file turns the overview's counts into its charts, each with the table behind it.

// A table is drawn by the template "figures". Its first column names the rows.
type table struct {
	Head []string
	Rows []tableRow
}

type tableRow struct {
	Name, Link string
	Cells      []string
}

// tableOf lists a chart's values, with their sums in a last row, which it also returns.
func (v *visit) tableOf(first string, all []series, stacks []stack) (table, []int64) {
	t := table{Head: append([]string{first}, each(all, func(s series) string { return s.Label })...)}
	sums := make([]int64, len(all))
	for _, s := range stacks {
		values := each(s.Values, func(value float64) int64 { return int64(value) })
		for i, value := range values {
			sums[i] += value
		}
		t.Rows = append(t.Rows, tableRow{Name: s.Name, Cells: each(values, number)})
	}
	t.Rows = append(t.Rows, tableRow{Name: v.say("overview.total"), Cells: each(sums, number)})
	return t, sums
}

type outcomes struct {
	Chart                chart
	Table, Errors        table
	All, Failed, Blocked int64
}

// The series of the chart of outcomes.
const (
	completedTasks = iota
	failedTasks
	blockedTasks
	canceledTasks
	openTasks
)

func seriesOf(group store.TaskGroup) int {
	switch {
	case group.ErrorCode == sluicev1.CodeGuardrailBlocked:
		return blockedTasks
	case group.State == sluicev1.State_STATE_FAILED:
		return failedTasks
	case group.State == sluicev1.State_STATE_COMPLETED:
		return completedTasks
	case group.State == sluicev1.State_STATE_CANCELED:
		return canceledTasks
	}
	return openTasks
}

func (v *visit) outcomes(when calendar, counts map[store.TaskGroup]int64) (o outcomes) {
	all := []series{
		completedTasks: {v.say("ended.completed"), "solid"}, failedTasks: {v.say("ended.failed"), "hatched"},
		blockedTasks: {v.say("ended.blocked"), "crossed"}, canceledTasks: {v.say("ended.canceled"), "ruled"},
		openTasks: {v.say("ended.open"), "dotted"},
	}
	stacks, byCode := when.stacks(len(all)), map[string]int64{}
	for group, n := range counts {
		stacks[group.Period].Values[seriesOf(group)] += float64(n)
		o.All += n
		if group.ErrorCode != "" {
			byCode[group.ErrorCode] += n
		}
	}
	o.Chart = columns(v.say("overview.outcomes"), all, stacks, true)
	var sums []int64
	o.Table, sums = v.tableOf(v.word("unit", when.Unit), all, stacks)
	for i := range stacks {
		o.Table.Rows[i].Link = tasksLink(when.Periods[i], when.Periods[i+1])
	}
	o.Failed, o.Blocked = sums[failedTasks], sums[blockedTasks]
	o.Errors.Head = []string{v.say("tasks.error"), v.say("tasks.title")}
	for _, code := range slices.SortedFunc(maps.Keys(byCode), func(a, b string) int {
		return cmp.Or(cmp.Compare(byCode[b], byCode[a]), cmp.Compare(a, b))
	}) {
		r := tableRow{Name: v.word("code", code), Cells: []string{number(byCode[code])}}
		if slices.Contains(explanation.ErrorCodes(), code) {
			r.Link = tasksLink(when.Since(), when.Until(), "errorCode", code)
		}
		o.Errors.Rows = append(o.Errors.Rows, r)
	}
	return o
}

// mostRules is how many rules the chart has. Its table has all.
const mostRules = 10

type rules struct {
	Chart           chart
	Table, Policies table
	// More is how many rules only the table has.
	More int
}

// rules sets what a shadow would have done beside what the acting policy did, for each rule at each place.
func (v *visit) rules(policies []*guardrail.PolicyReport) (r rules) {
	all := []series{
		{v.say("verdict.blocked"), "crossed"}, {v.say("verdict.masked"), "solid"},
		{v.say("verdict.would_block"), "hatched"}, {v.say("verdict.would_mask"), "dotted"},
	}
	r.Policies.Head = []string{
		v.say("verdict.policy"), v.say("verdict.blocked"), v.say("verdict.masked"), v.say("verdict.undecided"),
	}
	byName, shadowed := map[string]stack{}, false
	for _, p := range policies {
		first, policy := 0, v.word("site", p.Place)+" · "+cmp.Or(p.Policy, v.say("verdict.no_policy"))
		if p.Shadow {
			first, shadowed = 2, true
			policy += " (" + v.say("verdict.shadow") + ")"
		}
		r.Policies.Rows = append(r.Policies.Rows,
			tableRow{Name: policy, Cells: each([]int64{p.Blocked, p.Masked, p.Undecided}, number)})
		for _, rule := range p.Rules {
			name := strings.TrimSuffix(v.word("site", p.Place)+" · "+meshv1.FullRule(rule.Rule, rule.SubRule), " · ")
			if _, known := byName[name]; !known {
				byName[name] = stack{clip(name, 44), name, make([]float64, len(all))}
			}
			byName[name].Values[first] += float64(rule.Blocked)
			byName[name].Values[first+1] += float64(rule.Masked)
		}
	}
	stacks := slices.SortedFunc(maps.Values(byName), func(a, b stack) int {
		return cmp.Or(cmp.Compare(b.sum(), a.sum()), cmp.Compare(a.Name, b.Name))
	})
	r.Table, _ = v.tableOf(v.say("verdict.rule"), all, stacks)
	r.More = max(0, len(stacks)-mostRules)
	var drawn []stack
	for _, s := range stacks[:len(stacks)-r.More] {
		drawn = append(drawn, stack{s.Label, s.Name, s.Values[:2]})
		if shadowed {
			name := s.Name + " (" + v.say("verdict.shadow") + ")"
			drawn = append(drawn, stack{"", name, []float64{0, 0, s.Values[2], s.Values[3]}})
		}
	}
	if !shadowed {
		all = all[:2]
	}
	r.Chart = bars(v.say("overview.rules"), all, drawn, v.say("verdict.shadow"))
	return r
}

type waiting struct {
	Chart  chart
	Table  table
	All    int64
	Oldest time.Time
}

// ages are where the rows of waiting pauses end, but for the last.
var ages = []time.Duration{15 * time.Minute, time.Hour, 4 * time.Hour, 24 * time.Hour}

func (v *visit) waiting(now time.Time, pauses []*meshv1.Pause) (w waiting) {
	kinds := []meshv1.Pause_Kind{
		meshv1.Pause_KIND_APPROVAL, meshv1.Pause_KIND_REVIEW, meshv1.Pause_KIND_UNKNOWN_OUTCOME,
	}
	all := []series{
		{v.say("pause_kind.approval"), "solid"}, {v.say("pause_kind.review"), "dotted"},
		{v.say("pause_kind.unknown_outcome"), "crossed"},
	}
	stacks := each([]string{
		v.say("age.minutes"), v.say("age.hour"), v.say("age.hours"), v.say("age.day"), v.say("age.longer"),
	}, func(name string) stack { return stack{name, name, make([]float64, len(all))} })
	w.Oldest = now
	for _, p := range pauses {
		created := p.GetCreatedAt().AsTime()
		age, _ := slices.BinarySearch(ages, now.Sub(created))
		stacks[age].Values[max(0, slices.Index(kinds, p.GetKind()))]++
		w.All++
		if created.Before(w.Oldest) {
			w.Oldest = created
		}
	}
	w.Chart = bars(v.say("overview.waiting"), all, stacks, "")
	w.Table, _ = v.tableOf(v.say("age.title"), all, stacks)
	return w
}

type spending struct {
	Tokens, Cost  chart
	Table, Models table
	Total         staffapi.Tokens
	All           int64
}

func (v *visit) spending(when calendar, charges map[store.ChargeGroup]store.UsageRow) (s spending) {
	tokens, costs := when.stacks(2), when.stacks(1)
	byPeriod, byModel := make([]staffapi.Tokens, len(tokens)), map[string]*staffapi.Tokens{}
	for group, sum := range charges {
		used := explanation.TokensOf(sum)
		byModel[group.Model] = cmp.Or(byModel[group.Model], new(staffapi.Tokens))
		byModel[group.Model].Add(used)
		byPeriod[group.Period].Add(used)
		s.Total.Add(used)
	}
	s.All = s.Total.InputTokens + s.Total.OutputTokens
	head := []string{v.say("spent.input"), v.say("spent.output"), v.say("spent.cost")}
	rowOf := func(name string, used staffapi.Tokens) tableRow {
		return tableRow{Name: name, Cells: []string{number(used.InputTokens), number(used.OutputTokens), used.Price()}}
	}
	s.Table.Head = append([]string{v.word("unit", when.Unit)}, head...)
	for i, used := range byPeriod {
		tokens[i].Values = []float64{float64(used.InputTokens), float64(used.OutputTokens)}
		costs[i].Values = []float64{used.Cost}
		s.Table.Rows = append(s.Table.Rows, rowOf(tokens[i].Name, used))
	}
	s.Table.Rows = append(s.Table.Rows, rowOf(v.say("overview.total"), s.Total))
	s.Models.Head = append([]string{v.say("spent.model")}, head...)
	for _, model := range slices.Sorted(maps.Keys(byModel)) {
		s.Models.Rows = append(s.Models.Rows, rowOf(model, *byModel[model]))
	}
	s.Tokens = columns(v.say("spent.tokens"), []series{{head[0], "solid"}, {head[1], "dotted"}}, tokens, true)
	s.Cost = columns(head[2], []series{{head[2], "solid"}}, costs, false)
	return s
}
