package guard

import (
	"cmp"
	"fmt"
	"maps"
	"net/url"
	"regexp/syntax"
	"slices"
	"strings"
	"time"

	"github.com/sluice/sluice/guard/internal/pii"
	"github.com/sluice/sluice/guard/internal/scan"
)

// Problem is one mistake in a policy or in its options.
type Problem struct { //nolint:errname // it is listed more often than it is returned
	// Key is the path of the key at fault, such as "regex[2].pattern", counted from 0.
	Key string
	// Option is set if Key is not the policy's but an option, spelled as in a
	// [guardrails.*] table: "regex_action", "mode", "release", "run" and so on.
	Option  bool
	Message string
}

func (p Problem) Error() string { return p.Key + ": " + p.Message }

// allTypes stands for every detector but PERSON and STREET_ADDRESS.
const allTypes = "all"

// Types returns the names of the built-in detectors.
func Types() []string { return slices.Concat(pii.Types, pii.NameTypes) }

type problems []Problem

func (ps *problems) add(key, format string, args ...any) {
	*ps = append(*ps, Problem{Key: key, Message: fmt.Sprintf(format, args...)})
}

// oneOf accepts the empty value, which stands for the default.
func (ps *problems) oneOf(key, value string, allowed ...string) {
	if value != "" && !slices.Contains(allowed, value) {
		ps.add(key, "%q is not one of %s", value, strings.Join(allowed, ", "))
	}
}

// Validate returns every mistake in the policy itself. It needs no network or environment.
func (p *Policy) Validate() []Problem {
	var ps problems
	if len(p.Packs)+len(p.Regex)+len(p.Prompt)+len(p.Endpoint)+len(p.Custom) == 0 && p.SensitiveInfo == nil {
		ps.add("packs", "the policy checks nothing; add packs, [sensitive_info], [[regex]], [[prompt]] or [[endpoint]]")
	}
	for i, name := range p.Packs {
		ps.oneOf(fmt.Sprintf("packs[%d]", i), cmp.Or(name, " "), packInjection)
	}
	if p.SensitiveInfo != nil {
		p.SensitiveInfo.validate(&ps)
	}
	for _, name := range slices.Sorted(maps.Keys(p.Refusals)) {
		if strings.TrimSpace(p.Refusals[name]) == "" {
			ps.add("refusals."+name, "the sentence is empty")
		}
	}
	ids := map[string]bool{}
	rule := func(track string, i int, id, refusal string) string {
		key := fmt.Sprintf("%s[%d]", track, i)
		if id == "" {
			ps.add(key+".id", "a rule needs an id")
		} else if ids[id] {
			ps.add(key+".id", "another rule has the id %q", id)
		}
		ids[id] = true
		if _, ok := p.Refusals[refusal]; !ok && refusal != "" && refusal != defaultRefusal {
			ps.add(key+".refusal", "no refusal %q in [refusals]", refusal)
		}
		return key
	}
	for i, r := range p.Regex {
		r.validate(&ps, rule("regex", i, r.ID, r.Refusal))
	}
	for i, r := range p.Prompt {
		r.validate(&ps, rule("prompt", i, r.ID, r.Refusal))
	}
	for i, r := range p.Endpoint {
		r.validate(&ps, rule("endpoint", i, r.ID, r.Refusal))
	}
	for i, r := range p.Custom {
		r.validate(&ps, rule("custom", i, r.ID, r.Refusal))
	}
	return ps
}

// Selected returns the detectors that Types names, with those that "all" stands for.
func (s *SensitiveInfo) Selected() []string {
	return slices.DeleteFunc(Types(), func(typ string) bool {
		inAll := slices.Contains(s.types(), allTypes) && slices.Contains(pii.Types, typ)
		return !inAll && !slices.Contains(s.types(), typ)
	})
}

// types returns Types as a list, or nil if it has the wrong form.
func (s *SensitiveInfo) types() (names []string) {
	switch types := s.Types.(type) {
	case string:
		if types == allTypes {
			return []string{allTypes}
		}
	case []string:
		return types
	case []any:
		for _, name := range types {
			names = append(names, fmt.Sprint(name))
		}
	}
	return names
}

func (s *SensitiveInfo) validate(ps *problems) {
	if len(s.types()) == 0 {
		ps.add("sensitive_info.types", `must be "all" or a list of one or more of %s`, strings.Join(Types(), ", "))
	}
	for i, name := range s.types() {
		if name != allTypes {
			ps.oneOf(fmt.Sprintf("sensitive_info.types[%d]", i), cmp.Or(name, " "), Types()...)
		}
	}
	for i, region := range s.Regions {
		if !pii.IsRegion(region) {
			ps.add(fmt.Sprintf("sensitive_info.regions[%d]", i), `%q is not a country code such as "KR" or "US"`,
				region)
		}
	}
}

func (r *RegexRule) validate(ps *problems, key string) {
	ps.oneOf(key+".action", string(r.Action), "block", "mask")
	if (r.Pattern == "") == (len(r.Keywords) == 0) {
		ps.add(key+".pattern", "a rule needs either a pattern or keywords")
		return
	}
	if i := slices.IndexFunc(r.Keywords, func(k string) bool { return strings.TrimSpace(k) == "" }); i >= 0 {
		ps.add(fmt.Sprintf("%s.keywords[%d]", key, i), "a keyword is empty")
	} else if _, err := syntax.Parse(r.pattern(), syntax.Perl); err != nil {
		ps.add(key+".pattern", "%v", err)
	}
}

