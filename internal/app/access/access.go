// Package access says what each service's NATS user is allowed.
package access

import (
	"slices"

	"github.com/sluice/sluice/internal/base/subjects"
	"github.com/sluice/sluice/internal/bus"
	"github.com/sluice/sluice/internal/turn"
)

// Permissions are what a service's NATS user is allowed. Besides, the user has to be allowed to
// answer the requests that it receives.
type Permissions struct {
	Publish, Subscribe []string
}

// InboxPrefix begins the subjects on which a NATS user, and no other, gets its replies.
func InboxPrefix(user string) string { return "_INBOX." + user }

// All is the user of a process that runs every service.
const All = "all"

// Of returns the least that a service needs: its edges, and what it uses beside them.
// For All, it returns what any service needs.
func Of(orch, service string) Permissions {
	g := &grant{Names: bus.Names(orch)}
	g.process(service)
	for _, stage := range turn.Stages {
		if row := stage.Row(); service == row.Service || service == All {
			g.stage(stage, row.Next)
		}
	}
	for name, more := range needs {
		if service == name || service == All {
			more(g)
		}
	}
	return Permissions{
		Publish:   slices.Compact(slices.Sorted(slices.Values(g.Publish))),
		Subscribe: slices.Compact(slices.Sorted(slices.Values(g.Subscribe))),
	}
}

// needs is what each service does that the edges do not show.
var needs = map[string]func(*grant){
	"guard-in": func(g *grant) {
		g.api("STREAM.MSG.DELETE", g.Of("inbox"), g.Of("blobs")) // A refused request is overwritten.
		g.publish(g.Ballast("*"))
		g.put("flags", "verdict.>")
		g.keep(bus.VerdictsBucket)
		g.seal()
		// A reply's values belong to its task's conversation.
		g.publish(subjects.API(string(g.Names), "*", "get"))
		g.read(g.Of("inbox")) // It keeps a conversation in order with what other replicas were given.
		g.read(g.bucket("registry"))
	},
	"memory": func(g *grant) {
		g.appendTo(turn.Open)    // It wakes a parked turn, and starts one that cancels.
		g.appendTo(turn.Release) // The sweep fails a turn that nothing runs any more.
		g.appendTo(bus.Note)     // It notes that the hooks after a turn have run.
		g.put("flags", "cancel.>")
		g.put("flags", "forgot.>")
		g.keep("state")
		g.publish(g.Restores("*")) // It notices a store that is out of step.
		g.read(g.Of("events"), g.Of("inbox"))
		g.api("STREAM.PURGE", g.Of("journal"), g.Of("events"), g.Of("drafts"), g.Of("blobs"), g.bucket(bus.PushBucket))
		g.api("STREAM.INFO", g.bucket(bus.VerdictsBucket))
		g.api("STREAM.PURGE", g.bucket(bus.VerdictsBucket), g.bucket(bus.VaultBucket))
		g.keep(bus.VaultBucket) // It makes the salt.
		// Erasure withdraws a user's submits, and the trim deletes logs that lie behind a slow call.
		g.api("STREAM.MSG.DELETE", g.Of("inbox"), g.Of("journal"))
		g.api("STREAM.MSG.DELETE", g.Written()...) // StorageError asks in this way.
		for _, stage := range turn.Stages {
			g.api("CONSUMER.INFO", g.StreamOf(stage)+"."+string(stage))
		}
		g.subscribe(subjects.API(string(g.Names), "*", "*"), subjects.Live(string(g.Names), "*", "*"))
		g.subscribe(subjects.Export(string(g.Names), "*", "*"))
	},
	"router":    (*grant).produce,
	"finalizer": (*grant).produce,
	"caller": func(g *grant) {
		g.produce()
		g.subscribe(g.Topic(bus.DescribeTopic), g.Topic(bus.AccessTopic("*")))
		g.publish(g.Topic(bus.AddressTopic))
		g.seal()
	},
	"hitl": func(g *grant) {
		g.seal()
		g.appendTo(turn.Open) // A decision or an expiry starts a turn.
		g.keep("state")
		g.keep(bus.SessionsBucket)
		g.publish(subjects.Export(string(g.Names), "*", "conversation"))
		g.read(g.Of("events"))
	},
	"guard-out": func(g *grant) {
		g.publish(subjects.Event(string(g.Names), "*", "*"))
		g.read(g.Of("events"), g.Of("drafts"))
		g.subscribe(g.Subject("tail.*.*.*"))
		g.api("STREAM.INFO", g.bucket(bus.VaultBucket))
		g.read(g.bucket(bus.VaultBucket))
	},
	"gateway": func(g *grant) {
		orch := string(g.Names)
		g.publish(subjects.Submit(orch, "*"), subjects.API(orch, "*", "*"), subjects.Export(orch, "*", bus.SaltVerb))
		g.subscribe(subjects.Live(orch, "*", "*"))
		g.keep(bus.PushBucket)
		g.watch(bus.PushBucket)
		g.publish(g.Topic(bus.DescribeTopic), g.Topic(bus.AccessTopic("*")))
		g.subscribe(g.Topic(bus.AddressTopic))
	},
}

