package a2adoor

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/sluice/sluice/internal/api/auth"
	"github.com/sluice/sluice/internal/base/say"
	"github.com/sluice/sluice/internal/base/subjects"
	"github.com/sluice/sluice/internal/base/upstream"
	"github.com/sluice/sluice/internal/project/config"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

const (
	// slots is how many webhooks a task can have. Each has a key, so none needs an index.
	slots        = 4
	maxFieldSize = 8 << 10
)

// A webhook is a push notification config with the state of its delivery.
type webhook struct {
	Config a2a.PushConfig `json:"config"`
	User   string         `json:"user"`
	Legacy bool           `json:"legacy,omitempty"`
	// Credential is of the request that registered it. Older records have none, and do not lapse.
	Credential *auth.Credential `json:"credential,omitempty"`
	// Sent is the sequence up to which nothing is owed, and Done says that the task ended there.
	Sent uint32 `json:"sent"`
	Done bool   `json:"done,omitempty"`
	// Tries counts the attempts at the next notification, and no replica makes one until NotBefore.
	Tries     int       `json:"tries,omitempty"`
	NotBefore time.Time `json:"notBefore,omitzero"`

	key      string
	revision uint64
	written  time.Time
}

// lapsed reports whether the token that registered the webhook has expired or been withdrawn.
func (w *webhook) lapsed(p *config.Project) bool {
	if w.Credential == nil {
		return false
	}
	tenant, _, _ := strings.Cut(w.key, ".")
	return !auth.Identity{Tenant: tenant, User: w.User, Credential: *w.Credential}.Valid(p, time.Now())
}

func decodeWebhook(entry jetstream.KeyValueEntry) (*webhook, error) {
	w := &webhook{key: entry.Key(), revision: entry.Revision(), written: entry.Created()}
	return w, json.Unmarshal(entry.Value(), w)
}

// load returns nil for a key that holds nothing.
func (d *Door) load(ctx context.Context, key string) (*webhook, error) {
	entry, err := d.push.Get(ctx, key)
	if errors.Is(err, jetstream.ErrKeyNotFound) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	return decodeWebhook(entry)
}

// save writes a webhook. It reports false if another writer has changed the key since it was read.
func (d *Door) save(ctx context.Context, w *webhook) (bool, error) {
	value, err := json.Marshal(w)
	if err != nil {
		return false, err
	}
	if w.revision == 0 {
		w.revision, err = d.push.Create(ctx, w.key, value)
	} else {
		w.revision, err = d.push.Update(ctx, w.key, value, w.revision)
	}
	if errors.Is(err, jetstream.ErrKeyExists) || errors.Is(err, jetstream.ErrKeyRevisionMismatch) {
		return false, nil
	}
	return err == nil, err
}

// webhooks returns those of the call's task, and a free key if there is one.
func (c *call) webhooks(ctx context.Context) (all []*webhook, free string, _ error) {
	for slot := range slots {
		key := fmt.Sprintf("%s.%s.%d", c.Tenant, c.TaskID, slot)
		switch w, err := c.door.load(ctx, key); {
		case err != nil:
			return nil, "", err
		case w == nil:
			free = cmp.Or(free, key)
		case w.User == c.User:
			all = append(all, w)
		}
	}
	return all, free, nil
}

// register stores a webhook of the call's task, for the events after a sequence. One with
// a known id is replaced, and keeps its place, even if it had lapsed.
func (c *call) register(ctx context.Context, given *a2a.PushConfig, after uint32) (*a2a.PushConfig, error) {
	if err := c.checkWebhook(given); err != nil {
		return nil, err
	}
	config := a2a.PushConfig{
		TaskID: a2a.TaskID(c.TaskID), ID: cmp.Or(given.ID, subjects.ID(given.URL)), URL: given.URL, Token: given.Token,
		Auth: given.Auth,
	}
	for {
		all, free, err := c.webhooks(ctx)
		if err != nil {
			return nil, err
		}
		w := &webhook{key: free, User: c.User, Sent: after}
		known := slices.IndexFunc(all, func(w *webhook) bool { return w.Config.ID == config.ID })
		lapsed := slices.IndexFunc(all, func(w *webhook) bool { return w.lapsed(c.Project) })
		switch {
		case known >= 0:
			w = all[known]
		case free != "":
		case lapsed >= 0:
			w.key, w.revision = all[lapsed].key, all[lapsed].revision
		default:
			return nil, invalid("a2a.push_limit", "limit", slots)
		}
		w.Config, w.Legacy, w.Credential = config, c.legacy, &c.Credential
		if saved, err := c.door.save(ctx, w); saved || err != nil {
			return &config, err
		}
	}
}

