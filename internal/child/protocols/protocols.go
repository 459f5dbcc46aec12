// Package protocols lists the transports, one for each protocol that a child can speak.
package protocols

import (
	"github.com/sluice/sluice/internal/child"
	"github.com/sluice/sluice/internal/child/a2achild"
	"github.com/sluice/sluice/internal/child/httpchild"
	"github.com/sluice/sluice/internal/child/mcpchild"
	"github.com/sluice/sluice/internal/child/modelchild"
	"github.com/sluice/sluice/internal/project/config"
)

// NewPool returns a pool that reaches children by every protocol. With a nil registry, no id is registered.
func NewPool(registry a2achild.Registry) *child.Pool {
	return child.NewPool(map[config.Protocol]child.Transport{
		config.ProtocolA2A:   a2achild.New(registry),
		config.ProtocolMCP:   mcpchild.New(),
		config.ProtocolHTTP:  httpchild.Transport{},
		config.ProtocolModel: modelchild.Transport{},
	})
}
