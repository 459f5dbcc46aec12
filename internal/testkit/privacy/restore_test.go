package privacy_test

import (
	"slices"
	"testing"

	"github.com/sluice/sluice/internal/bus"
	"github.com/sluice/sluice/internal/testkit/meshtest"
)

// restored takes the vault back in time without the store, as `restore --keep-database` does.
func (s shop) restored(t *testing.T) {
	ctx := s.Context()
	bucket := must(s.Bus.Bucket(ctx, bus.VaultBucket))
	s.say("older", "echo: "+phone)
	backup := map[string][]byte{}
	for _, key := range must(bucket.Keys(ctx)) {
		backup[key] = must(bucket.Get(ctx, key)).Value()
	}
	s.say("older", "echo: "+otherPhone)
	s.say("newer", "echo: "+phone)
	paused := s.send(in("newer", data(`{"schema": "notify", "to": "`+otherPhone+`"}`)))
	s.Drain()

	if err := s.Bus.Vault.EraseUser(ctx, meshtest.Tenant, meshtest.User); err != nil {
		t.Fatal(err)
	}
	for key, record := range backup {
		must(bucket.Put(ctx, key, record))
	}
	if err := s.Bus.Restores.Add(ctx, nil, "test", ""); err != nil {
		t.Fatal(err)
	}

	const next = "010-5555-0001"
	for conversation, want := range map[string][]string{
		"older": {"<PHONE_NUMBER_1>", "<PHONE_NUMBER_3>"}, "newer": {"<PHONE_NUMBER_3>"},
	} {
		meshtest.Completed(t, s.say(conversation, "echo: [[PHONE_NUMBER_2]] "+next), "<PHONE_NUMBER_2> "+next)
		if got := s.sealed(conversation); !slices.Equal(got, want) {
			t.Errorf("%s has %v, want %v", conversation, got, want)
		}
	}
	calls := len(s.notify.Calls())
	s.send(meshtest.ReplyTo(paused, "yes"))
	if len(s.notify.Calls()) != calls {
		t.Errorf("sent: %s", sentTo(s.notify))
	}
}
