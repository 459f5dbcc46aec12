package core

import (
	"context"
	"errors"

	"github.com/sluice/sluice/internal/base/fault"
	"github.com/sluice/sluice/internal/bus"
)

// Salt returns the secret that goes into each id which a door derives from what its user has sent. It is empty
// in a project that tokenizes nothing.
func (c *Call) Salt(ctx context.Context) (string, error) {
	if !c.Project.Tokenizes() {
		return "", nil
	}
	salt, err := c.gateway.bus.AskMemory(ctx, bus.SaltVerb, bus.Conversation{Tenant: c.Tenant, User: c.User})
	if _, refused := errors.AsType[*fault.Error](err); refused {
		return "", fault.Of(err).Failure()
	}
	return salt, err
}
