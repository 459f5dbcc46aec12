package memory

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/sluice/sluice/internal/base/fault"
	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/base/subjects"
	"github.com/sluice/sluice/internal/store"
	"github.com/sluice/sluice/internal/turn"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

const (
	defaultPage, largestPage = 50, 200
	// replyBytes leaves room in one message for a last event of the largest size.
	replyBytes = 128 << 10
)

var (
	errNotFound     = fault.New(sluicev1.CodeNotFound, nil)
	errBadPageToken = fault.Public(sluicev1.CodeInvalidRequest, "api.page_token")
)

func pageSize(asked uint32) int { return int(min(cmp.Or(asked, defaultPage), largestPage)) }

// record returns a task that the user may see. An empty user is the application itself.
func (a *api) record(ctx context.Context, task, user string) (*meshv1.TaskRecord, error) {
	if !subjects.ValidID(task) {
		return nil, errNotFound
	}
	record, err := a.store.Task(ctx, a.tenant, task)
	if errors.Is(err, store.ErrNoTask) || err == nil && user != "" && user != record.GetTask().GetUser() {
		return nil, errNotFound
	}
	return record, err
}

// snapshot adds the events of a turn that has not closed, so that a look-up is never
// staler than an event which the asker has seen.
func (a *api) snapshot(ctx context.Context, record *meshv1.TaskRecord) (*sluicev1.Task, error) {
	task := record.GetTask()
	if record.GetTurn() == "" {
		return task, nil
	}
	task = proto.CloneOf(task)
	task.Status = &sluicev1.Status{State: sluicev1.State_STATE_WORKING}
	for stored, err := range a.bus.Events.After(ctx, a.tenant, task.GetTaskId(), record.GetEventCursor()) {
		if err != nil {
			return nil, err
		}
		task.Apply(stored.Event)
	}
	return task, nil
}

func (a *api) get(ctx context.Context, req *sluicev1.GetRequest) (*sluicev1.Task, error) {
	record, err := a.record(ctx, req.GetTaskId(), req.GetUser())
	if err != nil {
		return nil, err
	}
	return a.snapshot(ctx, record)
}

func (a *api) events(ctx context.Context, req *sluicev1.EventsRequest) (*sluicev1.EventsResponse, error) {
	record, err := a.record(ctx, req.GetTaskId(), req.GetUser())
	if errors.Is(err, errNotFound) && req.GetInboxSequence() > 0 && req.GetAfter() == 0 {
		return a.erasedSubmit(ctx, req)
	}
	if err != nil {
		return nil, err
	}
	res, next, stored := &sluicev1.EventsResponse{}, req.GetAfter()+1, record.GetTask().GetSequence()
	// An idle follower asks again and again, so "nothing new" takes one read.
	last, err := a.bus.Events.Last(ctx, a.tenant, req.GetTaskId())
	if err != nil || max(last.GetSequence(), stored) < next {
		return res, err
	}
	var cursor uint64
	if stored < next {
		cursor = record.GetEventCursor()
	}
	size := 0
	for event, err := range a.bus.Events.After(ctx, a.tenant, req.GetTaskId(), cursor) {
		if err != nil {
			return nil, err
		}
		if event.GetSequence() < next {
			continue
		}
		if event.GetSequence() > next {
			break
		}
		res.More = size > replyBytes
		if res.GetMore() {
			break
		}
		res.Events, next, size = append(res.Events, event.Event), next+1, size+proto.Size(event.Event)
	}
	if len(res.GetEvents()) == 0 {
		turn := turn.IDOf(record.GetTask().GetUser(), req.GetMessageId())
		res.Repeat = turn != record.GetTurn() && slices.Contains(record.GetTurns(), turn)
		res.Snapshot, err = a.snapshot(ctx, record)
	}
	return res, err
}

