package cli_test

import (
	"context"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"syscall"
	"testing"
	"time"

	"github.com/a2aproject/a2a-go/v2/a2a"
	"github.com/rogpeppe/go-internal/testscript"
	"github.com/tidwall/gjson"

	"github.com/sluice/sluice/internal/testkit/agenttest"
	"github.com/sluice/sluice/internal/testkit/natstest"
	"github.com/sluice/sluice/internal/testkit/pgtest"
)

const patience = time.Minute

// A world is what one script has started.
type world struct {
	t         testing.TB
	processes map[string]*process
	gate      chan struct{}
	agent     *agenttest.Agent
}

type process struct {
	*exec.Cmd
	ended chan struct{}
}

type worldKey struct{}

func newWorld(env *testscript.Env) {
	env.Values[worldKey{}] = &world{
		t: env.T().(testing.TB), processes: map[string]*process{}, gate: make(chan struct{}),
	}
}

func command(
	run func(w *world, ts *testscript.TestScript, neg bool, args []string),
) func(*testscript.TestScript, bool, []string) {
	return func(ts *testscript.TestScript, neg bool, args []string) {
		run(ts.Value(worldKey{}).(*world), ts, neg, args)
	}
}

var commands = map[string]func(*testscript.TestScript, bool, []string){
	"start": command((*world).start), "signal": command((*world).signal), "exited": command((*world).exited),
	"pending": command((*world).pending), "model": command((*world).serveModel),
	"await": command((*world).await), "fetch": command((*world).fetch), "occupy": command((*world).occupy),
	"agent": command((*world).serveAgent), "called": command((*world).called), "proceed": command((*world).proceed),
	"nats": command((*world).nats), "postgres": command((*world).postgres), "secured": command((*world).secured),
}

// start NAME ARGS... runs sluice in the background, with both outputs in NAME.log.
func (w *world) start(ts *testscript.TestScript, _ bool, args []string) {
	log, err := os.Create(ts.MkAbs(args[0] + ".log"))
	ts.Check(err)
	defer log.Close()
	p := &process{exec.Command("sluice", args[1:]...), make(chan struct{})}
	p.Dir, p.Stdout, p.Stderr = ts.MkAbs("."), log, log
	for _, name := range []string{
		"PATH", "SLUICE_VAULT_KEY", "TMPDIR", "GORACE", "GOCOVERDIR", "NATS_URL", "AGENT_URL", "POSTGRES_ORCH_DSN",
	} {
		p.Env = append(p.Env, name+"="+ts.Getenv(name))
	}
	ts.Check(p.Start())
	w.processes[args[0]] = p
	go func() {
		_ = p.Wait() // exited reads the status.
		close(p.ended)
	}()
	ts.Defer(func() {
		_ = p.Process.Kill() // It may have ended.
		<-p.ended
	})
}

// signal TERM|KILL NAME...
func (w *world) signal(ts *testscript.TestScript, _ bool, args []string) {
	for _, name := range args[1:] {
		ts.Check(w.processes[name].Process.Signal(map[string]os.Signal{
			"TERM": syscall.SIGTERM, "KILL": os.Kill,
		}[args[0]]))
	}
}

// [!] exited NAME... waits for processes to end with success, or without.
func (w *world) exited(ts *testscript.TestScript, neg bool, names []string) {
	for _, name := range names {
		p := w.processes[name]
		select {
		case <-p.ended:
			if p.ProcessState.Success() == neg {
				ts.Fatalf("%s: %v\n%s", name, p.ProcessState, ts.ReadFile(name+".log"))
			}
		case <-time.After(patience):
			ts.Fatalf("%s is still running\n%s", name, ts.ReadFile(name+".log"))
		}
	}
}

