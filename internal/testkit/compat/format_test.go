package compat_test

import (
	"context"
	"log/slog"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/app"
	"github.com/sluice/sluice/internal/testkit/meshtest"
	"github.com/sluice/sluice/internal/testkit/natstest"
)

func setFormat(t *testing.T, m *meshtest.Mesh, format string) {
	journal, err := m.Bus.JS.Stream(m.Context(), "sluice_compat_journal")
	must(t, err)
	settings := journal.CachedInfo().Config
	if settings.Metadata["sluice.format"] == "" {
		t.Fatalf("the mesh has no format: %v", settings.Metadata)
	}
	settings.Metadata["sluice.format"] = format
	_, err = m.Bus.JS.UpdateStream(m.Context(), settings)
	must(t, err)
}

func TestAMeshOfANewerFormatIsLeftAlone(t *testing.T) {
	m := meshtest.Start(t, project("jetstream"), meshtest.Options{NATS: natstest.Single(t)})
	current, err := m.Projects.Current(m.Context())
	must(t, err)
	setFormat(t, m, "1000")
	if _, err := app.Apply(m.Context(), m.Conn, current, app.ApplyOptions{}); err == nil ||
		!strings.Contains(err.Error(), "format 1000") {
		t.Errorf("got %v", err)
	}
}

// firstLine keeps the first line of a log.
type firstLine chan string

func (f firstLine) Write(line []byte) (int, error) {
	select {
	case f <- string(line):
	default:
	}
	return len(line), nil
}

func TestAServiceWaitsUntilAnOlderMeshHasBeenApplied(t *testing.T) {
	m := meshtest.Start(t, project("jetstream"), meshtest.Options{NATS: natstest.Single(t), Without: app.Services})
	setFormat(t, m, "1")
	said := make(firstLine, 1)
	p, err := app.New(m.Conn, app.Options{Services: []string{"router"}, Log: slog.New(slog.NewTextHandler(said, nil))})
	must(t, err)
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	ended := make(chan error, 1)
	go func() { ended <- p.Run(ctx) }()
	select {
	case <-p.Started():
		t.Fatal("it has taken work")
	case line := <-said:
		if !strings.Contains(line, "sluice apply") {
			t.Errorf("it says %s", line)
		}
	}
	m.Apply(project("jetstream"))
	<-p.Started()
	stop()
	must(t, <-ended)
}
