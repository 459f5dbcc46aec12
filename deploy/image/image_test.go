package main

import (
	"crypto/x509"
	"debug/elf"
	"encoding/json"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func output(t *testing.T, name string, args ...string) []byte {
	t.Helper()
	var stderr strings.Builder
	cmd := exec.Command(name, args...)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%v: %v\n%s", cmd.Args, err, &stderr)
	}
	return out
}

// program builds an empty program, which has no version.
func program(t *testing.T, system, processor string) string {
	t.Setenv("GOOS", system)
	t.Setenv("GOARCH", processor)
	t.Setenv("CGO_ENABLED", "0")
	path := filepath.Join(t.TempDir(), "program")
	output(t, "go", "build", "-trimpath", "-buildvcs=false", "-o", path, "./testdata/empty")
	return path
}

// registry starts the registry of the Distribution project.
func registry(t *testing.T) string {
	l := must(net.Listen("tcp", "127.0.0.1:0"))
	address, dir := l.Addr().String(), t.TempDir()
	l.Close()
	config := filepath.Join(dir, "config.yml")
	text := "version: 0.1\nstorage: {filesystem: {rootdirectory: " + dir + "}}\nhttp: {addr: '" + address + "'}\n"
	if err := os.WriteFile(config, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	cmd := exec.CommandContext(t.Context(), "docker-registry", "serve", config)
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = cmd.Wait() })
	for range 600 {
		if conn, err := net.Dial("tcp", address); err == nil {
			conn.Close()
			return address
		}
		time.Sleep(50 * time.Millisecond)
	}
	t.Fatal("the registry does not listen")
	return ""
}

func TestSkopeoReadsTheArchiveAndThePush(t *testing.T) {
	t.Setenv("DOCKER_CONFIG", t.TempDir())
	o := options{
		name: "sluice:dev", archive: filepath.Join(t.TempDir(), "image.tar"), version: "v1.2.3",
		programs: []string{program(t, "linux", "amd64"), program(t, "linux", "arm64")},
	}
	written := must(run(o))
	o.push = registry(t) + "/team/sluice:1"
	_, digest, _ := strings.Cut(must(run(o)), "@")
	if !strings.Contains(written, "@"+digest) {
		t.Errorf("the same programs gave %s, and then %s", written, digest)
	}
	for _, source := range []string{"oci-archive:" + o.archive, "docker://" + o.push} {
		for processor, machine := range map[string]elf.Machine{"amd64": elf.EM_X86_64, "arm64": elf.EM_AARCH64} {
			dir := t.TempDir()
			output(t, "skopeo", "--insecure-policy", "--override-os=linux", "--override-arch="+processor, "copy",
				"--src-tls-verify=false", source, "dir:"+dir)
			var image struct {
				Architecture string
				Labels       map[string]string
				Layers       []string
			}
			err := json.Unmarshal(output(t, "skopeo", "inspect", "dir:"+dir), &image)
			if err != nil || image.Architecture != processor ||
				image.Labels["org.opencontainers.image.version"] != o.version {
				t.Fatalf("%s for %s is %+v (%v)", source, processor, image, err)
			}
			config := string(output(t, "skopeo", "inspect", "--config", "--format",
				"{{.Config.User}} {{.Config.Entrypoint}}", "dir:"+dir))
			if strings.TrimSpace(config) != "65532:65532 [/sluice]" {
				t.Errorf("%s runs as %s", source, config)
			}
			output(t, "tar", "-xf", filepath.Join(dir, strings.TrimPrefix(image.Layers[0], "sha256:")), "-C", dir)
			if got := must(elf.Open(filepath.Join(dir, "sluice"))).Machine; got != machine {
				t.Errorf("%s for %s has a program for %s", source, processor, got)
			}
			certificates := must(os.ReadFile(filepath.Join(dir, "etc/ssl/certs/ca-certificates.crt")))
			if !x509.NewCertPool().AppendCertsFromPEM(certificates) {
				t.Errorf("%s has no certificate", source)
			}
		}
	}
}

func TestRefusals(t *testing.T) {
	archive, linux := filepath.Join(t.TempDir(), "image.tar"), []string{program(t, "linux", "amd64")}
	mac := []string{program(t, "darwin", "arm64")}
	for want, o := range map[string]options{
		"give make a VERSION":  {name: "sluice:dev", archive: archive, programs: linux},
		"at least one program": {name: "sluice:dev", archive: archive},
		"GOOS=linux":           {name: "sluice:dev", archive: archive, programs: mac},
	} {
		if _, err := run(o); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	for _, short := range []string{"sluice", "sluice:1", "team/sluice:1", "127.0.0.1:5000/sluice"} {
		if tag, err := (options{push: short}).tag(); err == nil {
			t.Errorf("%s would be pushed to %s", short, tag.Name())
		}
	}
}
