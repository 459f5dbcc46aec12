//go:build chaos && linux

package chaos

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"google.golang.org/protobuf/proto"

	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/testkit/pgtest"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

// witness keeps what would be gone by the end of a run: every live event, which the client
// would put in order, and every journal entry, which is trimmed.
type witness struct {
	*verdict
	mu      sync.Mutex
	live    map[string][]*sluicev1.Event
	entries map[string]uint64
	// ways has each task's entries as "stage@sequence", for the report of one that is stuck.
	ways map[string][]string
	read uint64
}

func (s *site) watch(v *verdict) *witness {
	w := &witness{
		verdict: v, live: map[string][]*sluicev1.Event{}, entries: map[string]uint64{}, ways: map[string][]string{},
	}
	prefix := "sluice." + orchestrator + ".live."
	_, err := s.nc.Subscribe(prefix+">", func(msg *nats.Msg) {
		event := new(sluicev1.Event)
		if err := proto.Unmarshal(msg.Data, event); err != nil {
			s.t.Error(err)
		}
		w.mu.Lock()
		defer w.mu.Unlock()
		key := strings.TrimPrefix(msg.Subject, prefix)
		w.live[key] = append(w.live[key], event)
	})
	must(s.t, err)
	js := s.connect()
	every := cmp.Or(s.readEvery, time.Second)
	ctx, cancel := context.WithCancel(context.Background())
	var reading sync.WaitGroup
	s.t.Cleanup(func() { cancel(); reading.Wait() })
	reading.Go(func() {
		for after := uint64(0); sleep(ctx, every); {
			var err error
			after, err = scan(ctx, js, journal, after, w.entry)
			if err != nil {
				_ = js.Conn().ForceReconnect() // This node may be cut off. The next round goes on from there.
			}
		}
	})
	return w
}

// entry holds the journal to one successor for each step. A note is no successor, and a
// turn that has waited or been repeated comes to open again.
func (w *witness) entry(seq uint64, subject string, data []byte) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.read++
	env := new(meshv1.Envelope)
	if proto.Unmarshal(data, env) != nil || bytes.Contains(data, []byte(contraband)) {
		w.violate(keptNowhere, env.GetTaskId(), "the journal holds it at %s", subject)
	}
	task, stage := env.GetTenant()+"."+env.GetTaskId(), subject[strings.LastIndexByte(subject, '.')+1:]
	w.ways[task] = append(w.ways[task], fmt.Sprint(stage, "@", seq))
	if stage == "note" || stage == "open" {
		return
	}
	step := fmt.Sprint(env.GetTenant(), " ", env.GetTaskId(), " ", env.GetTurn(), " ", env.GetEntry())
	if first, seen := w.entries[step]; seen && first != seq {
		w.violate(noFork, env.GetTaskId(), "step %d is in the journal at %d and again at %d (%s)", env.GetEntry(),
			first, seq, subject)
	}
	w.entries[step] = seq
}

func (w *witness) wayOf(t *task) []string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.ways[t.tenant+"."+t.id]
}

// scan passes a stream's messages after a sequence to each, and returns how far it got.
func scan(
	ctx context.Context, js jetstream.JetStream, name string, after uint64,
	each func(seq uint64, subject string, data []byte),
) (uint64, error) {
	bounded, cancel := context.WithTimeout(ctx, limit(3*time.Second))
	defer cancel()
	consumer, err := js.CreateConsumer(bounded, name, jetstream.ConsumerConfig{
		DeliverPolicy: jetstream.DeliverByStartSequencePolicy, OptStartSeq: after + 1,
		AckPolicy:     jetstream.AckNonePolicy,
		MemoryStorage: true, Replicas: 1, InactiveThreshold: limit(5 * time.Second),
	})
	if err != nil {
		return after, err
	}
	for delivered, pending := uint64(0), consumer.CachedInfo().NumPending; pending > 0; {
		batch, err := consumer.Fetch(int(min(pending, 1000)), jetstream.FetchMaxWait(limit(2*time.Second)))
		if err != nil {
			return after, err
		}
		before := delivered
		for msg := range batch.Messages() {
			meta, err := msg.Metadata()
			delivered++
			if err != nil || meta.Sequence.Consumer != delivered {
				return after, fmt.Errorf("%s: a message was lost on its way", name)
			}
			after, pending = meta.Sequence.Stream, min(pending-1, meta.NumPending)
			each(after, msg.Subject(), msg.Data())
		}
		if delivered == before {
			return after, fmt.Errorf("%s: %d messages did not come", name, pending)
		}
	}
	return after, nil
}

// search returns each stream, table and log that holds the text.
func (s *site) search(text string) (places []string) {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	streams := s.js.ListStreams(ctx)
	for info := range streams.Info() {
		name, after, holds := info.Config.Name, uint64(0), false
		// The inbox takes no second reader, and whatever is left in it has not been screened.
		if info.Config.Retention == jetstream.WorkQueuePolicy {
			inbox, err := s.js.Stream(ctx, name)
			must(s.t, err)
			left, err := inbox.Info(ctx, jetstream.WithSubjectFilter(info.Config.Subjects[0]))
			must(s.t, err)
			holds = len(left.State.Subjects) > 0
		} else if info.State.Msgs > 0 {
			must(s.t, persist(ctx, func() (err error) {
				after, err = scan(ctx, s.js, name, after, func(_ uint64, _ string, data []byte) {
					holds = holds || bytes.Contains(data, []byte(text))
				})
				return err
			}))
		}
		if holds {
			places = append(places, name)
		}
	}
	must(s.t, streams.Err())
	logs, err := filepath.Glob(filepath.Join(s.dir, "*.log"))
	must(s.t, err)
	for _, path := range logs {
		log, err := os.ReadFile(path)
		must(s.t, err)
		if bytes.Contains(log, []byte(text)) {
			places = append(places, filepath.Base(path))
		}
	}
	if s.dsn == "" {
		return places
	}
	return append(places, pgtest.Find(s.t, s.dsn, text)...)
}
