package bus

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/sluice/sluice/internal/base/subjects"
	"github.com/sluice/sluice/internal/bus/bucket"
	"github.com/sluice/sluice/internal/turn"
)

const (
	defaultAckWait      = 10 * time.Second
	defaultJournalBytes = 1 << 30
	orchestratorKey     = "sluice.orchestrator"
	budgetKey           = "sluice.budget_bytes"
	formatKey           = "sluice.format"
	// format is the version of a mesh as a whole: of its streams and keys, and of the stored
	// values that carry none of their own, such as events and audit records.
	format = 2
	// neverReached is a limit on a subject's messages. With any such limit, the server keeps a stream in
	// files of 4 MB and not 8, and it holds the last few of them in memory.
	neverReached = math.MaxInt32
)

// Layout sizes a mesh's streams. A zero field keeps what an existing mesh has, and
// otherwise takes the default.
type Layout struct {
	// Replicas defaults to 1.
	Replicas int
	// JournalBytes is the journal's budget, at which admission stops. It defaults to 1 GiB.
	// The inbox holds a quarter as much.
	JournalBytes int64
	// AckWait is how long a silent worker keeps an entry; it defaults to 10 seconds.
	AckWait time.Duration
}

// Lifetimes are the times that the streams enforce.
type Lifetimes struct {
	Events, Turn time.Duration
	// Push and Sessions are how long an untouched key of those buckets lasts.
	Push, Sessions time.Duration
}

// Names spells the streams, buckets and private subjects of one orchestrator.
type Names string

// Of returns the name of a stream or a bucket.
func (n Names) Of(what string) string { return "sluice_" + string(n) + "_" + what }

// Subject returns a private subject.
func (n Names) Subject(tokens ...string) string {
	return "sluice." + string(n) + "." + strings.Join(tokens, ".")
}

// StreamOf returns the name of the stream that a stage reads.
func (n Names) StreamOf(s turn.Stage) string {
	if s == turn.Inbox {
		return n.Of("inbox")
	}
	return n.Of("journal")
}

// Filter returns the subjects of a stage's messages.
func (n Names) Filter(s turn.Stage) string {
	if s == turn.Inbox {
		return subjects.Submit(string(n), "*")
	}
	return n.Subject("journal.*.*.*", string(s))
}

// Setup creates or updates the streams, consumers and buckets of an orchestrator.
// It returns the layout in force.
func Setup(ctx context.Context, js jetstream.JetStream, orch string, layout Layout, keep Lifetimes) (Layout, error) {
	n := Names(orch)
	layout, err := n.fill(ctx, js, layout)
	if err != nil {
		return layout, err
	}
	// A flag or a draft matters for as long as a turn can still read it.
	for what, cfg := range map[string]jetstream.KeyValueConfig{
		"flags":        {TTL: 24*time.Hour + keep.Turn},
		"config":       {History: jetstream.KeyValueMaxHistory},
		"registry":     {},
		SessionsBucket: {TTL: keep.Sessions},
		PushBucket:     {TTL: keep.Push},
		VaultBucket:    {},
		VerdictsBucket: {TTL: 24 * time.Hour},
	} {
		cfg.Bucket, cfg.Replicas = n.Of(what), layout.Replicas
		if err := bucket.Ensure(ctx, js, cfg); err != nil {
			return layout, err
		}
	}
	for _, cfg := range n.Streams(layout, keep) {
		cfg.Replicas = layout.Replicas
		if _, err := js.CreateOrUpdateStream(ctx, cfg); err != nil {
			return layout, fmt.Errorf("stream %s: %w", cfg.Name, err)
		}
	}
	for _, stage := range turn.Stages {
		_, err := js.CreateOrUpdateConsumer(ctx, n.StreamOf(stage), jetstream.ConsumerConfig{
			Durable: string(stage), FilterSubject: n.Filter(stage),
			AckPolicy: jetstream.AckExplicitPolicy, AckWait: layout.AckWait,
			// Workers fetch only for free slots, and an entry that waits must not hold others up.
			MaxAckPending: -1,
		})
		if err != nil {
			return layout, fmt.Errorf("consumer %s: %w", stage, err)
		}
	}
	return layout, nil
}

