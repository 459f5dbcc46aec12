package turn_test

import (
	"slices"
	"testing"

	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/proto"

	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/turn"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

func text(s string) []*sluicev1.Part { return []*sluicev1.Part{sluicev1.TextPart(s)} }

func answer() *meshv1.Outcome {
	return &meshv1.Outcome{State: sluicev1.State_STATE_COMPLETED, Parts: text("draft")}
}

func question() *meshv1.Outcome { return &meshv1.Outcome{State: sluicev1.State_STATE_INPUT_REQUIRED} }

func onePause() []*meshv1.Pause { return []*meshv1.Pause{{Id: "p"}} }

func envelope(t *testing.T, fields string) *meshv1.Envelope {
	t.Helper()
	env := &meshv1.Envelope{}
	if err := prototext.Unmarshal([]byte(fields), env); err != nil {
		t.Fatal(err)
	}
	return env
}

func TestAnOutcomesWayOut(t *testing.T) {
	both := turn.Checks{Finalizer: true, Review: true}
	for name, c := range map[string]struct {
		at      turn.Stage
		outcome *meshv1.Outcome
		pauses  []*meshv1.Pause
		checks  turn.Checks
		want    turn.Stage
	}{
		"a plain answer":           {turn.Call, answer(), nil, turn.Checks{}, turn.Release},
		"a failure skips all":      {turn.Route, turn.Failed(nil), nil, both, turn.Release},
		"so does a cancel":         {turn.Route, turn.Canceled(), nil, both, turn.Release},
		"the finalizer is first":   {turn.Call, answer(), nil, both, turn.Finalize},
		"and then comes review":    {turn.Finalize, answer(), nil, both, turn.Pause},
		"it is finalized once":     {turn.Finalize, answer(), nil, turn.Checks{Finalizer: true}, turn.Release},
		"a question needs a pause": {turn.Call, question(), nil, both, turn.Pause},
		"and then goes on":         {turn.Pause, question(), onePause(), both, turn.Finalize},
	} {
		env := &meshv1.Envelope{Pauses: c.pauses}
		got := turn.Conclude(env, c.at, c.outcome, c.checks)
		if got != c.want || env.GetOutcome() != c.outcome || !c.at.Row().LeadsTo(got) {
			t.Errorf("%s: %s, with %v", name, got, env)
		}
	}
}

func TestTransitions(t *testing.T) {
	const (
		asked   = `request {message_id: "m" parts {text: "secret"}} `
		working = `calls {id: "c"} progress {rule: "r"} `
		refused = `outcome {state: STATE_FAILED refused: true} request {message_id: "m"} `
	)
	end := func(outcome *meshv1.Outcome) func(*meshv1.Envelope) turn.Stage {
		return func(env *meshv1.Envelope) turn.Stage { return turn.End(env, outcome) }
	}
	closing := func(keep bool) func(*meshv1.Envelope) turn.Stage {
		return func(env *meshv1.Envelope) turn.Stage { return turn.PrepareClose(env, keep) }
	}
	for _, c := range []struct {
		name, before string
		do           func(*meshv1.Envelope) turn.Stage
		next         turn.Stage
		after        string
	}{
		{
			"a cancel drops what was about to be said, and keeps the calls",
			asked + working + `emission {text: "soon"} streaming: true history {}`,
			end(turn.Canceled()), turn.Release,
			asked + working + `outcome {state: STATE_CANCELED}`,
		},
		{
			"a refusal leaves only the message's id",
			asked + working + `state: "{}"`, end(turn.Refused(nil)), turn.Release, refused,
		},
		{
			"a refused reply leaves its pause standing",
			asked + working + `pauses {}`, end(turn.Refused(nil)), turn.Release, refused + working + `pauses {}`,
		},
		{
			"a message that is refused at the inbox awaits no verdict",
			asked + `awaited_verdict: "v"`,
			func(env *meshv1.Envelope) turn.Stage { return turn.Refuse(env, turn.Failed(nil)) }, turn.Open, refused,
		},
		{
			"a decision gives way to the task's own request",
			`request {message_id: "2" parts {text: "yes"}} paused_request {message_id: "1" parts {text: "refund"}}`,
			func(env *meshv1.Envelope) turn.Stage { return turn.TakeDecision(env, turn.Route) }, turn.Route,
			`request {message_id: "2" parts {text: "refund"}} reply {parts {text: "yes"}} decided: true`,
		},
		{
			"an answer to a question stays the request",
			asked + `paused_request {} pauses {}`, turn.TakeAnswer, turn.Route, asked + `pauses {}`,
		},
		{
			"a draft under review is no outcome",
			`outcome {state: STATE_COMPLETED parts {text: "draft"}}`,
			func(env *meshv1.Envelope) turn.Stage { return turn.HoldForReview(env, env.GetOutcome(), onePause()[0]) },
			turn.Release,
			`outcome {state: STATE_INPUT_REQUIRED} pauses {id: "p"} ` +
				`under_review {state: STATE_COMPLETED parts {text: "draft"}}`,
		},
		{
			"a reviewed answer goes to the output policy",
			`under_review {}`, func(env *meshv1.Envelope) turn.Stage { return turn.EndReview(env, answer()) },
			turn.Release,
			`outcome {state: STATE_COMPLETED parts {text: "draft"}}`,
		},
		{
			"an answer that is sent back",
			working + `last_call: true outcome {state: STATE_COMPLETED}`,
			func(env *meshv1.Envelope) turn.Stage { return turn.SendBack(env, text("draft"), "short") }, turn.Route,
			`progress {rule: "r" done {id: "c"} revisions: 1 revision {draft {text: "draft"} feedback: "short"}}`,
		},
		{
			"after a note to the user, the router goes on",
			`emission {text: "soon"} outcome {state: STATE_INPUT_REQUIRED}`,
			func(env *meshv1.Envelope) turn.Stage { return turn.AfterRelease(env, true) }, turn.Route, ``,
		},
		{
			"a question after a stream needs its pause",
			`streaming: true outcome {state: STATE_INPUT_REQUIRED}`,
			func(env *meshv1.Envelope) turn.Stage { return turn.AfterRelease(env, false) }, turn.Pause,
			`outcome {state: STATE_INPUT_REQUIRED}`,
		},
		{
			"a close has no unverified content, and only the calls to dismiss",
			working + `calls {id: "open" child_task_id: "t" input {parts {text: "secret"}}} summary: "s" ` +
				`task {status {state: STATE_FAILED}} outcome {parts {text: "draft"} detail: "why"}`,
			closing(true), turn.Close,
			`calls {id: "open" child_task_id: "t"} task {status {state: STATE_FAILED}} ` +
				`outcome {state: STATE_FAILED detail: "why"}`,
		},
		{
			"memory gets a completed task's calls",
			working + `task {status {state: STATE_COMPLETED}}`, closing(true), turn.Close,
			working + `task {status {state: STATE_COMPLETED}} outcome {state: STATE_COMPLETED}`,
		},
		{
			"a pause keeps its calls",
			working + `task {status {state: STATE_INPUT_REQUIRED}}`, closing(false), turn.Close,
			working + `task {status {state: STATE_INPUT_REQUIRED}} outcome {state: STATE_INPUT_REQUIRED}`,
		},
		{"a new task is routed", ``, turn.AfterOpen, turn.Route, `beginning: true`},
		{"a paused task is resumed", `pauses {}`, turn.AfterOpen, turn.Resume, `pauses {} beginning: true`},
		{"unless its turn has ended", `pauses {} outcome {}`, turn.AfterOpen, turn.Release, `pauses {} outcome {}`},
	} {
		env := envelope(t, c.before)
		next := c.do(env)
		env.Explanation = nil // Package explain has the tests of that.
		if next != c.next || !proto.Equal(env, envelope(t, c.after)) {
			t.Errorf("%s: on to %s with %v", c.name, next, env)
		}
	}
}

func TestAllOfACheckpointOutlivesItsTurn(t *testing.T) {
	paused := envelope(t, `pauses {id: "p"} progress {rule: "r"} calls {id: "c"} last_call: true roles: "gold"
		request {message_id: "m"} under_review {detail: "d"} trace {parent: "t"} first {turn: "1"}
		history {request {text: "earlier"}} history_resent: true language: "ko" may_repeat: true shared_user: true`)
	checkpoint := turn.Checkpoint(paused)
	fields := checkpoint.ProtoReflect().Descriptor().Fields()
	for i := range fields.Len() {
		if field := fields.Get(i); field.Name() != "spilled" && !checkpoint.ProtoReflect().Has(field) {
			t.Errorf("the checkpoint lacks %s", field.Name())
		}
	}
	next := &meshv1.Envelope{Cause: meshv1.Envelope_CAUSE_DECISION}
	turn.LoadCheckpoint(next, checkpoint)
	if again := turn.Checkpoint(next); !proto.Equal(again, checkpoint) {
		t.Errorf("the next turn has %v", again)
	}
	reply := &meshv1.Envelope{Cause: meshv1.Envelope_CAUSE_MESSAGE, Roles: []string{"silver"}}
	turn.LoadCheckpoint(reply, checkpoint)
	if !slices.Equal(reply.GetRoles(), []string{"silver"}) {
		t.Errorf("a reply has the roles %v", reply.GetRoles())
	}
}

func TestWhyATurnIsAtRoute(t *testing.T) {
	for fields, want := range map[string]turn.Reason{
		``:                                           turn.NewRequest,
		`decided: true pauses {} calls {}`:           turn.CallsDecided,
		`pauses {} calls {result {}}`:                turn.QuestionAnswered,
		`progress {revision {} controller {}}`:       turn.AnswerSentBack,
		`progress {controller {held: true}}`:         turn.AnswerHeld,
		`calls {result {}} calls {}`:                 turn.CallsHeld,
		`calls {result {}} progress {controller {}}`: turn.CallsFinished,
		`progress {controller {}}`:                   turn.BuiltInFinished,
	} {
		if got := turn.WhyAtRoute(envelope(t, fields)); got != want {
			t.Errorf("%s: reason %d, want %d", fields, got, want)
		}
	}
}
