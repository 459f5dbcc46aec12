package a2adoor

import (
	"bytes"
	"cmp"
	"encoding/json"
	"net/http"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2acompat/a2av0"
	"github.com/a2aproject/a2a-go/v2/a2asrv"
	"github.com/tidwall/sjson"

	"github.com/sluice/sluice/internal/base/subjects"
	"github.com/sluice/sluice/internal/project/config"
	"github.com/sluice/sluice/services/gateway/internal/core"
)

const schemeName = "bearer"

var bearerScheme = a2a.HTTPAuthSecurityScheme{Scheme: "bearer"}

// serveCard needs no token, so the card says nothing of rules, agents or policies.
func serveCard(w http.ResponseWriter, r *http.Request, p *config.Project, table config.Gateway) *core.Refusal {
	if r.Method != http.MethodGet && r.Method != http.MethodHead {
		w.Header().Set("Allow", "GET, HEAD")
		return core.Refuse(http.StatusMethodNotAllowed, "a2a.card_method")
	}
	text, err := cardJSON(r, p, table)
	if err != nil {
		return core.Refuse(http.StatusServiceUnavailable, "a2a.no_card")
	}
	header := w.Header()
	header.Set("Content-Type", "application/json")
	header.Set("Cache-Control", "max-age=60")
	header.Set("ETag", `"`+subjects.ID(string(text))+`"`)
	header.Add("Vary", a2a.SvcParamVersion)
	http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(text))
	return nil
}

// cardJSON holds the fields of both versions, unless the request asks for 1.0.
func cardJSON(r *http.Request, p *config.Project, table config.Gateway) ([]byte, error) {
	base, o := core.BaseURL(r, table), p.Orchestrator
	modes := []string{"text/plain", "application/json", "*/*"}
	description := cmp.Or(o.Description, o.Name)
	card := &a2a.AgentCard{
		Name: o.Name, Description: description, Version: p.Digest[:12],
		SupportedInterfaces: []*a2a.AgentInterface{
			a2a.NewAgentInterface(base+rpcPath, a2a.TransportProtocolJSONRPC),
			a2a.NewAgentInterface(base, a2a.TransportProtocolHTTPJSON),
			{URL: base + rpcPath, ProtocolBinding: a2a.TransportProtocolJSONRPC, ProtocolVersion: a2av0.Version},
		},
		Capabilities:      a2a.AgentCapabilities{Streaming: true, PushNotifications: len(table.PushAllow) > 0},
		DefaultInputModes: modes, DefaultOutputModes: modes,
		Skills: []a2a.AgentSkill{{ID: o.ID, Name: o.Name, Description: description, Tags: []string{o.ID}}},
	}
	if p.Auth != nil {
		card.SecuritySchemes = a2a.NamedSecuritySchemes{schemeName: bearerScheme}
		card.SecurityRequirements = a2a.SecurityRequirementsOptions{{schemeName: {}}}
	}
	if version(r) == a2a.Version {
		return json.Marshal(card)
	}
	text, err := a2av0.NewStaticAgentCardProducer(card).(a2asrv.AgentCardJSONProducer).CardJSON(r.Context())
	if err != nil || p.Auth == nil {
		return text, err
	}
	// In the card of both versions, the SDK leaves out the scheme's name in 1.0.
	return sjson.SetBytes(text, "securitySchemes."+schemeName+".httpAuthSecurityScheme", bearerScheme)
}
