package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/spf13/cobra"

	"github.com/sluice/sluice/client"
	"github.com/sluice/sluice/internal/app"
	"github.com/sluice/sluice/internal/base/subjects"
	"github.com/sluice/sluice/internal/bus"
)

// lookupTimeout bounds a look at a mesh's streams.
const lookupTimeout = 30 * time.Second

// meshFlags say which NATS and which orchestrator a command works on. The variables are
// those of the nats CLI.
type meshFlags struct {
	url, orchestrator                  string
	creds, nkey, user, password, token string
	cert, key, ca, inboxPrefix         string
	tlsFirst                           bool
}

type envFlag struct {
	value                *string
	name, variable, help string
}

func (m *meshFlags) table() []envFlag {
	return []envFlag{
		{&m.url, "nats", "NATS_URL", "the NATS servers' `URL`s, else " + nats.DefaultURL},
		{&m.orchestrator, "orchestrator", "SLUICE_ORCHESTRATOR", "the orchestrator's `ID`, if there are several"},
		{&m.creds, "creds", "NATS_CREDS", "a NATS credentials `FILE`"},
		{&m.nkey, "nkey", "NATS_NKEY", "a NATS NKey seed `FILE`"},
		{&m.user, "nats-user", "NATS_USER", "a NATS user `NAME`"},
		{&m.password, "password", "NATS_PASSWORD", "that user's `PASSWORD`"},
		{&m.token, "token", "NATS_TOKEN", "a NATS `TOKEN`"},
		{&m.cert, "tlscert", "NATS_CERT", "a TLS client certificate `FILE`"},
		{&m.key, "tlskey", "NATS_KEY", "its private key `FILE`"},
		{&m.ca, "tlsca", "NATS_CA", "a `FILE` of TLS certificate authorities"},
		{&m.inboxPrefix, "inbox-prefix", "NATS_INBOX_PREFIX", "the `PREFIX` of reply subjects"},
	}
}

// addMeshFlags gives the flags to a command and its subcommands. The variables are read
// later, and not as defaults, which the help would print.
func addMeshFlags(cmd *cobra.Command) *meshFlags {
	m := new(meshFlags)
	for _, f := range m.table() {
		cmd.PersistentFlags().StringVar(f.value, f.name, "", fmt.Sprintf("%s ($%s)", f.help, f.variable))
	}
	cmd.PersistentFlags().BoolVar(&m.tlsFirst, "tlsfirst", false, "shake hands over TLS before the server's greeting")
	return m
}

func (m *meshFlags) options() ([]nats.Option, error) {
	for _, f := range m.table() {
		*f.value = cmp.Or(*f.value, os.Getenv(f.variable))
	}
	if m.orchestrator != "" && !subjects.ValidID(m.orchestrator) {
		return nil, fmt.Errorf("the orchestrator id %q must be 1 to 64 letters, digits, _ or -", m.orchestrator)
	}
	if (m.cert == "") != (m.key == "") {
		return nil, errors.New("--tlscert and --tlskey go together")
	}
	if m.password == "" {
		// The nats CLI takes a user with no password for a token.
		m.token, m.user = cmp.Or(m.token, m.user), ""
	}
	m.url = cmp.Or(m.url, nats.DefaultURL)
	options := append(app.ConnectOptions(), nats.Name("sluice"), nats.UserInfo(m.user, m.password), nats.Token(m.token))
	if m.nkey != "" {
		option, err := nats.NkeyOptionFromSeed(m.nkey)
		if err != nil {
			return nil, fmt.Errorf("--nkey: %w", err)
		}
		options = append(options, option)
	}
	for _, o := range []struct {
		set    bool
		option nats.Option
	}{
		{m.creds != "", nats.UserCredentials(m.creds)},
		{m.cert != "", nats.ClientCert(m.cert, m.key)},
		{m.ca != "", nats.RootCAs(m.ca)},
		{m.inboxPrefix != "", nats.CustomInboxPrefix(m.inboxPrefix)},
		{m.tlsFirst, nats.TLSHandshakeFirst()},
	} {
		if o.set {
			options = append(options, o.option)
		}
	}
	return options, nil
}