func (n Names) fill(ctx context.Context, js jetstream.JetStream, l Layout) (Layout, error) {
	journal, err := js.Stream(ctx, n.Of("journal"))
	if err == nil {
		cfg := journal.CachedInfo().Config
		l.Replicas, l.JournalBytes = cmp.Or(l.Replicas, cfg.Replicas), cmp.Or(l.JournalBytes, budget(cfg))
		if open, err := journal.Consumer(ctx, string(turn.Open)); err == nil {
			l.AckWait = cmp.Or(l.AckWait, open.CachedInfo().Config.AckWait)
		} else if !errors.Is(err, jetstream.ErrConsumerNotFound) {
			return l, err
		}
	} else if !errors.Is(err, jetstream.ErrStreamNotFound) {
		return l, err
	}
	return Layout{
		Replicas: cmp.Or(l.Replicas, 1), JournalBytes: cmp.Or(l.JournalBytes, defaultJournalBytes),
		AckWait: cmp.Or(l.AckWait, defaultAckWait),
	}, nil
}

func budget(journal jetstream.StreamConfig) int64 {
	bytes, _ := strconv.ParseInt(journal.Metadata[budgetKey], 10, 64)
	return cmp.Or(bytes, defaultJournalBytes)
}

// Streams describes every stream. Direct gets are off everywhere, because a lagging follower may answer those.
func (n Names) Streams(l Layout, keep Lifetimes) []jetstream.StreamConfig {
	orch := string(n)
	return []jetstream.StreamConfig{
		{
			// No MaxAge, which could eat a waiting task: Journal.Trim removes what is done.
			// No MaxBytes either: an entry is done only once its successor is stored, so a
			// journal that refused appends could never be trimmed again.
			Name: n.Of("journal"), Subjects: []string{n.Subject("journal.*.*.*.*")}, MaxMsgsPerSubject: neverReached,
			Metadata: map[string]string{
				orchestratorKey: orch, formatKey: strconv.Itoa(format),
				budgetKey: strconv.FormatInt(l.JournalBytes, 10),
			},
		},
		{
			Name: n.Of("events"), Subjects: []string{subjects.Event(orch, "*", "*")},
			MaxAge: keep.Events, Duplicates: 100 * time.Millisecond, MaxMsgsPerSubject: neverReached,
			RePublish: &jetstream.RePublish{Source: n.Subject("event.>"), Destination: n.Subject("live.>")},
		},
		{
			Name: n.Of("drafts"), Subjects: []string{n.Subject("draft.*.*.*"), n.Ballast("drafts")},
			MaxAge: keep.Turn + 2*turn.ReleaseGrace, MaxMsgsPerSubject: neverReached,
			RePublish: &jetstream.RePublish{Source: n.Subject("draft.>"), Destination: n.Subject("tail.>")},
		},
		{Name: n.Of("blobs"), Subjects: []string{n.Subject("blob.*.*.*")}, MaxMsgsPerSubject: 1},
		{Name: n.Of("bundles"), Subjects: []string{n.Subject("bundle.*.*")}, MaxMsgsPerSubject: 1},
		n.probes(l),
		{
			Name: n.Of("inbox"), Subjects: []string{n.Filter(turn.Inbox), n.Ballast("inbox")}, AllowMsgTTL: true,
			Retention: jetstream.WorkQueuePolicy, MaxBytes: l.JournalBytes / 4, Discard: jetstream.DiscardNew,
		},
	}
}

// probes describes the stream that health probes are written to.
func (n Names) probes(l Layout) jetstream.StreamConfig {
	cfg := jetstream.StreamConfig{Name: n.Of("probes"), Subjects: []string{n.Subject("probe")}}
	if l.Replicas > 1 {
		cfg.MaxBytes = keptProbeBytes
		return cfg
	}
	// The limit on bytes makes the server keep it in small files.
	cfg.MaxMsgs, cfg.MaxBytes = 1, 16*probeBytes
	return cfg
}

// Orchestrators lists the ids of the meshes that have been applied on a NATS account.
func Orchestrators(ctx context.Context, nc *nats.Conn) ([]string, error) {
	js, err := jetstream.New(nc)
	if err != nil {
		return nil, err
	}
	var ids []string
	// A list of whole streams would wait for each one whose leader is away.
	list := js.StreamNames(ctx, jetstream.WithStreamListSubject("sluice.*.journal.>"))
	for name := range list.Name() {
		id := strings.TrimSuffix(strings.TrimPrefix(name, "sluice_"), "_journal")
		if name == Names(id).Of("journal") {
			ids = append(ids, id)
		}
	}
	slices.Sort(ids)
	return ids, list.Err()
}
