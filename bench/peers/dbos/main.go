// The reference turn on DBOS: one workflow, called directly (no queue), of four
// steps and a transaction that commits the history with its own checkpoint.
package main

import (
	"context"
	"os"

	"github.com/dbos-inc/dbos-transact-golang/dbos"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/sluice/sluice/bench/peers/turn"
)

var store *dbos.DataSource

func workflow(ctx dbos.Context, req turn.Request) (turn.Result, error) {
	in, err := dbos.RunAsStep(ctx, func(context.Context) (turn.Result, error) {
		return turn.GuardInput(req.Text), nil
	}, dbos.WithStepName("guardInput"))
	if err != nil || in.Blocked {
		return in, err
	}
	child, err := dbos.RunAsStep(ctx, func(context.Context) (string, error) {
		return turn.Route(req.Route)
	}, dbos.WithStepName("route"))
	if err != nil {
		return turn.Result{}, err
	}
	raw, err := dbos.RunAsStep(ctx, func(c context.Context) (string, error) {
		return turn.CallChild(c, req.ID, child, in.Text)
	}, dbos.WithStepName("callChild"))
	if err != nil {
		return turn.Result{}, err
	}
	reply, err := dbos.RunAsStep(ctx, func(context.Context) (string, error) {
		return turn.Mask(raw), nil
	}, dbos.WithStepName("guardOutput"))
	if err != nil {
		return turn.Result{}, err
	}
	_, err = dbos.RunAsTransaction(ctx, store, func(c context.Context, tx dbos.Tx) (bool, error) {
		_, err := tx.Exec(c, turn.AppendHistory, req.ID, in.Text, reply)
		return err == nil, err
	}, dbos.WithStepName("finalize"))
	return turn.Result{Text: reply}, err
}

func main() {
	bg := context.Background()
	pool, err := pgxpool.New(bg, os.Getenv("PG_URL")+"&pool_max_conns=40")
	turn.Check(err)
	_, err = pool.Exec(bg, turn.CreateHistory)
	turn.Check(err)
	ctx, err := dbos.NewContext(bg, dbos.Config{AppName: "peers", SystemDBPool: pool})
	turn.Check(err)
	store, err = dbos.NewDataSource(ctx, pool)
	turn.Check(err)
	dbos.RegisterWorkflow(ctx, workflow)
	turn.Check(dbos.Launch(ctx))

	turn.Serve(func(_ context.Context, req turn.Request) (turn.Result, error) {
		h, err := dbos.RunWorkflow(ctx, workflow, req, dbos.WithWorkflowID(req.ID))
		if err != nil {
			return turn.Result{}, err
		}
		return h.GetResult()
	}, func(c context.Context, id string) (texts []string, err error) {
		err = pool.QueryRow(c, turn.ReadHistory, id).Scan(&texts)
		return texts, err
	})
}
