// Command noded reads a node's settings from its input, writes the node's ports, and runs it until the input ends.
// The input is a pipe from a test, so the server ends however that process does.
package main

import (
	"encoding/json"
	"io"
	"log"
	"os"

	"github.com/sluice/sluice/internal/testkit/natstest/node"
)

func main() {
	var settings node.Settings
	if err := json.NewDecoder(os.Stdin).Decode(&settings); err != nil {
		log.Fatal(err)
	}
	ports, stop, err := node.Start(settings)
	if err != nil {
		log.Fatal(err)
	}
	defer stop()
	if json.NewEncoder(os.Stdout).Encode(ports) == nil {
		_, _ = io.Copy(io.Discard, os.Stdin) // An error ends the input too.
	}
}
