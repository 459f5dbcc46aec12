package memory_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/sluice/sluice/internal/testkit/meshtest"
	"github.com/sluice/sluice/internal/testkit/modeltest"
	"github.com/sluice/sluice/internal/testkit/pgtest"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

const benchSettings = `
[work_memory]
enabled = true
[user_memory]
mode = "explicit"
[summarization]
model = "scribe"
`

func fixedSummary(modeltest.Request) modeltest.Reply {
	return modeltest.Say(strings.Repeat("The user is looking for products. ", 30))
}

// turn returns the time from a submit to its answer. The conversation's turn before it has
// to close within that time.
func (r rig) turn(submit *sluicev1.Submit) time.Duration {
	submit.TaskId = ""
	start := time.Now()
	task, err := r.client.Send(r.T.Context(), submit)
	r.ok(err)
	meshtest.Completed(r.T, task, "ok")
	return time.Since(start)
}

// BenchmarkLongConversation reports the median of turns 976 to 1,025 as a multiple of that
// of turns 26 to 75. Two conversations take turns, so that the machine's load is the same for both.
func BenchmarkLongConversation(b *testing.B) {
	for _, backend := range backends {
		b.Run(backend, func(b *testing.B) {
			r := newRig(b, backend, benchSettings, fixedSummary)
			var took [2][]time.Duration
			for run := 0; b.Loop(); run++ {
				turn := func(conversation, n int) time.Duration {
					return r.turn(in(fmt.Sprint(run, "/", conversation), fmt.Sprintf("find item%04d", n)))
				}
				before := []int{25, 975}
				for c, turns := range before {
					for n := range turns {
						turn(c, n)
					}
				}
				for n := range 50 {
					for c, turns := range before {
						took[c] = append(took[c], turn(c, turns+n))
					}
				}
			}
			slices.Sort(took[0])
			slices.Sort(took[1])
			early, late := took[0][len(took[0])/2], took[1][len(took[1])/2]
			b.ReportMetric(float64(early.Microseconds()), "µs/turn50")
			b.ReportMetric(float64(late.Microseconds()), "µs/turn1000")
			b.ReportMetric(float64(late)/float64(early), "ratio")
		})
	}
}

// BenchmarkSteadyStorage sends 20 turns a second, each with a file, for three periods of
// five seconds, with every retention at a second. It reports the mean of the stored bytes in
// the third period as a multiple of that in the second. Growth without bound would give 1.67.
func BenchmarkSteadyStorage(b *testing.B) {
	for _, backend := range backends {
		b.Run(backend, func(b *testing.B) {
			var options meshtest.Options
			if backend == "postgres" {
				options.PostgresDSN = pgtest.DSN(b)
			}
			r := newRig(b, backend, benchSettings+"[retention]\njournal_keep = '1s'\nevents = '1s'\ntasks = '1s'\n"+
				"conversations = '1s'\naudit = '1s'\nusage = '1s'", fixedSummary, options)
			var stored [3]float64
			for n, pace := 0, time.Tick(50*time.Millisecond); b.Loop(); {
				for i := range 300 {
					<-pace
					n++
					r.turn(withFile(in(fmt.Sprint(n/5), fmt.Sprintf("find item%04d for kim@example.com", n))))
					if i%5 == 0 {
						stored[i/100] += float64(r.storedBytes(options.PostgresDSN)) / 20
					}
				}
			}
			b.ReportMetric(stored[2]/float64(b.N)/1024, "KiB")
			b.ReportMetric(stored[2]/stored[1], "ratio")
		})
	}
}

// storedBytes adds up the messages in every stream and bucket, and the live rows in PostgreSQL.
func (r rig) storedBytes(dsn string) (total uint64) {
	ctx := r.T.Context()
	streams := r.Bus.JS.ListStreams(ctx)
	for info := range streams.Info() {
		total += info.State.Bytes
	}
	r.ok(streams.Err())
	if dsn == "" {
		return total
	}
	conn, err := pgx.Connect(ctx, dsn)
	r.ok(err)
	defer conn.Close(ctx)
	for _, table := range []string{"tasks", "conversations", "exchanges", "pauses", "users", "audit", "charges"} {
		var size uint64
		r.ok(conn.QueryRow(ctx, `SELECT coalesce(sum(pg_column_size(t.*)), 0) FROM sluice_`+table+` t`).Scan(&size))
		total += size
	}
	return total
}
