// Package invoke makes a call to a child with all that a project puts around it: blobs,
// tool guardrails, contracts and the draft.
package invoke

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"

	"github.com/sluice/sluice/guard"
	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/base/usage"
	"github.com/sluice/sluice/internal/bus"
	"github.com/sluice/sluice/internal/child"
	"github.com/sluice/sluice/internal/child/protocols"
	"github.com/sluice/sluice/internal/guardrail"
	"github.com/sluice/sluice/internal/project/contracts"
	"github.com/sluice/sluice/internal/runner"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

// maxErrorBytes bounds what a controller is told of a child's error.
const maxErrorBytes = 4 << 10

// Invoker is one service's way to its children. It is safe for concurrent use.
type Invoker struct {
	*child.Pool
	blobs     *bus.Blobs
	journal   *bus.Journal
	contracts *contracts.Source
}

// New returns an invoker, which must be closed.
func New(b *bus.Bus) *Invoker {
	return &Invoker{
		Pool: protocols.NewPool(b.Registry), blobs: b.Blobs, journal: b.Journal, contracts: contracts.NewSource(b.Log),
	}
}

// Contracts returns the contracts that hold for a turn.
func (v *Invoker) Contracts(ctx context.Context, w *runner.Work) contracts.Set {
	return v.contracts.Over(ctx, w.Project.Contracts)
}

// Call is a request whose message may hold blobs.
type Call struct {
	child.Request
	// ResponseSchema is the schema of the result's data parts that name none.
	ResponseSchema string
	// Stream has the answer written to the turn's draft, if the child is still writing
	// and nothing has to see all of it first. Such a call must be the only one running.
	Stream bool
	// Screened means that the message came from Screen, and is sent as it is.
	Screened bool
	// Tool marks a call that the router planned, which a program's middleware wraps.
	Tool bool
	// Routes, if set, reports whether a rule may route on from a part. Nothing from such a
	// part on is written to the draft.
	Routes func(*sluicev1.Part) bool
	// Claim, if set, is called once nothing is left to do but send. Its error ends the call.
	Claim func() error
	// Lock, if set, is held while the draft is started, for a caller that also notes.
	Lock sync.Locker
}

// Reply is what came of a call.
type Reply struct {
	// Result has passed the agent's output guardrail and its contracts. Its large files
	// are blobs. It is nil if the call failed.
	Result *meshv1.Result
	// Audit is for the caller to add to the envelope, also if the call failed.
	Audit []*meshv1.AuditRecord
	// Charges is what a Tool call has used, also if it failed. The caller adds it with the result, so
	// that no note has the one without the other.
	Charges []*meshv1.Charge
	// Streamed means that the turn has been handed to guard-out, and that the draft holds
	// all of a completed answer.
	Streamed bool
	// Answer is the kind of result that the child gave, even if Sluice then refused that.
	// It is unspecified if the child gave none.
	Answer meshv1.Result_Kind
}

func (r *Reply) answered(result *meshv1.Result) {
	if result.GetKind() != meshv1.Result_KIND_UNAVAILABLE {
		r.Answer = result.GetKind()
	}
}

// Call makes the call. Unless it streams, it changes nothing in w.
func (v *Invoker) Call(ctx context.Context, w *runner.Work, c Call) (Reply, error) {
	i := invocation{Invoker: v, w: w, call: c, contracts: v.Contracts(ctx, w)}
	var meter usage.Meter
	if c.Tool {
		ctx = meter.In(ctx)
	}
	err := i.run(ctx)
	i.reply.Charges = meter.Take()
	return i.reply, err
}

// Screen returns a call's input as it would be sent, with its text and data inline.
func (v *Invoker) Screen(
	ctx context.Context, w *runner.Work, alias string, m *sluicev1.Message,
) (*sluicev1.Message, []*meshv1.AuditRecord, error) {
	rail, err := guardrail.ToolInput(w.Project, alias)
	if err != nil {
		return nil, nil, err
	}
	parts, err := v.blobs.Load(ctx, w.Env.GetTenant(), m.GetParts(), false)
	if err != nil {
		return nil, nil, err
	}
	i := invocation{Invoker: v, w: w, contracts: v.Contracts(ctx, w)}
	m = &sluicev1.Message{Parts: parts, Metadata: m.GetMetadata()}
	if err := i.unsealFor(ctx, w.Project.Agents[alias], m); err != nil {
		return nil, nil, err
	}
	m, err = i.check(ctx, rail.Revealing(i.revealed), m)
	return m, i.reply.Audit, err
}

type invocation struct {
	*Invoker
	w         *runner.Work
	call      Call
	contracts contracts.Set
	reply     Reply
	// held means that the rest of the answer stays out of the draft.
	held bool

	// unsealed is nil unless the router has planned the call, in a project that tokenizes. Of its values the agent
	// may have those in revealed, and has been sent those whose placeholders are in given.
	unsealed  *bus.Unsealed
	revealed  *guard.Values
	given     []string
	concealer *guard.Stream
}

