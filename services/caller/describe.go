package caller

import (
	"cmp"
	"context"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/bus"
	"github.com/sluice/sluice/internal/child"
	"github.com/sluice/sluice/internal/project/config"
)

// describeTimeout keeps one silent server from holding up a list of tools until its client gives up.
const describeTimeout = 4 * time.Second

// DescribeTools tells the gateway how tools are offered, until the context ends. The gateway has neither
// their credentials nor their programs.
func (s *Service) DescribeTools(ctx context.Context, projects *config.Projects, ready func()) error {
	stop, err := bus.Answer(s.bus, bus.DescribeTopic, func(req *meshv1.DescribeRequest) proto.Message {
		reply, err := s.describe(ctx, projects, req)
		if err != nil {
			s.bus.Log.Warn("cannot describe a tool", "agent", req.GetAlias(), "error", err)
		}
		return reply
	})
	if err != nil {
		return err
	}
	defer stop()
	ready()
	<-ctx.Done()
	return nil
}

func (s *Service) describe(
	ctx context.Context, projects *config.Projects, req *meshv1.DescribeRequest,
) (*meshv1.DescribeReply, error) {
	ctx, cancel := context.WithTimeout(ctx, describeTimeout)
	defer cancel()
	project, err := projects.Load(ctx, req.GetConfigDigest())
	if err != nil {
		return nil, err
	}
	agent, err := child.Agent(project, req.GetAlias())
	if err != nil || agent.Offer == nil {
		return nil, err
	}
	form, err := s.invoker.Form(ctx, project, agent.Offer)
	if err != nil {
		return nil, err
	}
	return &meshv1.DescribeReply{
		Description: cmp.Or(agent.Offer.Description, form.Description), Schema: form.Schema(agent.Offer),
	}, nil
}
