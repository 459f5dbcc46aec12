package model

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/sluice/sluice/internal/base/fault"
	"github.com/sluice/sluice/internal/base/say"
	"github.com/sluice/sluice/internal/base/upstream"
	"github.com/sluice/sluice/internal/model/anthropic"
	"github.com/sluice/sluice/internal/model/bedrock"
	"github.com/sluice/sluice/internal/model/openai"
	"github.com/sluice/sluice/internal/model/provider"
	"github.com/sluice/sluice/internal/project/config"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

// newProvider returns what speaks m's API. An error's detail says what is not set up.
func newProvider(m *config.Model) (provider.Provider, error) {
	api, err := chooseProvider(m)
	if err == nil {
		return api, nil
	}
	e := *fault.Of(err)
	if e.Detail == "" {
		// Such a cause names variables and headers, and never their values.
		e.Detail, e.Cause = e.Cause.Error(), nil
	}
	e.Detail = fmt.Sprintf("model %q: %s", m.ID, e.Detail)
	if e.Code == sluicev1.CodeInternalError {
		e.Public = say.English("error.no_model")
	}
	return nil, &e
}

func chooseProvider(m *config.Model) (provider.Provider, error) {
	baseURL, noURL := config.Expand(m.BaseURL)
	region, noRegion := config.Expand(m.Region)
	key, noKey := upstream.Secret(m.APIKeyEnv)
	if err := cmp.Or(errors.Join(noURL, noRegion), noKey); err != nil {
		return nil, err
	}
	switch m.Provider {
	case config.ProviderAnthropic:
		return anthropic.New(m, baseURL, key)
	case config.ProviderBedrock:
		return bedrock.New(m, baseURL, region, key)
	default:
		return openai.New(m, baseURL, key)
	}
}
