package kv

import (
	"context"
	"strings"

	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/store"
)

// ofUser returns a key, or a filter, that begins with the kind and the user.
func ofUser(kind, tenant, user, rest string) string {
	return join(kind, store.Token(tenant), store.Hash(user), rest)
}

// contextToken stands for a context id in a key.
func contextToken(id string) string { return store.Marked(store.Hash(id), id) }

// contextTokens returns the last tokens of the keys that a name may mean, the likelier first.
func contextTokens(name store.Conversation) []string {
	if key, ok := name.StandsFor(); ok {
		return []string{contextToken(name.ContextID), key}
	}
	return []string{contextToken(name.ContextID)}
}

// ListConversations implements store.Conversations.
// A conversation that is written during the scan moves past its end, so a first page is then read again.
func (s *Store) ListConversations(ctx context.Context, q store.ConversationQuery) ([]store.Listed, string, error) {
	const tries = 5
	filter := ofUser("conv", q.Tenant, q.User, "*")
	before, err := s.get(ctx, filter)
	if err != nil {
		return nil, "", err
	}
	for try := 1; ; try++ {
		page, token, err := s.conversationsPage(ctx, q, filter)
		if err != nil || q.PageToken != "" || try == tries {
			return page, token, err
		}
		after, err := s.get(ctx, filter)
		if err != nil || after.revision == before.revision {
			return page, token, err
		}
		before = after
	}
}

func (s *Store) conversationsPage(
	ctx context.Context, q store.ConversationQuery, filter string,
) ([]store.Listed, string, error) {
	found, token, err := newest(ctx, s, filter, q.PageToken, q.Limit, func(e entry) (*store.Listed, error) {
		if strings.HasSuffix(e.key, store.UnlistedMark) {
			return nil, nil
		}
		c, err := decodeConversation(e)
		if err != nil {
			return nil, err
		}
		exchanges, err := c.exchanges()
		if err != nil {
			return nil, err
		}
		listed := &store.Listed{Key: lastToken(e.key), Written: e.written}
		if len(exchanges) > 0 {
			listed.Oldest, listed.Newest = exchanges[0], exchanges[len(exchanges)-1]
		}
		listed.FirstTask, err = s.firstTask(ctx, q.Tenant, q.User, listed.Key)
		return listed, err
	})
	var page []store.Listed
	for _, listed := range found {
		page = append(page, *listed)
	}
	return page, token, err
}

// firstTask returns the oldest task of the conversation whose key ends in the token, or nil.
func (s *Store) firstTask(ctx context.Context, tenant, user, token string) (*meshv1.TaskRecord, error) {
	for e, err := range s.scan(ctx, ofUser("made", tenant, user, join(token, "*")), 0) {
		if err != nil {
			return nil, err
		}
		if record, err := s.madeTask(ctx, tenant, e.key); record != nil || err != nil {
			return record, err
		}
	}
	return nil, nil
}

// Conversation implements store.Conversations.
func (s *Store) Conversation(ctx context.Context, name store.Conversation) (store.Kept, error) {
	for _, token := range contextTokens(name) {
		c, err := s.conversation(ctx, ofUser("conv", name.Tenant, name.User, token))
		if err != nil {
			return store.Kept{}, err
		}
		if c.stored {
			var all store.Opened
			err = c.recall(&all)
			return store.Kept{Exchanges: all.History, Summary: all.Summary, Work: all.Work, State: all.State}, err
		}
	}
	return store.Kept{}, store.ErrNoConversation
}

// EraseConversation implements store.Conversations.
func (s *Store) EraseConversation(ctx context.Context, name store.Conversation) error {
	for _, token := range contextTokens(name) {
		if err := s.eraseConversation(ctx, name, token); err != nil {
			return err
		}
	}
	return nil
}

// eraseConversation reads the conversation before its tasks, and an open writes them in the
// other order. So a turn that comes meanwhile is either seen, or makes the removal lose.
func (s *Store) eraseConversation(ctx context.Context, name store.Conversation, token string) error {
	e, err := s.get(ctx, ofUser("conv", name.Tenant, name.User, token))
	if err != nil {
		return err
	}
	for made, err := range s.scan(ctx, ofUser("made", name.Tenant, name.User, join(token, "*")), 0) {
		if err != nil {
			return err
		}
		record, err := s.madeTask(ctx, name.Tenant, made.key)
		if err != nil {
			return err
		}
		if record != nil {
			return store.ErrChanged
		}
		// A crash in EraseTask has left it.
		if err := s.remove(ctx, made); err != nil {
			return err
		}
	}
	if !e.stored {
		return nil
	}
	if err := s.remove(ctx, e); err != nil {
		return err
	}
	if e, err = s.get(ctx, e.key); e.stored {
		return store.ErrChanged
	}
	return err
}
