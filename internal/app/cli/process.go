package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"slices"
	"sync/atomic"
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
	advertise            string
	concurrency          int
	grace                time.Duration
	logLevel             slog.Level
	logJSON              bool
	logUpstream          bool
	// gateway is the address that run has opened for it, or nil.
	gateway net.Addr
	// running is nil until run has a process, and adminOpen says that openAdmin has done its work.
	running   atomic.Pointer[app.Process]
	adminOpen bool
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

// logger also becomes the default, so that what libraries log has the same form and level.
func (p *processFlags) logger(cmd *cobra.Command) *slog.Logger {
	options := &slog.HandlerOptions{Level: p.logLevel}
	log := slog.New(slog.NewTextHandler(cmd.ErrOrStderr(), options))
	if p.logJSON {
		log = slog.New(slog.NewJSONHandler(cmd.ErrOrStderr(), options))
	}
	slog.SetDefault(log)
	return log
}

// addresses is where to say what listens where. A container's log has both streams, so
// 'serve --log-json' logs them.
func (p *processFlags) addresses(cmd *cobra.Command, log *slog.Logger) io.Writer {
	if p.logJSON && cmd.Name() == "serve" {
		return slog.NewLogLogger(log.Handler(), slog.LevelInfo).Writer()
	}
	return cmd.OutOrStdout()
}

// openAdmin serves --admin, unless it does already.
func (p *processFlags) openAdmin(cmd *cobra.Command, log *slog.Logger) (stop func(), _ error) {
	if p.admin == "" || p.adminOpen {
		return func() {}, nil
	}
	l, err := listen("--admin", p.admin)
	if err != nil {
		return nil, err
	}
	p.adminOpen = true
	ready := func(ctx context.Context) error {
		if process := p.running.Load(); process != nil {
			return process.Ready(ctx)
		}
		return errors.New("connecting to NATS")
	}
	server := &http.Server{Handler: admin.Handler(ready), ReadHeaderTimeout: 10 * time.Second}
	go func() {
		if err := server.Serve(l); !errors.Is(err, http.ErrServerClosed) {
			log.Error("the admin endpoints stopped", "error", err)
		}
	}()
	fmt.Fprintf(p.addresses(cmd, log), "Admin endpoints at http://%s\n", l.Addr())
	return func() { _ = server.Close() }, nil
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
		fmt.Fprintf(p.addresses(cmd, options.Log), "GATEWAY_URL=http://%s\n", l.Addr())
	}
	if slices.Contains(options.Services, "hitl") && p.console != "" {
		l, err := listenOrMove(cmd, "console", p.console, options.Log)
		if err != nil {
			return err
		}
		defer l.Close()
		options.Console = l
		printConsole(p.addresses(cmd, options.Log), l.Addr(), options.ConsoleToken)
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
	p.running.Store(process)
	closeAdmin, err := p.openAdmin(cmd, options.Log)
	if err != nil {
		return err
	}
	defer closeAdmin()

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
