package natstest

import (
	"encoding/json"
	"errors"
	"testing"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"

	"github.com/sluice/sluice/internal/testkit/natstest/node"
)

// ConnectLimited returns a connection that may use only these subjects, and answer
// requests. Anything that the server refuses it fails the test.
func (c *Cluster) ConnectLimited(t testing.TB, inboxPrefix string, publish, subscribe []string) *nats.Conn {
	t.Helper()
	limits, err := json.Marshal(server.Permissions{
		Publish: &server.SubjectPermission{Allow: publish}, Subscribe: &server.SubjectPermission{Allow: subscribe},
		Response: &server.ResponsePermission{
			MaxMsgs: server.DEFAULT_ALLOW_RESPONSE_MAX_MSGS, Expires: server.DEFAULT_ALLOW_RESPONSE_EXPIRATION,
		},
	})
	if err != nil {
		t.Fatal(err)
	}
	refusals := make(chan error, 8)
	t.Cleanup(func() {
		for len(refusals) > 0 {
			t.Errorf("%s: %v; see internal/app/access/access.go", inboxPrefix, <-refusals)
		}
	})
	return c.Connect(t, nats.UserInfo(node.LimitedUser, string(limits)), nats.CustomInboxPrefix(inboxPrefix),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) {
			if errors.Is(err, nats.ErrPermissionViolation) && len(refusals) < cap(refusals) {
				refusals <- err
			}
		}))
}
