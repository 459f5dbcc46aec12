package memory

import (
	"cmp"
	"context"
	"errors"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/sluice/sluice/internal/base/fault"
	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/project/extension"
	"github.com/sluice/sluice/internal/project/replay"
	"github.com/sluice/sluice/internal/runner"
	"github.com/sluice/sluice/internal/turn/recall"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
	"github.com/sluice/sluice/workflow"
)

// answerTimeout is short because the conversation's next turn waits, and close does not share its slots.
const answerTimeout = 5 * time.Second

// afterAnswer lets a workflow put what it makes of the released answer in the state that close stores.
func (s *Service) afterAnswer(ctx context.Context, w *runner.Work) error {
	env, project := w.Env, w.Project
	record := env.GetProgress().GetWorkflow()
	if !record.GetAfterAnswer() || !accepted(env) {
		return nil
	}
	fn := project.Code.Workflows[record.GetName()]
	if fn == nil {
		return extension.Missing("workflow", record.GetName())
	}
	answer, err := s.told(ctx, env)
	if err != nil {
		return err
	}
	known := s.contracts.Over(ctx, project.Contracts)
	return replay.Conclude(ctx, replay.Host{
		Env: env, Contracts: known, App: project.App, Recall: recall.Work, WorkMemory: project.Memory.Work != nil,
		StateBytes: project.Limits.WorkflowStateBytes(), Timeout: min(project.Limits.WorkflowTimeout, answerTimeout),
		ReadFile: func(ctx context.Context, blob *sluicev1.Blob) ([]byte, error) {
			return s.bus.Blobs.Read(ctx, env.GetTenant(), blob)
		},
	}, extension.Replayable(fn), answer)
}

// hooksEnd reports whether a program's AfterTurn hooks are still to see the turn. A mesh that sheds
// load has no time to tell them of each message that it turns away.
func hooksEnd(w *runner.Work) bool {
	env := w.Env
	shed := env.GetOutcome().GetRefused() &&
		env.GetTask().GetStatus().GetFailure().GetErrorCode() == sluicev1.CodeRateLimited
	return w.Project != nil && w.Project.Code.HooksAfterTurn() && !env.GetEndHooked() && !shed
}

// afterTurn calls the AfterTurn hooks.
func (s *Service) afterTurn(ctx context.Context, w *runner.Work) error {
	env, status, request := w.Env, w.Env.GetTask().GetStatus(), new(sluicev1.Message)
	answer, err := s.told(ctx, env)
	if err == nil && env.GetCause() == meshv1.Envelope_CAUSE_MESSAGE && !env.GetOutcome().GetRefused() {
		said := cmp.Or(env.GetReply(), env.GetRequest())
		request.Metadata = said.GetMetadata()
		request.Parts, err = s.bus.Blobs.Load(ctx, env.GetTenant(), said.GetParts(), false)
	}
	if err != nil {
		return err
	}
	return w.Project.Code.AfterTurn(ctx, w.Project.Limits.WorkflowTimeout, func() workflow.TurnEnd {
		return workflow.TurnEnd{
			Request: workflow.FromProto(request), Answer: workflow.FromProto(answer),
			State: status.GetState(), Failure: proto.CloneOf(status.GetFailure()),
		}
	})
}

// told returns the answer or the question that a turn ended with, as it was released.
func (s *Service) told(ctx context.Context, env *meshv1.Envelope) (*sluicev1.Message, error) {
	parts, err := s.bus.Blobs.Load(ctx, env.GetTenant(), released(env.GetTask()), false)
	if env.GetTask().GetStatus().GetState().Terminal() && env.GetTask().GetArtifact().GetSegmentId() > 1 {
		// The segments of a long answer were stored apart.
		parts = sluicev1.AppendParts(nil, parts...)
	}
	return &sluicev1.Message{Parts: parts}, err
}

// giveUp logs and counts the failure of a job that follows an answer, which the user has by now. It
// returns an error only if the job should be done again by a redelivery.
func giveUp(ctx context.Context, w *runner.Work, job string, err error) error {
	if fault.IsOutage(err) || errors.Is(context.Cause(ctx), runner.ErrShutdown) {
		return fault.Outage(cmp.Or(err, ctx.Err()))
	}
	if err != nil {
		f := fault.Of(err)
		reflectionsFailed.WithLabelValues(job, f.Code).Inc()
		w.Log.Warn("a reflection failed", "job", job, "code", f.Code, "cause", f.Why())
	}
	return nil
}
