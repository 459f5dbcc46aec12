// One node of a NATS cluster on loopback, for the three-replica row.
package main

import (
	"os"
	"strconv"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/sluice/sluice/bench/peers/turn"
)

func port(name string) int {
	n, err := strconv.Atoi(os.Getenv(name))
	turn.Check(err)
	return n
}

func main() {
	s, err := server.NewServer(&server.Options{
		ServerName: os.Getenv("PORT"), Host: "127.0.0.1", Port: port("PORT"),
		JetStream: true, StoreDir: os.Getenv("DATA"), SyncAlways: os.Getenv("FSYNC") == "on",
		Cluster: server.ClusterOpts{Name: "peers", Host: "127.0.0.1", Port: port("ROUTE_PORT")},
		Routes:  server.RoutesFromStr("nats://127.0.0.1:" + os.Getenv("SEED_PORT")),
	})
	turn.Check(err)
	s.ConfigureLogger()
	s.Start()
	s.WaitForShutdown()
}
