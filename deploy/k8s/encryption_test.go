//go:build unix

package k8s_test

import (
	"bytes"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/tidwall/gjson"

	"github.com/sluice/sluice/internal/testkit/natstest"
)

func newSecrets(t *testing.T, flags ...string) objects {
	t.Helper()
	return gjson.Get(output(t, self("sluice", nil, append([]string{"k8s", "secrets"}, flags...)...)), "items").Array()
}

// authority returns a file with the authorities that clients are given.
func (c *cluster) authority() string {
	dir := c.t.TempDir()
	writeFiles(c.t, dir, map[string]string{"ca.crt": c.secret("nats-tls", "ca.crt")})
	return filepath.Join(dir, "ca.crt")
}

func (c *cluster) userInfo(user string) nats.Option {
	return nats.UserInfo(c.secret("nats-"+user, "NATS_USER"), c.secret("nats-"+user, "NATS_PASSWORD"))
}

// try connects, and returns only whether that has worked.
func (c *cluster) try(options ...nats.Option) error {
	nc, err := nats.Connect(c.address("nats:4222"), append(options, nats.Timeout(time.Minute))...)
	if err == nil {
		nc.Close()
	}
	return err
}

func (c *cluster) servers() []*pod {
	return []*pod{c.pods["nats-0"], c.pods["nats-1"], c.pods["nats-2"]}
}

// hello sends a greeting and a ping, and returns all that is said until the answer or the end of the connection.
func hello(conn net.Conn, greeting string) string {
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(time.Minute))
	_, _ = io.WriteString(conn, "CONNECT "+greeting+"\r\nPING\r\n")
	var said []byte
	for buffer := make([]byte, 4096); !bytes.Contains(said, []byte("PONG\r\n")); {
		n, err := conn.Read(buffer)
		said = append(said, buffer[:n]...)
		if err != nil {
			break
		}
	}
	return string(said)
}

// admitsPlain reports whether a server takes a valid login without TLS. The client library would not even try.
func (c *cluster) admitsPlain(server *pod) bool {
	login := fmt.Sprintf(`{"user": %q, "pass": %q}`, c.secret("nats-application", "NATS_USER"),
		c.secret("nats-application", "NATS_PASSWORD"))
	return strings.Contains(hello(must(net.Dial("tcp", c.address(server.name+":4222"))), login), "PONG\r\n")
}

// admitsRoute reports whether a server takes the certificate in those Secrets, if any, for another server's.
func (c *cluster) admitsRoute(secrets objects) bool {
	config := &tls.Config{RootCAs: x509.NewCertPool(), ServerName: "localhost"}
	config.RootCAs.AppendCertsFromPEM([]byte(c.secret("nats-tls", "ca.crt")))
	if secrets != nil {
		from := &cluster{objects: secrets}
		config.Certificates = append(config.Certificates, must(tls.X509KeyPair(
			[]byte(from.secret("nats-tls", "tls.crt")), []byte(from.secret("nats-tls", "tls.key")))))
	}
	conn := tls.Client(must(net.Dial("tcp", c.address("nats-0:6222"))), config)
	return strings.Contains(hello(conn, `{"name": "test", "cluster": "sluice"}`), "PONG\r\n")
}

// holding returns the files of the servers' volumes in which a text can be read.
func (c *cluster) holding(text string) (files []string) {
	for _, server := range c.servers() {
		blocks := 0
		_ = filepath.WalkDir(server.volumes["/data"], func(path string, _ fs.DirEntry, _ error) error {
			content, _ := os.ReadFile(path) // It is a folder, or the server has just removed it.
			if bytes.Contains(content, []byte(text)) {
				files = append(files, server.name+strings.TrimPrefix(path, server.volumes["/data"]))
			}
			if strings.HasSuffix(path, ".blk") && len(content) > 0 {
				blocks++
			}
			return nil
		})
		if blocks == 0 {
			c.t.Fatalf("%s has stored no message", server.name)
		}
	}
	return files
}

