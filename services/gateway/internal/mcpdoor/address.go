package mcpdoor

import (
	"cmp"
	"context"
	"net"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/bus"
)

// Announce tells callers where agents reach the door, until stop is called. The URL may be empty.
func (d *Door) Announce(listening net.Addr, advertised string) (stop func(), _ error) {
	return bus.Answer(d.bus, bus.AddressTopic, func(*meshv1.AddressRequest) proto.Message {
		ctx, cancel := context.WithTimeout(context.Background(), time.Second)
		defer cancel()
		_, table, err := d.gateway.Settings(ctx)
		if err != nil {
			return new(meshv1.AddressReply)
		}
		base := cmp.Or(table.PublicURL, advertised, "http://"+d.reachable(listening))
		return &meshv1.AddressReply{Url: cmp.Or(table.MCP.URL, strings.TrimSuffix(base, "/")+path)}
	})
}

// reachable returns a listener's address. For one on all interfaces, it takes that by which NATS is reached.
func (d *Door) reachable(listening net.Addr) string {
	host, port, _ := net.SplitHostPort(listening.String())
	if net.ParseIP(host).IsUnspecified() {
		host, _, _ = net.SplitHostPort(d.bus.JS.Conn().LocalAddr())
	}
	return net.JoinHostPort(cmp.Or(host, "127.0.0.1"), port)
}
