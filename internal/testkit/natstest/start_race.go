//go:build race

package natstest

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"sync"

	"github.com/sluice/sluice/internal/testkit/natstest/node"
)

// Tests may change their folder and their environment, and the go command needs both.
var (
	folder, _   = os.Getwd()
	environment = os.Environ()
)

// program returns the path of noded in Go's build cache.
var program = sync.OnceValues(func() (string, error) {
	cmd := exec.Command("go", "tool", "-n", "noded")
	cmd.Dir, cmd.Env, cmd.Stderr = folder, environment, os.Stderr
	path, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("building noded: %w", err)
	}
	return strings.TrimSpace(string(path)), nil
})

// startNode runs the server in a process of its own, built without the race detector, which would
// otherwise spend more time on the server than on Sluice.
func startNode(settings node.Settings) (ports node.Ports, stop func(), err error) {
	path, err := program()
	if err != nil {
		return ports, nil, err
	}
	cmd := exec.Command(path)
	cmd.Stderr = os.Stderr
	input, err := cmd.StdinPipe()
	if err != nil {
		return ports, nil, err
	}
	output, err := cmd.StdoutPipe()
	if err != nil {
		return ports, nil, err
	}
	if err := cmd.Start(); err != nil {
		return ports, nil, err
	}
	stop = sync.OnceFunc(func() {
		_ = input.Close()
		_ = cmd.Wait() // A server that failed has said why.
	})
	if err := errors.Join(json.NewEncoder(input).Encode(settings), json.NewDecoder(output).Decode(&ports)); err != nil {
		stop()
		return ports, nil, fmt.Errorf("starting a NATS server: %w", err)
	}
	return ports, stop, nil
}
