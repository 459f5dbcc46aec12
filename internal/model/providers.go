package model

import (
	"fmt"

	"github.com/sluice/sluice/internal/base/fault"
	"github.com/sluice/sluice/internal/base/say"
	"github.com/sluice/sluice/internal/base/upstream"
	"github.com/sluice/sluice/internal/model/openai"
	"github.com/sluice/sluice/internal/model/provider"
	"github.com/sluice/sluice/internal/project/config"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

// newProvider returns what speaks m's API.
func newProvider(m *config.Model) (provider.Provider, error) {
	baseURL, err := config.Expand(m.BaseURL)
	if err != nil {
		return nil, &fault.Error{
			Code: sluicev1.CodeInternalError, Public: say.English("error.no_model"), Cause: err,
		}
	}
	key, err := upstream.Secret(m.APIKeyEnv)
	if err != nil {
		return nil, err
	}
	switch m.Provider {
	case "", config.ProviderOpenAI:
		return openai.New(m, baseURL, key)
	}
	return nil, fmt.Errorf("this build has no provider %q", m.Provider)
}
