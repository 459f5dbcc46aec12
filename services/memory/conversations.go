package memory

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"github.com/tidwall/gjson"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/sluice/sluice/internal/base/fault"
	"github.com/sluice/sluice/internal/base/subjects"
	"github.com/sluice/sluice/internal/store"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

// titleLength is in characters.
const titleLength = 80

var errNoConversation = fault.Public(sluicev1.CodeNotFound, "api.no_conversation")

// conversation checks the names in a request. To the store's lists, an empty one would match everything.
func (a *api) conversation(user, contextID string) (store.Conversation, error) {
	name := store.Conversation{Tenant: a.tenant, User: user, ContextID: contextID}
	if user == "" {
		return name, errNoUser
	}
	if !subjects.ValidName(contextID) {
		return name, fault.Public(sluicev1.CodeInvalidRequest, "api.context_id", "limit", subjects.MaxNameLength)
	}
	return name, nil
}

// kept returns what a conversation keeps, which is nothing if it is not stored.
func (a *api) kept(ctx context.Context, user, contextID string) (store.Kept, error) {
	kept, err := a.store.Conversation(ctx, store.Conversation{Tenant: a.tenant, User: user, ContextID: contextID})
	if errors.Is(err, store.ErrNoConversation) {
		return kept, nil
	}
	return kept, err
}

func (a *api) listConversations(
	ctx context.Context, req *sluicev1.ConversationListRequest,
) (*sluicev1.ConversationListResponse, error) {
	if req.GetUser() == "" {
		return nil, errNoUser
	}
	found, token, err := a.store.ListConversations(ctx, store.ConversationQuery{
		Tenant: a.tenant, User: req.GetUser(), Limit: pageSize(req.GetPageSize()), PageToken: req.GetPageToken(),
	})
	if errors.Is(err, store.ErrBadPageToken) {
		return nil, errBadPageToken
	}
	if err != nil {
		return nil, err
	}
	res := &sluicev1.ConversationListResponse{NextPageToken: token}
	for _, listed := range found {
		request, err := a.oldestRequest(ctx, listed)
		if err != nil {
			return nil, err
		}
		res.Conversations = append(res.Conversations, &sluicev1.Conversation{
			ContextId: listed.ContextID(), Title: title(request), UpdatedAt: timestamppb.New(listed.Written),
		})
	}
	return res, nil
}

// oldestRequest takes the first task's, unless that was refused or the conversation has an older one.
func (a *api) oldestRequest(ctx context.Context, listed store.Listed) ([]*sluicev1.Part, error) {
	created := listed.FirstTask.GetTask().GetCreatedAt().AsTime()
	if listed.FirstTask == nil || listed.Oldest != nil && listed.Oldest.GetTime().AsTime().Before(created) {
		return listed.Oldest.GetRequest(), nil
	}
	exchanges, err := a.exchanges(ctx, listed.FirstTask)
	if len(exchanges) > 0 && len(exchanges[0].GetRequest()) > 0 {
		return exchanges[0].GetRequest(), nil
	}
	return listed.Oldest.GetRequest(), err
}

// title returns the start of a request's text, on one line. For one without text, such as a call of a tool, it
// takes the names and the data of its parts.
func title(request []*sluicev1.Part) string {
	return cmp.Or(firstLine(request, (*sluicev1.Part).GetText), firstLine(request, described))
}

func described(part *sluicev1.Part) string {
	var fields []string
	if data := gjson.ParseBytes(part.GetData()); data.IsObject() {
		for name, value := range data.ForEach {
			fields = append(fields, name.Str+": "+value.String())
			if len(fields) == titleLength {
				break
			}
		}
	}
	return part.GetFilename() + " " + strings.Join(fields, ", ")
}

func firstLine(request []*sluicev1.Part, text func(*sluicev1.Part) string) string {
	var line []rune
	for _, part := range request {
		for word := range strings.FieldsSeq(text(part)) {
			if len(line) > 0 {
				line = append(line, ' ')
			}
			for _, r := range word {
				if len(line) >= titleLength {
					return string(line[:titleLength-1]) + "…"
				}
				line = append(line, r)
			}
		}
	}
	return string(line)
}
