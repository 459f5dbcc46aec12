package memory

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"maps"
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/sluice/sluice/internal/base/fault"
	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/bus"
	"github.com/sluice/sluice/internal/guardrail"
	"github.com/sluice/sluice/internal/project/config"
	"github.com/sluice/sluice/internal/store"
	"github.com/sluice/sluice/internal/turn"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

// valuesGrace is how long values may wait for the turn that starts their conversation.
const valuesGrace = time.Hour

// checkValues refuses a message whose values are not in its conversation: a deletion or an erasure has taken them
// since guard-in sealed them. Its placeholders would come to stand for the next values.
func (s *Service) checkValues(ctx context.Context, env *meshv1.Envelope) error {
	needed := env.GetSealed()
	if len(needed) == 0 || env.GetOutcome() != nil {
		return nil
	}
	sealed, err := s.bus.Vault.Read(ctx, bus.ConversationOf(env))
	if err != nil {
		return err
	}
	has := map[string]bool{}
	for _, value := range sealed.Values {
		has[value.GetId()] = true
	}
	for _, id := range needed {
		if !has[id] {
			turn.End(env, turn.Refused(fault.New(sluicev1.CodeConversationBusy, nil).Failure()))
			break
		}
	}
	env.Sealed = nil
	return nil
}

// eraseValues deletes a conversation's values.
func (s *Service) eraseValues(ctx context.Context, name store.Conversation) error {
	sealed, err := s.bus.Vault.Read(ctx, bus.Conversation(name))
	if err != nil {
		return err
	}
	return s.bus.Vault.Erase(ctx, sealed)
}

// collectValues deletes the values of conversations that have expired or never began.
func (s *Service) collectValues(ctx context.Context, p *config.Project) error {
	st, err := s.store(ctx)
	if err != nil {
		return err
	}
	before, err := s.openedBefore(ctx, min(valuesGrace, cmp.Or(p.Retention.Conversations, valuesGrace)))
	if err != nil {
		return err
	}
	for sealed, err := range s.bus.Vault.All(ctx) {
		if err != nil {
			return err
		}
		if sealed.IsSalt() || sealed.Written.After(before) {
			continue
		}
		lives, err := conversationLives(ctx, st, store.Conversation(sealed.Conversation))
		if err == nil && !lives {
			err = s.bus.Vault.Erase(ctx, sealed)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// conversationLives reports whether one is stored, or has a task that has outlasted it and can still go on.
func conversationLives(ctx context.Context, st store.Store, name store.Conversation) (bool, error) {
	if _, err := st.Conversation(ctx, name); !errors.Is(err, store.ErrNoConversation) {
		return true, err
	}
	for _, state := range []sluicev1.State{sluicev1.State_STATE_INPUT_REQUIRED, sluicev1.State_STATE_WORKING} {
		tasks, _, err := st.List(ctx, store.ListQuery{
			Tenant: name.Tenant, User: name.User, ContextID: name.ContextID, State: state, Limit: 1,
		})
		if err != nil || len(tasks) > 0 {
			return true, err
		}
	}
	return false, nil
}

// valuesOf returns what each of a conversation's placeholders stands for, for an export, and audits that.
func (a *api) valuesOf(ctx context.Context, user, contextID string) (map[string]string, error) {
	unsealed, err := a.bus.Vault.Unseal(ctx, bus.Conversation{Tenant: a.tenant, User: user, ContextID: contextID})
	if err != nil {
		return nil, err
	}
	values := map[string]string{}
	for _, v := range unsealed.Values().All() {
		values[v.Placeholder] = v.Text
	}
	records := guardrail.Reveals(meshv1.PlaceExport, slices.Sorted(maps.Keys(values)))
	if len(records) == 0 {
		return values, nil
	}
	for _, record := range records {
		record.Id, record.Time, record.Tenant, record.Actor = rand.Text(), timestamppb.Now(), a.tenant, user
	}
	return values, a.store.Record(ctx, records...)
}
