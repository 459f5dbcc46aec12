package guardrail

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/sluice/sluice/guard"
	"github.com/sluice/sluice/internal/base/fault"
	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/project/config"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

// ErrWithheld means that a shadow's judges and endpoints were not asked. The acting policy did not pass the
// content, so nobody knows which values its own judges and endpoints would have masked.
var ErrWithheld = errors.New("the content is withheld from the shadow's judges and endpoints")

// A Shadow is a policy that acts on nothing. Its first two tracks read content as it came, and its judges and
// endpoints only what the acting policy has left of it.
type Shadow struct {
	*Guard
	// ReadsEvidence says whether one of its judges does.
	ReadsEvidence bool

	// acting is nil if no policy acts on this side.
	acting        *Guard
	masksRemotely bool
	// tokenizes means that it would keep its own values from its judges and endpoints.
	tokenizes bool
}

// ShadowOf returns the shadow of a side, or nil if it has none.
func ShadowOf(p *config.Project, side guard.Side) (*Shadow, error) {
	rail, acting := p.Guardrails.InputShadow, p.Guardrails.Input
	if side == guard.Output {
		rail, acting = p.Guardrails.OutputShadow, p.Guardrails.Output
	}
	g, err := derive(p, rail, string(side))
	if g == nil {
		return nil, err
	}
	s := &Shadow{Guard: g, tokenizes: rail.PIIAction == string(guard.Tokenize)}
	for _, rule := range p.Policies[rail.ID].Prompt {
		s.ReadsEvidence = s.ReadsEvidence || rule.Evidence
	}
	s.acting, err = derive(p, acting, string(side))
	if s.acting != nil {
		s.masksRemotely = masksRemotely(p.Policies[acting.ID], acting.Options())
	}
	return s, err
}

func masksRemotely(p *guard.Policy, o guard.Options) bool {
	judgeMasks := slices.ContainsFunc(p.Prompt, func(r guard.PromptRule) bool {
		action := cmp.Or(r.Action, o.PIIAction, guard.Block)
		return action != guard.Block && action != guard.Annotate
	})
	endpointMasks := slices.ContainsFunc(p.Endpoint, func(r guard.EndpointRule) bool {
		return r.Format != "openai_moderation"
	})
	return !o.BlockOnly && (judgeMasks || endpointMasks || len(p.Custom) > 0)
}

// Sample is what a shadow is given to check.
type Sample struct {
	// Content is as it came. Passed is what the acting policy has let through, or nil if that is nothing.
	Content, Passed *sluicev1.Message
	Evidence        []*sluicev1.Part
	// Values are those that the conversation has tokenized, or nil.
	Values *guard.Values
}

// Scan returns the verdict of the shadow's first two tracks. In an answer they read a placeholder as its value.
func (s *Shadow) Scan(ctx context.Context, sample Sample) (guard.Verdict, error) {
	local := s.Local()
	if sample.Values != nil && s.place == meshv1.PlaceOutput {
		local = local.Revealing(sample.Values)
	}
	return local.Check(ctx, sample.Content)
}

// Ask adds what the shadow's judges and endpoints say to the verdict of its first two tracks.
func (s *Shadow) Ask(ctx context.Context, sample Sample, local guard.Verdict) (guard.Verdict, error) {
	shown, err := s.shown(ctx, sample)
	if err == nil && s.tokenizes {
		shown, err = masked(ctx, s.Guard, shown)
	}
	if err != nil {
		return guard.Verdict{}, err
	}
	var evidence []*sluicev1.Part
	for _, part := range sample.Evidence {
		one, err := masked(ctx, s.acting, &sluicev1.Message{Parts: []*sluicev1.Part{part}})
		if err != nil {
			return guard.Verdict{}, err
		}
		evidence = append(evidence, one.GetParts()...)
	}
	verdict, err := s.Remote().Check(ctx, shown, evidence...)
	verdict.Findings = slices.Concat(local.Findings, verdict.Findings)
	if verdict.Action == guard.Allow {
		verdict.Action = local.Action
	}
	return verdict, err
}

func (s *Shadow) shown(ctx context.Context, sample Sample) (*sluicev1.Message, error) {
	switch {
	case sample.Passed != nil:
		return sample.Passed, nil
	case s.masksRemotely:
		return nil, ErrWithheld
	}
	content, err := masked(ctx, s.acting, sample.Content)
	if err != nil || sample.Values == nil {
		return content, err
	}
	return sample.Values.Conceal(content)
}

// masked returns content without any value that the first two tracks of g, which may be nil, find.
func masked(ctx context.Context, g *Guard, content *sluicev1.Message) (*sluicev1.Message, error) {
	if g == nil {
		return content, nil
	}
	verdict, err := g.Masking().Check(ctx, content)
	return &sluicev1.Message{Parts: verdict.Parts, Metadata: verdict.Metadata}, err
}

// Checks returns the count of one check by the shadow.
func (s *Shadow) Checks() *meshv1.Checks {
	checks := s.Guard.Checks()
	checks.Shadow = true
	return checks
}

// Records returns what the shadow would have done: nothing if it allows, and one record if err kept it from
// deciding. Id, time, tenant and task are left to the caller.
func (s *Shadow) Records(v guard.Verdict, err error) []*meshv1.AuditRecord {
	if err != nil {
		why := fault.Of(err).Code
		if errors.Is(err, ErrWithheld) {
			why = "withheld"
		}
		return []*meshv1.AuditRecord{{
			Kind: meshv1.AuditShadow, Place: s.place, Policy: s.policy, Reason: meshv1.Undecided + ": " + why,
		}}
	}
	records := s.Audit(v)
	for _, r := range records {
		r.Kind, r.Reason = meshv1.AuditShadow, meshv1.Would+r.GetKind()
	}
	return records
}
