package guard

import (
	"cmp"
	"regexp"
	"regexp/syntax"
	"slices"
	"strings"

	"golang.org/x/text/unicode/norm"

	"github.com/sluice/sluice/guard/internal/injection"
	"github.com/sluice/sluice/guard/internal/pii"
	"github.com/sluice/sluice/guard/internal/scan"
	"github.com/sluice/sluice/guard/internal/view"
)

const packInjection = "injection"

// A localRule is a rule of the two deterministic tracks.
type localRule struct {
	id      string // empty for a detector, whose findings are named by their type
	action  Action
	refusal string
	find    scan.Finder
	// A regex also scans the text as it came: it may be looking for just what folding takes away.
	regex bool
	// names is set for a detector that reads the tables of names.
	names bool
}

func localRules(p *Policy, o *Options) ([]localRule, error) {
	var rules []localRule
	if s := p.SensitiveInfo; s != nil {
		for i, group := range [][]string{pii.Types, pii.NameTypes} {
			types := slices.DeleteFunc(s.Selected(), func(typ string) bool { return !slices.Contains(group, typ) })
			for _, find := range pii.Finders(types, s.Regions, s.Allow) {
				rules = append(rules, localRule{action: o.PIIAction, find: find, names: i == 1})
			}
		}
	}
	if slices.Contains(p.Packs, packInjection) {
		for _, find := range injection.Finders() {
			rules = append(rules, localRule{id: packInjection, action: Block, find: find})
		}
	}
	for _, r := range p.Regex {
		find, err := r.finder()
		if err != nil {
			return nil, err
		}
		action := cmp.Or(r.Action, o.RegexAction)
		rules = append(rules, localRule{id: r.ID, action: action, refusal: r.Refusal, find: find, regex: true})
	}
	return rules, nil
}

func (r *RegexRule) pattern() string {
	if r.Pattern != "" {
		return norm.NFC.String(r.Pattern)
	}
	keywords := make([]string, len(r.Keywords))
	for i, keyword := range r.Keywords {
		keywords[i] = regexp.QuoteMeta(cmp.Or(view.Fold(keyword), keyword))
	}
	// The longest first, since the first that matches wins.
	slices.SortFunc(keywords, func(a, b string) int { return len(b) - len(a) })
	return "(?i)" + strings.Join(keywords, "|")
}

func (r *RegexRule) finder() (scan.Finder, error) {
	machine, err := scan.Compile(r.pattern())
	if err != nil {
		return nil, err
	}
	if re, err := syntax.Parse(r.pattern(), syntax.Perl); err == nil && scan.Bounded(re) {
		return machine.Finder(r.ID), nil
	}
	re, err := regexp.Compile(r.pattern())
	if err != nil {
		return nil, err
	}
	return scan.Unbounded(machine, re, r.ID), nil
}
