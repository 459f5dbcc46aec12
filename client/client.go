// Package client submits tasks to a Sluice mesh over NATS and follows their events.
//
// It uses only the public subjects and creates no JetStream consumer. The application is
// trusted to name its users: another user's task looks like no task, and where a method
// only reads or cancels, an empty user stands for the application, which sees its whole tenant.
//
// A task that fails is not an error here: its status holds the failure. A request that
// is refused gives one of this package's errors or a [*sluicev1.Failure].
package client

import (
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/sluice/sluice/internal/base/fault"
	"github.com/sluice/sluice/internal/base/say"
	"github.com/sluice/sluice/internal/base/subjects"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

var (
	// ErrNoMesh means that no stream takes the orchestrator's submits. Nothing was submitted.
	ErrNoMesh = errors.New("no mesh takes this orchestrator's submits")
	// ErrInboxFull means that the mesh is too far behind. Nothing was submitted.
	ErrInboxFull = errors.New("the mesh's inbox is full")
	// ErrUnavailable means that the mesh did not answer a request. Trying again may help.
	ErrUnavailable = errors.New("the mesh did not answer")
	// ErrNotFound means that the user has no such task.
	ErrNotFound = errors.New("there is no such task")
	// ErrTaskIDTaken means that a submit named another user's task, or one of another conversation.
	ErrTaskIDTaken = errors.New("the task id is in use")
	// ErrRunning means that a message came while its task was working on another.
	ErrRunning = errors.New("the task is working on another message")
	// ErrFinished means that the task has already ended.
	ErrFinished = errors.New("the task has already ended")
)

// Client talks to one tenant of one orchestrator. It is safe for concurrent use.
type Client struct {
	nc           *nats.Conn
	js           jetstream.JetStream
	orch, tenant string
	actor        string
	poll         time.Duration
	inlineLimit  int
}

// An Option changes a default of [New].
type Option func(*Client)

// WithTenant sets the tenant, which is otherwise "default".
func WithTenant(tenant string) Option { return func(c *Client) { c.tenant = tenant } }

// WithActor sets who the audit log names for [Client.Forget], which is otherwise "application".
func WithActor(name string) Option { return func(c *Client) { c.actor = name } }

// WithPollInterval sets how long a task may be silent before the client asks whether it
// has missed an event. The wait doubles while the silence lasts, up to eight times this.
// The default is one second.
func WithPollInterval(d time.Duration) Option { return func(c *Client) { c.poll = d } }

// WithInlineLimit bounds the long text and data that the client downloads by itself for one
// event or snapshot. If there are more bytes, they all stay blobs, like large files, for
// [Client.Download]. The default is no limit.
func WithInlineLimit(bytes int) Option { return func(c *Client) { c.inlineLimit = bytes } }

// New returns a client of the orchestrator with the given id. It sends nothing, and the
// connection stays the caller's.
func New(nc *nats.Conn, orchestrator string, options ...Option) (*Client, error) {
	js, err := jetstream.New(nc)
	if err != nil {
		return nil, err
	}
	c := &Client{
		nc: nc, js: js, orch: orchestrator, tenant: subjects.DefaultTenant, poll: time.Second, inlineLimit: math.MaxInt,
	}
	for _, option := range options {
		option(c)
	}
	if c.poll <= 0 {
		return nil, errors.New("the poll interval must be positive")
	}
	if err := errors.Join(checkID("orchestrator id", c.orch), checkID("tenant", c.tenant)); err != nil {
		return nil, err
	}
	return c, nil
}

func checkID(what, id string) error {
	if subjects.ValidID(id) {
		return nil
	}
	return invalid("The %s %q must be 1 to 64 letters, digits, _ or -.", what, id)
}

func invalid(format string, args ...any) error {
	return &sluicev1.Failure{ErrorCode: sluicev1.CodeInvalidRequest, Message: fmt.Sprintf(format, args...)}
}

// unfit is invalid for what an end user can cause, which a door puts into their language.
func unfit(sentence say.Key, values ...any) error {
	return fault.Public(sluicev1.CodeInvalidRequest, sentence, values...).Failure()
}
