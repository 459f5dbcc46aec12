//go:build cluster && linux

package guest

import (
	"archive/tar"
	"bytes"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing/fstest"
)

const importImage = "ctr --namespace k8s.io images import"

// WriteImage writes the archive of an image that has busybox, and the static programs on its PATH.
// By default it sleeps. Its name has to be in full, as in docker.io/library/nats:2.
func (g *Guest) WriteImage(archive, name string, programs []string) {
	busybox := filepath.Join(g.debian(), "bin/busybox")
	content := fstest.MapFS{"bin": {Mode: os.ModeDir | 0o755}}
	for _, applet := range []string{"sh", "sleep"} {
		content["bin/"+applet] = &fstest.MapFile{Data: []byte("busybox"), Mode: os.ModeSymlink | 0o777}
	}
	for _, program := range append(programs, busybox) {
		content["bin/"+filepath.Base(program)] = &fstest.MapFile{Data: []byte(g.read(program)), Mode: 0o755}
	}
	// The layer is not compressed, since unpacking is slow under emulation.
	layer := g.tar(content)
	config := fmt.Appendf(nil, `{"architecture": "amd64", "os": "linux",
		"config": {"Env": ["PATH=/bin", "GOMAXPROCS=1"], "Cmd": ["/bin/sleep", "inf"], "User": "65535"},
		"rootfs": {"type": "layers", "diff_ids": ["sha256:%x"]}}`, sha256.Sum256(layer))
	manifest := fmt.Appendf(nil, `[{"Config": "config.json", "RepoTags": [%q], "Layers": ["layer.tar"]}]`, name)
	g.write(archive, string(g.tar(fstest.MapFS{
		"layer.tar": {Data: layer}, "config.json": {Data: config}, "manifest.json": {Data: manifest},
	})))
}

func (g *Guest) tar(content fstest.MapFS) []byte {
	var out bytes.Buffer
	w := tar.NewWriter(&out)
	g.must(w.AddFS(content))
	g.must(w.Close())
	return out.Bytes()
}

// Load imports the archive of an image, unless it is the last that this guest has had of that image.
func (g *Guest) Load(name, archive string) {
	content, note := g.read(archive), g.path("image-"+digest(name))
	if last, _ := os.ReadFile(note); string(last) == digest(content) {
		return
	}
	// containerd does not flush what it unpacks.
	cmd := g.ssh(importImage + " - && sync")
	cmd.Stdin = strings.NewReader(content)
	g.output(cmd)
	g.write(note, digest(content))
}
