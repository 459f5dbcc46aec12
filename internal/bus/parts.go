package bus

import (
	"context"
	"slices"

	"google.golang.org/protobuf/proto"

	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

// InlineFileBytes is the size up to which a file in an answer stays in its part.
const InlineFileBytes = 32 << 10

// Offload returns parts with each file of more than inline bytes moved to a blob.
// Like Fit and Load, it changes none of the given parts.
func (b *Blobs) Offload(
	ctx context.Context, tenant, task string, parts []*sluicev1.Part, inline int,
) ([]*sluicev1.Part, error) {
	parts = slices.Clone(parts)
	for i, p := range parts {
		if len(p.GetRaw()) > inline {
			var err error
			if parts[i], err = b.moveOut(ctx, tenant, task, p); err != nil {
				return nil, err
			}
		}
	}
	return parts, nil
}

// Fit returns parts that take at most budget bytes, moving the largest to blobs.
func (b *Blobs) Fit(
	ctx context.Context, tenant, task string, parts []*sluicev1.Part, budget int,
) ([]*sluicev1.Part, error) {
	total := 0
	for _, p := range parts {
		total += proto.Size(p)
	}
	if total <= budget {
		return parts, nil
	}
	parts = slices.Clone(parts)
	for total > budget {
		largest, size := -1, 0
		for i, p := range parts {
			if n := len(p.GetRaw()) + len(p.GetText()) + len(p.GetData()); n > size {
				largest, size = i, n
			}
		}
		if largest < 0 {
			return nil, errTooLarge
		}
		moved, err := b.moveOut(ctx, tenant, task, parts[largest])
		if err != nil {
			return nil, err
		}
		total += proto.Size(moved) - proto.Size(parts[largest])
		parts[largest] = moved
	}
	return parts, nil
}

func (b *Blobs) moveOut(ctx context.Context, tenant, task string, p *sluicev1.Part) (*sluicev1.Part, error) {
	kind, content := sluicev1.Blob_KIND_FILE, p.GetRaw()
	switch {
	case p.IsText():
		kind, content = sluicev1.Blob_KIND_TEXT, []byte(p.GetText())
	case p.IsData():
		kind, content = sluicev1.Blob_KIND_DATA, p.GetData()
	}
	blob, err := b.put(ctx, tenant, task, kind, content)
	moved := attributes(p)
	moved.Content = &sluicev1.Part_Blob{Blob: blob}
	return moved, err
}

// Load returns parts with their text and data blobs read back, and with files too if asked.
func (b *Blobs) Load(ctx context.Context, tenant string, parts []*sluicev1.Part, files bool) ([]*sluicev1.Part, error) {
	parts = slices.Clone(parts)
	for i, p := range parts {
		if p.GetBlob() == nil || p.IsFile() && !files {
			continue
		}
		content, err := b.Read(ctx, tenant, p.GetBlob())
		if err != nil {
			return nil, err
		}
		parts[i] = attributes(p)
		switch {
		case p.IsFile():
			parts[i].Content = &sluicev1.Part_Raw{Raw: content}
		case p.GetBlob().GetKind() == sluicev1.Blob_KIND_TEXT:
			parts[i].Content = &sluicev1.Part_Text{Text: string(content)}
		default:
			parts[i].Content = &sluicev1.Part_Data{Data: content}
		}
	}
	return parts, nil
}

func attributes(p *sluicev1.Part) *sluicev1.Part {
	return &sluicev1.Part{
		MediaType: p.GetMediaType(), Filename: p.GetFilename(), Metadata: p.GetMetadata(), Joins: p.GetJoins(),
		Sealed: p.GetSealed(),
	}
}
