package main

import (
	"context"
	"log/slog"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/sluice/sluice/bench/peers/turn"
	"github.com/sluice/sluice/client"
	"github.com/sluice/sluice/internal/app"
	"github.com/sluice/sluice/internal/base/subjects"
	"github.com/sluice/sluice/internal/bus"
	"github.com/sluice/sluice/internal/project/config"
	"github.com/sluice/sluice/internal/store"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

// A peer is the driver's way to what it measures.
type peer struct {
	// turn is called by many clients at once, each with its number.
	turn func(client int, req turn.Request) (turn.Result, error)
	// history is nil for a peer that stores none.
	history func(id string) ([]string, error)
	// unguarded is set for the floor alone.
	unguarded bool
}

func overHTTP(ports []string) peer {
	return peer{
		turn: func(client int, req turn.Request) (res turn.Result, err error) {
			err = turn.Call(bg, "http://127.0.0.1:"+ports[client%len(ports)]+"/turn", req, &res)
			return res, err
		},
		history: func(id string) (texts []string, err error) {
			err = turn.Call(bg, "http://127.0.0.1:"+ports[0]+"/history/"+id, nil, &texts)
			return texts, err
		},
	}
}

func connect(ports []string) *nats.Conn {
	nc, err := nats.Connect("127.0.0.1:" + strings.Join(ports, ",127.0.0.1:"))
	turn.Check(err)
	return nc
}

const orchestrator = "peers"

// storedHistory returns a reader of a user's conversations in Sluice's store.
func storedHistory(nc *nats.Conn, user string) func(id string) ([]string, error) {
	b, err := bus.Attach(bg, nc, orchestrator, slog.Default())
	turn.Check(err)
	project, err := config.NewProjects(b.Bundles, nil).Current(bg)
	turn.Check(err)
	st, err := app.OpenStore(bg, b, project, os.Getenv("PG_URL"))
	turn.Check(err)
	return func(id string) (texts []string, err error) {
		exchanges, err := st.History(bg, store.Conversation{Tenant: subjects.DefaultTenant, User: user, ContextID: id})
		for _, e := range exchanges {
			texts = append(texts, sluicev1.Text(e.GetRequest()), sluicev1.Text(e.GetAnswer()))
		}
		return texts, err
	}
}

func sluice(ports []string) peer {
	const user = "driver"
	nc := connect(ports)
	c, err := client.New(nc, orchestrator)
	turn.Check(err)
	return peer{
		turn: func(_ int, req turn.Request) (turn.Result, error) {
			task, err := c.Send(bg, &sluicev1.Submit{User: user, ContextId: req.ID, Message: &sluicev1.Message{
				Parts: []*sluicev1.Part{sluicev1.TextPart(req.Text), sluicev1.DataPart([]byte(req.Route))},
			}})
			return turn.Result{
				Text:    sluicev1.Text(task.GetArtifact().GetParts()),
				Blocked: task.GetStatus().GetFailure().GetErrorCode() == sluicev1.CodeGuardrailBlocked,
			}, err
		},
		history: storedHistory(nc, user),
	}
}

func floor(ports []string) peer {
	nc := connect(ports)
	js, err := jetstream.New(nc)
	turn.Check(err)
	var waiting sync.Map
	_, err = nc.Subscribe("live.*", func(msg *nats.Msg) {
		if answer, ok := waiting.LoadAndDelete(strings.TrimPrefix(msg.Subject, "live.")); ok {
			answer.(chan []byte) <- msg.Data
		}
	})
	turn.Check(err)
	db, err := pgx.Connect(bg, os.Getenv("PG_URL"))
	turn.Check(err)
	return peer{
		unguarded: true,
		turn: func(_ int, req turn.Request) (turn.Result, error) {
			ctx, cancel := context.WithTimeout(bg, time.Minute)
			defer cancel()
			answer := make(chan []byte, 1)
			waiting.Store(req.ID, answer)
			if _, err := js.Publish(ctx, "floor.0."+req.ID, []byte(req.Text)); err != nil {
				return turn.Result{}, err
			}
			select {
			case text := <-answer:
				return turn.Result{Text: string(text)}, nil
			case <-ctx.Done():
				return turn.Result{}, ctx.Err()
			}
		},
		history: func(id string) (texts []string, err error) {
			err = db.QueryRow(bg, turn.ReadHistory, id).Scan(&texts)
			return texts, err
		},
	}
}
