//go:build unix

package k8s_test

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/tidwall/gjson"

	"github.com/sluice/sluice/internal/app/access"
	"github.com/sluice/sluice/internal/testkit/modeltest"
)

// runSmall runs a small install of the trial's project, beside the trial's agents and PostgreSQL.
func runSmall(t *testing.T, all objects) {
	pods := all.of("Deployment")
	if len(pods) != 1 || pods[0].Get("spec.replicas").Int() != 2 || len(all.of("PodDisruptionBudget")) != 2 {
		t.Fatalf("there are %d Deployments and %d budgets", len(pods), len(all.of("PodDisruptionBudget")))
	}
	secrets := newSecrets(t, "--trial")
	for _, o := range append(render(t, "overlays/trial"), secrets...) {
		if slices.Contains([]string{"desk-agents", "postgres", "env-gateway", "env-hitl"}, nameOf(o)) {
			all = append(all, o)
		}
	}
	model := modeltest.Start(t, modeltest.Say(`{"action": "final", "text": "Good morning."}`))
	c := newCluster(t, append(all, gjson.Parse(fmt.Sprintf(`{"kind": "Secret", "metadata": {"name": "env-router"}, `+
		`"stringData": {"DESK_MODEL_URL": %q, "DESK_URL": "http://desk-agents:9100"}}`, model.URL))))
	c.database()
	c.install()
	c.application()
	c.gateway()
	token := c.secret("env-hitl", "STAFF_TOKEN")
	if status, body := c.http(http.MethodGet, "console:8081", "/api/v1/pauses", token, ""); status != http.StatusOK {
		t.Errorf("the staff API answered %d %s", status, body)
	}
	c.encryption()
	c.erasure()
	c.stopServices()

	env := c.environment(c.pods[access.All])
	nc := must(nats.Connect(c.address("nats:4222"), nats.UserInfo(env["NATS_USER"], env["NATS_PASSWORD"]),
		nats.RootCAs(c.authority()), nats.ErrorHandler(func(*nats.Conn, *nats.Subscription, error) {})))
	defer nc.Close()
	err := errors.Join(nc.Publish("$KV.sluice_"+orchestrator+"_config.current", nil), nc.Flush())
	if err != nil || !errors.Is(nc.LastError(), nats.ErrPermissionViolation) {
		t.Errorf("the pods may change the configuration (%v)", err)
	}
}
