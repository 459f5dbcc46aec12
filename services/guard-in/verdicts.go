package guardin

import (
	"context"
	"crypto/aes"
	"crypto/cipher"
	"crypto/sha256"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/sluice/sluice/internal/base/fault"
	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/bus"
)

const verdictTimeout = 5 * time.Second

// verdicts holds, for all replicas, what the input guardrail has made of the messages that chats send again
// and again. Only guard-in can reach the bucket, and a submit has no way to say that it has been screened.
//
// The bucket holds no content. A key is a digest of the user, the configuration and the text. A value is empty if
// the text passes as it is. Otherwise it is what may go on, sealed so that it takes the text to open it.
type verdicts struct {
	bus    *bus.Bus
	bucket atomic.Pointer[bus.Bucket]
}

func digest(purpose string, env *meshv1.Envelope, text string) [sha256.Size]byte {
	names := []string{purpose, env.GetTenant(), env.GetUser(), env.GetConfigDigest()}
	return sha256.Sum256(fmt.Appendf(nil, "%q%s", names, text))
}

func verdictKey(env *meshv1.Envelope, text string) string {
	return bus.VerdictsOf(env.GetTenant(), env.GetUser()) + verdictName(env, text)
}

func verdictName(env *meshv1.Envelope, text string) string {
	return fmt.Sprintf("%x", digest("name", env, text))
}

func sealOf(env *meshv1.Envelope, text string) cipher.AEAD {
	key := digest("seal", env, text)
	// Neither fails with a key of this size.
	block, _ := aes.NewCipher(key[:])
	seal, _ := cipher.NewGCMWithRandomNonce(block)
	return seal
}

func (v *verdicts) open(ctx context.Context) (*bus.Bucket, error) {
	if v.bucket.Load() == nil {
		bucket, err := v.bus.Bucket(ctx, bus.VerdictsBucket)
		if err != nil {
			return nil, err
		}
		v.bucket.Store(bucket)
	}
	return v.bucket.Load(), nil
}

// get returns what may go on of a text, which is nothing if it is blocked. Its error is an outage.
func (v *verdicts) get(ctx context.Context, env *meshv1.Envelope, text string) (passed string, found bool, _ error) {
	// A turn that has run out of time still gets the messages that need no judge.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), verdictTimeout)
	defer cancel()
	bucket, err := v.open(ctx)
	if err != nil {
		return "", false, fault.Outage(err)
	}
	entry, err := bucket.Get(ctx, verdictKey(env, text))
	switch {
	case errors.Is(err, jetstream.ErrKeyNotFound):
		return "", false, nil
	case err != nil:
		return "", false, fault.Outage(err)
	case len(entry.Value()) == 0:
		return text, true, nil
	}
	opened, err := sealOf(env, text).Open(nil, nil, entry.Value(), nil)
	return string(opened), err == nil, nil
}

// put keeps what may go on of a text. If it cannot, the text is only judged again.
func (v *verdicts) put(ctx context.Context, env *meshv1.Envelope, text, passed string) {
	if addsPlaceholders(text, passed) {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, verdictTimeout)
	defer cancel()
	var value []byte
	if passed != text {
		value = sealOf(env, text).Seal(nil, nil, []byte(passed), nil)
	}
	bucket, err := v.open(ctx)
	if err == nil {
		_, err = bucket.Put(ctx, verdictKey(env, text), value)
	}
	if err != nil {
		v.bus.Log.Warn("a verdict could not be kept", "error", err)
	}
}
