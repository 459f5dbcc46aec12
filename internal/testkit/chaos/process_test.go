//go:build chaos && linux

package chaos

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/testkit/natstest"
)

const module = "../../.."

// process is a program that can be started again. Its methods are for one goroutine at a time.
type process struct {
	t testing.TB
	// name is that of its log, to which each start adds.
	name, dir string
	args, env []string
	// probe is the URL that answers 200 once it is ready.
	probe string
	// wires carry a service's connections to the nodes.
	wires []*natstest.Wire

	started time.Time
	cmd     *exec.Cmd
	ended   chan struct{}
}

func (p *process) start() {
	log, err := os.OpenFile(filepath.Join(p.dir, p.name+".log"), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		panic(err)
	}
	defer log.Close()
	cmd, ended := exec.Command(p.args[0], p.args[1:]...), make(chan struct{})
	cmd.Env, cmd.Stdout, cmd.Stderr = append([]string{}, p.env...), log, log
	// A test that times out runs no cleanup.
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	if err := cmd.Start(); err != nil {
		panic(err)
	}
	p.cmd, p.ended, p.started = cmd, ended, time.Now()
	go func() {
		defer close(ended)
		if err := cmd.Wait(); err != nil && cmd.ProcessState.Exited() {
			p.t.Errorf("%s ended by itself: %v", p.name, err)
		}
	}()
}

// signal fails only for a process that has ended, which start reports.
func (p *process) signal(s syscall.Signal) { _ = p.cmd.Process.Signal(s) }

func (p *process) stop(s syscall.Signal) {
	p.signal(s)
	<-p.ended
}

func (p *process) hold(d natstest.Direction) {
	for _, wire := range p.wires {
		wire.Hold(d)
	}
}

func (p *process) mendWires() { p.hold(0) }

func (p *process) ready() bool {
	status, _ := fetch(context.Background(), http.MethodGet, p.probe, "")
	return status == http.StatusOK
}

func (p *process) awaitReady() { natstest.Eventually(p.t, p.name+" to be ready", p.ready) }

// peakMiB returns the most memory that the process has had resident.
func (p *process) peakMiB() int { return p.mebibytes("VmHWM") }

// mebibytes reads a field of the process's status.
func (p *process) mebibytes(field string) (kB int) {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.cmd.Process.Pid))
	_, rest, _ := strings.Cut(string(status), field+":")
	if _, err := fmt.Sscan(rest, &kB); err != nil {
		p.t.Errorf("the memory of %s: %v", p.name, err)
	}
	return kB >> 10
}

// fetch makes a request as the default tenant's staff. Its status is 0 if there was no answer.
func fetch(ctx context.Context, method, url, body string) (int, string) {
	return fetchAs(ctx, tenants[0], method, url, body)
}

func fetchAs(ctx context.Context, tenant, method, url, body string) (int, string) {
	ctx, cancel := context.WithTimeout(ctx, limit(10*time.Second))
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, method, url, strings.NewReader(body))
	if err != nil {
		panic(err)
	}
	req.Header.Set("Authorization", "Bearer "+token("staff", tenant))
	req.Header.Set("Content-Type", "application/json")
	res, err := http.DefaultClient.Do(req)
	if err != nil {
		return 0, err.Error()
	}
	defer res.Body.Close()
	text, _ := io.ReadAll(res.Body)
	return res.StatusCode, string(text)
}

var nextPort = 20000 + rand.IntN(8000)

// freeAddress picks a port below the range that the system hands out, so that nobody is
// given it while its process is down.
func freeAddress() string {
	for {
		nextPort++
		if l, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", nextPort)); err == nil {
			_ = l.Close()
			return l.Addr().String()
		}
	}
}

// An edit changes one file of the module for one build.
type edit struct{ file, old, new string }

// build compiles sluice and natsd into dir. The edits go into an overlay, so the shipped
// binary has no switch for them.
func build(t testing.TB, dir string, edits []edit) {
	replace := map[string]string{}
	for i, e := range edits {
		file, err := filepath.Abs(filepath.Join(module, e.file))
		must(t, err)
		source, err := os.ReadFile(file)
		must(t, err)
		if !strings.Contains(string(source), e.old) {
			t.Fatalf("%s no longer has %q", e.file, e.old)
		}
		replace[file] = filepath.Join(dir, fmt.Sprint("edit", i))
		must(t, os.WriteFile(replace[file], []byte(strings.ReplaceAll(string(source), e.old, e.new)), 0o600))
	}
	overlay, err := json.Marshal(map[string]any{"Replace": replace})
	must(t, err)
	must(t, os.WriteFile(filepath.Join(dir, "overlay.json"), overlay, 0o600))
	out, err := exec.Command("go", "build", "-ldflags=-w", "-overlay", filepath.Join(dir, "overlay.json"), "-o", dir,
		module+"/cmd/sluice", "./natsd").CombinedOutput()
	if err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// slowdown is more than 1 while the mesh runs under emulation.
var slowdown int64 = 1

// limit returns the time that the test allows for something that takes at most d on real processors.
func limit(d time.Duration) time.Duration { return time.Duration(int64(d) * slowdown) }

// sleep reports false if the context ended first.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
