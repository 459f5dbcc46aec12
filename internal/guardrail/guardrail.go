// Package guardrail builds a project's guards, once for each project, and words their
// verdicts for the audit log. It is in layer 2, and joins the public package guard to the project's
// settings and models.
package guardrail

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/sluice/sluice/guard"
	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/model"
	"github.com/sluice/sluice/internal/project/config"
)

// Guard is a policy at a place.
type Guard struct {
	*guard.Guard
	policy, place string
}

// Input returns the guard of requests, or nil if no policy is attached.
func Input(p *config.Project) (*Guard, error) {
	return derive(p, p.Guardrails.Input, meshv1.PlaceInput)
}

// Output returns the guard of answers, or nil if no policy is attached.
func Output(p *config.Project) (*Guard, error) {
	return derive(p, p.Guardrails.Output, meshv1.PlaceOutput)
}

// ToolInput returns the guard of an agent's arguments, or nil if no policy is attached.
func ToolInput(p *config.Project, alias string) (*Guard, error) {
	return derive(p, p.Agents[alias].InputGuardrail, meshv1.PlaceTool+alias)
}

// ToolOutput returns the guard of an agent's results, or nil if no policy is attached.
func ToolOutput(p *config.Project, alias string) (*Guard, error) {
	return derive(p, p.Agents[alias].OutputGuardrail, meshv1.PlaceTool+alias)
}

type key struct{ *config.Guardrail }

func derive(p *config.Project, rail *config.Guardrail, place string) (*Guard, error) {
	if rail == nil || rail.ID == "" {
		return nil, nil
	}
	return config.Derive(p, key{rail}, func() (*Guard, error) {
		options := rail.Options()
		if options.Expand == nil {
			options.Expand = config.Expand
		}
		if rail.Judge != nil {
			options.Judge = judge{rail.Judge}
			options.JudgeTokens = model.PromptTokens(rail.Judge)
		}
		g, err := guard.New(p.Policies[rail.ID], options)
		if err != nil {
			return nil, fmt.Errorf("policy %q: %w", rail.ID, err)
		}
		return &Guard{g, rail.ID, place}, nil
	})
}

// Audit returns one record for each rule that blocked, or else for each that masked.
// Id, time, tenant and task are left to the caller.
func (g *Guard) Audit(v guard.Verdict) (records []*meshv1.AuditRecord) {
	byRule := map[string]*meshv1.AuditRecord{}
	for _, f := range v.Findings {
		if f.Action != v.Action {
			continue
		}
		rule := meshv1.FullRule(f.Rule, f.SubRule())
		record := byRule[rule]
		if record == nil {
			record = &meshv1.AuditRecord{
				Kind: string(v.Action), Place: g.place, Policy: g.policy, Rule: f.Rule, SubRule: f.SubRule(),
				Follows: len(records) > 0,
			}
			byRule[rule], records = record, append(records, record)
		}
		if f.Tokenized && v.Action == guard.Mask {
			record.Reason = "tokenized"
		}
		record.Confidence = max(record.Confidence, f.Confidence)
	}
	return records
}

// Checks returns the count of one check by the guard.
func (g *Guard) Checks() *meshv1.Checks {
	return &meshv1.Checks{Place: g.place, Policy: g.policy, Made: 1}
}

type judge struct{ model *config.Model }

func (j judge) Complete(ctx context.Context, system, user string, schema json.RawMessage) (string, error) {
	client, err := model.New(j.model)
	if err != nil {
		return "", err
	}
	return client.Complete(ctx, model.Request{
		System: system, User: user, Schema: schema, Strict: true, NoReasoning: true, Bare: true,
	})
}
