package client

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/sluice/sluice/internal/base/subjects"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

// inlineBytes is the size of a submit beyond which its largest parts are uploaded first.
const inlineBytes = 512 << 10

// content returns what a part holds inline, and the kind of blob that would stand for it.
func content(p *sluicev1.Part) ([]byte, sluicev1.Blob_Kind) {
	switch {
	case p.IsText():
		return []byte(p.GetText()), sluicev1.Blob_KIND_TEXT
	case p.IsData():
		return p.GetData(), sluicev1.Blob_KIND_DATA
	}
	return p.GetRaw(), sluicev1.Blob_KIND_FILE
}

// upload moves the largest parts of a submit to blobs until the rest is small.
func (c *Client) upload(ctx context.Context, submit *sluicev1.Submit) error {
	if proto.Size(submit) <= inlineBytes {
		return nil
	}
	// guard-in would refuse it too, but only after an upload for each part.
	if len(submit.GetMessage().GetParts()) > subjects.MaxParts {
		return unfit("request.too_many_parts", "limit", subjects.MaxParts)
	}
	largestFirst := slices.SortedFunc(slices.Values(submit.GetMessage().GetParts()), func(a, b *sluicev1.Part) int {
		return cmp.Compare(proto.Size(b), proto.Size(a))
	})
	for _, p := range largestFirst {
		all, kind := content(p)
		if len(all) == 0 || proto.Size(submit) <= inlineBytes {
			continue
		}
		if uint64(len(all)) > math.MaxUint32 {
			return unfit("request.large_part", "size", len(all))
		}
		blob := &sluicev1.Blob{Kind: kind, TaskId: submit.GetTaskId(), Size: uint32(len(all))}
		for raw := range slices.Chunk(all, subjects.ChunkBytes) {
			var stored sluicev1.UploadResponse
			err := c.request(ctx, "upload", &sluicev1.UploadRequest{TaskId: submit.GetTaskId(), Raw: raw}, &stored)
			if err != nil {
				return err
			}
			blob.Chunks = append(blob.Chunks, stored.GetChunk())
		}
		p.Content = &sluicev1.Part_Blob{Blob: blob}
	}
	return nil
}

// Download writes the content of a part of the task's answer or history to w, whether the part
// holds it or refers to a blob. It does not fetch a file that is given by URL.
func (c *Client) Download(ctx context.Context, w io.Writer, user, taskID string, part *sluicev1.Part) error {
	if part.GetUrl() != "" {
		return invalid("The part is a URL, which the mesh does not fetch.")
	}
	blob := part.GetBlob()
	if blob == nil {
		all, _ := content(part)
		_, err := w.Write(all)
		return err
	}
	size := 0
	for _, id := range blob.GetChunks() {
		var chunk sluicev1.DownloadResponse
		if err := c.request(ctx, "download", &sluicev1.DownloadRequest{TaskId: taskID, User: user, Chunk: id},
			&chunk); err != nil {
			return err
		}
		if _, err := w.Write(chunk.GetRaw()); err != nil {
			return err
		}
		size += len(chunk.GetRaw())
	}
	if size != int(blob.GetSize()) {
		return fmt.Errorf("download: got %d of %d bytes", size, blob.GetSize())
	}
	return nil
}

// inline puts text and data that came as blobs back in their parts, so that a long
// answer reads like a short one. One that a later event has replaced can no longer be
// downloaded, and stays a blob.
func (c *Client) inline(ctx context.Context, user, taskID string, lists ...[]*sluicev1.Part) error {
	blobs := slices.DeleteFunc(slices.Concat(lists...), func(p *sluicev1.Part) bool {
		return p.GetBlob() == nil || p.IsFile()
	})
	size := 0
	for _, p := range blobs {
		size += int(p.GetBlob().GetSize())
	}
	if size > c.inlineLimit {
		return nil
	}
	for _, p := range blobs {
		var all bytes.Buffer
		err := c.Download(ctx, &all, user, taskID, p)
		if errors.Is(err, ErrNotFound) {
			continue
		}
		if err != nil {
			return err
		}
		if p.GetBlob().GetKind() == sluicev1.Blob_KIND_TEXT {
			p.Content = &sluicev1.Part_Text{Text: all.String()}
		} else {
			p.Content = &sluicev1.Part_Data{Data: all.Bytes()}
		}
	}
	return nil
}