func (i *invocation) run(ctx context.Context) error {
	req, project := i.call.Request, i.w.Project
	req.Log = i.w.Log
	agent, err := child.Agent(project, req.Alias)
	if err != nil {
		return err
	}
	req.WantsData = i.call.ResponseSchema != ""
	input, inputErr := guardrail.ToolInput(project, req.Alias)
	output, outputErr := guardrail.ToolOutput(project, req.Alias)
	if err := errors.Join(inputErr, outputErr); err != nil {
		return err
	}
	parts, err := i.blobs.Load(ctx, req.Tenant, req.Message.GetParts(), true)
	if err != nil {
		return err
	}
	req.Message = &sluicev1.Message{Parts: parts, Metadata: req.Message.GetMetadata()}
	if i.call.Tool {
		if err := i.unsealFor(ctx, agent, req.Message); err != nil {
			return fmt.Errorf("%w: %w", child.ErrNotSent, err)
		}
	}
	if i.call.Screened {
		input = nil
	}
	req.Message, err = i.check(ctx, input.Revealing(i.revealed), req.Message)
	if err != nil {
		return err
	}
	if i.call.Tool && agent.Protocol.ReadsConversation {
		if req.Conversation, err = i.conversation(ctx, input); err != nil {
			return err
		}
	}
	if i.call.Stream && agent.WhyNoStream(i.contracts.Get(i.call.ResponseSchema)) == "" {
		req.Write = func(parts ...*sluicev1.Part) error { return i.write(ctx, parts) }
		req.Hold = i.w.Hold()
		req.Restart = func() error { return i.restart(ctx) }
	}
	if i.call.Claim != nil {
		if err := i.call.Claim(); err != nil {
			return err
		}
	}
	result, err := i.ask(ctx, agent, req)
	if err != nil {
		return err
	}
	if req.ToolAccess != nil {
		// Its tools may have added values meanwhile. It can be asked again, so an outage loses nothing.
		if err := i.unseal(ctx, agent); err != nil {
			return err
		}
	}
	return i.accept(ctx, output, result)
}

// accept makes the reply of what the child has said.
func (i *invocation) accept(ctx context.Context, output *guardrail.Guard, result *meshv1.Result) error {
	// The contract binds what the child said: a mask may turn a number into a string.
	if result.GetKind() == meshv1.Result_KIND_COMPLETED {
		if err := i.checkContracts(result.GetParts()); err != nil {
			return fmt.Errorf("agent %s: %w", i.call.Alias, err)
		}
	}
	answer, err := i.checkResult(ctx, output, &sluicev1.Message{Parts: result.GetParts()})
	if err != nil {
		return err
	}
	if result.ErrorText, err = i.checkErrorText(ctx, output, result.GetErrorText()); err != nil {
		return err
	}
	result.Parts = answer.GetParts()
	if err := i.seal(ctx, result); err != nil {
		return err
	}
	if result.Parts, err = i.keep(ctx, result.GetParts()); err != nil {
		return err
	}
	if err := i.flush(ctx, result); err != nil {
		return err
	}
	i.reply.Result = result
	return nil
}

// check applies a tool guardrail, if there is one, and returns what may go on.
func (i *invocation) check(ctx context.Context, g *guardrail.Guard, m *sluicev1.Message) (*sluicev1.Message, error) {
	if g == nil || len(m.GetParts()) == 0 && len(m.GetMetadata()) == 0 {
		return m, nil
	}
	verdict, err := g.Check(ctx, m)
	if err != nil {
		return nil, err
	}
	i.w.Count(g.Checks())
	i.reply.Audit = append(i.reply.Audit, g.Audit(verdict)...)
	return &sluicev1.Message{Parts: verdict.Parts, Metadata: verdict.Metadata}, verdict.Err()
}

// checkErrorText returns the start of an error's text, as the guardrail leaves it. More is
// checked than is kept, so that the cut leaves no half of a value unmasked.
func (i *invocation) checkErrorText(ctx context.Context, g *guardrail.Guard, text string) (string, error) {
	if text == "" {
		return "", nil
	}
	start := func(text string, n int) string { return strings.ToValidUTF8(text[:min(len(text), n)], "") }
	checked, err := i.checkResult(ctx, g, &sluicev1.Message{
		Parts: []*sluicev1.Part{sluicev1.TextPart(start(text, 4*maxErrorBytes))},
	})
	return start(sluicev1.Text(checked.GetParts()), maxErrorBytes), err
}

// keep stores an answer's files. One that cannot be asked for again waits for the bus to be back.
func (i *invocation) keep(ctx context.Context, parts []*sluicev1.Part) (kept []*sluicev1.Part, err error) {
	if !i.call.AtMostOnce {
		return i.offload(ctx, parts)
	}
	ctx = i.w.Uninterrupted()
	err = runner.Persist(ctx, func() (err error) {
		kept, err = i.offload(ctx, parts)
		return err
	})
	return kept, err
}

func (i *invocation) offload(ctx context.Context, parts []*sluicev1.Part) ([]*sluicev1.Part, error) {
	return i.blobs.Offload(ctx, i.call.Tenant, i.w.Env.GetTaskId(), parts, bus.InlineFileBytes)
}
