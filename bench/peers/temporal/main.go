// The reference turn on Temporal: one workflow of five activities, with starter
// and worker in one process so that eager start and eager activities apply.
// The last activity writes the history to PostgreSQL.
//
// With LOCAL_ACTIVITIES=1 they are local activities: Temporal's low-latency
// form, in which the five results become durable together, not one by one.
package main

import (
	"context"
	"log/slog"
	"os"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/log"
	"go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"

	"github.com/sluice/sluice/bench/peers/turn"
)

const queue = "turns"

var (
	pool  *pgxpool.Pool
	local = os.Getenv("LOCAL_ACTIVITIES") == "1"
)

func GuardInput(_ context.Context, text string) (turn.Result, error) {
	return turn.GuardInput(text), nil
}

func Route(_ context.Context, object string) (string, error) { return turn.Route(object) }

func GuardOutput(_ context.Context, text string) (string, error) { return turn.Mask(text), nil }

func Finalize(ctx context.Context, id, request, reply string) error {
	_, err := pool.Exec(ctx, turn.AppendHistory, id, request, reply)
	return err
}

func Turn(ctx workflow.Context, req turn.Request) (turn.Result, error) {
	ctx = workflow.WithActivityOptions(ctx, workflow.ActivityOptions{StartToCloseTimeout: time.Minute})
	ctx = workflow.WithLocalActivityOptions(ctx, workflow.LocalActivityOptions{StartToCloseTimeout: 5 * time.Second})
	step := func(out, activity any, args ...any) error {
		if local {
			return workflow.ExecuteLocalActivity(ctx, activity, args...).Get(ctx, out)
		}
		return workflow.ExecuteActivity(ctx, activity, args...).Get(ctx, out)
	}
	var in, out turn.Result
	var child, raw string
	if err := step(&in, GuardInput, req.Text); err != nil || in.Blocked {
		return in, err
	}
	if err := step(&child, Route, req.Route); err != nil {
		return out, err
	}
	if err := step(&raw, turn.CallChild, req.ID, child, in.Text); err != nil {
		return out, err
	}
	if err := step(&out.Text, GuardOutput, raw); err != nil {
		return out, err
	}
	return out, step(nil, Finalize, req.ID, in.Text, out.Text)
}

func main() {
	bg := context.Background()
	var err error
	pool, err = pgxpool.New(bg, os.Getenv("PG_URL")+"&pool_max_conns=32")
	turn.Check(err)
	_, err = pool.Exec(bg, turn.CreateHistory)
	turn.Check(err)

	quiet := slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelWarn}))
	c, err := client.Dial(client.Options{
		HostPort:                os.Getenv("TEMPORAL_ADDR"),
		Logger:                  log.NewStructuredLogger(quiet),
		WorkerHeartbeatInterval: -1,
	})
	turn.Check(err)
	w := worker.New(c, queue, worker.Options{
		MaxConcurrentWorkflowTaskPollers: 16,
		MaxConcurrentActivityTaskPollers: 16,
	})
	w.RegisterWorkflow(Turn)
	for _, a := range []any{GuardInput, Route, turn.CallChild, GuardOutput, Finalize} {
		w.RegisterActivity(a)
	}
	turn.Check(w.Start())

	turn.Serve(func(ctx context.Context, req turn.Request) (res turn.Result, err error) {
		run, err := c.ExecuteWorkflow(ctx,
			client.StartWorkflowOptions{ID: req.ID, TaskQueue: queue, EnableEagerStart: true}, Turn, req)
		if err == nil {
			err = run.Get(ctx, &res)
		}
		return res, err
	}, func(ctx context.Context, id string) (texts []string, err error) {
		err = pool.QueryRow(ctx, turn.ReadHistory, id).Scan(&texts)
		return texts, err
	})
}
