package staff

import (
	"context"
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"net/http"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/sluice/sluice/internal/api/auth"
	"github.com/sluice/sluice/internal/bus"
	"github.com/sluice/sluice/internal/project/config"
)

// cookieLife is longer than a session's, so that the login page can say that one has ended.
const cookieLife = 7 * 24 * time.Hour

// A noSessionError says why a visitor has to log in. It is a key of the table "why" in the console's words.
type noSessionError string

const (
	errNotLoggedIn noSessionError = "needed"
	errEnded       noSessionError = "ended"
	errWithdrawn   noSessionError = "withdrawn"
)

func (e noSessionError) Error() string { return "no session: " + string(e) }

// A session is a login to the console. It lies in a bucket that all replicas share, and is
// found and decrypted by the secret in the browser's cookie: the bucket gives away no
// token, and a cookie is worth nothing after logging out.
type session struct {
	// Token is checked again at each request, so that withdrawing it ends its sessions.
	Token string
	// Identity is set instead for a login through the issuer, which lasts while Issuer does.
	Identity auth.Identity
	Issuer   *config.OIDC
	Expires  time.Time
	// Applied is the last apply that the session has been held against, and Epoch its token's at login.
	Applied uint64
	Epoch   string
}

// bucket opens what the replicas share: sessions, the epochs of tokens, and who has which pause open.
func (s *Server) bucket(ctx context.Context) (jetstream.KeyValue, error) {
	if s.sessions.Load() == nil {
		bucket, err := s.bus.Bucket(ctx, bus.SessionsBucket)
		if err != nil {
			return nil, err
		}
		s.sessions.Store(bucket)
	}
	return s.sessions.Load(), nil
}

// shared reads a key's JSON into value, and returns its revision, which is 0 if there is no such key.
func (s *Server) shared(ctx context.Context, key string, value any) (uint64, error) {
	bucket, err := s.bucket(ctx)
	if err != nil {
		return 0, err
	}
	entry, err := bucket.Get(ctx, key)
	if errors.Is(err, jetstream.ErrKeyNotFound) {
		return 0, nil
	}
	if err != nil {
		return 0, err
	}
	return entry.Revision(), json.Unmarshal(entry.Value(), value)
}

// share stores a value as JSON, unless the key has been written since that revision.
func (s *Server) share(ctx context.Context, key string, value any, revision uint64) error {
	bucket, err := s.bucket(ctx)
	if err != nil {
		return err
	}
	encoded, err := json.Marshal(value)
	if err == nil {
		_, err = bucket.Update(ctx, key, encoded, revision)
	}
	return err
}

// A locker is the place of one session.
type locker struct {
	bucket   jetstream.KeyValue
	key      string
	seal     cipher.AEAD
	revision uint64
}

func (s *Server) locker(ctx context.Context, secret string) (*locker, error) {
	bucket, err := s.bucket(ctx)
	if err != nil {
		return nil, err
	}
	name, key := sha256.Sum256([]byte("name "+secret)), sha256.Sum256([]byte("key "+secret))
	block, err := aes.NewCipher(key[:])
	if err != nil {
		return nil, err
	}
	seal, err := cipher.NewGCMWithRandomNonce(block)
	return &locker{bucket: bucket, key: hex.EncodeToString(name[:]), seal: seal}, err
}

func (l *locker) get(ctx context.Context) (login session, _ error) {
	entry, err := l.bucket.Get(ctx, l.key)
	if errors.Is(err, jetstream.ErrKeyNotFound) {
		return login, errEnded
	}
	if err != nil {
		return login, err
	}
	l.revision = entry.Revision()
	plain, err := l.seal.Open(nil, nil, entry.Value(), nil)
	if err != nil || json.Unmarshal(plain, &login) != nil || time.Now().After(login.Expires) {
		return login, errEnded
	}
	return login, nil
}

// put fails if the session has been written or ended since get, so that it never undoes a logout.
func (l *locker) put(ctx context.Context, login session) error {
	plain, err := json.Marshal(login)
	if err == nil {
		_, err = l.bucket.Update(ctx, l.key, l.seal.Seal(nil, nil, plain, nil), l.revision)
	}
	return err
}

func (s *Server) startSession(v *visit, login session) error {
	ctx, secret := v.Context(), rand.Text()
	l, err := s.locker(ctx, secret)
	if err != nil {
		return err
	}
	login.Expires = time.Now().Add(auth.SessionLife)
	if login.Applied, err = s.bus.Bundles.Revision(ctx); err != nil {
		return err
	}
	if login.Epoch, err = s.epochOf(ctx, v.project, login.Token); err != nil {
		return err
	}
	if err := l.put(ctx, login); err != nil {
		return err
	}
	v.setCookie("session", secret, cookieLife)
	return nil
}

// bySession identifies a visitor. A session whose token has been withdrawn ends for good.
func (s *Server) bySession(v *visit) (member, error) {
	ctx, secret := v.Context(), v.cookie("session")
	if secret == "" {
		return member{}, errNotLoggedIn
	}
	l, err := s.locker(ctx, secret)
	if err != nil {
		return member{}, err
	}
	login, err := l.get(ctx)
	if err != nil {
		return member{}, err
	}
	var who member
	if err = s.checkPast(ctx, v.project, l, login); err == nil {
		who, err = s.holder(ctx, v.project, login)
	}
	if errors.Is(err, errWithdrawn) {
		if err := l.bucket.Delete(ctx, l.key); err != nil {
			return member{}, err
		}
	}
	return who, err
}

func (s *Server) endSession(v *visit) error {
	l, err := s.locker(v.Context(), v.cookie("session"))
	if err != nil {
		return err
	}
	// A delete is a write, which a caller with no session must not be able to cause.
	if _, err = l.get(v.Context()); err == nil {
		err = l.bucket.Delete(v.Context(), l.key)
	}
	if err != nil && !errors.Is(err, errEnded) {
		return err
	}
	v.setCookie("session", "", -time.Second)
	return nil
}

// viewerHeader tells a page's script whom the console takes its viewer for. An outage leaves it out.
const viewerHeader = "Sluice-Viewer"

// private sends a visitor who is not logged in to the login, and from there back.
func (s *Server) private(serve func(*visit) error) func(*visit) error {
	return func(v *visit) (err error) {
		v.next = v.URL.RequestURI()
		v.who, err = s.bySession(v)
		if why, ok := errors.AsType[noSessionError](err); ok {
			return v.redirect(loginAddress(why, v.next, v.Method == http.MethodPost))
		}
		if err == nil || hasStatus(err, http.StatusForbidden) {
			v.w.Header().Set(viewerHeader, v.who.Mark())
		}
		if err != nil {
			return err
		}
		return serve(v)
	}
}
