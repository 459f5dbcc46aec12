package cli

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/internal/app/kube"
	"github.com/sluice/sluice/internal/project/config"
)

func newK8sCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "k8s", Short: "Write the secrets and the project for a Kubernetes deployment"}
	cmd.AddCommand(newK8sSecretsCommand(), newK8sRenewCommand(), newK8sProjectCommand(), newK8sValuesCommand())
	return cmd
}

func newK8sProjectCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "project DIR OUT",
		Short: "Write a project and its NATS accounts as a kustomize component",
		Long: "Check the project in DIR and write a kustomize component to the folder OUT. It holds a copy of\n" +
			"the project, so run this again after each change, and after an upgrade.",
		Example: "  sluice k8s project demo production/project",
		Args:    cobra.ExactArgs(2),
		RunE: func(cmd *cobra.Command, args []string) error {
			project, err := loadToApply(cmd, args[0])
			if err != nil {
				return err
			}
			files, err := kube.Component(project)
			if err == nil {
				err = writeComponent(args[1], files)
			}
			if err == nil {
				fmt.Fprintf(cmd.OutOrStdout(), "Wrote configuration %.12s of %s to %s. List that folder under "+
					"components: in your kustomization.\n",
					project.Digest, project.Orchestrator.ID, shellWord(args[1]))
				printNeeds(cmd, cmd.OutOrStdout(), project)
			}
			return err
		},
	}
}

func newK8sValuesCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "values DIR",
		Short:   "Print a project and its NATS accounts as values for the Helm chart",
		Example: "  sluice k8s values demo | helm upgrade --install sluice deploy/helm/sluice -f -",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			// Helm reads standard output, so all that is for the user goes to the other stream.
			out := cmd.OutOrStdout()
			cmd.SetOut(cmd.ErrOrStderr())
			project, err := loadToApply(cmd, args[0])
			if err != nil {
				return err
			}
			values, err := kube.Values(project)
			if err != nil {
				return err
			}
			printNeeds(cmd, cmd.ErrOrStderr(), project)
			_, err = fmt.Fprintf(out, "%s\n", values)
			return err
		},
	}
}

// printNeeds says what a project needs in a pod.
func printNeeds(cmd *cobra.Command, w io.Writer, project *config.Project) {
	for _, v := range project.Variables {
		fmt.Fprintf(w, "The services that use %s:%d need the variable %s.\n", v.File, v.Line, v.Name)
	}
	for _, doubt := range kube.Doubts(project) {
		cmd.PrintErrln("warning:", doubt)
	}
}

// writeComponent replaces only files that it has written itself.
func writeComponent(dir string, files map[string]string) error {
	for name := range files {
		path := filepath.Join(dir, name)
		old, err := os.ReadFile(path)
		if err == nil && !strings.Contains(string(old), kube.Mark) {
			return fmt.Errorf("%s was not written by this command; give the component a folder of its own", path)
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return err
	}
	for name, text := range files {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o666); err != nil {
			return err
		}
	}
	return nil
}
