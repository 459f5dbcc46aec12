package core

import (
	"context"

	"github.com/sluice/sluice/client"
	"github.com/sluice/sluice/internal/api/auth"
	"github.com/sluice/sluice/internal/base/say"
	"github.com/sluice/sluice/internal/project/config"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

// A Call is one admitted request. All that it does, it does as its user.
type Call struct {
	auth.Identity
	// Project and Table are as they were when the request came.
	Project *config.Project
	Table   config.Gateway
	// Language words what the gateway itself says, and is passed on with each message.
	Language *say.Language
	// TaskID names the task that the call is about, once it is known.
	TaskID string
	// Access is set if an agent makes the request for the user. Project is then that of its task.
	Access *Access

	gateway *Gateway
	mesh    *client.Client
	// body and reply are the memory of the request, and of what is being sent.
	body, reply *hold
	bodyBytes   int
	// writer is nil for a call that has no request.
	writer *pacedWriter
}

// CallFor returns a call without a request, for a door that tells a user of their task by itself.
func (g *Gateway) CallFor(ctx context.Context, tenant, user, task string) (*Call, error) {
	project, _ := g.projects.Current(ctx) // Without it, the language is English.
	c := &Call{
		gateway: g, Identity: auth.Identity{Tenant: tenant, User: user}, TaskID: task, Language: project.LanguageFor(),
	}
	return c, c.connect()
}

// connect gives the call its client of the mesh, and its place in the room.
func (c *Call) connect() (err error) {
	g := c.gateway
	c.body, c.reply = c.newHold(), c.newHold()
	// Large text is downloaded here, like a file, once there is room for it.
	c.mesh, err = client.New(g.bus.JS.Conn(), g.bus.Orchestrator,
		client.WithTenant(c.Tenant), client.WithPollInterval(PollInterval), client.WithInlineLimit(smallBytes))
	return err
}

func (c *Call) owner() owner { return owner{c.Tenant, c.User} }

func (c *Call) newHold() *hold {
	return &hold{room: c.gateway.Room, owner: c.owner(), mostWaiters: c.limit(c.Table.MaxStreams)}
}

// Refuse turns the request away after all. What the door writes from now on is left out.
func (c *Call) Refuse(refusal *Refusal) { c.writer.refused.Store(refusal) }

// Cancel cancels one of the user's tasks.
func (c *Call) Cancel(ctx context.Context, id string) (*sluicev1.Task, error) {
	if err := c.name(id); err != nil {
		return nil, err
	}
	return c.mesh.Cancel(ctx, c.User, id)
}

// List returns a page of the user's tasks.
func (c *Call) List(ctx context.Context, query *sluicev1.ListRequest) (*sluicev1.ListResponse, error) {
	query.User = c.User
	return c.mesh.List(ctx, query)
}
