package postgres

import (
	"context"
	"errors"
	"math"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/store"
)

// An index for this order, or for a conversation's tasks, would cost every turn a write.
// So a list reads the rows of its one user, once each.
const conversationsSQL = `WITH page AS (
		SELECT key, written_at FROM sluice_conversations
		WHERE user_key = $1 AND (written_at, key) < ($2, $3) AND key NOT LIKE '%` + store.UnlistedMark + `'
		ORDER BY written_at DESC, key DESC LIMIT $4
	), firsts AS MATERIALIZED (
		SELECT DISTINCT ON (conversation) conversation, key FROM sluice_tasks
		WHERE user_key = $1 AND conversation = ANY (ARRAY(SELECT key FROM page)) ORDER BY conversation, place
	)
	SELECT ` + taskColumns + `, page.key, page.written_at,
		(SELECT body FROM sluice_exchanges WHERE conversation = page.key ORDER BY place LIMIT 1),
		(SELECT body FROM sluice_exchanges WHERE conversation = page.key ORDER BY place DESC LIMIT 1)
	FROM page LEFT JOIN firsts ON firsts.conversation = page.key LEFT JOIN sluice_tasks t ON t.key = firsts.key
	ORDER BY page.written_at DESC, page.key DESC`

// ListConversations implements store.Conversations.
func (s *Store) ListConversations(ctx context.Context, q store.ConversationQuery) ([]store.Listed, string, error) {
	micros, key, _ := strings.Cut(q.PageToken, "_")
	before, err := store.Before(micros, time.Unix(0, math.MaxInt64).UnixMicro())
	if err != nil || q.PageToken != "" && store.Token(key) != key {
		return nil, "", store.ErrBadPageToken
	}
	rows, _ := s.pool.Query(ctx, conversationsSQL, s.textKey(q.Tenant, q.User), time.UnixMicro(before), key, q.Limit+1)
	page, err := pgx.CollectRows(rows, func(row pgx.CollectableRow) (listed store.Listed, _ error) {
		var oldest, newest []byte
		first, err := scanTask(row, &listed.Key, &listed.Written, &oldest, &newest)
		if first.GetTask() != nil {
			listed.FirstTask = first
		}
		err = errors.Join(err, decode(oldest, &listed.Oldest), decode(newest, &listed.Newest))
		return listed, err
	})
	if err != nil || len(page) <= q.Limit {
		return page, "", err
	}
	last := page[q.Limit-1]
	return page[:q.Limit], store.PageToken(last.Written.UnixMicro()) + "_" + last.Key, nil
}

// conversationKeys returns the keys that a name may mean, the likelier first. The second is the
// asker's own text, so a query has to name the user too.
func (s *Store) conversationKeys(c store.Conversation) []string {
	if key, ok := c.StandsFor(); ok {
		return []string{s.conversationKey(c), key}
	}
	return []string{s.conversationKey(c)}
}

// Conversation implements store.Conversations.
func (s *Store) Conversation(ctx context.Context, c store.Conversation) (kept store.Kept, _ error) {
	var bodies [][]byte
	var summary, work []byte
	err := s.pool.QueryRow(ctx, `
		SELECT ARRAY(SELECT body FROM sluice_exchanges WHERE conversation = c.key ORDER BY place), summary, work, state
		FROM sluice_conversations c WHERE key = ANY ($1) AND user_key = $2 ORDER BY array_position($1, key) LIMIT 1`,
		s.conversationKeys(c), s.textKey(c.Tenant, c.User)).Scan(&bodies, &summary, &work, &kept.State)
	if errors.Is(err, pgx.ErrNoRows) {
		return kept, store.ErrNoConversation
	}
	if err != nil {
		return kept, err
	}
	kept.Summary = string(summary)
	kept.Exchanges, err = decodeAll[meshv1.Exchange](bodies)
	err = errors.Join(err, decode(work, &kept.Work))
	return kept, err
}

// EraseConversation implements store.Conversations. An open locks the conversation before it
// commits its task, so the look that follows the lock sees every task.
func (s *Store) EraseConversation(ctx context.Context, c store.Conversation) error {
	keys, user := s.conversationKeys(c), s.textKey(c.Tenant, c.User)
	return pgx.BeginTxFunc(ctx, s.pool, pgx.TxOptions{IsoLevel: pgx.ReadCommitted}, func(tx pgx.Tx) error {
		_, err := tx.Exec(ctx, `DELETE FROM sluice_conversations WHERE key = ANY ($1) AND user_key = $2`, keys, user)
		if err != nil {
			return err
		}
		var hasTask bool
		err = tx.QueryRow(ctx,
			`SELECT EXISTS (SELECT FROM sluice_tasks WHERE user_key = $2 AND conversation = ANY ($1))`,
			keys, user).Scan(&hasTask)
		if hasTask {
			return store.ErrChanged
		}
		return err
	})
}
