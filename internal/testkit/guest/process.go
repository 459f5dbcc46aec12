//go:build cluster && linux

package guest

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"
	"time"
)

// patience is how long a boot, or the start of a program, may take.
const patience = 6 * time.Minute

// start runs a program whose arguments name the guest's folder. Its log and its id are kept there.
func (g *Guest) start(name, program string, args ...string) {
	log, err := os.OpenFile(g.path(name+".log"), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	g.must(err)
	defer log.Close()
	cmd := exec.Command(program, args...)
	cmd.Stdout, cmd.Stderr = log, log
	// A test that times out runs no cleanup.
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	if g.Keep {
		cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	}
	g.must(cmd.Start())
	g.write(g.path(name+".pid"), strconv.Itoa(cmd.Process.Pid))
	go func() { _ = cmd.Wait() }()
}

// process returns a program that this test or an earlier one has started, or nil if it has ended.
func (g *Guest) process(name string) *os.Process {
	text, _ := os.ReadFile(g.path(name + ".pid"))
	id, _ := strconv.Atoi(string(text))
	// The id may have gone to another process since.
	arguments, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", id))
	if !bytes.Contains(arguments, []byte(g.path(""))) {
		return nil
	}
	process, _ := os.FindProcess(id)
	return process
}

// kill returns once the program has let go of its files and ports, which is when its last thread has ended.
func (g *Guest) kill(name string) {
	process := g.process(name)
	if process == nil {
		return
	}
	_ = process.Kill()
	g.await(name+" to end", func() bool {
		status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", process.Pid))
		last := bytes.Contains(status, []byte("Threads:\t1\n"))
		return err != nil || last && bytes.Contains(status, []byte("(zombie)"))
	})
}

func (g *Guest) await(what string, done func() bool) {
	g.t.Helper()
	for start := time.Now(); !done(); time.Sleep(time.Second) {
		if time.Since(start) > patience {
			g.t.Fatalf("waited %v for %s; the logs are in %s", patience, what, g.path(""))
		}
	}
}

func (g *Guest) run(program string, args ...string) string {
	g.t.Helper()
	return g.output(exec.Command(program, args...))
}

func (g *Guest) output(cmd *exec.Cmd) string {
	g.t.Helper()
	var said bytes.Buffer
	cmd.Stderr = &said
	out, err := cmd.Output()
	if err != nil {
		g.t.Fatalf("%s: %v\n%s%s", cmd, err, out, &said)
	}
	return string(out)
}

func (g *Guest) read(path string) string {
	g.t.Helper()
	text, err := os.ReadFile(path)
	g.must(err)
	return string(text)
}

func (g *Guest) write(path, text string) {
	g.t.Helper()
	g.must(os.MkdirAll(filepath.Dir(path), 0o755))
	g.must(os.WriteFile(path, []byte(text), 0o644))
}

func (g *Guest) must(err error) {
	g.t.Helper()
	if err != nil {
		g.t.Fatal(err)
	}
}
