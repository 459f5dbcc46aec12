package cli

import (
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/spf13/cobra"

	"github.com/sluice/sluice/internal/app"
	"github.com/sluice/sluice/internal/base/keyring"
	"github.com/sluice/sluice/internal/project/document"
)

func newServeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "serve SERVICE...",
		Short: "Run one replica of a service on an outside NATS",
		Long: "Run one replica of a service, or of several in one process. It waits for NATS, for a project\n" +
			"to be applied and for the store. The services are " + strings.Join(app.Services, ", ") + ".",
		Example:   "  sluice serve caller --nats nats://127.0.0.1:4222 --admin 127.0.0.1:9090",
		ValidArgs: app.Services,
		Args: cobra.MatchAll(cobra.MinimumNArgs(1), func(_ *cobra.Command, args []string) error {
			return checkServices(args)
		}),
	}
	m, process := addMeshFlags(cmd), addProcessFlags(cmd)
	cmd.Flags().StringVar(&process.advertise, "advertise", "", "tell agents that they reach the gateway at this `URL`")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		log := process.logger(cmd)
		err := serve(cmd, m, process, log, slices.Compact(slices.Sorted(slices.Values(args))))
		if err != nil && process.logJSON {
			log.Error("stopped", "error", err)
			return errReported
		}
		return err
	}
	return cmd
}

func serve(cmd *cobra.Command, m *meshFlags, process *processFlags, log *slog.Logger, services []string) error {
	if u, err := url.Parse(process.advertise); process.advertise != "" && (err != nil || u.Host == "") {
		return errors.New("--advertise must be a URL, such as http://gateway:8080")
	}
	keys, err := keyring.Parse(os.Getenv(keyring.Variable))
	if err != nil {
		return err
	}
	// The first attempt on NATS lasts as long as DNS is silent. Probes and signals do not wait for it.
	closeAdmin, err := process.openAdmin(cmd, log)
	if err != nil {
		return err
	}
	defer closeAdmin()
	names := strings.Join(services, " ")
	log.Info("connecting to NATS", "services", names)
	var nc *nats.Conn
	attempted := make(chan error, 1)
	go func() {
		var err error
		nc, err = m.connectPatiently("sluice "+names, log)
		attempted <- err
	}()
	select {
	case <-cmd.Context().Done():
		return nil
	case err = <-attempted:
	}
	if err != nil {
		return err
	}
	defer nc.Close()
	options := app.Options{
		Orchestrator: m.orchestrator, Services: services, Keys: keys, Log: log, Advertise: process.advertise,
	}
	return process.run(cmd, nc, options, func() { log.Info("ready", "services", names) })
}

// connectPatiently returns after one attempt, with a connection that goes on trying if that failed.
func (m *meshFlags) connectPatiently(name string, log *slog.Logger) (*nats.Conn, error) {
	var said time.Time
	return m.connect(
		nats.Name(name),
		nats.RetryOnFailedConnect(true), nats.MaxReconnects(-1), nats.ReconnectWait(250*time.Millisecond),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) {
			log.Warn("NATS reports an error", "error", err)
		}),
		nats.ReconnectErrHandler(func(_ *nats.Conn, err error) {
			if time.Since(said) > 15*time.Second {
				said = time.Now()
				log.Warn("waiting for NATS", "servers", m.servers(), "reason", err)
			}
		}),
	)
}

func checkServices(names []string) error {
	for _, name := range names {
		if !slices.Contains(app.Services, name) {
			return fmt.Errorf("%q is not one of the services (%s)%s", name, strings.Join(app.Services, ", "),
				document.Suggest(name, app.Services))
		}
	}
	return nil
}
