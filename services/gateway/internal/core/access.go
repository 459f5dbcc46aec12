package core

import (
	"context"
	"crypto/rand"
	"errors"
	"net/http"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/sluice/sluice/internal/api/auth"
	"github.com/sluice/sluice/internal/base/backoff"
	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/base/subjects"
	"github.com/sluice/sluice/internal/base/tooltoken"
	"github.com/sluice/sluice/internal/bus"
	"github.com/sluice/sluice/internal/project/config"
)

const (
	// askTimeout is a little more than a caller holds a request.
	askTimeout = 2 * time.Second
	// askTries lets a caller find its way back to NATS before its tokens are taken to have ended with it.
	askTries = 6
)

// Access is what an agent's token opens. Only the caller that has called the agent knows that.
type Access struct {
	Tools config.Tools

	bus    *bus.Bus
	topic  string
	digest []byte
}

// admitAgent identifies an agent by its task's token. Its requests do not count against the user's rate, which
// they would use up in the middle of a task. The caller bounds them.
func (g *Gateway) admitAgent(_ http.ResponseWriter, r *http.Request, _ Door, c *Call) *Refusal {
	token := auth.Bearer(r)
	holder := tooltoken.Holder(token)
	if holder == "" {
		return Refuse(http.StatusUnauthorized, "gateway.needs_token")
	}
	access := &Access{bus: g.bus, topic: bus.AccessTopic(holder), digest: tooltoken.Digest(token)}
	opens, err := access.ask(r.Context(), new(meshv1.AccessRequest))
	if errors.Is(err, ErrTokenEnded) {
		return Refuse(http.StatusUnauthorized, "gateway.needs_token")
	}
	var project *config.Project
	if err == nil {
		project, err = g.projects.Load(r.Context(), opens.GetConfigDigest())
	}
	if err != nil {
		g.bus.Log.Warn("an agent's token could not be checked", "error", err)
		return Refuse(http.StatusServiceUnavailable, "gateway.not_ready")
	}
	access.Tools = project.Agents[opens.GetAgent()].Tools
	c.Identity = auth.Identity{Tenant: opens.GetTenant(), User: opens.GetUser()}
	c.Project, c.Language, c.Access = project, project.LanguageFor(opens.GetLanguage()), access
	return nil
}

func (a *Access) ask(ctx context.Context, req *meshv1.AccessRequest) (*meshv1.AccessReply, error) {
	req.TokenDigest = a.digest
	for try, wait := 1, backoff.New(20*time.Millisecond, time.Second); ; try++ {
		bounded, cancel := context.WithTimeout(ctx, askTimeout)
		reply := new(meshv1.AccessReply)
		err := a.bus.Ask(bounded, a.topic, req, reply)
		cancel()
		switch {
		case err == nil && reply.GetUser() != "":
			return reply, nil
		case err == nil, try == askTries && errors.Is(err, bus.ErrNobody):
			return nil, ErrTokenEnded
		case try == askTries, !backoff.Sleep(ctx, wait.Next()):
			return nil, err
		}
	}
}

// CallTool has the task's caller take a call that the agent asks for.
func (c *Call) CallTool(ctx context.Context, alias string, arguments []byte) (*meshv1.ToolAnswer, error) {
	if len(arguments) > subjects.ChunkBytes {
		return nil, Invalid("tool.too_large", "limit", subjects.ChunkBytes)
	}
	req := &meshv1.AccessRequest{Job: rand.Text(), Alias: alias, Arguments: arguments}
	var encoded []byte
	for last := false; !last; {
		req.Offset = int64(len(encoded))
		reply, err := c.Access.ask(ctx, req)
		if err == nil {
			err = c.reserve(ctx, copies*(len(encoded)+len(reply.GetPiece())))
		}
		if err != nil {
			return nil, err
		}
		encoded, last = append(encoded, reply.GetPiece()...), reply.GetLast()
	}
	answer := new(meshv1.ToolAnswer)
	return answer, proto.Unmarshal(encoded, answer)
}
