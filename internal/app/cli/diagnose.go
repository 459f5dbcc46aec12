package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/sluice/sluice/internal/app"
	"github.com/sluice/sluice/internal/bus"
)

const (
	// viewTimeout bounds the requests of a view, and lookTimeout its connecting too.
	viewTimeout = 3500 * time.Millisecond
	lookTimeout = 4 * time.Second
)

var errNoAnswer = errors.New("no answer")

// unanswered words a request that ran out of time.
type unanswered struct{ cause error }

func (unanswered) Error() string   { return "JetStream does not answer" }
func (e unanswered) Unwrap() error { return e.cause }

// A view is the mesh as it looks through one NATS server.
type view struct {
	// address is the server's as it was given, and name is empty if it could not be reached.
	address, name string
	// noJetStream is whether the server says that it runs none.
	noJetStream bool
	// err is why the mesh does not work through this server, or nil.
	err error
	// status is nil if it could not be read.
	status *meshStatus
	// members are the cluster's servers, and missing those that the streams have no contact with.
	members, missing []string
	troubles         map[string][]string
}

// look takes a view through each server at once. One connection would not do: it could land on
// the very server that is frozen or cut off.
func (m *meshFlags) look(ctx context.Context) ([]view, error) {
	if _, err := m.options(); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, lookTimeout)
	defer cancel()
	urls := strings.FieldsFunc(m.url, func(r rune) bool { return r == ',' || r == ' ' })
	if len(urls) == 0 {
		return nil, errors.New("the NATS URL is not valid")
	}
	views := make([]view, len(urls))
	var looking sync.WaitGroup
	for i, url := range urls {
		one := *m
		one.url = url
		address := one.servers()
		taken := make(chan view, 1)
		go func() { taken <- one.view(ctx) }()
		looking.Go(func() {
			select {
			case views[i] = <-taken:
			case <-ctx.Done():
				views[i].err = fmt.Errorf("cannot connect to NATS at %s: %w", address, errNoAnswer)
			}
			views[i].address = address
		})
	}
	looking.Wait()
	return views, nil
}

func (m *meshFlags) view(ctx context.Context) view {
	ctx, cancel := context.WithTimeout(ctx, viewTimeout)
	defer cancel()
	nc, err := m.connect(nats.NoReconnect())
	if err != nil {
		return view{err: err}
	}
	defer nc.Close()
	enabled, _ := nc.ConnectedServerJetStream()
	v := view{name: bus.ServerName(nc), noJetStream: !enabled}
	var asking sync.WaitGroup
	// Without the names, the other findings still stand.
	asking.Go(func() { v.members, _ = app.Servers(ctx, nc) })
	orch, err := m.choose(ctx, nc)
	if err == nil {
		err = v.examine(ctx, nc, orch)
	}
	asking.Wait()
	if errors.Is(err, context.DeadlineExceeded) {
		err = unanswered{err}
	}
	v.err = withDenial(nc, bus.Explain(err))
	return v
}

// examine asks everything at once, since any one request may get no answer.
func (v *view) examine(ctx context.Context, nc *nats.Conn, orch string) error {
	js, err := jetstream.New(nc)
	if err != nil {
		return err
	}
	var storage, probe, reading error
	var asking sync.WaitGroup
	asking.Go(func() { storage = bus.StorageError(ctx, js, orch) })
	asking.Go(func() { probe = bus.NewProber(js, orch).Probe(ctx) })
	asking.Go(func() { v.missing = bus.MissingServers(ctx, js, orch) })
	asking.Go(func() { v.status, reading = readStatus(ctx, nc, orch) })
	replicas, err := app.Replicas(ctx, nc, orch)
	total := 0
	for _, n := range replicas {
		total += n
	}
	v.troubles, _ = app.Troubles(ctx, nc, orch, total) // Those that came in time are enough.
	asking.Wait()
	if v.status != nil {
		for i, stage := range v.status.Stages {
			v.status.Stages[i].Replicas = replicas[stage.Service]
		}
	}
	if errors.Is(reading, bus.ErrNoMesh) || errors.Is(reading, nats.ErrNoResponders) {
		return explainJetStream(reading)
	}
	return cmp.Or(storage, probe, reading, err)
}

func readStatus(ctx context.Context, nc *nats.Conn, orch string) (*meshStatus, error) {
	b, err := bus.Attach(ctx, nc, orch, slog.New(slog.DiscardHandler))
	if err != nil {
		return nil, err
	}
	return statusOf(ctx, b)
}

// best returns the view to believe: one through which the mesh works, or else one that could read it.
func best(views []view) view {
	rank := func(v view) int {
		switch {
		case v.err == nil:
			return 3
		case v.status != nil:
			return 2
		case v.name != "":
			return 1
		}
		return 0
	}
	return slices.MaxFunc(views, func(a, b view) int { return rank(a) - rank(b) })
}

// problems puts into sentences what the views have found.
func problems(views []view) []string {
	believed := best(views)
	members := slices.Clone(believed.missing)
	var reached []string
	for _, v := range views {
		members = append(members, v.members...)
		reached = append(reached, v.name)
	}
	slices.Sort(members)
	members = slices.Compact(members)

	var found []string
	for _, v := range views {
		found = append(found, v.problems(members)...)
	}
	// A server that has lost most of the others cannot tell on which side the fault is.
	if believed.err == nil || len(believed.missing) == 1 {
		for _, name := range believed.missing {
			found = append(found, fmt.Sprintf("The NATS server %s is missing from the cluster: "+
				"it is down, frozen or cut off, or its disk is full.", name))
		}
	}
	unheard := slices.DeleteFunc(members, func(name string) bool { return slices.Contains(reached, name) })
	if bus.Unanswered(believed.err) && len(believed.missing) == 0 && len(unheard) > 0 {
		found = append(found, fmt.Sprintf("Nothing has been heard from %s.", strings.Join(unheard, " or ")))
	}
	for _, trouble := range slices.Sorted(maps.Keys(believed.troubles)) {
		services := slices.Sorted(slices.Values(believed.troubles[trouble]))
		found = append(found, fmt.Sprintf("Replicas of %s are not ready: %s.", strings.Join(services, ", "), trouble))
	}
	return found
}

// problems says what is wrong with the view's own server, in a cluster of these members.
func (v view) problems(members []string) []string {
	var sentence string
	switch {
	case v.name == "":
		sentence = fmt.Sprintf("The NATS server at %s cannot be reached.", v.address)
	case v.noJetStream && slices.Contains(members, v.name):
		sentence = fmt.Sprintf("The NATS server %s has shut JetStream down, as it does when its disk is full. "+
			"Make room, and restart it.", v.name)
	case v.err == nil:
		return nil
	case len(v.missing) > 1:
		sentence = fmt.Sprintf("The NATS server %s hears nothing from %s: it is cut off, or they are away.",
			v.name, strings.Join(v.missing, " or "))
	default:
		sentence = fmt.Sprintf("Through the NATS server %s, %v.", v.name, v.err)
	}
	return []string{sentence}
}
