package bus

import (
	"context"
	"errors"
	"iter"
	"strings"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"google.golang.org/protobuf/proto"

	"github.com/sluice/sluice/internal/base/fault"
	"github.com/sluice/sluice/internal/base/keyring"
	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/base/subjects"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

// VaultBucket has one record of sealed values for each conversation that has any.
const VaultBucket = "vault"

// Vault keeps the values for which placeholders stand. A method's error is an outage, or a *fault.Error if
// no retry helps, as without the key.
type Vault struct {
	// Keys must be set before the first use, in a process that seals or opens values.
	Keys keyring.Ring

	bus    *Bus
	bucket atomic.Pointer[Bucket]
}

// Conversation names one.
type Conversation struct{ Tenant, User, ContextID string }

// ConversationOf returns the conversation of a turn that is open.
func ConversationOf(env *meshv1.Envelope) Conversation {
	return Conversation{env.GetTenant(), env.GetUser(), env.GetContextId()}
}

func vaultPrefix(tenant, user string) string { return subjects.ID(tenant, user) + "." }

func (c Conversation) key() string { return vaultPrefix(c.Tenant, c.User) + subjects.ID(c.ContextID) }

// binding is what a sealed value cannot be parted from.
func (c Conversation) binding(v *meshv1.SealedValue) []string {
	return []string{c.Tenant, c.User, c.ContextID, v.GetPlaceholder(), v.GetId()}
}

// Sealed is a conversation's record as it is stored.
type Sealed struct {
	Conversation
	Values  []*meshv1.SealedValue
	Written time.Time
	// revision is 0 if nothing is stored.
	revision uint64
}

// open returns nil for a mesh that was last applied by a release without a vault.
func (v *Vault) open(ctx context.Context) (*Bucket, error) {
	if v.bucket.Load() == nil {
		bucket, err := v.bus.Bucket(ctx, VaultBucket)
		if errors.Is(err, jetstream.ErrBucketNotFound) {
			return nil, nil
		}
		if err != nil {
			return nil, fault.Outage(err)
		}
		v.bucket.Store(bucket)
	}
	return v.bucket.Load(), nil
}

// Read returns a conversation's record, which may be empty. It needs no key.
func (v *Vault) Read(ctx context.Context, c Conversation) (Sealed, error) {
	sealed, err := v.read(ctx, c.key())
	sealed.Conversation = c
	return sealed, err
}

func (v *Vault) read(ctx context.Context, key string) (Sealed, error) {
	ctx, cancel := bounded(ctx)
	defer cancel()
	bucket, err := v.open(ctx)
	if bucket == nil {
		return Sealed{}, err
	}
	entry, err := bucket.Get(ctx, key)
	if errors.Is(err, jetstream.ErrKeyNotFound) {
		return Sealed{}, nil
	}
	if err != nil {
		return Sealed{}, fault.Outage(err)
	}
	record := new(meshv1.VaultRecord)
	if err := proto.Unmarshal(entry.Value(), record); err != nil {
		return Sealed{}, fault.New(sluicev1.CodeInternalError, err)
	}
	return Sealed{
		Conversation{record.GetTenant(), record.GetUser(), record.GetContextId()},
		record.GetValues(), entry.Created(), entry.Revision(),
	}, nil
}

// write returns errConflict if the record may have changed since it was read.
func (v *Vault) write(ctx context.Context, s *Sealed) error {
	ctx, cancel := bounded(ctx)
	defer cancel()
	bucket, err := v.open(ctx)
	if err != nil {
		return err
	}
	if bucket == nil {
		return fault.Detailed(sluicev1.CodeInternalError, "The mesh has no vault. Apply the project again.")
	}
	data, err := proto.Marshal(&meshv1.VaultRecord{
		Tenant: s.Tenant, User: s.User, ContextId: s.ContextID, Values: s.Values,
	})
	if err != nil {
		return fault.New(sluicev1.CodeInternalError, err)
	}
	s.revision, err = bucket.Update(ctx, s.key(), data, s.revision)
	if errors.Is(err, jetstream.ErrKeyRevisionMismatch) {
		return errConflict
	}
	return fault.Outage(err)
}

// All yields every record. It needs no key.
func (v *Vault) All(ctx context.Context) iter.Seq2[Sealed, error] {
	return func(yield func(Sealed, error) bool) {
		keys, err := v.keys(ctx)
		if err != nil {
			yield(Sealed{}, err)
		}
		for _, key := range keys {
			sealed, err := v.read(ctx, key)
			if (err != nil || sealed.revision > 0) && !yield(sealed, err) {
				return
			}
		}
	}
}

func (v *Vault) keys(ctx context.Context) (keys []string, _ error) {
	stream, prefix, err := v.stream(ctx)
	if stream == nil {
		return nil, err
	}
	info, err := stream.Info(ctx, jetstream.WithSubjectFilter(prefix+">"))
	if err != nil {
		return nil, fault.Outage(err)
	}
	for subject := range info.State.Subjects {
		keys = append(keys, strings.TrimPrefix(subject, prefix))
	}
	return keys, nil
}

// stream returns the bucket's stream, or nil, and how the subjects of its keys begin.
func (v *Vault) stream(ctx context.Context) (_ jetstream.Stream, prefix string, _ error) {
	name := v.bus.names.Of(VaultBucket)
	stream, err := v.bus.JS.Stream(ctx, "KV_"+name)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		return nil, "", nil
	}
	return stream, "$KV." + name + ".", fault.Outage(err)
}

// Erase deletes a record that has been read, unless it has been written since. It leaves no marker.
func (v *Vault) Erase(ctx context.Context, s Sealed) error {
	if s.revision == 0 {
		return nil
	}
	stream, prefix, err := v.stream(ctx)
	if stream == nil {
		return err
	}
	return fault.Outage(stream.Purge(ctx,
		jetstream.WithPurgeSubject(prefix+s.key()), jetstream.WithPurgeSequence(s.revision+1)))
}

// EraseUser deletes the records of all of a user's conversations.
func (v *Vault) EraseUser(ctx context.Context, tenant, user string) error {
	bucket, err := v.open(ctx)
	if bucket == nil {
		return err
	}
	return bucket.purgeKeys(ctx, vaultPrefix(tenant, user))
}

// Reseal seals under the current key those of a record's values that are under another, and counts them.
func (v *Vault) Reseal(ctx context.Context, s Sealed) (resealed int, _ error) {
	for _, value := range s.Values {
		if value.GetKeyId() == v.Keys.Current() {
			continue
		}
		plain, err := v.Keys.Open(value.GetKeyId(), value.GetSealed(), s.binding(value)...)
		if err != nil {
			return 0, err
		}
		if value.Sealed, err = v.Keys.Seal(plain, s.binding(value)...); err != nil {
			return 0, err
		}
		value.KeyId, resealed = v.Keys.Current(), resealed+1
	}
	if resealed == 0 {
		return 0, nil
	}
	if err := v.write(ctx, &s); !errors.Is(err, errConflict) {
		return resealed, err
	}
	s, err := v.Read(ctx, s.Conversation)
	if err != nil {
		return 0, err
	}
	return v.Reseal(ctx, s)
}
