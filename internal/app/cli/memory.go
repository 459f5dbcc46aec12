package cli

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/sluice/sluice/client"
	sluicev1 "github.com/sluice/sluice/proto/sluice/v1"
)

func newMemoryCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "memory", Short: "Look at what is remembered of a user, export it or erase it"}
	c := addClientFlags(cmd, "", "the `USER` (required)")
	cmd.AddCommand(newMemoryListCommand(c), newMemoryDeleteCommand(c), newMemoryExportCommand(c),
		newMemoryForgetCommand(c))
	return requireUser(cmd, c)
}

// requireUser keeps no user from meaning every user in a group's commands.
func requireUser(cmd *cobra.Command, c *clientFlags) *cobra.Command {
	for _, sub := range cmd.Commands() {
		sub.Args = cobra.MatchAll(sub.Args, func(*cobra.Command, []string) error {
			if c.user == "" {
				return errors.New("--user is required")
			}
			return nil
		})
	}
	return cmd
}

func newMemoryListCommand(c *clientFlags) *cobra.Command {
	return &cobra.Command{
		Use: "list", Short: "List a user's memories, oldest first", Example: "  sluice memory list --user kim",
		Args: cobra.NoArgs,
		RunE: c.withClient(func(cmd *cobra.Command, _ []string, api *client.Client) error {
			memories, err := api.Memories(cmd.Context(), c.user)
			if err != nil {
				return err
			}
			if c.json {
				return printJSONLine(cmd.OutOrStdout(), &sluicev1.MemoryListResponse{Memories: memories})
			}
			rows := [][]string{{"ID", "TIME", "TOPIC", "TEXT"}}
			for _, m := range memories {
				rows = append(rows, []string{
					m.GetId(), localTime(m.GetTime().AsTime()), m.GetTopic(), m.GetText(),
				})
			}
			return printTable(cmd.OutOrStdout(), rows)
		}),
	}
}

func newMemoryDeleteCommand(c *clientFlags) *cobra.Command {
	return &cobra.Command{
		Use: "delete ID", Short: "Delete one of a user's memories",
		Example: "  sluice memory delete --user kim 3f9c2a71d0b4", Args: cobra.ExactArgs(1),
		RunE: c.withClient(func(cmd *cobra.Command, args []string, api *client.Client) error {
			deleted, err := api.DeleteMemory(cmd.Context(), c.user, args[0])
			if err != nil {
				return err
			}
			if c.json {
				return printJSONLine(cmd.OutOrStdout(), deleted)
			}
			_, err = fmt.Fprintln(cmd.OutOrStdout(), "deleted:", printableLine(deleted.GetText()))
			return err
		}),
	}
}

func newMemoryForgetCommand(c *clientFlags) *cobra.Command {
	cmd := &cobra.Command{
		Use: "forget", Short: "Cancel a user's open tasks, and erase their tasks, conversations and memories",
		Example: "  sluice memory forget --user kim", Args: cobra.NoArgs,
	}
	yes := cmd.Flags().BoolP("yes", "y", false, "do not ask, even on a terminal")
	cmd.RunE = c.withMesh(func(cmd *cobra.Command, _ []string, nc *nats.Conn, orch string) error {
		api, err := client.New(nc, orch, client.WithTenant(c.tenant), client.WithActor(operator()))
		if err != nil {
			return err
		}
		if !*yes && term.IsTerminal(int(os.Stdin.Fd())) {
			cmd.PrintErrf("Erase all of %s in the tenant %s? This cannot be undone. [y/N] ", shellWord(c.user),
				c.tenant)
			if !agrees(cmd) {
				return errors.New("nothing was erased")
			}
		}
		defer time.AfterFunc(5*time.Second, func() {
			cmd.PrintErrln("(waiting for the user's open tasks to stop)")
		}).Stop()
		if err := api.Forget(cmd.Context(), c.user); err != nil {
			return fmt.Errorf("%w; an erasure that has begun goes on, and running this again is safe", err)
		}
		if c.json {
			return printJSONLine(cmd.OutOrStdout(), &sluicev1.MemoryForgetResponse{Done: true})
		}
		_, err = fmt.Fprintln(cmd.OutOrStdout(), "erased", shellWord(c.user))
		return err
	})
	return cmd
}

// agrees reads a yes or a no. An interrupt is a no.
func agrees(cmd *cobra.Command) bool {
	answer := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(cmd.InOrStdin()).ReadString('\n')
		answer <- strings.ToLower(strings.TrimSpace(line))
	}()
	select {
	case word := <-answer:
		return word == "y" || word == "yes"
	case <-cmd.Context().Done():
		return false
	}
}
