package bus

import (
	"context"
	"fmt"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/micro"
	"google.golang.org/protobuf/proto"

	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

// Ask sends memory a request on one of its subjects. A refusal is a *sluicev1.Failure.
func Ask(ctx context.Context, nc *nats.Conn, subject string, request, reply proto.Message) error {
	data, err := proto.Marshal(request)
	if err != nil {
		return err
	}
	msg, err := nc.RequestWithContext(ctx, subject, data)
	if err != nil {
		return fmt.Errorf("%s: %w", subject, err)
	}
	if code := msg.Header.Get(micro.ErrorCodeHeader); code != "" {
		return &sluicev1.Failure{ErrorCode: code, Message: msg.Header.Get(micro.ErrorHeader)}
	}
	return proto.Unmarshal(msg.Data, reply)
}
