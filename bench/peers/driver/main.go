// The closed-loop load driver, the same for every peer. It checks every answer,
// reads CPU time and memory from /proc (Linux), and prints one line.
package main

import (
	"context"
	"crypto/rand"
	"flag"
	"fmt"
	"log"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sluice/sluice/bench/peers/turn"
)

const (
	maxTurns = 1_000_000 // bound on one run, besides the clock
	tickMS   = 10        // USER_HZ is 100 on Linux
)

var (
	name    = flag.String("name", "", "label of the line")
	kind    = flag.String("kind", "http", "the way to the peer: http, sluice, floor, gateway, chat, proxy or streams")
	door    = flag.String("door", "", "the port of Sluice's gateway, or of a proxy")
	ports   = flag.String("ports", "", "the peer's ports on 127.0.0.1; one client uses the first")
	workers = flag.String("workers", "", "pids of the peer's workers")
	server  = flag.String("server", "", "pid of the peer's own server, if it has one")
	pg      = flag.String("pg", "", "pid of the postmaster")
	stub    = flag.String("stub", "", "pid of the stub")
	dbFile  = flag.String("dbfile", "", "a database file or folder to count besides PostgreSQL")
	warm    = flag.Duration("warm", 20*time.Second, "warm-up")
	measure = flag.Duration("measure", 10*time.Second, "length of each measurement")

	firstStreams = flag.Int("streams", 32, "where the search for the most streams begins")

	bg    = context.Background()
	turns atomic.Int64
)

func num(s string) float64 {
	f, err := strconv.ParseFloat(s, 64)
	turn.Check(err)
	return f
}

type proc struct {
	parent string
	cpu    float64 // ms, with that of children that have ended
}

func procs() map[string]proc {
	all := map[string]proc{}
	paths, _ := filepath.Glob("/proc/[0-9]*/stat")
	for _, p := range paths {
		b, err := os.ReadFile(p)
		if err != nil {
			continue
		}
		s := string(b)
		f := strings.Fields(s[strings.LastIndexByte(s, ')')+1:])
		all[filepath.Base(filepath.Dir(p))] = proc{f[1], tickMS * (num(f[11]) + num(f[12]) + num(f[13]) + num(f[14]))}
	}
	return all
}

// sum adds up of over the given processes and their descendants.
func sum(all map[string]proc, pids string, of func(pid string) float64) (total float64) {
	for pid := range strings.FieldsSeq(pids) {
		total += of(pid)
		for child, p := range all {
			if p.parent == pid {
				total += sum(all, child, of)
			}
		}
	}
	return total
}

// memory reads a kB field of a /proc file, in MiB.
func memory(file, field string) func(string) float64 {
	return func(pid string) float64 {
		b, _ := os.ReadFile("/proc/" + pid + "/" + file)
		if _, rest, ok := strings.Cut(string(b), "\n"+field+":"); ok {
			return num(strings.Fields(rest)[0]) / 1024
		}
		return 0
	}
}

// cpu is CPU time in ms. The harness is this driver and the stub.
type cpu struct{ worker, store, harness, machine float64 }

func (c cpu) since(before cpu) cpu {
	return cpu{c.worker - before.worker, c.store - before.store, c.harness - before.harness, c.machine - before.machine}
}

func readCPU() cpu {
	all := procs()
	of := func(pid string) float64 { return all[pid].cpu }
	b, err := os.ReadFile("/proc/stat")
	turn.Check(err)
	f := strings.Fields(string(b))
	busy := num(f[1]) + num(f[2]) + num(f[3]) + num(f[6]) + num(f[7]) + num(f[8])
	return cpu{sum(all, *workers, of), sum(all, *pg+" "+*server, of),
		sum(all, *stub+" "+strconv.Itoa(os.Getpid()), of), tickMS * busy}
}

type phase struct {
	ms      []float64 // sorted latencies
	seconds float64
	used    cpu
}

func (p phase) quantile(q float64) float64 { return p.ms[int(math.Ceil(q*float64(len(p.ms))))-1] }

// cost gives CPU ms per turn, and the cores that the rest of the machine used.
func (p phase) cost() string {
	n, u := float64(len(p.ms)), p.used
	ours := u.worker + u.store + u.harness
	return fmt.Sprintf("n=%d cpu_ms=%.2f (worker %.2f store %.2f harness %.2f) other_cores=%.2f",
		len(p.ms), ours/n, u.worker/n, u.store/n, u.harness/n, max(0, u.machine-ours)/1000/p.seconds)
}

