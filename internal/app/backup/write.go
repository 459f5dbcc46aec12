package backup

import (
	"archive/zip"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/sluice/sluice/internal/app"
	"github.com/sluice/sluice/internal/bus"
	"github.com/sluice/sluice/internal/store/postgres"
)

// order is the way that a message goes. Copied in this order, a running mesh gives a backup in
// which each part has all that an earlier one refers to or has handed on. Other parts follow.
var order = []string{"inbox", "journal", "state", "events", "config"}

// emptied are the parts whose content is left out: answers that are still being written, whose
// writers a restore does not bring back, logins, which may have been ended since, and verdicts,
// which are only judged again.
var emptied = []string{"drafts", "sessions", "verdicts"}

// Write backs a mesh up to a new file, which exists only once it is whole. The mesh may be
// running. The dsn is needed if it keeps its state in PostgreSQL.
func Write(ctx context.Context, nc *nats.Conn, orch, dsn, path string) (*Manifest, error) {
	if _, err := os.Lstat(path); !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%s exists already; choose another name", path)
	}
	js, err := jetstream.New(nc)
	if err != nil {
		return nil, err
	}
	file, err := os.CreateTemp(filepath.Dir(path), filepath.Base(path)+".partial-")
	if err != nil {
		return nil, err
	}
	defer os.Remove(file.Name())
	defer file.Close()
	w := &writer{js: js, dsn: dsn, files: zip.NewWriter(file)}
	w.Manifest = Manifest{Format: format, Orchestrator: orch, Time: time.Now().UTC().Truncate(time.Second)}
	if err := w.mesh(ctx); err != nil {
		return nil, err
	}
	if err := errors.Join(w.files.Close(), file.Sync()); err != nil {
		return nil, err
	}
	return &w.Manifest, os.Rename(file.Name(), path)
}

type writer struct {
	Manifest

	js    jetstream.JetStream
	dsn   string
	files *zip.Writer
}

func (w *writer) mesh(ctx context.Context) error {
	streams, err := streamsOf(ctx, w.js, w.Orchestrator)
	if err != nil {
		return err
	}
	if streams["journal"] == "" || streams["config"] == "" {
		return fmt.Errorf("orchestrator %q: %w", w.Orchestrator, bus.ErrNoMesh)
	}
	if streams["state"] == "" && w.dsn == "" {
		return app.ErrNoDSN
	}
	others := slices.DeleteFunc(slices.Sorted(maps.Keys(streams)), func(p string) bool {
		return slices.Contains(order, p)
	})
	for _, part := range slices.Concat(order, others) {
		if part == "state" && streams[part] == "" {
			w.Database, err = postgres.Export(ctx, w.dsn, w.Orchestrator, func(table string) (io.Writer, error) {
				return w.files.Create(tableFile(table))
			})
		} else {
			err = w.stream(ctx, streams[part], slices.Contains(emptied, part))
		}
		if err != nil {
			return fmt.Errorf("copying the %s: %w", part, err)
		}
	}
	file, err := w.files.Create(manifestFile)
	if err != nil {
		return err
	}
	return json.NewEncoder(file).Encode(w.Manifest)
}

func (w *writer) stream(ctx context.Context, name string, empty bool) error {
	stream, err := w.js.Stream(ctx, name)
	if err != nil {
		return err
	}
	s := Stream{Config: stream.CachedInfo().Config}
	if !empty {
		if err := w.content(ctx, stream, &s); err != nil {
			return err
		}
	}
	w.Streams = append(w.Streams, s)
	return nil
}

func (w *writer) content(ctx context.Context, stream jetstream.Stream, s *Stream) error {
	consumers, err := consumersOf(ctx, stream)
	if err != nil {
		return err
	}
	s.Consumers = consumers
	// The server has compressed it.
	file, err := w.files.CreateHeader(&zip.FileHeader{Name: s.file(), Method: zip.Store})
	if err != nil {
		return err
	}
	s.State, err = download(ctx, w.js.Conn(), *s, file)
	if err != nil {
		return err
	}
	file, err = w.files.Create(s.tailFile())
	if err != nil || s.Config.MaxMsgsPerSubject <= 0 {
		return err
	}
	return writeTail(ctx, stream, s.State.LastSeq, file)
}
