package bus

import (
	"encoding/base64"

	"github.com/nats-io/nats.go"
	"google.golang.org/protobuf/proto"

	"github.com/sluice/sluice/internal/base/meshv1"
)

// findingsHeader is on an event whose text may be stored nowhere else: an answer that was handed over directly,
// or a draft's newest segment. It says which rules have masked something, for a worker that adopts the event.
const findingsHeader = "Sluice-Findings"

// Findings are the audit records of what the output policy has done to an answer, up to an event.
type Findings struct {
	Records []*meshv1.AuditRecord
	// Whole means that the event which they were read from is all of the answer.
	Whole bool
}

func (f *Findings) stamp(msg *nats.Msg) error {
	data, err := proto.Marshal(&meshv1.Envelope{Version: Version, Audit: f.Records})
	if msg.Header == nil {
		msg.Header = nats.Header{}
	}
	msg.Header.Set(findingsHeader, base64.StdEncoding.EncodeToString(data))
	return err
}

// findings returns those that the event was published with, which it must have been.
func (s Stored) findings() (*Findings, error) {
	carrier := new(meshv1.Envelope)
	data, err := base64.StdEncoding.DecodeString(s.stamp)
	if err == nil {
		err = proto.Unmarshal(data, carrier)
	}
	update := s.GetArtifact()
	return &Findings{Records: carrier.GetAudit(), Whole: update.GetSegmentId() == 1 && update.GetLastChunk()}, err
}
