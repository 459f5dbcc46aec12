//go:build unix

package k8s_test

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/sluice/sluice/internal/testkit/natstest"
)

// An api is a real API server, with no controller and no node.
type api struct {
	*testing.T
	kubeconfig, namespace string
}

func (a api) command(name, stdin string, args ...string) *exec.Cmd {
	cmd := tool(a.T, name, append(args, "--kubeconfig", a.kubeconfig, "--namespace", a.namespace)...)
	cmd.Stdin = strings.NewReader(stdin)
	// Discovery is slow, so all commands share what they have found.
	cmd.Env = append(cmd.Env, "KUBECACHEDIR="+filepath.Join(filepath.Dir(a.kubeconfig), "cache"))
	return cmd
}

func (a api) kubectl(stdin string, args ...string) *exec.Cmd {
	return a.command("kubectl", stdin, args...)
}

func (a api) get(what ...string) objects {
	a.Helper()
	return gjson.Get(output(a.T, a.kubectl("", append([]string{"get", "-o=json"}, what...)...)), "items").Array()
}

const kubeconfig = `
current-context: test
contexts: [{name: test, context: {cluster: test, user: test}}]
clusters: [{name: test, cluster: {server: "https://%s", certificate-authority: apiserver.crt}}]
users: [{name: test, user: {token: %q}}]
`

func apiServer(t *testing.T) api {
	dir, token := t.TempDir(), rand.Text()
	key := must(x509.MarshalECPrivateKey(must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))))
	writeFiles(t, dir, map[string]string{
		"key":    string(pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: key})),
		"tokens": token + ",admin,admin,system:masters\n",
	})
	etcd, peer, address := "http://"+freeAddress(), "http://"+freeAddress(), freeAddress()
	host, port, _ := net.SplitHostPort(address)
	launch(t, "etcd", tool(t, "etcd", "--data-dir", filepath.Join(dir, "etcd"), "--listen-client-urls", etcd,
		"--advertise-client-urls", etcd,
		"--listen-peer-urls", peer, "--initial-advertise-peer-urls", peer, "--initial-cluster", "default="+peer))
	launch(t, "kube-apiserver",
		tool(t, "kube-apiserver", "--etcd-servers", etcd, "--bind-address", host, "--advertise-address", host,
			"--secure-port", port, "--endpoint-reconciler-type=none", "--cert-dir", dir, "--token-auth-file",
			filepath.Join(dir, "tokens"),
			"--service-account-key-file", filepath.Join(dir, "key"), "--service-account-signing-key-file",
			filepath.Join(dir, "key"),
			"--service-account-issuer=https://"+address, "--service-cluster-ip-range=10.0.0.0/24",
			"--authorization-mode=RBAC"))
	writeFiles(t, dir, map[string]string{"kubeconfig": fmt.Sprintf(kubeconfig, address, token)})
	a := api{t, filepath.Join(dir, "kubeconfig"), "sluice"}
	natstest.Eventually(t, "the API server to listen", func() bool {
		conn, err := net.Dial("tcp", address)
		return err == nil && conn.Close() == nil
	})
	natstest.Eventually(t, "the API server", func() bool { return a.kubectl("", "get", "--raw=/readyz").Run() == nil })
	return a
}

// standIn declares a kind that an operator would bring. It does not check the kind's fields.
const standIn = `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: %[1]ss.%[3]s}
spec:
  group: %[3]s
  scope: Namespaced
  names: {plural: %[1]ss, kind: %[2]s}
  versions: [{name: %[4]s, served: true, storage: true, schema: {openAPIV3Schema: {type: object, ` +
	`x-kubernetes-preserve-unknown-fields: true}}}]
---`

// TestOnAnAPIServer shares one server among its cases, each in a namespace of its own.
func TestOnAnAPIServer(t *testing.T) {
	server := apiServer(t)
	kubectl := server.kubectl
	everything := overlay(t, "overlays/trial", trialProject())
	kinds := map[string]bool{}
	var definitions strings.Builder
	for _, o := range render(t, everything) {
		kind := o.Get("kind").Str
		group, version, _ := strings.Cut(o.Get("apiVersion").Str, "/")
		if (group == "keda.sh" || group == "monitoring.coreos.com") && !kinds[kind] {
			kinds[kind] = true
			fmt.Fprintf(&definitions, standIn, strings.ToLower(kind), kind, group, version)
		}
	}
	output(t, kubectl(definitions.String(), "create", "-f", "-"))
	output(t, kubectl("", "apply", "-f", "base/services/namespace.yaml"))
	output(t, kubectl("", "wait", "--for=condition=Established", "crd", "--all"))
	for namespace, run := range map[string]func(api){
		"sluice":    func(a api) { a.strictDryRun(everything) },
		"kustomize": api.applyAgain,
		"helm":      api.helmLifecycle,
		"existing":  api.helmWithExistingSecrets,
		"argo":      api.helmTemplate,
	} {
		t.Run(namespace, func(t *testing.T) {
			t.Parallel()
			run(api{t, server.kubeconfig, namespace})
		})
	}
}

func (a api) strictDryRun(everything string) {
	t, kubectl := a.T, a.kubectl
	// Of a Deployment, the pod security level only warns.
	strict := []string{"apply", "--server-side", "--dry-run=server", "--validate=strict", "--warnings-as-errors"}
	for _, dir := range []string{".", "overlays/trial", "overlays/external", "overlays/small", everything} {
		output(t, kubectl("", append(strict, "-k", dir)...))
	}
	output(t, kubectl(output(t, self("sluice", nil, "k8s", "secrets", "--trial")), append(strict, "-f", "-")...))

	caller := render(t, ".").find("Deployment", "caller").Raw
	for wrong, refusal := range map[string]string{
		"allowPrivilegeEscalations": "field not declared", "privileged": "PodSecurity",
	} {
		out, err := kubectl(strings.Replace(caller, "allowPrivilegeEscalation", wrong, 1),
			append(strict, "-f", "-")...).CombinedOutput()
		if err == nil || !strings.Contains(string(out), refusal) {
			t.Errorf("a Deployment with %s was not refused as %q: %s", wrong, refusal, out)
		}
	}
}
