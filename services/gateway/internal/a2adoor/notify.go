package a2adoor

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"math/rand/v2"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/a2aproject/a2a-go/v2/a2acompat/a2av0"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/sluice/sluice/client"
	"github.com/sluice/sluice/internal/base/backoff"
	"github.com/sluice/sluice/internal/base/fault"
	"github.com/sluice/sluice/internal/base/metrics"
	"github.com/sluice/sluice/internal/base/upstream"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
	"github.com/sluice/sluice/services/gateway/internal/core"
)

const (
	// The waits between the tries at one notification double, and come to about an hour.
	tries                  = 20
	firstWait, longestWait = 250 * time.Millisecond, 6 * time.Minute
	// maxAnswerBytes bounds what is read of a receiver's answer.
	maxAnswerBytes = 64 << 10
	// orphanAge is how long a webhook waits for a task that is not there.
	orphanAge = 24 * time.Hour
)

var notifications = metrics.Factory.NewCounterVec(prometheus.CounterOpts{
	Name: "sluice_gateway_notifications_total", Help: "Attempts at push notifications.",
}, []string{"outcome"})

// errGone means that a webhook needs no more following.
var errGone = errors.New("the webhook has been deleted, or its token has lapsed")

// A notifier follows one webhook's task. Every replica runs one, and the replica that
// claims a notification in the bucket sends it; the claim lapses if that replica dies.
type notifier struct {
	call
	key string
	// changed says that another replica may have finished with its claim.
	changed chan struct{}
	stop    context.CancelFunc
}

// Notify sends push notifications until the context ends. A task that has no webhook costs it
// nothing. It calls ready at once: reading the webhooks takes as long as there are many.
func (d *Door) Notify(ctx context.Context, ready func()) error {
	var (
		mu        sync.Mutex
		running   sync.WaitGroup
		notifiers = map[string]*notifier{}
	)
	ctx, cancel := context.WithCancel(ctx)
	defer running.Wait()
	defer func() {
		mu.Lock()
		defer mu.Unlock()
		cancel()
	}()
	ready()
	err := d.push.Follow(ctx, func(entry jetstream.KeyValueEntry) {
		mu.Lock()
		defer mu.Unlock()
		key := entry.Key()
		w, err := decodeWebhook(entry)
		switch n, owed := notifiers[key], err == nil && !w.Done; {
		case n != nil && owed && n.User == w.User:
			select {
			case n.changed <- struct{}{}:
			default:
			}
			return
		case n != nil:
			n.stop()
			delete(notifiers, key)
		}
		if err != nil || w.Done || ctx.Err() != nil {
			return
		}
		tenant, _, _ := strings.Cut(key, ".")
		user, err := d.gateway.CallFor(ctx, tenant, w.User, string(w.Config.TaskID))
		if err != nil {
			return // No tenant has such a name.
		}
		following, stop := context.WithCancel(ctx)
		n := &notifier{call: call{Call: user, door: d}, key: key, changed: make(chan struct{}, 1), stop: stop}
		notifiers[key] = n
		running.Go(func() {
			defer stop()
			for {
				n.run(following)
				mu.Lock()
				// A key that was purged may have been written again meanwhile.
				over := len(n.changed) == 0 || following.Err() != nil
				if over && notifiers[key] == n {
					delete(notifiers, key)
				}
				mu.Unlock()
				if over {
					return
				}
				<-n.changed
			}
		})
	})
	if err != nil {
		return err
	}
	<-ctx.Done()
	return nil
}

// run returns when nothing more is owed. It waits out outages, and a task that is still in the inbox.
func (n *notifier) run(ctx context.Context) {
	for wait := backoff.New(firstWait/8, 8*core.PollInterval); ; {
		err := n.follow(ctx)
		if errors.Is(err, client.ErrNotFound) {
			switch w, unread := n.door.load(ctx, n.key); {
			case unread != nil:
			case w == nil:
				return
			case time.Since(w.written) > orphanAge:
				err = n.door.push.Purge(ctx, n.key)
			}
		}
		if err == nil || errors.Is(err, errGone) || n.sleep(ctx, wait.Next()) != nil {
			return
		}
	}
}

func (n *notifier) sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
	case <-n.changed:
	case <-ctx.Done():
	}
	return ctx.Err()
}

