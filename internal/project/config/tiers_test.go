package config_test

import (
	"strings"
	"testing"
	"testing/fstest"

	"github.com/sluice/sluice/internal/project/config"
)

func TestATierThatNobodyCanPassIsAWarning(t *testing.T) {
	const tokens = `auth.tokens = [
  { token_env = "A", user = "park", roles = ["manager", "finance", "reviewer"] },
  { token_env = "B", user = "Park", roles = ["finance"] },
  { token_env = "C", user = "choi", roles = ["manager"] },
]`
	for _, c := range []struct{ auth, approvers, want string }{
		{"", `"user", "staff:manager"`, ""},
		{"", `"staff:manager", "staff:finance"`, "without [auth] there is only one"},
		{tokens, `"staff:manager", "staff:finance"`, ""},
		{tokens, `"staff:finance", "staff:finance"`, "the tokens give its roles to 1"},
		{tokens, `"user", "staff:manger"`, `nobody has the role "manger"`},
		{`auth.oidc = { issuer = "https://login.example.com", audience = "shop" }`, `"staff:a", "staff:a"`, ""},
	} {
		project, err := config.LoadFS(fstest.MapFS{"orchestrator.toml": {Data: []byte(c.auth + `
orchestrator.id = "shop"
agents.pay = { target = "9101", safety = "side_effecting", approval.tiers = [{ approvers = [` + c.approvers + `] }] }`,
		)}})
		if err != nil {
			t.Fatal(err)
		}
		var got string
		for _, warning := range project.Warnings {
			if strings.Contains(warning.Message, "role") || strings.Contains(warning.Message, "staff") {
				got += warning.Message
			}
		}
		if !strings.Contains(got, c.want) || c.want == "" && got != "" {
			t.Errorf("%s: got %q, want %q", c.approvers, got, c.want)
		}
	}
}
