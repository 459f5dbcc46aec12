package a2achild

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2aclient"
	"google.golang.org/protobuf/proto"

	"github.com/sluice/sluice/internal/base/backoff"
	"github.com/sluice/sluice/internal/base/fault"
	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/child"
	"github.com/sluice/sluice/internal/child/a2apart"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

const (
	// namingGrace is how long a cancelled request stays open to learn the id of the task
	// that it may have started, without which that task cannot be cancelled.
	namingGrace = 500 * time.Millisecond
	cancelTime  = 2 * time.Second
	// A task is polled at a fifth of its age, within these bounds.
	fastestPoll, slowestPoll = 2 * time.Millisecond, time.Second
	// maxStreamedBytes is the largest message whose answer is asked for as a stream. A
	// stream's first event may repeat the message, and the SDK reads no event over 10 MB.
	maxStreamedBytes = 4 << 20
)

// exchange is a call to an A2A child.
type exchange struct {
	*child.Call
	answer answer
	// delivered is whether the child is known to have the message.
	delivered bool
	// named is whether TaskID is set, for a goroutine that cannot read it.
	named  atomic.Bool
	status a2a.TaskStatus
	// bare is the answer of a child that made no task.
	bare *a2a.Message
	// last is what the child said last before its task's final status.
	last []*sluicev1.Part
	// questionID is the id of the child's message that a reply answers, if that is known.
	questionID string
	// counted is the usage that the task had before a reply.
	counted []byte
	// stopped is an error from Write or Restart.
	stopped error
}

// Ask implements child.Transport.
func (t *Transport) Ask(ctx context.Context, c *child.Call) (*meshv1.Result, error) {
	where := addressOf(c.Agent, c.Address)
	at, err := t.locate(ctx, where)
	if err != nil {
		return nil, err
	}
	if c.Target != "" && c.Target != at.target() {
		return nil, errMoved
	}
	if c.Language != "" {
		ctx = a2aclient.AttachServiceParams(ctx, a2aclient.ServiceParams{"Accept-Language": {c.Language}})
	}
	x := &exchange{Call: c, answer: answer{write: c.Write, restart: c.Restart}, delivered: c.TaskID != "" && !c.Reply}
	x.named.Store(c.TaskID != "")
	again := func() bool {
		return x.stopped == nil && (x.delivered || !x.answer.begun && x.MayResend())
	}
	err = c.Retry(ctx, again, func() error {
		e, err := t.endpoint(ctx, at)
		if err != nil {
			return err
		}
		if err = x.run(ctx, e); err != nil && ctx.Err() == nil && x.stopped == nil {
			e.doubted.Store(true)
		}
		return err
	})
	var result *meshv1.Result
	refused, ok := errors.AsType[*a2a.Error](err)
	if ok && !x.delivered && fault.Of(err).Code == sluicev1.CodeChildFailed {
		// Its text is often that of an exception, so it stays in the log.
		return c.Refusal("", refused.Error()), nil
	} else if err == nil {
		result, err = x.result()
	}
	asks := result.GetKind() == meshv1.Result_KIND_INPUT_REQUIRED
	if asks {
		result.Address = where
	}
	// Whoever does not know the task's id cannot answer its question.
	if (err != nil || asks && !c.Reply) && c.TaskID != "" && c.OnTask == nil {
		c.Log.Debug("cancelled the child's task", "agent", c.Alias, "error", t.cancel(ctx, at, c.TaskID))
	}
	return result, err
}

// run is one try. Once the child has named its task, a try only asks after that task.
func (x *exchange) run(ctx context.Context, e *endpoint) error {
	if x.Reply && !x.delivered {
		if err := x.recall(ctx, e); err != nil {
			return err
		}
	}
	if !x.delivered {
		// A stream that broke after naming its task is no failure yet.
		if err := x.send(ctx, e); err != nil && (!x.delivered || x.stopped != nil || ctx.Err() != nil) {
			return err
		}
	}
	for start, first := time.Now(), true; !x.settled(); first = false {
		if !first && !backoff.Sleep(ctx, min(max(time.Since(start)/5, fastestPoll), slowestPoll)) {
			return fault.Transport(ctx.Err())
		}
		task, err := e.GetTask(ctx, &a2a.GetTaskRequest{ID: a2a.TaskID(x.TaskID), HistoryLength: new(0)})
		if lost(err) {
			// The child was restarted. Another try starts over, if that is allowed.
			x.delivered = false
			if !x.Reply {
				x.TaskID = ""
				x.answer.reset(nil)
				x.last = nil
			}
			return fault.New(sluicev1.CodeUpstreamUnavailable, errors.New("the child no longer knows its task"))
		} else if err != nil {
			return sortA2A(err)
		}
		if err := x.apply(task); err != nil {
			return err
		}
	}
	x.readHistory(ctx, e)
	return nil
}

// recall reads the task that is being answered: for its artifacts so far, and to see
// whether an earlier try has delivered the reply already.
func (x *exchange) recall(ctx context.Context, e *endpoint) error {
	task, err := e.GetTask(ctx, &a2a.GetTaskRequest{ID: a2a.TaskID(x.TaskID)})
	if err != nil {
		if failure := sortA2A(err); failure.Retryable() || x.Follows {
			return failure
		}
		// The child may take the reply all the same.
		return nil
	}
	x.answer.reset(task.Artifacts)
	x.ContextID = task.ContextID
	received := slices.ContainsFunc(task.History, func(m *a2a.Message) bool { return m != nil && m.ID == x.MessageID })
	waits := task.Status.State == a2a.TaskStateInputRequired
	if x.Follows && waits {
		x.counted = usageIn(task)
	}
	if received || x.Follows || !waits {
		x.Sent.Store(true)
		return x.apply(task)
	}
	x.counted = usageIn(task)
	if question := task.Status.Message; question != nil {
		// The Go SDK puts the question into the history after the reply.
		x.questionID = question.ID
	}
	return nil
}

