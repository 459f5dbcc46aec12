package guard

import (
	"context"
	"errors"

	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

const (
	formatSluice     = "sluice"
	formatPresidio   = "presidio"
	formatModeration = "openai_moderation"
)

type remoteRule struct{}

func remoteRules(p *Policy, _ *Options) ([][]remoteRule, error) {
	if len(p.Prompt)+len(p.Endpoint) > 0 {
		return nil, errors.New("prompt and endpoint rules are not available")
	}
	return nil, nil
}

func (*Guard) askRemote(context.Context, *projection, []*sluicev1.Part) ([]hit, error) {
	return nil, errors.New("prompt and endpoint rules are not available")
}
