//go:build !race

package natstest

import "github.com/sluice/sluice/internal/testkit/natstest/node"

var startNode = node.Start
