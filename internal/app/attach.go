package app

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/sluice/sluice/internal/base/backoff"
	"github.com/sluice/sluice/internal/bus"
	"github.com/sluice/sluice/internal/project/config"
	"github.com/sluice/sluice/internal/store/postgres"
)

var errSeveral = errors.New("name one with --orchestrator")

// Only returns the id of the account's one orchestrator. With none, its error is bus.ErrNoMesh.
func Only(ctx context.Context, nc *nats.Conn) (string, error) {
	ids, err := bus.Orchestrators(ctx, nc)
	switch {
	case err != nil:
		return "", err
	case len(ids) == 0:
		return "", bus.ErrNoMesh
	case len(ids) > 1:
		return "", fmt.Errorf("there are several orchestrators (%s); %w", strings.Join(ids, ", "), errSeveral)
	}
	return ids[0], nil
}

// attach waits for a mesh that this program can serve.
func (p *Process) attach(ctx context.Context) (b *bus.Bus, err error) {
	err = p.await(ctx, "the mesh", func() (err error) {
		b, err = p.tryAttach(ctx)
		if bus.Unanswered(err) {
			p.link.leaveIfSilent()
		} else {
			p.link.answered()
		}
		return bus.Explain(err)
	})
	return b, err
}

func (p *Process) tryAttach(ctx context.Context) (*bus.Bus, error) {
	err := bus.CheckServer(p.nc)
	orch := p.options.Orchestrator
	if err == nil && orch == "" {
		orch, err = Only(ctx, p.nc)
	}
	if err != nil {
		return nil, err
	}
	b, err := bus.Attach(ctx, p.nc, orch, p.options.Log)
	if err == nil {
		// Otherwise it would take entries from the replicas of that release, and be unable to finish them.
		err = b.CheckApplied()
	}
	if err != nil {
		return nil, err
	}
	p.projects = config.NewProjects(b.Bundles, p.options.Code)
	// The pointer is the last thing that an apply writes.
	_, err = p.projects.Current(ctx)
	return b, err
}

// final reports whether no wait mends the error.
func final(err error) bool {
	return errors.Is(err, errSeveral) || errors.Is(err, bus.ErrUnfitServer) ||
		errors.Is(err, ErrNoDSN) || errors.Is(err, postgres.ErrBadDSN)
}

// await repeats try until it succeeds, the context ends, or it fails in a way that no wait mends.
func (p *Process) await(ctx context.Context, what string, try func() error) error {
	var said time.Time
	for pause := backoff.New(20*time.Millisecond, time.Second); ; {
		err := try()
		if err == nil || final(err) {
			return err
		}
		if ctx.Err() == nil && time.Since(said) > 15*time.Second {
			p.options.Log.Info("waiting for "+what, "reason", err)
			said = time.Now()
		}
		if !pause.Wait(ctx) {
			return nil
		}
	}
}
