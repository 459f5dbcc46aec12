package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/rogpeppe/go-internal/lockedfile"
	"github.com/spf13/cobra"

	"github.com/sluice/sluice/internal/app"
	"github.com/sluice/sluice/internal/app/demoagents"
	"github.com/sluice/sluice/internal/base/keyring"
	"github.com/sluice/sluice/internal/bus"
	"github.com/sluice/sluice/internal/project/config"
)

// dataFolder is where a project's data is kept, unless --data says otherwise.
const dataFolder = ".sluice"

type upCommand struct {
	*processFlags
	dir, data, natsListen string
	without               []string
	fsync                 bool

	cmd    *cobra.Command
	log    *slog.Logger
	server *app.Embedded
	nc     *nats.Conn
	// demos has the address of each agent that up serves itself, by its registry id.
	demos map[string]string
	// current is the project that was last applied, and refusal why the folder is not it.
	current *config.Project
	refusal string
}

func newUpCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "up [DIR]",
		Short: "Run a project in one process, on an embedded NATS server",
		Long: "Run every service in one process on an embedded NATS server. The folder is applied at the\n" +
			"start and again whenever it changes. Tasks and conversations are kept across restarts.",
		Example: "  sluice up demo",
	}
	u := &upCommand{processFlags: addProcessFlags(cmd), cmd: cmd}
	cmd.Flags().StringVar(&u.data, "data", "", "keep the data in this `DIR` (default "+dataFolder+" in the project)")
	cmd.Flags().
		StringVar(&u.natsListen, "nats-listen", "127.0.0.1:4222", "serve NATS on this `ADDR`; port 0 picks a free one")
	cmd.Flags().BoolVar(&u.fsync, "fsync", true,
		"have NATS write to the disk before it acknowledges; with --fsync=false a power cut can lose tasks or repeat "+
			"a side effect")
	cmd.Flags().StringSliceVar(&u.without, "without", nil, "leave out a `SERVICE`, to run it with 'sluice serve'")
	cmd.Args = cobra.MatchAll(cobra.MaximumNArgs(1), func(*cobra.Command, []string) error {
		return checkServices(u.without)
	})
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		u.dir, u.log = folderArg(args), u.logger(cmd)
		return u.run()
	}
	return cmd
}

func (u *upCommand) run() error {
	project, err := loadToApply(u.cmd, u.dir)
	if err != nil {
		return err
	}
	data, release, err := u.claimData(project)
	if err != nil {
		return err
	}
	defer release()
	u.tuneRuntime()
	server, err := u.embed(data)
	if err != nil {
		return err
	}
	defer server.Stop()
	u.server = server
	if u.nc, err = nats.Connect(server.URL(), nats.Name("sluice up"), nats.InProcessServer(server),
		nats.MaxReconnects(-1), nats.ReconnectWait(250*time.Millisecond), nats.Timeout(time.Minute)); err != nil {
		return err
	}
	defer u.nc.Close()

	// The demo agents outlast the signal, for the calls that are still being finished.
	var helpers sync.WaitGroup
	defer helpers.Wait()
	ctx, stop := context.WithCancel(context.WithoutCancel(u.cmd.Context()))
	defer stop()
	l, err := net.Listen("tcp", freeLoopbackPort)
	if err != nil {
		return err
	}
	u.demos = demoagents.URLs(l)
	helpers.Go(func() {
		if err := demoagents.Serve(ctx, l); err != nil {
			u.log.Error("the demo agents stopped", "error", err)
		}
	})
	if err := u.apply(ctx, project); err != nil {
		return err
	}

	// A restart would empty a store that is in the server's memory.
	if project.Orchestrator.StateBackend != "in_memory" {
		helpers.Go(func() { server.Mend(ctx) })
	}
	services := slices.DeleteFunc(slices.Clone(app.Services), func(s string) bool {
		return slices.Contains(u.without, s)
	})
	options := app.Options{
		Orchestrator: project.Orchestrator.ID, Services: services, Log: u.log, ServerError: server.Err,
	}
	if options.Keys, err = localKeys(data); err != nil {
		return err
	}
	if len(u.without) > 0 && project.Tokenizes() && os.Getenv(keyring.Variable) == "" {
		u.cmd.PrintErrf("Give 'sluice serve' the key: export %s=$(cat %s)\n", keyring.Variable,
			shellWord(filepath.Join(data, vaultKeyFile)))
	}
	if project.Auth == nil {
		if options.ConsoleToken, err = localToken(data); err != nil {
			return err
		}
	}
	return u.processFlags.run(u.cmd, u.nc, options, func() {
		if project.Gateway.ChatPage {
			u.printChatLink()
		}
		fmt.Fprintf(u.cmd.OutOrStdout(), "Orchestrator %s is ready with configuration %.12s\nNATS_URL=%s\n",
			project.Orchestrator.ID, project.Digest, server.URL())
		helpers.Go(func() {
			if err := watchFolder(ctx, u.dir, func() { u.reload(ctx) }); err != nil {
				u.log.Warn("changes to the project are not applied until a restart", "error", err)
			}
		})
	})
}

