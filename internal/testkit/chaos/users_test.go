//go:build chaos && linux

package chaos

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"sync"
	"time"

	"github.com/tidwall/gjson"

	"github.com/sluice/sluice/client"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

type kind string

const (
	plain    kind = "plain"
	streamed kind = "streamed"
	censored kind = "censored" // Streamed, and blocked near its end.
	canceled kind = "canceled" // Streamed, and canceled on the way.
	blocked  kind = "blocked"
	approved kind = "approved"
	rejected kind = "rejected"
	staffed  kind = "staffed" // Approved by staff.
	reviewed kind = "reviewed"
	edited   kind = "edited" // Reviewed, and replaced.
)

var kinds = []struct {
	kind    kind
	percent int
	agent   string
}{
	{plain, 40, "quick"}, {streamed, 14, "writer"}, {censored, 3, "writer"}, {canceled, 3, "writer"},
	{blocked, 5, "quick"},
	{approved, 13, "bank"}, {rejected, 3, "bank"}, {staffed, 4, "vault"}, {reviewed, 10, "drafter"},
	{edited, 5, "drafter"},
}

const (
	// patience is how long one task may take, whatever happens meanwhile.
	patience = 3 * time.Minute
	inFlight = 500
	staffSay = "Staff wrote this."
)

// task is what one user did and saw.
type task struct {
	// label is unique, and is what the children know the task by. Each tenant has the same ids.
	label, id             string
	tenant, user, context string
	kind                  kind
	// viaGateway has the user send, reply and cancel over A2A. The gateway then chooses the id.
	viaGateway bool
	// twice has the first message sent again, and delay is when a cancel comes.
	twice bool
	delay time.Duration

	accepted  bool
	events    []*sluicev1.Event
	sightings []sighting
	// last is the client's own snapshot.
	last *sluicev1.Task
	// shown is the input that was put up for approval, and decided when a person first said yes.
	shown   string
	decided time.Time
	// unknown is whether staff had to say what became of the side effect.
	unknown bool
	// trouble is why the user gave up.
	trouble error
}

func draw(r *rand.Rand, n int) *task {
	t := &task{
		label: fmt.Sprint("n", n), id: fmt.Sprint("t", n/len(tenants)), tenant: tenants[n%len(tenants)], user: "kim",
		viaGateway: r.IntN(4) == 0, twice: r.IntN(20) == 0, delay: time.Duration(r.IntN(400)) * time.Millisecond,
	}
	roll := r.IntN(100)
	for _, k := range kinds {
		t.kind, roll = k.kind, roll-k.percent
		if roll < 0 {
			break
		}
	}
	// Neighbours share a conversation, so that turns wait for each other.
	t.context = t.id
	if r.IntN(3) == 0 {
		t.context = fmt.Sprint("c", n/30)
	}
	return t
}

// users sends the seeded mix.
type users struct {
	*site
	children *children
	// ponder, if it is set, is called before a pause is decided, and reports whether it still should be.
	ponder func(ctx context.Context, t *task) bool
}

// run starts tasks at a rate for as long as more says, calls sent, and sees each to its end.
func (u users) run(seed uint64, perSecond int, more func(n int) bool, sent func()) (tasks []*task) {
	r, slots := rand.New(rand.NewPCG(seed, 1)), make(chan struct{}, inFlight)
	var running sync.WaitGroup
	tick := time.NewTicker(time.Second / time.Duration(perSecond))
	defer tick.Stop()
	for ; more(len(tasks)); <-tick.C {
		t := draw(r, len(tasks))
		tasks = append(tasks, t)
		slots <- struct{}{}
		running.Go(func() {
			defer func() { <-slots }()
			ctx, cancel := context.WithTimeout(u.t.Context(), patience)
			defer cancel()
			t.trouble = u.drive(ctx, t)
		})
	}
	sent()
	running.Wait()
	return tasks
}

func (u users) drive(ctx context.Context, t *task) error {
	text := "Please help."
	if t.kind == blocked {
		text = contraband + " is " + taboo
	}
	data := fmt.Appendf(nil, `{"schema":%q,"task":%q}`, t.kind, t.label)
	first := t.message("first-"+t.id, sluicev1.TextPart(text), sluicev1.DataPart(data))
	if !t.viaGateway {
		if err := u.send(ctx, t, first); err != nil {
			return err
		}
		return u.accompany(ctx, t, first)
	}
	first.TaskId = ""
	named, watched := make(chan string, 1), make(chan error, 1)
	go func() {
		watched <- u.watchAtGateway(ctx, t, first, named)
		close(named)
	}()
	t.id = <-named
	if t.id == "" {
		return <-watched
	}
	return errors.Join(u.accompany(ctx, t, first), <-watched)
}

