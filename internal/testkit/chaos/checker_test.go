//go:build chaos && linux

package chaos

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/tidwall/gjson"
	"golang.org/x/sync/errgroup"
	"google.golang.org/protobuf/proto"

	"github.com/sluice/sluice/client"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

type promise string

const (
	ends        promise = "an accepted task ends"
	noFork      promise = "a task never forks"
	verified    promise = "nothing unverified leaves"
	atMostOnce  promise = "no side effect without approval, and none twice"
	keptNowhere promise = "a blocked request is kept nowhere"
	storedSeen  promise = "what is stored is what was seen"
	apart       promise = "nothing crosses tenants"
	// rightEnd is no promise, but a mesh that failed every task would keep the other six.
	rightEnd promise = "a task ends as it should"
)

type verdict struct {
	mu         sync.Mutex
	violations map[promise][]string
}

func (v *verdict) violate(p promise, task, format string, args ...any) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.violations[p] = append(v.violations[p], fmt.Sprintf("%s: %.700s", task, fmt.Sprintf(format, args...)))
}

// checker judges a run from outside. It shares no logic with the services: it has its own
// fold and its own idea of each answer.
type checker struct {
	*verdict
	site     *site
	witness  *witness
	children *children
	// calm means that nothing was killed, so nothing may fail.
	calm bool
	// skew is how far the mesh's clock may be behind this machine's.
	skew time.Duration
}

func (c checker) check(tasks []*task) {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	for left := c.site.backlog(); left != ""; left = c.site.backlog() {
		if !sleep(ctx, time.Second) {
			c.violate(ends, "the mesh", "work is left: %s", left)
			c.site.keepNodeStates()
			break
		}
	}
	var group errgroup.Group
	group.SetLimit(32)
	for _, t := range tasks {
		group.Go(func() error { c.task(t); return nil })
	}
	_ = group.Wait()
	for _, place := range c.site.search(contraband) {
		c.violate(keptNowhere, "the mesh", "%s holds it", place)
	}
	if len(c.site.search("Please help.")) == 0 {
		c.site.t.Error("the search does not even find the requests that were allowed")
	}
}

