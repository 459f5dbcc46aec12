package cli

import (
	"bufio"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/client"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

const (
	cancelWord = "/cancel"
	// linesAhead is more than a person types while a turn runs.
	linesAhead = 1024
)

type chatCommand struct {
	*clientFlags
	contextID string
	// paused is the task that the next line answers, if any.
	paused *sluicev1.Task
	// typed says that a person is at the input, and not a script.
	typed bool
	// lines is closed at the end of the input, after readErr is set.
	lines   chan []byte
	readErr error
}

func newChatCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "chat",
		Short: "Hold a conversation, one message a line",
		Long: "Hold a conversation, one message a line. A line after a question answers it, and /cancel\n" +
			"drops the question instead. An approval takes yes, no, /approve, /edit JSON, /reject REASON\n" +
			"or /respond TEXT. A task that waits for staff is followed until it goes on. The end of\n" +
			"input (Ctrl-D) ends the chat.",
		Args: cobra.NoArgs,
	}
	c := &chatCommand{clientFlags: addClientFlags(cmd, defaultUser, "the `USER` who talks")}
	cmd.Flags().StringVar(&c.contextID, "context", "", "the `ID` of a conversation to go on with")
	cmd.RunE = c.withClient(c.run)
	return cmd
}

func (c *chatCommand) run(cmd *cobra.Command, _ []string, api *client.Client) error {
	c.contextID = cmp.Or(c.contextID, "chat-"+strings.ToLower(rand.Text()[:10]))
	info, err := os.Stdin.Stat()
	c.typed = err == nil && info.Mode()&os.ModeCharDevice != 0
	if c.typed {
		cmd.PrintErrf("Conversation %s. Ctrl-D ends it.\n", printableLine(c.contextID))
	}
	c.lines = make(chan []byte, linesAhead)
	go c.read(bufio.NewReader(cmd.InOrStdin()))
	for {
		if c.typed {
			cmd.PrintErr("> ")
		}
		select {
		case <-cmd.Context().Done():
			return nil
		case line, more := <-c.lines:
			if !more {
				return c.readErr
			}
			// A person can try again, but the next line of a script would be out of step.
			if err := c.say(cmd, api, line); err != nil && !c.typed {
				return err
			} else if err != nil {
				cmd.PrintErrln(printableText(err.Error()))
			}
		}
	}
}

// read runs apart, since a read from a terminal does not give up when the context ends.
func (c *chatCommand) read(in *bufio.Reader) {
	defer close(c.lines)
	for {
		line, err := in.ReadBytes('\n')
		if len(line) > 0 {
			c.lines <- line
		}
		if err != nil {
			if !errors.Is(err, io.EOF) {
				c.readErr = err
			}
			return
		}
	}
}

func (c *chatCommand) say(cmd *cobra.Command, api *client.Client, line []byte) error {
	text, err := savedText(line, nil)
	if err != nil || strings.TrimSpace(text) == "" {
		return err
	}
	part, err := chatPart(c.paused, text)
	if err != nil {
		return err
	}
	ctx, paused, start := cmd.Context(), c.paused, api.Submit
	c.paused = nil
	if paused != nil {
		start = api.Reply
	}
	if text == cancelWord {
		if paused != nil {
			_, err = api.Cancel(ctx, c.user, paused.GetTaskId())
		}
		return err
	}
	turn, err := start(ctx, &sluicev1.Submit{
		TaskId: paused.GetTaskId(), User: c.user, ContextId: c.contextID,
		Message: &sluicev1.Message{Parts: []*sluicev1.Part{part}},
	})
	if errors.Is(err, client.ErrUnavailable) {
		c.paused = paused
	}
	if err != nil {
		return err
	}
	task, err := readTurn(ctx, cmd, turn, c.user, c.updatePrinter(cmd))
	if err == nil && client.WaitsForStaff(task.GetStatus()) {
		task, err = c.awaitStaff(cmd, api, task)
	}
	if err == nil {
		c.settle(cmd, task)
	}
	return err
}

// settle says how a task was left, and what the next line will do.
func (c *chatCommand) settle(cmd *cobra.Command, task *sluicev1.Task) {
	status := task.GetStatus()
	if status.GetState() == sluicev1.State_STATE_INPUT_REQUIRED {
		c.paused = task
	}
	if !c.json && (exitStatus(task) != nil || status.GetFailure() != nil) {
		cmd.PrintErrln(standing(task))
		explainFailure(cmd, task)
	}
	prompt := approvalPrompt(task)
	// A yes that was typed before the call was shown is no answer to it.
	for prompt != "" && c.typed && len(c.lines) > 0 {
		cmd.PrintErrf("(dropped, because it was typed before the question: %s)\n",
			printableLine(strings.TrimSpace(string(<-c.lines))))
	}
	if prompt != "" && !c.json {
		cmd.PrintErrln(prompt)
	}
}

// awaitStaff follows a task until it ends or needs its owner. Meanwhile a person can cancel
// it or leave; a script's next line waits.
func (c *chatCommand) awaitStaff(cmd *cobra.Command, api *client.Client, task *sluicev1.Task) (*sluicev1.Task, error) {
	ctx, stop := context.WithCancel(cmd.Context())
	defer stop()
	id, show, followed := task.GetTaskId(), c.updatePrinter(cmd), make(chan error, 1)
	var lines <-chan []byte
	if c.typed {
		lines = c.lines
		cmd.PrintErrf("(waiting for staff; %s drops the request)\n", cancelWord)
	}
	go func() {
		for u, err := range api.Follow(ctx, c.user, task) {
			if err == nil {
				task, err = u.Task, show(u)
			}
			if status := task.GetStatus(); err != nil || status.GetState().EndsTurn() && !client.WaitsForStaff(status) {
				followed <- err
				return
			}
		}
		followed <- nil
	}()
	for {
		select {
		case err := <-followed:
			if err != nil && ctx.Err() != nil {
				err = stoppedWaiting(cmd, id, c.user)
			}
			return task, err
		case line, more := <-lines:
			if !more {
				lines = nil
				stop()
			} else if strings.TrimSpace(string(line)) != cancelWord {
				cmd.PrintErrf("(not sent: still waiting for staff; %s drops the request)\n", cancelWord)
			} else if _, err := api.Cancel(ctx, c.user, id); err != nil {
				cmd.PrintErrln(printableText(err.Error()))
			}
		}
	}
}
