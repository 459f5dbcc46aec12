// Package cli is the sluice command, with a file for each subcommand.
package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/internal/project/extension"
)

// errReported fails a command that has already said why.
var errReported = errors.New("already reported")

// Main runs the command line and exits if that fails: with 2 for a command that was
// typed wrongly, and 1 for any other failure. The code may be nil.
func Main(code *extension.Code) {
	runtime.MemProfileRate = 0 // No heap profile is served.
	ctx, stop := signal.NotifyContext(context.WithValue(context.Background(), codeKey{}, code), os.Interrupt,
		syscall.SIGTERM)
	// The first signal asks the command to finish. A second one ends the process.
	context.AfterFunc(ctx, stop)
	status := run(ctx, newRoot())
	stop()
	if status != 0 {
		os.Exit(status)
	}
}

func newRoot() *cobra.Command {
	root := &cobra.Command{
		Use:           "sluice",
		Short:         "Sluice guards, routes and stores the traffic between users and their agents",
		SilenceUsage:  true,
		SilenceErrors: true,
		Version:       version(),
	}
	root.AddCommand(
		newInitCommand(),
		newCheckCommand(),
		newTestCommand(),
		newRouteCommand(),
		newGuardCommand(),
		newMessagesCommand(),
		newUpCommand(),
		newApplyCommand(),
		newServeCommand(),
		newBenchCommand(),
		newK8sCommand(),
		newVaultCommand(),
		newStatusCommand(),
		newBackupCommand(),
		newRestoreCommand(),
		newAgentsCommand(),
		newSendCommand(),
		newChatCommand(),
		newTaskCommand(),
		newConversationCommand(),
		newMemoryCommand(),
		newReviewCommand(),
		newAuditCommand(),
		newUsageCommand(),
		newVersionCommand(),
	)
	return root
}

func run(ctx context.Context, root *cobra.Command) int {
	started := false
	prepare(root, &started)
	cmd, err := root.ExecuteContextC(ctx)
	if err == nil {
		return 0
	}
	if !errors.Is(err, errReported) {
		root.PrintErrln("sluice:", printableText(err.Error()))
	}
	if started {
		return 1
	}
	root.PrintErrf("\nUsage:\n  %s\n", cmd.UseLine())
	if cmd.HasExample() {
		root.PrintErrf("\nExamples:\n%s\n", cmd.Example)
	}
	root.PrintErrf("\nRun '%s --help' for more.\n", cmd.CommandPath())
	return 2
}

// prepare makes every command note that it got past its arguments, and every group of
// commands refuse a subcommand that it does not have, which cobra lets pass.
func prepare(cmd *cobra.Command, started *bool) {
	if body := cmd.RunE; body != nil {
		cmd.RunE = func(cmd *cobra.Command, args []string) error {
			*started = true
			return body(cmd, args)
		}
	} else if cmd.HasParent() {
		cmd.RunE = func(cmd *cobra.Command, args []string) error {
			if len(args) > 0 {
				return fmt.Errorf("unknown command %q for %q", args[0], cmd.CommandPath())
			}
			return cmd.Help()
		}
	}
	for _, sub := range cmd.Commands() {
		prepare(sub, started)
	}
}
