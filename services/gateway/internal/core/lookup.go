package core

import (
	"bytes"
	"context"
	"strings"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/sluice/sluice/client"
	"github.com/sluice/sluice/internal/base/subjects"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

// name says which task the call is about.
func (c *Call) name(id string) error {
	if id == "" {
		return Invalid("gateway.no_task")
	}
	if !subjects.ValidID(id) {
		return client.ErrNotFound
	}
	c.TaskID = id
	return nil
}

// LookUp returns one of the caller's tasks, which must not be changed. Requests for the same
// task share a look-up, but never one that began before them, since that could be stale.
func (c *Call) LookUp(ctx context.Context, id string) (*sluicev1.Task, error) {
	if err := c.name(id); err != nil {
		return nil, err
	}
	type lookUp struct {
		began time.Time
		task  *sluicev1.Task
	}
	for asked := time.Now(); ; {
		found, err := together(ctx, &c.gateway.lookUps, c.key(), func(ctx context.Context) (lookUp, error) {
			began := time.Now()
			task, err := c.mesh.Get(ctx, c.User, id)
			return lookUp{began, task}, err
		})
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		if !found.began.Before(asked) {
			return found.task, err
		}
	}
}

// download returns a blob's content, which must not be changed.
func (c *Call) download(ctx context.Context, task string, part *sluicev1.Part) ([]byte, error) {
	key := c.Tenant + " " + task + " " + strings.Join(part.GetBlob().GetChunks(), ",") + " " + c.User
	return together(ctx, &c.gateway.downloads, key, func(ctx context.Context) ([]byte, error) {
		content := bytes.NewBuffer(make([]byte, 0, part.GetBlob().GetSize()))
		err := c.mesh.Download(ctx, content, c.User, task, part)
		return content.Bytes(), err
	})
}

// together runs fetch once for all who ask under a key meanwhile. The one who asked first may
// leave, so only the client's own timeouts end it.
func together[T any](
	ctx context.Context, group *singleflight.Group, key string, fetch func(context.Context) (T, error),
) (T, error) {
	select {
	case result := <-group.DoChan(key, func() (any, error) { return fetch(context.WithoutCancel(ctx)) }):
		return result.Val.(T), result.Err
	case <-ctx.Done():
		var none T
		return none, ctx.Err()
	}
}
