package cli

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"slices"
	"syscall"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/spf13/cobra"

	"github.com/sluice/sluice/internal/app"
	"github.com/sluice/sluice/internal/app/admin"
	"github.com/sluice/sluice/internal/base/fault"
	"github.com/sluice/sluice/internal/base/telemetry"
	"github.com/sluice/sluice/internal/runner"
)

const freeLoopbackPort = "127.0.0.1:0"

// processFlags are those that up and serve share.
type processFlags struct {
	admin, http, console string
	concurrency          int
	grace                time.Duration
	logLevel             slog.Level
	logJSON              bool
	logUpstream          bool
	// gateway is the address that run has opened for it, or nil.
	gateway net.Addr
}

func addProcessFlags(cmd *cobra.Command) *processFlags {
	p := new(processFlags)
	cmd.Flags().StringVar(&p.admin, "admin", "", "serve /healthz, /readyz and /metrics on this `ADDR`")
	cmd.Flags().
		StringVar(&p.http, "http", "127.0.0.1:8080", "serve the A2A gateway on this `ADDR`; port 0 picks a free one")
	if cmd.Name() == "up" {
		p.console = consoleAddress
	}
	cmd.Flags().StringVar(&p.console, "console", p.console,
		"serve the staff API and console on this `ADDR`; port 0 picks a free one")
	cmd.Flags().
		IntVar(&p.concurrency, "concurrency", runner.DefaultSlots, "work on up to `N` turns at once in each stage")
	cmd.Flags().DurationVar(&p.grace, "grace", 25*time.Second,
		"after SIGTERM, give running work this `DURATION` before handing it back")
	cmd.Flags().
		TextVar(&p.logLevel, "log-level", slog.LevelInfo, "log from this `LEVEL` up: debug, info, warn or error")
	cmd.Flags().BoolVar(&p.logJSON, "log-json", false, "log JSON lines")
	cmd.Flags().BoolVar(&p.logUpstream, "log-upstream-text", false,
		"log the error text of children and models word for word; it may repeat what users wrote")
	cmd.PreRunE = func(*cobra.Command, []string) error {
		if p.concurrency < 1 || p.grace <= 0 {
			return errors.New("--concurrency and --grace must be positive")
		}
		return nil
	}
	return p
}

func (p *processFlags) logger(cmd *cobra.Command) *slog.Logger {
	options := &slog.HandlerOptions{Level: p.logLevel}
	if p.logJSON {
		return slog.New(slog.NewJSONHandler(cmd.ErrOrStderr(), options))
	}
	return slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), options))
}

// run runs services until the command is told to stop, and calls ready once they take work.
func (p *processFlags) run(cmd *cobra.Command, nc *nats.Conn, options app.Options, ready func()) error {
	options.Concurrency, options.Grace = p.concurrency, p.grace
	if slices.Contains(options.Services, "gateway") {
		l, err := listenOrMove(cmd, "http", p.http, options.Log)
		if err != nil {
			return err
		}
		defer l.Close()
		options.HTTP, p.gateway = l, l.Addr()
		fmt.Fprintf(cmd.OutOrStdout(), "GATEWAY_URL=http://%s\n", l.Addr())
	}
	if slices.Contains(options.Services, "hitl") && p.console != "" {
		l, err := listenOrMove(cmd, "console", p.console, options.Log)
		if err != nil {
			return err
		}
		defer l.Close()
		options.Console = l
		printConsole(cmd.OutOrStdout(), l.Addr(), options.ConsoleToken)
	}
	options.Code = codeOf(cmd.Context())
	process, err := app.New(nc, options)
	if err != nil {
		return err
	}
	fault.Verbatim.Store(p.logUpstream)
	name := "sluice"
	if len(options.Services) == 1 {
		name += "-" + options.Services[0]
	}
	stopTracing, err := telemetry.Export(cmd.Context(), name, options.Log)
	if err != nil {
		return err
	}
	defer stopTracing()
	if p.admin != "" {
		l, err := listen("--admin", p.admin)
		if err != nil {
			return err
		}
		server := &http.Server{Handler: admin.Handler(process.Ready), ReadHeaderTimeout: 10 * time.Second}
		go func() {
			if err := server.Serve(l); !errors.Is(err, http.ErrServerClosed) {
				options.Log.Error("the admin endpoints stopped", "error", err)
			}
		}()
		defer server.Close()
		fmt.Fprintf(cmd.OutOrStdout(), "Admin endpoints at http://%s\n", l.Addr())
	}

	// The library gives up only on a server that keeps refusing us, and no wait mends that.
	ctx, stop := context.WithCancel(cmd.Context())
	defer stop()
	nc.SetClosedHandler(func(*nats.Conn) { stop() })
	if nc.IsClosed() {
		stop()
	}
	ended := make(chan error, 1)
	go func() { ended <- process.Run(ctx) }()
	for started, stopping := process.Started(), cmd.Context().Done(); ; {
		select {
		case <-started:
			started = nil
			ready()
		case <-stopping:
			stopping = nil
			options.Log.Info("stopping: finishing the work in hand")
		case err := <-ended:
			if nc.IsClosed() {
				return errors.Join(errors.New("NATS has closed the connection"), nc.LastError())
			}
			return err
		}
	}
}

// listenOrMove lets 'up' start where another program has a flag's usual port.
func listenOrMove(cmd *cobra.Command, flag, address string, log *slog.Logger) (net.Listener, error) {
	l, err := listen("--"+flag, address)
	if err != nil && cmd.Name() == "up" && !cmd.Flags().Changed(flag) {
		log.Warn("the usual address is in use, so a free port is taken", "flag", "--"+flag, "address", address)
		return listen("--"+flag, freeLoopbackPort)
	}
	return l, err
}

// listen opens the address that a flag gave.
func listen(flag, address string) (net.Listener, error) {
	l, err := net.Listen("tcp", address)
	if errors.Is(err, syscall.EADDRINUSE) {
		return nil, fmt.Errorf("%s is in use: stop what listens there, or choose another address with %s", address,
			flag)
	}
	if err != nil {
		return nil, fmt.Errorf("%s takes an address such as 127.0.0.1:8000: %w", flag, err)
	}
	return l, nil
}
