package child

import (
	"context"
	"errors"

	"github.com/sluice/sluice/internal/config"
	"github.com/sluice/sluice/internal/fault"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

var errMoved = fault.New(sluicev1.CodeChildUnresolved, errors.New("the agent has moved since its call was approved"))

// Target returns a digest of where an agent's calls go now, with variables expanded and
// the registry read. A URL may hold a secret, so it is not returned itself.
func (p *Pool) Target(ctx context.Context, agent *config.Agent) (string, error) {
	if agent.MCPTool == "" {
		at, err := p.locate(ctx, agent)
		return at.target(), err
	}
	words := []string{agent.MCPTool}
	for _, word := range append([]string{agent.MCPServer.URL}, agent.MCPServer.Command...) {
		expanded, err := config.Expand(word)
		if err != nil {
			return "", fault.New(sluicev1.CodeInternalError, err)
		}
		words = append(words, expanded)
	}
	return StableID(words...), nil
}

func (a address) target() string { return StableID(a.url) }
