package cli

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/guard"
	"github.com/sluice/sluice/internal/guardrail"
	"github.com/sluice/sluice/internal/project/config"
)

func newGuardCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "guard", Short: "Try a project's guardrails, and report on those of a mesh"}
	cmd.AddCommand(newGuardScanCommand(), newGuardEvalCommand(), newGuardReportCommand())
	return cmd
}

func addShadowFlag(cmd *cobra.Command) {
	cmd.Flags().Bool("shadow", false, "apply the side's shadow policy, and not the one that acts")
}

// loadGuards loads a project. With --shadow, its shadows take the place of the policies that act.
func loadGuards(cmd *cobra.Command, dir string) (*config.Project, error) {
	project, err := loadProject(cmd, dir)
	if shadow, _ := cmd.Flags().GetBool("shadow"); err != nil || !shadow {
		return project, err
	}
	rails := &project.Guardrails
	rails.Input, rails.Output = rails.InputShadow, rails.OutputShadow
	if rails.Input == nil && rails.Output == nil {
		return nil, errors.New("orchestrator.toml has no shadow in [guardrails.input] or [guardrails.output]")
	}
	return project, nil
}

// guardSide is the value of --side.
type guardSide guard.Side

func (s *guardSide) String() string { return string(*s) }
func (s *guardSide) Type() string   { return "input|output" }

func (s *guardSide) Set(value string) error {
	if value != string(guard.Input) && value != string(guard.Output) {
		return errors.New("must be input or output")
	}
	*s = guardSide(value)
	return nil
}

func (s *guardSide) guard(project *config.Project) (*guardrail.Guard, error) {
	build := guardrail.Input
	if guard.Side(*s) == guard.Output {
		build = guardrail.Output
	}
	g, err := build(project)
	if g == nil && err == nil {
		err = fmt.Errorf("orchestrator.toml has no [guardrails.%s] with the id of a policy", *s)
	}
	return g, err
}
