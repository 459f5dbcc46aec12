package replay

import (
	"context"
	"errors"
	"fmt"
	"path"
	"reflect"
	"runtime"
	"strings"

	"github.com/sluice/sluice/internal/base/fault"
	"github.com/sluice/sluice/internal/base/meshv1"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

// Scope is what any of a program's own code may know of the task that it is called for.
type Scope struct {
	TaskID, Turn, ContextID, User, Tenant string
	Roles                                 []string
	// App returns an [app.<namespace>] as TOML.
	App func(namespace string) []byte
}

type scopeKey struct{}

// ScopeOf returns a turn's scope.
func ScopeOf(env *meshv1.Envelope, app map[string][]byte) Scope {
	return Scope{
		env.GetTaskId(), env.GetTurn(), env.GetContextId(), env.GetUser(), env.GetTenant(), env.GetRoles(),
		func(namespace string) []byte { return app[namespace] },
	}
}

// WithScope returns a context that carries a scope.
func WithScope(ctx context.Context, scope Scope) context.Context {
	return context.WithValue(ctx, scopeKey{}, scope)
}

// ScopeFrom returns a context's scope, which is zero if it has none.
func ScopeFrom(ctx context.Context) Scope {
	scope, _ := ctx.Value(scopeKey{}).(Scope)
	return scope
}

// Sealed turns an error of a program's own code into a fault. It may choose a code by
// being a *sluicev1.Failure, but none of its words reach the user: a failure passes no guard.
func Sealed(err error) error {
	if err == nil {
		return nil
	}
	sealed := fault.New(sluicev1.CodeInternalError, fault.Quoted(errors.New(err.Error())))
	f, ok := errors.AsType[*sluicev1.Failure](err)
	if ok && fault.New(f.GetErrorCode(), nil).Failure().GetMessage() != "" {
		sealed.Code = f.GetErrorCode()
	} else if errors.Is(err, context.DeadlineExceeded) {
		sealed.Code = sluicev1.CodeUpstreamTimeout
	}
	return sealed
}

// where names the innermost place in the program's own source, after a preposition.
func where(preposition string, at []uintptr) string {
	module := strings.TrimSuffix(reflect.TypeFor[Scope]().PkgPath(), "internal/project/replay")
	for frames := runtime.CallersFrames(at); ; {
		frame, more := frames.Next()
		ours := frame.File == ""
		for _, prefix := range []string{
			"runtime.", "internal/", module + "internal/project/replay.", module + "internal/project/extension.",
			module + "workflow.",
		} {
			ours = ours || strings.HasPrefix(frame.Function, prefix)
		}
		if !ours {
			return fmt.Sprintf("%s %s:%d", preposition, path.Base(frame.File), frame.Line)
		}
		if !more {
			return ""
		}
	}
}
