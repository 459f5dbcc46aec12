package guardin

import (
	"context"
	"errors"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/sluice/sluice/internal/base/fault"
	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/guardrail"
	"github.com/sluice/sluice/internal/runner"
	"github.com/sluice/sluice/internal/turn"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

// earlierAtOnce is how many messages of one history are screened side by side.
const earlierAtOnce = 8

// A screening is what the input guardrail has made of one earlier message.
type screening struct {
	// text is empty if the message is left out.
	text  string
	audit []*meshv1.AuditRecord
}

// screenHistory gives the turn the newest messages of the history that its submit has brought. Each is
// checked alone, before the hand-over. One that is blocked, or on which no verdict can be had, is left out.
func (s *Service) screenHistory(ctx context.Context, w runner.Intake, history []*sluicev1.EarlierMessage) error {
	if len(history) == 0 {
		return nil
	}
	if unread := len(history) - w.Project.Limits.MaxMessages; unread > 0 {
		history = history[unread:]
		w.Erase() // Nobody knows what the policy would say of the rest.
	}
	bounded, cancel := context.WithTimeout(ctx, w.Project.Orchestrator.TurnTimeout)
	defer cancel()
	var group errgroup.Group
	group.SetLimit(earlierAtOnce)
	screenings := make([]screening, len(history))
	for i, earlier := range history {
		group.Go(func() (err error) {
			screenings[i], err = s.screenEarlier(bounded, w, earlier)
			if err == nil || fault.IsOutage(err) {
				return err
			}
			f := fault.Of(err)
			w.Log.Warn("an earlier message could not be checked, and is left out", "code", f.Code, "cause", f.Why())
			return nil
		})
	}
	if err := errors.Join(group.Wait(), ctx.Err()); err != nil {
		return err
	}
	if slices.ContainsFunc(screenings, func(s screening) bool { return s.text == "" }) {
		w.Erase()
	}
	checkedHistory(w)
	w.Audit(auditOf(screenings)...)
	turn.TakeResentHistory(w.Env, exchanges(w.Env, history, screenings))
	return nil
}

func (s *Service) screenEarlier(
	ctx context.Context, w runner.Intake, earlier *sluicev1.EarlierMessage,
) (screening, error) {
	tokenized, err := tokenizeEarlier(ctx, w, earlier)
	if err != nil {
		return screening{}, err
	}
	screened, err := s.screenOnce(ctx, w, tokenized.text)
	return screening{screened.text, append(tokenized.audit, screened.audit...)}, err
}

// screenOnce pays a judge, an endpoint or an agent only for a text that has no verdict yet.
func (s *Service) screenOnce(ctx context.Context, w runner.Intake, text string) (screening, error) {
	if strings.TrimSpace(text) == "" {
		return screening{}, nil
	}
	if !asksOthers(w) {
		return s.checkEarlier(ctx, w, text)
	}
	if known, found, err := s.verdicts.get(ctx, w.Env, text); found || err != nil {
		return screening{text: known}, err
	}
	checked, err := s.checkEarlier(ctx, w, text)
	if err == nil {
		s.verdicts.put(ctx, w.Env, text, checked.text)
	}
	return checked, err
}

// checkEarlier runs all of the guardrail. A block is no error here.
func (s *Service) checkEarlier(ctx context.Context, w runner.Intake, text string) (screening, error) {
	id := w.Submit.ID + "-" + verdictName(w.Env, text)
	first, later, err := s.checks(w, id)
	if err != nil {
		return screening{}, err
	}
	var audit []*meshv1.AuditRecord
	message := &sluicev1.Message{MessageId: id, Parts: []*sluicev1.Part{sluicev1.TextPart(text)}}
	for _, c := range []check{first, later} {
		if c == nil {
			continue
		}
		checked, records, err := c(ctx, message)
		audit = append(audit, records...)
		if isBlock(err) {
			return screening{audit: audit}, nil
		}
		if err != nil {
			return screening{}, err
		}
		message = checked
	}
	return screening{sluicev1.Text(message.GetParts()), audit}, nil
}

// keepVerdict keeps the verdict on a request that will come back as an earlier message.
func (s *Service) keepVerdict(ctx context.Context, w runner.Intake, sent, screened *sluicev1.Message, err error) {
	parts := sent.GetParts()
	decided := isBlock(err) || err == nil && w.Env.GetAwaitedVerdict() == ""
	if decided && len(parts) == 1 && parts[0].IsText() && asksOthers(w) {
		s.verdicts.put(ctx, w.Env, parts[0].GetText(), sluicev1.Text(screened.GetParts()))
	}
}

func isBlock(err error) bool {
	return err != nil && fault.Of(err).Code == sluicev1.CodeGuardrailBlocked
}

// asksOthers reports whether a check costs more than looking its verdict up.
func asksOthers(w runner.Intake) bool {
	if rail := w.Project.Guardrails.Input; rail != nil && rail.Agent != "" {
		return true
	}
	g, _ := guardrail.Input(w.Project) // The check itself reports the error.
	return g != nil && g.Remote() != nil
}

// auditOf returns one record for each rule that acted on a history, however many messages it acted on.
func auditOf(screenings []screening) (records []*meshv1.AuditRecord) {
	for _, s := range screenings {
		for _, record := range s.audit {
			if !slices.ContainsFunc(records, func(r *meshv1.AuditRecord) bool {
				return r.GetKind() == record.GetKind() && r.GetRule() == record.GetRule() &&
					r.GetSubRule() == record.GetSubRule()
			}) {
				record.Reason = meshv1.PlaceHistory
				record.Follows = slices.ContainsFunc(records, func(r *meshv1.AuditRecord) bool {
					return r.GetKind() == record.GetKind()
				})
				records = append(records, record)
			}
		}
	}
	return records
}

// exchanges pairs the messages that have passed.
func exchanges(env *meshv1.Envelope, history []*sluicev1.EarlierMessage, screenings []screening) []*meshv1.Exchange {
	var all []*meshv1.Exchange
	for i, earlier := range history {
		text := screenings[i].text
		if text == "" {
			continue
		}
		if !earlier.GetAnswer() || len(all) == 0 || len(all[len(all)-1].GetAnswer()) > 0 {
			all = append(all, &meshv1.Exchange{Time: env.GetSubmittedAt()})
		}
		last, parts := all[len(all)-1], []*sluicev1.Part{sluicev1.TextPart(text)}
		if earlier.GetAnswer() {
			last.Answer = parts
		} else {
			last.Request = parts
		}
	}
	return all
}