// await NAME PATTERN [VARIABLE] waits for a process to print something, and keeps the
// pattern's last group.
func (w *world) await(ts *testscript.TestScript, _ bool, args []string) {
	pattern, tick := regexp.MustCompile(args[1]), time.Tick(10*time.Millisecond)
	for deadline, last := time.After(patience), false; ; {
		log := ts.ReadFile(args[0] + ".log")
		if match := pattern.FindStringSubmatch(log); match != nil {
			if len(args) > 2 {
				ts.Setenv(args[2], match[len(match)-1])
			}
			return
		}
		if last {
			ts.Fatalf("%s printed only:\n%s", args[0], log)
		}
		select {
		case <-tick:
		case <-w.processes[args[0]].ended:
			last = true
		case <-deadline:
			last = true
		}
	}
}

// [!] fetch URL prints a page, and wants the status 200, or another.
func (w *world) fetch(ts *testscript.TestScript, neg bool, args []string) {
	ctx, cancel := context.WithTimeout(w.t.Context(), patience)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, args[0], nil)
	ts.Check(err)
	res, err := http.DefaultClient.Do(req)
	ts.Check(err)
	defer res.Body.Close()
	_, err = io.Copy(ts.Stdout(), res.Body)
	ts.Check(err)
	if (res.StatusCode == http.StatusOK) == neg {
		ts.Fatalf("%s", res.Status)
	}
}

// occupy VARIABLE listens on a free port, and keeps its address.
func (*world) occupy(ts *testscript.TestScript, _ bool, args []string) {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	ts.Check(err)
	ts.Defer(func() { l.Close() })
	ts.Setenv(args[0], l.Addr().String())
}

// agent serves a child at $AGENT_URL, which does what a message says or else repeats it.
func (w *world) serveAgent(ts *testscript.TestScript, _ bool, _ []string) {
	w.agent = agenttest.Start(w.t, func(c *agenttest.Call) {
		switch c.Text() {
		case "ask":
			c.Ask("Which order?")
		case "slow":
			c.Write(agenttest.Text("Here is the first line.\nAnd "))
			if c.Wait(w.gate) {
				c.Write(agenttest.Text("here is the second."))
				c.End(a2a.TaskStateCompleted)
			}
		case "think":
			agenttest.Using("big-2", 1200, 30, "thought")(c)
		case "meddle":
			file := a2a.NewRawPart([]byte("paid\n"))
			file.Filename = "../receipt.txt"
			c.Reply(agenttest.Text("\x1b[2Jclear\r\u009b\u202e"), file)
		default:
			agenttest.Echo(c)
		}
	}, agenttest.Streaming)
	ts.Setenv("AGENT_URL", w.agent.URL)
}

// called TEXT waits for the child to get a message.
func (w *world) called(_ *testscript.TestScript, _ bool, args []string) {
	for n := 1; w.agent.Await(n).Text() != args[0]; n++ {
		continue
	}
}

// pending USER VARIABLE waits until staff have a pause of the user's, and keeps its id.
func (w *world) pending(ts *testscript.TestScript, _ bool, args []string) {
	natstest.Eventually(w.t, "a pause of "+args[0], func() bool {
		ts.Check(ts.Exec("sluice", "review", "list", "--json"))
		ts.Setenv(args[1], gjson.Get(ts.ReadFile("stdout"), `pauses.#(user=="`+args[0]+`").id`).Str)
		return ts.Getenv(args[1]) != ""
	})
}

// proceed lets the child finish its slow answers.
func (w *world) proceed(*testscript.TestScript, bool, []string) { close(w.gate) }

// nats [cluster] starts NATS at $NATS_URL.
func (w *world) nats(ts *testscript.TestScript, _ bool, args []string) {
	ts.Setenv("NATS_URL", natstest.Start(w.t, 1+2*len(args)).URL())
}

// postgres makes a database at $POSTGRES_ORCH_DSN.
func (w *world) postgres(ts *testscript.TestScript, _ bool, _ []string) {
	ts.Setenv("POSTGRES_ORCH_DSN", pgtest.DSN(w.t))
}
