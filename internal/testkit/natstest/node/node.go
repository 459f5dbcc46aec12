// Package node starts one NATS server for a test, in the process that calls it.
package node

import (
	"encoding/json"
	"errors"
	"net"
	"time"

	"github.com/nats-io/nats-server/v2/server"
)

// LimitedUser brings its permissions as its password, so that meshes can come and go on a running server.
const LimitedUser = "limited"

// Ports are on loopback. A server picks each one that is server.RANDOM_PORT.
type Ports struct{ Client, Monitor, Cluster int }

// Settings describe a server. With a route, it is one of a cluster.
type Settings struct {
	Name, Dir, Route string
	Ports            Ports
	Flush            bool
}

// Start returns once the server takes connections. Stop returns once it has shut down.
func Start(settings Settings) (_ Ports, stop func(), _ error) {
	o := &server.Options{
		ServerName: settings.Name, Host: "127.0.0.1", Port: settings.Ports.Client,
		HTTPHost: "127.0.0.1", HTTPPort: server.RANDOM_PORT,
		JetStream: true, StoreDir: settings.Dir, NoLog: true, NoSigs: true, SyncAlways: settings.Flush,
		CustomClientAuthentication: ownLimits{}, MaxControlLine: 64 << 10,
		// Streams reserve their limits, and many test meshes share a server.
		JetStreamMaxStore: 1 << 42, JetStreamMaxMemory: 1 << 40,
	}
	if settings.Route != "" {
		o.Cluster = server.ClusterOpts{Name: "test", Host: "127.0.0.1", Port: settings.Ports.Cluster}
		o.Routes = server.RoutesFromStr(settings.Route)
	}
	s, err := server.NewServer(o)
	if err != nil {
		return Ports{}, nil, err
	}
	s.Start()
	stop = func() {
		s.Shutdown()
		s.WaitForShutdown()
	}
	if !s.ReadyForConnections(time.Minute) {
		stop()
		return Ports{}, nil, errors.New("the NATS server did not start")
	}
	ports := Ports{Client: s.Addr().(*net.TCPAddr).Port, Monitor: s.MonitorAddr().Port}
	if addr := s.ClusterAddr(); addr != nil {
		ports.Cluster = addr.Port
	}
	return ports, stop, nil
}

// ownLimits admits everybody.
type ownLimits struct{}

func (ownLimits) Check(c server.ClientAuthentication) bool {
	user := new(server.User)
	login := c.GetOpts()
	if login.Username == LimitedUser && json.Unmarshal([]byte(login.Password), &user.Permissions) != nil {
		return false
	}
	c.RegisterUser(user)
	return true
}
