package cli

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/internal/app/backup"
	"github.com/sluice/sluice/internal/base/fault"
	"github.com/sluice/sluice/internal/base/keyring"
	"github.com/sluice/sluice/internal/bus"
)

// vaultKeyFile is where up keeps its keys, in the data folder.
const vaultKeyFile = "vault-key"

// localKeys returns the keys in the environment, or else those of a data folder, which it makes the first time.
func localKeys(data string) (keyring.Ring, error) {
	if text := os.Getenv(keyring.Variable); text != "" {
		return keyring.Parse(text)
	}
	path := filepath.Join(data, vaultKeyFile)
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) || err == nil && len(text) == 0 {
		text = []byte(keyring.NewKey() + "\n")
		err = writeDurably(path, text)
	}
	if err != nil {
		return keyring.Ring{}, err
	}
	keys, err := keyring.Parse(string(text))
	if err != nil {
		return keys, fmt.Errorf("%s: %w", path, err)
	}
	return keys, nil
}

// writeDurably keeps a power cut from leaving sealed values without their key.
func writeDurably(path string, text []byte) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_SYNC, 0o600)
	if err != nil {
		return err
	}
	_, err = file.Write(text)
	return errors.Join(err, file.Close())
}

// remindOfKey says that a backup lacks the key to its sealed values, if it has any.
func remindOfKey(cmd *cobra.Command, m *backup.Manifest) {
	for _, s := range m.Streams {
		if s.Config.Name == "KV_"+bus.Names(m.Orchestrator).Of(bus.VaultBucket) && s.State != nil && s.State.Msgs > 0 {
			cmd.PrintErrf("The backup has tokenized values, but not the key that opens them. That is $%s, "+
				"or the file %s in the data folder where they were sealed.\n", keyring.Variable, vaultKeyFile)
		}
	}
}

func newVaultCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "vault", Short: "Make and rotate the key that seals tokenized values"}
	cmd.AddCommand(&cobra.Command{
		Use:     "key",
		Short:   "Print a new key for $" + keyring.Variable,
		Example: "  export " + keyring.Variable + "=$(sluice vault key)",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			_, err := fmt.Fprintln(cmd.OutOrStdout(), keyring.NewKey())
			return err
		},
	}, newVaultResealCommand())
	return cmd
}

func newVaultResealCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "reseal",
		Short: "Seal every value under the first key of $" + keyring.Variable,
		Long: "Seal every value under the first key of $" + keyring.Variable + ", so that the others can be\n" +
			"dropped. Every service must have that key first. The mesh may be running.",
		Example: "  " + keyring.Variable + "=NEW,OLD sluice vault reseal",
		Args:    cobra.NoArgs,
	}
	cmd.RunE = addMeshFlags(cmd).withBus(func(cmd *cobra.Command, _ []string, b *bus.Bus) error {
		keys, err := keyring.Parse(os.Getenv(keyring.Variable))
		if err != nil {
			return err
		}
		if keys.Current() == "" {
			return fmt.Errorf("set %s to the new key, a comma and the old key", keyring.Variable)
		}
		b.Vault.Keys = keys
		return reseal(cmd, b.Vault)
	})
	return cmd
}

// reseal goes on past a conversation that it cannot open, so that one lost key does not hold up a rotation.
func reseal(cmd *cobra.Command, vault *bus.Vault) error {
	var resealed, unopened int
	var why error
	for sealed, err := range vault.All(cmd.Context()) {
		if err != nil {
			return err
		}
		n, err := vault.Reseal(cmd.Context(), sealed)
		if fault.IsOutage(err) {
			return err
		}
		if sealed.IsSalt() {
			continue // It is nobody's value, and a lost one has a successor.
		}
		if err != nil {
			unopened, why = unopened+1, fault.Of(err).Why()
		}
		resealed += n
	}
	fmt.Fprintf(cmd.OutOrStdout(), "Values sealed anew under the key with the id %s: %d\n",
		vault.Keys.Current(), resealed)
	if why != nil {
		return fmt.Errorf("conversations that could not be opened: %d. %w", unopened, why)
	}
	return nil
}
