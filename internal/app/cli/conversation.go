package cli

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/sluice/sluice/client"
	"github.com/sluice/sluice/internal/base/meshv1"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

func newConversationCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "conversation", Short: "Read a user's conversations, or delete one"}
	c := addClientFlags(cmd, "", "the `USER` (required)")
	cmd.AddCommand(newConversationListCommand(c), newConversationShowCommand(c), newConversationDeleteCommand(c))
	return requireUser(cmd, c)
}

func newConversationListCommand(c *clientFlags) *cobra.Command {
	cmd := &cobra.Command{
		Use: "list", Short: "List a user's conversations, last changed first",
		Example: "  sluice conversation list --user kim",
	}
	limit := cmd.Flags().Uint32("limit", 50, "list at most `N` conversations")
	cmd.Args = cobra.MatchAll(cobra.NoArgs, func(*cobra.Command, []string) error {
		if *limit == 0 {
			return errors.New("--limit must be at least 1")
		}
		return nil
	})
	cmd.RunE = c.withClient(func(cmd *cobra.Command, _ []string, api *client.Client) error {
		query := &sluicev1.ConversationListRequest{User: c.user}
		var all []*sluicev1.Conversation
		for more := true; more && uint32(len(all)) < *limit; more = query.GetPageToken() != "" {
			query.PageSize = *limit - uint32(len(all))
			page, err := api.Conversations(cmd.Context(), query)
			if err != nil {
				return err
			}
			all, query.PageToken = append(all, page.GetConversations()...), page.GetNextPageToken()
		}
		if query.GetPageToken() != "" {
			defer cmd.PrintErrln("(there are more; raise --limit)")
		}
		if c.json {
			return printJSONLine(cmd.OutOrStdout(), &sluicev1.ConversationListResponse{Conversations: all})
		}
		rows := [][]string{{"CONTEXT", "CHANGED", "TITLE"}}
		for _, listed := range all {
			changed := localTime(listed.GetUpdatedAt().AsTime())
			rows = append(rows, []string{listed.GetContextId(), changed, listed.GetTitle()})
		}
		return printTable(cmd.OutOrStdout(), rows)
	})
	return cmd
}

func newConversationShowCommand(c *clientFlags) *cobra.Command {
	return &cobra.Command{
		Use: "show CONTEXT", Short: "Print a conversation as it was stored",
		Example: "  sluice conversation show --user kim chat-1", Args: cobra.ExactArgs(1),
		RunE: c.withClient(func(cmd *cobra.Command, args []string, api *client.Client) error {
			transcript, err := api.Conversation(cmd.Context(), c.user, args[0])
			if err != nil {
				return err
			}
			if c.json {
				return printJSONLine(cmd.OutOrStdout(), transcript)
			}
			for _, e := range transcript.GetExchanges() {
				printExchange(cmd.OutOrStdout(), e)
			}
			return nil
		}),
	}
}

func printExchange(w io.Writer, e *sluicev1.Exchange) {
	when, state := "now", "expired"
	if e.GetTime() != nil {
		when = localTime(e.GetTime().AsTime())
	}
	if e.GetState() != sluicev1.State_STATE_UNSPECIFIED {
		state = meshv1.Word(e.GetState())
	}
	if e.GetFailure() != nil {
		state += ": " + e.GetFailure().Error()
	}
	fmt.Fprintf(w, "%s  task %s: %s\n", when, e.GetTaskId(), printableLine(state))
	// Every line has its mark, so that no text can pass for the other side's.
	for line := range bytes.Lines(render(nil, e.GetRequest())) {
		fmt.Fprintf(w, "> %s\n", bytes.TrimSuffix(line, []byte("\n")))
	}
	for line := range bytes.Lines(renderAnswer(nil, e.GetAnswer())) {
		fmt.Fprintf(w, "< %s\n", bytes.TrimSuffix(line, []byte("\n")))
	}
	fmt.Fprintln(w)
}

func newConversationDeleteCommand(c *clientFlags) *cobra.Command {
	cmd := &cobra.Command{
		Use: "delete CONTEXT", Short: "Cancel a conversation's open tasks, and erase it with all of its tasks",
		Example: "  sluice conversation delete --user kim chat-1", Args: cobra.ExactArgs(1),
	}
	yes := cmd.Flags().BoolP("yes", "y", false, "do not ask, even on a terminal")
	cmd.RunE = c.withClient(func(cmd *cobra.Command, args []string, api *client.Client) error {
		if !*yes && term.IsTerminal(int(os.Stdin.Fd())) {
			cmd.PrintErrf("Delete the conversation %s of %s? This cannot be undone. [y/N] ", shellWord(args[0]),
				shellWord(c.user))
			if !agrees(cmd) {
				return errors.New("nothing was deleted")
			}
		}
		defer time.AfterFunc(5*time.Second, func() {
			cmd.PrintErrln("(waiting for the conversation's open tasks to stop)")
		}).Stop()
		if err := api.DeleteConversation(cmd.Context(), c.user, args[0]); err != nil {
			return err
		}
		if c.json {
			return printJSONLine(cmd.OutOrStdout(), &sluicev1.ConversationDeleteResponse{Done: true})
		}
		_, err := fmt.Fprintln(cmd.OutOrStdout(), "deleted", shellWord(args[0]))
		return err
	})
	return cmd
}
