package bus

import (
	"context"
	"crypto/rand"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/sluice/sluice/guard"
	"github.com/sluice/sluice/internal/base/backoff"
	"github.com/sluice/sluice/internal/base/fault"
	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/base/subjects"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

// vaultBytes bounds a conversation's sealed values, so that its record fits in one message. Further ones
// are masked for good.
const vaultBytes = 768 << 10

// Unsealed is a conversation's values in memory. Its methods are for one goroutine at a time. Nil stands
// for a project that tokenizes nothing, and has none.
type Unsealed struct {
	vault  *Vault
	stored Sealed
	values *guard.Values
	// ids has the id of each value that is stored, by its placeholder.
	ids map[string]string
}

// Unseal reads and opens a conversation's values.
func (v *Vault) Unseal(ctx context.Context, c Conversation) (*Unsealed, error) {
	stored, err := v.Read(ctx, c)
	if err != nil {
		return nil, err
	}
	return v.unseal(stored)
}

func (v *Vault) unseal(stored Sealed) (*Unsealed, error) {
	u := &Unsealed{vault: v, stored: stored, ids: map[string]string{}}
	var values []guard.Value
	for _, sealed := range stored.Values {
		plain, err := v.Keys.Open(sealed.GetKeyId(), sealed.GetSealed(), stored.binding(sealed)...)
		if err != nil {
			return nil, err
		}
		open := new(meshv1.OpenValue)
		if err := proto.Unmarshal(plain, open); err != nil {
			return nil, fault.New(sluicev1.CodeInternalError, err)
		}
		values = append(values, guard.Value{
			Placeholder: sealed.GetPlaceholder(), Type: open.GetType(), Text: open.GetText(),
			Identity: open.GetIdentity(), Number: open.GetNumber(),
		})
		u.ids[sealed.GetPlaceholder()] = sealed.GetId()
	}
	u.values = guard.NewValues(values...)
	return u, nil
}

// Values returns them all. What a guard adds to them is stored only by Keep.
func (u *Unsealed) Values() *guard.Values {
	if u == nil {
		return nil
	}
	return u.values
}

// OfTypes returns those that an agent with this list to reveal is given.
func (u *Unsealed) OfTypes(types []string) *guard.Values {
	if u == nil || len(types) == 0 {
		return nil
	}
	return u.values.Where(func(v guard.Value) bool { return slices.Contains(types, v.Type) })
}

// WithIDs returns those that a part's Sealed names, as far as the conversation still has them.
func (u *Unsealed) WithIDs(ids []string) *guard.Values {
	wanted := map[string]bool{}
	for _, id := range ids {
		wanted[id] = true
	}
	return u.Values().Where(func(v guard.Value) bool { return wanted[u.ids[v.Placeholder]] })
}

// IDs returns the ids of the stored values whose placeholders are in the text or data of the parts.
func (u *Unsealed) IDs(parts ...*sluicev1.Part) (ids []string) {
	if u == nil || len(u.ids) == 0 {
		return nil
	}
	for _, placeholder := range guard.Placeholders(parts...) {
		if id := u.ids[placeholder]; id != "" {
			ids = append(ids, id)
		}
	}
	return ids
}

// Digest names the values behind a message's placeholders, and gives no way to guess at them. It is
// empty if there are none.
func (u *Unsealed) Digest(m *sluicev1.Message, types []string) string {
	ids := u.IDs(m.GetParts()...)
	if len(ids) == 0 {
		return ""
	}
	return subjects.ID(slices.Concat(ids, types)...)
}

// Keep stores the new values whose placeholders are in the messages, and forgets the other new ones. Another
// worker may have been first with a value or a number, so it returns the messages with the final placeholders.
func (u *Unsealed) Keep(ctx context.Context, messages ...*sluicev1.Message) ([]*sluicev1.Message, error) {
	if u == nil || len(u.values.All()) == len(u.ids) {
		return messages, nil
	}
	var added []guard.Value
	for _, m := range messages {
		guard.Rename(m, func(placeholder string) string {
			if v, known := u.values.Get(placeholder); known && u.ids[placeholder] == "" {
				added = append(added, v)
			}
			return ""
		})
	}
	shown, err := u.shown(ctx, added)
	if err != nil {
		return nil, err
	}
	// A copy, so that u is as it was after an error.
	now := &Unsealed{u.vault, u.stored, guard.NewValues(u.values.All()[:len(u.ids)]...), maps.Clone(u.ids)}
	now.stored.Values = slices.Clip(u.stored.Values)
	names, err := now.store(ctx, added, shown...)
	for pause := backoff.New(time.Millisecond, 100*time.Millisecond); errors.Is(err, errConflict); {
		pause.Wait(ctx)
		if now, err = u.vault.Unseal(ctx, u.stored.Conversation); err == nil {
			names, err = now.store(ctx, added, shown...)
		}
	}
	if err != nil {
		return nil, err
	}
	*u = *now
	renamed := make([]*sluicev1.Message, len(messages))
	for i, m := range messages {
		renamed[i] = guard.Rename(m, func(placeholder string) string { return names[placeholder] })
	}
	return renamed, nil
}

// shown returns the placeholders that the store has of the conversation, if the mesh has ever been restored. The
// vault may then have gone back in time without the store, and would give their numbers to other values.
func (u *Unsealed) shown(ctx context.Context, added []guard.Value) ([]string, error) {
	if len(added) == 0 {
		return nil, nil
	}
	restore, err := u.vault.bus.Restores.Last(ctx)
	if restore == nil || err != nil {
		return nil, err
	}
	placeholders, err := u.vault.bus.AskMemory(ctx, PlaceholdersVerb, u.stored.Conversation)
	return strings.Fields(placeholders), err
}

// store makes one try, and returns what each value's placeholder has become. None becomes one that is taken.
func (u *Unsealed) store(ctx context.Context, added []guard.Value, taken ...string) (map[string]string, error) {
	u.values.Skip(taken...)
	names, before := map[string]string{}, len(u.stored.Values)
	size := proto.Size(&meshv1.VaultRecord{Values: u.stored.Values})
	for _, v := range added {
		placeholder := u.values.PlaceholderOf(v)
		if placeholder == "" && size < vaultBytes {
			sealed, err := u.seal(v)
			if err != nil {
				return nil, err
			}
			placeholder, size = sealed.GetPlaceholder(), size+proto.Size(sealed)
		} else if placeholder == "" {
			placeholder = "[REDACTED]"
		}
		names[v.Placeholder] = placeholder
	}
	if len(u.stored.Values) == before {
		return names, nil
	}
	return names, u.vault.write(ctx, &u.stored)
}

// seal adds a value to the record in memory.
func (u *Unsealed) seal(v guard.Value) (*meshv1.SealedValue, error) {
	plain, err := proto.Marshal(&meshv1.OpenValue{Type: v.Type, Text: v.Text, Identity: v.Identity, Number: v.Number})
	if err != nil {
		return nil, fault.New(sluicev1.CodeInternalError, err)
	}
	sealed := &meshv1.SealedValue{Id: rand.Text()[:10], Placeholder: u.values.Add(v), KeyId: u.vault.Keys.Current()}
	sealed.Sealed, err = u.vault.Keys.Seal(plain, u.stored.binding(sealed)...)
	u.stored.Values = append(u.stored.Values, sealed)
	u.ids[sealed.GetPlaceholder()] = sealed.GetId()
	return sealed, err
}