// tuneRuntime fits Go's defaults to a process that has NATS inside it.
func (u *upCommand) tuneRuntime() {
	if os.Getenv("GOGC") == "" {
		// Half of the heap is NATS's file buffers. They cost the collector nothing, but would count twice.
		debug.SetGCPercent(50)
	}
	if os.Getenv("GOMAXPROCS") == "" && u.fsync {
		// Without a spare processor, a stream's writer would queue behind all other work after each flush.
		const streamsThatFlush = 5
		runtime.GOMAXPROCS(runtime.GOMAXPROCS(0) + streamsThatFlush)
	}
}

func (u *upCommand) printChatLink() {
	if u.gateway != nil {
		fmt.Fprintf(u.cmd.OutOrStdout(), "Chat at http://%s/chat\n", u.gateway)
	}
}

// claimData returns the data folder, locked, since two servers in one would ruin it.
func (u *upCommand) claimData(project *config.Project) (dir string, release func(), err error) {
	if project.Orchestrator.StateBackend == "in_memory" {
		if u.data != "" {
			u.cmd.PrintErrln(`warning: state_backend = "in_memory" keeps no data, so nothing is written to --data`)
		}
		dir, err = os.MkdirTemp("", "sluice-")
		return dir, func() { os.RemoveAll(dir) }, err
	}
	if dir = u.data; dir == "" {
		dir = filepath.Join(u.dir, dataFolder)
	}
	if err = os.MkdirAll(dir, 0o700); err == nil && u.data == "" {
		err = os.WriteFile(filepath.Join(dir, ".gitignore"), []byte("*\n"), 0o600)
	}
	if err != nil {
		return "", nil, fmt.Errorf("cannot keep data there; choose a folder with --data: %w", err)
	}
	release, err = lockData(dir)
	return dir, release, err
}

func lockData(dir string) (release func(), err error) {
	type lock struct {
		release func()
		err     error
	}
	locked, mutex := make(chan lock, 1), lockedfile.MutexAt(filepath.Join(dir, "lock"))
	go func() {
		release, err := mutex.Lock()
		locked <- lock{release, err}
	}()
	select {
	case l := <-locked:
		return l.release, l.err
	case <-time.After(3 * time.Second):
		return nil, fmt.Errorf("another 'sluice up' is using %s: stop it, or choose another folder with --data", dir)
	}
}

func (u *upCommand) embed(data string) (*app.Embedded, error) {
	// The server reports a port in use only as text, and only after it has read its data.
	probe, err := listen("--nats-listen", u.natsListen)
	if err != nil {
		return nil, err
	}
	if addr, ok := probe.Addr().(*net.TCPAddr); ok && !addr.IP.IsLoopback() {
		u.log.Warn("the embedded NATS server asks for no credentials, and is reachable from other machines", "address",
			u.natsListen)
	}
	probe.Close()
	return app.Embed(data, u.natsListen, u.fsync, u.log)
}

func (u *upCommand) apply(ctx context.Context, project *config.Project) error {
	ctx, cancel := context.WithTimeout(ctx, applyTimeout)
	defer cancel()
	if _, err := app.Apply(ctx, u.nc, project, app.ApplyOptions{Actor: operator()}); err != nil {
		return cmp.Or(u.server.Err(), err)
	}
	u.current = project
	for _, v := range project.Variables {
		if os.Getenv(v.Name) == "" {
			listWarnings(u.cmd, config.Problems{
				{Position: v.Position, Message: v.Name + " is not set, so what needs it will fail"},
			})
		}
	}
	for _, agent := range project.Agents {
		target, _ := agent.Resolve()
		if u.demos[target.RegistryID] == "" {
			continue
		}
		b, err := bus.Attach(ctx, u.nc, project.Orchestrator.ID, u.log)
		if err != nil {
			return err
		}
		if err := b.Registry.Register(ctx, target.RegistryID, u.demos[target.RegistryID]); err != nil {
			return err
		}
	}
	return nil
}

// reload applies the folder if it has changed. A bad edit leaves the mesh as it is.
func (u *upCommand) reload(ctx context.Context) {
	hadChat := u.current.Gateway.ChatPage
	project, err := loadProject(u.cmd, u.dir)
	switch was := u.current.Orchestrator; {
	case err != nil:
	case project.Digest == u.current.Digest && u.refusal == "":
		return
	case project.Orchestrator.ID != was.ID, project.Orchestrator.StateBackend != was.StateBackend:
		err = errors.New("a new id or state_backend needs a restart")
	default:
		err = u.apply(ctx, project)
	}
	if err == nil {
		u.refusal = ""
		listWarnings(u.cmd, project.Warnings)
		fmt.Fprintf(u.cmd.OutOrStdout(), "Applied configuration %.12s\n", project.Digest)
		if project.Gateway.ChatPage && !hadChat {
			u.printChatLink()
		}
	} else if ctx.Err() == nil && err.Error() != u.refusal {
		u.refusal = err.Error()
		u.cmd.PrintErrf("%s\nNot applied; configuration %.12s is still in force\n", printableText(u.refusal),
			u.current.Digest)
	}
}
