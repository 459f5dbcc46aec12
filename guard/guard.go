package guard

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/sluice/sluice/internal/base/fault"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

// Guard applies one policy. It is safe for concurrent use.
type Guard struct {
	options  Options
	refusals map[string]string
	local    []localRule
	// remote holds the prompt track and then the endpoint track, those that have rules.
	remote  [][]remoteRule
	partial bool
	// leftOut holds the local rules that Remote has taken away. They still vet a rewrite.
	leftOut []localRule

	sensitive sensitive
	// values and given are from Tokenizing, and revealed is from Revealing.
	values, revealed *Values
	given            []string
}

// New returns a guard, or an INTERNAL_ERROR that wraps every [Problem]. It uses no network.
func New(policy *Policy, options Options) (*Guard, error) {
	if policy == nil {
		policy = new(Policy)
	}
	var errs []error
	for _, problem := range append(policy.Validate(), options.Validate(policy)...) {
		errs = append(errs, problem)
	}
	if len(policy.Prompt) > 0 && options.Judge == nil {
		errs = append(errs, Problem{Key: "judge_llm", Option: true, Message: "prompt rules need a judge"})
	}
	if errs != nil {
		return nil, fault.New(sluicev1.CodeInternalError, errors.Join(errs...))
	}
	options.Side = cmp.Or(options.Side, Input)
	options.RegexAction = cmp.Or(options.RegexAction, Block)
	options.PIIAction = cmp.Or(options.PIIAction, Block)
	if options.PIIAction == Tokenize {
		options.PIIAction, options.tokenizes = Mask, true
	}
	options.MaskReplacement = cmp.Or(options.MaskReplacement, "[REDACTED]")

	local, err := localRules(policy, &options)
	if err != nil {
		return nil, fault.New(sluicev1.CodeInternalError, err)
	}
	return &Guard{
		options: options, refusals: maps.Clone(policy.Refusals), local: local, remote: remoteRules(policy, &options),
		sensitive: sensitiveOf(policy),
	}, nil
}

// Local returns a guard with only the deterministic tracks: detectors, packs and regex rules.
func (g *Guard) Local() *Guard {
	local := *g
	local.remote = nil
	return &local
}

// Remote returns a guard with only the prompt and endpoint tracks, or nil if there are none.
func (g *Guard) Remote() *Guard {
	if len(g.remote) == 0 {
		return nil
	}
	remote := *g
	remote.local, remote.leftOut = nil, g.local
	return &remote
}

// Partial returns a guard whose masks let a person tell two values apart. Beside the
// replacement, a card, account, IBAN or phone number keeps its last four characters, and an
// e-mail address its first letter and domain. Other types keep nothing, and neither does a
// value that another rule masks as well.
func (g *Guard) Partial() *Guard {
	partial := *g
	partial.partial = true
	return &partial
}

// Check applies the policy to a message, which it does not change. The evidence is what
// an answer was made from, for the prompt rules that ask for it.
//
// A block is a verdict. An error is an *[Error] and means that the check could not decide;
// the verdict that comes with it holds no parts.
func (g *Guard) Check(ctx context.Context, m *sluicev1.Message, evidence ...*sluicev1.Part) (Verdict, error) {
	if g.values == nil && g.options.tokenizes {
		g = g.Tokenizing(NewValues())
	}
	if g.values != nil {
		return g.checkTokenizing(ctx, m, evidence)
	}
	p := project(m, &g.options)
	hits, err := g.inspect(ctx, p, evidence)
	if err != nil {
		return Verdict{}, err
	}
	v := g.verdict(hits)
	if v.Action == Block {
		return v, nil
	}
	v.Parts, v.Metadata = m.GetParts(), m.GetMetadata()
	if v.Action == Mask {
		v.Parts, v.Metadata = g.apply(m, p)
	}
	v.Parts = append(slices.Clip(v.Parts), notices(hits)...)
	return v, nil
}

// inspect runs the tracks in order until one blocks. Hits stay with their units too.
func (g *Guard) inspect(ctx context.Context, p *projection, evidence []*sluicev1.Part) ([]hit, error) {
	if p.err != nil {
		return nil, p.err
	}
	for _, u := range p.units {
		g.scanLocal(u)
	}
	hits := p.hits()
	if len(g.remote) == 0 || slices.ContainsFunc(hits, blocks) {
		return hits, nil
	}
	general, err := g.askRemote(ctx, p, evidence)
	return append(p.hits(), general...), err
}
