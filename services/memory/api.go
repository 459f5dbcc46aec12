package memory

import (
	"context"
	"errors"
	"maps"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/micro"
	"golang.org/x/sync/errgroup"
	"google.golang.org/protobuf/proto"

	"github.com/sluice/sluice/internal/base/fault"
	"github.com/sluice/sluice/internal/base/subjects"
	"github.com/sluice/sluice/internal/store"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

const (
	apiSlots   = 256
	apiTimeout = 10 * time.Second
)

// api answers one request.
type api struct {
	*Service
	store  store.Store
	tenant string
}

// A verb decodes its request with the given function and returns the reply.
type verb func(a *api, ctx context.Context, decode func(proto.Message) error) (proto.Message, error)

var verbs = map[string]verb{
	"get":      typed((*api).get),
	"events":   typed((*api).events),
	"list":     typed((*api).list),
	"cancel":   typed((*api).cancel),
	"upload":   typed((*api).upload),
	"download": typed((*api).download),

	"addressee": typed((*api).addressee),

	"memory-list":   typed((*api).listMemories),
	"memory-delete": typed((*api).deleteMemory),
	"memory-forget": typed((*api).forget),

	"history":             typed((*api).history),
	"conversation-list":   typed((*api).listConversations),
	"conversation-get":    typed((*api).getConversation),
	"conversation-delete": typed((*api).deleteConversation),
}

func typed[Req any, PReq interface {
	*Req
	proto.Message
}, Res proto.Message](handle func(*api, context.Context, PReq) (Res, error)) verb {
	return func(a *api, ctx context.Context, decode func(proto.Message) error) (proto.Message, error) {
		req := PReq(new(Req))
		if decode(req) != nil {
			return nil, fault.Public(sluicev1.CodeInvalidRequest, "api.form",
				"type", req.ProtoReflect().Descriptor().FullName())
		}
		reply, err := handle(a, ctx, req)
		if err != nil {
			return nil, err
		}
		return a.reveal(ctx, req, reply)
	}
}

// ServeAPI answers requests until the context ends, and calls ready once it listens.
//
// Errors use the headers of nats.go's micro package. Its endpoints are not used, because
// they serve one request at a time.
func (s *Service) ServeAPI(ctx context.Context, ready func()) error {
	nc := s.bus.JS.Conn()
	public, err := nc.QueueSubscribeSync(subjects.API(s.bus.Orchestrator, "*", "*"), "memory")
	if err != nil {
		return err
	}
	exports, err := nc.QueueSubscribeSync(subjects.Export(s.bus.Orchestrator, "*", "*"), "memory")
	if err != nil {
		return errors.Join(err, public.Unsubscribe())
	}
	if err := nc.Flush(); err != nil {
		s.bus.Log.Warn("the API's subscription is not confirmed yet", "error", err)
	}
	ready()
	both, ctx := errgroup.WithContext(ctx)
	both.Go(func() error { return s.serve(ctx, public, verbs) })
	both.Go(func() error { return s.serve(ctx, exports, exportVerbs) })
	return both.Wait()
}

func (s *Service) serve(ctx context.Context, sub *nats.Subscription, verbs map[string]verb) error {
	nc := s.bus.JS.Conn()
	var requests sync.WaitGroup
	defer requests.Wait()
	// Draining answers what has arrived, and then closes the subscription.
	defer context.AfterFunc(ctx, func() {
		if !nc.IsConnected() || sub.Drain() != nil {
			_ = sub.Unsubscribe()
		}
	})()
	busy := make(chan struct{}, apiSlots)
	for {
		msg, err := sub.NextMsgWithContext(context.WithoutCancel(ctx))
		if errors.Is(err, nats.ErrSlowConsumer) {
			continue
		}
		if ctx.Err() != nil && err != nil {
			return nil
		}
		if err != nil {
			return err
		}
		busy <- struct{}{}
		requests.Go(func() {
			s.respond(context.WithoutCancel(ctx), msg, verbs)
			<-busy
		})
	}
}

func (s *Service) respond(ctx context.Context, msg *nats.Msg, verbs map[string]verb) {
	ctx, cancel := context.WithTimeout(ctx, apiTimeout)
	defer cancel()
	reply := &nats.Msg{Header: nats.Header{}}
	marshal, unmarshal := proto.Marshal, proto.Unmarshal
	if subjects.IsJSON(msg.Header, msg.Data) {
		marshal, unmarshal = sluicev1.MarshalJSON, sluicev1.UnmarshalJSON
		reply.Header.Set(subjects.ContentType, subjects.JSON)
	}
	res, err := s.dispatch(ctx, msg.Subject, verbs, func(req proto.Message) error { return unmarshal(msg.Data, req) })
	if err == nil {
		reply.Data, err = marshal(res)
	}
	if err == nil {
		if err = msg.RespondMsg(reply); !errors.Is(err, nats.ErrMaxPayload) {
			return
		}
		err = fault.Public(sluicev1.CodeContractViolation, "api.large_reply")
	}
	f, known := errors.AsType[*fault.Error](err)
	if !known {
		s.bus.Log.Warn("an API request failed", "subject", msg.Subject, "error", err)
		f = fault.New(sluicev1.CodeUpstreamUnavailable, err)
	}
	failure := f.Failure()
	reply.Header.Set(micro.ErrorCodeHeader, failure.GetErrorCode())
	reply.Header.Set(micro.ErrorHeader, failure.GetMessage())
	reply.Data, _ = marshal(failure)
	_ = msg.RespondMsg(reply) // The asker times out and asks again.
}

func (s *Service) dispatch(
	ctx context.Context, subject string, verbs map[string]verb, decode func(proto.Message) error,
) (_ proto.Message, err error) {
	defer func() {
		if recover() != nil {
			s.bus.Log.Error("an API request panicked", "subject", subject, "stack", string(debug.Stack()))
			err = fault.New(sluicev1.CodeInternalError, nil)
		}
	}()
	tokens := strings.Split(subject, ".")
	tenant, handle := tokens[3], verbs[tokens[4]]
	if !subjects.ValidID(tenant) {
		return nil, fault.Public(sluicev1.CodeInvalidRequest, "api.tenant")
	}
	if handle == nil {
		return nil, fault.Public(sluicev1.CodeInvalidRequest, "api.verb",
			"verbs", strings.Join(slices.Sorted(maps.Keys(verbs)), ", "))
	}
	st, err := s.store(ctx)
	if err != nil {
		return nil, err
	}
	return handle(&api{Service: s, store: st, tenant: tenant}, ctx, decode)
}
