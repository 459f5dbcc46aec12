package bus

import (
	"context"
	"encoding/base64"

	"github.com/nats-io/nats.go"
	"google.golang.org/protobuf/proto"

	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/base/subjects"
)

// findingsHeader is on an event whose answer is in no entry of the journal. It says which rules have masked
// something, since a worker that adopts the event has another answer in hand.
const findingsHeader = "Sluice-Findings"

// Findings are the audit records of what the output policy has done to an answer.
type Findings []*meshv1.AuditRecord

func (f Findings) stamp(msg *nats.Msg) error {
	data, err := proto.Marshal(&meshv1.Envelope{Version: Version, Audit: f})
	msg.Header = nats.Header{findingsHeader: {base64.StdEncoding.EncodeToString(data)}}
	return err
}

// Findings returns those that the envelope's last event was published with, or nil.
func (e *Events) Findings(ctx context.Context, env *meshv1.Envelope) (*Findings, error) {
	subject := subjects.Event(string(e.names), env.GetTenant(), env.GetTaskId())
	msg, err := e.log.next(ctx, subject, env.GetEventCursor()-1)
	if msg == nil || msg.Header.Get(findingsHeader) == "" {
		return nil, err
	}
	carrier := new(meshv1.Envelope)
	data, err := base64.StdEncoding.DecodeString(msg.Header.Get(findingsHeader))
	if err == nil {
		err = proto.Unmarshal(data, carrier)
	}
	return new(Findings(carrier.GetAudit())), err
}
