//go:build chaos && cluster && linux

package chaos

import (
	"bytes"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/testkit/guest"
)

var (
	guestCache = flag.String("guest", "", "the folder in which the guest is built and run")
	coreDNS    = flag.String("coredns", "", "the path of CoreDNS, for the guest")
	keep       = flag.Bool("keep", false, "leave the guest running, for the next run to take over")

	current  = flag.Bool("current", false, "use the cluster of the current kubeconfig, and no guest")
	registry = flag.String("registry", "", "with -current, where to push the images")
	loader   = flag.String("load", "", "with -current, a command that takes an image's archive to the nodes")
)

// releasedCommit is the last release, from which the mesh is upgraded.
const releasedCommit = "33a9076"

// A cluster is where the pods run, with what has been built for them.
type cluster struct {
	// guest is nil in the user's own cluster.
	guest *guest.Guest
	// dir has the programs for this machine, the archives and the last release's source.
	dir, namespace string
	// sluiceImage, releasedImage and relayImage are set once the nodes can run them.
	sluiceImage, releasedImage, relayImage image
}

type image struct{ name, tag string }

func (i image) String() string { return i.name + ":" + i.tag }

// TestOnPods has two installs, one after the other. Each of their phases can be run alone.
func TestOnPods(t *testing.T) {
	if *current == (*registry == "" && *loader == "") || !*current && *guestCache == "" {
		t.Fatal("run 'make cluster-test', alone or with -current and one of -registry and -load in CLUSTERFLAGS")
	}
	slowdown = 4
	t.Cleanup(func() { slowdown = 1 })
	c := &cluster{dir: t.TempDir(), namespace: "sluice-test"}
	if *current {
		c.namespace += fmt.Sprint("-", time.Now().Unix())
	} else {
		c.startGuest(t)
	}
	t.Run("helm", c.testHelm)
	t.Run("kustomize", c.testKustomize)
}

func (c *cluster) startGuest(t *testing.T) {
	values, err := os.ReadFile(module + "/deploy/helm/sluice/values.yaml")
	must(t, err)
	natsImage := regexp.MustCompile(`docker.io/library/nats:\S+`).FindString(string(values))
	c.releasedImage = image{"sluice", releasedCommit}
	c.guest = guest.Start(t, guest.Config{
		Cache: *guestCache, Programs: os.Getenv("SLUICE_TEST_KUBE_BIN"), CoreDNS: *coreDNS, Keep: *keep,
		Images: map[string]func(*guest.Guest, string){
			// The guest can pull nothing, so the server of go.mod stands in for the official image.
			natsImage: func(g *guest.Guest, archive string) {
				server := filepath.Join(c.dir, "nats-server")
				compile(t, module, "github.com/nats-io/nats-server/v2", server, "amd64")
				g.WriteImage(archive, natsImage, []string{server})
			},
			c.releasedImage.String(): func(_ *guest.Guest, archive string) {
				pack(t, c.releasedProgram(t), "-name", c.releasedImage.String(), "-archive", archive)
			},
		},
	})
	t.Log("the node is ready")
}

// compile builds as 'make image' does. An empty processor is this machine's.
func compile(t *testing.T, source, main, program, processor string) {
	cmd := exec.Command("go", "build", "-buildvcs=false", "-trimpath", "-ldflags=-s -w", "-o", program, main)
	cmd.Dir, cmd.Env = source, append(os.Environ(), "CGO_ENABLED=0", "GOARCH="+processor)
	output(t, cmd)
}

func pack(t *testing.T, program string, flags ...string) {
	args := append([]string{"-C", module + "/deploy/image", "run", ".", "-version", "test"}, flags...)
	output(t, exec.Command("go", append(args, program)...))
}

// releasedSource returns the folder with the last release's files.
func (c *cluster) releasedSource(t *testing.T) string {
	source := filepath.Join(c.dir, "released")
	if os.Mkdir(source, 0o700) == nil {
		output(t, exec.Command("git", "-C", module, "archive", "-o", source+".tar", releasedCommit))
		output(t, exec.Command("tar", "-xf", source+".tar", "-C", source))
	}
	return source
}

func (c *cluster) releasedProgram(t *testing.T) string {
	program := filepath.Join(c.dir, "released-amd64")
	compile(t, c.releasedSource(t), "./cmd/sluice", program, "amd64")
	return program
}

// buildImages gets this tree's image to the nodes, and the relay's.
func (c *cluster) buildImages(t *testing.T) {
	if c.sluiceImage.name != "" {
		return
	}
	relayd := filepath.Join(c.dir, "relayd")
	compile(t, module, "./internal/testkit/relay/relayd", relayd, "amd64")
	c.relayImage = c.ship(t, "sluice-test-relay", relayd)
	c.sluiceImage = c.imageFor("sluice-test")
	target := "IMAGE="
	if *registry != "" {
		target = "PUSH="
	}
	output(t, exec.Command("make", "-C", module, "image", "PROCESSORS=amd64", "VERSION=test",
		target+c.sluiceImage.String()))
	c.load(t, c.sluiceImage, module+"/dist/sluice-test.tar")
	if runtime.GOARCH == "amd64" {
		output(t, exec.Command("cp", module+"/dist/image/amd64", filepath.Join(c.dir, "sluice")))
	} else {
		compile(t, module, "./cmd/sluice", filepath.Join(c.dir, "sluice"), "")
	}
	t.Log("the images are ready")
}

// imageFor names an image. The user's nodes may have one from an earlier run, so there each run has its own tag.
func (c *cluster) imageFor(name string) image {
	if *registry != "" {
		name = *registry + "/" + name
	}
	return image{name, c.namespace}
}

func (c *cluster) ship(t *testing.T, name, program string) image {
	shipped, archive := c.imageFor(name), filepath.Join(c.dir, name+".tar")
	if *registry != "" {
		pack(t, program, "-push", shipped.String())
	} else {
		pack(t, program, "-name", shipped.String(), "-archive", archive)
	}
	c.load(t, shipped, archive)
	return shipped
}

func (c *cluster) load(t *testing.T, i image, archive string) {
	switch {
	case c.guest != nil:
		c.guest.In(t).Load(i.String(), archive)
	case *registry == "":
		words := strings.Fields(*loader)
		output(t, exec.Command(words[0], append(words[1:], archive)...))
	}
}

// tool returns a command of kubectl or helm for the test's namespace.
func (c *cluster) tool(name string, args ...string) *exec.Cmd {
	args = append([]string{"--namespace", c.namespace}, args...)
	if c.guest != nil {
		args = append([]string{"--kubeconfig", c.guest.Kubeconfig()}, args...)
	}
	return exec.Command(filepath.Join(os.Getenv("SLUICE_TEST_KUBE_BIN"), name), args...)
}

func output(t testing.TB, cmd *exec.Cmd) string {
	t.Helper()
	var said bytes.Buffer
	cmd.Stderr = &said
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s: %v\n%s%s", cmd, err, out, &said)
	}
	return string(out)
}

func feed(cmd *exec.Cmd, input string) *exec.Cmd {
	cmd.Stdin = strings.NewReader(input)
	return cmd
}
