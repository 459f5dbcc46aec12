package bus

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"google.golang.org/protobuf/proto"

	"github.com/sluice/sluice/internal/base/fault"
	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/base/subjects"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

// Blobs keeps large content in chunks, on subjects that name its task, so that it can be
// deleted with the task. A method's error is an outage, or a *fault.Error if no retry helps.
type Blobs struct {
	js     jetstream.JetStream
	names  Names
	stream jetstream.Stream
	// prefix begins the names of the chunks that put stores.
	prefix string
}

func (b *Blobs) subject(tenant, task, chunk string) string {
	return b.names.Subject("blob", tenant, task, chunk)
}

func (b *Blobs) write(ctx context.Context, tenant, task, chunk string, raw []byte) error {
	ctx, cancel := bounded(ctx)
	defer cancel()
	_, err := b.js.Publish(ctx, b.subject(tenant, task, chunk), raw)
	return fault.Outage(err)
}

// uploadPrefix marks chunks that an application stored. A submit may refer to no others.
const uploadPrefix = "u-"

// Upload stores one chunk for a submit that is yet to come, and returns its id.
func (b *Blobs) Upload(ctx context.Context, tenant, task string, raw []byte) (string, error) {
	chunk := uploadPrefix + rand.Text()
	return chunk, b.write(ctx, tenant, task, chunk, raw)
}

// IsUpload reports whether a chunk id has the form that Upload gives.
func IsUpload(chunk string) bool {
	return strings.HasPrefix(chunk, uploadPrefix) && subjects.ValidID(chunk)
}

// put names chunks by their content, so that a redelivery stores nothing new.
func (b *Blobs) put(
	ctx context.Context, tenant, task string, kind sluicev1.Blob_Kind, content []byte,
) (*sluicev1.Blob, error) {
	blob := &sluicev1.Blob{Kind: kind, TaskId: task}
	if err := b.extend(ctx, tenant, blob, content, nil); err != nil {
		return nil, err
	}
	return blob, nil
}

// extend adds content to a blob, and writes each of its chunks that is not among the stored ones.
func (b *Blobs) extend(ctx context.Context, tenant string, blob *sluicev1.Blob, content []byte, stored []string) error {
	blob.Size += uint32(len(content)) //nolint:gosec // bounded by request and reply limits
	for raw := range slices.Chunk(content, subjects.ChunkBytes) {
		chunk := b.prefix + subjects.ID(string(raw))
		blob.Chunks = append(blob.Chunks, chunk)
		if slices.Contains(stored, chunk) {
			continue
		}
		if err := b.write(ctx, tenant, blob.GetTaskId(), chunk, raw); err != nil {
			return err
		}
	}
	return nil
}

// Chunk returns one chunk.
func (b *Blobs) Chunk(ctx context.Context, tenant, task, chunk string) ([]byte, error) {
	if subjects.ValidID(task) && subjects.ValidID(chunk) {
		msg, err := lastMessage(ctx, b.stream, b.subject(tenant, task, chunk))
		if err != nil {
			return nil, err
		}
		if msg != nil {
			return msg.Data, nil
		}
	}
	return nil, fault.Public(sluicev1.CodeInvalidRequest, "request.missing_blob")
}

// Read returns a blob's content.
func (b *Blobs) Read(ctx context.Context, tenant string, blob *sluicev1.Blob) ([]byte, error) {
	var content []byte
	for _, chunk := range blob.GetChunks() {
		raw, err := b.Chunk(ctx, tenant, blob.GetTaskId(), chunk)
		if err != nil {
			return nil, err
		}
		if content = append(content, raw...); len(content) > int(blob.GetSize()) {
			break
		}
	}
	if len(content) != int(blob.GetSize()) {
		return nil, fault.Public(sluicev1.CodeInvalidRequest, "request.blob_size")
	}
	return content, nil
}

// Spill stores a message that is too large to travel.
func (b *Blobs) Spill(ctx context.Context, tenant, task string, m proto.Message) (*sluicev1.Blob, error) {
	content, err := proto.Marshal(m)
	if err != nil {
		return nil, fault.New(sluicev1.CodeInternalError, err)
	}
	return b.put(ctx, tenant, task, sluicev1.Blob_KIND_FILE, content)
}

// Unspill reads back what Spill stored.
func (b *Blobs) Unspill(ctx context.Context, tenant string, blob *sluicev1.Blob, m proto.Message) error {
	content, err := b.Read(ctx, tenant, blob)
	if err != nil {
		return err
	}
	if err := proto.Unmarshal(content, m); err != nil {
		return fault.New(sluicev1.CodeInternalError, err)
	}
	return nil
}

// Checkpoint returns the whole of a task's checkpoint, or nil.
func (b *Blobs) Checkpoint(ctx context.Context, task *meshv1.TaskRecord) (*meshv1.Checkpoint, error) {
	blob := task.GetCheckpoint().GetSpilled()
	if blob == nil {
		return task.GetCheckpoint(), nil
	}
	whole := &meshv1.Checkpoint{}
	if err := b.Unspill(ctx, task.GetTenant(), blob, whole); err != nil {
		return nil, err
	}
	return whole, nil
}

// Erase overwrites and deletes a blob's chunks.
func (b *Blobs) Erase(ctx context.Context, tenant string, blob *sluicev1.Blob) error {
	for _, chunk := range blob.GetChunks() {
		msg, err := lastMessage(ctx, b.stream, b.subject(tenant, blob.GetTaskId(), chunk))
		if msg != nil {
			err = fault.Outage(b.stream.SecureDeleteMsg(ctx, msg.Sequence))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Collect deletes the chunks, stored before the given time, of tasks that keep rejects.
func (b *Blobs) Collect(ctx context.Context, before time.Time, keep func(tenant, task string) (bool, error)) error {
	info, err := b.stream.Info(ctx, jetstream.WithSubjectFilter(b.subject("*", "*", "*")))
	if err != nil {
		return err
	}
	seen := map[string]bool{}
	for subject := range info.State.Subjects {
		tokens := strings.Split(subject, ".")
		tenant, task := tokens[3], tokens[4]
		all := b.subject(tenant, task, "*")
		if seen[all] {
			continue
		}
		seen[all] = true
		if kept, err := keep(tenant, task); err != nil {
			return err
		} else if kept {
			continue
		}
		newest, err := lastMessage(ctx, b.stream, all)
		if newest != nil && newest.Time.Before(before) {
			err = b.stream.Purge(ctx, jetstream.WithPurgeSubject(all), jetstream.WithPurgeSequence(newest.Sequence+1))
		}
		if err != nil {
			return fmt.Errorf("collecting blobs: %w", err)
		}
	}
	return nil
}

var errTooLarge = fault.New(sluicev1.CodeContractViolation,
	errors.New("the parts are too large even without their content"))
