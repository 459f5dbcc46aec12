package caller

import (
	"cmp"
	"context"
	"errors"
	"runtime/debug"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sluice/sluice/internal/base/fault"
	"github.com/sluice/sluice/internal/base/fence"
	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/child"
	"github.com/sluice/sluice/internal/model"
	"github.com/sluice/sluice/internal/runner"
	"github.com/sluice/sluice/internal/runner/invoke"
	"github.com/sluice/sluice/internal/turn/approval"
	"github.com/sluice/sluice/internal/turn/pause"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

// review asks each policy's reviewer about the calls that hitl wants advice on, and notes the answers.
// It is hitl that acts on them.
func (s *Service) review(ctx context.Context, w *runner.Work) error {
	var wanting, asks []*meshv1.Call
	for _, call := range w.Env.GetCalls() {
		if pause.Waits(call) && call.GetApproval().GetAdvice() == meshv1.Approval_ADVICE_WANTED {
			wanting = append(wanting, call)
			asks = append(asks, &meshv1.Call{Alias: w.Project.Agents[call.GetAlias()].Approval.Reviewer})
		}
	}
	if len(wanting) == 0 {
		return nil
	}
	grant, err := w.Share(usesOf(w.Project, asks), true)
	if err != nil {
		return err
	}
	defer grant.Release()
	groups := map[string]*errgroup.Group{}
	for alias, slots := range grant.Calls {
		groups[alias] = new(errgroup.Group)
		groups[alias].SetLimit(slots)
	}
	replies := make([]invoke.Reply, len(wanting))
	for i, call := range wanting {
		groups[asks[i].GetAlias()].Go(func() (err error) {
			replies[i], err = s.askReviewer(ctx, w, asks[i].GetAlias(), call)
			return err
		})
	}
	for _, group := range groups {
		err = errors.Join(err, group.Wait())
	}
	if err != nil {
		return err
	}
	for i, call := range wanting {
		w.Audit(replies[i].Audit...)
		call.Approval.Advice = adviceOf(replies[i].Result)
	}
	return w.Note(ctx)
}

// askReviewer returns a reply without a result if the reviewer gave none. Its error is about the turn.
func (s *Service) askReviewer(
	ctx context.Context, w *runner.Work, alias string, call *meshv1.Call,
) (_ invoke.Reply, err error) {
	defer func() {
		if v := recover(); v != nil {
			err = fault.Panic(v, debug.Stack())
		}
	}()
	brief := approval.Brief(call, w.Env.Identity(), time.Now())
	if len(brief) > model.MaxShownBytes {
		// A reviewer that was shown only a part could approve the rest unseen.
		return invoke.Reply{}, nil
	}
	message := &sluicev1.Message{Parts: []*sluicev1.Part{sluicev1.DataPart(brief)}}
	req := child.RequestFor(w.Env, "review/"+call.GetId(), alias, message)
	// In a context of its own, so that no earlier call's arguments can sway this review.
	req.ContextID = req.MessageID
	if w.Project.Agents[alias].Model != nil {
		req.Instructions = approval.Instructions
	} else {
		text := approval.Instructions + " " + fence.Rule + "\n\n" + fence.Data("call", string(brief))
		message.Parts = slices.Insert(message.Parts, 0, sluicev1.TextPart(text))
	}
	reply, err := s.invoker.Call(ctx, w, invoke.Call{Request: req})
	if failure, ok := errors.AsType[*fault.Error](err); ok && ctx.Err() == nil {
		w.Log.Warn("a reviewer failed, so a person is asked", "agent", alias, "code", failure.Code, "cause",
			failure.Why())
		return reply, nil
	}
	return reply, err
}

// adviceOf reads the "verdict" in a reviewer's data or JSON text, or its text if that is the one word. All
// that it says has to agree.
func adviceOf(result *meshv1.Result) meshv1.Approval_Advice {
	var words []string
	for _, object := range child.Objects(result.GetParts()) {
		if pause.Ambiguous([]byte(object.Raw)) {
			return meshv1.Approval_ADVICE_FAILED
		}
		if verdict := object.Get("verdict"); verdict.Exists() {
			words = append(words, strings.ToLower(verdict.Str))
		}
	}
	if word := child.Word(sluicev1.Text(result.GetParts())); advices[word] != 0 {
		words = append(words, word)
	}
	words = slices.Compact(words)
	if result.GetKind() != meshv1.Result_KIND_COMPLETED || len(words) != 1 {
		return meshv1.Approval_ADVICE_FAILED
	}
	return cmp.Or(advices[words[0]], meshv1.Approval_ADVICE_FAILED)
}

var advices = map[string]meshv1.Approval_Advice{
	"approve": meshv1.Approval_ADVICE_APPROVE, "reject": meshv1.Approval_ADVICE_REJECT,
	"escalate": meshv1.Approval_ADVICE_ESCALATE,
}
