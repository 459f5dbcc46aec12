// Package config reads a project folder, checks it, and packs it into the bundle that
// every service loads. Each section of orchestrator.toml has a file here.
package config

import (
	"cmp"
	"context"

	"github.com/sluice/sluice/guard"
	"github.com/sluice/sluice/internal/base/cache"
	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/base/say"
	"github.com/sluice/sluice/internal/project/contracts"
	"github.com/sluice/sluice/internal/project/document"
	"github.com/sluice/sluice/internal/project/extension"
	"github.com/sluice/sluice/internal/project/rules"
)

// Problems is the error of a project that is not valid: every mistake, sorted by place.
type Problems = document.Problems //nolint:errname // Warnings are such a list too.

// Project is a valid project with its defaults filled in. It is read-only and shared
// between goroutines.
type Project struct {
	// Digest is the SHA-256 of the bundle, in hex.
	Digest       string
	Orchestrator Orchestrator
	Limits       Limits
	Retention    Retention
	Budgets      Budgets
	Memory       Memory
	Agents       map[string]*Agent
	MCP          map[string]*MCPServer
	Models       map[string]*Model
	// Prompts holds the text of each prompts/<id>.md.
	Prompts       map[string]string
	Contracts     contracts.Set
	Programs      map[string]*Program
	Rules         *rules.Set
	Policies      map[string]*guard.Policy
	Guardrails    Guardrails
	FinalResponse FinalResponse
	Generators    map[string]*Generator
	// Verification is keyed by the id of a rule, or the name of a program or a workflow.
	Verification map[string]*Verification
	Evaluators   []*Evaluator
	// Languages has what Sluice says to users. The first is [orchestrator] language.
	Languages *say.Catalog
	// App holds each [app.<namespace>] as TOML.
	App map[string][]byte
	// Code is what this binary has of a program's own code. It is never nil.
	Code *extension.Code
	// Auth is nil if the project has no [auth].
	Auth     *Auth
	Staff    Staff
	Gateway  Gateway
	Warnings Problems
	// Variables are those that have no default. Each is needed only by the services that use it.
	Variables []document.Variable

	bundle        []byte
	readsHistory  bool
	tokenizes     bool
	defaultReview HumanReview
	derived       cache.Map[any]
}

// ReadsHistory reports whether any rule or program reads a conversation's earlier turns.
func (p *Project) ReadsHistory() bool { return p.readsHistory }

// VerificationOf returns the verification of the rule that a task took, else that of its
// program, else that of its workflow or the rule that started that, else nil.
func (p *Project) VerificationOf(progress *meshv1.Progress) *Verification {
	v, workflow := p.Verification, progress.GetWorkflow()
	return cmp.Or(v[progress.GetRule()], v[progress.GetProgram()], v[workflow.GetRule()], v[workflow.GetName()])
}

// Finalizes reports whether the finalizer has anything to do before an answer is released.
func (p *Project) Finalizes(progress *meshv1.Progress) bool {
	f := p.FinalResponse
	return f.Generator != nil || f.Writer != "" || f.Reviewer != "" || p.VerificationOf(progress) != nil
}

// Evaluates reports whether anything is scored after an answer has been delivered.
func (p *Project) Evaluates() bool {
	for _, agent := range p.Agents {
		if len(agent.Evaluators) > 0 {
			return true
		}
	}
	return len(p.Evaluators) > 0
}

// Derive returns what build made for this project and key, and calls it if nothing is
// there yet. Calls for one key wait for each other. An error is not kept.
func Derive[T any](p *Project, key any, build func() (T, error)) (T, error) {
	always := func(any) bool { return true }
	value, err := p.derived.Get(context.Background(), key, always, func() (any, error) { return build() })
	typed, _ := value.(T)
	return typed, err
}
