package client_test

import (
	"context"
	"log/slog"
	"net"
	"os"
	"strings"
	"sync"
	"testing/fstest"

	"github.com/nats-io/nats.go"

	"github.com/sluice/sluice/internal/app"
	"github.com/sluice/sluice/internal/app/demoagents"
	"github.com/sluice/sluice/internal/project/config"
	"github.com/sluice/sluice/internal/testkit/meshtest"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// startExampleMesh stands in for meshtest.Start, which needs a test.
func startExampleMesh() (nc *nats.Conn, stop func()) {
	quiet := slog.New(slog.DiscardHandler)
	dir := must(os.MkdirTemp("", "sluice-example-"))
	server := must(app.Embed(dir, "127.0.0.1:0", false, quiet))
	nc = must(nats.Connect(server.URL()))
	child := must(net.Listen("tcp", "127.0.0.1:0"))

	folder := fstest.MapFS{}
	settings := meshtest.Orchestrator("") + "[guardrails.output]\nid = \"pii\"\npii_action = \"mask\"\n"
	echo := demoagents.URLs(child)[demoagents.Echo]
	for path, text := range meshtest.Desk(echo, strings.ReplaceAll(settings, "{{id}}", "example")) {
		folder[path] = &fstest.MapFile{Data: []byte(text)}
	}
	ctx, cancel := context.WithCancel(context.Background())
	must(app.Apply(ctx, nc, must(config.LoadFS(folder)), app.ApplyOptions{}))
	process := must(app.New(nc, app.Options{
		Services: app.Services, HTTP: must(net.Listen("tcp", "127.0.0.1:0")), Log: quiet,
	}))
	var running sync.WaitGroup
	running.Go(func() { must(0, demoagents.Serve(ctx, child)) })
	running.Go(func() { must(0, process.Run(ctx)) })
	<-process.Started()
	return nc, func() {
		cancel()
		running.Wait()
		nc.Close()
		server.Stop()
		must(0, os.RemoveAll(dir))
	}
}
