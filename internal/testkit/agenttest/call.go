package agenttest

import (
	"encoding/gob"
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2asrv"
)

// Script is what an agent does with a message. If it returns with the task still open,
// the task completes. Scripts of different calls run concurrently.
type Script func(*Call)

// Say answers with a message that holds text.
func Say(text string) Script { return Answer(Text(text)) }

// Answer answers with a message that holds parts.
func Answer(parts ...*a2a.Part) Script { return func(c *Call) { c.Reply(parts...) } }

// Using answers with a message whose metadata reports tokens. The model may be empty.
func Using(model string, input, output int, text string) Script {
	return func(c *Call) {
		message := a2a.NewMessage(a2a.MessageRoleAgent, Text(text))
		message.Metadata = map[string]any{
			"usage": map[string]any{"input_tokens": input, "output_tokens": output, "model": model},
		}
		c.Emit(message)
		c.ended = true
	}
}

// Echo answers with the parts that it was sent.
func Echo(c *Call) { c.Reply(c.Message.Parts...) }

// Chunks answers with a task whose artifact is written piece by piece.
func Chunks(texts ...string) Script {
	return func(c *Call) {
		for _, text := range texts {
			c.Write(Text(text))
		}
	}
}

// InOrder runs one script per call and repeats the last.
func InOrder(scripts ...Script) Script {
	return func(c *Call) { scripts[min(c.N, len(scripts)-1)](c) }
}

// After starts a task, waits until gate is closed, and then runs script.
func After(gate <-chan struct{}, script Script) Script {
	return func(c *Call) {
		c.Work()
		if c.Wait(gate) {
			script(c)
		}
	}
}

// Text returns a text part.
func Text(text string) *a2a.Part { return a2a.NewTextPart(text) }

// The SDK's server copies its tasks with gob.
func init() { gob.Register(json.Number("")) }

// Data returns a data part that holds the given JSON, with its numbers as written.
func Data(text string) *a2a.Part {
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	var value any
	if err := decoder.Decode(&value); err != nil {
		panic("agenttest.Data: " + err.Error())
	}
	return a2a.NewDataPart(value)
}

// Call is one message to an agent. The methods that answer it are for its script alone.
type Call struct {
	// N counts the agent's calls before this one.
	N       int
	Message *a2a.Message
	// TaskID is the id that the child's task has, or would have.
	TaskID string

	t        testing.TB
	exec     *a2asrv.ExecutorContext
	yield    func(a2a.Event, error) bool
	isTask   bool
	artifact a2a.ArtifactID
	ended    bool
	canceled chan struct{}
	cancel   func()
}

// Text returns the message's text parts, joined.
func (c *Call) Text() string {
	var b strings.Builder
	for _, part := range c.Message.Parts {
		b.WriteString(part.Text())
	}
	return b.String()
}

// Data returns the message's data parts as JSON with sorted keys.
func (c *Call) Data() []string {
	var all []string
	for _, part := range c.Message.Parts {
		if part.Data() != nil {
			text, _ := json.Marshal(part.Data())
			all = append(all, string(text))
		}
	}
	return all
}

// Reply ends the call with a bare message or, if there is a task, with a last artifact.
func (c *Call) Reply(parts ...*a2a.Part) {
	if c.isTask {
		c.Write(parts...)
		c.End(a2a.TaskStateCompleted)
		return
	}
	c.Emit(a2a.NewMessage(a2a.MessageRoleAgent, parts...))
	c.ended = true
}

// Work makes the call a task in the working state.
func (c *Call) Work() {
	c.start()
	c.Emit(a2a.NewStatusUpdateEvent(c.exec, a2a.TaskStateWorking, nil))
}

// Write appends to the task's artifact.
func (c *Call) Write(parts ...*a2a.Part) { c.update(c.artifact != "", parts) }

// Replace replaces the task's artifact.
func (c *Call) Replace(parts ...*a2a.Part) { c.update(false, parts) }

// Ask leaves the task waiting for input. The reply is a new Call with the same TaskID.
func (c *Call) Ask(question string) { c.End(a2a.TaskStateInputRequired, Text(question)) }

// Fail fails the task.
func (c *Call) Fail(text string) { c.End(a2a.TaskStateFailed, Text(text)) }

// End leaves the task in a state, with parts as its status message.
func (c *Call) End(state a2a.TaskState, parts ...*a2a.Part) {
	c.start()
	var message *a2a.Message
	if len(parts) > 0 {
		message = a2a.NewMessageForTask(a2a.MessageRoleAgent, c.exec, parts...)
	}
	c.Emit(a2a.NewStatusUpdateEvent(c.exec, state, message))
	c.ended = true
}

// Emit sends any event. It does nothing once the call has ended.
func (c *Call) Emit(event a2a.Event) {
	if !c.ended && !c.yield(event, nil) {
		c.ended = true
	}
}

// TaskInfo lets a script build its own events for Emit.
func (c *Call) TaskInfo() a2a.TaskInfo { return c.exec.TaskInfo() }

// Wait blocks until gate is closed and reports true. If the task is canceled or the test
// ends first, it ends the call and reports false. A nil gate never opens.
func (c *Call) Wait(gate <-chan struct{}) bool {
	select {
	case <-gate:
		return true
	case <-c.canceled:
	case <-c.t.Context().Done():
	}
	c.ended = true
	return false
}

// AwaitCancel fails the test unless the child is told to cancel this call's task.
func (c *Call) AwaitCancel() {
	c.t.Helper()
	select {
	case <-c.canceled:
	case <-time.After(patience):
		c.t.Fatal("the child's task was not canceled")
	}
}

// Canceled reports whether the child has been told to cancel this call's task.
func (c *Call) Canceled() bool {
	select {
	case <-c.canceled:
		return true
	default:
		return false
	}
}

func (c *Call) start() {
	if !c.isTask {
		c.isTask = true
		c.Emit(a2a.NewSubmittedTask(c.exec, c.Message))
	}
}

func (c *Call) update(appending bool, parts []*a2a.Part) {
	c.start()
	if c.artifact == "" {
		c.artifact = a2a.NewArtifactID()
	}
	event := a2a.NewArtifactUpdateEvent(c.exec, c.artifact, parts...)
	event.Append = appending
	c.Emit(event)
}
