package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"mime"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/text/unicode/norm"

	"github.com/sluice/sluice/client"
	"github.com/sluice/sluice/internal/project/document"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

const (
	defaultUser = "local"
	// longSilence is how long a turn may show nothing before the user is told where to look.
	longSilence = 15 * time.Second
)

type sendCommand struct {
	*clientFlags
	data, files                  []string
	contextID, taskID, messageID string
	timeout                      time.Duration
}

func newSendCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "send [TEXT]",
		Short: "Send one message and print the answer",
		Long: "Send one message and print the answer as it is released. TEXT may be - for standard input.\n" +
			"The exit status is 0 only if the task is completed or paused.",
		Example: "  sluice send 'Where is my order?'\n" +
			"  sluice send --task TASK A-1003\n" +
			`  sluice send --data '{"schema": "refund.v1", "order": "A-17"}' --file receipt.pdf`,
	}
	s := &sendCommand{clientFlags: addClientFlags(cmd, defaultUser, "the `USER` who sends")}
	s.addMessageFlags(cmd)
	cmd.Flags().StringVar(&s.contextID, "context", "", "the conversation's `ID`")
	cmd.Flags().StringVar(&s.taskID, "task", "", "the `ID` of a paused task to answer, or for the new task")
	cmd.Flags().StringVar(&s.messageID, "message-id", "", "the message's `ID`; with --task, it makes a repeat harmless")
	cmd.Flags().DurationVar(&s.timeout, "timeout", 0, "stop waiting after this `DURATION`; the task goes on")
	cmd.Args = s.checkMessage
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		parts, err := s.parts(cmd.InOrStdin(), strings.Join(args, ""))
		if err != nil {
			return err
		}
		return s.withClient(func(cmd *cobra.Command, _ []string, api *client.Client) error {
			return s.send(cmd, api, parts)
		})(cmd, args)
	}
	return cmd
}

func (s *sendCommand) addMessageFlags(cmd *cobra.Command) {
	cmd.Flags().StringArrayVar(&s.data, "data", nil, "add a data part: `JSON`, or @FILE")
	cmd.Flags().StringArrayVar(&s.files, "file", nil, "attach a `FILE`")
}

func (s *sendCommand) checkMessage(_ *cobra.Command, args []string) error {
	if len(args) > 1 {
		return errors.New("the text must be one argument; put it in quotes")
	}
	if strings.Join(args, "") == "" && len(s.data)+len(s.files) == 0 {
		return errors.New("there is nothing to send: give a text, --data or --file")
	}
	return nil
}

func (s *sendCommand) parts(stdin io.Reader, text string) (parts []*sluicev1.Part, err error) {
	if text == "-" {
		if text, err = savedText(io.ReadAll(stdin)); err != nil {
			return nil, fmt.Errorf("standard input: %w", err)
		}
	}
	if text != "" {
		parts = append(parts, sluicev1.TextPart(text))
	}
	for _, data := range s.data {
		value, err := jsonFlag("--data", data)
		if err != nil {
			return nil, err
		}
		parts = append(parts, sluicev1.DataPart(value))
	}
	for _, name := range s.files {
		raw, err := os.ReadFile(name)
		if err != nil {
			return nil, fmt.Errorf("--file: %w", err)
		}
		mediaType := mime.TypeByExtension(filepath.Ext(name))
		if mediaType == "" {
			mediaType = http.DetectContentType(raw)
		}
		parts = append(parts, sluicev1.FilePart(norm.NFC.String(filepath.Base(name)), mediaType, raw))
	}
	return parts, nil
}

// savedText returns what was read as the text that its author meant, without a final newline.
func savedText(read []byte, err error) (string, error) {
	if err != nil {
		return "", err
	}
	text, err := document.Text(read)
	return strings.TrimSuffix(text, "\n"), err
}

func (s *sendCommand) send(cmd *cobra.Command, api *client.Client, parts []*sluicev1.Part) error {
	ctx := cmd.Context()
	if s.timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, s.timeout)
		defer cancel()
	}
	turn, err := s.submit(ctx, api, &sluicev1.Submit{
		TaskId: s.taskID, User: s.user, ContextId: s.contextID,
		Message: &sluicev1.Message{MessageId: s.messageID, Parts: parts},
	})
	if err != nil {
		return err
	}
	show := s.updatePrinter(cmd)
	if s.json {
		show = func(client.Update) error { return nil }
	}
	task, err := readTurn(ctx, cmd, turn, s.user, show)
	if err != nil {
		return err
	}
	if s.json {
		if err := printJSONLine(cmd.OutOrStdout(), task); err != nil {
			return err
		}
		return exitStatus(task)
	}
	cmd.PrintErrln(standing(task))
	if task.GetStatus().GetState() == sluicev1.State_STATE_INPUT_REQUIRED {
		cmd.PrintErrln(howToGoOn(cmd, task, s.user))
	}
	explainFailure(cmd, task)
	return exitStatus(task)
}

func (s *sendCommand) submit(ctx context.Context, api *client.Client, submit *sluicev1.Submit) (*client.Turn, error) {
	if s.taskID != "" {
		turn, err := api.Reply(ctx, submit)
		if err == nil {
			return turn, nil
		}
		// A repeat of a message whose turn has shown nothing yet finds its task running.
		repeat := s.messageID != "" && errors.Is(err, client.ErrRunning)
		if !repeat && !errors.Is(err, client.ErrNotFound) {
			return nil, fmt.Errorf("task %s: %w", s.taskID, err)
		}
	}
	return api.Submit(ctx, submit)
}

// readTurn shows a turn's updates, and returns the task as the turn left it.
func readTurn(
	ctx context.Context, cmd *cobra.Command, turn *client.Turn, user string, show func(client.Update) error,
) (task *sluicev1.Task, _ error) {
	defer turn.Close()
	hint := time.AfterFunc(longSilence, func() {
		cmd.PrintErrf("(still waiting for task %s; 'sluice status' shows whether every service is running)\n",
			turn.TaskID())
	})
	defer hint.Stop()
	for u, err := range turn.Updates(ctx) {
		hint.Stop()
		if err != nil && ctx.Err() != nil {
			return nil, stoppedWaiting(cmd, turn.TaskID(), user)
		}
		if err == nil {
			task, err = u.Task, show(u)
		}
		if err != nil {
			return nil, fmt.Errorf("task %s: %w", turn.TaskID(), err)
		}
	}
	return task, nil
}

func stoppedWaiting(cmd *cobra.Command, task, user string) error {
	return fmt.Errorf("stopped waiting; the task goes on: %s", howToWatch(cmd, task, user))
}
