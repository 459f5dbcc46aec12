// Package demoagents has the A2A agents that the projects of `sluice init` call, so that those work at once.
package demoagents

import (
	"context"
	"iter"
	"log/slog"
	"net"
	"net/http"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2asrv"

	"github.com/sluice/sluice/internal/base/httpserve"
)

// The agents' ids in the registry.
const (
	Echo    = "sluice-echo"
	orders  = "sluice-demo-orders"
	refunds = "sluice-demo-refunds"
)

var paths = map[string]string{Echo: "", orders: "/orders", refunds: "/refunds"}

// URLs returns the addresses of the agents that are served on l, by their ids.
func URLs(l net.Listener) map[string]string {
	urls := map[string]string{}
	for id, path := range paths {
		urls[id] = "http://" + l.Addr().String() + path
	}
	return urls
}

// Serve serves the agents until the context ends.
func Serve(ctx context.Context, l net.Listener) error {
	mux, urls, s := http.NewServeMux(), URLs(l), newShop()
	add := func(id, name, description string, answer func(*a2a.Message) []*a2a.Part) {
		run := func(_ context.Context, call *a2asrv.ExecutorContext) iter.Seq2[a2a.Event, error] {
			return func(yield func(a2a.Event, error) bool) {
				yield(a2a.NewMessage(a2a.MessageRoleAgent, answer(call.Message)...), nil)
			}
		}
		mux.Handle(paths[id]+"/", a2asrv.NewJSONRPCHandler(a2asrv.NewHandler(a2asrv.AgentExecutorFunc(run),
			a2asrv.WithLogger(slog.New(slog.DiscardHandler)))))
		mux.Handle(paths[id]+a2asrv.WellKnownAgentCardPath, a2asrv.NewStaticAgentCardHandler(&a2a.AgentCard{
			Name: name, Description: description, Version: "1",
			SupportedInterfaces: []*a2a.AgentInterface{
				a2a.NewAgentInterface(urls[id]+"/", a2a.TransportProtocolJSONRPC),
			},
			DefaultInputModes: []string{"*/*"}, DefaultOutputModes: []string{"*/*"},
			Skills: []a2a.AgentSkill{{ID: name, Name: name, Description: description, Tags: []string{"demo"}}},
		}))
	}
	add(Echo, "echo", "Repeats the message that it is sent.", func(m *a2a.Message) []*a2a.Part {
		return append([]*a2a.Part{a2a.NewTextPart("You said: ")}, m.Parts...)
	})
	add(orders, "orders", "Looks up an order.", s.find)
	add(refunds, "refunds", "Refunds an order.", s.refund)
	return httpserve.Until(ctx, &http.Server{Handler: mux, ReadHeaderTimeout: 10 * time.Second}, l, 0)
}
