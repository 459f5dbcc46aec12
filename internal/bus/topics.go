package bus

import (
	"context"
	"errors"

	"github.com/nats-io/nats.go"
	"google.golang.org/protobuf/proto"
)

// The topics on which the gateway and the callers ask each other about tools. Nothing on them is stored.
const (
	DescribeTopic = "describe"
	AddressTopic  = "address"
)

// AccessTopic reaches the one caller that has given out a token.
func AccessTopic(holder string) string { return "access." + holder }

// ErrNobody means that no process answers on a topic.
var ErrNobody = nats.ErrNoResponders

// Topic returns a topic's subject.
func (n Names) Topic(topic string) string { return n.Subject("tools", topic) }

// Ask sends a request to one of the processes that answer on a topic. The context must have a deadline.
func (b *Bus) Ask(ctx context.Context, topic string, request, reply proto.Message) error {
	data, err := proto.Marshal(request)
	if err != nil {
		return err
	}
	msg, err := b.JS.Conn().RequestWithContext(ctx, b.names.Topic(topic), data)
	if err != nil {
		return err
	}
	return proto.Unmarshal(msg.Data, reply)
}

// Answer has answer reply to the requests on a topic, side by side, until stop is called.
func Answer[Request any, P interface {
	*Request
	proto.Message
}](b *Bus, topic string, answer func(P) proto.Message) (stop func(), _ error) {
	respond := func(msg *nats.Msg) error {
		request := P(new(Request))
		if err := proto.Unmarshal(msg.Data, request); err != nil {
			return err
		}
		data, err := proto.Marshal(answer(request))
		if err != nil {
			return err
		}
		return msg.Respond(data)
	}
	sub, err := b.JS.Conn().QueueSubscribe(b.names.Topic(topic), "tools", func(msg *nats.Msg) {
		go func() {
			if err := respond(msg); err != nil && !errors.Is(err, nats.ErrConnectionClosed) {
				b.Log.Warn("a request was not answered", "subject", msg.Subject, "error", err)
			}
		}()
	})
	if err != nil {
		return nil, err
	}
	return func() { _ = sub.Unsubscribe() }, nil // It fails only if the connection is gone.
}