func (c *cluster) encryption() {
	for _, server := range c.servers() {
		if c.admitsPlain(server) {
			c.t.Errorf("%s admits a client without TLS", server.name)
		}
		_, report := c.http(http.MethodGet, server.name+":monitor", "/routez", "", "")
		if gjson.Get(report, "num_routes").Int() < 2 {
			c.t.Errorf("%s has the routes %s", server.name, report)
		}
	}
	other := &cluster{t: c.t, objects: newSecrets(c.t)}
	if err := c.try(c.userInfo("application"), nats.RootCAs(other.authority())); err == nil {
		c.t.Error("a client took the servers for those of another install")
	}
	own, none, others := c.admitsRoute(c.objects), c.admitsRoute(nil), c.admitsRoute(other.objects)
	if !own || none || others {
		c.t.Errorf("a route is admitted with our certificate: %v, with none: %v, with another: %v", own, none, others)
	}

	marker := "marker" + strings.ToLower(rand.Text())
	ctx, api := c.client()
	c.expect(api.Send(ctx, ask("How long does a refund take? "+marker)))("COMPLETED", "")
	if files := c.holding(marker); len(files) > 0 {
		c.t.Errorf("a request can be read in %v", files)
	}
}

// wrongKey starts a server with another key and with an empty one. Neither may run, or cost it what it has stored.
func (c *cluster) wrongKey() {
	server, right := c.pods["nats-0"], c.objects
	_ = server.stop(syscall.SIGTERM)
	for _, wrong := range []objects{
		{newSecrets(c.t).find("Secret", "nats-key")},
		{gjson.Parse(`{"kind": "Secret", "metadata": {"name": "nats-key"}, "stringData": {"JETSTREAM_KEY": ""}}`)},
	} {
		c.objects = slices.Concat(wrong, right)
		c.start(server)
		process := server.process
		limit := time.AfterFunc(time.Minute, func() { _ = process.cmd.Process.Kill() })
		if err := process.ended(); !limit.Stop() || err == nil {
			c.t.Errorf("the server did not refuse a wrong key: %v", err)
		}
		c.t.Log(process.log()[max(0, len(process.log())-300):])
	}
	// Alone, it can have copied nothing.
	for _, other := range c.servers()[1:] {
		_ = other.stop(syscall.SIGKILL)
	}
	c.objects = right
	c.start(server)
	natstest.Eventually(c.t, "the server to open its volume", func() bool {
		_, report := c.http(http.MethodGet, "nats-0:monitor", "/jsz", "", "")
		return gjson.Get(report, "messages").Int() > 0
	})
}

// checkNames holds the certificate to the real names, which a cluster of local processes replaces.
func checkNames(t *testing.T, all objects, namespace string) {
	t.Helper()
	c := &cluster{objects: all}
	block, _ := pem.Decode([]byte(c.secret("nats-tls", "tls.crt")))
	cert, roots := must(x509.ParseCertificate(block.Bytes)), x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(c.secret("nats-tls", "ca.crt")))
	dialled := regexp.MustCompile(`(?:nats|tls)://([\w.-]+):[46]222`).FindAllStringSubmatch(
		fmt.Sprint(all.of("ConfigMap")), -1)
	if len(dialled) != 6 {
		t.Errorf("the services and the servers dial %v", dialled)
	}
	names := []string{"127.0.0.1", "localhost", "nats." + namespace, "nats-1.nats." + namespace + ".svc.cluster.local"}
	for _, match := range dialled {
		names = append(names, match[1])
	}
	for _, name := range names {
		_, err := cert.Verify(x509.VerifyOptions{DNSName: name, Roots: roots, CurrentTime: time.Now().AddDate(9, 0, 0)})
		if err != nil {
			t.Error(err)
		}
	}
}

func TestTheCertificateFitsAndOnlyTheServersHaveItsKey(t *testing.T) {
	t.Parallel()
	all := render(t, "base")
	checkNames(t, append(newSecrets(t, "--namespace=shop"), all...), "shop")
	for _, workload := range all.of("Deployment", "Job") {
		keys := workload.Get(`spec.template.spec.volumes.#(secret.secretName=="nats-tls")#.secret.items.#.key`).Raw
		if keys != `[["ca.crt"]]` || strings.Contains(workload.Raw, "nats-key") {
			t.Errorf("%s is given %s of nats-tls, or the key of the volumes", nameOf(workload), keys)
		}
	}
}
