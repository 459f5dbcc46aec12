// Package kube writes the parts of a Kubernetes deployment that cannot be shipped in
// deploy: the secrets, and all that depends on the project.
package kube

import (
	"crypto/rand"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"golang.org/x/crypto/bcrypt"

	"github.com/sluice/sluice/internal/app"
	"github.com/sluice/sluice/internal/app/access"
	"github.com/sluice/sluice/internal/base/keyring"
)

// The NATS users that are not services.
const (
	operator    = "operator"
	application = "application"
	system      = "system"
)

// hashVariable is where the NATS server finds the hash of a user's password.
func hashVariable(user string) string {
	if user == access.All {
		// NATS does not start without a variable, and earlier installs have none for this user.
		user = operator
	}
	return "SLUICE_" + strings.ToUpper(strings.ReplaceAll(user, "-", "_")) + "_HASH"
}

// Secrets returns a list of Secrets with new passwords and a new key, as JSON. With trial, it adds those
// of the trial's PostgreSQL and its two tokens.
func Secrets(namespace string, trial bool) ([]byte, error) {
	server := map[string]string{"ROUTE_PASSWORD": password()}
	secrets := map[string]map[string]string{"nats-server": server, "vault": {keyring.Variable: keyring.NewKey()}}
	for _, user := range append([]string{operator, application, system}, app.Services...) {
		login := map[string]string{"NATS_USER": user, "NATS_PASSWORD": password()}
		if slices.Contains(app.Services, user) {
			login["NATS_INBOX_PREFIX"] = access.InboxPrefix(user)
		}
		// A random password needs no slow hash, and all clients log in at once after a restart.
		hash, err := bcrypt.GenerateFromPassword([]byte(login["NATS_PASSWORD"]), bcrypt.MinCost)
		if err != nil {
			return nil, err
		}
		secrets["nats-"+user], server[hashVariable(user)] = login, string(hash)
	}
	if trial {
		database := password()
		secrets["postgres"] = map[string]string{
			"password": database, "dsn": "postgres://sluice:" + database + "@postgres:5432/sluice?sslmode=disable",
		}
		secrets["env-gateway"] = map[string]string{"USER_TOKEN": password()}
		secrets["env-hitl"] = map[string]string{"STAFF_TOKEN": password()}
	}
	var items []any
	for _, name := range slices.Sorted(maps.Keys(secrets)) {
		items = append(items, map[string]any{
			"apiVersion": "v1", "kind": "Secret", "stringData": secrets[name],
			// Otherwise replacing the passwords would replace the key too, and lose every sealed value.
			"immutable": name == "vault",
			"metadata":  map[string]string{"name": name, "namespace": namespace},
		})
	}
	return json.MarshalIndent(map[string]any{"apiVersion": "v1", "kind": "List", "items": items}, "", "  ")
}

// password begins with a letter, or the NATS server's configuration could read it as a number.
func password() string { return "s" + rand.Text() }