func (m *meshFlags) connect(more ...nats.Option) (*nats.Conn, error) {
	options, err := m.options()
	if err != nil {
		return nil, err
	}
	// A command that only reports an outcome has no use for the library's own printing.
	options = append(options, nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {}))
	nc, err := nats.Connect(m.url, append(options, more...)...)
	if _, ok := errors.AsType[*url.Error](err); ok {
		return nil, errors.New("the NATS URL is not valid") // The error would quote a password in it.
	}
	if errors.Is(err, nats.ErrNoServers) {
		return nil, fmt.Errorf("no NATS server answers at %s; start one with 'sluice up', or name yours with --nats",
			m.servers())
	}
	if err != nil {
		return nil, fmt.Errorf("cannot connect to NATS at %s: %w", m.servers(), err)
	}
	return nc, nil
}

// servers returns the servers' addresses without any credentials.
func (m *meshFlags) servers() string {
	servers := strings.Split(m.url, ",")
	for i, server := range servers {
		servers[i] = server[strings.LastIndexByte(server, '@')+1:]
	}
	return strings.Join(servers, ",")
}

// choose returns the orchestrator that was named, or else the only one.
func (m *meshFlags) choose(ctx context.Context, nc *nats.Conn) (string, error) {
	if m.orchestrator != "" {
		return m.orchestrator, nil
	}
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	orch, err := app.Only(ctx, nc)
	if errors.Is(err, bus.ErrNoMesh) {
		return "", fmt.Errorf("%w at %s; run 'sluice apply DIR'", err, m.servers())
	}
	return orch, explainJetStream(err)
}

// explainJetStream words the error of a request that no JetStream took.
func explainJetStream(err error) error {
	if errors.Is(err, nats.ErrNoResponders) {
		return fmt.Errorf("%w: is JetStream enabled for this NATS account?", err)
	}
	return err
}

type runFunc = func(cmd *cobra.Command, args []string) error

// withMesh returns a command's body, which runs while connected to the chosen orchestrator.
func (m *meshFlags) withMesh(body func(cmd *cobra.Command, args []string, nc *nats.Conn, orch string) error) runFunc {
	return func(cmd *cobra.Command, args []string) error {
		nc, err := m.connect()
		if err != nil {
			return err
		}
		defer nc.Close()
		orch, err := m.choose(cmd.Context(), nc)
		if err == nil {
			err = body(cmd, args, nc, orch)
		}
		return withDenial(nc, bus.Explain(err))
	}
}

// withDenial adds to an error that a subject was denied, which otherwise shows only as a time-out.
func withDenial(nc *nats.Conn, err error) error {
	denied := nc.LastError()
	if err != nil && errors.Is(denied, nats.ErrPermissionViolation) {
		return fmt.Errorf("%w (%w)", err, denied)
	}
	return err
}

// withBus is withMesh for an operator's command, which reads the mesh's own streams.
func (m *meshFlags) withBus(body func(cmd *cobra.Command, args []string, b *bus.Bus) error) runFunc {
	return m.withMesh(func(cmd *cobra.Command, args []string, nc *nats.Conn, orch string) error {
		b, err := bus.Attach(cmd.Context(), nc, orch, slog.New(slog.DiscardHandler))
		if err != nil {
			return explainJetStream(err)
		}
		return body(cmd, args, b)
	})
}

// clientFlags are those of a command that needs only the public subjects.
type clientFlags struct {
	*meshFlags
	tenant, user string
	json         bool
}

func addClientFlags(cmd *cobra.Command, user, userHelp string) *clientFlags {
	c := &clientFlags{meshFlags: addMeshFlags(cmd)}
	cmd.PersistentFlags().StringVar(&c.tenant, "tenant", subjects.DefaultTenant, "the tenant's `ID`")
	cmd.PersistentFlags().StringVar(&c.user, "user", user, userHelp)
	cmd.PersistentFlags().BoolVar(&c.json, "json", false, "print JSON, one value a line")
	return c
}

func (c *clientFlags) withClient(body func(cmd *cobra.Command, args []string, api *client.Client) error) runFunc {
	return c.withMesh(func(cmd *cobra.Command, args []string, nc *nats.Conn, orch string) error {
		api, err := client.New(nc, orch, client.WithTenant(c.tenant))
		if err != nil {
			return err
		}
		return c.withNextStep(cmd, body(cmd, args, api))
	})
}

// withNextStep adds what to try to an error that a wrong --user or --tenant causes.
func (c *clientFlags) withNextStep(cmd *cobra.Command, err error) error {
	switch {
	case errors.Is(err, client.ErrNotFound):
		return fmt.Errorf("%w; 'sluice task list%s' shows those of the tenant %s", err, placeFlags(cmd), c.tenant)
	case errors.Is(err, client.ErrTaskIDTaken):
		return fmt.Errorf("%w by another user or conversation; to answer that task, name its user with --user", err)
	}
	return err
}
