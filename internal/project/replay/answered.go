package replay

import (
	"context"

	"google.golang.org/protobuf/proto"

	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

// AnswerFunc is what a workflow does with its task's answer, once that has been released.
type AnswerFunc func(ctx context.Context, answer *sluicev1.Message) error

// AfterAnswer has Conclude call fn. Every run registers it anew.
func (s *Session) AfterAnswer(fn AnswerFunc) {
	s.do(func() {
		if s.inStep || s.concluding {
			s.misuse("calls AfterAnswer inside a Step or inside AfterAnswer", "Move it out")
			return
		}
		s.record.AfterAnswer = true
		s.afterAnswer = append(s.afterAnswer, fn)
	})
}

// Conclude replays a workflow whose task has completed, and gives the answer to the functions that it
// registers with AfterAnswer. They can change only the state and the work memory, so the host needs no way
// to call, generate, route or note. If one fails, the envelope is left as it was.
func Conclude(ctx context.Context, host Host, fn Func, answer *sluicev1.Message) error {
	env := host.Env
	host.Env, host.answered = proto.CloneOf(env), true
	_, err := Run(ctx, host, func(ctx context.Context, request *sluicev1.Message) (*sluicev1.Message, error) {
		// What it returns has been dealt with. An error that let the task complete is a rejected call.
		_, _ = fn(ctx, request)
		for _, after := range From(ctx).beginConclusion() {
			if err := after(ctx, proto.CloneOf(answer)); err != nil {
				return nil, err
			}
		}
		return nil, nil
	})
	if err == nil {
		env.State, env.Progress.WorkItems = host.Env.GetState(), host.Env.GetProgress().GetWorkItems()
	}
	return err
}

func (s *Session) beginConclusion() (registered []AnswerFunc) {
	s.do(func() {
		if s.next < len(s.record.GetOperations()) {
			s.misuse("diverged from its earlier run", mend)
		}
		s.concluding, s.last, registered = true, nil, s.afterAnswer
	})
	return registered
}
