package guardin

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/sluice/sluice/client"
	"github.com/sluice/sluice/guard"
	"github.com/sluice/sluice/internal/base/fault"
	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/bus"
	"github.com/sluice/sluice/internal/guardrail"
	"github.com/sluice/sluice/internal/runner"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

// In a project that tokenizes, the input guardrail has one more step before those of checks. It applies the
// policy's first two tracks, so that a judge, an endpoint, a guard agent and the kept verdicts see no value.

// unseal returns the values of the submit's conversation, or nil if the project tokenizes nothing.
func (s *Service) unseal(ctx context.Context, w runner.Intake, submit *sluicev1.Submit) (*bus.Unsealed, error) {
	if !w.Project.Tokenizes() {
		return nil, nil
	}
	conversation := bus.ConversationOf(w.Env)
	if conversation.ContextID == "" {
		own, err := s.contextOfTask(ctx, w.Env)
		if err != nil {
			return nil, fault.Outage(err)
		}
		conversation.ContextID = cmp.Or(own, w.Env.GetTaskId())
	}
	unsealed, err := s.bus.Vault.Unseal(ctx, conversation)
	if err != nil {
		return nil, err
	}
	// A word may give a value away in one message of a history, and not in the others.
	history := submit.GetHistory()
	for _, earlier := range history[max(0, len(history)-w.Project.Limits.MaxMessages):] {
		guardrail.Learn(ctx, w.Project, unsealed.Values(), textMessage(earlier.GetText()))
	}
	return unsealed, nil
}

// contextOfTask asks memory for the conversation of the task that a message may be a reply to.
func (s *Service) contextOfTask(ctx context.Context, env *meshv1.Envelope) (string, error) {
	api, err := client.New(s.bus.JS.Conn(), s.bus.Orchestrator,
		client.WithTenant(env.GetTenant()), client.WithInlineLimit(0))
	if err != nil {
		return "", err
	}
	task, err := api.Get(ctx, "", env.GetTaskId())
	if errors.Is(err, client.ErrNotFound) || err == nil && task.GetUser() != env.GetUser() {
		return "", nil
	}
	return task.GetContextId(), err
}

func textMessage(text string) *sluicev1.Message {
	return &sluicev1.Message{Parts: []*sluicev1.Part{sluicev1.TextPart(text)}}
}

// tokenizeCheck is that first step. Given are the placeholders whose values count even if they are short.
func tokenizeCheck(w runner.Intake, given ...string) check {
	return func(ctx context.Context, m *sluicev1.Message) (*sluicev1.Message, []*meshv1.AuditRecord, error) {
		g, err := guardrail.Input(w.Project)
		if err != nil {
			return nil, nil, err
		}
		if m, err = guard.Disarm(m); err != nil {
			return nil, nil, err
		}
		if g == nil {
			m, err = w.Unsealed.Values().Conceal(m, given...)
			return m, nil, err
		}
		return policyCheck(g, g.Local().Tokenizing(w.Unsealed.Values(), given...))(ctx, m)
	}
}

// remoteChecks returns what is left of a policy after that step.
func remoteChecks(w runner.Intake, g *guardrail.Guard) (first, later check) {
	switch remote := g.Remote(); {
	case remote == nil:
		return nil, nil
	case w.Project.Guardrails.Input.Parallel:
		return nil, policyCheck(g, remote)
	default:
		return policyCheck(g, remote.Tokenizing(w.Unsealed.Values())), nil
	}
}

// screenRequest takes that step and then the others. tokenized is the request between them, if it got so far.
func (s *Service) screenRequest(
	ctx context.Context, w runner.Intake, message *sluicev1.Message, uploaded []*sluicev1.Blob,
) (tokenized, screened *sluicev1.Message, _ error) {
	if w.Unsealed == nil {
		screened, err := s.screen(ctx, w, message, uploaded)
		return message, screened, err
	}
	tokenized, audit, err := tokenizeCheck(w)(ctx, message)
	_, refused := errors.AsType[*fault.Error](err)
	if refused || !proto.Equal(tokenized, message) {
		w.Erase()
		w.BeforeAck(func(ctx context.Context) error { return s.erase(ctx, w, uploaded, refused) })
	}
	if err != nil {
		w.Audit(audit...)
		return nil, nil, err
	}
	screened, err = s.screen(ctx, w, tokenized, uploaded)
	if err == nil {
		// The steps are one check.
		for _, record := range audit {
			record.Follows = len(w.Env.GetAudit()) > 0
			w.Audit(record)
		}
	}
	return tokenized, screened, err
}

// tokenizeEarlier takes it for one message of a history. An answer may hold any value that the user was shown.
func tokenizeEarlier(ctx context.Context, w runner.Intake, earlier *sluicev1.EarlierMessage) (screening, error) {
	if w.Unsealed == nil {
		return screening{text: earlier.GetText()}, nil
	}
	var given []string
	if earlier.GetAnswer() {
		for _, v := range w.Unsealed.Values().All() {
			given = append(given, v.Placeholder)
		}
	}
	checked, audit, err := tokenizeCheck(w, given...)(ctx, textMessage(earlier.GetText()))
	if isBlock(err) {
		return screening{audit: audit}, nil
	}
	return screening{sluicev1.Text(checked.GetParts()), audit}, err
}

// addsPlaceholders reports whether a judge or an endpoint has tokenized something in a text. Such a verdict
// holds for one conversation only.
func addsPlaceholders(text, passed string) bool {
	before := guard.Placeholders(sluicev1.TextPart(text))
	return slices.ContainsFunc(guard.Placeholders(sluicev1.TextPart(passed)), func(placeholder string) bool {
		return !slices.Contains(before, placeholder)
	})
}

// seal stores the values of a request that has passed, and of its history. It returns the request with its
// final placeholders.
func seal(ctx context.Context, w runner.Intake, request *sluicev1.Message) (*sluicev1.Message, error) {
	if w.Unsealed == nil {
		return request, nil
	}
	var messages []*sluicev1.Message
	for _, e := range w.Env.GetHistory() {
		messages = append(messages, &sluicev1.Message{Parts: e.GetRequest()}, &sluicev1.Message{Parts: e.GetAnswer()})
	}
	messages, err := w.Unsealed.Keep(ctx, append(messages, request)...)
	if err != nil {
		return nil, err
	}
	for i, e := range w.Env.GetHistory() {
		e.Request, e.Answer = messages[2*i].GetParts(), messages[2*i+1].GetParts()
	}
	for _, m := range messages {
		w.Env.Sealed = append(w.Env.Sealed, w.Unsealed.IDs(m.GetParts()...)...)
	}
	w.Env.Sealed = slices.Compact(slices.Sorted(slices.Values(w.Env.GetSealed())))
	if len(w.Env.GetSealed()) > 0 {
		w.Erase()
	}
	return messages[len(messages)-1], nil
}
