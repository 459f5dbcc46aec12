// Command relayd is the relay's end in a pod. Its arguments are the control port, and then the ports for the cluster.
package main

import (
	"log"
	"net"
	"os"

	"github.com/sluice/sluice/internal/testkit/relay"
)

func main() {
	if len(os.Args) < 2 {
		log.Fatal("usage: relayd CONTROL-PORT PORT...")
	}
	ports := map[string]net.Listener{}
	for _, port := range os.Args[2:] {
		ports[port] = listen(":" + port)
	}
	// Only a port-forward reaches the pod's loopback, so no other pod can have the relay dial for it.
	log.Fatal(relay.Serve(listen("127.0.0.1:"+os.Args[1]), ports))
}

func listen(address string) net.Listener {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		log.Fatal(err)
	}
	return listener
}
