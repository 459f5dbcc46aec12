//go:build chaos && cluster && linux

package chaos

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/sluice/sluice/internal/testkit/pgtest"
)

// kustomization is the manual's, made to fit one node. Its patches find nothing to change without components/keda.
const kustomization = `
namespace: %[1]s
resources: [../deploy/k8s/base]
components: [%[2]s]
images: [{name: sluice, newName: %[3]q, newTag: %[4]q}]
replicas: [%[5]s]
patches:
  - target: {kind: StatefulSet}
    patch: |
      - {op: replace, path: /spec/template/spec/containers/0/resources/requests, value: {cpu: 200m, memory: 256Mi}}
  - target: {kind: Deployment}
    patch: |
      - {op: replace, path: /spec/template/spec/containers/0/resources/requests/cpu, value: 40m}
      - {op: add, path: /spec/template/spec/containers/0/env/-, value: {name: GOMAXPROCS, value: "1"}}
  - target: {kind: ConfigMap, name: keda-nats}
    patch: |
      - {op: replace, path: /data/endpoint, value: "nats.%[1]s.svc:8222"}
  - target: {kind: ScaledObject}
    patch: |
      - {op: replace, path: /spec/minReplicaCount, value: 1}
      - {op: replace, path: /spec/maxReplicaCount, value: 2}
  - target: {kind: ScaledObject, name: caller}
    patch: |
      - {op: replace, path: /spec/triggers/0/metadata/lagThreshold, value: "4"}
`

const (
	withKEDA         = "../deploy/k8s/components/keda"
	withPlainClients = "../deploy/k8s/components/plain-clients"
)

// testKustomize has a Deployment for each service, and keeps the state in a PostgreSQL outside the cluster.
func (c *cluster) testKustomize(t *testing.T) {
	in := c.newInstall(t, false)
	in.offerPostgres()
	in.writeProject("postgres", 0)
	upgraded := false
	in.phase("upgrade", func(in install) {
		upgraded = true
		in.upgrade()
	})
	if t.Failed() {
		return
	}
	if !upgraded {
		in.useSource(module, in.path("sluice"))
		in.apply(c.sluiceImage)
		in.give(output(t, in.k8s("secrets", "--namespace", c.namespace)), "create")
		in.settle("a new install")
	}
	in.phase("encryption", install.finishEncryption)
	in.phase("scale", install.scaleCaller)
	in.phase("keda", install.scaleByKEDA)
}

func (in install) offerPostgres() {
	in.site.dsn = pgtest.DSN(in.t)
	config, err := pgconn.ParseConfig(in.site.dsn)
	must(in.t, err)
	network, address := pgconn.NetworkAddress(config.Host, config.Port)
	in.relay.Outward("5432", network, address)
	in.kubectl("create", "secret", "generic", "postgres", "--from-literal", fmt.Sprintf(
		"dsn=host=outside user=%s password='%s' dbname=%s sslmode=disable",
		config.User, config.Password, config.Database))
}

// useSource takes the copy of deploy from a release's source, and writes the project's component with its program.
func (in install) useSource(source, program string) {
	must(in.t, os.RemoveAll(in.path("deploy")))
	must(in.t, os.CopyFS(in.path("deploy/k8s"), os.DirFS(source+"/deploy/k8s")))
	output(in.t, exec.Command(program, "k8s", "project", in.path("project"), in.path("production/project")))
}

func (in install) apply(i image, components ...string) {
	var replicas []string
	for _, service := range everyService {
		if service == "gateway" || len(components) == 0 || components[0] != withKEDA {
			replicas = append(replicas, fmt.Sprintf("{name: %s, count: 1}", service))
		}
	}
	if *in.plainClients {
		components = append(components, withPlainClients)
	}
	in.site.write("production/kustomization.yaml", fmt.Sprintf(kustomization, in.namespace,
		strings.Join(append([]string{"project"}, components...), ", "), i.name, i.tag, strings.Join(replicas, ", ")))
	in.kubectl("apply", "--server-side", "--force-conflicts", "-k", in.path("production"))
}

