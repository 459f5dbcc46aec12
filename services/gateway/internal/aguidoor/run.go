package aguidoor

import (
	"context"
	"crypto/rand"
	"encoding/json"

	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
	"github.com/sluice/sluice/services/gateway/internal/core"
	"github.com/sluice/sluice/services/gateway/internal/dialog"
)

// A run is one request. It implements dialog.Reader.
type run struct {
	*input
	call *core.Call
	// tentative says that the client wants text that may yet be withdrawn.
	tentative bool
	// events is nil until the run has started.
	events *core.Events
	// open is the id of the text message that is being written, if any.
	open string
}

// serve sends all of the run's events but the last, which it returns.
func (r *run) serve(ctx context.Context) (last object, _ error) {
	turn, err := r.send(ctx)
	if err != nil {
		return nil, err
	}
	if turn == nil {
		return r.finished(object{"type": abandoned}), nil
	}
	defer turn.Close()
	turn.Tentative = r.tentative
	if err := r.start(ctx); err != nil {
		return nil, err
	}
	end, err := turn.Read(ctx, r)
	if err == nil {
		err = r.finish(ctx, end)
	}
	switch {
	case err != nil:
		return nil, err
	case end.Failure != nil:
		last = runError(end.Failure)
	case end.Task.GetStatus().GetState() == sluicev1.State_STATE_INPUT_REQUIRED:
		last = r.finished(object{"type": "interrupt", "interrupts": interrupts(end)})
	case end.Blocked:
		last = runError(&sluicev1.Failure{ErrorCode: sluicev1.CodeGuardrailBlocked, Message: end.Words})
	default:
		last = r.finished(object{"type": "success"})
	}
	if in, out := end.Usage.GetInputTokens(), end.Usage.GetOutputTokens(); in+out > 0 {
		last["usage"] = []object{{"inputTokens": in, "outputTokens": out, "totalTokens": in + out}}
	}
	return last, nil
}

// send returns no turn for a run that only abandons a task.
func (r *run) send(ctx context.Context) (*dialog.Turn, error) {
	if len(r.Resume) > 0 {
		if turn, err := r.resume(ctx); turn != nil || err != nil || r.unsendable != nil {
			return turn, err
		}
	}
	return dialog.Send(ctx, r.call, r.chat)
}

func (r *run) start(ctx context.Context) error {
	r.events = r.call.OpenEvents(": keep-alive")
	return r.events.Send(ctx, object{
		"type": "RUN_STARTED", "threadId": r.ThreadID, "runId": r.RunID, "protocolVersion": "1.0",
	})
}

// finish sends what follows the answer's text. A refusal is a message too, so that the thread shows it.
func (r *run) finish(ctx context.Context, end dialog.End) error {
	if err := r.endMessage(ctx); err != nil {
		return err
	}
	for _, part := range end.Extras {
		event := object{"type": "CUSTOM", "name": "sluice.data", "value": json.RawMessage(part.GetData())}
		if part.IsFile() {
			event["name"] = "sluice.file"
			event["value"] = object{
				"filename": part.GetFilename(), "mimeType": part.GetMediaType(), "url": dialog.URLOf(part),
			}
		}
		if err := r.events.Send(ctx, event); err != nil {
			return err
		}
	}
	if end.Words == "" {
		return nil
	}
	// With the mark in its id, a client that has lost the interrupt can still answer in a plain message.
	id := rand.Text()
	if end.Mark.Kind != "" {
		id += "_" + end.Mark.String()
	}
	if err := r.write(ctx, id, end.Words); err != nil {
		return err
	}
	return r.endMessage(ctx)
}

// Text implements dialog.Reader. A new answer is a new message.
func (r *run) Text(ctx context.Context, text string, anew bool) error {
	if anew {
		if err := r.endMessage(ctx); err != nil {
			return err
		}
	}
	if text == "" {
		return nil
	}
	return r.write(ctx, rand.Text(), text)
}

// write adds to the open message, or else begins one with the id.
func (r *run) write(ctx context.Context, id, text string) error {
	if r.open == "" {
		r.open = id
		err := r.events.Send(ctx, object{"type": "TEXT_MESSAGE_START", "messageId": id, "role": "assistant"})
		if err != nil {
			return err
		}
	}
	return r.events.Send(ctx, object{"type": "TEXT_MESSAGE_CONTENT", "messageId": r.open, "delta": text})
}

func (r *run) endMessage(ctx context.Context) error {
	id := r.open
	if id == "" {
		return nil
	}
	r.open = ""
	return r.events.Send(ctx, object{"type": "TEXT_MESSAGE_END", "messageId": id})
}

// Emission implements dialog.Reader.
func (r *run) Emission(ctx context.Context, parts []*sluicev1.Part) error {
	data := []json.RawMessage{}
	for _, part := range parts {
		if part.IsData() {
			data = append(data, part.GetData())
		}
	}
	return r.events.Send(ctx, object{
		"type": "ACTIVITY_SNAPSHOT", "messageId": rand.Text(), "activityType": "sluice.emission",
		"content": object{"text": sluicev1.Text(parts), "data": data},
	})
}

func (r *run) finished(outcome object) object {
	return object{"type": "RUN_FINISHED", "threadId": r.ThreadID, "runId": r.RunID, "outcome": outcome}
}

func runError(failure *sluicev1.Failure) object {
	return object{
		"type": "RUN_ERROR", "code": failure.GetErrorCode(), "message": failure.GetMessage(),
		"metadata": object{"retryable": failure.GetRetryable()},
	}
}
