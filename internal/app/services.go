package app

import (
	"cmp"
	"context"
	"time"

	"github.com/sluice/sluice/internal/bus"
	"github.com/sluice/sluice/internal/runner"
	"github.com/sluice/sluice/internal/turn"
	"github.com/sluice/sluice/services/caller"
	"github.com/sluice/sluice/services/finalizer"
	"github.com/sluice/sluice/services/gateway"
	guardin "github.com/sluice/sluice/services/guard-in"
	guardout "github.com/sluice/sluice/services/guard-out"
	"github.com/sluice/sluice/services/hitl"
	"github.com/sluice/sluice/services/hitl/desk"
	"github.com/sluice/sluice/services/hitl/staff"
	"github.com/sluice/sluice/services/memory"
	"github.com/sluice/sluice/services/router"
)

// Services lists every service, in the order of a turn.
var Services = []string{"guard-in", "memory", "router", "caller", "hitl", "finalizer", "guard-out", "gateway"}

// KeyHolders lists those that seal or open tokenized values.
var KeyHolders = []string{"guard-in", "memory", "caller", "hitl", "guard-out"}

// A loop runs until its context ends, and calls ready once it is at work.
type loop func(ctx context.Context, ready func()) error

type service struct {
	handlers   map[turn.Stage]runner.Handler
	background []loop
	close      func()
}

func (p *Process) build(b *bus.Bus, name string) service {
	built := service{close: func() {}}
	switch name {
	case "guard-in":
		s := guardin.New(b)
		built.handlers, built.close = s.Handlers(), s.Close
	case "memory":
		s := memory.New(b, p.projects, p.stores.current)
		built.handlers = s.Handlers()
		built.background = []loop{s.ServeAPI, gauges(b), func(ctx context.Context, ready func()) error {
			ready()
			s.Tidy(ctx)
			return nil
		}}
	case "router":
		s := router.New(b)
		built.handlers, built.close = s.Handlers(), s.Close
	case "caller":
		s := caller.New(b)
		built.handlers, built.close = s.Handlers(), s.Close
		built.background = []loop{func(ctx context.Context, ready func()) error {
			return s.DescribeTools(ctx, p.projects, ready)
		}}
	case "hitl":
		s := staff.New(b, p.projects, p.stores.current, p.options.ConsoleToken)
		built.handlers = hitl.Handlers(b, p.stores.current)
		built.background = []loop{func(ctx context.Context, ready func()) error {
			ready()
			desk.New(b, p.projects, p.stores.current).Sweep(ctx, s.Announce)
			return nil
		}}
		if p.options.Console != nil {
			built.background = append(built.background, func(ctx context.Context, ready func()) error {
				ready()
				return s.Serve(ctx, p.options.Console)
			})
		}
	case "finalizer":
		s := finalizer.New(b)
		built.handlers, built.close = s.Handlers(), s.Close
	case "guard-out":
		s := guardout.New(b)
		built.handlers, built.close = s.Handlers(), s.Close
	case "gateway":
		s := gateway.New(b, p.projects)
		s.Advertised = p.options.Advertise
		built.background = []loop{s.Notify, func(ctx context.Context, ready func()) error {
			ready()
			return s.Serve(ctx, p.options.HTTP, p.gatewayGrace())
		}}
	}
	return built
}

// gatewayGrace is short beside other services: the turns that requests wait for stop with those.
func (p *Process) gatewayGrace() time.Duration {
	grace := cmp.Or(p.options.Grace, runner.DefaultGrace)
	if len(p.options.Services) > 1 {
		return min(grace, time.Second)
	}
	return grace
}
