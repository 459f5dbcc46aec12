//go:build unix

package k8s_test

import (
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/sluice/sluice/internal/testkit/natstest"
)

// Servers that never greet hold up the first attempt on NATS, as a silent DNS does.
func TestAServiceAnswersDuringItsFirstAttemptOnNATS(t *testing.T) {
	t.Parallel()
	var servers []string
	var tried atomic.Int64
	for range 30 {
		l := must(net.Listen("tcp", "127.0.0.1:0"))
		t.Cleanup(func() { _ = l.Close() })
		servers = append(servers, l.Addr().String())
		go func() {
			if conn, err := l.Accept(); err == nil {
				tried.Add(1)
				<-t.Context().Done()
				_ = conn.Close()
			}
		}()
	}
	c := &cluster{t: t, addresses: map[string]string{"admin": freeAddress()}}
	p := launch(t, "caller", self("sluice", nil, "serve", "caller", "--log-json", "--admin", c.address("admin"),
		"--nats", strings.Join(servers, ",")))
	natstest.Eventually(t, "a first attempt", func() bool { return tried.Load() > 0 })
	for path, want := range map[string]int{"/healthz": http.StatusOK, "/readyz": http.StatusServiceUnavailable} {
		if status, body := c.http(http.MethodGet, "admin", path, "", ""); status != want {
			t.Errorf("%s answered %d %s", path, status, body)
		}
	}
	if err := p.stop(syscall.SIGTERM); err != nil || tried.Load() == int64(len(servers)) {
		t.Errorf("it ended with %v, after trying %d servers", err, tried.Load())
	}
	if !strings.Contains(p.log(), `"connecting to NATS"`) {
		t.Errorf("the log does not say what it waited for: %s", p.log())
	}
}

func TestAServiceSaysInJSONWhyItStops(t *testing.T) {
	t.Parallel()
	out, err := self("sluice", []string{"SLUICE_VAULT_KEY=short"}, "serve", "caller", "--log-json").CombinedOutput()
	if err == nil || !gjson.ValidBytes(out) || !strings.Contains(gjson.GetBytes(out, "error").Str, "Base64") {
		t.Errorf("it ended with %v, and said %s", err, out)
	}
}

func TestNoProbeHasTheDefaultTimeout(t *testing.T) {
	t.Parallel()
	for _, workload := range render(t, "overlays/trial").of("Deployment", "StatefulSet") {
		probes := workload.Get("spec.template.spec.containers.0.[startupProbe,livenessProbe,readinessProbe]").Array()
		if len(probes) == 0 {
			t.Errorf("%s has no probe", nameOf(workload))
		}
		for _, probe := range probes {
			if probe.Get("timeoutSeconds").Int() < 5 {
				t.Errorf("%s has the probe %s", nameOf(workload), probe)
			}
		}
	}
}
