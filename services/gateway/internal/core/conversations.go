package core

import (
	"cmp"
	"context"
	"io"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/sluice/sluice/client"
	"github.com/sluice/sluice/internal/base/subjects"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

// FilesPath begins the path of a stored file, which goes on with its task and its id.
const FilesPath = "/files/"

// Conversations returns a page of the user's conversations.
func (c *Call) Conversations(
	ctx context.Context, query *sluicev1.ConversationListRequest,
) (*sluicev1.ConversationListResponse, error) {
	query.User = c.User
	return c.mesh.Conversations(ctx, query)
}

// Conversation returns a page of one of them.
func (c *Call) Conversation(ctx context.Context, query *sluicev1.ConversationGetRequest) (*sluicev1.Transcript, error) {
	query.User = c.User
	return c.mesh.ConversationPage(ctx, query)
}

// DeleteConversation returns once one of them is gone.
func (c *Call) DeleteConversation(ctx context.Context, contextID string) error {
	return c.mesh.DeleteConversation(ctx, c.User, contextID)
}

// History calls visit with the exchanges of one of the user's tasks, newest first, until that returns false.
func (c *Call) History(ctx context.Context, task string, visit func(*sluicev1.Exchange) bool) error {
	query := &sluicev1.HistoryRequest{TaskId: task, User: c.User}
	for more := true; more; more = query.GetPageToken() != "" {
		page, err := c.mesh.HistoryPage(ctx, query)
		if err != nil {
			return err
		}
		for _, e := range slices.Backward(page.GetExchanges()) {
			if !visit(e) {
				return nil
			}
		}
		query.PageToken = page.GetNextPageToken()
	}
	return nil
}

func fileID(blob *sluicev1.Blob) string { return subjects.ID(blob.GetChunks()...) }

var blobTypes = map[sluicev1.Blob_Kind]string{
	sluicev1.Blob_KIND_TEXT: "text/plain", sluicev1.Blob_KIND_DATA: "application/json",
}

// Linked returns a task's parts with a link in the place of each blob, so that reading a
// history back never costs as much as its files. Base is the gateway's address.
func Linked(base, task string, parts []*sluicev1.Part) []*sluicev1.Part {
	parts = slices.Clone(parts)
	for i, part := range parts {
		if blob := part.GetBlob(); blob != nil {
			parts[i] = proto.CloneOf(part)
			parts[i].Content = &sluicev1.Part_Url{Url: base + FilesPath + task + "/" + fileID(blob)}
			parts[i].MediaType = cmp.Or(part.GetMediaType(), blobTypes[blob.GetKind()])
		}
	}
	return parts
}

// File returns the part that such a link stands for, or client.ErrNotFound.
func (c *Call) File(ctx context.Context, task, id string) (found *sluicev1.Part, _ error) {
	if err := c.name(task); err != nil {
		return nil, err
	}
	err := c.History(ctx, task, func(e *sluicev1.Exchange) bool {
		for _, part := range slices.Concat(e.GetRequest(), e.GetAnswer()) {
			if part.GetBlob() != nil && fileID(part.GetBlob()) == id {
				found = part
			}
		}
		return found == nil
	})
	if found == nil {
		return nil, cmp.Or(err, client.ErrNotFound)
	}
	return found, nil
}

// Download writes the content of a part of the call's task, with one chunk in memory at a time.
func (c *Call) Download(ctx context.Context, w io.Writer, part *sluicev1.Part) error {
	if err := c.reserve(ctx, 2*min(int(part.GetBlob().GetSize()), subjects.ChunkBytes)); err != nil {
		return err
	}
	return c.mesh.Download(ctx, w, c.User, c.TaskID, part)
}
