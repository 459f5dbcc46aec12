package desk

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/sluice/sluice/guard"
	"github.com/sluice/sluice/internal/base/fault"
	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/base/usage"
	"github.com/sluice/sluice/internal/guardrail"
	"github.com/sluice/sluice/internal/turn"
	"github.com/sluice/sluice/internal/turn/pause"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

// ErrUnscreened means that a policy could not decide on what staff wrote.
var ErrUnscreened = errors.New("a policy could not check the decision")

// screen refuses what staff wrote if a policy would block it, while they can still reword it.
// The stages check it again; this only keeps the user from being the one who finds out.
func (d *Desk) screen(ctx context.Context, c pending, decision *meshv1.Decision) error {
	var meter usage.Meter
	refusal := d.applyPolicies(meter.In(ctx), c, decision)
	charges := meter.Take()
	if len(charges) == 0 {
		return refusal
	}
	env := c.envelope()
	env.First = c.checkpoint.GetFirst()
	// Each request is screened, so none is a redelivery of another.
	return cmp.Or(d.bus.Journal.Start(ctx, turn.OfCharges(usage.Seal(env, rand.Text(), charges))), refusal)
}

func (d *Desk) applyPolicies(ctx context.Context, c pending, decision *meshv1.Decision) error {
	p, env := c.record.GetPause(), c.envelope()
	ctx = c.project.Scope(ctx, env)
	if p.GetKind() == meshv1.Pause_KIND_APPROVAL && decision.GetAction() == pause.Edit {
		return d.screenEdit(ctx, c, pause.CallOf(p, env.GetCalls()), decision)
	}
	parts, err := d.bus.Blobs.Load(ctx, env.GetTenant(), toUser(c, decision), false)
	if err != nil || len(parts) == 0 {
		return err
	}
	output, err := guardrail.Output(c.project)
	if output == nil {
		return unscreened(err)
	}
	_, unsealed, err := d.unseal(ctx, c.record)
	if err != nil {
		return err
	}
	output = output.Revealing(unsealed.Values())
	verdict, err := output.Check(ctx, &sluicev1.Message{Parts: parts}, env.Evidence()...)
	if err != nil {
		return unscreened(err)
	}
	return blocked(false, verdict)
}

func (d *Desk) screenEdit(ctx context.Context, c pending, call *meshv1.Call, decision *meshv1.Decision) error {
	project := c.project
	input, err := pause.Edited(call, decision.GetArguments(), project)
	if err != nil || project.Agents[call.GetAlias()] == nil {
		return err
	}
	rail, err := guardrail.ToolInput(project, call.GetAlias())
	if rail == nil {
		return unscreened(err)
	}
	edited := &meshv1.Call{Alias: call.GetAlias(), Input: input, Approval: call.GetApproval()}
	values, err := d.givenTo(ctx, c.record, edited)
	if err != nil {
		return err
	}
	verdict, err := rail.Revealing(values).Check(ctx, input)
	if err != nil {
		return unscreened(err)
	}
	return blocked(true, verdict)
}

// toUser returns what goes out to the user with words of staff in it, or nil.
func toUser(c pending, decision *meshv1.Decision) (parts []*sluicev1.Part) {
	p, checkpoint := c.record.GetPause(), c.checkpoint
	action, text := decision.GetAction(), decision.GetText()
	if strings.TrimSpace(text) != "" {
		parts = append(parts, sluicev1.TextPart(text))
	}
	if len(decision.GetArguments()) > 0 {
		parts = append(parts, sluicev1.DataPart(decision.GetArguments()))
	}
	review := p.GetKind() == meshv1.Pause_KIND_REVIEW
	switch {
	case len(parts) == 0:
		return nil
	case review && (action == pause.Approve || action == pause.Edit):
		return meshv1.WithText(checkpoint.GetUnderReview().GetParts(), text)
	case review, checkpoint.GetLastCall() && (action == pause.Respond || action == pause.Done):
		return parts
	case action == pause.Reject && pause.ShowsReason(c.project, checkpoint.GetLanguage(), p.GetTool()):
		return parts
	}
	return nil
}

func unscreened(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%w: %w", ErrUnscreened, err)
}

// A BlockedError says that the output policy, or else the tool's input guardrail, would block what staff wrote.
type BlockedError struct {
	ToolInput bool
	Rules     []string
}

func (e *BlockedError) Error() string { return e.Unwrap().Error() }

// Unwrap makes it an invalid decision like any other.
func (e *BlockedError) Unwrap() error {
	policy := "The output policy"
	if e.ToolInput {
		policy = "The tool's input guardrail"
	}
	return invalid("%s would block this (%s). Nothing is decided yet: change it, or reject.",
		policy, strings.Join(e.Rules, ", "))
}

func blocked(toolInput bool, verdict guard.Verdict) error {
	if verdict.Action != guard.Block {
		return nil
	}
	var rules []string
	for _, finding := range verdict.Findings {
		if finding.Action == guard.Block && !slices.Contains(rules, finding.Rule) {
			rules = append(rules, finding.Rule)
		}
	}
	return &BlockedError{toolInput, rules}
}

// invalid refuses a decision with a sentence that only staff read.
func invalid(format string, args ...any) error {
	return &fault.Error{Code: sluicev1.CodeInvalidRequest, Public: fmt.Sprintf(format, args...)}
}
