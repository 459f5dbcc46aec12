package staff_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/a2aproject/a2a-go/v2/a2a"

	"github.com/sluice/sluice/internal/testkit/agenttest"
	"github.com/sluice/sluice/internal/testkit/issuertest"
	"github.com/sluice/sluice/internal/testkit/meshtest"
	"github.com/sluice/sluice/internal/testkit/modeltest"
	"github.com/sluice/sluice/internal/testkit/pgtest"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

const (
	shipment = `{"order":"A-1002","speed":"normal","insured":false,"note":"문 앞에\n놓아 주세요","ref":9007199254740993,` +
		`"to":{"city":"서울","floor":null},"items":[{"sku":"kettle","price":39.90}]}`
	shipmentSchema = `{"type":"object","required":["order"],"properties":{"order":{"type":"string"},
		"customer":{"type":"string"},"speed":{"enum":["normal","express"]},"insured":{"type":"boolean"},
		"note":{"type":["string","null"],"description":"For the courier."},"ref":{"type":"integer"},
		"gift":{"type":"string"},"to":{"type":"object"},"items":{"type":"array"}}}`
)

// An office is a rig with a controller and two replicas of hitl, which take turns behind one address.
type office struct {
	*rig
	shop          *agenttest.MCP
	model         *modeltest.Server
	backend       string
	orders, lossy string
	replicas      [2]atomic.Pointer[url.URL]
	down          atomic.Bool
}

func openOffice(t *testing.T, backend string) *office {
	o := &office{backend: backend, rig: &rig{
		bank: agenttest.Start(t, agenttest.Say("refunded")), issuer: issuertest.Start(t),
		help: agenttest.Start(t, agenttest.Answer(agenttest.Text(draft), &a2a.Part{
			Content: a2a.Raw("%PDF"), Filename: "약관.pdf", MediaType: "application/pdf",
		})),
	}}
	o.shop = agenttest.StartMCP(t, agenttest.Tool{Name: "ship", Description: "Ships.", Schema: shipmentSchema,
		Run: func(context.Context, string) (string, error) { return "", errors.New("out of stock") }})
	orders := agenttest.Start(t,
		agenttest.Answer(agenttest.Text("Order A-1002 is paid."), agenttest.Text("It is packed.")))
	o.model = modeltest.Start(t,
		modeltest.Calls(modeltest.Call{ID: "1", Name: "orders", Arguments: `{"text":"A-1002"}`}),
		modeltest.Calls(modeltest.Call{ID: "2", Name: "ship", Arguments: shipment}), modeltest.Say("Sorry."))
	o.orders, o.lossy = orders.URL, agenttest.Start(t, agenttest.Echo, agenttest.FailFirst(1, 500)).URL
	options := meshtest.Options{Without: []string{"gateway"}}
	if backend == "postgres" {
		options.PostgresDSN = pgtest.DSN(t)
	}
	o.Mesh = meshtest.Start(t, o.project(tokens), options)
	o.Serve("hitl")
	o.restart()
	var requests atomic.Uint32
	proxy := &httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) {
			r.SetURL(o.replicas[requests.Add(1)%2].Load())
			r.Out.Host = r.In.Host
		},
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) },
	}
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if o.down.Load() {
			http.Error(w, "The console is down.", http.StatusBadGateway)
			return
		}
		proxy.ServeHTTP(w, r)
	}))
	t.Cleanup(front.Close)
	o.url = front.URL
	return o
}

// restart puts new servers behind the address.
func (o *office) restart() {
	for i := range o.replicas {
		address, _ := url.Parse(o.replica())
		o.replicas[i].Store(address)
	}
	o.down.Store(false)
}

func (o *office) project(auth string) meshtest.Files {
	files := o.files(auth + "{{oidc}}" + meshtest.Masked)
	settings := strings.NewReplacer(
		`name = "Support desk"`, fmt.Sprintf("name = 'Support desk'\nstate_backend = %q", o.backend),
		`role = "finance" }`, `role = "finance", rejected = "We did not refund {order}. The reason: {reason}" }`,
	).Replace(files["orchestrator.toml"])
	return files.With("policies/pii.toml", meshtest.Desk("", "")["policies/pii.toml"]).
		With("prompts/shop.md", "You run a shop.").
		With("okf/routing_rule__shop.md",
			"---\ntype: routing_rule\ntitle: shop\nwhen: { schema: shop.v1 }\nthen: { agentic: shop }\n---\n").
		With("okf/routing_rule__pay.md",
			"---\ntype: routing_rule\ntitle: pay\nwhen: { schema: pay.v1 }\nthen: { call: pay }\n---\n").
		With("orchestrator.toml", settings+fmt.Sprintf(`
[agents.orders]
target = %q
safety = "read_only"
[agents.pay]
target = %q
safety = "side_effecting"
approval.tiers = [{ approvers = ["staff:reviewer", "staff:finance"] }]
[agents.ship]
target = "mcp:shop/ship"
safety = "side_effecting"
approval = { approver = "staff" }
[mcp.shop]
url = %q
[models.local]
base_url = %q
model = "local"
[agentic.shop]
model = "local"
prompt = "shop"
style = "tools"
tools.orders = { description = "Finds orders.", input = "conversation" }
tools.ship.pinned = { customer = "$identity.user" }
`, o.orders, o.lossy, o.shop.URL, o.model.URL))
}

// ask sends a user's message that stops for staff, and returns the pause's address once it is stored.
func (o *office) ask(user string, submit *sluicev1.Submit) string {
	o.T.Helper()
	submit.User = user
	id := o.pause(submit)
	o.Drain()
	return o.url + "/pauses/" + id
}

// colleague returns a client that is logged in, without a browser.
func (o *office) colleague(user string) *http.Client {
	client := visitor()
	o.page(client, o.url+"/login", "token="+user+"-token", 200, queueHeading)
	return client
}
