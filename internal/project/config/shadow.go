package config

import (
	"github.com/sluice/sluice/guard"
	"github.com/sluice/sluice/internal/project/document"
)

// onlyShadows reports whether a side's table has a shadow, and nothing that acts.
func onlyShadows(n *document.Node) bool {
	return n.Peek("shadow").Exists() && !n.Peek("id").Exists() && !n.Peek("agent").Exists()
}

// sideGuardrail reads [guardrails.input] or [guardrails.output]: what acts there, and its shadow.
func (l *loader) sideGuardrail(n *document.Node, side guard.Side) (acting, shadow *Guardrail) {
	acting = l.guardrail(n)
	key := n.Get("shadow")
	if !key.Exists() {
		return acting, nil
	}
	if key.IsTable() {
		shadow = l.guardrail(key)
		if shadow.Agent != "" {
			key.Get("agent").Errorf("a shadow is a policy, not an agent")
		}
		if inner := key.Peek("shadow"); inner.Exists() {
			inner.Errorf("a shadow has no shadow")
		}
	} else {
		// An id alone is applied as the side's own keys say.
		shadow = new(*acting)
		shadow.ID, shadow.Agent = key.Text(""), ""
	}
	if shadow.Judge != nil {
		// A model that fails with a fallback behind it is asked last by everyone for a while.
		shadow.Judge = new(*shadow.Judge)
		shadow.Judge.Fallback = nil
	}
	l.attach(shadow, side, key)
	if !onlyShadows(n) {
		return acting, shadow
	}
	for _, name := range []string{"run", "mode", "release"} {
		if at := n.Peek(name); at.Exists() {
			at.Errorf("%s needs the id of a policy that acts: a shadow changes nothing", name)
		}
	}
	return nil, shadow
}
