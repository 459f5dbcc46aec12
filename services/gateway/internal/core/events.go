package core

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/sluice/sluice/internal/base/plainjson"
)

// KeepAlive is how long a stream stays silent at most.
const KeepAlive = 15 * time.Second

// Events is a stream of server-sent events, for a door that writes its own. It must be closed.
type Events struct {
	call *Call

	mu     sync.Mutex
	idle   *time.Timer
	closed bool
}

// OpenEvents begins the call's response. The line idle is sent whenever the stream has been silent for a while.
func (c *Call) OpenEvents(idle string) *Events {
	c.writer.Header().Set("Content-Type", "text/event-stream; charset=utf-8")
	c.writer.Header().Set("X-Accel-Buffering", "no") // nginx would hold the events back.
	e := &Events{call: c}
	e.mu.Lock()
	defer e.mu.Unlock()
	// A failed write ends the request's context, which is how the door hears of it.
	e.idle = time.AfterFunc(KeepAlive, func() { _ = e.write(idle) })
	return e
}

// Data returns the line that sends a value as JSON.
func Data(value any) string { return "data: " + string(plainjson.Of(value)) }

// Send sends a value as JSON, unless the token has ended.
func (e *Events) Send(ctx context.Context, value any) error {
	return e.call.Emit(ctx, func() error { return e.write(Data(value)) })
}

// Close ends the stream with a last line, which must hold nothing that needs a token.
func (e *Events) Close(last string) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.closed = true
	e.idle.Stop()
	if last != "" {
		_ = e.flush(last) // Nobody is left to tell.
	}
}

func (e *Events) write(line string) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.closed {
		return nil
	}
	e.idle.Reset(KeepAlive)
	return e.flush(line)
}

func (e *Events) flush(line string) error {
	_, err := fmt.Fprintf(e.call.writer, "%s\n\n", line)
	e.call.writer.Flush()
	return err
}
