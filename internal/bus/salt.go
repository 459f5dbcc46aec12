package bus

import (
	"context"
	"crypto/rand"
	"errors"
	"strconv"

	"github.com/sluice/sluice/guard"
	"github.com/sluice/sluice/internal/base/subjects"
)

// IsSalt reports whether a record holds the mesh's salt, and is no conversation's.
func (s Sealed) IsSalt() bool { return s.User == "" }

// Salt returns a secret for the digests of a user's requests. The store has all of a request but its values,
// so a digest without one would give a phone number away to whoever tried them all.
//
// It derives from a random value that is sealed like any other, and so outlasts a rotation. One whose key is
// missing is passed over and not replaced, since the key may come back.
func (v *Vault) Salt(ctx context.Context, tenant, user string) (string, error) {
	for n := 0; ; {
		stored, err := v.Read(ctx, Conversation{ContextID: "salt " + strconv.Itoa(n)})
		if err != nil {
			return "", err
		}
		u, err := v.unseal(stored)
		if err != nil {
			n++
			continue
		}
		if salts := u.values.All(); len(salts) > 0 {
			return subjects.ID(salts[0].Text, tenant, user), nil
		}
		_, err = u.store(ctx, []guard.Value{{Type: guard.OtherType, Text: rand.Text()}})
		if err != nil && !errors.Is(err, errConflict) {
			return "", err
		}
	}
}
