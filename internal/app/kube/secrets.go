// Package kube writes the parts of a Kubernetes deployment that cannot be shipped in
// deploy: the secrets, and all that depends on the project.
package kube

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/sluice/sluice/internal/base/keyring"
)

// The Secrets that are not a login.
const (
	serverSecret = "nats-server"
	tlsSecret    = "nats-tls"
	keySecret    = "nats-key"
	vaultSecret  = "vault"
)

// Secrets are the values of a namespace's Secrets, by name and key.
type Secrets struct {
	namespace string
	values    map[string]map[string]string
	changed   map[string]bool
}

func emptySecrets(namespace string) *Secrets {
	return &Secrets{namespace: namespace, values: map[string]map[string]string{}, changed: map[string]bool{}}
}

// NewSecrets makes those of a new install. With trial, it adds those of the trial's PostgreSQL and its two tokens.
func NewSecrets(namespace string, trial bool) (*Secrets, error) {
	s := emptySecrets(namespace)
	if trial {
		database := password()
		s.set("postgres", "password", database)
		s.set("postgres", "dsn", "postgres://sluice:"+database+"@postgres:5432/sluice?sslmode=disable")
		s.set("env-gateway", "USER_TOKEN", password())
		s.set("env-hitl", "STAFF_TOKEN", password())
	}
	return s, s.AddMissing()
}

// ReadSecrets reads what 'kubectl get secrets -o json' prints in an install's namespace.
func ReadSecrets(r io.Reader) (*Secrets, error) {
	var list struct {
		Items []struct {
			Metadata struct{ Name, Namespace string }
			Data     map[string][]byte
		}
	}
	err := json.NewDecoder(r).Decode(&list)
	if err != nil || len(list.Items) == 0 {
		return nil, errors.New("standard input has no list of Secrets; pipe 'kubectl get secrets -o json' to this")
	}
	s := emptySecrets(list.Items[0].Metadata.Namespace)
	for _, item := range list.Items {
		if item.Metadata.Namespace != s.namespace {
			return nil, errors.New("the Secrets are from several namespaces; list only those of one install")
		}
		s.values[item.Metadata.Name] = map[string]string{}
		for key, value := range item.Data {
			s.values[item.Metadata.Name][key] = string(value)
		}
	}
	if s.values[serverSecret] == nil {
		return nil, fmt.Errorf("the namespace %s has no Secret %s; is Sluice installed there?",
			s.namespace, serverSecret)
	}
	return s, nil
}

func (s *Secrets) set(name, key, value string) {
	if s.values[name] == nil {
		s.values[name] = map[string]string{}
	}
	if s.values[name][key] != value {
		s.values[name][key] = value
		s.changed[name] = true
	}
}

// AddMissing makes what this release needs and the install lacks. It changes no password or key that is there.
func (s *Secrets) AddMissing() error {
	keys := []struct{ secret, variable, value string }{
		{keySecret, "JETSTREAM_KEY", password()}, {vaultSecret, keyring.Variable, keyring.NewKey()},
	}
	// The certificate is written after the keys, so an install that has it has had them.
	complete := s.values[tlsSecret] != nil
	for _, key := range keys {
		if s.values[key.secret] != nil {
			continue
		}
		if complete {
			return fmt.Errorf("the Secret %s is gone, and a new key would open nothing that is stored; "+
				"restore it from your copy", key.secret)
		}
		s.set(key.secret, key.variable, key.value)
	}
	if !complete {
		if err := s.addCertificate(); err != nil {
			return err
		}
	}
	return s.addLogins()
}

// Changed returns the names of the Secrets that are new or changed, in the order in which to write them.
// Any part of that order can be written without the rest, and completed later.
func (s *Secrets) Changed() []string {
	rank := map[string]int{serverSecret: -1, tlsSecret: 1}
	names := slices.Sorted(maps.Keys(s.changed))
	slices.SortStableFunc(names, func(a, b string) int { return rank[a] - rank[b] })
	return names
}

// List returns those Secrets as JSON, for kubectl.
func (s *Secrets) List() ([]byte, error) {
	items := []any{}
	for _, name := range s.Changed() {
		items = append(items, map[string]any{
			"apiVersion": "v1", "kind": "Secret", "stringData": s.values[name],
			// What is stored under a key would be lost with it.
			"immutable": name == vaultSecret || name == keySecret,
			"metadata":  map[string]string{"name": name, "namespace": s.namespace},
		})
	}
	return json.MarshalIndent(map[string]any{"apiVersion": "v1", "kind": "List", "items": items}, "", "  ")
}

// Finish ends the renewals that are under way: it withdraws the old passwords, and takes the certificate one step on.
func (s *Secrets) Finish() error {
	return errors.Join(s.withdrawPasswords(), s.advanceCertificate())
}

// password has 130 random bits. It begins with a letter, or the NATS server's configuration could read it as a number.
func password() string { return "s" + rand.Text() }
