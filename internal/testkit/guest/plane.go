//go:build cluster && linux

package guest

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"net"
	"os/exec"
	"path/filepath"
	"strings"
	"time"
)

const kubeconfig = `
current-context: guest
contexts: [{name: guest, context: {cluster: guest, user: guest}}]
clusters: [{name: guest, cluster: {server: "https://%s:%s", certificate-authority: "%[3]s/cluster.crt"}}]
users: [{name: guest, user: {client-certificate: "%[3]s/cluster.crt", client-key: "%[3]s/cluster.key"}}]
`

// writeCertificate makes the one certificate with which every part of the cluster serves, logs in and signs.
func (g *Guest) writeCertificate() {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	g.must(err)
	template := &x509.Certificate{
		Subject:   pkix.Name{CommonName: "admin", Organization: []string{"system:masters"}},
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().AddDate(10, 0, 0),
		IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign | x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
		IPAddresses: []net.IP{net.ParseIP(loopback), net.ParseIP(apiInGuest), net.ParseIP("10.96.0.1")},
	}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	g.must(err)
	private, err := x509.MarshalECPrivateKey(key)
	g.must(err)
	for name, block := range map[string]*pem.Block{
		"cluster.crt": {Type: "CERTIFICATE", Bytes: certificate},
		"cluster.key": {Type: "EC PRIVATE KEY", Bytes: private},
	} {
		g.write(filepath.Join(g.disk, name), string(pem.EncodeToMemory(block)))
	}
}

func (g *Guest) kubectl(args ...string) *exec.Cmd {
	return exec.Command(filepath.Join(g.Programs, "kubectl"), append(args, "--kubeconfig", g.Kubeconfig())...)
}

func (g *Guest) startControlPlane() {
	g.write(g.Kubeconfig(), fmt.Sprintf(kubeconfig, loopback, apiPort, g.disk))
	certificate, key := filepath.Join(g.disk, "cluster.crt"), filepath.Join(g.disk, "cluster.key")
	etcd, peer := "http://"+loopback+":"+etcdPort, "http://"+loopback+":"+etcdPeerPort
	start := func(name string, args ...string) { g.start(name, filepath.Join(g.Programs, name), args...) }
	start("etcd", "--data-dir", g.path("etcd"), "--listen-client-urls", etcd, "--advertise-client-urls", etcd,
		"--listen-peer-urls", peer, "--initial-advertise-peer-urls", peer, "--initial-cluster", "default="+peer)
	start("kube-apiserver", "--etcd-servers", etcd, "--bind-address", loopback, "--secure-port", apiPort,
		"--advertise-address", apiInGuest, "--service-cluster-ip-range=10.96.0.0/24", "--authorization-mode=RBAC",
		"--cert-dir", g.path(""), "--tls-cert-file", certificate, "--tls-private-key-file", key,
		"--client-ca-file", certificate, "--service-account-issuer=https://kubernetes.default.svc",
		"--service-account-key-file", key, "--service-account-signing-key-file", key,
		"--kubelet-preferred-address-types=Hostname", "--kubelet-timeout=60s",
		"--kubelet-client-certificate", certificate, "--kubelet-client-key", key,
		// For KEDA's metrics server.
		"--proxy-client-cert-file", certificate, "--proxy-client-key-file", key,
		"--requestheader-client-ca-file", certificate, "--requestheader-username-headers=X-Remote-User",
		"--requestheader-group-headers=X-Remote-Group", "--requestheader-extra-headers-prefix=X-Remote-Extra-")
	g.await("the API server", func() bool { return g.kubectl("get", "--raw=/readyz").Run() == nil })
	common := []string{"--kubeconfig", g.Kubeconfig(), "--secure-port=0", "--leader-elect=false"}
	start("kube-scheduler", common...)
	start("kube-controller-manager", append(common, "--service-account-private-key-file", key,
		"--root-ca-file", certificate, "--node-monitor-grace-period=180s")...)
}

const (
	storageClass = `
apiVersion: storage.k8s.io/v1
kind: StorageClass
metadata:
  name: local
  annotations: {storageclass.kubernetes.io/is-default-class: "true"}
provisioner: kubernetes.io/no-provisioner
volumeBindingMode: WaitForFirstConsumer
`
	volume = `---
apiVersion: v1
kind: PersistentVolume
metadata: {name: volume-%d}
spec:
  storageClassName: local
  capacity: {storage: 20Gi}
  accessModes: [ReadWriteOnce]
  local: {path: /volumes/%[1]d}
  nodeAffinity:
    required:
      nodeSelectorTerms:
        - matchExpressions: [{key: kubernetes.io/hostname, operator: In, values: [localhost]}]
`
)

func (g *Guest) offerVolumes() {
	manifests := bytes.NewBufferString(storageClass)
	for n := range volumes {
		fmt.Fprintf(manifests, volume, n)
	}
	cmd := g.kubectl("create", "-f", "-")
	cmd.Stdin = manifests
	g.output(cmd)
}

// awaitNode waits until the node has said that it is ready since the guest last booted.
func (g *Guest) awaitNode() {
	want := strings.TrimSpace(g.Run("cat /proc/sys/kernel/random/boot_id")) + " True"
	g.await("the node", func() bool {
		got, _ := g.kubectl("get", "node", "localhost",
			`-o=jsonpath={.status.nodeInfo.bootID} {.status.conditions[?(@.type=="Ready")].status}`).Output()
		return string(got) == want
	})
}
