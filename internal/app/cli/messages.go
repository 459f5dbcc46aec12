package cli

import (
	"github.com/spf13/cobra"

	"github.com/sluice/sluice/internal/base/say"
)

func newMessagesCommand() *cobra.Command {
	return &cobra.Command{
		Use:       "messages LANGUAGE",
		Short:     "Print all that Sluice says to users in en or ko, as a file for messages/",
		Example:   "  sluice messages en > desk/messages/ja.toml",
		ValidArgs: say.BuiltInTags,
		Args:      cobra.MatchAll(cobra.ExactArgs(1), cobra.OnlyValidArgs),
		RunE: func(cmd *cobra.Command, args []string) error {
			_, err := cmd.OutOrStdout().Write(say.File(args[0]))
			return err
		},
	}
}
