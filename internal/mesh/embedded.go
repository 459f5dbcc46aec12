package mesh

import (
	"fmt"
	"log/slog"
	"net"
	"strconv"
	"time"

	"github.com/nats-io/nats-server/v2/server"
)

// Embedded is a NATS server inside this process.
type Embedded struct {
	server *server.Server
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
	s, err := server.NewServer(&server.Options{Host: host, Port: port, JetStream: true, StoreDir: dir, SyncAlways: fsync, NoSigs: true})
	if err != nil {
		return nil, err
	}
	logger := serverLog{log: log.With("component", "nats"), fatal: make(chan error, 1)}
	s.SetLogger(logger, false, false)
	e := &Embedded{s}
	for s.Start(); ; {
		select {
		case err := <-logger.fatal:
			e.Stop()
			return nil, err
		default:
			if s.ReadyForConnections(50 * time.Millisecond) {
				return e, nil
			}
		}
	}
}

// URL is where clients connect.
func (e *Embedded) URL() string { return e.server.ClientURL() }

// Stop returns once the data is on disk.
func (e *Embedded) Stop() {
	e.server.Shutdown()
	e.server.WaitForShutdown()
}

// serverLog passes on the server's warnings, and keeps the reason why it could not start.
type serverLog struct {
	log   *slog.Logger
	fatal chan error
}

func (serverLog) Noticef(string, ...any) {}
func (serverLog) Debugf(string, ...any)  {}
func (serverLog) Tracef(string, ...any)  {}

func (l serverLog) Warnf(format string, v ...any)  { l.log.Warn(fmt.Sprintf(format, v...)) }
func (l serverLog) Errorf(format string, v ...any) { l.log.Error(fmt.Sprintf(format, v...)) }

func (l serverLog) Fatalf(format string, v ...any) {
	select {
	case l.fatal <- fmt.Errorf(format, v...):
	default:
		l.Errorf(format, v...)
	}
}
