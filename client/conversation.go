package client

import (
	"context"
	"errors"
	"slices"

	"google.golang.org/protobuf/proto"

	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

// largestPage is the most that the mesh gives for one request.
const largestPage = 200

// ErrNoConversation means that the user has no such conversation.
var ErrNoConversation = errors.New("there is no such conversation")

// Conversations returns a page of a user's conversations, last changed first.
func (c *Client) Conversations(
	ctx context.Context, query *sluicev1.ConversationListRequest,
) (*sluicev1.ConversationListResponse, error) {
	page := new(sluicev1.ConversationListResponse)
	if err := c.request(ctx, "conversation-list", query, page); err != nil {
		return nil, err
	}
	return page, nil
}

// Conversation returns all that is stored of a conversation's turns, oldest first, or
// [ErrNoConversation]. Files are blobs, for [Client.Download].
func (c *Client) Conversation(ctx context.Context, user, contextID string) (*sluicev1.Transcript, error) {
	return joinPages(func(token string) (*sluicev1.Transcript, error) {
		return c.ConversationPage(ctx, &sluicev1.ConversationGetRequest{
			User: user, ContextId: contextID, PageSize: largestPage, PageToken: token,
		})
	})
}

// ConversationPage is [Client.Conversation] for the newest turns, or for those before an earlier page's.
func (c *Client) ConversationPage(
	ctx context.Context, query *sluicev1.ConversationGetRequest,
) (*sluicev1.Transcript, error) {
	page, err := c.transcript(ctx, "conversation-get", query.GetUser(), query)
	if errors.Is(err, ErrNotFound) {
		return nil, ErrNoConversation
	}
	return page, err
}

// History returns the turns of one task, oldest first.
func (c *Client) History(ctx context.Context, user, taskID string) (*sluicev1.Transcript, error) {
	return joinPages(func(token string) (*sluicev1.Transcript, error) {
		return c.HistoryPage(ctx, &sluicev1.HistoryRequest{
			TaskId: taskID, User: user, PageSize: largestPage, PageToken: token,
		})
	})
}

// HistoryPage is [Client.History] for the newest turns, or for those before an earlier page's.
func (c *Client) HistoryPage(ctx context.Context, query *sluicev1.HistoryRequest) (*sluicev1.Transcript, error) {
	return c.transcript(ctx, "history", query.GetUser(), query)
}

func (c *Client) transcript(ctx context.Context, verb, user string, query proto.Message) (*sluicev1.Transcript, error) {
	page := new(sluicev1.Transcript)
	if err := c.request(ctx, verb, query, page); err != nil {
		return nil, err
	}
	for _, e := range page.GetExchanges() {
		if err := c.inline(ctx, user, e.GetTaskId(), e.GetRequest(), e.GetAnswer()); err != nil {
			return nil, err
		}
	}
	return page, nil
}

func joinPages(read func(token string) (*sluicev1.Transcript, error)) (*sluicev1.Transcript, error) {
	var pages [][]*sluicev1.Exchange
	for token := ""; ; {
		page, err := read(token)
		if err != nil {
			return nil, err
		}
		pages, token = append(pages, page.GetExchanges()), page.GetNextPageToken()
		if token == "" {
			slices.Reverse(pages)
			page.Exchanges = slices.Concat(pages...)
			page.Sort()
			return page, nil
		}
	}
}

// DeleteConversation cancels a conversation's open tasks, and erases it with all of its tasks. It
// returns nil once they are gone, or [ErrNoConversation]. After any other error, call it again.
func (c *Client) DeleteConversation(ctx context.Context, user, contextID string) error {
	request := &sluicev1.ConversationDeleteRequest{User: user, ContextId: contextID}
	for begun := false; ; begun = true {
		reply := new(sluicev1.ConversationDeleteResponse)
		switch err := c.request(ctx, "conversation-delete", request, reply); {
		case errors.Is(err, ErrNotFound) && begun:
			return nil
		case errors.Is(err, ErrNotFound):
			return ErrNoConversation
		case err != nil, reply.GetDone():
			return err
		}
	}
}
