package memory

import (
	"context"
	"encoding/json"

	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/sluice/sluice/internal/api/explanation"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

// explain answers with the JSON that the staff API has for a task.
func (a *api) explain(ctx context.Context, req *sluicev1.GetRequest) (*wrapperspb.BytesValue, error) {
	record, err := a.record(ctx, req.GetTaskId(), req.GetUser())
	if err != nil {
		return nil, err
	}
	explained, err := explanation.Of(ctx, a.bus, a.store, record)
	if err != nil {
		return nil, err
	}
	text, err := json.Marshal(explained)
	return wrapperspb.Bytes(text), err
}

// conversationOfTask is how the console reads a conversation. It names no user, so no sealed value is revealed.
func (a *api) conversationOfTask(ctx context.Context, req *sluicev1.HistoryRequest) (*sluicev1.Transcript, error) {
	record, err := a.record(ctx, req.GetTaskId(), req.GetUser())
	if err != nil {
		return nil, err
	}
	return a.getConversation(ctx, &sluicev1.ConversationGetRequest{
		User: record.GetTask().GetUser(), ContextId: record.GetTask().GetContextId(),
		PageSize: req.GetPageSize(), PageToken: req.GetPageToken(),
	})
}
