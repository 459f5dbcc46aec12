package store

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"time"

	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/base/subjects"
)

// ErrNoConversation means that no such conversation is stored.
var ErrNoConversation = errors.New("no such conversation")

// Conversations is the part of a Store by which a user's conversations are read back and deleted.
//
// A conversation's key is a hash, so its context id comes from its tasks or its exchanges. If none
// of them has it, the list gives a stand-in, which the other two methods take for it.
type Conversations interface {
	// ListConversations returns a page, last written first, and the next page's token. It leaves out those
	// whose context id has subjects.UnlistedPrefix.
	ListConversations(ctx context.Context, q ConversationQuery) ([]Listed, string, error)
	// Conversation returns all that one keeps, or ErrNoConversation.
	Conversation(ctx context.Context, c Conversation) (Kept, error)
	// EraseConversation deletes one whose tasks have been erased. It returns ErrChanged, and deletes
	// nothing, if it has a task. One that is not stored is no error.
	EraseConversation(ctx context.Context, c Conversation) error
}

// ConversationQuery asks for one user's conversations.
type ConversationQuery struct {
	Tenant, User string
	// Limit must be positive.
	Limit     int
	PageToken string
}

// Listed is a conversation in a list.
type Listed struct {
	// Key is what the store calls the conversation among those of its user.
	Key     string
	Written time.Time
	// FirstTask is the oldest task that is stored, or nil.
	FirstTask *meshv1.TaskRecord
	// Oldest and Newest are nil if it has no exchange.
	Oldest, Newest *meshv1.Exchange
}

// UnlistedMark ends the key of a conversation that is not listed, so that a list need not read it. No Hash has it.
const UnlistedMark = "=unlisted"

// Marked returns a conversation's key, given a Hash of its name.
func Marked(hash, contextID string) string {
	if strings.HasPrefix(contextID, subjects.UnlistedPrefix) {
		return hash + UnlistedMark
	}
	return hash
}

const standInPrefix = "~"

// ContextID returns the conversation's context id, or else its stand-in.
func (l Listed) ContextID() string {
	return cmp.Or(l.FirstTask.GetTask().GetContextId(), l.Newest.GetContextId(), standInPrefix+l.Key)
}

// StandsFor returns the Key that a context id stands for, if it has the form of a stand-in.
func (c Conversation) StandsFor() (key string, ok bool) {
	key, ok = strings.CutPrefix(c.ContextID, standInPrefix)
	return key, ok && Token(key) == key
}

// Kept is the content of a conversation. Work may be nil.
type Kept struct {
	Exchanges []*meshv1.Exchange
	Summary   string
	Work      *meshv1.WorkMemory
	State     []byte
}
