package router

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/sluice/sluice/internal/base/fault"
	"github.com/sluice/sluice/internal/base/fence"
	"github.com/sluice/sluice/internal/child/offered"
	"github.com/sluice/sluice/internal/model"
	"github.com/sluice/sluice/internal/project/config"
	"github.com/sluice/sluice/internal/project/contracts"
	"github.com/sluice/sluice/internal/runner"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

// describeTimeout keeps one silent child from holding up a step that may not need it.
const describeTimeout = 10 * time.Second

// consult takes one controller step.
func (s *Service) consult(ctx context.Context, t *turnState, w *runner.Work) (move, error) {
	client, err := model.New(t.program().Model)
	if err != nil {
		return move{}, err
	}
	own, err := t.builtIn()
	if err != nil {
		return move{}, err
	}
	tools, down := s.describe(ctx, t, w.Log)
	tools = append(tools, own...)
	if t.program().Style == config.StyleTools {
		return t.converse(ctx, w, client, t.toolbox(tools, down))
	}
	return t.askForJSON(ctx, client, t.offer(tools, down))
}

// askForJSON takes a step of the json style.
func (t *turnState) askForJSON(ctx context.Context, client *model.Client, o offer) (move, error) {
	var refusals string
	request := t.trimmed(func(v view) model.Request {
		return model.Request{System: t.instructions(o), User: t.userPrompt(o, v) + refusals, Schema: o.schema()}
	})
	for retries := 0; ; retries++ {
		reply, err := client.Fit(ctx, request, nil)
		if err != nil {
			return move{}, err
		}
		d, err := t.decide(o, reply.Text)
		if err == nil {
			if err := t.runBuiltIn(ctx, d); err != nil {
				return move{}, err
			}
			return t.carryOut(d), nil
		}
		if retries == t.program().StructuredOutputRetries {
			return move{}, invalidAnswer(err)
		}
		refusals += "# Your last answer was refused. Answer again\n" + explain(err)
	}
}

func invalidAnswer(cause error) error {
	return &fault.Error{
		Code: sluicev1.CodeInternalError, Detail: "The controller's model did not give a valid answer.", Cause: cause,
	}
}

// explain tells a model why its answer was refused.
func explain(err error) string {
	text := err.Error() + "\n"
	if violation, ok := errors.AsType[*contracts.ViolationError](err); ok {
		text += fence.Data("details", violation.Detail)
	}
	return text
}

// describe returns the tools that can be offered, and the names of those that cannot.
func (s *Service) describe(ctx context.Context, t *turnState, log *slog.Logger) (tools []offeredTool, down []string) {
	// The tools style needs them even then, to explain the calls that have been made.
	if t.room() == 0 && !t.hasSteps() {
		return nil, nil
	}
	ctx, cancel := context.WithTimeout(ctx, describeTimeout)
	defer cancel()
	all := make([]offeredTool, len(t.program().Tools))
	var wg sync.WaitGroup
	for i, tool := range t.program().Tools {
		all[i].Tool = tool
		wg.Go(func() {
			form, err := offered.Describe(ctx, s.children, t.project, t.contracts, tool)
			all[i].description, all[i].arguments = form.Description, form.Arguments
			if err != nil {
				log.Warn("cannot describe a tool", "agent", tool.Agent.Alias, "error", err)
			}
		})
	}
	wg.Wait()
	for _, tool := range all {
		if tool.Input == config.InputArguments && tool.arguments == nil {
			down = append(down, tool.Agent.Alias)
		} else {
			tools = append(tools, tool)
		}
	}
	return tools, down
}