var (
	errNoPush = a2a.NewError(a2a.ErrPushNotificationNotSupported, say.English("a2a.no_push"))
	printable = regexp.MustCompile(`^[ -~]*$`)
)

func (c *call) checkWebhook(config *a2a.PushConfig) error {
	credentials := cmp.Or(config.Auth, &a2a.PushAuthInfo{})
	headers := config.Token + credentials.Scheme + credentials.Credentials
	switch {
	case len(c.Table.PushAllow) == 0:
		return errNoPush
	case len(config.ID)+len(config.URL)+len(headers) > maxFieldSize:
		return invalid("a2a.push_size", "limit", maxFieldSize)
	case !printable.MatchString(headers):
		return invalid("a2a.push_ascii")
	case credentials.Credentials != "" && credentials.Scheme == "":
		return invalid("a2a.push_scheme")
	case !allowed(c.Table.PushAllow, config.URL):
		return invalid("a2a.push_url")
	}
	return nil
}

// allowed reports whether an address has the origin of an entry and lies at or under its path.
func allowed(allow []string, address string) bool {
	target, err := url.Parse(address)
	// Servers differ in how they read these, so a path that has them may lead anywhere.
	if err != nil || target.User != nil || target.Opaque != "" ||
		strings.Contains(strings.ToLower(target.RawPath), "%2f") ||
		strings.Contains(target.Path, "..") || strings.ContainsAny(target.Path, `\;%`) {
		return false
	}
	return slices.ContainsFunc(allow, func(entry string) bool {
		base, err := url.Parse(entry)
		return err == nil && upstream.SameOrigin(base, target) &&
			strings.HasPrefix(target.Path+"/", strings.TrimSuffix(base.Path, "/")+"/")
	})
}

// pushTask is LookUp for the methods that need push notifications to be on.
func (c *call) pushTask(ctx context.Context, id a2a.TaskID) (*sluicev1.Task, error) {
	if len(c.Table.PushAllow) == 0 {
		return nil, errNoPush
	}
	return c.LookUp(ctx, string(id))
}

func (c *call) createWebhook(ctx context.Context, req *a2a.PushConfig) (*a2a.PushConfig, error) {
	task, err := c.pushTask(ctx, req.TaskID)
	if err != nil {
		return nil, err
	}
	after := task.GetSequence()
	if task.GetStatus().GetState().EndsTurn() {
		after-- // The caller may have lost a race with this very event.
	}
	return c.register(ctx, req, after)
}

// webhooksOf returns those of one of the caller's tasks that have not lapsed.
func (c *call) webhooksOf(ctx context.Context, id a2a.TaskID) ([]*webhook, error) {
	if _, err := c.pushTask(ctx, id); err != nil {
		return nil, err
	}
	all, _, err := c.webhooks(ctx)
	return slices.DeleteFunc(all, func(w *webhook) bool { return w.lapsed(c.Project) }), err
}

func (c *call) listWebhooks(
	ctx context.Context, req *a2a.ListTaskPushConfigRequest,
) (*a2a.ListTaskPushConfigResponse, error) {
	all, err := c.webhooksOf(ctx, req.TaskID)
	res := &a2a.ListTaskPushConfigResponse{Configs: []*a2a.PushConfig{}}
	for _, w := range all {
		res.Configs = append(res.Configs, &w.Config)
	}
	return res, err
}

func (c *call) getWebhook(ctx context.Context, req *a2a.GetTaskPushConfigRequest) (*a2a.PushConfig, error) {
	all, err := c.webhooksOf(ctx, req.TaskID)
	for _, w := range all {
		// In 0.3 the id may be left out.
		if req.ID == "" || req.ID == w.Config.ID {
			return &w.Config, nil
		}
	}
	return nil, cmp.Or[error](err, a2a.NewError(a2a.ErrTaskNotFound, say.English("a2a.no_push_config")))
}

func (c *call) deleteWebhook(ctx context.Context, req *a2a.DeleteTaskPushConfigRequest) (any, error) {
	all, err := c.webhooksOf(ctx, req.TaskID)
	for _, w := range all {
		if req.ID == w.Config.ID {
			err = errors.Join(err, c.door.push.Purge(ctx, w.key))
		}
	}
	return nil, err
}
