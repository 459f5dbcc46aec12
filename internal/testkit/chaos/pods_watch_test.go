//go:build chaos && cluster && linux

package chaos

import (
	"context"
	"fmt"
	"os"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/tidwall/gjson"
)

// rolloutPatience is how long the pods may stay as they are, while the test waits for them.
const rolloutPatience = 4 * time.Minute

func (in install) background(run func(ctx context.Context)) {
	var running sync.WaitGroup
	in.t.Cleanup(running.Wait)
	running.Go(func() { run(in.t.Context()) })
}

// stream adds a kubectl's output to a file, until it or the context ends.
func (in install) stream(ctx context.Context, file string, args ...string) {
	log, err := os.OpenFile(in.path(file), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	if err != nil {
		in.t.Error(err)
		return
	}
	defer log.Close()
	cmd := in.tool("kubectl", args...)
	cmd.Stdout, cmd.Stderr = log, log
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	if err := cmd.Start(); err != nil {
		in.t.Error(err)
		return
	}
	defer context.AfterFunc(ctx, func() { _ = cmd.Process.Kill() })()
	_ = cmd.Wait()
}

// followPods keeps the events and the logs. To follow a log would cost an emulated kubelet a tenth of a core.
func (in install) followPods() {
	in.background(func(ctx context.Context) { in.stream(ctx, "events.txt", "get", "events", "--watch") })
	in.background(func(ctx context.Context) {
		for sleep(ctx, time.Minute) {
			in.saveLogs()
		}
	})
}

// saveLogs keeps each container's log so far, which the checker searches and which would go with its pod.
func (in install) saveLogs() {
	pods, _ := in.tool("kubectl", "get", "pods", "-o=json").Output()
	for _, pod := range gjson.GetBytes(pods, "items").Array() {
		name := pod.Get("metadata.name").Str
		_, container, _ := strings.Cut(pod.Get("status.containerStatuses.0.containerID").Str, "://")
		if log, err := in.tool("kubectl", "logs", name, "--request-timeout=30s").Output(); err == nil {
			in.site.write(fmt.Sprintf("%s-%.6s.log", name, container), string(log))
		}
	}
}

// await waits until missing has nothing to name. It gives up once that has named the same for too long.
func (in install) await(what string, missing func() string) {
	in.t.Helper()
	began := time.Now()
	changed, seen := began, map[string]bool{}
	for now := missing(); now != ""; now = missing() {
		if !seen[now] {
			changed, seen[now] = time.Now(), true
		}
		if time.Since(changed) > rolloutPatience {
			in.saveLogs()
			in.t.Fatalf("waited for %s, and still lack %s\n%s", what, now, in.kubectl("get", "pods"))
		}
		time.Sleep(2 * time.Second)
	}
	in.t.Logf("%s: %v", what, time.Since(began).Round(time.Second))
}

func lacking(have bool, what string) string {
	if have {
		return ""
	}
	return what
}

func (in install) settle(what string) {
	in.t.Helper()
	in.await(what, in.unsettled)
}

func (in install) settled() bool { return in.unsettled() == "" }

// unsettled names what is still starting, stopping or being replaced.
func (in install) unsettled() string {
	var left []string
	for _, o := range in.get("deployments,statefulsets,jobs,pods").Get("items").Array() {
		status, want := o.Get("status"), o.Get("spec.replicas").Int()
		var done bool
		switch o.Get("kind").Str {
		case "Job":
			done = status.Get("succeeded").Int() > 0
		case "Pod":
			ready := status.Get(`conditions.#(type=="Ready").status`).Str == "True"
			done = ready && !o.Get("metadata.deletionTimestamp").Exists() || ofJob(o)
		default:
			done = status.Get("observedGeneration").Int() == o.Get("metadata.generation").Int() &&
				status.Get("replicas").Int() == want && status.Get("updatedReplicas").Int() == want &&
				status.Get("readyReplicas").Int() == want
		}
		if !done {
			left = append(left, strings.ToLower(o.Get("kind").Str)+"/"+o.Get("metadata.name").Str)
		}
	}
	return strings.Join(left, " ")
}

func ofJob(pod gjson.Result) bool { return pod.Get("metadata.ownerReferences.0.kind").Str == "Job" }

// restarts returns how often each pod's container has started again. The key has the pod's uid.
func (in install) restarts() map[string]int64 {
	counts := map[string]int64{}
	for _, pod := range in.get("pods").Get("items").Array() {
		if !ofJob(pod) {
			name := fmt.Sprintf("%s (%s)", pod.Get("metadata.name"), pod.Get("metadata.uid"))
			counts[name] = pod.Get("status.containerStatuses.0.restartCount").Int()
		}
	}
	return counts
}

// status reads a path of 'sluice status --json', which is empty while NATS does not answer.
func (in install) status(path string) gjson.Result {
	out, _ := in.site.sluice("status", "--json")
	return gjson.Get(out, path)
}
