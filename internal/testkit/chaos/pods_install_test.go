//go:build chaos && cluster && linux

package chaos

import (
	"context"
	"crypto/x509"
	"encoding/base64"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/tidwall/gjson"

	"github.com/sluice/sluice/internal/testkit/agenttest"
	"github.com/sluice/sluice/internal/testkit/relay"
)

// The relay stands for all that is outside the mesh: the applications, the users, the agents and the database.
const relayManifests = `
apiVersion: v1
kind: Pod
metadata: {name: outside, labels: {app.kubernetes.io/name: outside}}
spec:
  automountServiceAccountToken: false
  terminationGracePeriodSeconds: 1
  securityContext: {runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}}
  containers:
    - name: relay
      image: %s
      args: ["9000", "5432", "9101", "9102", "9103", "9104", "9105"]
      resources: {requests: {cpu: 100m}}
      securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
---
apiVersion: v1
kind: Service
metadata: {name: outside}
spec: {clusterIP: None, selector: {app.kubernetes.io/name: outside}}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: outside}
spec:
  podSelector: {matchLabels: {app.kubernetes.io/name: outside}}
  policyTypes: [Ingress, Egress]
  ingress: [{}]
  egress: [{}]
`

// An install is a mesh in the test's namespace, as its operator sees it.
type install struct {
	*cluster
	// t is the test that is running, and site has only the mesh's addresses and its folder.
	t    *testing.T
	site *site

	relay    *relay.Client
	children *children
	// plainClients is set while an upgraded install still admits them.
	plainClients *bool
	// gate, while it is locked, keeps the children from answering.
	gate *sync.RWMutex
	// secrets are what the test and its applications log in with. They change only when it reads them again.
	secrets *atomic.Pointer[gjson.Result]
}

// newInstall prepares the namespace, and installs nothing of Sluice. Unless it is told to reuse it, it begins empty.
func (c *cluster) newInstall(t *testing.T, reuse bool) install {
	c.buildImages(t)
	in := install{
		cluster: c, t: t, site: &site{t: t, dir: newFolder(t), readEvery: 15 * time.Second},
		plainClients: new(bool), gate: new(sync.RWMutex), secrets: new(atomic.Pointer[gjson.Result]),
	}
	t.Logf("the pods' logs go to %s", in.site.dir)
	must(t, os.Symlink(filepath.Join(c.dir, "sluice"), in.path("sluice")))
	if !reuse {
		in.makeNamespace()
	}
	in.followPods()

	control := freeAddress()
	in.background(func(ctx context.Context) {
		for forward := control[strings.IndexByte(control, ':')+1:] + ":9000"; sleep(ctx, 2*time.Second); {
			in.stream(ctx, "port-forward.txt", "port-forward", "--address=127.0.0.1", "outside", forward)
		}
	})
	in.relay = relay.NewClient(t, control)
	var servers []string
	for n := range 3 {
		servers = append(servers, "nats://"+in.relay.Inward(fmt.Sprintf("nats-%d.nats:4222", n)))
	}
	in.site.url = strings.Join(servers, ",")
	in.site.gateways = []string{in.relay.Inward("gateway:8080")}
	in.site.consoles = []string{in.relay.Inward("console:8081")}
	port := 9100
	in.children = startChildren(t, agenttest.Wrap(in.gated), agenttest.Behind(func(address string) string {
		port++
		in.relay.Outward(fmt.Sprint(port), "tcp", address)
		return fmt.Sprint("http://outside:", port)
	}))
	return in
}

func (in install) makeNamespace() {
	if in.guest != nil {
		in.deleteNamespace()
	}
	in.kubectl("create", "namespace", in.namespace)
	if in.guest == nil {
		in.t.Cleanup(in.deleteNamespace)
	}
	in.kubectl("label", "namespace", in.namespace, "pod-security.kubernetes.io/enforce=restricted",
		"sluice/gateway=allowed", "sluice/console=allowed", "sluice/nats=allowed")
	for secret, who := range map[string]string{"env-gateway": "user", "env-hitl": "staff"} {
		args := []string{"create", "secret", "generic", secret}
		for _, tenant := range tenants {
			args = append(args, "--from-literal", strings.ToUpper(who+"_"+tenant)+"="+token(who, tenant))
		}
		in.kubectl(args...)
	}
	in.await("the default service account", func() string {
		return lacking(in.tool("kubectl", "get", "serviceaccount", "default").Run() == nil, "it")
	})
	in.give(fmt.Sprintf(relayManifests, in.relayImage), "create")
}

