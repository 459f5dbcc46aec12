//go:build chaos && linux

package chaos

import (
	"context"
	"encoding/json"
	"errors"
	"iter"
	"math/rand/v2"
	"net/http"
	"strings"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2aclient"

	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

// requestTimeout is how long a user stays with one request to a gateway, which may be frozen.
const requestTimeout = 15 * time.Second

// sighting is a task as a gateway showed it after one of its events.
type sighting struct {
	sequence int
	text     string
	state    a2a.TaskState
}

type bearer string

func (b bearer) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.Header.Set("Authorization", "Bearer "+string(b))
	return http.DefaultTransport.RoundTrip(r)
}

// atGateway tries any replica with the official client, until one try succeeds.
func (u users) atGateway(ctx context.Context, t *task, try func(context.Context, *a2aclient.Client) error) error {
	web := &http.Client{Transport: bearer(token("user", t.tenant))}
	return persist(ctx, func() error {
		ctx, cancel := context.WithTimeout(ctx, limit(requestTimeout))
		defer cancel()
		replica := a2a.NewAgentInterface("http://"+u.gateways[rand.IntN(len(u.gateways))], a2a.TransportProtocolJSONRPC)
		c, err := a2aclient.NewFromEndpoints(ctx, []*a2a.AgentInterface{replica},
			a2aclient.WithDefaultsDisabled(), a2aclient.WithJSONRPCTransport(web))
		if err != nil {
			return stop{err}
		}
		return try(ctx, c)
	})
}

func requestOf(submit *sluicev1.Submit) *a2a.SendMessageRequest {
	m := &a2a.Message{
		ID: submit.GetMessage().GetMessageId(), Role: a2a.MessageRoleUser,
		TaskID: a2a.TaskID(submit.GetTaskId()), ContextID: submit.GetContextId(),
	}
	for _, part := range submit.GetMessage().GetParts() {
		var data map[string]any
		if json.Unmarshal(part.GetData(), &data) == nil {
			m.Parts = append(m.Parts, a2a.NewDataPart(data))
		} else {
			m.Parts = append(m.Parts, a2a.NewTextPart(part.GetText()))
		}
	}
	return &a2a.SendMessageRequest{Message: m}
}

func (u users) sendToGateway(ctx context.Context, t *task, submit *sluicev1.Submit) error {
	request := requestOf(submit)
	request.Config = &a2a.SendMessageConfig{ReturnImmediately: true}
	return u.atGateway(ctx, t, func(ctx context.Context, c *a2aclient.Client) error {
		_, err := c.SendMessage(ctx, request)
		return err
	})
}

func (u users) cancelAtGateway(ctx context.Context, t *task) error {
	return u.atGateway(ctx, t, func(ctx context.Context, c *a2aclient.Client) error {
		_, err := c.CancelTask(ctx, &a2a.CancelTaskRequest{ID: a2a.TaskID(t.id)})
		if errors.Is(err, a2a.ErrTaskNotCancelable) {
			return nil
		}
		return err
	})
}

var errStreamEnded = errors.New("the stream ended before the task")

// watchAtGateway sends the first message as a stream, and subscribes again whenever that ends,
// until the task has. It tells named the id that the gateway has given the task.
func (u users) watchAtGateway(ctx context.Context, t *task, first *sluicev1.Submit, named chan<- string) error {
	var id a2a.TaskID
	read := func(events iter.Seq2[a2a.Event, error]) error {
		var now sighting
		for event, err := range events {
			if err != nil {
				return err
			}
			if id == "" {
				id = event.TaskInfo().TaskID
				named <- string(id)
			}
			now = now.after(event)
			t.sightings = append(t.sightings, now)
			if now.state.Terminal() {
				return nil
			}
		}
		return errStreamEnded
	}
	return u.atGateway(ctx, t, func(ctx context.Context, c *a2aclient.Client) error {
		if id == "" {
			return read(c.SendStreamingMessage(ctx, requestOf(first)))
		}
		err := read(c.SubscribeToTask(ctx, &a2a.SubscribeToTaskRequest{ID: id}))
		if !errors.Is(err, a2a.ErrUnsupportedOperation) {
			return err
		}
		// A task that has ended takes no subscription.
		return read(func(yield func(a2a.Event, error) bool) { yield(c.GetTask(ctx, &a2a.GetTaskRequest{ID: id})) })
	})
}

// after folds an event as an A2A client does.
func (s sighting) after(event a2a.Event) sighting {
	switch e := event.(type) {
	case *a2a.Task:
		s = sighting{state: e.Status.State}
		for _, artifact := range e.Artifacts {
			s.text += textIn(artifact)
		}
	case *a2a.TaskStatusUpdateEvent:
		s.state = e.Status.State
	case *a2a.TaskArtifactUpdateEvent:
		if !e.Append {
			s.text = ""
		}
		s.text += textIn(e.Artifact)
	}
	sequence, _ := event.Meta()["sequence"].(float64)
	s.sequence = int(sequence)
	return s
}

func textIn(artifact *a2a.Artifact) (text string) {
	for _, part := range artifact.Parts {
		text += part.Text()
	}
	return text
}

// sightings wants a gateway to have shown, at each step and at the end, what the events say.
func (c checker) sightings(t *task) {
	for i, seen := range t.sightings {
		text, status := fold(t.events[:min(seen.sequence, len(t.events))])
		right := seen.sequence <= len(t.events) && seen.text == text
		if i == len(t.sightings)-1 {
			right = right && seen.sequence == len(t.events) &&
				strings.HasSuffix(string(seen.state), status.GetState().String())
		}
		if !right {
			c.violate(storedSeen, t.label, "of %d events, a gateway showed %+v", len(t.events), seen)
			return
		}
	}
}
