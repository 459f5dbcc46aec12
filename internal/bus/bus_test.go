package bus

import (
	"log/slog"
	"slices"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/testkit/natstest"
	"github.com/sluice/sluice/internal/turn"
)

// rig is a bus with no service on it: a test acknowledges what it needs to.
type rig struct {
	*Bus
	t       *testing.T
	cluster *natstest.Cluster
}

func newRig(t *testing.T, servers int) *rig {
	t.Helper()
	return rigOn(t, natstest.Start(t, servers))
}

func rigOn(t *testing.T, cluster *natstest.Cluster) *rig {
	t.Helper()
	r := &rig{t: t, cluster: cluster}
	_, err := Setup(t.Context(), cluster.JetStream(t), "o", Layout{Replicas: len(cluster.Servers)}, Lifetimes{
		Events: time.Hour, Turn: time.Hour,
	})
	r.must(err)
	r.Bus, err = Attach(t.Context(), cluster.Connect(t), "o", slog.New(slog.DiscardHandler))
	r.must(err)
	return r
}

func (r *rig) must(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

func (r *rig) envelope(task string) *meshv1.Envelope {
	return &meshv1.Envelope{
		Tenant: "t", TaskId: task, Turn: "turn", User: "kim", Deadline: timestamppb.New(time.Now().Add(time.Hour)),
	}
}

// put starts a log with an entry for the stage.
func (r *rig) put(env *meshv1.Envelope, stage turn.Stage) uint64 {
	r.t.Helper()
	seq, err := r.Journal.append(r.t.Context(), env, stage, 0, 0)
	r.must(err)
	return seq
}

// finish acknowledges all of a stage's entries, until the test ends.
func (r *rig) finish(stage turn.Stage) {
	queue, err := r.Queue(r.t.Context(), stage)
	r.must(err)
	go func() {
		for ctx := r.t.Context(); ctx.Err() == nil; {
			_ = queue.Fetch(ctx, ctx, 100, (*Delivery).Ack) // A pull that fails is made again.
		}
	}()
}

// await returns the envelope that a task's log has handed to the stage.
func (r *rig) await(task string, stage turn.Stage) (env *meshv1.Envelope) {
	r.t.Helper()
	natstest.Eventually(r.t, task+" to reach "+string(stage), func() bool {
		entries, _ := r.Journal.Trace(r.t.Context(), "t", task)
		for _, e := range entries {
			if e.Stage == stage {
				env = e.Envelope
			}
		}
		return env != nil
	})
	return env
}

func (r *rig) backlog(stage turn.Stage) Backlog {
	r.t.Helper()
	all, err := r.Backlogs(r.t.Context())
	r.must(err)
	return all[slices.Index(turn.Stages, stage)]
}
