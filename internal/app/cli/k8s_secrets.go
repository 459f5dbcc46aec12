package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/internal/app/kube"
)

// betweenKubectl is how a command that changes an install's Secrets is used.
const betweenKubectl = "  kubectl get secrets -o json | sluice k8s %s |\n" +
	"    kubectl apply --server-side --force-conflicts -f -"

func newK8sSecretsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "secrets",
		Short:   "Print a deployment's Secrets, with new passwords, keys and a certificate",
		Example: "  sluice k8s secrets | kubectl create -f -\n" + fmt.Sprintf(betweenKubectl, "secrets --missing"),
		Args:    cobra.NoArgs,
	}
	namespace := cmd.Flags().String("namespace", "sluice", "the deployment's `NAMESPACE`")
	trial := cmd.Flags().Bool("trial", false, "add the trial's PostgreSQL password and tokens")
	missing := cmd.Flags().Bool("missing", false, "read an install's Secrets, and add only what this release needs")
	cmd.MarkFlagsMutuallyExclusive("missing", "namespace")
	cmd.MarkFlagsMutuallyExclusive("missing", "trial")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if *missing {
			return changeSecrets(cmd, (*kube.Secrets).AddMissing)
		}
		secrets, err := kube.NewSecrets(*namespace, *trial)
		if err != nil {
			return err
		}
		return printSecrets(cmd, secrets)
	}
	return cmd
}

func newK8sRenewCommand() *cobra.Command {
	steps := map[string]func(*kube.Secrets) error{
		"passwords":   (*kube.Secrets).RenewPasswords,
		"certificate": (*kube.Secrets).RenewCertificate,
		"finish":      (*kube.Secrets).Finish,
	}
	return &cobra.Command{
		Use:   "renew passwords|certificate|finish",
		Short: "Change an install's NATS passwords or certificate without downtime",
		Long: "Read an install's Secrets and print those that change. After 'passwords' or 'certificate', the old\n" +
			"and the new are both valid. Restart NATS, then the services, and update your applications.\n" +
			"Then run 'finish', and restart NATS again.",
		Example:   fmt.Sprintf(betweenKubectl, "renew passwords"),
		ValidArgs: []string{"passwords", "certificate", "finish"},
		Args:      cobra.MatchAll(cobra.ExactArgs(1), cobra.OnlyValidArgs),
		RunE:      func(cmd *cobra.Command, args []string) error { return changeSecrets(cmd, steps[args[0]]) },
	}
}

func changeSecrets(cmd *cobra.Command, change func(*kube.Secrets) error) error {
	secrets, err := kube.ReadSecrets(cmd.InOrStdin())
	if err != nil {
		return err
	}
	if err := change(secrets); err != nil {
		return err
	}
	if len(secrets.Changed()) == 0 {
		cmd.PrintErrln("No Secret needs a change.")
	}
	return printSecrets(cmd, secrets)
}

func printSecrets(cmd *cobra.Command, secrets *kube.Secrets) error {
	list, err := secrets.List()
	if err != nil {
		return err
	}
	_, err = fmt.Fprintf(cmd.OutOrStdout(), "%s\n", list)
	return err
}
