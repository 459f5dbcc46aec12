package model

import (
	"bytes"
	"context"
	"encoding/json"
	"strings"

	"github.com/sluice/sluice/internal/config"
	"github.com/sluice/sluice/internal/contracts"
	"github.com/sluice/sluice/internal/extension"
	"github.com/sluice/sluice/internal/replay"
)

// Generate returns a generator's text. Given write, a model's text goes there instead, as
// it is generated.
func Generate(ctx context.Context, p *config.Project, g *config.Generator, prompt replay.Prompt, write func(string) error) (string, error) {
	if g.Model == nil {
		generate := p.Code.Generators[g.Name]
		if generate == nil {
			return "", extension.Missing("generator", g.Name)
		}
		return extension.Generate(ctx, generate, prompt, p.Limits.WorkflowTimeout)
	}
	client, err := New(g.Model)
	if err != nil {
		return "", err
	}
	var facts bytes.Buffer
	encoder := json.NewEncoder(&facts)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(append([]contracts.Finding{}, prompt.Findings...)); err != nil {
		return "", err
	}
	req := Request{System: g.Prompt + "\n\n" + DataRule, User: Data("facts", strings.TrimSpace(facts.String()))}
	if prompt.Text != "" {
		req.User += "\n" + Data("text", prompt.Text)
	}
	if prompt.Feedback != "" {
		req.User += "\n" + Data("feedback", prompt.Feedback)
	}
	if write != nil {
		return "", client.Stream(ctx, req, write)
	}
	return client.Complete(ctx, req)
}
