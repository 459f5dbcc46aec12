//go:build chaos && cluster && linux

package chaos

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/sluice/sluice/client"
)

// An emulated node has no CPU for a second replica or thread, nor for what NATS requests. All else is as shipped.
const helmValues = `
image: {repository: %q, tag: %q}
small: true
env: {GOMAXPROCS: "1"}
services: {all: {replicas: 1}}
nats: {resources: {requests: {cpu: 200m, memory: 256Mi}}}
`

// testHelm has the small install keep its state in JetStream, so that each fault strikes all that it stores.
func (c *cluster) testHelm(t *testing.T) {
	kept := c.guest != nil && c.tool("helm", "status", "sluice").Run() == nil
	in := c.newInstall(t, kept)
	in.helmUpgrade(0)
	// This comes first, since Helm's hashes take an emulated server longer to check than 'sluice status' waits.
	in.phase("passwords", install.changePasswords)
	in.phase("tasks", install.everyKind)
	in.phase("project", install.changeProject)
	in.phase("deletions", install.deletePods)
	in.phase("restore", install.restore)
	in.phase("power", install.cutPower)
}

func (in install) helmUpgrade(revision int) {
	in.site.write("values.yaml", fmt.Sprintf(helmValues, in.sluiceImage.name, in.sluiceImage.tag))
	project := output(in.t, in.k8s("values", in.writeProject("jetstream", revision)))
	output(in.t, feed(in.tool("helm", "upgrade", "--install", "sluice", module+"/deploy/helm/sluice",
		"-f", in.path("values.yaml"), "-f", "-"), project))
	in.settle("the release")
}

func (in install) everyKind() {
	tr := in.newTraffic(true)
	for _, k := range kinds {
		tr.send(k.kind)
	}
	tr.finish()
	in.checkEncrypted()
}

// checkEncrypted wants NATS to demand TLS, and no request that it has stored to be legible on its volumes.
func (in install) checkEncrypted() {
	for url := range strings.SplitSeq(in.site.url, ",") {
		nc, err := nats.Connect(url, in.as("application"), nats.Timeout(patience))
		must(in.t, err)
		if !nc.TLSRequired() {
			in.t.Errorf("%s admits clients without TLS", nc.ConnectedServerName())
		}
		nc.Close()
	}
	if in.guest != nil && in.onVolumes("Please help.") {
		in.t.Error("a request can be read on the volumes of NATS")
	}
}

func (in install) changeProject() {
	tr := in.newTraffic(true)
	pods, digest := in.restarts(), in.status("digest").Str
	tr.during(func() { in.helmUpgrade(1) })
	tr.finish()
	if now := in.status("digest").Str; now == digest || now == "" || digest == "" {
		in.t.Errorf("the configuration was %q, and is %q", digest, now)
	}
	if now := in.restarts(); !maps.Equal(now, pods) {
		in.t.Errorf("the pods were %v, and are %v", pods, now)
	}
}

func (in install) deletePods() {
	tr := in.newTraffic(false)
	tr.during(func() {
		service := in.get("pods", "-l", "app.kubernetes.io/name=all").Get("items.0.metadata.name").Str
		in.kubectl("delete", "pod", service, "nats-0", "--grace-period=1")
		in.settle("a service and a server, killed")
		in.renewVolumes(1)
	})
	tr.finish()
	// A server that has copied nothing back would still leave a majority.
	streams := tr.site.js.ListStreams(in.t.Context())
	for info := range streams.Info() {
		current := 1
		for _, replica := range info.Cluster.Replicas {
			if replica.Current {
				current++
			}
		}
		if current != info.Config.Replicas {
			in.t.Errorf("%s has %d current replicas of %d", info.Config.Name, current, info.Config.Replicas)
		}
	}
	must(in.t, streams.Err())
}

// renewVolumes is the runbook's loop, which deletes each server with its claim.
func (in install) renewVolumes(servers ...int) {
	for _, n := range servers {
		claim := fmt.Sprint("pvc/data-nats-", n)
		volume := in.get(claim).Get("spec.volumeName").Str
		in.awaitRollout("statefulset", "nats")
		in.kubectl("delete", claim, fmt.Sprint("pod/nats-", n), "--timeout=5m")
		in.awaitRollout("statefulset", "nats")
		if now := in.get(claim).Get("spec.volumeName").Str; now == volume || now == "" {
			in.t.Errorf("nats-%d had the volume %q, and has %q", n, volume, now)
		}
		in.t.Logf("nats-%d has a new volume", n)
	}
}

