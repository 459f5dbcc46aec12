package app

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats-server/v2/server"
)

const (
	// unlimitedStore leaves the disk as the only limit. The server's default is a share of what
	// is free at its start, so it would never use room that is made later.
	unlimitedStore = 1 << 50
	// neededRoom is how much of the disk has to be free for a restart to be worth it.
	neededRoom = 16 << 20
	mendEvery  = time.Second
)

// Embedded is a NATS server inside this process.
type Embedded struct {
	options *server.Options
	log     *slog.Logger
	url     string
	server  *server.Server
	// ready is the last server to have loaded its streams. Before that, it would say that they do not exist.
	ready atomic.Pointer[server.Server]
	// failure is the first write error since the server's start.
	failure atomic.Pointer[error]
}

// Embed starts a server with its JetStream data in dir. Port 0 in listen picks a free one.
// With fsync, an acknowledged write is on the disk; otherwise the operating system has it.
func Embed(dir, listen string, fsync bool, log *slog.Logger) (*Embedded, error) {
	host, portText, err := net.SplitHostPort(listen)
	if err != nil {
		return nil, err
	}
	port, err := strconv.Atoi(portText)
	if err != nil {
		return nil, fmt.Errorf("address %s: the port is not a number", listen)
	}
	if port == 0 {
		port = server.RANDOM_PORT
	}
	e := &Embedded{log: log.With("component", "nats"), options: &server.Options{
		Host: host, Port: port, NoSigs: true,
		JetStream: true, StoreDir: dir, SyncAlways: fsync, JetStreamMaxStore: unlimitedStore,
	}}
	if err := e.start(); err != nil {
		return nil, err
	}
	e.url = e.server.ClientURL()
	e.options.Port = e.server.Addr().(*net.TCPAddr).Port
	return e, nil
}

func (e *Embedded) start() error {
	s, err := server.NewServer(e.options.Clone())
	if err != nil {
		return err
	}
	logger := serverLog{log: e.log, fatal: make(chan error, 1), failure: &e.failure}
	s.SetLogger(logger, false, false)
	e.server = s
	e.failure.Store(nil)
	s.Start()
	for {
		select {
		case err := <-logger.fatal:
			e.Stop()
			return err
		default:
			if s.ReadyForConnections(50 * time.Millisecond) {
				e.ready.Store(s)
				return nil
			}
		}
	}
}

// URL is where clients connect.
func (e *Embedded) URL() string { return e.url }

// InProcessConn connects without a socket, and so spares two system calls for each write.
func (e *Embedded) InProcessConn() (net.Conn, error) { return e.ready.Load().InProcessConn() }

// Err returns the write error for which the server has closed a stream, or nil.
func (e *Embedded) Err() error {
	failure := e.failure.Load()
	if failure == nil {
		return nil
	}
	return fmt.Errorf("NATS cannot write to its disk: %w", *failure)
}

// Mend restarts the server after a write error, once the disk has room: nothing else opens
// the stream again. It returns when the context ends, which has to be before Stop is called.
func (e *Embedded) Mend(ctx context.Context) {
	for {
		select {
		case <-time.After(mendEvery):
		case <-ctx.Done():
			return
		}
		if e.Err() == nil || !hasRoom(e.options.StoreDir) {
			continue
		}
		e.log.Info("restarting NATS, since its disk takes writes again")
		e.Stop()
		if err := e.start(); err != nil {
			e.log.Error("NATS did not start; trying again", "error", err)
			e.failure.Store(&err)
		}
	}
}

// hasRoom finds out by writing, which also meets a quota or a disk that is read-only.
func hasRoom(dir string) bool {
	path := filepath.Join(dir, "room")
	defer os.Remove(path)
	return os.WriteFile(path, make([]byte, neededRoom), 0o600) == nil
}

// Stop returns once the data is on disk.
func (e *Embedded) Stop() {
	e.server.Shutdown()
	e.server.WaitForShutdown()
}

// serverLog passes on the server's warnings, and keeps the reason why it could not start or write.
type serverLog struct {
	log     *slog.Logger
	fatal   chan error
	failure *atomic.Pointer[error]
}

func (serverLog) Noticef(string, ...any) {}
func (serverLog) Debugf(string, ...any)  {}
func (serverLog) Tracef(string, ...any)  {}

func (l serverLog) Warnf(format string, v ...any) { l.log.Warn(fmt.Sprintf(format, v...)) }

func (l serverLog) Errorf(format string, v ...any) {
	line := fmt.Sprintf(format, v...)
	l.log.Error(line)
	// A stream writes "critical", and its store "Critical".
	_, cause, closed := strings.Cut(line, "ritical write error: ")
	if closed {
		l.failure.CompareAndSwap(nil, new(errors.New(cause)))
	}
}

func (l serverLog) Fatalf(format string, v ...any) {
	select {
	case l.fatal <- fmt.Errorf(format, v...):
	default:
		l.Errorf(format, v...)
	}
}
