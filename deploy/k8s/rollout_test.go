//go:build unix && chaos

package k8s_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/tidwall/gjson"

	"github.com/sluice/sluice/client"
	"github.com/sluice/sluice/internal/testkit/meshtest"
	"github.com/sluice/sluice/internal/testkit/natstest"
)

// change is the runbook's function of that name.
func (c *cluster) change(args ...string) {
	var items []any
	for _, o := range c.of("Secret") {
		data := map[string][]byte{}
		for key, value := range o.Get("stringData").Map() {
			data[key] = []byte(value.Str)
		}
		items = append(items, map[string]any{"metadata": o.Get("metadata").Value(), "data": data})
	}
	cmd := self("sluice", nil, append([]string{"k8s"}, args...)...)
	cmd.Stdin = strings.NewReader(string(must(json.Marshal(map[string]any{"items": items}))))
	for _, changed := range gjson.Get(output(c.t, cmd), "items").Array() {
		c.objects = slices.DeleteFunc(slices.Clone(c.objects), func(o gjson.Result) bool {
			return o.Get("kind").Str == "Secret" && nameOf(o) == nameOf(changed)
		})
		c.objects = append(c.objects, changed)
	}
}

// restart ends servers as their hook does, and starts them from the present manifests.
func (c *cluster) restart(wipe bool, servers ...*pod) {
	for _, p := range servers {
		_ = p.cmd.Process.Signal(syscall.SIGUSR2)
	}
	for _, p := range servers {
		_ = p.ended()
	}
	for _, p := range servers {
		p.spec = c.find("StatefulSet", "nats").Get("spec.template.spec")
		if wipe {
			clear(p.volumes)
		}
		c.start(p)
	}
}

func (c *cluster) rollServers(wipe bool) {
	for _, p := range slices.Backward(c.servers()) {
		c.restart(wipe, p)
		c.await(p, "startupProbe", "readinessProbe")
	}
}

// rollServices starts a second pod of each service. What it returns waits for those, and then stops the first.
func (c *cluster) rollServices(load *traffic) (finish func()) {
	fresh := map[string]*pod{}
	for _, workload := range c.of("Deployment") {
		if name := nameOf(workload); name != "desk-agents" {
			p := &pod{name: c.pods[name].name + "x", spec: workload.Get("spec.template.spec")}
			c.expose(p, workload)
			c.start(p)
			fresh[name] = p
		}
	}
	return func() {
		for _, p := range fresh {
			c.await(p, "readinessProbe")
		}
		load.gateway.switchTo(c.overHTTP())
		for name, p := range fresh {
			if err := c.pods[name].stop(syscall.SIGTERM); err != nil {
				c.t.Errorf("%s ended with %v", name, err)
			}
			c.pods[name] = p
		}
	}
}

// A door sends one request, and returns its outcome in words.
type door func(ctx context.Context, id string) string

const inquiry = "How long does a refund take?"

// overNATS is an application that knows all three servers.
func (c *cluster) overNATS(options ...nats.Option) door {
	urls := c.localize("", "nats://nats-0.nats:4222,nats://nats-1.nats:4222,nats://nats-2.nats:4222")
	nc := must(nats.Connect(urls, append(options, c.userInfo("application"), nats.MaxReconnects(-1))...))
	c.t.Cleanup(nc.Close)
	api := must(client.New(nc, orchestrator))
	return func(ctx context.Context, id string) string {
		submit := ask(inquiry)
		submit.TaskId, submit.Message.MessageId = id, id
		task, err := api.Send(ctx, submit)
		return fmt.Sprint(meshtest.Show(task), err)
	}
}

func (c *cluster) overHTTP() door {
	url, token := "http://"+c.address("gateway:8080")+"/message:send", c.secret("env-gateway", "USER_TOKEN")
	return func(ctx context.Context, id string) string {
		request := must(http.NewRequestWithContext(ctx, http.MethodPost, url, strings.NewReader(fmt.Sprintf(
			`{"message": {"messageId": %q, "role": "ROLE_USER", "parts": [{"text": %q}]}}`, id, inquiry))))
		request.Header = http.Header{
			"Content-Type": {"application/json"}, "A2a-Version": {"1.0"}, "Authorization": {"Bearer " + token},
		}
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			return err.Error()
		}
		defer response.Body.Close()
		text, _ := io.ReadAll(response.Body)
		return string(text)
	}
}

// A sender sends one request after another.
type sender struct {
	mu       sync.Mutex
	door     door
	answered atomic.Int64
	// slowest is in nanoseconds.
	slowest, repeats atomic.Int64
}

// switchTo waits for the request that is under way.
func (s *sender) switchTo(d door) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.door = d
}

func (s *sender) send(id string) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	ctx, cancel := context.WithTimeout(context.Background(), 90*time.Second)
	defer cancel()
	return s.door(ctx, id)
}

// traffic fails its test for each request that is not completed at once, or during an outage when it is repeated.
type traffic struct {
	c                    *cluster
	application, gateway sender
	outage               atomic.Bool
}

func (c *cluster) startTraffic(options ...nats.Option) *traffic {
	load := &traffic{c: c}
	load.application.door, load.gateway.door = c.overNATS(options...), c.overHTTP()
	var senders sync.WaitGroup
	for name, s := range map[string]*sender{"application": &load.application, "gateway": &load.gateway} {
		senders.Go(func() { load.run(name, s) })
	}
	c.t.Cleanup(senders.Wait)
	return load
}

func (load *traffic) run(name string, s *sender) {
	t, pace := load.c.t, time.NewTicker(300*time.Millisecond)
	defer pace.Stop()
	for n := 0; t.Context().Err() == nil; n++ {
		id, began := fmt.Sprint(name, "-", n), time.Now()
		for t.Context().Err() == nil {
			<-pace.C
			outcome := s.send(id)
			if strings.Contains(outcome, "COMPLETED") || t.Context().Err() != nil {
				s.answered.Add(1)
				break
			}
			if !load.outage.Load() {
				t.Errorf("%s failed after %v: %.400s", id, time.Since(began), outcome)
				break
			}
			s.repeats.Add(1)
		}
		s.slowest.Store(max(s.slowest.Load(), int64(time.Since(began))))
	}
}

// step runs a part of a procedure, and waits until both senders have had an answer to a later request.
func (load *traffic) step(name string, run func()) {
	t, began := load.c.t, time.Now()
	run()
	for _, s := range []*sender{&load.application, &load.gateway} {
		before := s.answered.Load()
		natstest.Eventually(t, "answers after "+name, func() bool { return s.answered.Load() > before+1 })
		t.Logf("%s, %v: %d answered, the slowest in %v, with %d repeats", name, time.Since(began).Round(time.Second),
			s.answered.Swap(0), time.Duration(s.slowest.Swap(0)).Round(time.Second/10), s.repeats.Swap(0))
	}
}