// upgrade installs the last release by its own manual, and then follows the runbook with pauses waiting.
func (in install) upgrade() {
	released := in.path("released")
	compile(in.t, in.releasedSource(in.t), "./cmd/sluice", released, "")
	if in.guest == nil {
		in.releasedImage = in.ship(in.t, "sluice-test-released", in.releasedProgram(in.t))
	}
	in.useSource(in.releasedSource(in.t), released)
	in.apply(in.releasedImage)
	in.give(output(in.t, exec.Command(released, "k8s", "secrets", "--namespace", in.namespace)), "create")
	in.settle("the last release")

	tr := in.newTraffic(false)
	tr.send(plain, streamed, approved)
	pauses := tr.pause()
	if in.guest != nil && !in.onVolumes("Please help.") {
		in.t.Error("the search of the volumes does not even find what the last release has stored in the clear")
	}
	tr.during(func() {
		in.sluice("backup", in.path("backup.zip"))
		in.useSource(module, in.path("sluice"))
		in.changeSecrets("secrets", "--missing")
		*in.plainClients = true
		in.apply(in.sluiceImage)
		in.await("the first server with encryption", func() string {
			log, _ := in.tool("kubectl", "logs", "nats-2").Output()
			return lacking(strings.Contains(string(log), "Encryption:"), "it")
		})
		in.kubectl("delete", "pod", "nats-0", "nats-1")
		in.awaitRollout("statefulset", "nats")
		in.kubectl("delete", "job", "-l", "app.kubernetes.io/name=apply")
		in.apply(in.sluiceImage)
		in.awaitRollout("deployment", "-l", "app.kubernetes.io/component=service")
		in.t.Log("this release runs")
		in.readSecrets()
		close(pauses.released)
	})
	tr.finish()
	for _, t := range pauses.tasks {
		if t.unknown || t.last.GetStatus().GetFailure() != nil {
			in.t.Errorf("%s task %s waited for the upgrade, and ended as %v", t.kind, t.id, t.last.GetStatus())
		}
	}
}

// finishEncryption takes the runbook's last steps: new volumes, and no more clients without TLS.
func (in install) finishEncryption() {
	tr := in.newTraffic(true)
	tr.during(func() {
		in.renewVolumes(2, 1, 0)
		*in.plainClients = false
		in.apply(in.sluiceImage)
		in.settle("the end of plain clients")
	})
	tr.finish()
	in.checkEncrypted()
}

func (in install) awaitCallers(n int64) {
	in.t.Helper()
	in.await(fmt.Sprint(n, " callers in sluice status"), func() string {
		return lacking(in.status(`stages.#(stage=="call").replicas`).Int() == n, "them")
	})
}

func (in install) scaleCaller() {
	tr := in.newTraffic(true)
	tr.during(func() {
		in.kubectl("scale", "deployment", "caller", "--replicas=3")
		in.awaitCallers(3)
		tr.awaitMore("tasks with three callers", 4)
		// The next apply takes the count back.
		in.apply(in.sluiceImage)
		in.settle("the apply")
		in.awaitCallers(1)
	})
	tr.finish()
}

// scaleByKEDA makes a backlog at the stage call, and wants that alone to add a replica.
func (in install) scaleByKEDA() {
	if in.guest != nil {
		in.guest.In(in.t).StartKEDA()
	} else if in.tool("kubectl", "get", "crd", "scaledobjects.keda.sh").Run() != nil {
		in.t.Skip("the cluster has no KEDA")
	}
	in.await("KEDA's metrics server", func() string {
		return lacking(in.tool("kubectl", "get", "--raw=/apis/external.metrics.k8s.io/v1beta1").Run() == nil, "it")
	})
	in.apply(in.sluiceImage, withKEDA)
	in.await("a metric for each service", func() string {
		active := in.get("hpa").Get(`items.#(status.conditions.#(type=="ScalingActive").status=="True")#|#`).Int()
		return lacking(int(active) == len(services), fmt.Sprint(len(services)-int(active)))
	})
	pods := func() (n int64) {
		for _, replicas := range in.get("deployments").Get("items.#.spec.replicas").Array() {
			n += replicas.Int()
		}
		return n
	}
	if n := pods(); int(n) != len(everyService) {
		in.t.Fatalf("%d replicas are asked for without a backlog", n)
	}

	tr := in.newTraffic(true)
	in.gate.Lock()
	open := sync.OnceFunc(in.gate.Unlock)
	defer open()
	tr.start(tr.bothWays(plain, plain, plain, plain))
	in.await("KEDA to ask for a second caller", func() string {
		return lacking(in.get("deployment", "caller").Get("spec.replicas").Int() == 2, "it")
	})
	open()
	in.awaitCallers(2)
	tr.finish()
	if n := pods(); int(n) != len(everyService)+1 {
		in.t.Errorf("%d replicas are asked for, though only the caller had a backlog", n)
	}
}
