package tooltoken_test

import (
	"encoding/base64"
	"encoding/hex"
	"net/url"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/sluice/sluice/internal/base/tooltoken"
)

func TestATokenIsHiddenInEachSpelling(t *testing.T) {
	spellings := map[string]func(string) string{
		"plain": strings.Clone, "lower case": strings.ToLower, "query": url.QueryEscape,
		"hex":       func(s string) string { return hex.EncodeToString([]byte(s)) },
		"Base64":    func(s string) string { return base64.StdEncoding.EncodeToString([]byte(s)) },
		"Base64URL": func(s string) string { return base64.RawURLEncoding.EncodeToString([]byte(s)) },
	}
	rapid.Check(t, func(t *rapid.T) {
		token, other := tooltoken.New(tooltoken.NewHolder()), tooltoken.New(tooltoken.NewHolder())
		before, after := rapid.String().Draw(t, "before"), rapid.String().Draw(t, "after")
		for name, spell := range spellings {
			text := spell(before + token + after)
			hidden := tooltoken.Hide(text, token)
			if len(hidden) != len(text) || !strings.Contains(hidden, strings.Repeat("*", 26)) {
				t.Fatalf("in %s it became %s", name, hidden)
			}
			if text := spell(before + other[20:] + after); tooltoken.Hide(text, token) != text {
				t.Fatalf("in %s something else was hidden", name)
			}
		}
	})
}
