package main

import (
	"archive/tar"
	"bytes"
	"cmp"
	"debug/buildinfo"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
	"golang.org/x/crypto/x509roots/fallback/bundle"
)

// pack returns the same bytes for the same programs: its only time is their commit's.
func pack(programs []string, version string) (v1.ImageIndex, error) {
	if len(programs) == 0 {
		return nil, errors.New("name at least one program")
	}
	var index v1.ImageIndex = empty.Index
	for _, path := range programs {
		config, err := describe(path, version)
		if err != nil {
			return nil, err
		}
		image, err := imageOf(path, config)
		if err != nil {
			return nil, err
		}
		index = mutate.AppendManifests(index,
			mutate.IndexAddendum{Add: image, Descriptor: v1.Descriptor{Platform: config.Platform()}})
	}
	return index, nil
}

// describe takes the platform and the version from what Go has recorded in a program.
func describe(path, version string) (*v1.ConfigFile, error) {
	info, err := buildinfo.ReadFile(path)
	if err != nil {
		return nil, err
	}
	built := map[string]string{}
	for _, setting := range info.Settings {
		built[setting.Key] = setting.Value
	}
	if built["GOOS"] != "linux" || built["CGO_ENABLED"] != "0" {
		return nil, fmt.Errorf("%s cannot run in an empty image: build it with GOOS=linux and CGO_ENABLED=0", path)
	}
	version = cmp.Or(version, info.Main.Version)
	if version == "" || version == "(devel)" {
		return nil, fmt.Errorf("%s was built without the repository's history: give make a VERSION", path)
	}
	labels := map[string]string{"org.opencontainers.image.version": version}
	if revision := built["vcs.revision"]; revision != "" {
		labels["org.opencontainers.image.revision"] = revision
	}
	created, err := time.Parse(time.RFC3339, cmp.Or(built["vcs.time"], "1970-01-01T00:00:00Z"))
	return &v1.ConfigFile{
		OS: "linux", Architecture: built["GOARCH"], Created: v1.Time{Time: created}, RootFS: v1.RootFS{Type: "layers"},
		Config: v1.Config{Entrypoint: []string{"/sluice"}, User: "65532:65532", Labels: labels},
	}, err
}

func imageOf(path string, config *v1.ConfigFile) (v1.Image, error) {
	files, err := filesOf(path)
	if err != nil {
		return nil, err
	}
	open := func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(files)), nil }
	layer, err := tarball.LayerFromOpener(open, tarball.WithMediaType(types.OCILayer), tarball.WithCompressedCaching)
	if err != nil {
		return nil, err
	}
	image := mutate.ConfigMediaType(mutate.MediaType(empty.Image, types.OCIManifestSchema1), types.OCIConfigJSON)
	image, err = mutate.ConfigFile(image, config)
	if err != nil {
		return nil, err
	}
	return mutate.Append(image, mutate.Addendum{Layer: layer, History: v1.History{Created: config.Created}})
}

// filesOf returns the image's file system as a tar.
func filesOf(path string) ([]byte, error) {
	program, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	var out bytes.Buffer
	w := tar.NewWriter(&out)
	for _, f := range []struct {
		name string
		mode int64
		data []byte
	}{
		{"etc/", 0o755, nil},
		{"etc/ssl/", 0o755, nil},
		{"etc/ssl/certs/", 0o755, nil},
		{"etc/ssl/certs/ca-certificates.crt", 0o644, authorities()},
		{"sluice", 0o755, program},
	} {
		if err := w.WriteHeader(&tar.Header{Name: f.name, Mode: f.mode, Size: int64(len(f.data))}); err != nil {
			return nil, err
		}
		if _, err := w.Write(f.data); err != nil {
			return nil, err
		}
	}
	err = w.Close()
	return out.Bytes(), err
}

// authorities are Mozilla's, and not this machine's, which may trust a proxy. A PEM file cannot
// say that one is trusted only in part, so such a one is left out.
func authorities() (text []byte) {
	for root := range bundle.Roots() {
		if root.Constraint == nil {
			text = append(text, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: root.Certificate})...)
		}
	}
	return text
}
