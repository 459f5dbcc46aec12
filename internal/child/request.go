package child

import (
	"crypto/sha256"
	"fmt"
	"log/slog"

	"github.com/sluice/sluice/internal/base/meshv1"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

// Request is one call.
type Request struct {
	Alias string
	// Message is all the content that the child sees. Its parts must not be blobs. A child
	// that takes arguments gets only the first data part.
	Message *sluicev1.Message
	// MessageID and ContextID are the ids that the child sees.
	MessageID, ContextID string
	User, Tenant         string
	// Conversation is set for a protocol that reads it, on a call that the router has planned.
	Conversation *Conversation
	// Language is the tag of the user's, or empty.
	Language string
	// Instructions are Sluice's own, for a model. They follow its prompt.
	Instructions string
	// ToolAccess is set for an agent that has tools. Its token is taken out of whatever comes back.
	ToolAccess *ToolAccess
	// Log gets the child's own error text. Nil means the default logger.
	Log *slog.Logger

	// TaskID is the child's task from an earlier Ask. With Reply, Message answers that
	// task's question. Without, the task is followed and Message is not sent again.
	TaskID string
	Reply  bool
	// Follows goes with Reply, for a task that waits for someone other than the user. The child is asked how
	// the task stands, and is never sent Message.
	Follows bool
	// Address, if set, is from the result that asked the question, and overrides the project's.
	Address *meshv1.Address
	// Target, if set, is what Pool.Target returned. The call goes there or nowhere.
	Target string
	// AtMostOnce allows another try only if the request provably was not sent.
	AtMostOnce bool
	// Resent says that a worker which is gone may have sent the request already.
	Resent bool
	// WantsData keeps a tool's plain return as data too, for a project that reads it so.
	WantsData bool
	// OnTask, if set, is told the id of the child's task as soon as there is one. It must not block.
	// Cancelling that task if Ask fails, or if the child asks a question, is then left to the caller.
	OnTask func(id string)
	// Write, if set, gets the answer of a child that is still writing. Once it has been
	// called, it gets all of a completed answer before Ask returns, and nothing is sent
	// again. Its error ends the call and is in the chain of Ask's.
	Write func(parts ...*sluicev1.Part) error
	// Hold is how many bytes of text the child may keep from Write without delaying the user.
	Hold int
	// Restart must be set with Write. It takes back all that has been written, for a child
	// that has replaced its answer.
	Restart func() error
}

// ToolAccess tells an agent where its tools are.
type ToolAccess struct{ URL, Token string }

// Conversation is what came before a call. Its parts must not be blobs, but for files.
type Conversation struct {
	Memories, Summary string
	Turns             []*meshv1.Exchange
}

// RequestFor returns a request on behalf of a turn's user. The child's message id is the
// same whenever task, turn and id are. Its context id is the same throughout the
// conversation, and differs from child to child.
func RequestFor(env *meshv1.Envelope, id, alias string, message *sluicev1.Message) Request {
	return Request{
		Alias: alias, Message: message, User: env.GetUser(), Tenant: env.GetTenant(), Language: env.GetLanguage(),
		MessageID: StableID("message", env.GetTenant(), env.GetTaskId(), env.GetTurn(), id),
		ContextID: StableID("context", env.GetTenant(), env.GetUser(), env.GetContextId(), alias),
		Log:       slog.With("task", env.GetTaskId()),
	}
}

// StableID hashes names into a UUID, the form that some agents insist on.
func StableID(names ...string) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", names))
	sum[6], sum[8] = sum[6]&0x0f|0x80, sum[8]&0x3f|0x80
	return fmt.Sprintf("%x-%x-%x-%x-%x", sum[:4], sum[4:6], sum[6:8], sum[8:10], sum[10:16])
}