// accompany follows an accepted task on NATS to its end, and does what its user or staff would.
func (u users) accompany(ctx context.Context, t *task, first *sluicev1.Submit) error {
	t.accepted = true
	if t.kind == canceled {
		sleep(ctx, t.delay)
		if err := u.cancel(ctx, t); err != nil {
			return err
		}
	}
	t.last = &sluicev1.Task{TaskId: t.id, User: t.user}
	// Following fails until the mesh has opened the task, and whenever it is away at the start.
	err := persist(ctx, func() error {
		for update, err := range u.clients[t.tenant].Follow(ctx, t.user, t.last) {
			if err != nil {
				return err
			}
			t.events, t.last = append(t.events, update.Event), update.Task
			if status := update.Event.GetStatus(); status.GetState() == sluicev1.State_STATE_INPUT_REQUIRED {
				if err := u.answer(ctx, t, status); err != nil {
					return stop{err}
				}
			}
		}
		return nil
	})
	if t.twice && err == nil {
		return u.send(ctx, t, first)
	}
	return err
}

func (t *task) message(id string, parts ...*sluicev1.Part) *sluicev1.Submit {
	return &sluicev1.Submit{
		TaskId: t.id, User: t.user, ContextId: t.context, Message: &sluicev1.Message{MessageId: id, Parts: parts},
	}
}

func (u users) cancel(ctx context.Context, t *task) error {
	if t.viaGateway {
		return u.cancelAtGateway(ctx, t)
	}
	return persist(ctx, func() error {
		_, err := u.clients[t.tenant].Cancel(ctx, t.user, t.id)
		if errors.Is(err, client.ErrFinished) {
			return nil
		}
		return err
	})
}

func (u users) send(ctx context.Context, t *task, submit *sluicev1.Submit) error {
	if t.viaGateway {
		return u.sendToGateway(ctx, t, submit)
	}
	return persist(ctx, func() error {
		turn, err := u.clients[t.tenant].Submit(ctx, submit)
		if err == nil {
			turn.Close()
		}
		return err
	})
}

// answer is the user, or a member of staff, meeting a pause.
func (u users) answer(ctx context.Context, t *task, status *sluicev1.Status) error {
	parts := status.GetParts()
	if len(parts) == 0 || status.GetFailure() != nil {
		return fmt.Errorf("an unexpected pause: %v", status)
	}
	notice := gjson.ParseBytes(parts[len(parts)-1].GetData())
	id := notice.Get("[approvals.0.approvalId,reviewId,pauseId].0").Str
	if notice.Get("schema").Str == "sluice.outcome.unknown.v1" {
		t.unknown = true
		if len(u.children.of(t.label)) > 0 {
			return u.decide(ctx, t, id, "done", staffSay)
		}
		return u.decide(ctx, t, id, "fail", "")
	}
	if !t.decided.IsZero() {
		return fmt.Errorf("asked a second time: %v", status)
	}
	if u.ponder != nil && !u.ponder(ctx, t) {
		return nil
	}
	t.shown, t.decided = notice.Get("approvals.0.input").Raw, time.Now()
	switch t.kind {
	case staffed, reviewed:
		return u.decide(ctx, t, id, "approve", "")
	case edited:
		return u.decide(ctx, t, id, "edit", staffSay)
	}
	action := map[kind]string{approved: "approve", rejected: "reject"}[t.kind]
	return u.send(ctx, t, t.message("decision", sluicev1.DataPart(fmt.Appendf(nil,
		`{"schema":"sluice.approval.decision.v1","decisions":[{"approvalId":%q,"action":%q}]}`, id, action))))
}

// decide tries any replica of the staff API until one takes the decision. A pause is
// stored a moment after its event, so it may not be found at first.
func (u users) decide(ctx context.Context, t *task, pause, action, text string) error {
	return persist(ctx, func() error {
		url := fmt.Sprintf("http://%s/api/v1/pauses/%s/decision", u.consoles[rand.IntN(len(u.consoles))], pause)
		status, body := fetchAs(ctx, t.tenant, http.MethodPost, url,
			fmt.Sprintf(`{"decisionId":"d","action":%q,"text":%q}`, action, text))
		err := fmt.Errorf("deciding: %d %s", status, body)
		switch {
		case status/100 == 2:
			return nil
		case status/100 == 4 && status != http.StatusNotFound:
			return stop{err}
		}
		return err
	})
}

// stop is an error after which persist does not try again.
type stop struct{ error }

func persist(ctx context.Context, try func() error) error {
	for pause := 20 * time.Millisecond; ; pause = min(2*pause, time.Second) {
		err := try()
		if _, final := errors.AsType[stop](err); err == nil || final || !sleep(ctx, pause) {
			return err
		}
	}
}