func (r *PromptRule) validate(ps *problems, key string) {
	ps.oneOf(key+".action", string(r.Action), "block", "mask", "annotate")
	if strings.TrimSpace(r.Instruction) == "" {
		ps.add(key+".instruction", "a prompt rule needs an instruction")
	}
	if t := r.Threshold; t != nil && !(*t >= 0 && *t < 1) {
		ps.add(key+".threshold", "must be at least 0 and less than 1, since a confidence has to be above it")
	}
	if (r.Action == Annotate) != (r.Notice != "") {
		ps.add(key+".notice", `a notice and action = "annotate" go together`)
	}
}

func (r *EndpointRule) validate(ps *problems, key string) {
	ps.oneOf(key+".format", r.Format, formatSluice, formatPresidio, formatModeration)
	if !strings.Contains(r.URL, "${") && !isHTTP(r.URL) {
		ps.add(key+".url", "must be an http:// or https:// URL")
	}
	if d, err := time.ParseDuration(r.Timeout); r.Timeout != "" && (err != nil || d <= 0) {
		ps.add(key+".timeout", `%q is not a positive duration such as "5s"`, r.Timeout)
	}
	if r.Format != formatPresidio && r.Language != "" {
		ps.add(key+".language", `is only for format = "presidio"`)
	}
	if r.Format != formatPresidio && r.Entities != nil {
		ps.add(key+".entities", `is only for format = "presidio"`)
	}
}

func isHTTP(address string) bool {
	u, err := url.Parse(address)
	return err == nil && (u.Scheme == "http" || u.Scheme == "https") && u.Host != ""
}

// Validate returns every mistake in the options, and every rule of the policy that they
// cannot apply. It repeats nothing of [Policy.Validate], needs no network or environment,
// and does not ask for a Judge. The policy may be nil.
func (o *Options) Validate(p *Policy) []Problem {
	var ps problems
	ps.oneOf("side", string(o.Side), "input", "output")
	ps.oneOf("regex_action", string(o.RegexAction), "block", "mask")
	ps.oneOf("pii_action", string(o.PIIAction), "block", "mask", "tokenize")
	if o.PIIAction == Tokenize && o.Stream {
		ps.add("pii_action", `"tokenize" cannot be used with mode = "stream"`)
	}
	if o.PIIAction == Tokenize && o.BlockOnly {
		ps.add("pii_action", `"tokenize" changes the request, but a policy that runs in parallel may only block`)
	}
	if o.InspectParts != nil && len(o.InspectParts) == 0 {
		ps.add("inspect_parts", "must hold one or more of text, data, file")
	}
	for _, kind := range o.InspectParts {
		ps.oneOf("inspect_parts", cmp.Or(kind, " "), "text", "data", "file")
	}
	if o.Stream && o.Side != Output {
		ps.add("mode", "only output can stream")
	}
	if o.Eager && !o.Stream {
		ps.add("release", `"eager" needs mode = "stream"`)
	}
	if p != nil && o.BlockOnly && p.SensitiveInfo != nil && o.PIIAction == Mask {
		ps.add("pii_action", "[sensitive_info] masks, but a policy that runs in parallel may only block")
	}
	for i := range ps {
		ps[i].Option = true
	}
	if p != nil {
		o.validateRules(&ps, p)
	}
	return ps
}

func (o *Options) validateRules(ps *problems, p *Policy) {
	masks := func(key, id string, action Action) {
		if o.BlockOnly && action == Mask {
			ps.add(key, "rule %q masks, but a policy that runs in parallel may only block", id)
		}
	}
	streams := func(key, id string, segmentSafe bool) {
		if o.Stream && o.Eager {
			ps.add(key+".id", `rule %q cannot be used with release = "eager", which is for detectors and regex `+
				`rules only`, id)
		} else if o.Stream && !segmentSafe {
			ps.add(key+".segment_safe", `rule %q cannot be used with mode = "stream" unless it has segment_safe = true`,
				id)
		}
	}
	for i, r := range p.Regex {
		key := fmt.Sprintf("regex[%d]", i)
		masks(key+".action", r.ID, cmp.Or(r.Action, o.RegexAction))
		if re, err := syntax.Parse(r.pattern(), syntax.Perl); err == nil && o.Stream && !scan.Bounded(re) {
			ps.add(key+".pattern", `rule %q has no greatest width, which mode = "stream" needs; write {1,40} for + `+
				`and {0,40} for *`, r.ID)
		}
	}
	for i, r := range p.Prompt {
		key := fmt.Sprintf("prompt[%d]", i)
		masks(key+".action", r.ID, cmp.Or(r.Action, o.PIIAction))
		streams(key, r.ID, r.SegmentSafe)
		if o.Side != Output && r.Evidence {
			ps.add(key+".evidence", "rule %q asks for evidence, which only output has", r.ID)
		}
		if o.Side != Output && r.Action == Annotate {
			ps.add(key+".action", "rule %q annotates, which is only for output", r.ID)
		}
	}
	for i, r := range p.Custom {
		key := fmt.Sprintf("custom[%d]", i)
		masks(key+".action", r.ID, r.Action)
		streams(key, r.ID, r.SegmentSafe)
	}
	for i, r := range p.Endpoint {
		key := fmt.Sprintf("endpoint[%d]", i)
		streams(key, r.ID, r.SegmentSafe)
		if r.Format == formatPresidio {
			masks(key+".format", r.ID, o.PIIAction)
		}
	}
}
