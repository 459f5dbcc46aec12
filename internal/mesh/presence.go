package mesh

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/micro"
)

const (
	presenceName = "sluice"
	// rollCall is how long Replicas listens: nothing says how many will answer.
	rollCall = 500 * time.Millisecond
)

// announce makes a replica answer the discovery requests of NATS services.
func (p *Process) announce(orch, service string) loop {
	return func(ctx context.Context, ready func()) error {
		s, err := micro.AddService(p.nc, micro.Config{
			Name: presenceName, Version: "1.0.0", Metadata: map[string]string{"orchestrator": orch, "service": service},
		})
		if err != nil {
			return err
		}
		ready()
		<-ctx.Done()
		_ = s.Stop() // It fails only on a closed connection, which has the same effect.
		return nil
	}
}

// Replicas counts the running replicas of each of an orchestrator's services.
func Replicas(ctx context.Context, nc *nats.Conn, orch string) (map[string]int, error) {
	subject, err := micro.ControlSubject(micro.PingVerb, presenceName, "")
	if err != nil {
		return nil, err
	}
	answers, err := nc.SubscribeSync(nc.NewInbox())
	if err != nil {
		return nil, err
	}
	defer func() { _ = answers.Unsubscribe() }()
	if err := nc.PublishRequest(subject, answers.Subject, nil); err != nil {
		return nil, err
	}
	listening, cancel := context.WithTimeout(ctx, rollCall)
	defer cancel()
	counts := map[string]int{}
	for {
		msg, err := answers.NextMsgWithContext(listening)
		if errors.Is(err, context.DeadlineExceeded) || errors.Is(err, nats.ErrNoResponders) {
			return counts, ctx.Err()
		}
		if err != nil {
			return nil, err
		}
		var ping micro.Ping
		if json.Unmarshal(msg.Data, &ping) == nil && ping.Metadata["orchestrator"] == orch {
			counts[ping.Metadata["service"]]++
		}
	}
}
