// Package conversationsdoor is the gateway's door by which users list, read and delete their own
// conversations, and fetch the files in them.
package conversationsdoor

import (
	"cmp"
	"context"
	"log/slog"
	"mime"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/sluice/sluice/internal/project/config"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
	"github.com/sluice/sluice/services/gateway/internal/core"
)

const (
	listPath = "/conversations"
	// patience is how long a deletion may take beyond the turn that it has to wait for.
	patience = 5 * time.Minute
)

// Door implements core.Door.
type Door struct{ log *slog.Logger }

// New returns the door.
func New(log *slog.Logger) *Door { return &Door{log: log} }

// Serves reports whether a path is this door's.
func Serves(path string) bool {
	return strings.HasPrefix(path+"/", listPath+"/") || strings.HasPrefix(path, core.FilesPath)
}

// Extras implements core.Door.
func (*Door) Extras() core.Extras { return core.Extras{} }

// ServePublic implements core.Door. Nothing here is public.
func (*Door) ServePublic(http.ResponseWriter, *http.Request, *config.Project, config.Gateway) (bool, *core.Refusal) {
	return false, nil
}

// A request is one that has been admitted.
type request struct {
	*core.Call
	w http.ResponseWriter
	r *http.Request
}

// Serve implements core.Door.
func (d *Door) Serve(w http.ResponseWriter, r *http.Request, c *core.Call, _ []byte) {
	q := &request{Call: c, w: w, r: r}
	// A context id is any text, so it is all the rest of the path.
	contextID := strings.TrimPrefix(strings.TrimPrefix(r.URL.Path, listPath), "/")
	file, isFile := strings.CutPrefix(r.URL.Path, core.FilesPath)
	var err error
	switch {
	case r.Method == http.MethodGet && isFile:
		err = q.file(file)
	case r.Method == http.MethodGet && contextID == "":
		err = q.answer(q.list)
	case r.Method == http.MethodGet:
		err = q.answer(func(ctx context.Context) (proto.Message, error) { return q.read(ctx, contextID) })
	case isFile || contextID == "":
		err = q.refuseMethod("GET")
	case r.Method == http.MethodDelete:
		err = q.delete(contextID)
	default:
		err = q.refuseMethod("GET, DELETE")
	}
	if err != nil {
		d.fail(q, err)
	}
}

func (q *request) refuseMethod(allowed string) error {
	q.w.Header().Set("Allow", allowed)
	return core.Refuse(http.StatusMethodNotAllowed, "gateway.method", "methods", allowed)
}

// answer sends what a method returns, if the token still holds by then.
func (q *request) answer(method func(context.Context) (proto.Message, error)) error {
	var reply proto.Message
	if err := q.WhileTokenHolds(q.r.Context(), func(ctx context.Context) (err error) {
		reply, err = method(ctx)
		return err
	}); err != nil {
		return err
	}
	body, err := sluicev1.MarshalJSON(reply)
	if err != nil {
		return err
	}
	q.w.Header().Set("Content-Type", "application/json")
	_, _ = q.w.Write(append(body, '\n')) // Nobody is left to tell.
	return nil
}

func paging(query url.Values) (size uint32, token string, _ error) {
	if !query.Has("pageSize") {
		return 0, query.Get("pageToken"), nil
	}
	asked, err := strconv.ParseUint(query.Get("pageSize"), 10, 32)
	if err != nil {
		return 0, "", core.Invalid("gateway.page_size")
	}
	return uint32(asked), query.Get("pageToken"), nil
}

func (q *request) list(ctx context.Context) (proto.Message, error) {
	size, token, err := paging(q.r.URL.Query())
	if err != nil {
		return nil, err
	}
	return q.Conversations(ctx, &sluicev1.ConversationListRequest{PageSize: size, PageToken: token})
}

func (q *request) read(ctx context.Context, contextID string) (proto.Message, error) {
	size, token, err := paging(q.r.URL.Query())
	if err != nil {
		return nil, err
	}
	page, err := q.Conversation(ctx,
		&sluicev1.ConversationGetRequest{ContextId: contextID, PageSize: size, PageToken: token})
	if err != nil {
		return nil, err
	}
	base := core.BaseURL(q.r, q.Table)
	var parts []*sluicev1.Part
	for _, e := range page.GetExchanges() {
		e.Request = core.Linked(base, e.GetTaskId(), e.GetRequest())
		e.Answer = core.Linked(base, e.GetTaskId(), e.GetAnswer())
		parts = append(append(parts, e.GetRequest()...), e.GetAnswer()...)
	}
	return page, q.Reserve(ctx, parts)
}

// delete goes on if the client leaves, so that closing a page does not keep half a conversation.
func (q *request) delete(contextID string) error {
	longest := q.Project.Orchestrator.TurnTimeout + patience
	ctx, cancel := context.WithTimeout(context.WithoutCancel(q.r.Context()), longest)
	defer cancel()
	// It may wait as long as a stream does, so it counts as one.
	if err := q.Streaming(func() error { return q.DeleteConversation(ctx, contextID) }); err != nil {
		return err
	}
	q.w.WriteHeader(http.StatusNoContent)
	return nil
}

// file never lets a browser show the bytes, which a user or a child chose, as a page of this origin.
func (q *request) file(path string) error {
	task, id, _ := strings.Cut(path, "/")
	part, err := q.File(q.r.Context(), task, id)
	if err != nil {
		return err
	}
	header := q.w.Header()
	header.Set("Content-Type", "application/octet-stream")
	header.Set("Content-Security-Policy", "sandbox; default-src 'none'")
	header.Set("Content-Disposition",
		mime.FormatMediaType("attachment", map[string]string{"filename": cmp.Or(part.GetFilename(), "file")}))
	header.Set("Content-Length", strconv.FormatUint(uint64(part.GetBlob().GetSize()), 10))
	if q.Download(q.r.Context(), q.w, part) != nil {
		// The status may have gone out, so only a broken connection tells the client.
		panic(http.ErrAbortHandler)
	}
	return nil
}