func (in install) awaitRollout(what ...string) {
	in.t.Helper()
	in.kubectl(append([]string{"rollout", "status", "--timeout=6m"}, what...)...)
}

// changePasswords follows the runbook, and renews the certificate in the same restarts.
func (in install) changePasswords() {
	tr := in.newTraffic(true)
	oldName, oldPassword := in.login("application")
	oldCertificate := in.secret("nats-tls", `tls\.crt`)
	restart := func(what string) {
		in.kubectl("rollout", "restart", what)
		in.awaitRollout(what)
		in.t.Logf("%s has restarted", what)
	}
	tr.during(func() {
		in.changeSecrets("renew", "passwords")
		in.changeSecrets("renew", "certificate")
		restart("statefulset/nats")
		restart("deployment")
		in.readSecrets()
		in.changeSecrets("renew", "finish")
		restart("statefulset/nats")
	})
	tr.finish()
	in.readSecrets()
	if in.secret("nats-tls", `tls\.crt`) == oldCertificate {
		in.t.Error("the certificate is the old one")
	}
	nc, err := nats.Connect(in.site.url, nats.RootCAs(in.path("ca.crt")), nats.UserInfo(oldName, oldPassword),
		nats.Timeout(patience))
	nc.Close()
	if !errors.Is(err, nats.ErrAuthorization) {
		in.t.Errorf("the old password gave %v", err)
	}
}

// restore takes the mesh back to a backup that holds finished tasks and pauses.
func (in install) restore() {
	tr := in.newTraffic(false)
	tr.send(plain, streamed, approved)
	pauses := tr.pause()
	backup := in.path("backup.zip")
	in.sluice("backup", backup)
	later := &task{label: "later", id: fmt.Sprint("later", tr.first), tenant: tenants[0], user: "kim", kind: plain}
	tr.drive(later)
	must(in.t, later.trouble)

	in.kubectl("scale", "deployment", "--all", "--replicas=0")
	in.settle("the services' end")
	in.t.Log(in.sluice("restore", backup, "--replace"))
	in.kubectl("scale", "deployment", "--all", "--replicas=1")
	in.settle("the services' start")
	pauses.void = true
	close(pauses.released)
	in.sluice("restore", "--lift-hold")
	tr.send(plain, streamed, approved)
	tr.finish()

	if _, err := tr.site.client.Get(in.t.Context(), later.user, later.id); !errors.Is(err, client.ErrNotFound) {
		in.t.Errorf("the look-up of a task from after the backup gave %v", err)
	}
	for _, t := range tr.tasks {
		doubted := slices.Contains(pauses.tasks, t) && t.kind != reviewed
		if t.unknown != doubted {
			in.t.Errorf("%s task %s: its outcome was unknown: %t", t.kind, t.id, t.unknown)
		}
	}
}

func (in install) cutPower() {
	if in.guest == nil {
		in.t.Skip("only the guest's power can be cut")
	}
	g := in.guest.In(in.t)
	tr := in.newTraffic(false)
	pauses, before := tr.pause(), in.restarts()
	tr.during(func() {
		// These two show that the cut loses what was not flushed, and nothing else.
		g.Run("rm -f /flushed /unflushed; sync; echo kept > /flushed; sync /flushed /; echo lost > /unflushed")
		// The cut comes when a side effect has just been sent, and its answer is still on the way.
		payments := tr.bothWays(approved)
		tr.start(payments)
		for began := time.Now(); len(in.children.of(payments[1].label)) == 0; time.Sleep(10 * time.Millisecond) {
			if time.Since(began) > patience {
				in.t.Fatal("the side effect was not sent")
			}
		}
		g.CutPower()
		g.PowerOn()
		in.await("the containers' start", func() (left string) {
			for pod, n := range in.restarts() {
				left = max(left, lacking(n > before[pod], pod))
			}
			return left
		})
		in.settle("the mesh")
		close(pauses.released)
	})
	tr.finish()
	if left := g.Run("cat /flushed /unflushed; true"); left != "kept\n" {
		in.t.Errorf("of a write that was flushed and one that was not, the disk has %q", left)
	}
}
