package config

import (
	"time"

	"github.com/sluice/sluice/internal/project/document"
)

// modelPrefix begins the target of an agent that is one of the project's models.
const modelPrefix = "model:"

// modelAgent reads an agent whose target names a model. For a bare target, n is the target too.
func (l *loader) modelAgent(a *Agent, n, target *document.Node, id string) {
	a.Protocol, a.ReadOnly = ProtocolModel, true
	a.Model = document.RefAt(target, id, l.Models, aModel)
	l.readsHistory = true
	if id == "" {
		target.Errorf("a model's target is model:<id>, with an id from [models]")
	}
	if a.Model == nil {
		return
	}
	// The models' own timeouts come first, so that a slow one leaves time for its fallback.
	allowed := a.Model.Timeout + time.Second
	for _, m := range a.Model.Fallback {
		allowed += m.Timeout
	}
	if !n.Peek("timeout").Exists() {
		a.Timeout = allowed
	}
	if n.IsTable() {
		a.Prompt = document.Ref(n.Get("prompt"), l.Prompts, aPrompt)
		a.refuseModelEffects(n.Get("safety"))
		if a.TokenEnv != "" {
			n.Get("token_env").Errorf("a model's key is the api_key_env of its [models.%s]", id)
		}
	}
}

func (a *Agent) refuseModelEffects(safety *document.Node) {
	if a.Model != nil && sideEffecting(safety) {
		safety.Errorf("%q is a model, which has no tools and so is always read_only", a.Alias)
	}
}