// erasedSubmit ends the wait for a message that was erased with its user. Any other may be in the inbox still.
func (a *api) erasedSubmit(ctx context.Context, req *sluicev1.EventsRequest) (*sluicev1.EventsResponse, error) {
	user, err := a.store.User(ctx, a.tenant, req.GetUser())
	if err != nil || user.GetForgottenAt() == nil {
		return nil, cmp.Or[error](err, errNotFound)
	}
	erased, err := a.bus.Erased(ctx, a.tenant, req.GetUser(), user.GetForgottenAt().AsTime(), req.GetInboxSequence())
	if err != nil || !erased {
		return nil, cmp.Or[error](err, errNotFound)
	}
	return &sluicev1.EventsResponse{Repeat: true, Snapshot: &sluicev1.Task{
		TaskId: req.GetTaskId(), User: req.GetUser(), MessageId: req.GetMessageId(), Sequence: 1,
		Status: &sluicev1.Status{State: sluicev1.State_STATE_CANCELED}, UpdatedAt: user.GetForgottenAt(),
	}}, nil
}

func (a *api) list(ctx context.Context, req *sluicev1.ListRequest) (*sluicev1.ListResponse, error) {
	records, token, err := a.store.List(ctx, store.ListQuery{
		Tenant: a.tenant, User: req.GetUser(), ContextID: req.GetContextId(), State: req.GetState(),
		Limit: pageSize(req.GetPageSize()), PageToken: req.GetPageToken(),
	})
	if errors.Is(err, store.ErrBadPageToken) {
		return nil, errBadPageToken
	}
	if err != nil {
		return nil, err
	}
	res := &sluicev1.ListResponse{NextPageToken: token}
	for _, record := range records {
		task, err := a.snapshot(ctx, record)
		if err != nil {
			return nil, err
		}
		task.Artifact = nil
		status := task.GetStatus()
		task.Status = &sluicev1.Status{
			State: status.GetState(), Failure: status.GetFailure(), HadSideEffect: status.GetHadSideEffect(),
		}
		if req.GetState() == sluicev1.State_STATE_UNSPECIFIED || req.GetState() == task.GetStatus().GetState() {
			res.Tasks = append(res.Tasks, task)
		}
	}
	return res, nil
}

func (a *api) upload(ctx context.Context, req *sluicev1.UploadRequest) (*sluicev1.UploadResponse, error) {
	if !subjects.ValidID(req.GetTaskId()) || len(req.GetRaw()) == 0 || len(req.GetRaw()) > subjects.ChunkBytes {
		return nil, fault.Public(sluicev1.CodeInvalidRequest, "api.upload", "limit", subjects.ChunkBytes)
	}
	chunk, err := a.bus.Blobs.Upload(ctx, a.tenant, req.GetTaskId(), req.GetRaw())
	return &sluicev1.UploadResponse{Chunk: chunk}, err
}

// download serves only chunks that the task or its history shows: its other blobs are unverified.
func (a *api) download(ctx context.Context, req *sluicev1.DownloadRequest) (*sluicev1.DownloadResponse, error) {
	record, err := a.record(ctx, req.GetTaskId(), req.GetUser())
	if err != nil {
		return nil, err
	}
	task, err := a.snapshot(ctx, record)
	if err != nil {
		return nil, err
	}
	hasChunk := func(p *sluicev1.Part) bool { return holdsChunk(p, req.GetChunk()) }
	shown := slices.Concat(task.GetArtifact().GetParts(), task.GetStatus().GetParts())
	if !slices.ContainsFunc(shown, hasChunk) {
		exchanges, err := a.exchanges(ctx, record)
		if err != nil {
			return nil, err
		}
		for _, e := range exchanges {
			shown = append(append(shown, e.GetRequest()...), e.GetAnswer()...)
		}
	}
	i := slices.IndexFunc(shown, hasChunk)
	if i < 0 {
		return nil, fault.Public(sluicev1.CodeNotFound, "api.no_chunk")
	}
	if strings.HasPrefix(req.GetChunk(), revealedPrefix) {
		return a.downloadRevealed(ctx, req, task.GetContextId(), shown[i])
	}
	raw, err := a.bus.Blobs.Chunk(ctx, a.tenant, shown[i].GetBlob().GetTaskId(), req.GetChunk())
	return &sluicev1.DownloadResponse{Raw: raw}, err
}
