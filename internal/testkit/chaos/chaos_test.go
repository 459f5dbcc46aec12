//go:build chaos && linux

package chaos

import (
	"cmp"
	"context"
	"flag"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"
)

var (
	taskCount = flag.Int("tasks", 10_000, "how many tasks TestFaults runs")
	rate      = flag.Int("rate", 40, "how many tasks start each second")
	seed      = flag.Uint64("seed", 1, "decides the mix of tasks and the schedule of faults")
	backend   = flag.String("backend", "postgres", "the state_backend: postgres or jetstream")

	faultNames = flag.String("faults", "", "the faults of NATS to take in turn, with commas; empty for all")
	natsServer = flag.String("nats", "", "the path of a nats-server to run, and not the version in go.mod")
)

// trial is a site with two replicas of each service, its children and its checker.
type trial struct {
	checker
	users users
}

func newTrial(t *testing.T, edits []edit, applyFlags ...string) trial {
	s, c := newSite(t, 3, edits...), startChildren(t)
	must(t, s.apply(c.project(*backend, 0), applyFlags...))
	s.serve(2, everyService)
	c.gateways = s.gateways
	return s.trial(c)
}

func (s *site) trial(c *children) trial {
	v := &verdict{violations: map[promise][]string{}}
	return trial{checker{verdict: v, site: s, witness: s.watch(v), children: c}, users{site: s, children: c}}
}

// underFaults runs tasks while more says so, with faults until the last one has started.
func (tr trial) underFaults(victims []string, more func(n int) bool) {
	f := &faults{
		site: tr.site, victims: victims,
		project: func(n int) map[string]string { return tr.children.project(*backend, n) },
	}
	ctx, calm := context.WithCancel(tr.site.t.Context())
	var breaking sync.WaitGroup
	breaking.Go(func() { f.run(ctx, *seed) })
	var chats []*chat
	var talking sync.WaitGroup
	talking.Go(func() { chats = tr.users.chats(ctx, *seed, max(1, *rate/10)) })
	var errands []*errand
	talking.Go(func() { errands = tr.users.errands(ctx, *seed, max(1, *rate/10)) })
	started := time.Now()
	tasks := tr.users.run(*seed, *rate, more, func() { calm(); breaking.Wait() })
	tr.site.t.Logf("seed %d, state in %s, %v\nfaults: %s", *seed, *backend, time.Since(started).Round(time.Second),
		tally(f.done))
	talking.Wait()
	tries := 0
	for _, c := range chats {
		tr.chat(c)
		tries += len(c.responses)
	}
	tr.site.t.Logf("chats: %d, in %d requests", len(chats), tries)
	outcomes := map[string]int{}
	for _, e := range errands {
		tr.errand(e)
		outcomes[e.outcome()]++
	}
	tr.site.t.Logf("calls over MCP: %s", tally(outcomes))
	if outcomes["in a task"] == 0 || outcomes["at the door"] == 0 {
		tr.violate(rightEnd, "the mesh", "no call over MCP has ended as it should")
	}
	tr.judge(tasks)
	for _, place := range tr.site.search(tokenPrefix) {
		tr.violate(verified, "the mesh", "%s holds an agent's token", place)
	}
}

func (tr trial) judge(tasks []*task) {
	tr.check(tasks)
	mix, doors, outcomes := map[string]int{}, map[string]int{}, map[string]int{}
	for _, t := range tasks {
		status := t.last.GetStatus()
		outcome := cmp.Or(status.GetFailure().GetErrorCode(), strings.TrimPrefix(status.GetState().String(), "STATE_"))
		if t.unknown {
			outcome += " after an unknown outcome"
		}
		mix[string(t.kind)]++
		doors[map[bool]string{false: "NATS", true: "the gateway"}[t.viaGateway]]++
		outcomes[outcome]++
	}
	tr.witness.mu.Lock()
	defer tr.witness.mu.Unlock()
	stream, err := tr.site.js.Stream(tr.site.t.Context(), journal)
	must(tr.site.t, err)
	tr.site.t.Logf("tasks: %s\nsent through: %s\noutcomes: %s\njournal entries checked: %d of %d",
		tally(mix), tally(doors), tally(outcomes), tr.witness.read, stream.CachedInfo().State.LastSeq)
}

