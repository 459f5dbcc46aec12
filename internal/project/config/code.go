package config

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"github.com/sluice/sluice/guard"
	"github.com/sluice/sluice/internal/base/fault"
	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/project/document"
	"github.com/sluice/sluice/internal/project/extension"
	"github.com/sluice/sluice/internal/project/replay"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

// codeOf returns the code that Load or Open was given, if any.
func codeOf(code []*extension.Code) *extension.Code {
	return cmp.Or(cmp.Or(code...), new(extension.Code))
}

// Scope returns the context in which a turn calls the program's own code.
func (p *Project) Scope(ctx context.Context, env *meshv1.Envelope) context.Context {
	return extension.WithMiddleware(replay.WithScope(ctx, replay.ScopeOf(env, p.App)), p.Code.Middleware)
}

func setOf(names []string) map[string]bool {
	set := map[string]bool{}
	for _, name := range names {
		set[name] = true
	}
	return set
}

// app keeps each [app.<namespace>], which is the application's own. A folder's are checked
// against the structs that the program has named.
func (l *loader) app() {
	n := l.root.Get("app")
	l.App = AppTables(n)
	if !l.fromFolder {
		return
	}
	ctx := replay.WithScope(context.Background(), replay.ScopeOf(nil, l.App))
	for _, namespace := range slices.Sorted(maps.Keys(l.Code.Apps)) {
		table, err := n.Peek(namespace), l.Code.Apps[namespace](ctx)
		if unknown, ok := errors.AsType[*toml.StrictMissingError](err); ok {
			for _, e := range unknown.Errors {
				key := strings.Join(e.Key(), ".")
				table.Find(key).Errorf("unknown key %q in [app.%s]", key, namespace)
			}
		} else if e, ok := errors.AsType[*toml.DecodeError](err); ok {
			table.Find(strings.Join(e.Key(), ".")).Errorf("%v", err)
		} else if err != nil {
			table.Errorf("%v", err)
		}
	}
}

// AppTables returns each table under [app] as TOML.
func AppTables(n *document.Node) map[string][]byte {
	tables := map[string][]byte{}
	for _, namespace := range n.Fields() {
		var err error
		if namespace.Fields() == nil {
			continue
		}
		if tables[namespace.Key()], err = toml.Marshal(namespace.Value()); err != nil {
			namespace.Errorf("%v", err)
		}
	}
	return tables
}

// codeGuardrail attaches the guardrail that the program sets on a side, if this binary or
// the one that applied the project has one. Where they disagree, nothing passes.
func (l *loader) codeGuardrail(rail **Guardrail, side guard.Side, n *document.Node) {
	own, has := l.Code.Guardrails[side]
	streams, needed := l.manifest.Guardrails[side]
	inProject := n.Exists() && !onlyShadows(n)
	var refusal error
	switch {
	case !has && !needed:
		return
	case !has:
		own.Options, refusal = guard.Options{Side: side, Stream: streams}, extension.Missing("guardrail", string(side))
	case inProject && l.fromFolder:
		n.Errorf("this program sets the %s guardrail in code; remove [guardrails.%s] or that option", side, side)
	case inProject:
		own.Options = guard.Options{Side: side, Stream: *rail != nil && (*rail).Stream}
		refusal = fault.Detailed(sluicev1.CodeInternalError,
			"The %s guardrail is set both in this service's code and in the project. Remove one.", side)
	}
	if refusal != nil {
		own.Policy = &guard.Policy{Custom: []guard.CustomRule{{
			ID: "code", SegmentSafe: true,
			Find: func(context.Context, string) ([]guard.Span, error) { return nil, refusal },
		}}}
	}
	o := own.Options
	// No file's name has a slash.
	*rail = &Guardrail{
		ID: "code/" + string(side), Side: side, MaskReplacement: o.MaskReplacement, Stream: o.Stream, Eager: o.Eager,
		Parallel: o.BlockOnly && side == guard.Input, inCode: &o,
	}
	l.Policies[(*rail).ID] = own.Policy
}