func load(to peer, clients int, d time.Duration) (p phase) {
	var wg sync.WaitGroup
	var mu sync.Mutex
	last := make([]string, clients)
	before, start := readCPU(), time.Now()
	for c := range clients {
		wg.Go(func() {
			for time.Since(start) < d && turns.Load() < maxTurns {
				req := turn.Request{ID: rand.Text(), Text: turn.Spec.Request, Route: turn.Spec.Route}
				t := time.Now()
				res, err := to.turn(c, req)
				turn.Check(err)
				ms := time.Since(t).Seconds() * 1000
				if res.Text != turn.Spec.MaskedReply {
					log.Fatalf("not the masked reply: %+v", res)
				}
				turns.Add(1)
				last[c] = req.ID
				mu.Lock()
				p.ms = append(p.ms, ms)
				mu.Unlock()
			}
		})
	}
	wg.Wait()
	p.seconds = time.Since(start).Seconds()
	p.used = readCPU().since(before)
	slices.Sort(p.ms)
	for _, id := range last {
		checkHistory(to, id)
	}
	return p
}

// checkHistory gives the peer a moment, since Sluice answers before it stores. That work
// is counted all the same: it runs beside the next turns.
func checkHistory(to peer, id string) {
	if to.history == nil {
		return
	}
	for start := time.Now(); ; time.Sleep(10 * time.Millisecond) {
		texts, err := to.history(id)
		turn.Check(err)
		if slices.Equal(texts, []string{turn.Spec.MaskedRequest, turn.Spec.MaskedReply}) {
			return
		}
		if len(texts) > 0 || time.Since(start) > time.Second {
			log.Fatalf("stored history of %s is %q", id, texts)
		}
	}
}

// stored gives the database size (indexes included), and PostgreSQL's WAL
// position and number of write transactions.
func stored() (size, wal, writes float64) {
	out, err := exec.Command(filepath.Join(os.Getenv("PG_BIN"), "psql"), "-XAtF", " ", "-d", os.Getenv("PG_URL"), "-c",
		`SELECT pg_database_size(current_database()), pg_current_wal_insert_lsn() - '0/0', `+
			`pg_snapshot_xmax(pg_current_snapshot())`).Output()
	turn.Check(err)
	f := strings.Fields(string(out))
	size = num(f[0])
	if *dbFile != "" {
		turn.Check(filepath.Walk(*dbFile, func(_ string, info os.FileInfo, err error) error {
			if err == nil && !info.IsDir() { // A file may go while the folder is read.
				size += float64(info.Size())
			}
			return nil
		}))
	}
	return size, num(f[1]), num(f[2])
}

func childCalls() (n int64) {
	turn.Check(turn.Call(bg, "http://"+os.Getenv("STUB_ADDR")+"/calls", nil, &n))
	return n
}

func main() {
	flag.Parse()
	if *kind == "streams" {
		searchStreams()
		return
	}
	to := map[string]func([]string) peer{
		"http": overHTTP, "sluice": sluice, "floor": floor, "gateway": gateway, "chat": chat, "proxy": proxy,
	}[*kind](strings.Fields(*ports))
	calls := childCalls()
	if !to.unguarded {
		res, err := to.turn(0, turn.Request{ID: rand.Text(), Text: turn.Spec.BlockedRequest, Route: turn.Spec.Route})
		turn.Check(err)
		if !res.Blocked {
			log.Fatal("the input guard let a blocked request through")
		}
	}

	size0, wal0, writes0 := stored()
	load(to, 32, *warm)
	time.Sleep(2 * time.Second) // let the warm-up's background work end
	one := load(to, 1, *measure)
	var compared string
	if *kind == "gateway" {
		compared = besideClient(to, sluice(strings.Fields(*ports)))
	}
	load(to, 32, time.Second)
	many := load(to, 32, *measure)
	size1, wal1, writes1 := stored()
	if got := childCalls() - calls; got != turns.Load() {
		log.Fatalf("%d child calls for %d turns", got, turns.Load())
	}

	// PostgreSQL's processes share their buffers, so their RSS cannot be added
	// up: its figure is PSS at the end, with every connection still open.
	all, peak, n := procs(), memory("status", "VmHWM"), float64(turns.Load())
	fmt.Printf("%-26s | c1 p50_ms=%.2f p99_ms=%.2f %s | c32 turns_s=%.0f %s | MiB worker_peak_rss=%.0f "+
		"server_peak_rss=%.0f pg_pss=%.0f | per_turn stored_B=%.0f pg_wal_B=%.0f pg_write_txns=%.1f%s\n",
		*name, one.quantile(.5), one.quantile(.99), one.cost(), float64(len(many.ms))/many.seconds, many.cost(),
		sum(all, *workers, peak), sum(all, *server, peak), sum(all, *pg, memory("smaps_rollup", "Pss")),
		(size1-size0)/n, (wal1-wal0)/n, (writes1-writes0)/n, compared)
}