// follow delivers the snapshot at each change of status, in order. It reads what a client
// of the user's would, so a notification holds nothing that guard-out has not released.
func (n *notifier) follow(ctx context.Context) error {
	for update, err := range n.FollowFromStart(ctx) {
		if err == nil && (update.Event == nil || update.Event.GetStatus() != nil) {
			err = n.deliver(ctx, update.Task)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// deliver returns once some replica has sent the notification, or has given it up.
func (n *notifier) deliver(ctx context.Context, task *sluicev1.Task) error {
	for {
		w, err := n.door.load(ctx, n.key)
		switch {
		case err != nil:
		case w == nil || w.User != n.User:
			err = errGone
		case w.Sent >= task.GetSequence():
			return nil
		case time.Now().Before(w.NotBefore):
			err = n.sleep(ctx, time.Until(w.NotBefore))
		default:
			err = n.attempt(ctx, w, task)
		}
		if err != nil {
			return err
		}
	}
}

// attempt claims the notification, sends it, and records how that went. If the record is
// lost, the claim lapses and it is sent again.
func (n *notifier) attempt(ctx context.Context, w *webhook, task *sluicev1.Task) error {
	project, table, err := n.door.gateway.Settings(ctx)
	if err != nil {
		return err
	}
	if w.lapsed(project) {
		// The record stays: a new token may renew it, or another replica know its token.
		return errGone
	}
	n.legacy = w.Legacy
	defer n.ReleaseReply()
	snapshot, err := n.snapshot(ctx, task, nil)
	if err != nil {
		return err
	}
	w.Tries, w.NotBefore = w.Tries+1, time.Now().Add(n.door.gateway.PeerTimeout*3/2)
	if claimed, err := n.door.save(ctx, w); !claimed {
		return err
	}
	// The list may have changed since the webhook was registered.
	err = fault.New(sluicev1.CodeInvalidRequest, errors.New("push_allow no longer has the URL"))
	if allowed(table.PushAllow, w.Config.URL) {
		err = n.post(ctx, w, snapshot)
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	outcome := "sent"
	if failure := fault.Of(err); err != nil && failure.Retryable() && w.Tries < tries {
		wait := max(backoff.Nth(firstWait, longestWait, w.Tries-1), min(failure.RetryAfter, longestWait))
		outcome, w.NotBefore = "retried", time.Now().Add(wait+rand.N(wait/4))
	} else {
		if err != nil {
			// The cause is left out: it quotes the URL and the receiver's answer.
			outcome = "dropped"
			n.door.log.Warn("a push notification was given up", "task", n.TaskID, "code", failure.Code, "tries",
				w.Tries)
		}
		w.Sent = task.GetSequence()
		w.Done = task.GetStatus().GetState().Terminal()
		w.Tries = 0
		w.NotBefore = time.Time{}
	}
	notifications.WithLabelValues(outcome).Inc()
	_, err = n.door.save(ctx, w)
	return err
}

func (n *notifier) post(ctx context.Context, w *webhook, snapshot *a2a.Task) error {
	var payload any = a2a.StreamResponse{Event: snapshot}
	if w.Legacy {
		payload = a2av0.FromV1Task(snapshot)
	}
	body, err := json.Marshal(payload)
	if err != nil {
		return err
	}
	receiver, err := upstream.Client(w.Config.URL, "", maxAnswerBytes, sluicev1.CodeInvalidRequest)
	if err != nil {
		return err
	}
	receiver.Timeout = n.door.gateway.PeerTimeout
	receiver.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, w.Config.URL, bytes.NewReader(body))
	if err != nil {
		return err
	}
	req.Header.Set("Content-Type", "application/json")
	if token := w.Config.Token; token != "" {
		// The SDKs' receivers read one or the other.
		req.Header.Set("A2A-Notification-Token", token)
		req.Header.Set("X-A2A-Notification-Token", token)
	}
	if a := w.Config.Auth; a != nil && a.Credentials != "" {
		req.Header.Set("Authorization", a.Scheme+" "+a.Credentials)
	}
	res, err := receiver.Do(req)
	if err != nil {
		return fault.Transport(err)
	}
	defer res.Body.Close()
	if res.StatusCode >= http.StatusMultipleChoices {
		return fault.Status(res, sluicev1.CodeInvalidRequest)
	}
	return nil
}
