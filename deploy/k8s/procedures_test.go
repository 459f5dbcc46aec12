//go:build unix && chaos

package k8s_test

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/tidwall/gjson"

	"github.com/sluice/sluice/client"
	"github.com/sluice/sluice/internal/testkit/natstest"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

// lastRelease is the last commit whose manifests had no encryption.
const lastRelease = "33a9076"

// installReleased runs that commit's trial, with its own program and Secrets.
func installReleased(t *testing.T) *cluster {
	source := t.TempDir()
	output(t, exec.Command("git", "-C", "../..", "archive", "-o", filepath.Join(source, "all.tar"), lastRelease))
	output(t, exec.Command("tar", "-C", source, "-xf", filepath.Join(source, "all.tar")))
	output(t, exec.Command("go", "build", "-C", source, "-trimpath", "./cmd/sluice"))
	program := filepath.Join(source, "sluice")
	secrets := gjson.Get(output(t, exec.Command(program, "k8s", "secrets", "--trial")), "items").Array()
	c := newCluster(t, append(render(t, filepath.Join(source, "deploy/k8s/overlays/trial")), secrets...))
	c.released = program
	c.database()
	for _, p := range c.pods {
		c.start(p)
	}
	c.awaitServers()
	c.runJob()
	for _, p := range c.pods {
		c.await(p, "readinessProbe")
	}
	return c
}

func (c *cluster) awaitServers() {
	for _, p := range c.servers() {
		c.await(p, "startupProbe", "readinessProbe")
	}
}

// apply puts this release's manifests in place of those that are there, and restarts nothing. It keeps
// the project, as an operator would: under another policy, an approval is asked for again.
func (c *cluster) apply(components ...string) {
	dir := must(filepath.EvalSymlinks(c.t.TempDir()))
	job := &pod{spec: c.of("Job")[0].Get("spec.template.spec")}
	project := c.mount(job, func(text string) string { return text })["/project"]
	output(c.t, self("sluice", nil, "k8s", "project", project, filepath.Join(dir, "project")))
	ours := must(filepath.Rel(dir, must(filepath.EvalSymlinks(must(os.Getwd())))))
	text := fmt.Sprintf("resources: [%s/overlays/trial]\ncomponents:\n  - project\n", ours)
	for _, component := range components {
		text += fmt.Sprintf("  - %s/components/%s\n", ours, component)
	}
	writeFiles(c.t, dir, map[string]string{"kustomization.yaml": text})
	c.objects, c.released = append(render(c.t, dir), c.of("Secret")...), ""
}

// storeOld fills several files with messages that nobody reads. A server that gets a key converts only
// each stream's last file and those within its window for duplicates, which is all that a short test has.
func (c *cluster) storeOld(text string) {
	nc := must(nats.Connect(c.address("nats:4222"), c.userInfo("operator")))
	defer nc.Close()
	js := must(jetstream.New(nc))
	must(js.CreateStream(c.t.Context(), jetstream.StreamConfig{
		Name: "old", Replicas: 3, MaxBytes: 120_000, Duplicates: time.Second,
	}))
	for range 10 {
		must(js.Publish(c.t.Context(), "old", []byte(strings.Repeat(text, 400))))
	}
}

func TestTheUpgradeToEncryption(t *testing.T) {
	t.Parallel()
	const marker = "markerfromthelastrelease"
	c := installReleased(t)
	plain := must(nats.Connect(c.address("nats:4222"), c.userInfo("application")))
	api := must(client.New(plain, orchestrator))
	question := c.expect(api.Send(t.Context(), ask("Where is my order? "+marker)))("INPUT_REQUIRED", "")
	approval := c.expect(api.Send(t.Context(), ask("", sluicev1.DataPart(
		[]byte(`{"schema": "desk.refund.v1", "order": "A-1002", "amount": 39}`)))))("INPUT_REQUIRED", "")
	plain.Close()
	c.storeOld(marker)
	if len(c.holding(marker)) == 0 {
		t.Fatal("the search does not find a text that is stored in the clear")
	}
	load := c.startTraffic()
	load.step("before", func() {})

	var finish func()
	load.step("the apply", func() {
		c.change("secrets", "--missing")
		c.apply("plain-clients")
		last := c.pods["nats-2"]
		c.restart(false, last)
		finish = c.rollServices(load)
		natstest.Eventually(t, "nats-2 to encrypt", func() bool { return strings.Contains(last.log(), "Encryption:") })
	})
	load.outage.Store(true)
	load.step("the other two servers and the Job", func() {
		c.restart(false, c.servers()[:2]...)
		c.awaitServers()
		c.runJob()
	})
	load.outage.Store(false)
	load.step("the services", finish)
	t.Logf("still in the clear: %v", c.holding(marker))
	if !c.admitsPlain(c.pods["nats-0"]) {
		t.Error("a client without TLS is refused too early")
	}
	load.step("new volumes", func() { c.rollServers(true) })
	if files := c.holding(marker); len(files) > 0 {
		t.Errorf("a text from before the upgrade can be read in %v", files)
	}
	load.step("only TLS", func() {
		load.application.switchTo(c.overNATS(nats.RootCAs(c.authority())))
		c.apply()
		c.rollServers(false)
	})

	c.encryption()
	ctx, api := c.client()
	for text, paused := range map[string]*sluicev1.Task{"A-1001": question, "yes": approval} {
		reply := ask(text)
		reply.TaskId = paused.GetTaskId()
		c.expect(must(api.Reply(ctx, reply)).Wait(ctx))("COMPLETED", "")
	}
}

func TestRenewals(t *testing.T) {
	t.Parallel()
	c := newCluster(t, append(render(t, "overlays/trial"), newSecrets(t, "--trial")...))
	c.database()
	c.install()
	oldLogin, old := c.userInfo("operator"), c.objects
	load := c.startTraffic(nats.RootCAs(c.authority()))

	load.step("new passwords and a new certificate", func() {
		c.change("renew", "passwords")
		c.change("renew", "certificate")
		c.rollServers(false)
		c.rollServices(load)()
		load.application.switchTo(c.overNATS(nats.RootCAs(c.authority())))
	})
	if err := c.try(oldLogin, nats.RootCAs(c.authority())); err != nil {
		t.Errorf("the old password is refused too early: %v", err)
	}
	load.step("finish", func() {
		c.change("renew", "finish")
		c.rollServers(false)
	})
	if err := c.try(oldLogin, nats.RootCAs(c.authority())); !errors.Is(err, nats.ErrAuthorization) {
		t.Errorf("the old password gave %v", err)
	}
	load.step("a new key, and no trust in the old certificate", func() {
		c.change("renew", "finish")
		c.objects = slices.Concat(objects{newSecrets(t).find("Secret", "nats-key")}, c.objects)
		c.rollServers(true)
	})
	if c.admitsRoute(old) {
		t.Error("the old certificate still opens a route")
	}
	c.encryption()
}
