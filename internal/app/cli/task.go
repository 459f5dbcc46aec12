package cli

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/client"
	"github.com/sluice/sluice/internal/base/meshv1"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

func newTaskCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "task", Short: "Look at tasks, or cancel one"}
	c := addClientFlags(cmd, "", "see only this `USER`'s tasks")
	cmd.AddCommand(newTaskGetCommand(c), newTaskListCommand(c), newTaskWatchCommand(c), newTaskCancelCommand(c),
		newTaskExplainCommand(c), newTaskTraceCommand(c))
	return cmd
}

func newTaskGetCommand(c *clientFlags) *cobra.Command {
	cmd := &cobra.Command{Use: "get TASK", Short: "Print a task's state and answer", Args: cobra.ExactArgs(1)}
	dir := cmd.Flags().String("save", "", "write the answer's files to this `DIR`")
	cmd.RunE = c.withClient(func(cmd *cobra.Command, args []string, api *client.Client) error {
		task, err := api.Get(cmd.Context(), c.user, args[0])
		if err != nil {
			return err
		}
		for i, part := range task.GetArtifact().GetParts() {
			if *dir != "" && part.IsFile() && part.GetUrl() == "" {
				if err := saveFile(cmd, api, task, i, *dir); err != nil {
					return err
				}
			}
		}
		if c.json {
			return printJSONLine(cmd.OutOrStdout(), task)
		}
		fmt.Fprintln(cmd.OutOrStdout(), standing(task))
		printer := newAnswerPrinter(cmd)
		printer.show(client.Update{Task: task})
		printer.endLine()
		return nil
	})
	return cmd
}

// saveFile writes one part of an answer. A child chose its name, so the name cannot lead
// out of the folder or replace a file.
func saveFile(cmd *cobra.Command, api *client.Client, task *sluicev1.Task, index int, dir string) error {
	part := task.GetArtifact().GetParts()[index]
	name := strings.TrimLeft(filepath.Base(printableLine(part.GetFilename())), `./\`)
	path := filepath.Join(dir, cmp.Or(name, fmt.Sprint("part-", index+1)))
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return err
	}
	if err := errors.Join(api.Download(cmd.Context(), file, task.GetUser(), task.GetTaskId(), part),
		file.Close()); err != nil {
		return errors.Join(err, os.Remove(path))
	}
	cmd.PrintErrln("saved", path)
	return nil
}

var listedStates = []string{"working", "input_required", "completed", "failed", "canceled"}

func newTaskListCommand(c *clientFlags) *cobra.Command {
	cmd := &cobra.Command{
		Use: "list", Short: "List tasks, newest first", Example: "  sluice task list --state input_required",
	}
	state := cmd.Flags().String("state", "", "only tasks in this `STATE`: "+strings.Join(listedStates, ", "))
	contextID := cmd.Flags().String("context", "", "only tasks of the conversation with this `ID`")
	limit := cmd.Flags().Uint32("limit", 50, "list at most `N` tasks")
	cmd.Args = cobra.MatchAll(cobra.NoArgs, func(*cobra.Command, []string) error {
		if *state != "" && !slices.Contains(listedStates, *state) {
			return fmt.Errorf("--state must be one of %s", strings.Join(listedStates, ", "))
		}
		if *limit == 0 {
			return errors.New("--limit must be at least 1")
		}
		return nil
	})
	cmd.RunE = c.withClient(func(cmd *cobra.Command, _ []string, api *client.Client) error {
		query := &sluicev1.ListRequest{
			User: c.user, ContextId: *contextID,
			State: sluicev1.State(sluicev1.State_value["STATE_"+strings.ToUpper(*state)]),
		}
		var tasks []*sluicev1.Task
		for more := true; more && uint32(len(tasks)) < *limit; more = query.GetPageToken() != "" {
			query.PageSize = *limit - uint32(len(tasks))
			page, err := api.List(cmd.Context(), query)
			if err != nil {
				return err
			}
			tasks, query.PageToken = append(tasks, page.GetTasks()...), page.GetNextPageToken()
		}
		if query.GetPageToken() != "" {
			defer cmd.PrintErrln("(there are more; raise --limit)")
		}
		if c.json {
			return printJSONLine(cmd.OutOrStdout(), &sluicev1.ListResponse{Tasks: tasks})
		}
		rows := [][]string{{"TASK", "STATE", "CREATED", "USER", "CONTEXT", "ERROR"}}
		for _, t := range tasks {
			rows = append(rows, []string{
				t.GetTaskId(), meshv1.Word(t.GetStatus().GetState()),
				localTime(t.GetCreatedAt().AsTime()),
				t.GetUser(), t.GetContextId(), t.GetStatus().GetFailure().GetErrorCode(),
			})
		}
		return printTable(cmd.OutOrStdout(), rows)
	})
	return cmd
}

func newTaskWatchCommand(c *clientFlags) *cobra.Command {
	return &cobra.Command{
		Use:   "watch TASK",
		Short: "Print a task's events from its start, through pauses, until it ends",
		Args:  cobra.ExactArgs(1),
		RunE: c.withClient(func(cmd *cobra.Command, args []string, api *client.Client) error {
			show, task := c.updatePrinter(cmd), &sluicev1.Task{TaskId: args[0]}
			for u, err := range api.Follow(cmd.Context(), c.user, task) {
				if err == nil {
					task, err = u.Task, show(u)
				}
				if err != nil {
					return err
				}
				if !c.json && task.GetStatus().GetState().EndsTurn() {
					cmd.PrintErrln(standing(task))
				}
			}
			return exitStatus(task)
		}),
	}
}

func newTaskCancelCommand(c *clientFlags) *cobra.Command {
	return &cobra.Command{
		Use:   "cancel TASK",
		Short: "Cancel a task",
		Args:  cobra.ExactArgs(1),
		RunE: c.withClient(func(cmd *cobra.Command, args []string, api *client.Client) error {
			task, err := api.Cancel(cmd.Context(), c.user, args[0])
			if err != nil {
				return err
			}
			if c.json {
				err = printJSONLine(cmd.OutOrStdout(), task)
			} else {
				_, err = fmt.Fprintln(cmd.OutOrStdout(), standing(task))
			}
			switch state := task.GetStatus().GetState(); {
			case err != nil, state == sluicev1.State_STATE_CANCELED:
				return err
			case state.Terminal():
				return errors.New("the task ended before the cancel reached it")
			}
			cmd.PrintErrln("(the cancel is stored, and the task has yet to stop)")
			return nil
		}),
	}
}
