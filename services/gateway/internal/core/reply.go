package core

import (
	"context"
	"errors"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/sluice/sluice/client"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

// pageBytes is the most content in a page of more than one task.
const pageBytes = 4 << 20

// PartsOf returns all that a snapshot shows.
func PartsOf(task *sluicev1.Task) []*sluicev1.Part {
	return slices.Concat(task.GetArtifact().GetParts(), task.GetStatus().GetParts())
}

// weight returns the memory that it takes to send the parts.
func weight(parts []*sluicev1.Part) (bytes int) {
	for _, part := range parts {
		bytes += copies * (proto.Size(part) + int(part.GetBlob().GetSize()))
	}
	return bytes
}

// Reserve waits for the room to send the parts, in place of what was sent before. Call it before Load.
func (c *Call) Reserve(ctx context.Context, parts []*sluicev1.Part) error {
	return c.reserve(ctx, weight(parts))
}

func (c *Call) reserve(ctx context.Context, bytes int) error {
	if bytes >= smallBytes {
		c.body.release() // Otherwise requests could fill the room, and each wait for its reply.
	}
	return c.reply.resize(ctx, bytes)
}

// ReleaseReply gives up what Reserve has taken. The end of a request does so by itself.
func (c *Call) ReleaseReply() { c.reply.release() }

// Page returns listed tasks with their artifacts, and how many of those listed it has passed. It ends
// early rather than grow beyond pageBytes, and reserves its room.
func (c *Call) Page(ctx context.Context, listed []*sluicev1.Task) (page []*sluicev1.Task, passed int, _ error) {
	total := 0
	for ; passed < len(listed); passed++ {
		task, err := c.LookUp(ctx, listed[passed].GetTaskId())
		if errors.Is(err, client.ErrNotFound) {
			continue
		}
		if err != nil {
			return nil, 0, err
		}
		bytes := weight(PartsOf(task))
		if len(page) > 0 && total+bytes > copies*pageBytes {
			break
		}
		page = append(page, task)
		total += bytes
	}
	return page, passed, c.reserve(ctx, total)
}

// Load returns a task's parts with the content of those that are blobs. One that a later event has
// replaced can no longer be had, and is left out.
func (c *Call) Load(ctx context.Context, task string, parts []*sluicev1.Part) (loaded []*sluicev1.Part, _ error) {
	for _, part := range parts {
		if part.GetBlob() != nil {
			content, err := c.download(ctx, task, part)
			if errors.Is(err, client.ErrNotFound) {
				continue
			}
			if err != nil {
				return nil, err
			}
			part = filled(part, content)
		}
		loaded = append(loaded, part)
	}
	return loaded, nil
}

// WithStatusLoaded returns a task whose status has no blob, so that a large pause reads like a small one.
func (c *Call) WithStatusLoaded(ctx context.Context, task *sluicev1.Task) (*sluicev1.Task, error) {
	parts := task.GetStatus().GetParts()
	if !slices.ContainsFunc(parts, func(p *sluicev1.Part) bool { return p.GetBlob() != nil }) {
		return task, nil
	}
	if err := c.Reserve(ctx, parts); err != nil {
		return nil, err
	}
	loaded, err := c.Load(ctx, task.GetTaskId(), parts)
	task = proto.CloneOf(task)
	task.Status.Parts = loaded
	return task, err
}

// filled returns a part that holds its blob's content.
func filled(part *sluicev1.Part, content []byte) *sluicev1.Part {
	out := proto.CloneOf(part)
	switch part.GetBlob().GetKind() {
	case sluicev1.Blob_KIND_TEXT:
		out.Content = &sluicev1.Part_Text{Text: string(content)}
	case sluicev1.Blob_KIND_DATA:
		out.Content = &sluicev1.Part_Data{Data: content}
	default:
		out.Content = &sluicev1.Part_Raw{Raw: content}
	}
	return out
}
