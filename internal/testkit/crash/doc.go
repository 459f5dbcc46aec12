// Package crash holds stories of crashes and redeliveries, each as one text file in testdata.
//
// A story runs one task on a whole mesh. Its project has one rule, which calls the agent "desk", and a
// policy that masks e-mail addresses and blocks the word "forbidden". The agent answers with a count of
// its calls, and asks a question when it is sent "ask me". To "vary", only its first answer has an address.
// Each line is a comment or a command:
//
//	agent KEY = VALUE    sets a key of [agents.desk]; the first send ends the setting up
//	output KEY = VALUE   sets a key of [guardrails.output]
//	direct               allows direct hand-overs; the journal then shows their stages in brackets
//	crash STAGE POINT    kills the next worker that gets there; runner.Point lists the points
//	stall STAGE POINT    holds the next worker that gets there, with no heartbeat
//	wake                 lets the stalled worker go on
//	send TEXT            starts the task, or answers its pause
//	resend               publishes the last message once more
//	staff ACTION [TEXT]  decides the task's pause
//
// The last four are followed by a line of four dashes, and by what has happened since the command before:
// the stages that the journal has gained, what the user has been told, the agent's calls and the audit
// records. To write that part of a new story, run
//
//	go test ./internal/testkit/crash -update
//
// and read the result as you would code.
package crash
