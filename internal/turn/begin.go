package turn

import (
	"google.golang.org/protobuf/proto"

	"strconv"

	"github.com/sluice/sluice/internal/base/fault"
	"github.com/sluice/sluice/internal/base/meshv1"
	"github.com/sluice/sluice/internal/base/say"
	"github.com/sluice/sluice/internal/base/subjects"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

// NoTask stands for the tenant and the task of an envelope that only carries an audit record or charges.
const NoTask = "~"

// IDOf returns the id of the turn that a user's message starts.
func IDOf(user, messageID string) string { return subjects.Turn(user, messageID) }

// TakeRequest gives a new turn its message, as far as the input policy has let it through.
func TakeRequest(env *meshv1.Envelope, message *sluicev1.Message) { env.Request = message }

// ChooseLanguage gives a new turn the language that its submit asks for. Only the tag of one of the
// project's languages is kept, so nothing that the sender wrote outlives a refusal.
func ChooseLanguage(env *meshv1.Envelope, languages *say.Catalog, submit *sluicev1.Submit) {
	named := say.Wish(submit.GetMessage().GetMetadata())
	env.Language = languages.In(named, submit.GetAcceptLanguage()).Tag
	env.LanguageNamed = languages.Match(named) != nil
}

// TakeCautions keeps what a submit warns of: that it may be a repeat, and that its user stands for several people.
func TakeCautions(env *meshv1.Envelope, submit *sluicev1.Submit) {
	env.MayRepeat, env.SharedUser = submit.GetMayRepeat(), submit.GetSharedUser()
}

// echoBytes is the largest message that an event repeats.
const echoBytes = 16 << 10

// Echo returns the message for the event that completes the turn, or nil. It is all that the user has said to the task.
func Echo(env *meshv1.Envelope) []*sluicev1.Part {
	if !env.GetEchoRequest() || env.GetFirst().GetTurn() != env.GetTurn() || proto.Size(env.GetRequest()) > echoBytes {
		return nil
	}
	return env.GetRequest().GetParts()
}

// OfRecord returns the envelope that takes audit records to the store from outside any turn. The first names it.
func OfRecord(record *meshv1.AuditRecord, more ...*meshv1.AuditRecord) *meshv1.Envelope {
	return &meshv1.Envelope{
		Tenant: NoTask, TaskId: NoTask, Turn: subjects.ID(record.GetTenant(), record.GetId()),
		Cause: meshv1.Envelope_CAUSE_RECORD, Audit: append([]*meshv1.AuditRecord{record}, more...),
	}
}

// OfCharges returns the envelope that takes sealed charges of one user to the store, apart from their turn.
func OfCharges(charges []*meshv1.Charge) *meshv1.Envelope {
	return &meshv1.Envelope{
		Tenant: NoTask, TaskId: NoTask, Turn: subjects.ID(charges[0].GetTenant(), charges[0].GetId()),
		Cause: meshv1.Envelope_CAUSE_RECORD, Charges: charges,
	}
}

// OfPause returns the turn that follows a pause which staff have decided, or which has expired.
func OfPause(record *meshv1.PauseRecord, digest string) *meshv1.Envelope {
	id := record.GetPause().GetId()
	env := &meshv1.Envelope{
		Tenant: record.GetTenant(), TaskId: record.GetTaskId(), Turn: "pause-" + id, ConfigDigest: digest,
		User: record.GetUser(), ContextId: record.GetContextId(),
		Cause: meshv1.Envelope_CAUSE_DECISION, Decision: record.GetDecision(),
	}
	if record.GetState() == meshv1.PauseRecord_STATE_EXPIRED {
		env.Cause = meshv1.Envelope_CAUSE_EXPIRY
		env.Decision = &meshv1.Decision{PauseId: id}
		env.Outcome = Failed(fault.New(sluicev1.CodePauseExpired, nil).Failure())
	}
	return env
}

// OfCancel returns the turn that only cancels a paused task. Its id names the pause by its event,
// so a repeat is the same turn, and a later pause can be canceled too.
func OfCancel(tenant string, task *sluicev1.Task, digest string) *meshv1.Envelope {
	env := ofTask(tenant, task, "cancel-"+strconv.Itoa(int(task.GetSequence())), digest)
	env.Cause = meshv1.Envelope_CAUSE_CANCEL
	env.Outcome = Canceled()
	return env
}

// OfRestore returns the turn that makes unknown outcomes of the calls on which a restored task waits.
func OfRestore(tenant string, task *sluicev1.Task, restoreID, pauseID, digest string) *meshv1.Envelope {
	env := ofTask(tenant, task, "restore-"+restoreID+"-"+strconv.Itoa(int(task.GetSequence())), digest)
	env.Cause = meshv1.Envelope_CAUSE_RESTORE
	env.Decision = &meshv1.Decision{PauseId: pauseID}
	return env
}

// OfStranded returns the envelope that fails an open turn which nothing runs any more.
func OfStranded(record *meshv1.TaskRecord, digest string) *meshv1.Envelope {
	env := ofTask(record.GetTenant(), record.GetTask(), record.GetTurn(), digest)
	env.Task = record.GetTask()
	env.EventCursor = record.GetEventCursor()
	stranded := fault.Detailed(sluicev1.CodeUpstreamTimeout,
		"The turn was left open, and nothing was running it any more.")
	env.Outcome = Failed(stranded.Failure())
	env.Outcome.Detail = stranded.Detail
	return env
}

func ofTask(tenant string, task *sluicev1.Task, id, digest string) *meshv1.Envelope {
	return &meshv1.Envelope{
		Tenant: tenant, TaskId: task.GetTaskId(), Turn: id, ConfigDigest: digest,
		User: task.GetUser(), ContextId: task.GetContextId(),
	}
}

// AfterOpen returns the stage with which an open turn begins.
func AfterOpen(env *meshv1.Envelope) Stage {
	if env.GetOutcome() != nil {
		return Release
	}
	// A restore's turn only marks what may have run, which nothing may keep it from.
	env.Beginning = env.GetCause() != meshv1.Envelope_CAUSE_RESTORE
	if len(env.GetPauses()) > 0 {
		return Resume
	}
	return Route
}

// Begin says that the work on an open turn has started.
func Begin(env *meshv1.Envelope) { env.Beginning = false }