func (in install) deleteNamespace() {
	in.kubectl("delete", "namespace", in.namespace, "--ignore-not-found", "--timeout=5m")
}

// phase runs a subtest, which fails if a container ends by itself or is killed by its probe.
func (in install) phase(name string, run func(install)) {
	parent := in.t
	if parent.Failed() && !in.settled() {
		return
	}
	parent.Run(name, func(t *testing.T) {
		in.t = t
		before := in.restarts()
		run(in)
		for pod, n := range in.restarts() {
			if n > before[pod] && name != "power" {
				t.Errorf("%s has restarted", pod)
			}
		}
	})
}

func (in install) path(name string) string { return filepath.Join(in.site.dir, name) }

func (in install) kubectl(args ...string) string {
	in.t.Helper()
	return output(in.t, in.tool("kubectl", args...))
}

// give passes manifests to a verb of kubectl.
func (in install) give(manifests string, args ...string) {
	in.t.Helper()
	output(in.t, feed(in.tool("kubectl", append(args, "-f", "-")...), manifests))
}

func (in install) get(args ...string) gjson.Result {
	in.t.Helper()
	return gjson.Parse(in.kubectl(append([]string{"get", "-o=json"}, args...)...))
}

// k8s returns a command of 'sluice k8s', which needs no NATS.
func (in install) k8s(args ...string) *exec.Cmd {
	return exec.Command(in.path("sluice"), append([]string{"k8s"}, args...)...)
}

// sluice runs a command as the operator.
func (in install) sluice(args ...string) string {
	in.t.Helper()
	out, err := in.site.sluice(args...)
	must(in.t, err)
	return out
}

// changeSecrets passes the Secrets through a command, as the runbook does.
func (in install) changeSecrets(args ...string) {
	in.t.Helper()
	changed := output(in.t, feed(in.k8s(args...), in.get("secrets").Raw))
	in.give(changed, "apply", "--server-side", "--force-conflicts")
}

func (in install) writeProject(backend string, revision int) string {
	for path, text := range in.children.tasksProject(backend, revision) {
		in.site.write(filepath.Join("project", path), text)
	}
	return in.path("project")
}

// readSecrets gives the operator and the applications the logins and the authority that the namespace has now.
func (in install) readSecrets() {
	secrets := in.get("secrets")
	in.secrets.Store(&secrets)
	user, password := in.login("operator")
	in.site.env = []string{"NATS_USER=" + user, "NATS_PASSWORD=" + password, "USER=test"}
	if authority := in.secret("nats-tls", `ca\.crt`); authority != "" {
		in.site.write("ca.crt", authority)
		in.site.env = append(in.site.env, "NATS_CA="+in.path("ca.crt"))
	}
	if in.site.dsn != "" {
		in.site.env = append(in.site.env, "POSTGRES_ORCH_DSN="+in.site.dsn)
	}
}

func (in install) secret(name, key string) string {
	encoded := in.secrets.Load().Get(fmt.Sprintf("items.#(metadata.name==%q).data.%s", name, key)).Str
	value, _ := base64.StdEncoding.DecodeString(encoded)
	return string(value)
}

func (in install) login(user string) (name, password string) {
	return in.secret("nats-"+user, "NATS_USER"), in.secret("nats-"+user, "NATS_PASSWORD")
}

// as logs in with the Secrets that were read last, at each connection. It uses TLS if they had an authority at first.
func (in install) as(user string) nats.Option {
	return func(o *nats.Options) error {
		o.UserInfo = func() (string, string) { return in.login(user) }
		o.IgnoreAuthErrorAbort = true
		if in.secret("nats-tls", `ca\.crt`) == "" {
			return nil
		}
		o.RootCAsCB = func() (*x509.CertPool, error) {
			pool := x509.NewCertPool()
			pool.AppendCertsFromPEM([]byte(in.secret("nats-tls", `ca\.crt`)))
			return pool, nil
		}
		return nil
	}
}

// onVolumes reports whether a file of NATS holds the text. Only the guest's volumes can be read.
func (in install) onVolumes(text string) bool {
	var folders []string
	for _, name := range in.get("pvc").Get("items.#.spec.volumeName").Array() {
		folders = append(folders, in.get("pv", name.Str).Get("spec.local.path").Str)
	}
	// A running server removes files, which grep takes for an error.
	return in.guest.In(in.t).Run(fmt.Sprintf("grep -rlsF %q %s; true", text, strings.Join(folders, " "))) != ""
}