// report lists the violations, and fails the test if there are any unless they were wanted.
func (tr trial) report(wanted promise) {
	tr.mu.Lock()
	defer tr.mu.Unlock()
	t, counts := tr.site.t, map[string]int{}
	for p, found := range tr.violations {
		counts[string(p)] = len(found)
		t.Logf("%s:\n%s", p, strings.Join(found[:min(len(found), 5)], "\n"))
	}
	t.Logf("violations: %s", tally(counts))
	if wanted == "" && len(counts) > 0 {
		t.Fail()
	} else if wanted != "" && counts[string(wanted)] == 0 {
		t.Errorf("the checker found nothing against %q", wanted)
	}
}

func tally(counts map[string]int) string {
	total, each := 0, ""
	for _, name := range slices.Sorted(maps.Keys(counts)) {
		total, each = total+counts[name], fmt.Sprintf("%s; %d %s", each, counts[name], name)
	}
	return fmt.Sprint(total, " in all", each)
}

// TestFaults has services that run apart and together take their entries from the same queues.
func TestFaults(t *testing.T) {
	tr := newTrial(t, nil, "--ack-wait", ackWait.String())
	tr.site.serve(2, []string{together})
	// A process with four services is struck as often as two with one.
	tr.underFaults(append(slices.Clone(everyService), together, together), func(n int) bool { return n < *taskCount })
	tr.checkBothForms()
	tr.report("")
}

// TestDyingGateways gives them all the faults of services, so that most chats lose one in mid-request.
func TestDyingGateways(t *testing.T) {
	tr := newTrial(t, nil, "--ack-wait", ackWait.String())
	tr.underFaults([]string{"gateway"}, func(n int) bool { return n < min(*taskCount, 1000) })
	tr.report("")
}

// TestTheCheckerCanFail takes one safeguard out of the binary at a time.
func TestTheCheckerCanFail(t *testing.T) {
	for name, c := range map[string]struct {
		broken  promise
		victims []string
		edits   []edit
	}{
		"no compare-and-set": {noFork, []string{"caller", "guard-out"}, []edit{
			{"internal/bus/cas.go", "jetstream.WithExpectLastSequenceForSubject(after, guard), ", ""},
		}},
		"a repeated chat runs again": {atMostOnce, []string{"gateway"}, []edit{
			{"services/guard-out/guardout.go", "len(sideEffects(r.Env)) > 0", "false"},
		}},
		"an agent's call runs again": {atMostOnce, []string{"gateway"}, []edit{
			{"services/caller/toolcall.go", "answer := r.recall(tool, req); answer != nil",
				"answer := r.recall(tool, req); answer != nil && r.recap.calls > 1"},
			{"services/caller/approval.go", "meant || pause.Repeats(env, call)", "meant"},
		}},
		"no claim": {atMostOnce, []string{"caller"}, []edit{
			{"services/caller/claim.go", "s.w.Note(s.w.Uninterrupted())", "error(nil)"},
		}},
	} {
		t.Run(name, func(t *testing.T) {
			tr := newTrial(t, c.edits, "--ack-wait", ackWait.String())
			tr.underFaults(c.victims, func(n int) bool { return n < 1000 })
			tr.report(c.broken)
		})
	}
}

func TestRollingRestart(t *testing.T) {
	tr := newTrial(t, nil)
	tr.calm = true
	var rolled atomic.Bool
	go func() {
		defer rolled.Store(true)
		for _, service := range everyService {
			for _, p := range tr.site.replicas[service] {
				time.Sleep(500 * time.Millisecond)
				p.stop(syscall.SIGTERM)
				p.start()
				for !p.ready() && sleep(t.Context(), 20*time.Millisecond) {
					continue
				}
			}
		}
	}()
	tr.judge(tr.users.run(*seed, *rate, func(n int) bool { return !rolled.Load() && n < *taskCount }, func() {}))
	tr.report("")
	if !rolled.Load() {
		t.Error("the restart did not finish")
	}
}
