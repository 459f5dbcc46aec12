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

type chatCommand struct {
	*clientFlags
	contextID string
	// paused is the task that the next line answers, if any.
	paused string
}

func newChatCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "chat",
		Short: "Hold a conversation, one message a line",
		Long: "Hold a conversation, one message a line. A line after a question answers it, and /cancel\n" +
			"drops the question instead. The end of input (Ctrl-D) ends the chat.",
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
	typed := err == nil && info.Mode()&os.ModeCharDevice != 0
	if typed {
		cmd.PrintErrf("Conversation %s. Ctrl-D ends it.\n", harmlessLine(c.contextID))
	}
	for in := bufio.NewReader(cmd.InOrStdin()); ; {
		if typed {
			cmd.PrintErr("> ")
		}
		line, err := readLine(cmd.Context(), in)
		if errors.Is(err, io.EOF) || cmd.Context().Err() != nil {
			return nil
		}
		if err != nil {
			return err
		}
		// A person can try again, but the next line of a script would be out of step.
		if err := c.say(cmd, api, line); err != nil && !typed {
			return err
		} else if err != nil {
			cmd.PrintErrln(harmless(err.Error()))
		}
	}
}

// readLine gives up when the context ends, which a read from a terminal does not.
func readLine(ctx context.Context, in *bufio.Reader) ([]byte, error) {
	var line []byte
	done := make(chan error, 1)
	go func() {
		var err error
		line, err = in.ReadBytes('\n')
		done <- err
	}()
	select {
	case err := <-done:
		if len(line) > 0 {
			err = nil
		}
		return line, err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (c *chatCommand) say(cmd *cobra.Command, api *client.Client, line []byte) error {
	text, err := savedText(line, nil)
	if err != nil || strings.TrimSpace(text) == "" {
		return err
	}
	ctx, paused, start := cmd.Context(), c.paused, api.Submit
	if c.paused = ""; paused != "" {
		start = api.Reply
	}
	if text == "/cancel" {
		if paused != "" {
			_, err = api.Cancel(ctx, c.user, paused)
		}
		return err
	}
	turn, err := start(ctx, &sluicev1.Submit{
		TaskId: paused, User: c.user, ContextId: c.contextID,
		Message: &sluicev1.Message{Parts: []*sluicev1.Part{sluicev1.TextPart(text)}},
	})
	if errors.Is(err, client.ErrUnavailable) {
		c.paused = paused
	}
	if err != nil {
		return err
	}
	task, err := readTurn(ctx, cmd, turn, c.updatePrinter(cmd))
	if err != nil {
		return err
	}
	status := task.GetStatus()
	if status.GetState() == sluicev1.State_STATE_INPUT_REQUIRED {
		c.paused = task.GetTaskId()
	}
	if !c.json && (exitStatus(task) != nil || status.GetFailure() != nil) {
		cmd.PrintErrln(standing(task))
	}
	return nil
}
