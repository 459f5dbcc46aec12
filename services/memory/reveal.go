package memory

import (
	"context"
	"slices"
	"strconv"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/sluice/sluice/internal/base/fault"
	"github.com/sluice/sluice/internal/base/subjects"
	"github.com/sluice/sluice/internal/bus"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

// revealedPrefix begins the chunks of a blob with its values in it. They are made for each download, and never stored.
const revealedPrefix = "revealed-"

// A reading puts sealed values into what one user has been told. It is the only way by which they get to a client.
type reading struct {
	*api
	conversation bus.Conversation
	unsealed     *bus.Unsealed
	// chunks are those of the blobs that it has revealed.
	chunks map[string][]byte
}

func isSealed(part *sluicev1.Part) bool { return len(part.GetSealed()) > 0 }

// told returns the lists of parts in a reply that guard-out has released, and their conversation.
func told(reply proto.Message) (lists [][]*sluicev1.Part, contextID string) {
	switch reply := reply.(type) {
	case *sluicev1.Task:
		return [][]*sluicev1.Part{reply.GetArtifact().GetParts(), reply.GetStatus().GetParts()}, reply.GetContextId()
	case *sluicev1.EventsResponse:
		lists, contextID = told(reply.GetSnapshot())
		for _, e := range reply.GetEvents() {
			lists, contextID = append(lists, e.GetArtifact().GetParts(), e.GetStatus().GetParts()), e.GetContextId()
		}
	case *sluicev1.Transcript:
		contextID = reply.GetContextId()
		for _, e := range reply.GetExchanges() {
			lists = append(lists, e.GetAnswer())
		}
	}
	return lists, contextID
}

// reveal returns a reply as its asker gets it. An application that names no user gets the placeholders.
func (a *api) reveal(ctx context.Context, request, reply proto.Message) (proto.Message, error) {
	lists, contextID := told(reply)
	asker, named := request.(interface{ GetUser() string })
	if !named || asker.GetUser() == "" || !slices.ContainsFunc(slices.Concat(lists...), isSealed) {
		return reply, nil
	}
	reply = proto.Clone(reply)
	lists, _ = told(reply)
	r := a.reading(asker.GetUser(), contextID)
	for _, parts := range lists {
		for i, part := range parts {
			var err error
			if parts[i], err = r.part(ctx, part); err != nil {
				return nil, err
			}
		}
	}
	return reply, nil
}

func (a *api) reading(user, contextID string) *reading {
	return &reading{
		api: a, conversation: bus.Conversation{Tenant: a.tenant, User: user, ContextID: contextID},
		chunks: map[string][]byte{},
	}
}

// part returns a part with its values. One whose value has gone with its conversation keeps the placeholder.
func (r *reading) part(ctx context.Context, part *sluicev1.Part) (_ *sluicev1.Part, err error) {
	if !isSealed(part) {
		return part, nil
	}
	if r.unsealed == nil {
		if r.unsealed, err = r.bus.Vault.Unseal(ctx, r.conversation); err != nil {
			r.bus.Log.Error("an answer's values cannot be opened", "tenant", r.tenant, "error", err)
			return nil, err
		}
	}
	loaded, err := r.bus.Blobs.Load(ctx, r.tenant, []*sluicev1.Part{part}, false)
	if fault.IsOutage(err) {
		return nil, err
	}
	if err != nil {
		return part.WithJoins(nil), nil // The blob has gone with its task.
	}
	values := r.unsealed.WithIDs(part.GetSealed())
	revealed := values.Reveal(&sluicev1.Message{Parts: loaded}).GetParts()[0].WithJoins(nil)
	if blob := part.GetBlob(); blob != nil {
		content := append([]byte(revealed.GetText()), revealed.GetData()...)
		revealed.Content = &sluicev1.Part_Blob{Blob: r.blob(blob, content)}
	}
	return revealed, nil
}

func (r *reading) blob(stored *sluicev1.Blob, content []byte) *sluicev1.Blob {
	blob := &sluicev1.Blob{Kind: stored.GetKind(), TaskId: stored.GetTaskId(), Size: uint32(len(content))}
	for raw := range slices.Chunk(content, subjects.ChunkBytes) {
		chunk := revealedName(stored) + strconv.Itoa(len(blob.GetChunks()))
		blob.Chunks, r.chunks[chunk] = append(blob.Chunks, chunk), raw
	}
	return blob
}

func revealedName(stored *sluicev1.Blob) string {
	return revealedPrefix + subjects.ID(stored.GetChunks()...) + "-"
}

// holdsChunk reports whether a part has a chunk, as it is stored or as it is revealed.
func holdsChunk(part *sluicev1.Part, chunk string) bool {
	return slices.Contains(part.GetBlob().GetChunks(), chunk) ||
		isSealed(part) && part.GetBlob() != nil && strings.HasPrefix(chunk, revealedName(part.GetBlob()))
}

// downloadRevealed makes one chunk of a part's revealed blob again.
func (a *api) downloadRevealed(
	ctx context.Context, req *sluicev1.DownloadRequest, contextID string, part *sluicev1.Part,
) (*sluicev1.DownloadResponse, error) {
	r := a.reading(req.GetUser(), contextID)
	if _, err := r.part(ctx, part); err != nil {
		return nil, err
	}
	if req.GetUser() == "" || r.chunks[req.GetChunk()] == nil {
		return nil, fault.Public(sluicev1.CodeNotFound, "api.no_chunk")
	}
	return &sluicev1.DownloadResponse{Raw: r.chunks[req.GetChunk()]}, nil
}
