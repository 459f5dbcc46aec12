package privacy_test

import (
	"testing"

	"github.com/sluice/sluice/internal/base/keyring"
	"github.com/sluice/sluice/internal/store"
	"github.com/sluice/sluice/internal/testkit/meshtest"
)

// Whoever has the store but no key cannot confirm a guess at a request by sending it to a mesh of their own.
func TestADoorsIDsDependOnASecret(t *testing.T) {
	t.Parallel()
	seen := map[string]bool{}
	for range 2 {
		s := echoing(t, "[gateway.mcp]\ntools = ['desk']", meshtest.Options{})
		s.post("/v1/chat/completions", object{"model": s.ID, "messages": []object{{"role": "user", "content": phone}}})
		s.post("/mcp", object{"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": object{
			"name": "desk", "arguments": object{"text": phone},
		}})
		s.Drain()
		records, _, err := s.Store().List(s.Context(), store.ListQuery{Tenant: meshtest.Tenant, Limit: 3})
		if len(records) != 2 {
			t.Fatalf("%d tasks (%v)", len(records), err)
		}
		var ids []string
		for _, r := range records {
			ids = append(ids, r.GetTask().GetTaskId(), r.GetTask().GetContextId(), r.GetTask().GetMessageId())
		}
		for _, id := range ids {
			if seen[id] {
				t.Errorf("both meshes have the id %s", id)
			}
		}
		for _, id := range ids {
			seen[id] = true
		}
	}
}

// salt holds that it outlasts a rotation, and a start with the wrong key.
func (s shop) salt(t *testing.T) {
	ctx, vault := s.Context(), s.Bus.Vault
	under := func(keys string) string {
		vault.Keys = must(keyring.Parse(keys))
		return must(vault.Salt(ctx, meshtest.Tenant, meshtest.User))
	}
	oldKey, newKey := keyring.NewKey(), keyring.NewKey()
	first := under(oldKey)
	if under(keyring.NewKey()) == first || under(newKey+","+oldKey) != first {
		t.Error("the salt does not go with its key")
	}
	for sealed, err := range vault.All(ctx) {
		_, _ = vault.Reseal(ctx, must(sealed, err)) // The others are under other keys.
	}
	if under(newKey) != first || must(vault.Salt(ctx, meshtest.Tenant, "lee")) == first {
		t.Error("after a rotation the salt has changed, or is another user's")
	}
}
