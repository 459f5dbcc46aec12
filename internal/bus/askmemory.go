package bus

import (
	"context"
	"errors"

	"github.com/nats-io/nats.go/micro"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/sluice/sluice/internal/base/fault"
	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/base/subjects"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

// The verbs that memory answers for other services, with a text.
const (
	// SaltVerb gives [Vault.Salt] to the gateway, which has no key.
	SaltVerb = "salt"
	// PlaceholdersVerb lists those that the store has of a conversation, with spaces between them.
	PlaceholdersVerb = "placeholders"
)

// AskMemory asks one of those verbs. Its error is an outage, or memory's own.
func (b *Bus) AskMemory(ctx context.Context, verb string, c Conversation) (string, error) {
	ctx, cancel := bounded(ctx)
	defer cancel()
	request, err := proto.Marshal(&meshv1.NotesRequest{User: c.User, ContextId: c.ContextID})
	if err != nil {
		return "", err
	}
	msg, err := b.JS.Conn().RequestWithContext(ctx, subjects.Export(b.Orchestrator, c.Tenant, verb), request)
	if err != nil {
		return "", fault.Outage(err)
	}
	switch code := msg.Header.Get(micro.ErrorCodeHeader); code {
	case "":
		reply := new(wrapperspb.StringValue)
		err := proto.Unmarshal(msg.Data, reply)
		return reply.GetValue(), err
	case sluicev1.CodeUpstreamUnavailable:
		return "", fault.Outage(errors.New("memory could not answer the verb " + verb))
	default:
		return "", fault.New(code, errors.New("memory has refused the verb "+verb))
	}
}