func (x *exchange) send(ctx context.Context, e *endpoint) error {
	message, err := x.message(e.legacy)
	if err != nil {
		return err
	}
	message.TaskID = a2a.TaskID(x.TaskID)
	streams := e.streams && proto.Size(x.Message) <= maxStreamedBytes
	// A blocking send would keep the task's id from us until the end, and with it any way
	// to cancel the task or to find it again.
	req := &a2a.SendMessageRequest{Message: message, Config: &a2a.SendMessageConfig{
		ReturnImmediately: !streams && !x.Reply, HistoryLength: new(0),
	}}
	if x.TaskID == "" {
		req.Metadata = map[string]any{a2apart.FromSluice: true}
	}
	if ctx.Err() != nil {
		return fault.Transport(ctx.Err())
	}
	open, hangUp := context.WithCancel(context.WithoutCancel(ctx))
	defer hangUp()
	defer context.AfterFunc(ctx, func() {
		if x.named.Load() || errors.Is(ctx.Err(), context.DeadlineExceeded) {
			hangUp()
		} else {
			time.AfterFunc(namingGrace, hangUp)
		}
	})()
	events := e.SendStreamingMessage(x.Sending(open), req)
	if !streams {
		events = func(yield func(a2a.Event, error) bool) { yield(e.SendMessage(x.Sending(open), req)) }
	}
	var repeated *a2a.Task
	for event, err := range events {
		if err != nil {
			return sortA2A(err)
		}
		task, ok := event.(*a2a.Task)
		if ok && x.Reply && !x.delivered && task.Status.State == a2a.TaskStateInputRequired {
			// A stream may open with the task as it was before the reply.
			repeated = task
			continue
		}
		if err := x.apply(event); err != nil {
			return err
		}
		// A result that has come counts, however late it is.
		if x.settled() {
			break
		}
		if ctx.Err() != nil {
			return fault.Transport(ctx.Err())
		}
	}
	switch {
	case x.delivered:
		return nil
	case repeated != nil && !streams:
		return x.apply(repeated)
	case repeated != nil:
		x.delivered = true
		return nil
	}
	return fault.New(sluicev1.CodeUpstreamUnavailable, errors.New("the child's stream ended before it named a task"))
}

func (x *exchange) apply(event a2a.Event) error {
	x.readUsage(event)
	if message, ok := event.(*a2a.Message); ok {
		if !x.delivered {
			x.bare, x.delivered = message, true
		}
		x.keepLast(message)
		return nil
	}
	id := string(event.TaskInfo().TaskID)
	if id == "" && x.TaskID == "" {
		return fault.New(sluicev1.CodeChildFailed, errors.New("the child's task has no id"))
	}
	x.delivered = true
	if x.TaskID == "" {
		x.TaskID = id
		x.named.Store(true)
		if x.OnTask != nil {
			x.OnTask(id)
		}
	}
	switch event := event.(type) {
	case *a2a.Task:
		x.status = event.Status
		x.keepLastOf(event.History)
		x.keepLast(event.Status.Message)
		x.answer.reset(event.Artifacts)
		if !x.settled() {
			x.stopped = x.answer.relay()
		}
	case *a2a.TaskStatusUpdateEvent:
		x.status = event.Status
		x.keepLast(event.Status.Message)
	case *a2a.TaskArtifactUpdateEvent:
		x.stopped = x.answer.update(event)
	}
	return x.stopped
}

// settled reports whether the child has nothing more to say.
func (x *exchange) settled() bool {
	state := x.status.State
	return x.bare != nil || state.Terminal() || state == a2a.TaskStateInputRequired ||
		state == a2a.TaskStateAuthRequired
}

func (x *exchange) result() (*meshv1.Result, error) {
	if x.bare != nil {
		return &meshv1.Result{Kind: meshv1.Result_KIND_COMPLETED, Parts: withoutThoughts(x.bare.Parts)}, nil
	}
	var status []*sluicev1.Part
	if x.status.Message != nil {
		status = withoutBlankText(withoutThoughts(x.status.Message.Parts))
	}
	state := strings.ToLower(strings.TrimPrefix(string(x.status.State), "TASK_STATE_"))
	switch x.status.State {
	case a2a.TaskStateAuthRequired:
		return nil, fault.New(sluicev1.CodeAuthRequired, errors.New("the child's task asks for credentials"))
	case a2a.TaskStateCompleted:
		parts, err := x.answer.finish(status, x.last)
		return &meshv1.Result{Kind: meshv1.Result_KIND_COMPLETED, Parts: parts, ChildState: state}, err
	case a2a.TaskStateInputRequired:
		// Some children put their question in an artifact, or in the status before.
		question := status
		if len(question) == 0 {
			question = x.answer.parts()
		}
		if len(question) == 0 {
			question = x.last
		}
		return &meshv1.Result{Kind: meshv1.Result_KIND_INPUT_REQUIRED, Parts: question, ChildState: state}, nil
	}
	return x.ExplainedRefusal(state, meshv1.Lines(status), append(x.answer.parts(), status...)), nil
}