type grant struct {
	Permissions
	bus.Names
}

// process grants what every process does: attach, read the configuration, follow the flags,
// probe NATS and answer a roll call. A stream's info holds none of its messages.
func (g *grant) process(service string) {
	g.api("STREAM.INFO", g.bucket("flags"), g.bucket("config"), g.bucket("registry"), g.bucket(bus.PushBucket))
	for _, stream := range g.Streams(bus.Layout{}, bus.Lifetimes{}) {
		g.api("STREAM.INFO", stream.Name)
	}
	g.read(g.Of("bundles"), g.bucket("config"))
	g.watch("flags")
	g.publish(g.Subject("probe"))
	g.subscribe(subjects.Ready(string(g.Names)))
	g.subscribe(InboxPrefix(service)+".>", "$SRV.*", "$SRV.*.sluice", "$SRV.*.sluice.*")
}

// stage grants what the runner does.
func (g *grant) stage(stage turn.Stage, next []turn.Stage) {
	consumer := g.StreamOf(stage) + "." + string(stage)
	g.api("CONSUMER.INFO", consumer)
	g.api("CONSUMER.MSG.NEXT", consumer)
	g.answer("ACK", consumer)
	for _, to := range next {
		if to != turn.Done {
			g.appendTo(to)
		}
	}
	g.publish(g.Subject("journal", turn.NoTask, turn.NoTask, "*", string(turn.Open)))
	// Any envelope may be too large for the journal.
	g.publish(g.Subject("blob.*.*.*"))
	g.read(g.Of("journal"), g.Of("blobs"), g.bucket("flags"))
}

// produce is for a service that reaches children, notes its progress and streams an answer.
func (g *grant) produce() {
	g.appendTo(bus.Note)
	g.publish(g.Subject("draft.*.*.*"), g.Subject("tail.*.*.*"))
	g.read(g.Of("drafts"), g.bucket("registry"))
}

func (g *grant) appendTo(stage turn.Stage) { g.publish(g.Filter(stage)) }

func (g *grant) bucket(what string) string { return "KV_" + g.Of(what) }

func (g *grant) put(what, keys string) { g.publish("$KV." + g.Of(what) + "." + keys) }

// keep grants reading and writing all of a bucket.
func (g *grant) keep(what string) {
	g.api("STREAM.INFO", g.bucket(what))
	g.read(g.bucket(what))
	g.put(what, ">")
}

// seal is for a service that adds values to the vault.
func (g *grant) seal() {
	g.keep(bus.VaultBucket)
	g.publish(subjects.Export(string(g.Names), "*", bus.PlaceholdersVerb))
}

func (g *grant) watch(what string) {
	consumer := g.bucket(what) + ".*"
	g.api("CONSUMER.CREATE", consumer+".>")
	g.api("CONSUMER.INFO", consumer)
	g.api("CONSUMER.DELETE", consumer)
	g.answer("FC", consumer)
}

// answer grants acknowledgements or flow control. A server may be set to put its domain
// and account before the consumer.
func (g *grant) answer(kind, consumer string) {
	g.publish("$JS."+kind+"."+consumer+".>", "$JS."+kind+".*.*."+consumer+".>")
}

func (g *grant) read(streams ...string) { g.api("STREAM.MSG.GET", streams...) }

func (g *grant) api(verb string, objects ...string) {
	for _, object := range objects {
		g.publish("$JS.API." + verb + "." + object)
	}
}

func (g *grant) publish(subjects ...string) { g.Publish = append(g.Publish, subjects...) }

func (g *grant) subscribe(subjects ...string) { g.Subscribe = append(g.Subscribe, subjects...) }
