package memory

import (
	"context"
	"slices"
	"time"

	"github.com/sluice/sluice/internal/base/backoff"
	"github.com/sluice/sluice/internal/base/fault"
	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/base/subjects"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

// forgetWait is how long the verb works on an erasure before it leaves it to Tidy.
const forgetWait = 5 * time.Second

// Elsewhere an empty user stands for the whole tenant.
var errNoUser = fault.Public(sluicev1.CodeInvalidRequest, "api.no_user")

func (a *api) listMemories(ctx context.Context, req *sluicev1.MemoryListRequest) (*sluicev1.MemoryListResponse, error) {
	if req.GetUser() == "" {
		return nil, errNoUser
	}
	r, err := a.store.User(ctx, a.tenant, req.GetUser())
	return &sluicev1.MemoryListResponse{Memories: r.GetMemories()}, err
}

func (a *api) deleteMemory(
	ctx context.Context, req *sluicev1.MemoryDeleteRequest,
) (deleted *sluicev1.Memory, err error) {
	if req.GetUser() == "" {
		return nil, errNoUser
	}
	err = changeUser(ctx, a.store, a.tenant, req.GetUser(), func(r *meshv1.UserRecord) (bool, error) {
		i := slices.IndexFunc(r.GetMemories(), func(m *sluicev1.Memory) bool { return m.GetId() == req.GetId() })
		if i < 0 {
			return false, fault.Public(sluicev1.CodeNotFound, "api.no_memory")
		}
		deleted = r.GetMemories()[i]
		r.Memories = slices.Delete(r.GetMemories(), i, i+1)
		return true, nil
	})
	return deleted, err
}

func (a *api) forget(ctx context.Context, req *sluicev1.MemoryForgetRequest) (*sluicev1.MemoryForgetResponse, error) {
	if req.GetUser() == "" {
		return nil, errNoUser
	}
	if req.GetActor() != "" && !subjects.ValidName(req.GetActor()) {
		return nil, fault.Public(sluicev1.CodeInvalidRequest, "api.actor", "limit", subjects.MaxNameLength)
	}
	if !req.GetWaitOnly() {
		if err := a.markErased(ctx, a.store, a.tenant, req.GetUser(), req.GetActor()); err != nil {
			return nil, err
		}
	}
	ctx, cancel := context.WithTimeout(ctx, forgetWait)
	defer cancel()
	for pause := backoff.New(20*time.Millisecond, time.Second); ; pause.Wait(ctx) {
		done, err := a.erase(ctx, a.store, a.tenant, req.GetUser())
		if done || ctx.Err() != nil {
			return &sluicev1.MemoryForgetResponse{Done: done}, nil
		}
		if err != nil {
			a.bus.Log.Warn("an erasure will be tried again", "tenant", a.tenant, "error", err)
		}
	}
}