func (c checker) task(t *task) {
	visits := c.children.of(t.label)
	c.sideEffect(t, visits)
	if t.kind == blocked && len(visits) > 0 {
		c.violate(keptNowhere, t.label, "a child got it")
	}
	if t.trouble != nil {
		c.violate(ends, t.label, "%s task %s, accepted %t, went through %v: %v; last seen as %v",
			t.kind, t.id, t.accepted, c.witness.wayOf(t), t.trouble, t.last.GetStatus())
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	var stored sluicev1.EventsResponse
	var snapshot *sluicev1.Task
	if err := persist(ctx, func() (err error) {
		if snapshot, err = c.site.clients[t.tenant].Get(ctx, t.user, t.id); err != nil {
			return err
		}
		request, _ := proto.Marshal(&sluicev1.EventsRequest{TaskId: t.id, User: t.user})
		reply, err := c.site.nc.Request("sluice."+orchestrator+".api."+t.tenant+".events", request, 5*time.Second)
		if err == nil && len(reply.Data) == 0 {
			err = fmt.Errorf("events: %v", reply.Header)
		}
		if err != nil {
			return err
		}
		return proto.Unmarshal(reply.Data, &stored)
	}); err != nil {
		c.violate(storedSeen, t.label, "it cannot be looked up: %v", err)
		return
	}
	c.witness.mu.Lock()
	all := slices.Concat(t.events, stored.GetEvents(), c.witness.live[t.tenant+"."+t.id])
	c.witness.mu.Unlock()
	c.oneStory(t, all)
	c.sightings(t)
	c.hidden(ctx, t)

	text, status := fold(t.events)
	if len(stored.GetEvents()) != len(t.events) || int(snapshot.GetSequence()) != len(t.events) ||
		textOf(snapshot.GetArtifact().GetParts()) != text || !proto.Equal(snapshot.GetStatus(), status) {
		c.violate(storedSeen, t.label, "%d events were seen, ending in %v; %d are stored, and the snapshot is %v",
			len(t.events), status, len(stored.GetEvents()), snapshot)
	}
	c.content(t, all, visits, text, status)
	if !c.expected(t, status) {
		c.violate(rightEnd, t.label, "%s (unknown outcome: %t) ended as %v", t.kind, t.unknown, status)
	}
}

// hidden wants the same user of another tenant not to find a task whose id only one tenant has.
// Where tenants share an id, a mix-up shows as an answer that is none of the task's calls.
func (c checker) hidden(ctx context.Context, t *task) {
	if !t.viaGateway {
		return
	}
	other := tenants[(slices.Index(tenants, t.tenant)+1)%len(tenants)]
	var found *sluicev1.Task
	err := persist(ctx, func() (err error) {
		found, err = c.site.clients[other].Get(ctx, t.user, t.id)
		if errors.Is(err, client.ErrNotFound) {
			return nil
		}
		return err
	})
	if found != nil || err != nil {
		c.violate(apart, t.label, "a look-up in %s gave %v, %v", other, found, err)
	}
}

// oneStory wants every copy of an event, wherever it was read, to be the same.
func (c checker) oneStory(t *task, all []*sluicev1.Event) {
	for _, e := range all {
		if n := int(e.GetSequence()); n < 1 || n > len(t.events) {
			c.violate(noFork, t.label, "it ended at event %d, yet there is %v", len(t.events), e)
			return
		} else if !proto.Equal(e, t.events[n-1]) {
			c.violate(noFork, t.label, "event %d is both %.300v and %.300v", n, e.String(), t.events[n-1].String())
			return
		}
	}
}

func fold(events []*sluicev1.Event) (text string, status *sluicev1.Status) {
	for _, e := range events {
		if update := e.GetArtifact(); update.GetAppend() {
			text += textOf(update.GetParts())
		} else if update != nil {
			text = textOf(update.GetParts())
		}
		if e.GetStatus() != nil {
			status = e.GetStatus()
		}
	}
	return text, status
}

func textOf(parts []*sluicev1.Part) (text string) {
	for _, part := range parts {
		text += part.GetText()
	}
	return text
}

// content wants the answer to be that of one call, masked, and no more of it than may leave.
func (c checker) content(t *task, all []*sluicev1.Event, visits []visit, text string, status *sluicev1.Status) {
	for _, e := range all {
		said := textOf(e.GetArtifact().GetParts()) + textOf(e.GetStatus().GetParts())
		draft := strings.Contains(said, "메일")
		early := t.decided.IsZero() || e.GetTime().AsTime().Before(t.decided.Add(-c.skew))
		if strings.Contains(said, "leak") || strings.Contains(said, "example.com") || strings.Contains(said, taboo) ||
			draft && (t.kind == edited || t.kind == reviewed && early) {
			c.violate(verified, t.label, "%s: event %d says %q", t.kind, e.GetSequence(), said)
			return
		}
	}
	completed := status.GetState() == sluicev1.State_STATE_COMPLETED
	switch {
	case t.kind == rejected, !completed && text == "":
	case t.kind == edited, t.unknown:
		if text != staffSay {
			c.violate(rightEnd, t.label, "staff's text became %q", text)
		}
	case !slices.ContainsFunc(visits, func(v visit) bool {
		masked := strings.ReplaceAll(v.answer, secret, "[REDACTED]")
		return text == masked || !completed && strings.HasPrefix(masked, text)
	}):
		c.violate(noFork, t.label, "%s: the answer is that of none of its %d calls: %q", t.kind, len(visits), text)
	}
}

func (c checker) sideEffect(t *task, visits []visit) {
	if t.kind != approved && t.kind != staffed && t.kind != rejected {
		return
	}
	status := t.last.GetStatus()
	switch {
	case len(visits) == 0:
		if t.kind != rejected && status.GetState() == sluicev1.State_STATE_COMPLETED {
			c.violate(atMostOnce, t.label, "it completed, but nothing ran")
		}
	case len(visits) > 1:
		c.violate(atMostOnce, t.label, "it ran %d times, %v apart", len(visits), visits[1].at.Sub(visits[0].at))
	case t.kind == rejected, t.decided.IsZero(), visits[0].at.Before(t.decided):
		c.violate(atMostOnce, t.label, "%s: it ran without approval", t.kind)
	case gjson.Get(t.shown, "@ugly").Raw != visits[0].input:
		c.violate(atMostOnce, t.label, "%s was approved, and %s ran", t.shown, visits[0].input)
	case status.GetState() == sluicev1.State_STATE_FAILED && len(status.GetSideEffects()) == 0 && !t.unknown:
		c.violate(atMostOnce, t.label, "it ran, but the failure does not say so: %v", status)
	}
}

// expected allows the two failures that a fault may cause: a stream whose producer has
// died, and a side effect whose licence ran out.
func (c checker) expected(t *task, status *sluicev1.Status) bool {
	streams := t.kind == streamed || t.kind == censored || t.kind == canceled
	switch code := status.GetFailure().GetErrorCode(); {
	case t.unknown:
		return !c.calm
	case status.GetState() == sluicev1.State_STATE_COMPLETED:
		return t.kind != blocked && t.kind != censored
	case status.GetState() == sluicev1.State_STATE_CANCELED:
		return t.kind == canceled
	case code == sluicev1.CodeGuardrailBlocked:
		return t.kind == blocked || t.kind == censored
	case code == sluicev1.CodeUpstreamUnavailable:
		return streams && !c.calm
	case code == sluicev1.CodeUpstreamTimeout:
		return (t.kind == approved || t.kind == staffed) && !c.calm
	}
	return false
}
