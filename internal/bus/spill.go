package bus

import (
	"context"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/sluice/sluice/internal/base/fault"
	"github.com/sluice/sluice/internal/base/meshv1"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

// pieceBytes is how many bytes of finished calls make a piece of a spilled envelope.
const pieceBytes = 64 << 10

// spillEnvelope is Spill for an envelope, and does not write the chunks that are stored already.
func (b *Blobs) spillEnvelope(ctx context.Context, env *meshv1.Envelope, stored []string) (*sluicev1.Blob, error) {
	blob := &sluicev1.Blob{Kind: sluicev1.Blob_KIND_FILE, TaskId: env.GetTaskId()}
	for _, piece := range piecesOf(env) {
		content, err := proto.Marshal(piece)
		if err != nil {
			return nil, fault.New(sluicev1.CodeInternalError, err)
		}
		if err := b.extend(ctx, env.GetTenant(), blob, content, stored); err != nil {
			return nil, err
		}
	}
	return blob, nil
}

// piecesOf returns messages whose encodings, one after another, decode as env. All but the last hold only
// finished calls. Those stay the same from step to step, so a long loop stores each result once and not
// at every hand-over.
func piecesOf(env *meshv1.Envelope) (pieces []*meshv1.Envelope) {
	done := env.GetProgress().GetDone()
	start, size := 0, 0
	for i, call := range done {
		size += proto.Size(call)
		if size >= pieceBytes {
			pieces = append(pieces, &meshv1.Envelope{Progress: &meshv1.Progress{Done: done[start : i+1]}})
			start, size = i+1, 0
		}
	}
	if start > 0 {
		env = shallowCopy(env)
		env.Progress = shallowCopy(env.GetProgress())
		env.Progress.Done = done[start:]
	}
	return append(pieces, env)
}

func shallowCopy[M proto.Message](m M) M {
	from := m.ProtoReflect()
	to := from.New()
	from.Range(func(field protoreflect.FieldDescriptor, value protoreflect.Value) bool {
		to.Set(field, value)
		return true
	})
	to.SetUnknown(from.GetUnknown())
	return to.Interface().(M)
}
