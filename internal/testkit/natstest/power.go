package natstest

import (
	"os"
	"path/filepath"
	"testing"
)

// StartFlushing is Start with the servers set to flush each write, as the manifests have them.
func StartFlushing(t testing.TB, n int) *Cluster {
	t.Helper()
	return start(t, n, true)
}

// Snapshot has each stream take a Raft snapshot and flush its files, by a restart of all servers.
// It returns cutPower, which restarts them with their Raft logs, but with nothing that the streams' own
// files have gained since. Nothing may be writing when it is called.
func (c *Cluster) Snapshot(t testing.TB) (cutPower func()) {
	t.Helper()
	must := func(err error) {
		if err != nil {
			t.Fatal(err)
		}
	}
	each := func(pattern string, do func(path string)) {
		for _, s := range c.Servers {
			paths, err := filepath.Glob(filepath.Join(s.StoreDir(), "*/streams/*/msgs", pattern))
			must(err)
			for _, path := range paths {
				do(path)
			}
		}
	}
	flushed := map[string]int64{}
	c.restartAll(t, func() {
		each("*.blk", func(path string) {
			info, err := os.Stat(path)
			must(err)
			flushed[path] = info.Size()
		})
	})
	return func() {
		// A server that is stopped would take another snapshot, so it gets back the files that it had before.
		copies := map[string]string{}
		for _, s := range c.Servers {
			copies[s.StoreDir()] = t.TempDir()
			must(os.CopyFS(copies[s.StoreDir()], os.DirFS(s.StoreDir())))
		}
		c.restartAll(t, func() {
			for dir, copied := range copies {
				must(os.RemoveAll(dir))
				must(os.CopyFS(dir, os.DirFS(copied)))
			}
			each("*.blk", func(path string) { must(os.Truncate(path, flushed[path])) })
			// The index has a timer of its own, and may be older than the snapshot.
			each("index.db", func(path string) { must(os.Remove(path)) })
		})
	}
}

func (c *Cluster) restartAll(t testing.TB, meanwhile func()) {
	for i := range c.Servers {
		c.Stop(i)
	}
	meanwhile()
	for i := range c.Servers {
		c.Restart(t, i)
	}
}
